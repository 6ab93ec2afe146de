"""Finds problems in the enrolled speakers' stored takes, and suggests how to fix them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from vqlive.audio.monitoring import find_active_segments
from vqlive.config import Tuning
from vqlive.diarization.recordings import identify_segment
from vqlive.enrollment.checks import TakeCheck, check_take
from vqlive.enrollment.quality import FAULT_DESCRIPTIONS
from vqlive.enrollment.recorders import RECOMMENDED_SPEECH_S
from vqlive.errors import SpeakerError
from vqlive.results import Result
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import create_decision_rule
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.storage.transaction import Speaker, Take
from vqlive.system.threads import limit_blas_threads, map_in_parallel
from vqlive.units import Floats, to_samples

if TYPE_CHECKING:
    from vqlive.database import Database

_MAX_CHECKED_S = 120  # from the start of each take
_MAX_HALF_S = 20
_TEST_SEGMENT_S = 2.0
_MIN_RECALL = 0.7
_MAX_CONFUSION_RATE = 0.15

SuggestedAction = Literal["record", "move", "trim", "delete"]


@dataclass(frozen=True)
class SpeakerAudit:
    """The result of auditing one speaker.

    Attributes:
        segment_count: The number of the speaker's test segments.
        identified_count: How many of those were identified correctly.
        problem: The most serious problem, as text for the window, or an empty string.
        suggested_action: To record another take, or to move, trim or delete `take`.
        other_name: The speaker to move `take` to.
    """

    name: str
    speech_s: float
    segment_count: int
    identified_count: int
    problem: str = ""
    suggested_action: SuggestedAction | None = None
    take: Take | None = None
    other_name: str | None = None


class _TakeHalf(NamedTuple):
    name: str
    samples: Floats


@dataclass
class _SegmentCounts:
    """Counts of one speaker's test segments."""

    total: int = 0
    identified: int = 0
    # Segments whose best score was another speaker's, even if it missed the threshold.
    confusions_by_name: Counter[str] = field(default_factory=Counter)

    def add_result(self, true_name: str, result: Result) -> None:
        self.total += 1
        if result.speaker == true_name:
            self.identified += 1
        nearest_name = next(iter(result.scores), None)
        if nearest_name and nearest_name != true_name:
            self.confusions_by_name[nearest_name] += 1


def check_stored_takes(database: "Database") -> Iterator[tuple[int, TakeCheck]]:
    """Yield each take's id and its check.

    A speaker's first take is the reference for their later takes. It is itself compared only
    with the speakers who were enrolled earlier.
    """
    checker, reference_models = database.load_checking_models()

    def analyze_take(take: Take) -> ChunkFeatures:
        return checker.analyze(database.take_audio(take.id)[: to_samples(_MAX_CHECKED_S)])

    speakers = sorted(database.speakers(), key=lambda speaker: speaker.id)
    for speaker in speakers:
        # A model that included a misplaced take would make that take's true speaker fail.
        if len(speaker.takes) > 1:
            with limit_blas_threads():
                first_recording = analyze_take(speaker.takes[0])
                reference_models[speaker.name] = checker.train_model([first_recording])
    earlier_models: dict[str, Floats] = {}
    for speaker in speakers:
        other_models = dict(reference_models)
        target_model = other_models.pop(speaker.name, None)
        for index, take in enumerate(speaker.takes):
            with limit_blas_threads():
                if index == 0:
                    result = check_take(checker, analyze_take(take), None, earlier_models)
                else:
                    result = check_take(checker, analyze_take(take), target_model, other_models)
            yield take.id, result
        if target_model is not None:
            earlier_models[speaker.name] = target_model


def audit_speakers(database: "Database") -> list[SpeakerAudit]:
    """Check the stored takes, and test identification by two-fold cross-validation.

    Each fold enrolls one half of every take, and identifies 2 s segments of the other half.
    Takes of the wrong speaker are excluded from both folds.

    Raises:
        SpeakerError: If nobody is enrolled.
    """
    speakers = database.speakers()
    checks_by_take_id = dict(check_stored_takes(database))
    if not speakers:
        raise SpeakerError("nobody is enrolled yet")
    first_halves, second_halves = _split_takes(database, speakers, checks_by_take_id)
    pipeline = database.load_speakers().pipeline
    counts = {speaker.name: _SegmentCounts() for speaker in speakers}
    for enrolled_halves, test_halves in (
        (first_halves, second_halves),
        (second_halves, first_halves),
    ):
        enrolled_speakers = _enroll_halves(pipeline, enrolled_halves)
        for name, result in _identify_segments(enrolled_speakers, database.tuning, test_halves):
            counts[name].add_result(name, result)
    return [_create_audit(speaker, counts[speaker.name], checks_by_take_id) for speaker in speakers]


def _split_takes(
    database: "Database", speakers: Sequence[Speaker], checks_by_take_id: Mapping[int, TakeCheck]
) -> tuple[list[_TakeHalf], list[_TakeHalf]]:
    """Return the first and the second halves. Of a long take, they are its start and its end."""
    first_halves = []
    second_halves = []
    for speaker in speakers:
        for take in speaker.takes:
            check = checks_by_take_id.get(take.id)
            if check and check.fault == "wrong_speaker":
                continue
            samples = database.take_audio(take.id)
            half_length = min(len(samples) // 2, to_samples(_MAX_HALF_S))
            # Copies, so that the rest of a long take is freed.
            first_halves.append(_TakeHalf(speaker.name, samples[:half_length].copy()))
            second_halves.append(_TakeHalf(speaker.name, samples[-half_length:].copy()))
    return first_halves, second_halves


def _enroll_halves(pipeline: Pipeline, halves: Sequence[_TakeHalf]) -> EnrolledSpeakers:
    def train_model(recordings: list[Floats]) -> Floats:
        return pipeline.train_model([pipeline.analyze(samples) for samples in recordings])

    recordings_by_name: dict[str, list[Floats]] = {}
    for name, samples in halves:
        recordings_by_name.setdefault(name, []).append(samples)
    with map_in_parallel(train_model, recordings_by_name.values()) as results:
        models = {
            name: get_model() for name, get_model in zip(recordings_by_name, results, strict=True)
        }
    return EnrolledSpeakers.from_named_models(pipeline, models)


def _identify_segments(
    speakers: EnrolledSpeakers, tuning: Tuning, halves: Sequence[_TakeHalf]
) -> list[tuple[str, Result]]:
    """Return the true name and the decision for each test segment, scored independently."""
    rule = create_decision_rule(speakers, tuning)

    def identify_half(half: _TakeHalf) -> list[tuple[str, Result]]:
        decisions = []
        for bounds in find_active_segments(half.samples, _TEST_SEGMENT_S):
            segment = half.samples[bounds]
            recording = speakers.pipeline.create_front_end().run([segment])
            (result,) = identify_segment([rule], recording)
            decisions.append((half.name, result))
        return decisions

    with map_in_parallel(identify_half, halves) as results:
        return [decision for get_decisions in results for decision in get_decisions()]


def _create_audit(
    speaker: Speaker, counts: _SegmentCounts, checks_by_take_id: Mapping[int, TakeCheck]
) -> SpeakerAudit:
    """Report the first faulty take if there is one, and otherwise any identification problem."""
    audit = SpeakerAudit(speaker.name, speaker.speech_s, counts.total, counts.identified)
    for take in speaker.takes:
        check = checks_by_take_id.get(take.id)
        if check and check.fault:
            subject = "A recording" if take.label == "recording" else f"“{take.label}”"
            action = _suggest_take_action(check, speaker.speech_s - take.speech_s)
            return replace(
                audit,
                problem=check.format_fault(subject),
                suggested_action=action,
                take=None if action == "record" else take,
                other_name=check.other_name,
            )
    problem = _describe_identification_problem(speaker, counts)
    return replace(audit, problem=problem, suggested_action="record") if problem else audit


def _suggest_take_action(check: TakeCheck, other_takes_speech_s: float) -> SuggestedAction:
    if check.other_name:
        return "move"
    if check.fault in FAULT_DESCRIPTIONS:
        return "delete" if other_takes_speech_s >= RECOMMENDED_SPEECH_S else "record"
    return "delete" if check.fault == "wrong_speaker" else "trim"


def _describe_identification_problem(speaker: Speaker, counts: _SegmentCounts) -> str:
    confusions = counts.confusions_by_name
    if confusions:
        confused_name = max(sorted(confusions), key=confusions.__getitem__)
        if confusions[confused_name] > _MAX_CONFUSION_RATE * counts.total:
            return f"Often confused with “{confused_name}”"
    if speaker.speech_s < RECOMMENDED_SPEECH_S or not counts.total:
        return "Needs more speech"
    if counts.identified < _MIN_RECALL * counts.total:
        return "Often not recognized"
    return ""
