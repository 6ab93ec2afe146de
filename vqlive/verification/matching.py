"""Template matching by dynamic time warping (Sakoe and Chiba, 1978), with pauses allowed anywhere.

A distance matrix has a row for each utterance frame and a column for each template frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from vqlive.models.loading import load_manifest
from vqlive.units import Doubles, Flags, Floats, Indices
from vqlive.verification.utterances import Utterance, compute_stacked_cepstra

# The fraction of the mean residual along a path that is attributed to channel mismatch.
CHANNEL_COMPENSATION_WEIGHT = np.float32(0.8)

# The penalty for advancing by 0, 1, 2 or 3 template frames, so speech may be three times as fast.
_STEP_PENALTIES = (0.1, 0.0, 0.15, 0.7)
# The trellis has this many padding columns before each word. The last is the word's start state.
# The others are unreachable, so that no step crosses from the previous word.
_PADDING_COLUMNS = len(_STEP_PENALTIES) - 1

_JUMP_PENALTY = 3.0  # for a transition to any template frame, on the unconstrained path
_MAX_NONSPEECH_PAUSE_COST = 0.9
_MAX_NORMALIZED_PAUSE_COST = 0.45
_MIN_NORMALIZATION_FRAMES = 8  # for a competing word's margin
_MAX_LOG_DURATION_RATIO = np.log(2)  # relative to the median word


@dataclass(frozen=True, eq=False)
class AlignmentPath:
    """A warping path. Each array has one element for each utterance frame.

    Attributes:
        states: The column of the distance matrix, or -1 before the path enters the template.
        costs: The local cost, including the step penalty.
        is_pause: Whether the frame is aligned with silence instead of its template frame.
    """

    states: Indices
    costs: Doubles
    is_pause: Flags

    def select_nonpause_frames(self) -> Flags:
        """Return a mask of the frames outside pauses, or of all frames if there are none."""
        return ~self.is_pause | self.is_pause.all()


def find_best_path(
    distances: Floats,
    pause_costs: Floats,
    *,
    jump_penalty: float | None = None,
    is_complete: bool = True,
) -> AlignmentPath:
    """Return the minimum-cost path through the template frames, in order.

    Args:
        distances: Shape (utterance frames, template frames).
        pause_costs: Shape (utterance frames,). The cost of aligning each frame with silence.
        jump_penalty: If given, any template frame may follow any other at this cost, and the path
            may end at any of them.
        is_complete: Whether the path must end at the last template frame. This is ignored if the
            utterance has too few frames to reach it.
    """
    entry_costs, loop_costs = _build_trellis(distances, pause_costs, np.zeros(1, np.intp))
    cumulative_costs = _accumulate_costs(entry_costs, loop_costs, jump_penalty)
    final_costs = cumulative_costs[-1]
    if is_complete and jump_penalty is None and np.isfinite(final_costs[-1]):
        column = len(final_costs) - 1
    else:
        column = int(final_costs.argmin())

    frame_count = len(distances)
    columns = np.full(frame_count + 1, _PADDING_COLUMNS - 1)
    is_pause = np.ones(frame_count, bool)
    for frame in reversed(range(frame_count)):
        if column < _PADDING_COLUMNS:
            break
        columns[frame + 1] = column
        entry_cost = float(entry_costs[frame, column])
        loop_cost = float(loop_costs[frame, column])
        predecessor = _find_predecessor(
            cumulative_costs[frame], column, entry_cost, loop_cost, jump_penalty
        )
        is_pause[frame] = (
            predecessor == column and pause_costs[frame] < entry_cost + _STEP_PENALTIES[0]
        )
        column = predecessor
    local_costs = np.diff(cumulative_costs[np.arange(frame_count + 1), columns].astype(float))
    return AlignmentPath(columns[1:] - _PADDING_COLUMNS, local_costs, is_pause)


def compute_word_costs(distances: Floats, pause_costs: Floats, word_ids: Indices) -> Floats:
    """Return the cost of aligning all utterance frames with each word alone, of shape (words,).

    `word_ids` is sorted, and gives the word of each column of `distances`.
    """
    word_starts = np.flatnonzero(np.diff(word_ids, prepend=-1))
    word_stops = np.r_[word_starts[1:], len(word_ids)]
    final_columns = word_stops + _PADDING_COLUMNS * np.arange(1, len(word_starts) + 1) - 1
    entry_costs, loop_costs = _build_trellis(distances, pause_costs, word_starts)
    word_costs: Floats = _accumulate_costs(entry_costs, loop_costs)[-1, final_columns]
    return word_costs


def _build_trellis(
    distances: Floats, pause_costs: Floats, word_starts: Indices
) -> tuple[Floats, Floats]:
    """Return the costs of entering each column and of its self-loop, padded at `word_starts`."""
    entry_costs = np.insert(distances, word_starts.repeat(_PADDING_COLUMNS), np.inf, axis=1)
    loop_costs = np.minimum(entry_costs + np.float32(_STEP_PENALTIES[0]), pause_costs[:, None])
    padding_starts = word_starts + _PADDING_COLUMNS * np.arange(len(word_starts))
    unreachable_columns = padding_starts[:, None] + np.arange(_PADDING_COLUMNS - 1)
    loop_costs[:, unreachable_columns.ravel()] = np.inf
    return entry_costs, loop_costs


def _accumulate_costs(
    entry_costs: Floats, loop_costs: Floats, jump_penalty: float | None = None
) -> Floats:
    """Return the minimum cost of reaching each column, before the first frame and after each."""
    frame_count, column_count = entry_costs.shape
    cumulative_costs = np.full((frame_count + 1, column_count), np.inf, np.float32)
    is_start_state = np.isinf(entry_costs[0]) & np.isfinite(loop_costs[0])
    cumulative_costs[0, is_start_state] = 0
    for frame in range(frame_count):
        previous_costs = cumulative_costs[frame]
        current_costs = cumulative_costs[frame + 1]
        advance_costs = np.minimum(
            previous_costs[1:-2] + _STEP_PENALTIES[2], previous_costs[:-3] + _STEP_PENALTIES[3]
        )
        np.minimum(advance_costs, previous_costs[2:-1], out=advance_costs)  # step 1 has no penalty
        if jump_penalty is not None:
            np.minimum(advance_costs, previous_costs.min() + jump_penalty, out=advance_costs)
        advance_costs += entry_costs[frame, _PADDING_COLUMNS:]
        np.add(previous_costs, loop_costs[frame], out=current_costs)
        enterable_costs = current_costs[_PADDING_COLUMNS:]
        np.minimum(advance_costs, enterable_costs, out=enterable_costs)
    return cumulative_costs


def _find_predecessor(
    previous_costs: Floats,
    column: int,
    entry_cost: float,
    loop_cost: float,
    jump_penalty: float | None,
) -> int:
    """Return the previous frame's column on the best path to `column`; the lowest, in a tie."""
    costs_by_step = previous_costs[column - _PADDING_COLUMNS : column + 1].tolist()[::-1]
    candidates = [(costs_by_step[0] + loop_cost, column)]
    for step in range(1, len(_STEP_PENALTIES)):
        candidates.append((costs_by_step[step] + _STEP_PENALTIES[step] + entry_cost, column - step))
    if jump_penalty is not None:
        jump_cost = float(previous_costs.min()) + jump_penalty + entry_cost
        candidates.append((jump_cost, int(previous_costs.argmin())))
    _, predecessor = min(candidates)
    return predecessor


@dataclass(frozen=True, eq=False)
class WordTemplates:
    """One speaker's templates, concatenated in order of word id. A pass phrase is one word.

    Attributes:
        band_powers: Shape (template frames, bands).
        embeddings: Shape (template frames, dimensions).
        word_ids: Shape (template frames,). The digit, or 0 for a pass phrase.
        noise_powers: Shape (bands,).
    """

    band_powers: Floats
    embeddings: Floats
    word_ids: Indices
    noise_powers: Floats

    @property
    def word_count(self) -> int:
        return int(self.word_ids[-1]) + 1


class WordAlignment:
    """The alignment of an utterance with the templates of a sequence of expected words.

    A complete utterance is aligned twice, with channel compensation from the first pass. Pass
    `is_complete=False` while speech is still arriving, so that the path may end at any state.

    Attributes:
        template_indices: For each state, its frame index in `templates`.
        word_positions: For each state, the index of its word in `expected_words`.
        path: The best path through the expected words.
    """

    def __init__(
        self,
        templates: WordTemplates,
        utterance: Utterance,
        expected_words: Sequence[int],
        *,
        is_complete: bool = True,
    ) -> None:
        self.templates = templates
        self.utterance = utterance
        self._expected_words = list(expected_words)
        self.template_indices = np.concatenate(
            [np.flatnonzero(templates.word_ids == word_id) for word_id in expected_words]
        )
        word_lengths = np.bincount(templates.word_ids)[self._expected_words]
        self.word_positions = np.arange(len(expected_words)).repeat(word_lengths)

        utterance_noise = utterance.noise_powers
        template_noise = templates.noise_powers
        features = _compute_lda_features(utterance.band_powers, utterance_noise, template_noise)
        template_features = _compute_lda_features(
            templates.band_powers, template_noise, utterance_noise
        )
        silence_features = _compute_lda_features(
            utterance_noise[None], utterance_noise, template_noise
        )
        pause_costs = _compute_distances(features, silence_features)[:, 0]
        self._pause_costs = np.where(
            utterance.is_speech, pause_costs, np.minimum(pause_costs, _MAX_NONSPEECH_PAUSE_COST)
        )

        self._vocabulary_distances = _compute_distances(features, template_features)
        self.path = find_best_path(self.distances, self._pause_costs, is_complete=is_complete)
        is_in_word = ~self.path.is_pause
        if is_complete and is_in_word.any():
            aligned_indices = self.template_indices[self.path.states[is_in_word]]
            residuals = features[is_in_word] - template_features[aligned_indices]
            compensated_features = features - CHANNEL_COMPENSATION_WEIGHT * residuals.mean(axis=0)
            self._vocabulary_distances = _compute_distances(compensated_features, template_features)
            self.path = find_best_path(self.distances, self._pause_costs)

    @property
    def distances(self) -> Floats:
        """The distance matrix of the expected words, of shape (utterance frames, states)."""
        return self._vocabulary_distances[:, self.template_indices]

    @property
    def progress_in_words(self) -> float:
        """The number of expected words that the path has traversed, which may be fractional."""
        final_state = int(self.path.states[-1])
        if final_state < 0:
            return 0.0
        position = int(self.word_positions[final_state])
        word_states = np.flatnonzero(self.word_positions == position)
        return position + (final_state + 1 - int(word_states[0])) / len(word_states)

    @property
    def has_all_words(self) -> bool:
        """Whether the path is complete with no deletion: a word twice as fast as the median."""
        log_ratios = self.log_duration_ratios
        has_deletion = log_ratios.max() - np.median(log_ratios) >= _MAX_LOG_DURATION_RATIO
        return self.progress_in_words == len(self._expected_words) and not has_deletion

    @cached_property
    def unconstrained_path(self) -> AlignmentPath:
        """The best path through all templates in any order. Its states index `templates`."""
        return find_best_path(
            self._vocabulary_distances, self._pause_costs, jump_penalty=_JUMP_PENALTY
        )

    @cached_property
    def normalized_costs(self) -> Doubles:
        """Each frame's cost divided by its mean distance to all template frames.

        Noise and atypical sounds increase both, so the ratio is less sensitive to them.
        """
        return np.asarray(self.path.costs / self._vocabulary_distances.mean(axis=1))

    @cached_property
    def capped_normalized_costs(self) -> Doubles:
        """`normalized_costs`, limited to `_MAX_NORMALIZED_PAUSE_COST` in pauses."""
        capped_costs = np.minimum(self.normalized_costs, _MAX_NORMALIZED_PAUSE_COST)
        return np.where(self.path.is_pause, capped_costs, self.normalized_costs)

    @cached_property
    def frame_word_positions(self) -> Indices:
        """For each utterance frame, the index of its word in `expected_words`; -1 in a pause."""
        return np.where(self.path.is_pause, -1, self.word_positions[self.path.states])

    @cached_property
    def log_duration_ratios(self) -> Doubles:
        """For each expected word, log(template duration / aligned duration)."""
        bin_count = len(self._expected_words) + 1
        frame_counts = np.bincount(self.frame_word_positions + 1, minlength=bin_count)[1:]
        return np.log(np.bincount(self.word_positions) / (frame_counts + 1))

    @cached_property
    def competing_word_margins(self) -> Doubles:
        """For each expected word, its cost minus that of the best competing word, per frame.

        Margins are clipped to [-1, 1]. A pass phrase has no competing word, and a margin of 0.
        """
        if self.templates.word_count == 1:
            return np.zeros(len(self._expected_words))
        positions = range(len(self._expected_words))
        return np.array([self._compute_competing_word_margin(position) for position in positions])

    def _compute_competing_word_margin(self, position: int) -> float:
        """Compare all words on the frames between the neighboring words; 1 if those are too few."""
        frame_positions = self.frame_word_positions
        is_earlier_word = (frame_positions >= 0) & (frame_positions < position)
        start = np.flatnonzero(is_earlier_word).max(initial=-1) + 1
        stop = np.flatnonzero(frame_positions > position).min(initial=len(frame_positions))
        if stop <= start:
            return 1.0
        word_costs = compute_word_costs(
            self._vocabulary_distances[start:stop],
            self._pause_costs[start:stop],
            self.templates.word_ids,
        )
        word_id = self._expected_words[position]
        if not np.isfinite(word_costs[word_id]):
            return 1.0
        margin = word_costs[word_id] - np.delete(word_costs, word_id).min()
        frame_count = max(_MIN_NORMALIZATION_FRAMES, (frame_positions == position).sum())
        return float(np.clip(margin / frame_count, -1, 1))


@cache
def load_lda_projection() -> Floats:
    """Return the matrix that maps stacked cepstra to their linear discriminants.

    It is scaled so that two frames of the same sound are at a distance of about 1.
    """
    return np.array(load_manifest("words")["lda_projection"], np.float32)


def _compute_lda_features(
    band_powers: Floats, noise_powers: Floats, other_noise_powers: Floats
) -> Floats:
    stacked_cepstra = compute_stacked_cepstra(band_powers, noise_powers, other_noise_powers)
    return stacked_cepstra @ load_lda_projection()


def _compute_distances(features: Floats, template_features: Floats) -> Floats:
    """Return the Euclidean distance matrix."""
    squared_norms = np.vecdot(template_features, template_features)
    squared_distances = squared_norms - 2 * features @ template_features.T
    squared_distances += np.vecdot(features, features)[:, None]
    return np.asarray(np.sqrt(np.maximum(squared_distances, 0)), np.float32)
