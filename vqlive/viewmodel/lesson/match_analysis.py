"""The intermediate results of scoring an excerpt against the enrolled speakers' codebooks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vqlive.config import Tuning
from vqlive.scoring.distortion import CodebookSet, compute_distortion
from vqlive.scoring.kmeans import find_nearest_codewords, iterate_kmeans
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import UPDATE_S, UPDATE_SAMPLES, Floats, to_samples
from vqlive.viewmodel.lesson.excerpt import DISPLAYED_S, DISPLAYED_SAMPLES, Excerpt, Recognition

_MAX_SPEAKER_COUNT = 6
_MAX_WINDOW_S = 10.0
_NOISE_FLOOR_S = 3.0  # the audio that the paper presets' speech detection depends on
_LEVEL_CONTEXT_SAMPLES = to_samples(0.5)
_MIN_TURN_SAMPLES = to_samples(0.5)
_MAX_KMEANS_CODEBOOK_SIZE = 16
_SCORE_TOLERANCE = 1e-3  # relative


@dataclass(frozen=True, eq=False)
class Quantization:
    """Frames, of shape (frames, coefficients), and a codebook to quantize them with."""

    frames: Floats
    codebook: Floats

    @cached_property
    def nearest_codewords(self) -> Floats:
        return self.codebook[find_nearest_codewords(self.frames, self.codebook)]

    @property
    def mean_distance(self) -> float:
        return float(np.linalg.norm(self.frames - self.nearest_codewords, axis=1).mean())


@dataclass(frozen=True, eq=False)
class SpeakerMatch:
    """The frames scored against one enrolled speaker's codebook.

    Attributes:
        total_cost: The sum of the frames' costs under the current measure.
        distortion: What `compute_distortion` makes of their mean. Lower is closer.
        listed_score: The speaker list's score at the excerpt's end, if it had one.
    """

    speaker_id: int
    name: str
    quantization: Quantization
    total_cost: float
    distortion: float
    listed_score: float | None

    @property
    def equals_listed_score(self) -> bool:
        return self.listed_score is not None and math.isclose(
            self.distortion, self.listed_score, rel_tol=_SCORE_TOLERANCE
        )


@dataclass(frozen=True)
class MatchAnalysis:
    """Each result is computed on first access, so that a hidden step costs nothing."""

    excerpt: Excerpt
    recognition: Recognition
    enrolled: EnrolledSpeakers
    tuning: Tuning

    @property
    def covers_window(self) -> bool:
        """Whether `frames` can contain all of a paper preset's window."""
        return self.tuning.window_s <= _MAX_WINDOW_S

    @cached_property
    def frames(self) -> Floats:
        """The cepstra to score, of shape (frames, coefficients)."""
        if self.enrolled.pipeline.preset.is_classic:
            return self._extract_window_frames()
        return self._extract_turn_frames()

    @cached_property
    def speaker_matches(self) -> list[SpeakerMatch]:
        """The best `_MAX_SPEAKER_COUNT` matches for `frames`, lowest distortion first."""
        speaker_index = self.enrolled.index
        scores = self.recognition.scores
        best_names = list(scores)[:_MAX_SPEAKER_COUNT]
        indices = [
            index
            for index, name in enumerate(speaker_index.names)
            if name in best_names or name not in scores
        ]
        if not (indices and len(self.frames)):
            return []

        measure = self.tuning.measure
        all_codebooks = self.enrolled.codebooks
        codebooks = all_codebooks.get_codewords(indices)
        weights = all_codebooks.codeword_weights[indices] if measure == "weighted" else None
        total_costs = (
            CodebookSet(codebooks, weights).compute_costs(self.frames, measure).sum(axis=0)
        )
        distortions = compute_distortion(total_costs / len(self.frames), measure)
        matches = []
        for column in distortions.argsort(kind="stable")[:_MAX_SPEAKER_COUNT].tolist():
            name = speaker_index.names[indices[column]]
            matches.append(
                SpeakerMatch(
                    speaker_id=speaker_index.ids[indices[column]],
                    name=name,
                    quantization=Quantization(self.frames, codebooks[column]),
                    total_cost=float(total_costs[column]),
                    distortion=float(distortions[column]),
                    listed_score=scores.get(name),
                )
            )
        return matches

    @cached_property
    def kmeans_iterations(self) -> list[Quantization]:
        """Each iteration of training a codebook on `frames`; none if they are too few."""
        classic = self.enrolled.pipeline.preset.classic
        codebook_size = min(classic.codebook_size, _MAX_KMEANS_CODEBOOK_SIZE)
        if len(self.frames) <= 2 * codebook_size:
            return []
        codebooks = iterate_kmeans(self.frames, codebook_size, seed=classic.seed)
        return [Quantization(self.frames, codebook) for codebook in codebooks]

    def _extract_window_frames(self) -> Floats:
        """Return the frames in a paper preset's window, as the session's front end had them."""
        pipeline = self.enrolled.pipeline
        speech_s = min(
            self.recognition.speech_s or DISPLAYED_S, self.tuning.window_s, _MAX_WINDOW_S
        )
        end_position = self.excerpt.end_position
        duration_s = 2 * speech_s + DISPLAYED_S + _NOISE_FLOOR_S  # allows for pauses in the window
        start_position = end_position - to_samples(duration_s)

        # Start where both a chunk and a frame of the session's front end start.
        origin = self.recognition.front_end_position
        period = math.lcm(UPDATE_SAMPLES, pipeline.preset.classic.hop_samples)
        start_position -= (start_position - origin) % period
        if start_position < origin < end_position:
            start_position = origin

        speech = pipeline.analyze(self.excerpt.read(start_position, end_position)).select_speech()
        return speech[-round(speech_s / UPDATE_S) :].frames

    def _extract_turn_frames(self) -> Floats:
        """Return the speech frames of the last turn in the displayed audio."""
        end_position = self.excerpt.end_position
        start_position = end_position - DISPLAYED_SAMPLES - _LEVEL_CONTEXT_SAMPLES
        chunks = self.enrolled.pipeline.analyze(self.excerpt.read(start_position, end_position))
        turn_position = min(self.recognition.turn_position, end_position - _MIN_TURN_SAMPLES)
        return chunks[(turn_position - start_position) // UPDATE_SAMPLES :].frames
