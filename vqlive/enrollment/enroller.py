"""Prepares a speaker's new takes for storage: analyzes them, checks them and trains models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from vqlive.audio.inputs import Audio, get_source_name, open_stream
from vqlive.enrollment.checks import ScreenedTake, sample_speech, screen_take
from vqlive.enrollment.takes import NewTake
from vqlive.errors import ErrorHint, SpeakerError, TakeError
from vqlive.results import TakeKind
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import Pipeline
from vqlive.storage.transaction import EncodedTake
from vqlive.units import Floats

# Whether the takes enroll a new name, are added to a speaker's takes, or replace them.
EnrollmentMode = Literal["new", "add", "replace"]
_MIN_ADDED_SPEECH_S = 1.0


@dataclass(eq=False)
class Enrolment:
    """Takes that `Database.prepare` has read and checked, ready for `Database.commit`.

    Attributes:
        name: The speaker's name.
        notes: Warnings for the user: that a second speaker's speech was removed, or that the
            voice is already enrolled under another name.
        lookalike: That other name, if there is one.
    """

    name: str
    mode: EnrollmentMode
    kind: TakeKind = "speech"
    notes: list[str] = field(default_factory=list)
    lookalike: str | None = None
    takes: list[EncodedTake] = field(default_factory=list, repr=False)
    # The speaker models trained on `takes`, by the fingerprint of their pipeline.
    models: dict[str, Floats] = field(default_factory=dict, repr=False)

    def with_label(self, label: str) -> "Enrolment":
        """Return a copy whose takes have this `Take.label`."""
        takes = [EncodedTake(replace(take, label=label), flac) for take, flac in self.takes]
        return replace(self, takes=takes)


class _PendingCheck(NamedTuple):
    source_name: str
    take: ScreenedTake
    is_reference: bool  # the take that defines a new speaker's voice


@dataclass(frozen=True, eq=False)
class UncheckedEnrollment:
    """An enrollment that has yet to be compared with the enrolled speakers.

    Attributes:
        reference_model: Trained on the reference take, if other takes must match that one.
    """

    enrollment: Enrolment
    pending_checks: Sequence[_PendingCheck] = ()
    reference_model: Floats | None = None


class _AnalyzedTake(NamedTuple):
    take: NewTake
    checker_chunks: ChunkFeatures
    screened: ScreenedTake | None  # None without a checker


@dataclass(frozen=True, eq=False)
class Enroller:
    """Prepares enrollments. It never writes to a database.

    Attributes:
        pipeline: The preset to enroll under.
        checker: The calibrated pipeline for the checks, or None to accept the takes unchanged.
        enrolled_models: The enrolled speakers' models under `checker`, by name.
    """

    pipeline: Pipeline
    checker: Pipeline | None
    enrolled_models: dict[str, Floats]

    def prepare(
        self, name: str, mode: EnrollmentMode, recordings: Sequence[Audio], rate_hz: float
    ) -> Enrolment:
        """Run `analyze_recordings` and then `check_enrollment`."""
        return self.check_enrollment(self.analyze_recordings(name, mode, recordings, rate_hz))

    def analyze_recordings(
        self, name: str, mode: EnrollmentMode, recordings: Sequence[Audio], rate_hz: float
    ) -> UncheckedEnrollment:
        """Do the slow work. It does not depend on who is enrolled, so it can run in parallel.

        Raises:
            SpeakerError: If there is too little speech.
            TakeError: If a recording has no main speaker.
        """
        if not recordings:
            raise SpeakerError(f'no audio was given for "{name}"')
        enrollment = Enrolment(name, mode)
        analyzed_takes = [self._read_take(audio, rate_hz, enrollment.notes) for audio in recordings]
        takes = [analyzed.take for analyzed in analyzed_takes]
        self._validate_speech_duration(enrollment, takes)
        if mode != "add":
            self._train_models(enrollment, analyzed_takes)
        enrollment.takes = [take.encode() for take in takes]
        return self._plan_checks(enrollment, analyzed_takes)

    def check_enrollment(self, unchecked: UncheckedEnrollment) -> Enrolment:
        """Compare the takes with the enrolled speakers, and add a note for a duplicate speaker.

        Raises:
            TakeError: If a take is certainly another speaker's.
        """
        enrollment = unchecked.enrollment
        name = enrollment.name
        other_models = self.get_other_models(name)
        if enrollment.mode == "add":
            target_model = self.enrolled_models.get(name)
        else:
            target_model = unchecked.reference_model
        for source_name, take, is_reference in unchecked.pending_checks:
            result = take.check(None if is_reference else target_model, other_models)
            if result.fault == "wrong_speaker":
                raise create_wrong_speaker_error(source_name, name, result.other_name)
            if result.fault == "duplicate_speaker" and is_reference:
                enrollment.lookalike = result.other_name
                enrollment.notes.append(
                    f'"{name}" sounds like "{result.other_name}", who is already enrolled. '
                    "A speaker who is enrolled under two names is identified as neither"
                )
        return enrollment

    def add_enrolled_model(self, enrollment: Enrolment) -> None:
        """Treat `enrollment` as enrolled in later checks, although it is not stored yet."""
        if self.checker and self.checker.fingerprint in enrollment.models:
            self.enrolled_models[enrollment.name] = enrollment.models[self.checker.fingerprint]

    def get_other_models(self, excluded_name: str) -> dict[str, Floats]:
        return {
            name: model for name, model in self.enrolled_models.items() if name != excluded_name
        }

    def _read_take(self, audio: Audio, rate_hz: float, notes: list[str]) -> _AnalyzedTake:
        """Read and screen a take. Remove any second speaker, and append that to `notes`."""
        source_name = get_source_name(audio)
        take = NewTake.from_blocks(source_name, open_stream(audio, rate_hz), self.pipeline)
        if not self.checker:
            return _AnalyzedTake(take, take.chunks, None)
        chunks = self._analyze_for_checker(take)
        screened = screen_take(self.checker, chunks)
        if not screened.has_main_speaker:
            raise TakeError(
                f"{source_name}: contains several speakers, and the main one has only "
                f"{screened.main_speaker_fraction:.0%} of the speech",
                ErrorHint.FORCE,
            )
        if screened.second_speaker_indices:
            notes.append(
                f"{source_name}: left out {screened.second_speaker_s:.1f} s of a second speaker"
            )
            blocks = take.iter_blocks_excluding(screened.second_speaker_indices)
            del take, chunks, screened  # the features of one hour occupy 100 MB
            take = NewTake.from_blocks(source_name, blocks, self.pipeline)
            chunks = self._analyze_for_checker(take)
            screened = ScreenedTake(self.checker, sample_speech(chunks))
        return _AnalyzedTake(take, chunks, screened)

    def _analyze_for_checker(self, take: NewTake) -> ChunkFeatures:
        assert self.checker
        if self.checker is self.pipeline:
            return take.chunks
        return self.checker.analyze_buffer(take.audio)

    def _validate_speech_duration(self, enrollment: Enrolment, takes: Sequence[NewTake]) -> None:
        is_addition = enrollment.mode == "add"
        min_speech_s = _MIN_ADDED_SPEECH_S if is_addition else self.pipeline.min_enrollment_speech_s
        speech_s = sum(take.speech_s for take in takes)
        if speech_s < min_speech_s:
            sources = takes[0].source_name
            if len(takes) > 1:
                sources += f" and {len(takes) - 1} more"
            raise SpeakerError(
                f'{sources}: too little speech to enroll "{enrollment.name}". '
                f"There is only {speech_s:.1f} s, and the minimum is {min_speech_s:g} s"
            )

    def _train_models(self, enrollment: Enrolment, takes: Sequence[_AnalyzedTake]) -> None:
        recordings = [analyzed.take.chunks for analyzed in takes]
        enrollment.models[self.pipeline.fingerprint] = self.pipeline.train_model(recordings)
        if self.checker and self.checker is not self.pipeline:
            recordings = [analyzed.checker_chunks for analyzed in takes]
            enrollment.models[self.checker.fingerprint] = self.checker.train_model(recordings)

    def _plan_checks(
        self, enrollment: Enrolment, takes: Sequence[_AnalyzedTake]
    ) -> UncheckedEnrollment:
        """Unless the takes are added to a speaker, the one with most speech is the reference."""
        reference = None
        reference_model = None
        if self.checker and enrollment.mode != "add":
            reference = max(takes, key=lambda analyzed: analyzed.checker_chunks.speech_s.sum())
            if len(takes) > 1:
                reference_model = self.checker.train_model([reference.checker_chunks])
        pending_checks = [
            _PendingCheck(analyzed.take.source_name, analyzed.screened, analyzed is reference)
            for analyzed in takes
            if analyzed.screened
        ]
        return UncheckedEnrollment(enrollment, pending_checks, reference_model)


def create_wrong_speaker_error(
    source_name: str, name: str, other_name: str | None = None
) -> TakeError:
    """Return the error for a take that is not `name`'s, and is `other_name`'s if that is known."""
    if other_name:
        message = f'{source_name}: this is the voice of "{other_name}", not "{name}"'
    else:
        message = f'{source_name}: this is not the voice of "{name}"'
    return TakeError(message, ErrorHint.FORCE)
