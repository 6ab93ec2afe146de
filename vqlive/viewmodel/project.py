"""Project files, which store the work on one recording as JSON. They contain no audio."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any

from vqlive.audio.files import AudioFile
from vqlive.config import Tuning
from vqlive.diarization.annotation import Annotation, sort_turns
from vqlive.diarization.labels import Identity
from vqlive.errors import StoreError, VqliveError
from vqlive.formats.cues import Cue, Style, Word
from vqlive.formats.references import Reference
from vqlive.formats.transcripts import Transcript
from vqlive.names import normalize_name
from vqlive.results import TimeRange, Turn
from vqlive.system.atomic_write import write_atomically
from vqlive.system.paths import FilePath

PROJECT_SUFFIX = ".vqproject"

_FORMAT_KEY = "vqlive_project"
_FORMAT_VERSION = 1
_MAX_TIME_S = 1e6


@dataclass(frozen=True)
class Project:
    audio_file: AudioFile
    annotation: Annotation
    reference: Reference | None = None
    num_speakers: int | None = None
    closed_set: bool = False
    transcript: Transcript | None = None


def is_project_file(file: FilePath) -> bool:
    return Path(file).suffix.lower() == PROJECT_SUFFIX


def write_project(path: Path, project: Project) -> None:
    """Replace `path` atomically.

    Raises:
        StoreError: If it cannot be written, or the recording is not a file that can be reopened.
    """
    audio_path = Path(project.audio_file).absolute()
    if not audio_path.is_file():
        raise StoreError(f"{os.fspath(project.audio_file)}: is not a file that can be opened again")
    annotation = project.annotation
    reference = project.reference
    transcript = project.transcript
    document = {
        _FORMAT_KEY: _FORMAT_VERSION,
        "recording": {"path": str(audio_path), **_get_read_options(project.audio_file)},
        "project_directory": str(path.absolute().parent),
        "num_speakers": project.num_speakers,
        "closed_set": project.closed_set,
        "turns": list(map(astuple, annotation.turns)),
        "confirmed": list(annotation.confirmed.items()),
        "merged_times_s": annotation.merged_times_s,
        "pinned_ranges": annotation.pinned_ranges,
        "guest_by_name": annotation.guest_by_name,
        "reference": reference
        and {
            "path": str(reference.path),
            "recording_id": reference.recording_id,
            "turns": list(map(astuple, reference.turns)),
            "unscored_ranges": reference.unscored_ranges,
        },
        "transcript": transcript
        and {
            "path": str(transcript.path.absolute()),
            "cues": [
                (cue.start_s, cue.end_s, cue.text, cue.words, cue.styles) for cue in transcript.cues
            ],
        },
    }
    write_atomically(path, [json.dumps(document, allow_nan=False).encode(), b"\n"])


def read_project(path: Path) -> Project:
    """Read a project, whose recording may have moved together with it.

    Raises:
        StoreError: If the file is unreadable, invalid or too new, or its recording is missing.
    """
    try:
        document = json.loads(path.read_bytes())
        version = document[_FORMAT_KEY]
        if version > _FORMAT_VERSION:
            raise StoreError(f"has format {version}, which needs a newer version of vqlive")
        return _parse_project(document, path.absolute().parent)
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
    except VqliveError as error:
        raise StoreError(f"{path}: {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise StoreError(f"{path}: is damaged, or is not a vqlive project ({error})") from error


def _get_read_options(audio_file: AudioFile) -> dict[str, object]:
    """Return the options that differ from their defaults."""
    options = {field: getattr(audio_file, field.name) for field in fields(AudioFile)[1:]}
    return {field.name: value for field, value in options.items() if value != field.default}


def _parse_project(document: Any, directory: Path) -> Project:
    audio_file = AudioFile(**document["recording"])
    audio_path = _locate_recording(Path(audio_file), Path(document["project_directory"]), directory)
    annotation = Annotation(
        _parse_turns(document["turns"]),
        confirmed={
            _parse_identity(*identity): _parse_ranges(ranges)
            for identity, ranges in document["confirmed"]
        },
        merged_times_s=list(map(float, document["merged_times_s"])),
        pinned_ranges=_parse_ranges(document["pinned_ranges"]),
        guest_by_name={name: int(number) for name, number in document["guest_by_name"].items()},
    )
    reference = None
    if item := document["reference"]:
        reference = Reference(
            Path(item["path"]),
            item["recording_id"],
            _parse_turns(item["turns"]),
            _parse_ranges(item["unscored_ranges"]),
        )
    transcript = None
    if item := document.get("transcript"):
        transcript = Transcript(Path(item["path"]), tuple(_parse_cue(*cue) for cue in item["cues"]))
    tuning = Tuning(num_speakers=document["num_speakers"], closed_set=document["closed_set"])
    return Project(
        replace(audio_file, path=audio_path),
        annotation.mark_edited(),
        reference,
        tuning.num_speakers,
        tuning.closed_set,
        transcript,
    )


def _locate_recording(audio_path: Path, saved_directory: Path, directory: Path) -> Path:
    """Look at the same path relative to the project, at the absolute path, and beside it."""
    candidates = [audio_path, directory / audio_path.name]
    if audio_path.is_relative_to(saved_directory):
        candidates.insert(0, directory / audio_path.relative_to(saved_directory))
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise StoreError(f"its recording {audio_path} is missing; put that file beside the project")


def _parse_identity(speaker: str | None, guest: int | None) -> Identity:
    if speaker is not None:
        return Identity(normalize_name(speaker))
    return Identity(None, None if guest is None else int(guest))


def _parse_ranges(items: Iterable[Sequence[float]]) -> list[TimeRange]:
    ranges = [(float(start_s), float(end_s)) for start_s, end_s in items]
    for start_s, end_s in ranges:
        if not 0 <= start_s <= end_s <= _MAX_TIME_S:
            raise ValueError(f"the time range from {start_s:g} s to {end_s:g} s is invalid")
    return ranges


def _parse_cue(
    start_s: float, end_s: float, text: str, words: Sequence[Any], styles: Sequence[Any]
) -> Cue:
    (time_range,) = _parse_ranges([(start_s, end_s)])
    return Cue(
        *time_range,
        speaker=None,
        text=text.strip(),
        words=tuple(Word(int(offset), *map(float, times_s)) for offset, *times_s in words),
        styles=tuple(Style(int(start), int(stop), str(tag)) for start, stop, tag in styles),
    )


def _parse_turns(items: Sequence[Sequence[Any]]) -> list[Turn]:
    ranges = _parse_ranges(item[:2] for item in items)
    return sort_turns(
        Turn(*time_range, *_parse_identity(*item[2:]))
        for time_range, item in zip(ranges, items, strict=True)
    )
