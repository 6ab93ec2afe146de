"""Parsing of turns from RTTM or Audacity labels, and of scored time ranges from UEM."""

import csv
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vqlive.errors import LabelsError
from vqlive.formats.text_input import Line, convert_parse_errors, parse_seconds, read_text
from vqlive.names import create_recording_id, escape_control_characters
from vqlive.results import TimeRange, Turn

_MAX_LISTED_IDS = 5  # in an error message
_RTTM_TYPE_PATTERN = re.compile(
    r"SPEAKER|SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU"
    r"|CB|A/P",
    re.IGNORECASE,
)
_UNENROLLED_LABEL_PATTERN = re.compile(r"<(?:guest-(?P<guest>\d{1,6})|unknown)>")
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
# Matches blank lines, comments, and the line in which Audacity stores a label's frequency range.
# A spreadsheet's error value, such as #VALUE!, is not a comment.
_IGNORED_LINE_PATTERN = re.compile(r"$|[;\\]|#(?!(N/A|[A-Z/0]+[!?])\t)")
_NOT_APPLICABLE = "<NA>"
# RTTM's fields are type, recording id, channel, onset, duration, orthography, subtype, name,
# confidence and lookahead. The format forbids spaces in the id and the name, but real files have
# them, so the orthography may come later than this.
_MIN_ORTHOGRAPHY_INDEX = 5
_UEM_FIELD_COUNT = 4


@dataclass(frozen=True)
class Reference:
    """The turns that a file gives for one recording, sorted by start time.

    `recording_id` is RTTM's. For Audacity labels, which have none, it is None.
    """

    path: Path
    recording_id: str | None
    turns: Sequence[Turn]
    unscored_ranges: Sequence[TimeRange] = ()

    def crop(self, start_s: float, end_s: float) -> "Reference":
        """Return the part from `start_s` to `end_s`, with times relative to `start_s`."""

        def convert_time(time_s: float) -> float:
            return min(max(time_s, start_s), end_s) - start_s

        turns = [
            replace(turn, start_s=convert_time(turn.start_s), end_s=convert_time(turn.end_s))
            for turn in self.turns
            if turn.end_s > start_s and turn.start_s < end_s
        ]
        ranges = [(convert_time(start), convert_time(end)) for start, end in self.unscored_ranges]
        return replace(self, turns=turns, unscored_ranges=ranges)

    def get_id(self) -> str:
        """Return `recording_id`, or for Audacity labels the id that their file name implies."""
        return self.recording_id or _get_recording_ids(str(self.path))[0]


class _Entry(NamedTuple):
    """A parsed line: a turn, or an unscored range."""

    line: Line
    recording_id: str | None
    start_s: float
    end_s: float
    # The name, followed in RTTM by any further fields. None for an unscored range.
    name_fields: list[str] | None


def read_reference(path: Path, audio_name: str = "") -> Reference:
    """Read RTTM or Audacity labels. `audio_name` selects from an RTTM of several recordings.

    Raises:
        LabelsError: If the file cannot be read, has an invalid line, or has no turns of the audio.
    """
    entries_by_id = _group_entries(path)
    recording_id = _select_recording(path, list(entries_by_id), audio_name)
    reference = _create_reference(path, recording_id, entries_by_id.get(recording_id, []))
    if not reference.turns:
        raise LabelsError(f"{path}: contains no turns, as RTTM or as Audacity labels")
    return reference


def read_references(path: Path) -> list[Reference]:
    """Read every recording in a file of RTTM or Audacity labels.

    Raises:
        LabelsError: If the file cannot be read, or has an invalid line.
    """
    return [
        _create_reference(path, recording_id, entries)
        for recording_id, entries in _group_entries(path).items()
    ]


def read_uem(path: Path) -> dict[str, list[TimeRange]]:
    """Read the time ranges to score, by recording id, from NIST's unpartitioned evaluation map.

    Raises:
        LabelsError: If the file cannot be read, has an invalid line, or is empty.
    """
    ranges_by_id = defaultdict(list)
    for line in _read_lines(path):
        with convert_parse_errors(path, line):
            recording_id, time_range = _parse_uem_line(line)
        ranges_by_id[recording_id].append(time_range)
    if not ranges_by_id:
        raise LabelsError(f"{path}: contains no time ranges")
    return dict(ranges_by_id)


def _group_entries(path: Path) -> dict[str | None, list[_Entry]]:
    entries_by_id = defaultdict(list)
    for entry in _read_entries(path):
        entries_by_id[entry.recording_id].append(entry)
    return dict(entries_by_id)


def _create_reference(path: Path, recording_id: str | None, entries: list[_Entry]) -> Reference:
    turn_entries = [entry for entry in entries if entry.name_fields is not None]
    rows = [entry.name_fields or [] for entry in turn_entries]
    names = map(" ".join, rows) if recording_id is None else _extract_rttm_names(rows)
    turns = []
    for entry, name in zip(turn_entries, names, strict=True):
        with convert_parse_errors(path, entry.line):
            turns.append(_create_turn(entry.start_s, entry.end_s, name))
    turns.sort(key=lambda turn: turn.start_s)
    unscored_ranges = [
        (entry.start_s, entry.end_s) for entry in entries if entry.name_fields is None
    ]
    return Reference(path, recording_id, turns, unscored_ranges)


def _get_recording_ids(audio_name: str) -> list[str]:
    """Return the ids that RTTM may use for an audio file: its name, without or with the suffix."""
    normalized = unicodedata.normalize("NFC", audio_name)
    return [create_recording_id(normalized), "_".join(Path(normalized).name.split())]


def list_candidate_ids(audio_name: str) -> list[str]:
    """Return the recording ids that may stand for an audio file, the most specific first.

    Corpora often name their files RECORDING.CHANNEL.wav or RECORDING/audio.wav.
    """
    own_ids = _get_recording_ids(audio_name)
    _, directory_id = _get_recording_ids(str(Path(audio_name).absolute().parent))
    return [*own_ids, own_ids[0].partition(".")[0], directory_id]


def match_recording_id(audio_name: str, recording_ids: Container[str]) -> str | None:
    """Return the first of the audio file's candidate ids that is among `recording_ids`."""
    return next((key for key in list_candidate_ids(audio_name) if key in recording_ids), None)


def format_recording_ids(recording_ids: Sequence[str]) -> str:
    """Return the first few of `recording_ids`, for a message."""
    text = escape_control_characters(", ".join(recording_ids[:_MAX_LISTED_IDS]))
    omitted_count = len(recording_ids) - _MAX_LISTED_IDS
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def _select_recording(path: Path, recording_ids: list[str | None], audio_name: str) -> str | None:
    """Return the only one of `recording_ids`, or else the one that matches `audio_name`."""
    if len(recording_ids) < 2:
        return recording_ids[0] if recording_ids else None
    rttm_ids = list(filter(None, recording_ids))
    recording_id = match_recording_id(audio_name, rttm_ids)
    if recording_id is None:
        raise LabelsError(
            f"{path}: describes several recordings ({format_recording_ids(rttm_ids)}), "
            f'and none has the id "{list_candidate_ids(audio_name)[0]}"'
        )
    return recording_id


def _read_entries(path: Path) -> Iterator[_Entry]:
    for line in _read_lines(path):
        line_type = line.text.split()[0].upper()
        is_rttm = _RTTM_TYPE_PATTERN.fullmatch(line_type) is not None
        if is_rttm and line_type not in ("SPEAKER", "NOSCORE"):
            continue
        with convert_parse_errors(path, line):
            entry = _parse_rttm_line(line) if is_rttm else _parse_audacity_label(line)
            if entry.end_s < entry.start_s:
                raise ValueError("ends before it starts")
        if entry.end_s > entry.start_s:  # a point label marks no speech
            yield entry


def _read_lines(path: Path) -> Iterator[Line]:
    """Yield the lines that contain data, stripped and in Unicode normalization form NFC."""
    for line_number, text in enumerate(read_text(path).splitlines(), 1):
        stripped = text.strip()
        if not _IGNORED_LINE_PATTERN.match(stripped):
            yield Line(line_number, unicodedata.normalize("NFC", stripped))


def _parse_audacity_label(line: Line) -> _Entry:
    if line.text.startswith('"'):  # a spreadsheet may quote the cells
        fields = next(csv.reader([line.text], "excel-tab"))
    else:
        fields = line.text.split(maxsplit=2)
    start_text, end_text, name = [*fields, "", ""][:3]
    if not (_is_number(start_text) and _is_number(end_text)):
        raise ValueError("is neither RTTM nor an Audacity label")
    return _Entry(line, None, parse_seconds(start_text), parse_seconds(end_text), [name])


def _parse_uem_line(line: Line) -> tuple[str, TimeRange]:
    """Parse the fields recording id, channel, start and end. The id may contain spaces."""
    fields = line.text.replace('"', " ").split()
    if len(fields) < _UEM_FIELD_COUNT:
        raise ValueError(
            f"has {len(fields)} fields, and UEM requires a recording id, channel, start and end"
        )
    *id_words, _channel, start_text, end_text = fields
    start_s = parse_seconds(start_text)
    end_s = parse_seconds(end_text)
    if end_s < start_s:
        raise ValueError("ends before it starts")
    return "_".join(id_words), (start_s, end_s)


def _parse_rttm_line(line: Line) -> _Entry:
    """Parse a line of type SPEAKER or NOSCORE."""
    fields = line.text.split()
    is_speaker_line = fields[0].upper() == "SPEAKER"
    orthography_index = _find_orthography_index(fields)
    name_index = orthography_index + 2
    min_field_count = name_index + 1 if is_speaker_line else orthography_index
    if len(fields) < min_field_count:
        raise ValueError(f"has {len(fields)} fields, and RTTM requires at least {min_field_count}")
    _line_type, *id_words, _channel, onset, duration = fields[:orthography_index]
    start_s = parse_seconds(onset)
    end_s = start_s + parse_seconds(duration)
    name_fields = fields[name_index:] if is_speaker_line else None
    return _Entry(line, "_".join(id_words), start_s, end_s, name_fields)


def _find_orthography_index(fields: list[str]) -> int:
    """Return the index of the field after the duration, however many words the id has."""
    candidate_indices = range(_MIN_ORTHOGRAPHY_INDEX, len(fields) + 1)
    # Usually the orthography and the subtype are the first two consecutive <NA> fields.
    for index in candidate_indices:
        if [field.upper() for field in fields[index : index + 2]] == [_NOT_APPLICABLE] * 2:
            if _is_number(fields[index - 1]):
                return index
            break
    # Otherwise the onset and the duration are the first two numbers that precede a non-number.
    is_numeric = [*map(_is_number, fields), False]
    for index in candidate_indices:
        if is_numeric[index - 2] and is_numeric[index - 1] and not is_numeric[index]:
            return index
    return _MIN_ORTHOGRAPHY_INDEX


def _is_number(field: str) -> bool:
    return _NUMBER_PATTERN.fullmatch(field) is not None


def _is_metadata(field: str) -> bool:
    """Return whether `field` is certainly a confidence or lookahead. An integer may end a name."""
    return field.upper() == _NOT_APPLICABLE or (_is_number(field) and not field.isdecimal())


def _count_metadata_fields(rows: list[list[str]]) -> int:
    """Return how many fields, from 0 to 2, follow the name in every row."""

    def has_metadata(row: list[str], field_count: int) -> bool:
        if len(row) <= field_count:
            return False
        confidence, *lookahead = row[-field_count:]
        is_confidence = confidence in ("0", "1") or _is_metadata(confidence)
        return is_confidence and all(
            field.isdecimal() or _is_metadata(field) for field in lookahead
        )

    for field_count in (2, 1):
        if not all(has_metadata(row, field_count) for row in rows):
            continue
        # A column with exactly the values 0 and 1 contains speaker numbers, not confidences.
        if {row[-field_count] for row in rows} != {"0", "1"}:
            return field_count
    return 0


def _extract_rttm_names(rows: list[list[str]]) -> Iterator[str]:
    """Yield the name in each of `rows`, which are the `name_fields` of one recording's turns.

    A single row is ambiguous: "Speaker 1" may be the name "Speaker" with confidence 1. So the
    number of trailing fields is inferred from all rows.
    """
    metadata_count = _count_metadata_fields(rows)
    for row in rows:
        name_length = len(row) - metadata_count
        # Some lines may have more fields than others.
        for index in range(1, name_length):
            is_trailing = index >= len(row) - 2
            if row[index].upper() == _NOT_APPLICABLE or (is_trailing and _is_metadata(row[index])):
                name_length = index
                break
        yield " ".join(row[:name_length])


def _create_turn(start_s: float, end_s: float, name: str) -> Turn:
    if not name or name.upper() == _NOT_APPLICABLE:
        raise ValueError("has no name")
    unenrolled_match = _UNENROLLED_LABEL_PATTERN.fullmatch(name)
    if not unenrolled_match:
        return Turn(start_s, end_s, escape_control_characters(name))
    guest_number = int(unenrolled_match["guest"] or 0)
    return Turn(start_s, end_s, None, guest_number or None)
