"""Target and nontarget trials at many durations, for fitting the PLDA models."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitting.corpora import CalibrationCorpora, RecordingPair
from training.corpora import rasterize_turns
from vqlive.config import MEASURES, Measure
from vqlive.evaluation.conversations import AnalyzedConversation
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.plda import Similarity, compare_sums
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.scoring.statistics import Statistics
from vqlive.units import UPDATE_S

_SEGMENT_CHUNKS = 20
_MAX_SEGMENTS_PER_HALF = 10
_READER_COUNT = 120
_READER_GROUP_SIZE = 30
_SPEAKERS_PER_ROOM = 6


class Trials(NamedTuple):
    """Every array has an item for each trial."""

    network: Similarity
    encoder: Similarity
    is_target: np.ndarray
    cepstral_gains: Mapping[Measure, np.ndarray]

    @classmethod
    def from_matrices(
        cls,
        similarities: Sequence[Similarity],
        is_target: np.ndarray,
        is_valid: np.ndarray,
        cepstral_gains: Mapping[Measure, np.ndarray],
    ) -> "Trials":
        """Select the pairs where `is_valid`. `similarities` are the network's and the encoder's."""

        def select_valid(matrix: np.ndarray) -> np.ndarray:
            return np.broadcast_to(matrix, is_valid.shape)[is_valid].astype(float)

        network, encoder = (
            Similarity(*map(select_valid, similarity)) for similarity in similarities
        )
        gains = {measure: select_valid(matrix) for measure, matrix in cepstral_gains.items()}
        return cls(network, encoder, is_target[is_valid], gains)

    @classmethod
    def concatenate(cls, parts: Sequence["Trials"]) -> "Trials":
        networks, encoders, is_target, gains = zip(*parts, strict=True)
        return cls(
            Similarity(*map(np.concatenate, zip(*networks, strict=True))),
            Similarity(*map(np.concatenate, zip(*encoders, strict=True))),
            np.concatenate(is_target),
            {measure: np.concatenate([part[measure] for part in gains]) for measure in gains[0]},
        )


@dataclass(frozen=True)
class Excerpts:
    """Excerpts of several speakers in one environment. Each is a sum of segments."""

    segments: list[ChunkFeatures]
    membership: np.ndarray  # (excerpts, segments)
    speakers: np.ndarray  # (excerpts,)
    is_first_half: np.ndarray  # (excerpts,): whether from the first half of its speaker's speech

    @classmethod
    def from_speech(
        cls, speech: Mapping[str, ChunkFeatures], rng: np.random.Generator
    ) -> "Excerpts":
        """Cut each half of each speaker's speech into excerpts, from 0.3 s to all of it."""
        segments: list[ChunkFeatures] = []
        excerpt_segments: list[list[int]] = []
        speakers: list[str] = []
        is_first_half: list[bool] = []
        for speaker, chunks in speech.items():
            all_starts = np.arange(0, len(chunks) - _SEGMENT_CHUNKS + 1, _SEGMENT_CHUNKS)
            first_half, second_half = np.array_split(all_starts, 2)
            # Use the two ends of the speech, which are furthest apart in time.
            for half_starts, is_first in ((first_half, True), (second_half[::-1], False)):
                starts = half_starts[:_MAX_SEGMENTS_PER_HALF].tolist()
                if not starts:
                    continue
                indices = list(range(len(segments), len(segments) + len(starts)))
                segments += [chunks[start : start + _SEGMENT_CHUNKS] for start in starts]
                # Three single segments, then sums of two, four and all of them.
                excerpts = [[index] for index in indices[:3]]
                excerpts += [indices[-2:], indices[-4:], indices]
                # Two excerpts that are shorter than a segment.
                for chunk_count in (rng.integers(3, 6), rng.integers(7, 13)):
                    start = rng.choice(starts)
                    excerpts.append([len(segments)])
                    segments.append(chunks[start : start + chunk_count])
                excerpt_segments += excerpts
                speakers += [speaker] * len(excerpts)
                is_first_half += [is_first] * len(excerpts)
        membership = np.zeros((len(excerpt_segments), len(segments)), np.float32)
        for row, segment_indices in zip(membership, excerpt_segments, strict=True):
            row[segment_indices] = 1
        return cls(segments, membership, np.array(speakers), np.array(is_first_half))

    def compute_statistics(self, speakers: EnrolledSpeakers, measure: Measure) -> Statistics:
        rows = [
            speakers.compute_statistics(segment, measure).sum().add_encodings([segment])
            for segment in self.segments
        ]
        return Statistics.concatenate(rows).apply(lambda array: self.membership @ array)

    def create_within_trials(self, pipeline: Pipeline) -> Trials:
        no_speakers = EnrolledSpeakers.from_named_models(pipeline, {})
        statistics = self.compute_statistics(no_speakers, "squared")
        is_valid = self.is_first_half[:, None] & ~self.is_first_half
        is_target = self.speakers[:, None] == self.speakers
        return Trials.from_matrices(compare_sums(statistics, statistics), is_target, is_valid, {})

    def create_enrollment_trials(self, speakers: EnrolledSpeakers) -> Trials:
        scores = {
            measure: speakers.compute_scores(self.compute_statistics(speakers, measure), measure)
            for measure in MEASURES
        }
        is_target = self.speakers[:, None] == np.array(speakers.index.names)
        gains = {measure: scores[measure].cepstral_gains for measure in MEASURES}
        any_scores = scores[MEASURES[0]]  # the similarities do not depend on the measure
        similarities = (any_scores.network, any_scores.encoder)
        return Trials.from_matrices(similarities, is_target, np.ones_like(is_target), gains)


class TrialSets(NamedTuple):
    """Each maps a condition's name to its trials."""

    within_recording: dict[str, Trials]
    across_recordings: dict[str, Trials]


class _SpeakerGroup(NamedTuple):
    """Speakers who are compared with each other, under a simulated condition."""

    condition: str
    recordings: dict[str, RecordingPair]
    has_shared_channel: bool


def create_trial_sets(
    pipeline: Pipeline,
    corpora: CalibrationCorpora,
    conversations: Mapping[str, Sequence[AnalyzedConversation]],
) -> TrialSets:
    rng = np.random.default_rng(0)
    within: dict[str, list[Trials]] = defaultdict(list)
    across: dict[str, list[Trials]] = defaultdict(list)
    for corpus, corpus_conversations in conversations.items():
        for conversation in corpus_conversations:
            excerpts = Excerpts.from_speech(_split_by_speaker(conversation), rng)
            within[corpus].append(excerpts.create_within_trials(pipeline))
            if len(conversation.speakers):
                across[corpus].append(excerpts.create_enrollment_trials(conversation.speakers))
    for group in _simulate_groups(corpora, rng):
        models = {
            name: pipeline.train_model([pipeline.analyze(pair.enrollment)])
            for name, pair in group.recordings.items()
        }
        speech = {
            name: pipeline.analyze(pair.test).select_speech()
            for name, pair in group.recordings.items()
        }
        excerpts = Excerpts.from_speech(speech, rng)
        speakers = EnrolledSpeakers.from_named_models(pipeline, models)
        across[group.condition].append(excerpts.create_enrollment_trials(speakers))
        if group.has_shared_channel:
            within[group.condition].append(excerpts.create_within_trials(pipeline))
    return TrialSets(
        {condition: Trials.concatenate(parts) for condition, parts in within.items()},
        {condition: Trials.concatenate(parts) for condition, parts in across.items()},
    )


def _split_by_speaker(conversation: AnalyzedConversation) -> dict[str, ChunkFeatures]:
    """Return each speaker's non-overlapped speech, according to the reference."""
    speech = ChunkFeatures.concatenate(conversation.recording).select_speech()
    labels = rasterize_turns(conversation.reference, speech.indices[-1] + 1, 1 / UPDATE_S)
    names = sorted({turn.speaker for turn in conversation.reference})
    return {name: speech[labels[speech.indices] == index] for index, name in enumerate(names)}


def _simulate_groups(
    corpora: CalibrationCorpora, rng: np.random.Generator
) -> Iterator[_SpeakerGroup]:
    vctk_speakers = list(corpora.read_vctk_pairs(test_duration_s=24).items())
    yield _SpeakerGroup("one-microphone", dict(vctk_speakers), has_shared_channel=True)
    for start in range(0, len(vctk_speakers), _SPEAKERS_PER_ROOM):
        apply_channel = corpora.create_channel(rng)
        recordings = {
            name: RecordingPair(apply_channel(pair.enrollment), apply_channel(pair.test))
            for name, pair in vctk_speakers[start : start + _SPEAKERS_PER_ROOM]
        }
        yield _SpeakerGroup("one-room", recordings, has_shared_channel=True)

    readers = list(corpora.read_cross_session_pairs(_READER_COUNT).items())
    recordings = {
        name: RecordingPair(pair.enrollment, corpora.create_channel(rng)(pair.test))
        for name, pair in readers[:_READER_GROUP_SIZE]
    }
    yield _SpeakerGroup("other-room", recordings, has_shared_channel=False)
    for start in range(_READER_GROUP_SIZE, len(readers), _READER_GROUP_SIZE):
        recordings = dict(readers[start : start + _READER_GROUP_SIZE])
        yield _SpeakerGroup("other-session", recordings, has_shared_channel=False)
