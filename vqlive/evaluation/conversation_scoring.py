"""Scores a system's speaker labels for a conversation. docs/accuracy.md defines the metrics.

`ConversationScorer` measures every error duration, by way of `DiarizationScorer`. Recorded
conversations are scored in continuous time. Simulated ones are scored on selected 100 ms chunks.
The `compute_*_metrics` functions pool conversations, and their keys are the released JSON keys.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vqlive.diarization.labels import get_chunk_range
from vqlive.diarization.metrics import DiarizationScorer
from vqlive.evaluation.conversation_simulation import ReferenceTurn, SimulatedConversation
from vqlive.results import Result, Turn
from vqlive.units import RATE_HZ, UPDATE_S, UPDATE_SAMPLES, to_samples

# Durations and tallies that can be summed over conversations. A missing key means 0.
Counts = dict[str, float]
# The speaker that the online update at the end of each chunk identifies, or None.
OnlineNames = Sequence[str | None]

# An online update is compared with the reference this much earlier.
_LATENCY_S = 0.3
# A speaker count is correct with or without the speakers who have less speech than this.
_MIN_COUNTED_SPEAKER_S = 1.5
# The onset is the start of a turn, in which the previous speaker's name is not yet an error.
_ROOM_ONSET_S = 1.0
_TURN_TAKING_ONSET_S = 1.5


class _Ratio(NamedTuple):
    """A metric, as two keys of `Counts`."""

    numerator: str
    denominator: str


_RECORDED_METRICS = {
    "recall": _Ratio("correct", "enrolled"),
    "misidentification": _Ratio("misidentified", "enrolled"),
    "false_accept": _Ratio("accepted", "unenrolled"),
    "online_der": _Ratio("online_error", "speech"),
    "online_labels": _Ratio("online_label_count", "speaker_count"),
    "ier": _Ratio("identification_error", "speech"),
    "der": _Ratio("diarization_error", "speech"),
    "miss": _Ratio("miss", "speech"),
    "false_alarm": _Ratio("false_alarm", "speech"),
    "confusion": _Ratio("confusion", "speech"),
    "count_correct": _Ratio("correctly_counted_recordings", "recording_count"),
}
_ROOM_METRICS = {
    "named_rightly": _Ratio("online.correct", "online.enrolled"),
    "named_wrongly": _Ratio("after_onset.misidentified", "after_onset.enrolled"),
    "strangers_named": _Ratio("after_onset.accepted", "after_onset.unenrolled"),
    "file_error": _Ratio("offline.identification_error", "offline.speech"),
    "strangers_named_in_file": _Ratio("offline.accepted", "offline.unenrolled"),
}
_TURN_TAKING_METRICS = {
    "right_name": _Ratio("correct", "enrolled"),
    "wrong_name": _Ratio("misidentified", "enrolled"),
}


@dataclass(frozen=True)
class ConversationScorer:
    """Compares hypotheses with one conversation's reference. Durations are in seconds."""

    reference: Sequence[Turn]
    enrolled_names: Collection[str]

    def score_names(self, hypothesis: Sequence[Turn]) -> Counts:
        """Return the non-overlapped speech by outcome. `hypothesis` must not overlap.

        "enrolled" speech may be "correct" or "misidentified", and "unenrolled" speech that has any
        name is "accepted".
        """
        return self._count_name_outcomes(DiarizationScorer(self.reference, hypothesis))

    def score_online(self, updates: Iterable[Result]) -> Counts:
        """Return the counts of `score_names`, the diarization error and the number of labels."""
        hypothesis = []
        for update in updates:
            end_s = update.time_s - _LATENCY_S
            if update.voice and end_s > 0:
                start_s = max(0, end_s - UPDATE_S)
                hypothesis.append(Turn(start_s, end_s, update.speaker, update.guest))
        scorer = DiarizationScorer(self.reference, hypothesis)
        return self._count_name_outcomes(scorer) | {
            "speech": scorer.scored_speech_s,
            "online_error": scorer.compute_rates().diarization_error * scorer.scored_speech_s,
            "online_label_count": len({turn.voice for turn in hypothesis}),
            "speaker_count": len({turn.voice for turn in self.reference}),
        }

    def score_identification(self, hypothesis: Sequence[Turn]) -> Counts:
        """Return the error when enrolled speakers need their names, and others a label each."""
        scorer = DiarizationScorer(self.reference, hypothesis)
        return {
            "speech": scorer.scored_speech_s,
            "identification_error": scorer.measure_named_error(self.enrolled_names),
        }

    def score_diarization(self, hypothesis: Sequence[Turn]) -> Counts:
        """Return the diarization error, its components, and whether the speaker count is right."""
        scorer = DiarizationScorer(self.reference, hypothesis)
        rates = scorer.compute_rates()
        speech_s = scorer.scored_speech_s
        speaker_durations_s = Counter[str | None]()
        for turn in self.reference:
            speaker_durations_s.update({turn.voice: turn.end_s - turn.start_s})
        min_speaker_count = sum(
            duration_s >= _MIN_COUNTED_SPEAKER_S for duration_s in speaker_durations_s.values()
        )
        label_count = len({turn.voice for turn in hypothesis})
        is_count_correct = min_speaker_count <= label_count <= len(speaker_durations_s)
        return {
            "speech": speech_s,
            "diarization_error": rates.diarization_error * speech_s,
            "miss": rates.missed * speech_s,
            "false_alarm": rates.false_alarm * speech_s,
            "confusion": rates.confusion * speech_s,
            "correctly_counted_recordings": int(is_count_correct),
            "recording_count": 1,
        }

    def _count_name_outcomes(self, scorer: DiarizationScorer) -> Counts:
        counts = dict.fromkeys(
            ("enrolled", "correct", "misidentified", "unenrolled", "accepted"), 0.0
        )
        for (
            expected_name,
            actual_name,
        ), duration_s in scorer.measure_non_overlapped_speech().items():
            if expected_name not in self.enrolled_names:
                counts["unenrolled"] += duration_s
                if actual_name:
                    counts["accepted"] += duration_s
                continue
            counts["enrolled"] += duration_s
            if actual_name == expected_name:
                counts["correct"] += duration_s
            elif actual_name:
                counts["misidentified"] += duration_s
        return counts


def compute_metrics(counts: Iterable[Counts]) -> dict[str, float]:
    """Pool the `ConversationScorer` counts of several conversations, and return percentages."""
    return _compute_percentages(counts, _RECORDED_METRICS, decimal_places=2)


def score_room_conversation(
    conversation: SimulatedConversation, online_names: OnlineNames, offline_turns: Iterable[Turn]
) -> Counts:
    """Return the chunk counts for `compute_room_metrics`.

    Where `offline_turns` overlap, only the later one in the list is scored.
    """
    enrolled_names = conversation.enrollments.keys()
    speakers = _label_scored_chunks(conversation.turns)
    speakers_after_onset = _label_scored_chunks(conversation.turns, _ROOM_ONSET_S)
    offline_turn_by_chunk = {
        index: turn for turn in offline_turns for index in range(*get_chunk_range(turn))
    }
    hypothesis = [
        _create_chunk_turn(index, turn.speaker, turn.guest)
        for index, turn in offline_turn_by_chunk.items()
        if index in speakers
    ]
    scorer = _create_chunk_scorer(speakers, enrolled_names)
    counts_by_prefix = {
        "online": _score_online_names(speakers, enrolled_names, online_names),
        "after_onset": _score_online_names(speakers_after_onset, enrolled_names, online_names),
        "offline": _convert_to_chunks(
            scorer.score_names(hypothesis) | scorer.score_identification(hypothesis)
        ),
    }
    return {
        f"{prefix}.{key}": count
        for prefix, counts in counts_by_prefix.items()
        for key, count in counts.items()
    }


def compute_room_metrics(counts: Iterable[Counts]) -> dict[str, float]:
    """Pool the results of `score_room_conversation`, and return percentages."""
    return _compute_percentages(counts, _ROOM_METRICS, decimal_places=1)


class TurnTakingScores(NamedTuple):
    """How the online names follow the speaker changes of one conversation."""

    counts: Counts  # of the chunks after each onset
    switch_delays_s: list[float]  # for each turn; infinite if its speaker is never identified
    drop_count: int  # times that a name is removed or replaced after an onset


def score_turn_taking(
    turns: Sequence[ReferenceTurn], online_names: OnlineNames
) -> TurnTakingScores:
    """Score a conversation whose speakers are all enrolled."""
    switch_delays_s = []
    drop_count = 0
    for turn in turns:
        correct_indices = [
            index for index in turn.scored_chunks if online_names[index] == turn.speaker
        ]
        if correct_indices:
            switch_delays_s.append(_count_elapsed_samples(turn, correct_indices[0]) / RATE_HZ)
        else:
            switch_delays_s.append(np.inf)
        names = [online_names[index] for index in _select_chunks(turn, _TURN_TAKING_ONSET_S)]
        drop_count += sum(previous not in (None, current) for previous, current in pairwise(names))
    speakers = _label_scored_chunks(turns, _TURN_TAKING_ONSET_S)
    counts = _score_online_names(speakers, set(speakers.values()), online_names)
    return TurnTakingScores(counts, switch_delays_s, drop_count)


def compute_turn_taking_metrics(scores: Sequence[TurnTakingScores]) -> dict[str, float | None]:
    """Pool the results of `score_turn_taking`. With no turns, only "turns" is present."""
    delays_s = [delay_s for score in scores for delay_s in score.switch_delays_s]
    if not delays_s:
        return {"turns": 0}
    median_delay_s = float(np.median(delays_s))
    counts = [score.counts for score in scores]
    return {
        "turns": len(delays_s),
        "median_switch_s": round(median_delay_s, 2) if np.isfinite(median_delay_s) else None,
        **_compute_percentages(counts, _TURN_TAKING_METRICS, decimal_places=2),
        "drops_per_turn": round(sum(score.drop_count for score in scores) / len(delays_s), 2),
    }


def _count_elapsed_samples(turn: ReferenceTurn, chunk_index: int) -> int:
    """Return the number of samples from the start of `turn` to the end of the chunk."""
    return (chunk_index + 1) * UPDATE_SAMPLES - turn.start_sample


def _select_chunks(turn: ReferenceTurn, onset_s: float) -> list[int]:
    """Return the scored chunks that end more than `onset_s` into `turn`."""
    onset_samples = to_samples(onset_s)
    return [
        index for index in turn.scored_chunks if _count_elapsed_samples(turn, index) > onset_samples
    ]


def _label_scored_chunks(turns: Iterable[ReferenceTurn], onset_s: float = 0.0) -> dict[int, str]:
    """Return the true speaker by chunk index, excluding the first `onset_s` of each turn."""
    return {index: turn.speaker for turn in turns for index in _select_chunks(turn, onset_s)}


def _create_chunk_turn(index: int, speaker: str | None, guest: int | None = None) -> Turn:
    return Turn(index * UPDATE_S, (index + 1) * UPDATE_S, speaker, guest)


def _create_chunk_scorer(
    speakers_by_chunk: Mapping[int, str], enrolled_names: Collection[str]
) -> ConversationScorer:
    reference = [_create_chunk_turn(index, name) for index, name in speakers_by_chunk.items()]
    return ConversationScorer(reference, enrolled_names)


def _score_online_names(
    speakers_by_chunk: Mapping[int, str], enrolled_names: Collection[str], online_names: OnlineNames
) -> Counts:
    hypothesis = [_create_chunk_turn(index, online_names[index]) for index in speakers_by_chunk]
    scorer = _create_chunk_scorer(speakers_by_chunk, enrolled_names)
    return _convert_to_chunks(scorer.score_names(hypothesis))


def _convert_to_chunks(durations_s: Counts) -> Counts:
    """Return whole chunk counts, so that floating-point error cannot affect a rounded metric."""
    return {key: round(duration_s / UPDATE_S) for key, duration_s in durations_s.items()}


def _compute_percentages(
    counts: Iterable[Counts], metrics: Mapping[str, _Ratio], decimal_places: int
) -> dict[str, float]:
    """Return each metric's ratio of sums in percent, or 0 if its denominator is 0."""
    all_counts = list(counts)

    def sum_counts(key: str) -> float:
        return sum(conversation_counts.get(key, 0) for conversation_counts in all_counts)

    return {
        name: round(100 * sum_counts(numerator) / (sum_counts(denominator) or 1), decimal_places)
        for name, (numerator, denominator) in metrics.items()
    }
