"""Exports and imports speakers. An export file is a database with takes and no cached models."""

from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal, get_args

from vqlive.audio.files import decode_blocks, validate_duration
from vqlive.errors import (
    AudioError,
    ErrorHint,
    NameClashError,
    SettingsError,
    SpeakerError,
    StoreError,
)
from vqlive.names import MAX_NAME_LENGTH, escape_control_characters, normalize_name
from vqlive.results import TakeKind
from vqlive.storage.model_cache import ProgressWrapper
from vqlive.storage.store import Store
from vqlive.storage.transaction import MAX_TAKE_S, EncodedTake, Speaker, Take, Transaction
from vqlive.system.atomic_write import replace_atomically, validate_replaceable

# What an import does with a speaker whose name is already enrolled.
OnClash = Literal["refuse", "skip", "replace", "rename"]
_MAX_IMPORT_GB = 50
_DURATION_TOLERANCE_S = 1
_MAX_NAME_SUFFIX_LENGTH = 10  # reserved for " (2)" and the like


def export_speakers(
    store: Store, path: Path, names: Sequence[str], progress: ProgressWrapper, *, overwrite: bool
) -> list[str]:
    """Write the named speakers, or all if `names` is empty, to `path`. Return their names."""
    validate_replaceable(path, {"the database itself": store.path})
    if path.exists() and not overwrite:
        raise StoreError(f"{path}: already exists", ErrorHint.OVERWRITE)
    with store.begin_read() as source:
        speakers = source.get_speakers()
        if names:
            selected_ids = {source.get_speaker_id(normalize_name(name)) for name in names}
            speakers = [speaker for speaker in speakers if speaker.id in selected_ids]
        if not speakers:
            raise SpeakerError(f"nobody is enrolled in {store.path}")
        with (
            replace_atomically(path) as temporary_path,
            Store(temporary_path, display_path=path).begin_write(create=True) as target,
        ):
            for speaker in _report_progress(speakers, progress):
                target.add_takes(target.add_speaker(speaker.name), _read_takes(source, speaker))
    return [speaker.name for speaker in speakers]


def import_speakers(
    store: Store, path: Path, on_clash: OnClash, progress: ProgressWrapper
) -> dict[str, str | None]:
    """Add the speakers in `path`. Map each name to its imported name, or to None if skipped."""
    if on_clash not in get_args(OnClash):
        raise SettingsError(
            f"on_clash must be one of {', '.join(get_args(OnClash))}, not {on_clash!r}"
        )
    _validate_import_path(path, store.path)
    with Store(path).begin_read() as source:
        speakers = source.get_speakers()
        if not speakers:
            raise StoreError(f"{path}: contains no speakers")
        for speaker in _report_progress(speakers, progress):
            _validate_speaker(source, speaker, path)
        with store.begin_write(create=True) as target:
            enrolled_ids = target.get_ids_by_name()
            conflicts = [speaker.name for speaker in speakers if speaker.name in enrolled_ids]
            if conflicts and on_clash == "refuse":
                raise NameClashError(path, conflicts)
            return _copy_speakers(source, target, speakers, on_clash)


def _report_progress(speakers: Sequence[Speaker], progress: ProgressWrapper) -> Iterator[Speaker]:
    speakers_by_id = {speaker.id: speaker for speaker in speakers}
    return (speakers_by_id[speaker_id] for speaker_id in progress(list(speakers_by_id)))


def _copy_speakers(
    source: Transaction, target: Transaction, speakers: Sequence[Speaker], on_clash: OnClash
) -> dict[str, str | None]:
    enrolled_ids = target.get_ids_by_name()
    used_names = {*enrolled_ids, *(speaker.name for speaker in speakers)}
    imported_names: dict[str, str | None] = {}
    for speaker in speakers:
        name = speaker.name
        if name in enrolled_ids:
            if on_clash == "skip":
                imported_names[name] = None
                continue
            if on_clash == "replace":
                target.remove_speaker(enrolled_ids[name])
            else:
                name = _create_unique_name(name, used_names)
                used_names.add(name)
        target.add_takes(target.add_speaker(name), _read_takes(source, speaker))
        imported_names[speaker.name] = name
    return imported_names


def _create_unique_name(name: str, used_names: Container[str]) -> str:
    prefix = name[: MAX_NAME_LENGTH - _MAX_NAME_SUFFIX_LENGTH]
    candidates = (f"{prefix} ({number})" for number in count(2))
    return next(candidate for candidate in candidates if candidate not in used_names)


def _read_takes(source: Transaction, speaker: Speaker) -> Iterator[EncodedTake]:
    return (EncodedTake(take, source.read_flac(take.id)) for take in speaker.takes)


def _validate_import_path(path: Path, database_path: Path) -> None:
    if not path.is_file():
        raise StoreError(f"{path}: no such file")
    size_gb = path.stat().st_size / 10**9
    if size_gb > _MAX_IMPORT_GB:
        raise StoreError(
            f"{path}: its size, {size_gb:.1f} GB, exceeds the import limit of {_MAX_IMPORT_GB} GB"
        )
    if database_path.exists() and path.samefile(database_path):
        raise StoreError(f"{path}: is the database itself")


def _validate_speaker(source: Transaction, speaker: Speaker, path: Path) -> None:
    """Reject data that enrollment could not have stored, since it would break later reads."""
    try:
        if normalize_name(speaker.name) != speaker.name:
            raise ValueError(f"the name of speaker {speaker.id} is not normalized")
        if not speaker.takes:
            raise ValueError(f"speaker {speaker.id} has no takes")
        for take, flac in _read_takes(source, speaker):
            _validate_take(take, flac)
    except (ValueError, TypeError, SpeakerError, AudioError) as error:
        raise StoreError(f"{path}: damaged ({error})") from error


def _validate_take(take: Take, flac: bytes) -> None:
    datetime.fromisoformat(take.added)  # raises if the time is malformed
    if escape_control_characters(take.label) != take.label:
        raise ValueError(f"the label of take {take.id} contains control characters")
    if not 0 <= take.speech_s <= MAX_TAKE_S + _DURATION_TOLERANCE_S:
        raise ValueError(
            f"speech_s of take {take.id} must be between 0 and {MAX_TAKE_S}, not {take.speech_s}"
        )
    if take.kind not in get_args(TakeKind):
        raise ValueError(f"take {take.id} has an unknown kind")
    if not 0 < take.duration_s <= MAX_TAKE_S:
        raise ValueError(
            f"duration_s of take {take.id} must be above 0 and at most {MAX_TAKE_S}, "
            f"not {take.duration_s}"
        )
    blocks = decode_blocks(flac, take.label)
    for _ in validate_duration(blocks, take.label, take.duration_s + _DURATION_TOLERANCE_S):
        pass  # decoding every block is the validation
