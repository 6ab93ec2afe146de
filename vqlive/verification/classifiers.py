"""The classifiers of text-dependent verification, and the alignment features that they score.

Each word kind has three classifiers in resources/models/words.json, which scripts/fit_words.py
fits. The field order of the feature records is the input order of those classifiers.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from vqlive.models.loading import load_manifest
from vqlive.results import WordKind
from vqlive.units import Doubles, Floats, normalize_vectors
from vqlive.verification.matching import AlignmentPath, WordAlignment

ClassifierName = Literal["words", "voice", "enrollment"]

# Levels are relative to the speech level.
_SYLLABLE_WINDOW_FRAMES = 20
_VOWEL_WINDOW_FRAMES = 24
_VOWEL_WEIGHT_RAMP_DB = (-18, -3)  # the levels at which a frame's weight is 0 and 1
_MIN_INSERTION_LEVEL_DB = -15
_MIN_WORD_LEVEL_DB = -40


class LogisticModel:
    """Logistic regression with a few tanh hidden units in parallel with its linear term.

    Features are clipped to the bounds that were stored during fitting.
    """

    def __init__(self, parameters: dict[str, Any]) -> None:
        self._feature_min = np.array(parameters["feature_min"], np.float32)
        self._feature_max = np.array(parameters["feature_max"], np.float32)
        # Column 0 is the linear term, and the other columns are the hidden units.
        self._weights = np.array(parameters["weights"], np.float32)
        self._biases = np.array(parameters["biases"], np.float32)
        self._output_weights = np.array(parameters["output_weights"], np.float32)

    def compute_log_odds(self, features: Floats) -> Floats:
        """Map `features` of shape (..., features) to log odds of shape (...)."""
        clipped_features = np.minimum(np.maximum(features, self._feature_min), self._feature_max)
        feature_rows = clipped_features.reshape(-1, len(self._weights))
        activations = feature_rows @ self._weights + self._biases
        log_odds: Floats = activations[:, 0] + np.tanh(activations[:, 1:]) @ self._output_weights
        return log_odds.reshape(features.shape[:-1])


@dataclass(frozen=True)
class Classifier:
    model: LogisticModel
    threshold: float  # the minimum log odds to accept

    def compute_margins(self, features: Floats) -> Floats:
        """Return the log odds minus the threshold, so a negative margin is a rejection."""
        return self.model.compute_log_odds(features) - self.threshold


@cache
def load_classifier(kind: WordKind, name: ClassifierName) -> Classifier:
    parameters = load_manifest("words")[kind][name]
    return Classifier(LogisticModel(parameters), parameters["threshold"])


class WordFeatures(NamedTuple):
    """Evidence that an utterance is not the expected words. Higher is worse.

    `median_cost` is the exception: it is a baseline for how well any words would match. A syllable
    or vowel feature is the maximum of a moving average. An excess cost is the cost minus that of
    the unconstrained path, and a deviation is relative to the median outside pauses.
    """

    syllable_excess_cost: float
    syllable_cost: float
    syllable_normalized_cost: float
    max_competing_word_margin: float
    second_competing_word_margin: float
    max_log_duration_ratio: float  # relative to the median word
    syllable_deletion_cost: float
    syllable_insertion_cost: float
    vowel_normalized_cost_deviation: float
    vowel_excess_cost: float
    vowel_cost_deviation: float
    median_cost: float


class TemplateSimilarity(NamedTuple):
    """The similarity of an utterance's frames to the template frames on its unconstrained path."""

    median_cost: float  # a distance between LDA features
    pooled_cosine: float  # between the sums of the embeddings
    mean_frame_cosine: float  # between the embeddings of each pair of aligned frames


class VoiceFeatures(NamedTuple):
    """Evidence that an utterance is from the claimed speaker."""

    # Text-independent scores against the speaker model.
    llr: float
    cepstral_gain: float
    embedding_cosine: float
    # The utterance's `TemplateSimilarity`, and its noise level.
    median_cost: float
    pooled_cosine: float
    mean_frame_cosine: float
    log_noise_power: float
    # The median leave-one-out `TemplateSimilarity` of the enrollment repetitions.
    enrollment_median_cost: float
    enrollment_pooled_cosine: float
    enrollment_mean_frame_cosine: float


class DigitOutlierFeatures(NamedTuple):
    """Evidence that one digit of an enrollment is substituted or deleted. Higher is worse."""

    competing_word_margin: float
    log_duration_ratio: float
    peak_attenuation: float  # below the speech level, in units of 10 dB
    mean_normalized_cost: float


def compute_word_features(alignment: WordAlignment) -> WordFeatures:
    path = alignment.path
    utterance = alignment.utterance
    excess_costs = path.costs - alignment.unconstrained_path.costs
    median_cost = _compute_nonpause_median(path.costs, path)
    median_normalized_cost = _compute_nonpause_median(alignment.normalized_costs, path)
    log_ratios = alignment.log_duration_ratios
    highest_margins = np.sort(alignment.competing_word_margins)[-2:]  # one, if there is one word

    # A deletion makes the path skip states. An insertion makes it repeat a state or pause.
    steps = np.diff(path.states, prepend=-1)
    deletion_costs = np.maximum(steps - 1, 0) * path.costs
    is_high_level_speech = utterance.is_speech & (utterance.level_db > _MIN_INSERTION_LEVEL_DB)
    insertion_costs = np.where((steps == 0) & is_high_level_speech, path.costs, 0)

    # The lower level selects vowels that are on both sides, and the higher, those on either side.
    template_level_db = _compute_aligned_template_levels(alignment)
    lower_level_db = np.minimum(utterance.level_db, template_level_db)
    higher_level_db = np.maximum(utterance.level_db, template_level_db)

    return WordFeatures(
        syllable_excess_cost=_compute_max_syllable_mean(excess_costs),
        syllable_cost=_compute_max_syllable_mean(path.costs),
        syllable_normalized_cost=_compute_max_syllable_mean(alignment.capped_normalized_costs),
        max_competing_word_margin=highest_margins[-1],
        second_competing_word_margin=highest_margins[0],
        max_log_duration_ratio=log_ratios.max() - np.median(log_ratios),
        syllable_deletion_cost=_compute_max_syllable_mean(deletion_costs),
        syllable_insertion_cost=_compute_max_syllable_mean(insertion_costs),
        vowel_normalized_cost_deviation=_compute_max_vowel_mean(
            alignment.normalized_costs - median_normalized_cost, lower_level_db
        ),
        vowel_excess_cost=_compute_max_vowel_mean(excess_costs, lower_level_db),
        vowel_cost_deviation=_compute_max_vowel_mean(path.costs - median_cost, higher_level_db),
        median_cost=median_cost,
    )


def compute_template_similarity(alignment: WordAlignment) -> TemplateSimilarity:
    path = alignment.unconstrained_path
    is_selected = path.select_nonpause_frames()
    embeddings = alignment.utterance.embeddings[is_selected]
    template_embeddings = alignment.templates.embeddings[path.states[is_selected]]
    pooled_embedding = normalize_vectors(embeddings.sum(axis=0))
    pooled_template_embedding = normalize_vectors(template_embeddings.sum(axis=0))
    frame_cosines = np.vecdot(normalize_vectors(embeddings), normalize_vectors(template_embeddings))
    return TemplateSimilarity(
        median_cost=_compute_nonpause_median(path.costs, path),
        pooled_cosine=float(pooled_embedding @ pooled_template_embedding),
        mean_frame_cosine=float(frame_cosines.mean()),
    )


def compute_digit_outlier_features(alignment: WordAlignment) -> list[DigitOutlierFeatures]:
    """Return one record for each expected digit."""
    features = []
    for position, margin in enumerate(alignment.competing_word_margins.tolist()):
        is_in_word = alignment.frame_word_positions == position
        peak_level_db = alignment.utterance.level_db[is_in_word].max(initial=_MIN_WORD_LEVEL_DB)
        normalized_costs = alignment.normalized_costs[is_in_word]
        features.append(
            DigitOutlierFeatures(
                competing_word_margin=margin,
                log_duration_ratio=alignment.log_duration_ratios[position],
                peak_attenuation=-peak_level_db / 10,
                mean_normalized_cost=normalized_costs.mean() if is_in_word.any() else 1,
            )
        )
    return features


def _compute_aligned_template_levels(alignment: WordAlignment) -> Floats:
    """Return the level in dB of each utterance frame's template frame, or -inf in a pause."""
    aligned_indices = alignment.template_indices[alignment.path.states]
    aligned_powers = alignment.templates.band_powers.mean(axis=1)[aligned_indices]
    return np.where(alignment.path.is_pause, -np.inf, 10 * np.log10(aligned_powers))


def _compute_nonpause_median(frame_values: Doubles, path: AlignmentPath) -> float:
    return float(np.median(frame_values[path.select_nonpause_frames()]))


def _compute_max_syllable_mean(frame_values: Doubles) -> float:
    window_sums = np.convolve(frame_values, np.ones(_SYLLABLE_WINDOW_FRAMES))
    return float(window_sums.max() / _SYLLABLE_WINDOW_FRAMES)


def _compute_max_vowel_mean(frame_values: Doubles, level_db: Floats) -> float:
    """Weight frames by `level_db`, since the low-energy edges of a word vary across repetitions."""
    weights = np.interp(level_db, _VOWEL_WEIGHT_RAMP_DB, (0, 1))
    window = np.ones(_VOWEL_WINDOW_FRAMES)
    weighted_sums = np.convolve(frame_values * weights, window)
    weight_sums = np.convolve(weights, window)
    return float((weighted_sums / (weight_sums + 0.1 * _VOWEL_WINDOW_FRAMES)).max())
