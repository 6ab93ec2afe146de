"""Reads the inputs of scoring from files or directories, and pairs them by recording id."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from vqlive.audio.directories import list_files
from vqlive.diarization.score_options import ScoreOptions
from vqlive.errors import LabelsError, LabelsWarning
from vqlive.formats.references import (
    Reference,
    format_recording_ids,
    match_recording_id,
    read_reference,
    read_references,
    read_uem,
)
from vqlive.results import TimeRange
from vqlive.system.paths import FilePath, validate_path

_Item = TypeVar("_Item")
_AudioPath = TypeVar("_AudioPath", bound=FilePath)


def load_turn_files(path: Path) -> dict[str, Reference]:
    """Read every recording in a file, or under a directory, by recording id."""
    turns_by_id: dict[str, Reference] = {}
    for file in _list_input_files(path, ".rttm", ".txt"):
        for turns in read_references(file):
            earlier = turns_by_id.setdefault(turns.get_id(), turns)
            if earlier is not turns:
                raise LabelsError(
                    f'{earlier.path} and {file} both describe the recording "{turns.get_id()}"'
                )
    return turns_by_id


def load_references(
    path: FilePath, uem: FilePath | None, options: ScoreOptions, audio_name: str | None = None
) -> dict[str, Reference]:
    """Return the references to score by recording id, with `options` and `uem` applied.

    With an `audio_name`, only the reference of that audio is returned.
    """
    path = Path(validate_path(path))
    if audio_name is not None and not path.is_dir():
        reference = read_reference(path, audio_name)
        references = {reference.get_id(): reference}
    else:
        references = load_turn_files(path)
        if not references:
            raise LabelsError(f"{path}: contains no turns, as RTTM or as Audacity labels")
        if audio_name is not None:
            (recording_id,) = pair_audio_files([audio_name], references, path)
            references = {recording_id: references[recording_id]}
    if uem is None:
        return {key: options.apply(reference, None) for key, reference in references.items()}
    uem = Path(validate_path(uem))
    ranges_by_id = select_counterparts(references, _load_uem_files(uem), uem)
    warn_of_missing(references, ranges_by_id, "are not scored, because the UEM omits them")
    return {key: options.apply(references[key], ranges) for key, ranges in ranges_by_id.items()}


def select_counterparts(
    recording_ids: Collection[str], items_by_id: Mapping[str, _Item], path: Path
) -> dict[str, _Item]:
    """Return the items, which were read from `path`, that have one of `recording_ids`.

    If each side has a single recording, they are paired whatever their ids, since many programs
    write a file's name or a placeholder there.
    """
    selected = {key: items_by_id[key] for key in recording_ids if key in items_by_id}
    if selected or not items_by_id:
        return selected
    actual_ids = format_recording_ids(list(items_by_id))
    expected_ids = format_recording_ids(list(recording_ids))
    mismatch = f'{path}: describes "{actual_ids}", but the reference describes "{expected_ids}"'
    if len(recording_ids) > 1 or len(items_by_id) > 1:
        raise LabelsError(mismatch)
    warnings.warn(f"{mismatch}; they are scored as one recording", LabelsWarning, stacklevel=2)
    return dict(zip(recording_ids, items_by_id.values(), strict=True))


def pair_audio_files(
    audio_paths: Iterable[_AudioPath], recording_ids: Collection[str], reference_path: FilePath
) -> dict[str, _AudioPath]:
    """Return the audio files that have one of `recording_ids`, by that id."""
    paths_by_id: dict[str, _AudioPath] = {}
    for audio_path in audio_paths:
        audio_name = validate_path(audio_path)
        recording_id = match_recording_id(audio_name, recording_ids)
        if recording_id in paths_by_id:
            raise LabelsError(
                f"{validate_path(paths_by_id[recording_id])} and {audio_name} both match the "
                f'recording id "{recording_id}"'
            )
        if recording_id:
            paths_by_id[recording_id] = audio_path
    if not paths_by_id:
        raise LabelsError(
            f"{validate_path(reference_path)}: no audio file is named after any of its recordings "
            f"({format_recording_ids(list(recording_ids))})"
        )
    return paths_by_id


def warn_of_missing(expected_ids: Iterable[str], actual_ids: Collection[str], effect: str) -> None:
    missing_ids = [key for key in expected_ids if key not in actual_ids]
    if missing_ids:
        message = f"these recordings {effect}: {format_recording_ids(missing_ids)}"
        warnings.warn(message, LabelsWarning, stacklevel=2)


def _load_uem_files(path: Path) -> dict[str, list[TimeRange]]:
    ranges_by_id: dict[str, list[TimeRange]] = {}
    for file in _list_input_files(path, ".uem"):
        for recording_id, ranges in read_uem(file).items():
            ranges_by_id.setdefault(recording_id, []).extend(ranges)
    return ranges_by_id


def _list_input_files(path: Path, *suffixes: str) -> Sequence[Path]:
    """Return `[path]`, or for a directory its files with the first of `suffixes` that occurs."""
    if not path.is_dir():
        return [path]
    all_files = list_files(path)
    for suffix in suffixes:
        files = [file for file in all_files if file.suffix.lower() == suffix]
        if files:
            return files
    raise LabelsError(f"{path}: contains no {' or '.join(suffixes)} files")
