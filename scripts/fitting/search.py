"""Tunes the diarizers' parameters by coordinate descent on whole conversations."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import click
import numpy as np

from fitting.corpora import CalibrationCorpora
from vqlive.config import Tuning
from vqlive.evaluation.conversation_scoring import Counts, compute_metrics
from vqlive.evaluation.conversation_simulation import (
    RoomSimulator,
    SimulatedConversation,
    sample_consecutive_turns,
    splice_turns,
)
from vqlive.evaluation.conversations import AnalyzedConversation
from vqlive.scoring.calibration import Calibration
from vqlive.scoring.pipeline import Pipeline
from vqlive.units import UPDATE_S, to_samples

ConversationsByCorpus = dict[str, list[AnalyzedConversation]]
MetricsByCorpus = dict[str, dict[str, float]]
# A parameter moves only if that lowers the cost by this much, which limits overfitting.
_MIN_IMPROVEMENT = 0.1
_CORPUS_WEIGHTS = {"meeting-far": 2.0, "short": 0.5}
_MAX_ONLINE_S = 240
_ONLINE_STRIDES = {"hindi": 2, "short": 2}
# Each speaker's seconds in a monologue, a short exchange, and a talk with a brief question.
_SHORT_SPEAKER_DURATIONS_S = ((30,), (4, 4), (20, 3))
_SHORT_REPETITION_COUNT = 10
_CONVERSATIONS_PER_ROOM = 3


class Step(NamedTuple):
    """A multiplicative or additive change of a parameter. `direction` is 1 or -1."""

    factor: float = 1.0
    increment: float = 0.0

    def apply(self, value: float, direction: int) -> float:
        return round(value * self.factor**direction + self.increment * direction, 4)


OFFLINE_STEPS = {
    "max_cluster_s": Step(factor=1.4),
    "offline.merge_llr": Step(increment=0.7),
    "offline.size_ratio_weight": Step(increment=0.3),
    "offline.size_weight": Step(increment=0.7),
    "offline.segment_scale": Step(factor=1.5),
    "offline.chunk_scale": Step(factor=1.5),
    "offline.encoder_scale": Step(factor=1.5),
    "offline.max_pause_s": Step(increment=0.2),
    "offline.min_overlap_probability": Step(increment=0.1),
}
ONLINE_STEPS = {
    "thresholds.identification_llr": Step(increment=0.7),
    "online.merge_llr": Step(increment=0.7),
    "online.split_llr": Step(increment=0.7),
    "online.min_turn_margin_llr": Step(increment=0.3),
    "online.turn_fraction": Step(increment=0.15),
    "online.new_speaker_llr": Step(increment=0.15),
    "online.acoustic_scale": Step(factor=1.4),
    "online.encoder_scale": Step(factor=1.5),
    "online.cepstral_precision": Step(factor=1.7),
    "online.enrollment_s": Step(factor=2),
    "online.min_posterior": Step(increment=0.1),
    "online.switch_probability": Step(factor=2),
    "online.pause_switch_probability": Step(increment=0.15),
    "online.new_speaker_probability": Step(factor=2.5),
    "online.min_guest_evidence": Step(factor=1.5),
    "enrollment.same_session_offset": Step(increment=1.5),
    "cohort_weight": Step(increment=0.2),
}


def simulate_conversations(
    pipeline: Pipeline, corpora: CalibrationCorpora
) -> ConversationsByCorpus:
    """Return spliced conversations: those in shared rooms, and short ones with no enrollment."""
    simulator = RoomSimulator(corpora.speech_directory)

    def simulate_rooms(*rooms: str) -> Iterator[SimulatedConversation]:
        for room in rooms:
            yield from simulator.generate_conversations(room, _CONVERSATIONS_PER_ROOM, seed=1)

    simulations = {
        "same-room": simulate_rooms("one-mic", "far", "phone"),
        "other-day": simulate_rooms("other-day", "elsewhere"),
        "short": _simulate_short_conversations(corpora),
    }
    return {
        name: [
            AnalyzedConversation.from_simulation(conversation, pipeline, force=True)
            for conversation in conversations
        ]
        for name, conversations in simulations.items()
    }


def _simulate_short_conversations(corpora: CalibrationCorpora) -> Iterator[SimulatedConversation]:
    """Yield conversations of VCTK speakers, about half of them through a random channel."""
    rng = np.random.default_rng(0)
    recordings = [pair.test for pair in corpora.read_vctk_pairs(test_duration_s=30).values()]
    for durations_s in _SHORT_SPEAKER_DURATIONS_S * _SHORT_REPETITION_COUNT:
        indices = rng.choice(len(recordings), len(durations_s), replace=False)
        speech = {
            str(index): recordings[index][: to_samples(duration_s)]
            for index, duration_s in zip(indices, durations_s, strict=True)
        }
        conversation = splice_turns(sample_consecutive_turns(speech, rng, allow_repeats=True))
        if rng.random() < 0.5:
            apply_channel = corpora.create_channel(rng)
            conversation = replace(conversation, samples=apply_channel(conversation.samples))
        yield conversation


def select_online_subset(conversations: ConversationsByCorpus) -> ConversationsByCorpus:
    """Return fewer and shorter conversations, since online diarization dominates fitting time."""

    def truncate_conversation(conversation: AnalyzedConversation) -> AnalyzedConversation:
        recording = [
            chunks
            for chunks in conversation.recording
            if chunks.indices[0] * UPDATE_S < _MAX_ONLINE_S
        ]
        end_s = min(conversation.duration_s, (recording[-1].indices[-1] + 1) * UPDATE_S)
        reference = [
            replace(turn, end_s=min(turn.end_s, end_s))
            for turn in conversation.reference
            if turn.start_s < end_s
        ]
        return replace(conversation, recording=recording, reference=reference, duration_s=end_s)

    return {
        name: list(map(truncate_conversation, corpus[:: _ONLINE_STRIDES.get(name, 1)]))
        for name, corpus in conversations.items()
    }


def evaluate_calibration(
    conversations: ConversationsByCorpus, calibration: Calibration, *, is_online: bool
) -> MetricsByCorpus:
    def count_errors(conversation: AnalyzedConversation) -> Counts:
        recalibrated = replace_parameter(conversation, "speakers.pipeline.calibration", calibration)
        if is_online:
            return recalibrated.count_online_errors(Tuning())
        return recalibrated.count_offline_errors(Tuning())

    return {
        name: compute_metrics(map(count_errors, corpus)) for name, corpus in conversations.items()
    }


def compute_online_cost(metrics: Mapping[str, float]) -> float:
    """Return a cost in which a misidentification weighs several times as much as a rejection."""
    identification_cost = (
        3 * metrics["misidentification"] + 2 * metrics["false_accept"] - metrics["recall"]
    )
    label_count_cost = 0.1 * abs(metrics["online_labels"] - 105)
    return identification_cost + 0.7 * metrics["online_der"] + label_count_cost


def compute_offline_cost(metrics: Mapping[str, float]) -> float:
    return 0.7 * metrics["der"] + 0.3 * metrics["ier"] + 0.06 * (100 - metrics["count_correct"])


def pool_costs(
    metrics: MetricsByCorpus, compute_cost: Callable[[Mapping[str, float]], float]
) -> float:
    weights = [_CORPUS_WEIGHTS.get(name, 1.0) for name in metrics]
    return float(np.average(list(map(compute_cost, metrics.values())), weights=weights))


def replace_parameter(record: Any, path: str, value: Any) -> Any:
    """Return a copy of nested dataclasses, with `value` at the dotted `path`."""
    field_name, _, nested_path = path.partition(".")
    if nested_path:
        value = replace_parameter(getattr(record, field_name), nested_path, value)
    return replace(record, **{field_name: value})


def search_parameters(
    calibration: Calibration,
    steps: Mapping[str, Step],
    compute_cost: Callable[[Calibration], float],
) -> Calibration:
    """Step each parameter in turn, up or else down, for as long as the cost decreases."""
    best_cost = compute_cost(calibration)
    for path, step in steps.items():
        if path.endswith("encoder_scale") and not calibration.within_recording.encoder:
            continue
        for direction in (1, -1):
            has_improved = False
            while True:
                value = step.apply(reduce(getattr, path.split("."), calibration), direction)
                if path.endswith(("probability", "posterior")) and not 0 < value < 1:
                    break
                candidate = replace_parameter(calibration, path, value)
                cost = compute_cost(candidate)
                if cost > best_cost - _MIN_IMPROVEMENT:
                    break
                calibration = candidate
                best_cost = cost
                has_improved = True
                click.echo(f"{path} = {value}: cost {cost:.2f}", err=True)
            if has_improved:
                break
    return calibration
