"""The enrolled speakers under one preset, and the scores of speech against them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vqlive.config import Measure
from vqlive.results import SpeakerIndex
from vqlive.scoring.calibration import Calibration
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.distortion import CodebookSet, compute_distortion
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.plda import FusedPlda, Plda, Similarity
from vqlive.scoring.statistics import Statistics
from vqlive.units import Floats, normalize_vectors

_MAX_COHORT_GAIN = 0.06  # about half of a target speaker's cepstral gain
# Longer speech counts as this long, since the difference between two sessions does not average out.
MAX_TEST_S = 10


class SpeakerScores(NamedTuple):
    """Uncalibrated scores, of shape (rows, speakers)."""

    network: Similarity
    encoder: Similarity
    cepstral_gains: Floats  # the log of the background's distortion over the speaker's

    def compute_llrs(self, calibration: Calibration, measure: Measure) -> Floats:
        """Return calibrated log-likelihood ratios (LLRs), of shape (rows, speakers).

        The speech may or may not be from the enrollment's recording session, so the likelihood
        ratio is the mean over both hypotheses.
        """
        other_session_model = calibration.across_recordings
        reliabilities = np.square(self.network.compute_reliabilities(other_session_model.network))
        gains = reliabilities * self.cepstral_gains * calibration.measure_scales[measure]
        other_session_llrs = other_session_model.compute_llrs(self.network, self.encoder)
        other_session_llrs += calibration.enrollment.other_session_cepstral_weight * gains
        same_session_llrs = calibration.within_recording.compute_llrs(self.network, self.encoder)
        same_session_llrs *= calibration.enrollment.same_session_scale
        same_session_llrs += calibration.enrollment.same_session_cepstral_weight * gains
        same_session_llrs += calibration.enrollment.same_session_offset * reliabilities
        return np.asarray(np.logaddexp(other_session_llrs, same_session_llrs) - math.log(2))

    def normalize(self, model: FusedPlda, weight: float) -> "SpeakerScores":
        """Return scores from which the cohort mean, times `weight`, has been subtracted.

        A score's cohort is the other scores in its row and column, which are mostly nontarget
        scores. They are high if the session shares the enrollment's microphone and room, and low in
        a new room. This is the mean term of score normalization.
        """
        reliabilities = self.network.compute_reliabilities(model.network)
        limited_gains = np.minimum(self.cepstral_gains, _MAX_COHORT_GAIN) * reliabilities
        encoder = self.encoder
        if model.encoder:
            encoder = _subtract_cohort(encoder, model.encoder, weight)
        return SpeakerScores(
            _subtract_cohort(self.network, model.network, weight),
            encoder,
            self.cepstral_gains - weight * _average_cohort(limited_gains, reliabilities),
        )


def _subtract_cohort(similarity: Similarity, plda: Plda, weight: float) -> Similarity:
    reliabilities = similarity.compute_reliabilities(plda)
    # The limit bounds the influence of the few target scores.
    max_excess = (plda.target_correlation - plda.nontarget_correlation) / 2
    excess = np.minimum(
        similarity.cosines - plda.nontarget_correlation * reliabilities, max_excess * reliabilities
    )
    shift = weight * reliabilities * _average_cohort(excess, reliabilities)
    return similarity._replace(cosines=similarity.cosines - shift)


def _average_cohort(values: Floats, reliabilities: Floats) -> Floats:
    """For each item, add the mean of the rest of its row to that of the rest of its column.

    `values` are scaled by `reliabilities`, and the result is not. A small cohort is shrunk to 0.
    """
    weighted_values = values * reliabilities
    weights = reliabilities * reliabilities
    column_means, row_means = (
        (np.add.reduce(weighted_values, axis, keepdims=True) - weighted_values)
        / (np.add.reduce(weights, axis, keepdims=True) - weights + 1)
        for axis in (0, 1)
    )
    return np.asarray(column_means + row_means, np.float32)


@dataclass(frozen=True, eq=False)
class EnrolledSpeakers:
    """The enrolled speakers' models. `index`, `codebooks` and `statistics` have the same order."""

    pipeline: Pipeline
    index: SpeakerIndex
    codebooks: CodebookSet
    statistics: Statistics
    network_directions: Floats  # the sums of `statistics` as unit vectors
    encoder_directions: Floats

    @classmethod
    def from_models(
        cls, pipeline: Pipeline, models: Mapping[int, Floats], names: Mapping[int, str]
    ) -> "EnrolledSpeakers":
        """Unpack `models` from `Pipeline.train_model`. Both mappings are keyed by speaker id."""
        speaker_ids = tuple(sorted(models))
        parameters, statistics = pipeline.unpack_models(
            [models[speaker_id] for speaker_id in speaker_ids]
        )
        return cls(
            pipeline,
            SpeakerIndex(speaker_ids, tuple(names[speaker_id] for speaker_id in speaker_ids)),
            pipeline.codebook_trainer.create_set(parameters),
            statistics,
            normalize_vectors(statistics.network_sums),
            normalize_vectors(statistics.encoder_sums),
        )

    @classmethod
    def from_named_models(
        cls, pipeline: Pipeline, models: Mapping[str, Floats]
    ) -> "EnrolledSpeakers":
        """Unpack `models` that are in no database. Ids count from 1, in the order of the names."""
        names = dict(enumerate(sorted(models), 1))
        models_by_id = {speaker_id: models[name] for speaker_id, name in names.items()}
        return cls.from_models(pipeline, models_by_id, names)

    def __len__(self) -> int:
        return len(self.index.ids)

    def rename(self, names: Mapping[int, str]) -> "EnrolledSpeakers":
        """Return a copy with new `names`. It shares `codebooks`, so statistics remain valid."""
        new_names = tuple(names[speaker_id] for speaker_id in self.index.ids)
        return replace(self, index=SpeakerIndex(self.index.ids, new_names))

    def compute_statistics(self, chunks: ChunkFeatures, measure: Measure) -> Statistics:
        """Return a row for each chunk, with its costs against these speakers' codebooks."""
        costs = chunks.sum_frames(self.codebooks.compute_costs(chunks.frames, measure))
        return Statistics.from_chunks(chunks, self.pipeline.encoder_size, costs)

    def compute_distortions(self, statistics: Statistics, measure: Measure) -> Floats:
        """Return shape (rows, codebooks). Every row must have some frames."""
        return compute_distortion(statistics.costs / statistics.frame_counts[:, None], measure)

    def compute_similarities(self, statistics: Statistics) -> tuple[Similarity, Similarity]:
        """Return the network's and the encoder's similarities, of shape (rows, speakers)."""
        return (
            Similarity(
                normalize_vectors(statistics.network_sums) @ self.network_directions.T,
                np.minimum(statistics.network_s[:, None], MAX_TEST_S),
                self.statistics.network_s,
            ),
            Similarity(
                normalize_vectors(statistics.encoder_sums) @ self.encoder_directions.T,
                np.minimum(statistics.encoder_s[:, None], MAX_TEST_S),
                self.statistics.encoder_s,
            ),
        )

    def compute_cepstral_gains(self, statistics: Statistics, measure: Measure) -> Floats:
        """Return the log of the background's distortion over each speaker's.

        The shape is (rows, speakers). Only calibrated presets have a background: the last codebook.
        """
        log_distortions = np.log(self.compute_distortions(statistics, measure) + np.float32(1e-6))
        gains: Floats = log_distortions[:, -1:] - log_distortions[:, :-1]
        return gains

    def compute_scores(self, statistics: Statistics, measure: Measure) -> SpeakerScores:
        gains = self.compute_cepstral_gains(statistics, measure)
        return SpeakerScores(*self.compute_similarities(statistics), gains)

    def compute_embedding_llrs(self, statistics: Statistics) -> Floats:
        """Return LLRs from the embeddings alone, so that `statistics` needs no costs."""
        assert self.pipeline.calibration
        no_gains = np.zeros((len(statistics), len(self)), np.float32)
        scores = SpeakerScores(*self.compute_similarities(statistics), no_gains)
        return scores.compute_llrs(self.pipeline.calibration, "euclidean")

    def compute_llrs(
        self, statistics: Statistics, measure: Measure, *, use_cohort: bool = False
    ) -> Floats:
        """Return log-likelihood ratios of shape (rows, speakers), under a calibrated preset.

        With `use_cohort` the rows are a session's clusters, and each ratio depends on the others.
        """
        calibration = self.pipeline.calibration
        assert calibration
        if not len(self):
            return np.zeros((len(statistics), 0), np.float32)
        scores = self.compute_scores(statistics, measure)
        if use_cohort:
            scores = scores.normalize(calibration.across_recordings, calibration.cohort_weight)
        return scores.compute_llrs(calibration, measure)
