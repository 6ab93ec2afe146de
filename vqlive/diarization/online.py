"""Online diarization: the forward recursion of a hidden Markov model over speaker clusters.

The states are, in order: each enrolled speaker who has no cluster yet, any other new speaker, and
each cluster. A chunk's emission scores are its PLDA log-likelihood ratios. The latest chunks are
*pending*. They update the cluster of their state, or start one, once the most probable state
changes, the speech ends, or they fill a segment.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vqlive.diarization.hmm import MIN_PAUSE_CHUNKS, compute_cluster_priors
from vqlive.diarization.labels import Label, UserConstraint
from vqlive.diarization.online_clusters import (
    OnlineClusters,
    RetainedSegment,
    SpeakerCluster,
    rescore,
)
from vqlive.diarization.trackers import Tracker
from vqlive.results import Result
from vqlive.scoring.assignment import Assignment
from vqlive.scoring.calibration import convert_to_distortion
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import MIN_UNKNOWN_SPEECH_S, CalibratedRule, DecisionRule
from vqlive.scoring.plda import compare_sums
from vqlive.scoring.statistics import Statistics
from vqlive.units import UPDATE_S, Doubles, Indices

# The length of a segment. A new speaker's is shorter, so that their cluster starts early.
_SEGMENT_CHUNKS, _FIRST_SEGMENT_CHUNKS = 18, 12
# These stay pending when a segment is complete, since a change among them may still emerge.
_UNCONFIRMED_CHUNKS = 4
_ENCODER_WINDOW_CHUNKS, _MIN_ENCODER_HOP_CHUNKS = 15, 4
_CERTAIN_POSTERIOR = 0.98
_POSTERIOR_HYSTERESIS = 0.2
# LLRs against enrollment span about a third of the range of those within a recording.
_ENROLLMENT_LLR_WEIGHT = 3
# A smaller cluster is named again with every chunk, and a larger one with every segment.
_STABLE_CLUSTER_S = 6.0
_GENERIC_RIVAL_LLR = -1.0  # stands for whoever is not enrolled
_MAX_EXPECTED_LLR, _RELIABLE_TURN_S = 8.0, 1.5


@dataclass(eq=False)
class _PendingChunk:
    chunk: ChunkFeatures
    statistics: Statistics
    switch_probability: float
    best_state: int = 0


class _CepstralDetectors(NamedTuple):
    """For each named cluster, the LLR of two Gaussians over a chunk's cepstral gain."""

    states: Indices
    speaker_indices: Indices
    slopes: Doubles
    midpoints: Doubles


class OnlineDiarizer(Tracker):
    """With `scores_clusters`, results have `cluster_scores` for as long as nobody is enrolled."""

    rule: CalibratedRule

    def __init__(self, rule: CalibratedRule, *, scores_clusters: bool = False) -> None:
        super().__init__(rule)
        self._scores_clusters = scores_clusters
        self._store = OnlineClusters(rule)
        self._pending: list[_PendingChunk] = []
        self._turn: list[_PendingChunk] = []  # its latest chunks, whether pending or committed
        self._new_cluster: SpeakerCluster | None = None  # stands for a new speaker's pending chunks
        self._new_cluster_start_index = 0
        self._previous_cluster: SpeakerCluster | None = None  # of the speech before those
        self._last_speech_index = -MIN_PAUSE_CHUNKS - 1
        self._unencoded_chunk_count = 0
        self._run_chunk_count = 0  # since the last pause or speaker change
        self._restart_recursion()

    @property
    def clusters(self) -> list[SpeakerCluster]:
        return self._store.clusters

    @property
    def aliases(self) -> Mapping[int, int]:
        return self._store.aliases

    def configure(self, rule: DecisionRule) -> None:
        assert isinstance(rule, CalibratedRule)
        if not rule.shares_statistics_with(self.rule):
            for pending in (*self._pending, *self._turn):
                pending.statistics = rescore(pending.statistics, pending.chunk, rule)
        super().configure(rule)
        self._store.configure(rule)
        self._restart_recursion()

    def set_constraints(self, constraints: Mapping[int, UserConstraint]) -> None:
        """Constrain all later decisions, by cluster id, in place of any earlier constraints."""
        self._store.set_constraints(constraints, self._new_cluster)
        self.configure(self.rule)

    def get_labels(self) -> dict[int, Label]:
        """Return the label of each cluster that has a name or a guest number, by cluster id."""
        for cluster in self.clusters:
            if not cluster.has_label:
                self._store.try_numbering(cluster, cluster.total)
        return {
            cluster.id: Label.from_identity(cluster.speaker_id, cluster.guest)
            for cluster in self.clusters
            if cluster.has_label
        }

    def get_speech(self, cluster_id: int) -> list[ChunkFeatures]:
        """Return a cluster's recent speech, including what is pending."""
        speech = [s.chunks for s in self._store.segments if s.cluster.id == cluster_id]
        if self._last_result.cluster_id == cluster_id:
            speech += [pending.chunk for pending in self._pending]
        return speech

    def pop_merges(self) -> dict[int, int]:
        """Return the ids that have been merged since the last call, each with its new id."""
        return self._store.pop_merges()

    def _process_speech(
        self, time_s: float, chunk: ChunkFeatures, statistics: Statistics
    ) -> Result:
        parameters, index = self.rule.calibration.online, int(chunk.indices[0])
        follows_pause = index - self._last_speech_index > MIN_PAUSE_CHUNKS
        self._last_speech_index = index
        if follows_pause:
            self._run_chunk_count = self._unencoded_chunk_count = 0
        switch_probability = (
            parameters.pause_switch_probability if follows_pause else parameters.switch_probability
        )
        self._pending.append(_PendingChunk(chunk, statistics, switch_probability))
        self._turn.append(self._pending[-1])
        del self._turn[: -max(self._get_window_chunks(), _ENCODER_WINDOW_CHUNKS)]
        self._run_encoder_if_due()
        self._advance(len(self._pending) - 1)
        best_state = int(self._posteriors.argmax())
        change_offset = int(self._entry_offsets[best_state])
        if change_offset and self._posteriors[best_state] > parameters.min_posterior:
            self._commit(change_offset)
            self._run_chunk_count = len(self._pending)
            self._turn = self._pending.copy()
        result = self._create_result(time_s)
        if self._scores_clusters and not len(self.rule.speakers):
            result = replace(result, cluster_scores=self._score_clusters())
        overlap = bool(chunk.overlap_probabilities[0] > 0.5)
        has_cluster = self._get_cluster(self._pending[-1].best_state)
        segment_chunks = _SEGMENT_CHUNKS if has_cluster else _FIRST_SEGMENT_CHUNKS
        if len(self._pending) >= segment_chunks + _UNCONFIRMED_CHUNKS:
            self._commit(len(self._pending) - _UNCONFIRMED_CHUNKS)
        return replace(result, overlap=True) if overlap else result

    def _score_clusters(self) -> dict[int, float]:
        """Return the distortion of the window's speech against each labeled cluster, by id."""
        if not self._cluster_table:
            return {}
        window_total = _sum_chunks(self._turn[-self._get_window_chunks() :])
        (llrs,) = self.rule.calibration.within_recording.compute_llrs(
            *compare_sums(window_total, self._cluster_table)
        )
        scores = zip(self.clusters, convert_to_distortion(llrs).tolist(), strict=True)
        return {cluster.id: score for cluster, score in scores if cluster.has_label}

    def _get_window_chunks(self) -> int:
        return round(self.rule.tuning.window_s / UPDATE_S)

    def _end_speech(self) -> None:
        if self._pending:
            self._commit(len(self._pending))
        self._turn.clear()

    def _run_encoder_if_due(self) -> None:
        """Attach the embedding of the current turn's latest speech to the newest chunk.

        The encoder runs often while a turn is new or uncertain. The schedule depends only on the
        audio, so results do not depend on the machine's speed.
        """
        self._unencoded_chunk_count += 1
        self._run_chunk_count += 1
        newest = self._pending[-1]
        is_certain = (
            self._run_chunk_count > _ENCODER_WINDOW_CHUNKS
            and self._posteriors.max() > _CERTAIN_POSTERIOR
        )
        hop_chunks = _ENCODER_WINDOW_CHUNKS if is_certain else _MIN_ENCODER_HOP_CHUNKS
        window_chunks = min(self._run_chunk_count, _ENCODER_WINDOW_CHUNKS)
        if not newest.chunk.encode or min(self._unencoded_chunk_count, window_chunks) < hop_chunks:
            return
        chunks = [pending.chunk for pending in self._turn[-window_chunks:]]
        embedding = newest.chunk.encode(ChunkFeatures.concatenate(chunks))
        encoder_s = np.full(
            1, min(self._unencoded_chunk_count, window_chunks) * UPDATE_S, np.float32
        )
        newest.statistics = replace(
            newest.statistics, encoder_s=encoder_s, encoder_sums=embedding * encoder_s[:, None]
        )
        self._unencoded_chunk_count = 0

    def _restart_recursion(self) -> None:
        """Rebuild the states from the clusters, and run the recursion over the pending chunks."""
        speakers, tuning = self.rule.speakers, self.rule.tuning
        self._first_cluster_state = len(speakers) + 1
        totals = [self._add_enrollment(cluster) for cluster in self.clusters]
        self._cluster_table = Statistics.concatenate(totals) if totals else None
        new_priors = np.ones(self._first_cluster_state)
        new_priors[:-1] /= max(1, len(speakers))
        for cluster in self.clusters:
            # A denied speaker's state would take the cluster's speech, and name it again.
            for speaker_id in speakers.index.index_by_id.keys() & {
                cluster.speaker_id,
                *cluster.confirmations,
            }:
                new_priors[speakers.index.index_by_id[speaker_id]] = 0
        new_priors *= self.rule.calibration.online.new_speaker_probability / new_priors.sum()
        self._priors: Doubles = new_priors
        if self._cluster_table:
            labeled_count = self._store.count_labels()
            is_allowed = np.ones(len(self.clusters), bool)
            if labeled_count >= tuning.speaker_limit:
                new_priors *= 0
                is_allowed = np.array(
                    [c.has_label and c.id not in self.aliases for c in self.clusters]
                )
            cluster_priors = compute_cluster_priors(self._cluster_table.speech_s) * is_allowed
            self._priors = np.concatenate((new_priors, cluster_priors))
        self._priors /= self._priors.sum()
        self._cepstral_detectors = self._fit_cepstral_detectors()
        self._posteriors: Doubles = self._priors
        if self._previous_cluster in self.clusters:
            self._posteriors = np.zeros_like(self._priors)
            cluster_index = self.clusters.index(self._previous_cluster)
            self._posteriors[self._first_cluster_state + cluster_index] = 1
        # For each state, the offset in `_pending` at which the best path into it entered it.
        self._entry_offsets: Indices = np.zeros(len(self._priors), np.intp)
        if self._pending:
            self._advance(0)

    def _fit_cepstral_detectors(self) -> _CepstralDetectors | None:
        """Compare each named cluster's cepstral gain for its speaker with the other clusters'."""
        speakers, measure, table = self.rule.speakers, self.rule.tuning.measure, self._cluster_table
        ids = np.array([cluster.speaker_id or 0 for cluster in self.clusters])
        if not (table and ids.any()):
            return None
        named = np.flatnonzero(ids)
        speaker_indices = np.array([speakers.index.index_by_id[id_] for id_ in ids[named].tolist()])
        gains = speakers.compute_cepstral_gains(table, measure)[:, speaker_indices]
        other_s = table.speech_s[:, None] * (ids[:, None] != ids[named])
        nontarget_gains = (gains * other_s).sum(axis=0) / (other_s.sum(axis=0) + 1)
        target_gains = gains[named, np.arange(len(named))]
        calibration = self.rule.calibration
        precision = calibration.online.cepstral_precision * calibration.measure_scales[measure] ** 2
        return _CepstralDetectors(
            self._first_cluster_state + named,
            speaker_indices,
            precision * np.maximum(target_gains - nontarget_gains, 0),
            (target_gains + nontarget_gains) / 2,
        )

    def _add_enrollment(self, cluster: SpeakerCluster) -> Statistics:
        """Return the cluster's total, with its speaker's enrollment as a few more seconds."""
        speakers = self.rule.speakers
        if not cluster.speaker_id or cluster.confirmations.get(cluster.speaker_id):
            return cluster.total  # a name from the user need not fit the enrollment
        index = speakers.index.index_by_id[cluster.speaker_id]
        enrollment, total = speakers.statistics[index : index + 1], cluster.total
        max_enrollment_s = self.rule.calibration.online.enrollment_s
        weight = max_enrollment_s / max(max_enrollment_s, enrollment.network_s.item())
        return replace(
            total,
            network_s=total.network_s + weight * enrollment.network_s,
            network_sums=total.network_sums + weight * enrollment.network_sums,
            encoder_s=total.encoder_s + weight * enrollment.encoder_s,
            encoder_sums=total.encoder_sums + weight * enrollment.encoder_sums,
        )

    def _advance(self, start_offset: int) -> None:
        """Run the forward recursion over the pending chunks from `start_offset` on."""
        rows = Statistics.concatenate([row.statistics for row in self._pending[start_offset:]])
        for offset, log_emissions in enumerate(self._compute_log_emissions(rows), start_offset):
            pending = self._pending[offset]
            stayed = (1 - pending.switch_probability) * self._posteriors
            entered = pending.switch_probability * self._priors
            self._entry_offsets[entered > stayed] = offset
            joint = (stayed + entered) * np.exp(log_emissions - log_emissions.max())
            self._posteriors = joint / joint.sum()
            pending.best_state = int(joint.argmax())

    def _compute_log_emissions(self, rows: Statistics) -> Doubles:
        """Return shape (rows, states)."""
        calibration, table = self.rule.calibration, self._cluster_table
        parameters, first_cluster_state = calibration.online, self._first_cluster_state
        scales = (parameters.acoustic_scale, parameters.encoder_scale)
        emissions = np.zeros((len(rows), len(self._priors)))
        if self._priors[: first_cluster_state - 1].any():
            similarities = self.rule.speakers.compute_similarities(rows)
            emissions[:, : first_cluster_state - 1] = (
                calibration.across_recordings.compute_scaled_llrs(*similarities, *scales)
            )
        emissions[:, :first_cluster_state] += (
            rows.network_s[:, None] / UPDATE_S * parameters.new_speaker_llr
        )
        if table:
            emissions[:, first_cluster_state:] = calibration.within_recording.compute_scaled_llrs(
                *compare_sums(rows, table), *scales
            )
        if self._cepstral_detectors:
            states, speaker_indices, slopes, midpoints = self._cepstral_detectors
            gains = self.rule.speakers.compute_cepstral_gains(rows, self.rule.tuning.measure)
            deviations = gains[:, speaker_indices] - midpoints
            emissions[:, states] += rows.network_s[:, None] / UPDATE_S * slopes * deviations
        return emissions

    def _get_cluster(self, state: int) -> SpeakerCluster | None:
        """Return None for the states of a new speaker."""
        cluster_index = state - self._first_cluster_state
        return self.clusters[cluster_index] if cluster_index >= 0 else None

    def _commit(self, chunk_count: int) -> None:
        """Move the first `chunk_count` pending chunks into the cluster of their state."""
        committed, self._pending = self._pending[:chunk_count], self._pending[chunk_count:]
        total = _sum_chunks(committed)
        cluster = self._get_cluster(committed[-1].best_state)
        new_cluster = None
        if self._new_cluster_start_index <= committed[-1].chunk.indices[0]:
            new_cluster, self._new_cluster = self._new_cluster, None
        has_label = new_cluster is not None and new_cluster.has_label
        if not cluster and (total.speech_s[0] >= MIN_UNKNOWN_SPEECH_S or has_label):
            cluster = new_cluster or self._store.create_cluster(total)
        elif cluster and new_cluster and not new_cluster.speaker_id:
            self._store.transfer_identity(new_cluster, cluster)
        if cluster:
            chunks = ChunkFeatures.concatenate([pending.chunk for pending in committed])
            segment = RetainedSegment(chunks, total, cluster)
            self._store.add_segment(segment)
            cluster = segment.cluster
        self._previous_cluster = cluster
        self._restart_recursion()

    def _create_result(self, time_s: float) -> Result:
        """Name the most probable state's cluster, from all its speech including the pending."""
        state = self._pending[-1].best_state
        entry_offset = self._entry_offsets[state]
        total = _sum_chunks(self._pending[entry_offset:])
        turn = self._pending[entry_offset:] if entry_offset else self._turn
        posterior = self._posteriors[state]
        cluster = self._get_cluster(state)
        if cluster:
            total += cluster.total
        else:
            if not self._new_cluster:
                self._new_cluster = self._store.create_cluster(total)
                self._new_cluster_start_index = self._last_speech_index
            cluster = self._new_cluster
            posterior = self._posteriors[: self._first_cluster_state].sum()
        assignment = cluster.assignment
        if not assignment or total.speech_s[0] < _STABLE_CLUSTER_S:
            assignment = self._store.compute_assignment(cluster, total)
        min_posterior = self.rule.calibration.online.min_posterior
        if cluster.id == self._last_result.cluster_id:
            min_posterior -= _POSTERIOR_HYSTERESIS
        is_confident = self.rule.tuning.closed_set or (
            posterior > min_posterior and self._turn_fits_name(cluster, assignment, turn)
        )
        result = self.rule.create_result(
            time_s, assignment, round(total.speech_s.item(), 2), is_confident=is_confident
        )
        if result.state == "unknown" and not cluster.guest:
            self._store.try_numbering(
                cluster, total, -_ENROLLMENT_LLR_WEIGHT * assignment.excess_llr
            )
            if not cluster.guest:
                return replace(result, state="listening", sureness=0.0)
        if result.state == "listening":
            return result
        cluster.speaker_id = result.speaker_id
        guest = cluster.guest if result.state == "unknown" else None
        return replace(result, guest=guest, cluster_id=cluster.id)

    def _turn_fits_name(
        self, cluster: SpeakerCluster, assignment: Assignment, turn: Sequence[_PendingChunk]
    ) -> bool:
        """Return whether the window's speech alone prefers the cluster's speaker to the others.

        This protects a name from a similar speaker, until the cluster is split.
        """
        index, speakers = assignment.speaker_index, self.rule.speakers
        if index is None or cluster.confirmations.get(speakers.index.ids[index]):
            return True
        window_total = _sum_chunks(turn[-self._get_window_chunks() :])
        (llrs,) = speakers.compute_llrs(window_total, self.rule.tuning.measure)
        speaker_llr = llrs[index]
        llrs[index] = _GENERIC_RIVAL_LLR
        mean_rival_llr = np.logaddexp.reduce(llrs) - math.log(len(llrs))
        # Where the cluster fits its speaker well, so should any turn that is long enough.
        expected_llr = min(assignment.llrs[index], _MAX_EXPECTED_LLR)
        expected_llr *= min(window_total.network_s[0] / _RELIABLE_TURN_S, 1)
        parameters = self.rule.calibration.online
        min_margin_llr = parameters.min_turn_margin_llr + parameters.turn_fraction * expected_llr
        return bool(speaker_llr - mean_rival_llr > min_margin_llr)


def _sum_chunks(chunks: Sequence[_PendingChunk]) -> Statistics:
    return Statistics.concatenate([pending.statistics for pending in chunks]).sum()
