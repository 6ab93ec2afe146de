"""Parsing of SRT and WebVTT.

Subtitle libraries skip a cue whose timing is invalid, and discard the timestamps within a cue.
Here the first is an error, and the second gives word times.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from vqlive.formats.cues import Cue, Style, Word, slice_cue_text
from vqlive.formats.text_input import Line, convert_parse_errors, parse_time

_TIMESTAMP = r"(?:\d{1,4}:)?\d{1,2}:(?:[0-5]?\d[.,]\d+|[0-5]\d)"
_ARROW = r"(?:[-–—]+ ?>|→)"  # word processors replace the hyphens
_TIMING_PATTERN = re.compile(rf"({_TIMESTAMP})\s*{_ARROW}\s*({_TIMESTAMP})(?:\s+\w+:\S+)*")
# Matches a line that was meant as a timing, even if it is invalid or truncated.
_TIMING_LIKE_PATTERN = re.compile(
    rf"-?\d+:[\d:.,]+\s*{_ARROW}|.*{_ARROW}\s*{_TIMESTAMP}$|\d\d:\d\d:\d\d[.,]\d{{3}}[^a-zA-Z]*$"
)
_METADATA_BLOCK_PATTERN = re.compile(r"NOTE(\s|$)|(STYLE|REGION)$")
# Other text in angle brackets, such as "<unk>" or "<laughs>", is not markup.
_MARKUP_PATTERN = re.compile(
    rf"<(?P<timestamp>{_TIMESTAMP})>"
    r"|<(?P<slash>/?)(?P<style>[biu])(?:\.[^\s<>]*)?>"
    r"|</?(?:c|s|ruby|rt)(?:\.[^\s<>]*)?>|</?(?:v|lang|font)(?:[.\s][^<>]*)?>|\{\\[^{}]*\}"
    r"|(?P<line_break><br ?/?>)|(?P<entity>&#?\w{1,32};)",
    re.IGNORECASE,
)


def parse_subtitles(path: Path, text: str) -> Iterator[Cue]:
    """Yield the cues in `text`, the content of `path`."""
    # Converting line endings twice leaves two carriage returns.
    texts = re.split(r"\r*\n|\r", unicodedata.normalize("NFC", text))
    lines = [Line(number, line.strip()) for number, line in enumerate(texts, 1)]
    is_webvtt = text.lstrip().startswith("WEBVTT")
    if is_webvtt:
        lines = list(_remove_metadata_blocks(lines))
    timing_indices = [
        index for index, line in enumerate(lines) if _TIMING_LIKE_PATTERN.match(line.text)
    ]
    if not timing_indices:
        return
    has_numbers = any(line.text.isdecimal() for line in lines[: timing_indices[0]])
    for index, next_index in pairwise([*timing_indices, len(lines)]):
        body = [line.text for line in lines[index + 1 : next_index]]
        if next_index < len(lines):
            _remove_next_identifier(body, is_webvtt, has_numbers)
        with convert_parse_errors(path, lines[index]):
            start_s, end_s = _parse_timing(lines[index].text)
        yield _parse_markup("\n".join(filter(None, body)), start_s, end_s)


def _remove_metadata_blocks(lines: list[Line]) -> Iterator[Line]:
    """Omit WebVTT's comments, style sheets and regions, each of which ends at a blank line."""
    is_metadata = False
    for previous, line in pairwise([Line(0, ""), *lines]):
        if not line.text or _TIMING_PATTERN.fullmatch(line.text):
            is_metadata = False
        elif not previous.text:
            is_metadata = _METADATA_BLOCK_PATTERN.match(line.text) is not None
        if not is_metadata:
            yield line


def _remove_next_identifier(body: list[str], is_webvtt: bool, has_numbers: bool) -> None:
    """Remove the next cue's number or name from `body`, the lines between two timings."""
    if is_webvtt and len(body) > 1 and body[-1] and not body[-2]:
        body.pop()
        return
    while body and not body[-1]:
        body.pop()
    if has_numbers and body and body[-1].isdecimal():
        body.pop()


def _parse_timing(text: str) -> tuple[float, float]:
    match = _TIMING_PATTERN.fullmatch(text)
    if not match:
        raise ValueError('is not a timing such as "00:01:02,500 --> 00:01:04,000"')
    start_s, end_s = map(_parse_timestamp, match.groups())
    if end_s < start_s:
        raise ValueError("ends before it starts")
    return start_s, end_s


def _parse_timestamp(text: str) -> float:
    return round(parse_time(text.replace(",", ".")), 3)


def _parse_markup(markup: str, start_s: float, end_s: float) -> Cue:
    """Convert the bold, italic and underline tags to styles, and timestamps to word times."""
    text = ""
    times_by_offset = {0: start_s}
    styles = []
    starts_by_open_tag: dict[str, int] = {}
    position = 0
    for match in _MARKUP_PATTERN.finditer(markup):
        text += markup[position : match.start()]
        position = match.end()
        tag = (match["style"] or "").lower()
        if match["timestamp"]:
            times_by_offset[len(text)] = _parse_timestamp(match["timestamp"])
        elif match["entity"]:
            text += html.unescape(match["entity"])
        elif match["line_break"]:
            text += "\n"
        elif tag and not match["slash"]:
            starts_by_open_tag.setdefault(tag, len(text))
        elif tag in starts_by_open_tag:
            styles.append(Style(starts_by_open_tag.pop(tag), len(text), tag))
    text += markup[position:]
    styles += [Style(start, len(text), tag) for tag, start in starts_by_open_tag.items()]
    words = []
    marks = [*times_by_offset.items(), (len(text), end_s)]
    for (offset, word_start_s), (stop, word_end_s) in pairwise(marks):
        word_text = text[offset:stop].lstrip()
        if word_text:
            words.append(Word(stop - len(word_text), word_start_s, word_end_s))
    cue = Cue(start_s, end_s, None, text=text, words=tuple(words), styles=tuple(styles))
    return slice_cue_text(cue)
