"""Parsing of the JSON that Whisper and its reimplementations write.

| Program                                    | List of segments | Times             | Words    |
|--------------------------------------------|------------------|-------------------|----------|
| Whisper, faster-whisper, WhisperX, the API | `segments`       | `start`, `end`    | `words`  |
| whisper.cpp                                | `transcription`  | `offsets`, in ms  | `tokens` |
| Transformers                               | `chunks`         | `timestamp`       |          |
"""

import json
import math
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from vqlive.errors import LabelsError
from vqlive.formats.cues import Cue, Word, ends_sentence, split_cue
from vqlive.formats.text_input import parse_seconds

_SEGMENT_LIST_KEYS = ("segments", "transcription", "chunks")
# A word is searched for this far ahead, so that one which is absent cannot match a later one.
_MAX_SKIPPED_CHARACTERS = 20
# A transcript of single words is cut into cues at sentence ends, and at these limits.
_MAX_PAUSE_S = 1.0
_MAX_CUE_S = 7.0


class _Item(NamedTuple):
    """A segment or a word. A time that the file omits is None."""

    text: str
    start_s: float | None
    end_s: float | None
    words: Sequence["_Item"]


def parse_whisper_json(path: Path, text: str) -> list[Cue]:
    """Return the cues in `text`, the content of `path`."""
    try:
        document = json.loads(text, strict=False)
        return _parse_document(document if isinstance(document, dict) else {"segments": document})
    except json.JSONDecodeError as error:
        raise LabelsError(f"{path}: line {error.lineno} is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise LabelsError(f"{path}: {error}") from None


def _parse_document(document: dict[str, Any]) -> list[Cue]:
    segment_lists = (document[key] for key in _SEGMENT_LIST_KEYS if document.get(key))
    segments = _parse_items(next(segment_lists, None), "segment")
    words = _parse_items(document.get("words"), "word")
    if document.get("chunks") and all(len(segment.text.split()) == 1 for segment in segments):
        return _group_words(segments, document.get("text"))
    if not segments:
        return _group_words(words, document.get("text"))
    timed_words = [word for word in words if word.start_s is not None]
    midpoints_s = [((word.start_s or 0) + (word.end_s or 0)) / 2 for word in timed_words]
    cues = []
    for number, (text, start_s, end_s, own_words) in enumerate(segments, 1):
        if start_s is None or (end_s is None and number < len(segments)):
            raise ValueError(f"segment {number} has no start or end time")
        # Transformers omits the last end time if the audio ends within a word.
        end_s = start_s + _MAX_CUE_S if end_s is None else end_s
        if end_s < start_s:
            raise ValueError(f"segment {number} ends before it starts")
        # The API lists words apart from the segments. Each belongs to the one with its middle.
        first, stop = (bisect_left(midpoints_s, time_s) for time_s in (start_s, end_s))
        located_words = _locate_words(text, own_words or timed_words[first:stop])
        cues.append(Cue(start_s, end_s, None, text=text, words=located_words))
    return cues


def _parse_items(items: Any, noun: str) -> list[_Item]:
    if not isinstance(items, list | None):
        raise ValueError(f"has no list of {noun}s")
    parsed_items = []
    for number, item in enumerate(items or (), 1):
        try:
            parsed_items.append(_parse_item(item))
        except ValueError as error:
            raise ValueError(f"{noun} {number} {error}") from None
        except (AttributeError, LookupError, TypeError):
            raise ValueError(f"{noun} {number} is not an object with text and times") from None
    return parsed_items


def _parse_item(item: dict[str, Any]) -> _Item:
    text = item["text"] if "text" in item else item["word"]
    units_per_s = 1
    if "offsets" in item:
        times = item["offsets"]["from"], item["offsets"]["to"]
        units_per_s = 1000
    else:
        times = item.get("timestamp") or (item.get("start"), item.get("end"))
    start_s, end_s = (
        None if _is_missing(time) else parse_seconds(str(time)) / units_per_s for time in times
    )
    # Whisper's own `tokens` are integers.
    tokens = item.get("tokens") if "offsets" in item else None
    words = _parse_items(item.get("words") or tokens, "word")
    return _Item(unicodedata.normalize("NFC", text).strip(), start_s, end_s, words)


def _is_missing(time: object) -> bool:
    return time is None or (isinstance(time, float) and math.isnan(time))


def _locate_words(text: str, items: Sequence[_Item]) -> tuple[Word, ...]:
    """Find `items` in `text`. They may lack its punctuation, or be only parts of words."""
    words: list[Word] = []
    position = 0
    for word_text, start_s, end_s, _ in items:
        offset = text.find(word_text, position, position + _MAX_SKIPPED_CHARACTERS + len(word_text))
        if offset < 0 or not word_text:
            continue
        position = offset + len(word_text)
        if start_s is None or end_s is None:
            continue
        while not _is_word_start(text, offset):
            offset -= 1
        if words and words[-1].offset == offset:
            words[-1] = words[-1]._replace(end_s=end_s)
        else:
            words.append(Word(offset, start_s, end_s))
    return tuple(words)


def _is_word_start(text: str, offset: int) -> bool:
    """Chinese and Japanese have no spaces, so any of their wide letters may start a word."""
    is_wide_letter = unicodedata.east_asian_width(text[offset]) == "W" and text[offset].isalnum()
    return offset == 0 or text[offset - 1].isspace() or is_wide_letter


def _group_words(items: Sequence[_Item], full_text: object) -> list[Cue]:
    """Return cues for a transcript that has times only for its words."""
    text = full_text if isinstance(full_text, str) else " ".join(item.text for item in items)
    text = unicodedata.normalize("NFC", text).strip()
    words = _locate_words(text, items)
    if not words:
        return []
    end_s = max(word.end_s for word in words)
    whole = Cue(words[0].start_s, end_s, None, text=text, words=words)
    return split_cue(whole, list(_find_cue_starts(whole))[1:])


def _find_cue_starts(whole: Cue) -> Iterator[int]:
    """Yield the index of each cue's first word. A long sentence is cut into equal parts."""
    words = whole.words
    sentence_starts = [
        index
        for index, (previous, word) in enumerate(pairwise(words), 1)
        if word.start_s - previous.end_s > _MAX_PAUSE_S
        or ends_sentence(whole.text[previous.offset : word.offset])
    ]
    for start, stop in pairwise([0, *sentence_starts, len(words)]):
        duration_s = words[stop - 1].end_s - words[start].start_s
        part_count = max(1, math.ceil(duration_s / _MAX_CUE_S))
        yield from range(start, stop, math.ceil((stop - start) / part_count))
