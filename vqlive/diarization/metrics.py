"""NIST's diarization error rate and related metrics."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from vqlive.diarization.labels import Identity
from vqlive.names import create_rttm_names
from vqlive.results import TimeRange, Turn
from vqlive.units import Doubles, Indices

# `find_errors` omits shorter errors, since boundaries are seldom exact, even in the reference.
_MIN_REPORTED_ERROR_S = 0.25
_TIME_DECIMALS = 9


@dataclass(frozen=True)
class Rates:
    """Error rates, as fractions of the reference's speech. Overlap counts once for each speaker.

    Attributes:
        identification_error: Missed speech, false alarms, and speech whose name differs from the
            reference's.
        diarization_error: The sum of the three rates below, which ignore the names.
        missed: Reference speech that no turn covers.
        false_alarm: Turns where the reference has no speech.
        confusion: Speech assigned to the wrong speaker, under the optimal mapping of labels.
        jaccard_error: The mean, over the reference's speakers, of their missed and false alarm
            time divided by the time in which they or their mapped label are active.
    """

    identification_error: float
    diarization_error: float
    missed: float
    false_alarm: float
    confusion: float
    jaccard_error: float


class ErrorTotals(NamedTuple):
    """The numerators and denominators of `Rates`, which add up over recordings."""

    speech_s: float
    identification_error_s: float
    missed_s: float
    false_alarm_s: float
    confusion_s: float
    speaker_count: int
    jaccard_error_sum: float

    @classmethod
    def sum(cls, totals: Iterable["ErrorTotals"]) -> "ErrorTotals":
        return cls(*map(sum, zip(*totals, strict=True)))

    def compute_rates(self) -> Rates:
        speech_s = max(self.speech_s, 1e-9)
        return Rates(
            identification_error=self.identification_error_s / speech_s,
            diarization_error=(self.missed_s + self.false_alarm_s + self.confusion_s) / speech_s,
            missed=self.missed_s / speech_s,
            false_alarm=self.false_alarm_s / speech_s,
            confusion=self.confusion_s / speech_s,
            jaccard_error=self.jaccard_error_sum / max(self.speaker_count, 1),
        )


# "overlap" is missed speech while another speaker is found.
ErrorKind = Literal["missed", "overlap", "false_alarm", "confusion"]
ERROR_KINDS: tuple[ErrorKind, ...] = get_args(ErrorKind)


class ErrorSegment(NamedTuple):
    start_s: float
    end_s: float
    kind: ErrorKind


_LabelPair = tuple[Identity, Identity]  # of the reference and of the hypothesis


def match_enrolled_names(reference: Sequence[Turn], names: Collection[str]) -> list[Turn]:
    """Return `reference` with the RTTM spelling of each of `names` replaced by the name itself.

    RTTM has an underscore for a space, so "Linda_B." becomes "Linda B." if that is in `names`.
    """
    names_by_spelling = {spelling: name for name, spelling in create_rttm_names(names).items()}
    return [
        replace(turn, speaker=names_by_spelling.get(turn.speaker or "", turn.speaker))
        for turn in reference
    ]


class DiarizationScorer:
    """Compares hypothesis turns with reference turns, outside `unscored_ranges`.

    The timeline is divided into intervals at every boundary, and each array of counts has one
    item for each interval. Memory is linear in the number of turns.
    """

    def __init__(
        self,
        reference: Sequence[Turn],
        hypothesis: Sequence[Turn],
        unscored_ranges: Sequence[TimeRange] = (),
    ) -> None:
        reference_ranges = [(turn.start_s, turn.end_s) for turn in reference]
        hypothesis_ranges = [(turn.start_s, turn.end_s) for turn in hypothesis]
        self._boundaries_s = np.unique(
            _round_times([*reference_ranges, *hypothesis_ranges, *unscored_ranges])
        )
        self._is_scored = self._count_active(unscored_ranges) == 0
        self._durations_s = np.where(self._is_scored, np.diff(self._boundaries_s), 0)
        self._reference_counts = self._count_active(reference_ranges)
        self._hypothesis_counts = self._count_active(hypothesis_ranges)
        self._reference = _group_by_label(reference)
        self._hypothesis = _group_by_label(hypothesis)
        self._identical_pairs = [
            (label, label) for label in self._hypothesis if label in self._reference
        ]
        self._optimal_pairs = self._match_labels(list(self._reference), list(self._hypothesis))

    @property
    def scored_speech_s(self) -> float:
        """The duration of the reference's scored speech, which is the denominator of the rates."""
        return self._sum_durations(self._reference_counts)

    def compute_rates(self) -> Rates:
        return self.measure_errors().compute_rates()

    def measure_errors(self) -> ErrorTotals:
        max_counts = np.maximum(self._reference_counts, self._hypothesis_counts)
        min_counts = np.minimum(self._reference_counts, self._hypothesis_counts)
        identified_counts = self._count_correct(self._identical_pairs)
        matched_counts = self._count_correct(self._optimal_pairs)
        jaccard_errors = self._compute_jaccard_errors()
        return ErrorTotals(
            speech_s=self.scored_speech_s,
            identification_error_s=self._sum_durations(max_counts - identified_counts),
            missed_s=self._sum_durations(self._reference_counts - min_counts),
            false_alarm_s=self._sum_durations(self._hypothesis_counts - min_counts),
            confusion_s=self._sum_durations(min_counts - matched_counts),
            speaker_count=len(jaccard_errors),
            jaccard_error_sum=sum(jaccard_errors),
        )

    def get_optimal_mapping(self) -> dict[Identity, Identity]:
        """Return the reference's label for each of the hypothesis's that has one."""
        return {hypothesis: reference for reference, hypothesis in self._optimal_pairs}

    def measure_shared_time(self) -> list[tuple[_LabelPair, float]]:
        """Return each pair of labels that share time, with its seconds, in descending order."""
        reference_labels = list(self._reference)
        hypothesis_labels = list(self._hypothesis)
        shared_s = self._compute_shared_s(reference_labels, hypothesis_labels)
        pairs = [
            ((reference_labels[row], hypothesis_labels[column]), float(shared_s[row, column]))
            for row, column in np.argwhere(shared_s > 0).tolist()
        ]
        return sorted(pairs, key=lambda pair: -pair[1])

    def find_errors(
        self, names: Collection[str], guest_names: Collection[str] = ()
    ) -> list[ErrorSegment]:
        """Return the errors that `measure_named_error` counts, in order of time.

        The hypothesis's `guest_names` count as guests. Where a confusion coincides with another
        kind of error, the confusion is reported.
        """
        excess_counts = self._hypothesis_counts - self._reference_counts
        is_confusion = self._count_named_errors(names, guest_names) > np.abs(excess_counts)
        has_hypothesis = self._hypothesis_counts > 0
        flags_by_kind = {
            "missed": (excess_counts < 0) & ~has_hypothesis,
            "overlap": (excess_counts < 0) & has_hypothesis & ~is_confusion,
            "false_alarm": (excess_counts > 0) & ~is_confusion,
            "confusion": is_confusion,
        }
        errors = []
        for kind in ERROR_KINDS:
            is_error = flags_by_kind[kind] & self._is_scored
            edge_indices = np.flatnonzero(np.diff(is_error, prepend=False, append=False))
            errors += [
                ErrorSegment(start_s, end_s, kind)
                for start_s, end_s in self._boundaries_s[edge_indices].reshape(-1, 2).tolist()
                if end_s - start_s >= _MIN_REPORTED_ERROR_S
            ]
        return sorted(errors)

    def measure_named_error(self, names: Collection[str]) -> float:
        """Return the error in seconds, if the speakers in `names` must be identified by name.

        The reference's other speakers are mapped optimally to the hypothesis's guests.
        """
        return self._sum_durations(self._count_named_errors(names))

    def measure_non_overlapped_speech(self) -> dict[tuple[str | None, str | None], float]:
        """Return the seconds of non-overlapped speech, by reference name and hypothesis name.

        The hypothesis name is None where no speaker is identified. The hypothesis must not overlap.
        """
        activity_by_name = {
            label.speaker: self._count_active(ranges) > 0
            for label, ranges in self._hypothesis.items()
            if label.speaker
        }
        has_speech = self._reference_counts > 0
        durations_s: dict[tuple[str | None, str | None], float] = {}
        for reference_label, ranges in self._reference.items():
            is_solo = has_speech & (self._count_active(ranges) == self._reference_counts)
            solo_s = np.where(is_solo, self._durations_s, 0)
            for hypothesis_name, is_active in activity_by_name.items():
                durations_s[reference_label.speaker, hypothesis_name] = float(
                    solo_s[is_active].sum()
                )
                solo_s[is_active] = 0
            durations_s[reference_label.speaker, None] = float(solo_s.sum())
        return durations_s

    def _sum_durations(self, counts: Indices) -> float:
        """Return the sum of the intervals' scored seconds, weighted by `counts`."""
        return float(counts @ self._durations_s)

    def _compute_jaccard_errors(self) -> list[float]:
        """Return the Jaccard error of each reference speaker who has scored speech."""
        hypothesis_by_reference = dict(self._optimal_pairs)
        scored_before_s = np.r_[0, self._durations_s.cumsum()]
        errors = []
        for label, ranges in self._reference.items():
            if label in hypothesis_by_reference:
                reference_counts = self._count_active(ranges)
                mapped_counts = self._count_active(self._hypothesis[hypothesis_by_reference[label]])
                shared_s = self._durations_s[reference_counts * mapped_counts > 0].sum()
                union_s = self._durations_s[reference_counts + mapped_counts > 0].sum()
                errors.append(float(1 - shared_s / union_s))
                continue
            starts, stops = self._find_interval_indices(ranges)
            if (scored_before_s[stops] > scored_before_s[starts]).any():
                errors.append(1.0)
        return errors

    def _count_named_errors(
        self, names: Collection[str], guest_names: Collection[str] = ()
    ) -> Indices:
        guest_pairs = self._match_labels(
            [label for label in self._reference if label.speaker not in names],
            [
                label
                for label in self._hypothesis
                if not label.speaker or label.speaker in guest_names
            ],
        )
        correct_counts = self._count_correct({*self._identical_pairs, *guest_pairs})
        return np.maximum(self._reference_counts, self._hypothesis_counts) - correct_counts

    def _find_interval_indices(self, ranges: Sequence[TimeRange]) -> Indices:
        """Return the start and exclusive stop index of each range, of shape (2, ranges)."""
        return np.searchsorted(self._boundaries_s, _round_times(ranges).T)

    def _count_active(self, ranges: Sequence[TimeRange]) -> Indices:
        """Return how many of `ranges` cover each interval."""
        starts, stops = self._find_interval_indices(ranges)
        start_counts = np.bincount(starts, minlength=len(self._boundaries_s))
        stop_counts = np.bincount(stops, minlength=len(self._boundaries_s))
        return (start_counts - stop_counts).cumsum()[:-1]

    def _match_labels(
        self, reference_labels: list[Identity], hypothesis_labels: list[Identity]
    ) -> list[_LabelPair]:
        """Return the one-to-one mapping of labels that maximizes their total shared time."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        shared_s = self._compute_shared_s(reference_labels, hypothesis_labels)
        rows, columns = linear_sum_assignment(shared_s, maximize=True)
        return [
            (reference_labels[row], hypothesis_labels[column])
            for row, column in zip(rows, columns, strict=True)
            if shared_s[row, column] > 0
        ]

    def _compute_shared_s(
        self, reference_labels: list[Identity], hypothesis_labels: list[Identity]
    ) -> Doubles:
        """Return the seconds in which both are active, of shape (reference, hypothesis)."""
        range_groups = [self._reference[label] for label in reference_labels]
        range_counts = [len(ranges) for ranges in range_groups]
        label_indices = np.repeat(np.arange(len(range_groups)), range_counts).astype(np.intp)
        starts, stops = self._find_interval_indices(
            [time_range for ranges in range_groups for time_range in ranges]
        )
        shared_s = np.zeros((len(reference_labels), len(hypothesis_labels)))
        for column, label in enumerate(hypothesis_labels):
            active_s = self._count_active(self._hypothesis[label]) * self._durations_s
            cumulative_s = np.r_[0, np.cumsum(active_s)]
            range_shared_s = cumulative_s[stops] - cumulative_s[starts]
            shared_s[:, column] = np.bincount(label_indices, weights=range_shared_s)
        return shared_s

    def _count_correct(self, pairs: Collection[_LabelPair]) -> Indices:
        """Return how many of `pairs` have both labels active in each interval."""
        counts = np.zeros(len(self._durations_s), np.intp)
        for reference_label, hypothesis_label in pairs:
            counts += np.minimum(
                self._count_active(self._reference[reference_label]),
                self._count_active(self._hypothesis[hypothesis_label]),
            )
        return counts


def _round_times(ranges: Sequence[TimeRange]) -> Doubles:
    """Return shape (ranges, 2), rounded so that floating-point error leaves no tiny intervals."""
    return np.array(ranges, np.float64).reshape(-1, 2).round(_TIME_DECIMALS)


def _group_by_label(turns: Sequence[Turn]) -> dict[Identity, list[TimeRange]]:
    ranges_by_label = defaultdict(list)
    for turn in turns:
        ranges_by_label[Identity.from_turn(turn)].append((turn.start_s, turn.end_s))
    return dict(ranges_by_label)
