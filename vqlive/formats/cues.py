"""A transcript's cue: timed text, with any word times and styles."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vqlive.results import Turn

# The escapes are the marks of Chinese and Japanese, Devanagari, and Arabic.
_SENTENCE_END_PATTERN = re.compile(r"[.?!…\u3002\uff01\uff1f\u0964\u061f]\W*$")


class Word(NamedTuple):
    offset: int  # of its first character in `Cue.text`
    start_s: float
    end_s: float


class Style(NamedTuple):
    """The characters of `Cue.text` from `start` to `stop` have this `tag`: "b", "i" or "u"."""

    start: int
    stop: int
    tag: str


@dataclass(frozen=True)
class Cue(Turn):
    """A `Turn` with the `text` that a transcript gives for it, which may have several lines.

    A cue in which nobody speaks, such as "[music]", has neither a `speaker` nor a `guest`.
    """

    text: str = ""
    words: tuple[Word, ...] = field(default=(), repr=False)
    styles: tuple[Style, ...] = field(default=(), repr=False)


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END_PATTERN.search(text) is not None


def split_cue(cue: Cue, word_indices: Sequence[int]) -> list[Cue]:
    """Split `cue` before each of its words at `word_indices`, which ascend from at least 1.

    The parts lie within the time range of `cue`, and do not overlap.
    """
    parts = []
    offset = 0
    start_s = cue.start_s
    for index in word_indices:
        previous_word, word = cue.words[index - 1 : index + 1]
        next_start_s = min(max(word.start_s, start_s), cue.end_s)
        end_s = min(previous_word.end_s, next_start_s)
        part = slice_cue_text(cue, offset, word.offset)
        parts.append(
            replace(part, start_s=start_s, end_s=end_s if end_s > start_s else next_start_s)
        )
        offset = word.offset
        start_s = next_start_s
    return [*parts, replace(slice_cue_text(cue, offset), start_s=start_s)]


def slice_cue_text(cue: Cue, start: int = 0, stop: int | None = None) -> Cue:
    """Return `cue` with only `text[start:stop]`, less its outer whitespace."""
    part = cue.text[start:stop]
    text = part.strip()
    shift = start + len(part) - len(part.lstrip())
    first_index, stop_index = (
        bisect_left(cue.words, offset, key=lambda word: word.offset)
        for offset in (shift, shift + len(text))
    )
    words = tuple(
        word._replace(offset=word.offset - shift) for word in cue.words[first_index:stop_index]
    )
    styles = tuple(
        Style(max(0, style.start - shift), min(len(text), style.stop - shift), style.tag)
        for style in cue.styles
        if style.stop > shift and style.start - shift < len(text)
    )
    return replace(cue, text=text, words=words, styles=styles)
