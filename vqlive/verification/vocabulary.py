"""A speaker's enrolled vocabulary: template training, and detection of outlier repetitions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vqlive.results import WordKind
from vqlive.units import Floats
from vqlive.verification.classifiers import (
    compute_digit_outlier_features,
    compute_word_features,
    load_classifier,
)
from vqlive.verification.matching import WordAlignment, WordTemplates
from vqlive.verification.utterances import Utterance, segment_words

WORD_COUNTS: dict[WordKind, int] = {"digits": 10, "phrase": 1}
MIN_REPETITIONS = 2
DEFAULT_REPETITIONS = 3

_MAX_INITIAL_CANDIDATES = 4


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A speaker's word templates, and the repetitions that they average.

    Attributes:
        repetitions: Each is one utterance of all the words, in order.
        warped_repetitions: Shape (repetitions, template frames, bands + embedding dimensions).
            The log band powers and embeddings of each repetition, on the templates' time axis.
    """

    templates: WordTemplates
    repetitions: Sequence[Utterance]
    warped_repetitions: Floats

    @classmethod
    def train(cls, repetitions: Sequence[Utterance], kind: WordKind) -> "Vocabulary | None":
        """Train templates, or return None if no repetition can be segmented into all the words.

        The repetition with the lowest total alignment cost is the initial template. Two iterations
        of alignment and averaging follow.
        """
        candidates = _create_initial_templates(repetitions, WORD_COUNTS[kind])
        if not candidates:
            return None
        initial_alignments = min(
            (_align_repetitions(templates, repetitions) for templates in candidates),
            key=lambda alignments: sum(alignment.path.costs.sum() for alignment in alignments),
        )
        templates = cls._from_alignments(initial_alignments).templates
        return cls._from_alignments(_align_repetitions(templates, repetitions))

    @classmethod
    def _from_alignments(cls, alignments: Sequence[WordAlignment]) -> "Vocabulary":
        """Average the utterances of `alignments`, which must all have the same templates."""
        repetitions = [alignment.utterance for alignment in alignments]
        warped_repetitions = np.array([_warp_utterance(alignment) for alignment in alignments])
        log_noise_powers = [
            np.log(repetition.noise_powers + np.float32(1e-7)) for repetition in repetitions
        ]
        templates = replace(
            _reestimate_templates(alignments[0].templates, warped_repetitions),
            noise_powers=np.exp(np.mean(log_noise_powers, axis=0)),
        )
        return cls(templates, repetitions, warped_repetitions)

    @cached_property
    def leave_one_out_alignments(self) -> list[WordAlignment]:
        """The alignment of each repetition with the average of the others."""
        alignments = []
        for index, repetition in enumerate(self.repetitions):
            other_repetitions = np.delete(self.warped_repetitions, index, axis=0)
            templates = _reestimate_templates(self.templates, other_repetitions)
            alignments.append(WordAlignment(templates, repetition, range(templates.word_count)))
        return alignments


def _create_initial_templates(
    repetitions: Sequence[Utterance], word_count: int
) -> list[WordTemplates]:
    """Return candidate templates, each from one repetition that segments into all the words."""
    candidates = []
    for repetition in repetitions:
        word_frames = segment_words(repetition, word_count)
        if len(word_frames) < word_count:
            continue
        frame_indices = np.concatenate(word_frames)
        candidates.append(
            WordTemplates(
                band_powers=repetition.band_powers[frame_indices],
                embeddings=repetition.embeddings[frame_indices],
                word_ids=np.arange(word_count).repeat([len(frames) for frames in word_frames]),
                noise_powers=repetition.noise_powers,
            )
        )
    return candidates[:_MAX_INITIAL_CANDIDATES]


def _align_repetitions(
    templates: WordTemplates, repetitions: Sequence[Utterance]
) -> list[WordAlignment]:
    word_ids = range(templates.word_count)
    return [WordAlignment(templates, repetition, word_ids) for repetition in repetitions]


def _warp_utterance(alignment: WordAlignment) -> Floats:
    """Return, for each template frame, the mean log band powers and embedding aligned with it.

    A template frame that the path skips gets the values of the nearest visited one.
    """
    utterance = alignment.utterance
    is_selected = alignment.path.select_nonpause_frames()
    visited_states, first_frames, frame_counts = np.unique(
        alignment.path.states[is_selected], return_index=True, return_counts=True
    )
    log_powers = np.log(utterance.band_powers[is_selected] + 1e-4)
    frame_features = np.hstack((log_powers, utterance.embeddings[is_selected]))
    state_means = np.add.reduceat(frame_features, first_frames) / frame_counts[:, None]
    all_states = np.arange(len(alignment.template_indices))
    nearest_indices = np.interp(all_states, visited_states, np.arange(len(visited_states))).round()
    return np.asarray(state_means[nearest_indices.astype(np.intp)], np.float32)


def _reestimate_templates(templates: WordTemplates, warped_repetitions: Floats) -> WordTemplates:
    """Return a copy of `templates` whose frames are the mean of `warped_repetitions`."""
    band_count = templates.band_powers.shape[1]
    log_powers, embeddings = np.hsplit(warped_repetitions.mean(axis=0), [band_count])
    return replace(templates, band_powers=np.exp(log_powers), embeddings=embeddings)


@dataclass(frozen=True)
class WordOutlier:
    """A word that is missing from one repetition, or does not match the other repetitions.

    Attributes:
        repetition: The index of the repetition.
        word: The word id, or None if the repetition has too few words to identify it.
    """

    repetition: int
    word: int | None


def compute_outlier_features(vocabulary: Vocabulary, kind: WordKind) -> Floats:
    """Return the enrollment classifier's input, of shape (repetitions, words, features)."""
    alignments = vocabulary.leave_one_out_alignments
    if kind == "phrase":
        return np.array(list(map(compute_word_features, alignments)), np.float32)[:, None]
    return np.array(list(map(compute_digit_outlier_features, alignments)), np.float32)


def find_word_outliers(repetitions: Sequence[Utterance], kind: WordKind) -> list[WordOutlier]:
    """Return the words that the enrollment classifier rejects, sorted by repetition.

    An outlier also lowers the margins of the same word in other repetitions, and of adjacent words
    in its own, so only the lowest margin among those is reported.
    """
    vocabulary = Vocabulary.train(repetitions, kind)
    if vocabulary is None:
        return [WordOutlier(index, None) for index in range(len(repetitions))]
    features = compute_outlier_features(vocabulary, kind)
    margins = load_classifier(kind, "enrollment").compute_margins(features)
    outliers = []
    for word_id, repetition_index in enumerate(margins.argmin(axis=0).tolist()):
        margin = margins[repetition_index, word_id]
        local_minimum = margins[repetition_index, max(0, word_id - 1) : word_id + 2].min()
        if margin < 0 and margin == local_minimum:
            outliers.append(WordOutlier(repetition_index, word_id))
    return sorted(outliers, key=lambda outlier: outlier.repetition)
