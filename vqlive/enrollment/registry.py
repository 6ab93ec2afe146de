"""Manages the speakers and takes in one database file.

`vqlive.Database` delegates to a `Registry`, and documents the arguments and the errors.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path

from vqlive.audio.files import crop_blocks, decode_bytes
from vqlive.audio.inputs import Audio
from vqlive.config import Preset
from vqlive.enrollment.enroller import Enroller, EnrollmentMode, Enrolment, UncheckedEnrollment
from vqlive.enrollment.takes import NewTake, TakeEditor
from vqlive.enrollment.words import prepare_words
from vqlive.errors import (
    AudioError,
    ErrorHint,
    ModelWarning,
    SettingsError,
    SpeakerError,
    VqliveError,
    validate_type,
)
from vqlive.names import normalize_name, normalize_new_name
from vqlive.results import TakeKind, WordKind
from vqlive.scoring.pipeline import Pipeline, get_checking_pipeline, load_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.storage.model_cache import ProgressWrapper, SpeakerModelCache
from vqlive.storage.store import Store
from vqlive.storage.transaction import Speaker, Transaction
from vqlive.system.threads import map_in_parallel
from vqlive.units import Floats
from vqlive.verification.vocabulary import WORD_COUNTS


class Registry:
    """The speakers in one database file, with their models under one preset."""

    def __init__(self, path: Path, preset: Preset | str | None, progress: ProgressWrapper) -> None:
        self.store = Store(path)
        self._preset = preset
        self._progress = progress

    @cached_property
    def pipeline(self) -> Pipeline:
        """Loaded on first use, so that listing, renaming and removing speakers need no model."""
        pipeline = load_pipeline(self._preset)
        if pipeline.has_uncalibrated_encoder:
            warnings.warn(ModelWarning(ModelWarning.UNCALIBRATED), stacklevel=2)
        return pipeline

    @cached_property
    def _model_cache(self) -> SpeakerModelCache:
        return SpeakerModelCache(self.store, self.pipeline, self._progress)

    def load_speakers(self, pipeline: Pipeline | None = None) -> EnrolledSpeakers:
        """Return the speaker models under `pipeline`, which defaults to the registry's own."""
        if pipeline is None:
            return self._model_cache.load_speakers()
        return SpeakerModelCache(self.store, pipeline, self._progress).load_speakers()

    def load_checking_models(self) -> tuple[Pipeline, dict[str, Floats]]:
        checker = get_checking_pipeline(self.pipeline)
        models, names = SpeakerModelCache(self.store, checker, self._progress).load_models()
        return checker, {names[speaker_id]: model for speaker_id, model in models.items()}

    def prepare_speakers(
        self,
        speakers: Iterable[tuple[str, Sequence[Audio]]],
        on_error: Callable[[VqliveError], object],
        mode: EnrollmentMode,
        *,
        force: bool,
        rate_hz: float,
    ) -> list[Enrolment]:
        """Analyze the speakers in parallel, and check each against all those before it."""
        enroller = self._create_enroller(force)

        def analyze_speaker(speaker: tuple[str, Sequence[Audio]]) -> UncheckedEnrollment:
            name, recordings = speaker
            name = self._validate_enrollment_name(name, mode, "speech")
            return enroller.analyze_recordings(name, mode, recordings, rate_hz)

        enrollments: dict[str, Enrolment] = {}
        with map_in_parallel(analyze_speaker, speakers) as results:
            for get_result in results:
                try:
                    unchecked = get_result()
                    name = unchecked.enrollment.name
                    if name in enrollments:
                        raise SpeakerError(f'"{name}" is given twice')
                    enrollments[name] = enroller.check_enrollment(unchecked)
                    enroller.add_enrolled_model(enrollments[name])
                except (AudioError, SpeakerError) as error:
                    on_error(error)
        return list(enrollments.values())

    def prepare_words(
        self,
        name: str,
        kind: WordKind,
        recordings: Sequence[Audio],
        mode: EnrollmentMode,
        *,
        force: bool,
        rate_hz: float,
    ) -> Enrolment:
        if kind not in WORD_COUNTS:
            raise SettingsError(f'kind must be "digits" or "phrase", not {kind!r}')
        name = self._validate_enrollment_name(name, mode, kind)
        enroller = self._create_enroller(force)
        stored_repetitions = self.read_repetitions(name, kind) if mode == "add" else []
        return prepare_words(enroller, name, mode, kind, recordings, rate_hz, stored_repetitions)

    def store_enrollments(self, enrollments: Sequence[Enrolment]) -> list[Speaker]:
        with self.store.begin_write(create=bool(enrollments)) as transaction:
            return [_store_enrollment(transaction, enrollment) for enrollment in enrollments]

    def get_speakers(self) -> list[Speaker]:
        with self.store.begin_read() as transaction:
            return transaction.get_speakers()

    def validate_enrolled(self, name: str) -> None:
        """Raise `SpeakerError` unless the normalized `name` is enrolled."""
        with self.store.begin_read() as transaction:
            transaction.get_speaker_id(name)

    def rename_speaker(self, name: str, new_name: str) -> None:
        with self.store.begin_write() as transaction:
            speaker_id = transaction.get_speaker_id(normalize_name(name))
            transaction.rename_speaker(speaker_id, normalize_new_name(new_name))

    def remove_speakers(self, names: Sequence[str]) -> None:
        with self.store.begin_write() as transaction:
            # All are looked up first, so that a repeated name is not an error.
            speaker_ids = [transaction.get_speaker_id(normalize_name(name)) for name in names]
            for speaker_id in speaker_ids:
                transaction.remove_speaker(speaker_id)

    def read_take_audio(self, take_id: int) -> Floats:
        take_id = _validate_take_id(take_id)
        with self.store.begin_read() as transaction:
            flac = transaction.read_flac(take_id)
        return decode_bytes(flac, str(self.store.path))

    def read_repetitions(self, name: str, kind: WordKind) -> list[Floats]:
        """Return the audio of each take of `kind`. `name` must be normalized."""
        with self.store.begin_read() as transaction:
            takes = transaction.get_takes(transaction.get_speaker_id(name))
        return [self.read_take_audio(take.id) for take in takes if take.kind == kind]

    def delete_take(self, name: str, take_id: int) -> None:
        with self.store.begin_write() as transaction:
            self._create_take_editor(transaction, name, take_id).delete_take()

    def move_take(self, name: str, take_id: int, new_name: str) -> int:
        with self.store.begin_write() as transaction:
            return self._create_take_editor(transaction, name, take_id).move_take(new_name)

    def trim_take(self, name: str, take_id: int, start_s: float, end_s: float) -> int:
        source_name = f"take {take_id}"
        blocks = crop_blocks([self.read_take_audio(take_id)], start_s, end_s, source_name)
        trimmed_take = NewTake.from_blocks(source_name, blocks, self.pipeline)
        with self.store.begin_write() as transaction:
            return self._create_take_editor(transaction, name, take_id).replace_take(trimmed_take)

    def _create_enroller(self, force: bool) -> Enroller:
        if force:
            return Enroller(self.pipeline, checker=None, enrolled_models={})
        checker, enrolled_models = self.load_checking_models()
        return Enroller(self.pipeline, checker, enrolled_models)

    def _create_take_editor(self, transaction: Transaction, name: str, take_id: int) -> TakeEditor:
        take_id = _validate_take_id(take_id)
        return TakeEditor(
            transaction, normalize_name(name), take_id, self.pipeline.min_enrollment_speech_s
        )

    def _validate_enrollment_name(self, name: str, mode: EnrollmentMode, kind: TakeKind) -> str:
        """Return `name` normalized, or raise `SpeakerError` if `mode` does not allow it."""
        with self.store.begin_read() as transaction:
            name = normalize_name(name)
            if not transaction.find_speaker_id(name):
                name = normalize_new_name(name)
            _find_target_speaker_id(transaction, name, mode, kind)
        return name


def _validate_take_id(take_id: int) -> int:
    """Return `take_id` as a Python int, since SQLite cannot bind a NumPy integer."""
    validate_type("take_id", take_id, Integral, "an integer")
    return int(take_id)


def _find_target_speaker_id(
    transaction: Transaction, name: str, mode: EnrollmentMode, kind: TakeKind
) -> int | None:
    """Return the id of the speaker who receives the takes, or None for a new speaker.

    Raises:
        SpeakerError: If `mode` is "add" and `name` is not enrolled, or if it is "new" and `name`
            is enrolled. An enrolled speaker may still get their first takes of a kind of words.
    """
    if mode == "add":
        return transaction.get_speaker_id(name)
    speaker_id = transaction.find_speaker_id(name)
    if speaker_id and mode == "new":
        if kind == "speech":
            raise SpeakerError(f'"{name}" is already enrolled', ErrorHint.ADD_OR_REPLACE)
        if any(take.kind == kind for take in transaction.get_takes(speaker_id)):
            raise SpeakerError(
                f'"{name}" has already enrolled their {kind}', ErrorHint.ADD_OR_REPLACE
            )
    return speaker_id


def _store_enrollment(transaction: Transaction, enrollment: Enrolment) -> Speaker:
    name = enrollment.name
    speaker_id = _find_target_speaker_id(transaction, name, enrollment.mode, enrollment.kind)
    if not speaker_id:
        speaker_id = transaction.add_speaker(name)
    if enrollment.mode == "replace":
        replaced_ids = [
            take.id for take in transaction.get_takes(speaker_id) if take.kind == enrollment.kind
        ]
        transaction.delete_takes(speaker_id, replaced_ids)
    has_earlier_takes = bool(transaction.get_takes(speaker_id))
    transaction.add_takes(speaker_id, enrollment.takes)
    # With earlier takes, the models are instead retrained on all takes when they are next loaded.
    if not has_earlier_takes:
        for fingerprint, model in enrollment.models.items():
            transaction.cache_model(speaker_id, fingerprint, model)
    return Speaker(speaker_id, name, transaction.get_takes(speaker_id))
