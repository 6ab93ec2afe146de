"""Runs a preset on recorded or simulated conversations, and reports its error rates.

docs/accuracy.md defines the directory layout and the metrics.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vqlive.audio.directories import list_audio_files
from vqlive.audio.inputs import Audio, open_stream
from vqlive.config import Tuning
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.diarization.recordings import TurnFinder
from vqlive.enrollment.enroller import Enroller
from vqlive.errors import CorpusError, SpeakerError
from vqlive.evaluation.conversation_scoring import (
    ConversationScorer,
    Counts,
    compute_metrics,
    compute_room_metrics,
    score_room_conversation,
)
from vqlive.evaluation.conversation_simulation import (
    DEFAULT_ENROLLED_COUNT,
    MEETING_ROOM,
    RoomSimulator,
    SimulatedConversation,
)
from vqlive.evaluation.parallel import map_with_progress
from vqlive.formats.references import read_reference
from vqlive.results import Result, Turn
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import Pipeline, get_checking_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import RATE_HZ, Floats

_REFERENCE_NAME = "reference.rttm"


def enroll_speakers(
    pipeline: Pipeline, recordings: Mapping[str, Audio], *, force: bool = False
) -> EnrolledSpeakers:
    """Enroll in memory, as `vqlive enroll` would. A speaker who is refused is omitted."""
    enroller = Enroller(pipeline, None if force else get_checking_pipeline(pipeline), {})
    models = {}
    for name, recording in recordings.items():
        with suppress(SpeakerError):
            enrollment = enroller.prepare(name, "new", [recording], RATE_HZ)
            models[name] = enrollment.models[pipeline.fingerprint]
    return EnrolledSpeakers.from_named_models(pipeline, models)


def diarize_chunks(
    speakers: EnrolledSpeakers,
    tuning: Tuning,
    recording: Iterable[ChunkFeatures],
    duration_s: float,
    channel_powers: Floats | None = None,
) -> list[Turn]:
    finder = TurnFinder(speakers, tuning)
    for chunks in recording:
        finder.push(chunks)
    return finder.finish(duration_s, channel_powers)


@dataclass(frozen=True, eq=False)
class AnalyzedConversation:
    """A conversation after the front end, so that it can be scored under many settings."""

    reference: Sequence[Turn]
    enrolled_names: frozenset[str]  # including any whose enrollment was refused
    speakers: EnrolledSpeakers
    recording: list[ChunkFeatures]
    duration_s: float
    channel_powers: Floats | None = None

    @classmethod
    def read(cls, directory: Path, pipeline: Pipeline) -> "AnalyzedConversation":
        """Read `audio.*`, `reference.rttm` and `enrollment/SPEAKER.*` from `directory`."""
        audio_path = next(directory.glob("audio.*"), None)
        if not audio_path:
            raise CorpusError(f"{directory}: has {_REFERENCE_NAME}, but no file named audio.*")
        enrollment_directory = directory / "enrollment"
        enrollment_paths = {}
        if any(enrollment_directory.glob("*")):
            enrollment_paths = {path.stem: path for path in list_audio_files(enrollment_directory)}
        stream = open_stream(audio_path)
        recording = list(pipeline.create_front_end().run(stream))
        return cls(
            read_reference(directory / _REFERENCE_NAME).turns,
            frozenset(enrollment_paths),
            enroll_speakers(pipeline, enrollment_paths, force=True),
            recording,
            stream.duration_s,
            stream.channel_meter.get_powers(),
        )

    @classmethod
    def from_simulation(
        cls, conversation: SimulatedConversation, pipeline: Pipeline, *, force: bool = False
    ) -> "AnalyzedConversation":
        """Analyze `conversation`. `force` skips the checks of its enrollment recordings."""
        return cls(
            conversation.create_reference(),
            frozenset(conversation.enrollments),
            enroll_speakers(pipeline, conversation.enrollments, force=force),
            list(pipeline.create_front_end().run([conversation.samples])),
            len(conversation.samples) / RATE_HZ,
        )

    def recognize_online(self, tuning: Tuning) -> list[Result]:
        recognizer = ChunkRecognizer(self.speakers, tuning)
        return [
            update
            for chunks in self.recording
            for update in recognizer.push(chunks, self.duration_s)
        ]

    def diarize_offline(self, speakers: EnrolledSpeakers, tuning: Tuning) -> list[Turn]:
        return diarize_chunks(
            speakers, tuning, self.recording, self.duration_s, self.channel_powers
        )

    def count_online_errors(self, tuning: Tuning) -> Counts:
        scorer = ConversationScorer(self.reference, self.enrolled_names)
        return scorer.score_online(self.recognize_online(tuning))

    def count_offline_errors(self, tuning: Tuning) -> Counts:
        """Return the identification error with enrollment, and the diarization error without.

        The paper presets cannot diarize without enrolled speakers, so they use them for both.
        """
        pipeline = self.speakers.pipeline
        identified_turns = self.diarize_offline(self.speakers, tuning)
        anonymous_turns = identified_turns
        if pipeline.calibration and len(self.speakers):
            no_speakers = EnrolledSpeakers.from_named_models(pipeline, {})
            anonymous_turns = self.diarize_offline(no_speakers, tuning)
        scorer = ConversationScorer(self.reference, self.enrolled_names)
        identification_counts = scorer.score_identification(identified_turns)
        return identification_counts | scorer.score_diarization(anonymous_turns)


def find_conversations(directory: Path) -> dict[str, list[Path]]:
    """Return the recordings' directories by corpus. `directory` holds corpora, or is one."""
    corpora: dict[str, list[Path]] = {}
    for pattern in (f"*/{_REFERENCE_NAME}", f"*/*/{_REFERENCE_NAME}"):
        for path in sorted(directory.resolve().glob(pattern)):
            corpora.setdefault(path.parents[1].name, []).append(path.parent)
    return corpora


def evaluate_conversations(
    corpora: Mapping[str, list[Path]], pipeline: Pipeline, tuning: Tuning
) -> Iterator[dict[str, object]]:
    """Yield a row of metrics for each corpus of recorded conversations."""

    def count_errors(directory: Path) -> Counts:
        conversation = AnalyzedConversation.read(directory, pipeline)
        return conversation.count_online_errors(tuning) | conversation.count_offline_errors(tuning)

    for name, directories in corpora.items():
        counts = map_with_progress(count_errors, directories, name)
        yield {"corpus": name, **compute_metrics(counts)}


def count_room_errors(
    conversation: SimulatedConversation, pipeline: Pipeline, tuning: Tuning
) -> Counts:
    """Enroll, track and diarize as the commands do. A refused speaker is never identified."""
    analyzed = AnalyzedConversation.from_simulation(conversation, pipeline)
    online_names = [update.speaker for update in analyzed.recognize_online(tuning)]
    offline_turns = analyzed.diarize_offline(analyzed.speakers, tuning)
    return score_room_conversation(conversation, online_names, offline_turns)


def evaluate_rooms(
    simulator: RoomSimulator,
    pipeline: Pipeline,
    tuning: Tuning,
    conversation_count: int,
    enrolled_count: int = DEFAULT_ENROLLED_COUNT,
) -> Iterator[dict[str, object]]:
    """Yield a row of metrics for each room that `simulator` supports."""

    def score_conversation(conversation: SimulatedConversation) -> tuple[int, Counts]:
        return len(conversation.enrollments), count_room_errors(conversation, pipeline, tuning)

    for room in simulator.list_rooms():
        if room == MEETING_ROOM and enrolled_count != DEFAULT_ENROLLED_COUNT:
            continue  # a meeting's enrollment is fixed, so this would repeat the default row
        conversations = simulator.generate_conversations(room, conversation_count, enrolled_count)
        results = map_with_progress(score_conversation, conversations, room)
        enrollment_counts, error_counts = zip(*results, strict=True)
        yield {
            "room": room,
            "enrolled": max(enrollment_counts),
            **compute_room_metrics(error_counts),
        }
