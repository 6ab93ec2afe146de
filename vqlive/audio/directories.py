"""Discovery of the audio files in a directory tree."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vqlive.audio.files import read_audio, validate_readable
from vqlive.errors import AudioError, CorpusError
from vqlive.units import Floats

# These files are listed without being probed, so that a damaged one is reported and not skipped.
_AUDIO_SUFFIX = re.compile(
    r"\.(3g[p2]|aac|e?ac3|aif[cf]?|amr|ape|asf|au|avi|caf|dts|flac|flv|m2?ts|m4[abv]|mk[av]|mov"
    r"|mp[234g]|mpeg|og[agv]|opus|sph|ts|vob|w64|wave?|web[am]|wm[av]|wv)",
    re.IGNORECASE,
)
_IGNORED_SUFFIX = re.compile(
    r"\.(csv|db|ini|jpe?g|json|lab|md|png|rttm|srt|tsv|txt|uem|vtt)", re.IGNORECASE
)


def list_audio_files(directory: Path) -> list[Path]:
    """Return the audio files under `directory`, recursively and sorted, without hidden ones.

    Raises:
        CorpusError: If a directory cannot be listed.
    """
    return list(filter(_is_audio_file, list_files(directory)))


def list_files(directory: Path) -> list[Path]:
    """Return the files of every type under `directory`, as `list_audio_files` would."""
    files = []
    for entry in _list_visible_entries(directory):
        files += list_files(entry) if entry.is_dir() else [entry]
    return files


def read_concatenated(directory: Path) -> Floats:
    """Return the audio of all files under `directory`, concatenated in sorted order."""
    return np.concatenate([read_audio(file) for file in list_audio_files(directory)])


def group_files_by_speaker(
    directory: Path, on_skipped: Callable[[str], object] = lambda _message: None
) -> dict[str, list[Path]]:
    """Group the audio files `NAME/…` and `NAME.wav` in `directory` by speaker name.

    `on_skipped` receives a message for each name that has no audio file.

    Raises:
        CorpusError: If `directory` cannot be listed, or contains no audio files.
    """
    files_by_speaker: dict[str, list[Path]] = {}
    skip_reasons: dict[str, str] = {}
    for entry in _list_visible_entries(directory):
        name = entry.name if entry.is_dir() else entry.stem
        files = _find_audio_files(entry)
        if files:
            files_by_speaker.setdefault(name, []).extend(files)
        elif entry.is_dir():
            skip_reasons[name] = f"{entry} contains no audio files"
        elif not _IGNORED_SUFFIX.fullmatch(entry.suffix):
            skip_reasons[name] = f"{entry} contains no readable audio"
    for name, reason in skip_reasons.items():
        if name not in files_by_speaker:
            on_skipped(f'"{name}" is left out: {reason}')
    if not files_by_speaker:
        raise CorpusError(f"{directory}: contains no audio files")
    return files_by_speaker


def _list_visible_entries(directory: Path) -> list[Path]:
    try:
        entries = sorted(directory.iterdir())
    except OSError as error:
        raise CorpusError(f"{directory}: {error.strerror}") from error
    return [
        entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"
    ]


def _find_audio_files(path: Path) -> list[Path]:
    """Return the audio files under a directory, or `[path]` for an audio file."""
    if path.is_dir():
        return list_audio_files(path)
    return [path] if _is_audio_file(path) else []


def _is_audio_file(path: Path) -> bool:
    """Decide by the suffix if it is a known one, and otherwise by probing the content."""
    if _AUDIO_SUFFIX.fullmatch(path.suffix):
        return True
    if _IGNORED_SUFFIX.fullmatch(path.suffix) or not path.is_file():
        return False
    try:
        validate_readable(path)
    except AudioError:
        return False
    return True
