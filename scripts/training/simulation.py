"""Batches of simulated conversations and real meeting excerpts.

A scene is one room, noise, microphone and playback speed, with three speakers or one real meeting.
It has several rows of 3.5 s. A row is the sum of two tracks, each of which is an excerpt of one
recording session, gated in time and convolved with that speaker's impulse response.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.corpora import FRAME_RATE_HZ, NO_SPEAKER, OVERLAP
from training.dataset import FULL_SCALE, TrainingData
from training.devices import DeviceSimulator, draw_flags, draw_uniform
from training.recipe import Recipe
from training.rooms import POSITION_COUNT, synthesize_rooms
from vqlive.features.bands import HOP_SAMPLES
from vqlive.models.network import FRAMES_PER_STEP

ROWS_PER_SCENE = 3
SPEAKERS_PER_SCENE = 3
TRACKS_PER_ROW = 2
ROW_FRAMES = 280
ROW_SAMPLES = ROW_FRAMES * HOP_SAMPLES
_ROW_DURATION_S = ROW_FRAMES / FRAME_RATE_HZ
_SYNTHETIC_ROOM_COUNT = 500
_MAX_SESSION_WEIGHT_FRAMES = 60 * FRAME_RATE_HZ
# Of each layout in `_draw_track_times`: in a simulated scene, and in a real meeting.
_LAYOUT_PROBABILITIES = ((0.37, 0.08, 0.43, 0.06, 0.06), (0.85, 0.15, 0, 0, 0))


class Batch(NamedTuple):
    band_powers: Tensor  # (scenes, rows, frames, bands)
    labels: Tensor  # (scenes, rows, steps): a class index, NO_SPEAKER or OVERLAP
    is_meeting: Tensor  # (scenes,)


def _convert_db_to_gain(gain_db: Tensor) -> Tensor:
    return 10 ** (gain_db / 20)


def _create_gates(start_s: Tensor, end_s: Tensor) -> Tensor:
    """Return gains over a new last axis of frames: 1 between the times, with 50 ms ramps."""
    time_s = torch.arange(ROW_FRAMES) / FRAME_RATE_HZ
    distance_s = torch.minimum(time_s - start_s[..., None], end_s[..., None] - time_s)
    return (distance_s / 0.05).clamp(0, 1)


def _read_frames(frames: Tensor, first_frames: Tensor, frame_count: int) -> Tensor:
    """Return `frame_count` frames from each of `first_frames`, as a new last axis of samples."""
    indices = first_frames[..., None] + torch.arange(frame_count)
    return frames.index_select(0, indices.flatten()).view(*first_frames.shape, -1).float()


class ConversationSimulator:
    """Draws training batches on PyTorch's default device, so simulation can run on a GPU."""

    def __init__(self, data: TrainingData, recipe: Recipe) -> None:
        rng = np.random.default_rng(0)
        self._recipe = recipe
        self._devices = DeviceSimulator(recipe, rng)
        self._frames = torch.as_tensor(data.frames)
        self._labels = torch.as_tensor(data.labels).long()
        self._session_offsets = torch.as_tensor(data.session_offsets)
        self._stationary_noise = torch.as_tensor(data.stationary_noise)
        self._foreground_noise = torch.as_tensor(data.foreground_noise)
        rooms = np.concatenate((data.measured_rooms, synthesize_rooms(rng, _SYNTHETIC_ROOM_COUNT)))
        self._rooms = torch.as_tensor(rooms)
        corpora = list(recipe.corpus_weights)
        self._meeting_corpus_index = corpora.index("ami")
        self._corpus_weights = torch.tensor(list(recipe.corpus_weights.values()))
        durations = np.minimum(np.diff(data.session_offsets), _MAX_SESSION_WEIGHT_FRAMES)
        is_in_corpus = np.array(corpora)[:, None] == data.session_corpora
        self._session_weights = torch.as_tensor(is_in_corpus * np.sqrt(durations)).float()
        self._scene_count = len(recipe.speeds) * recipe.scenes_per_speed
        self._speed_indices = torch.arange(self._scene_count) // recipe.scenes_per_speed
        self._speeds = torch.tensor(recipe.speeds)[self._speed_indices, None, None]
        self._layout_probabilities = torch.tensor(_LAYOUT_PROBABILITIES)
        self.class_count = (int(data.labels.max()) + 1) * len(recipe.speeds)

    def draw_batch(self) -> Batch:
        corpus_indices = torch.multinomial(
            self._corpus_weights, self._scene_count, replacement=True
        )
        is_meeting = corpus_indices == self._meeting_corpus_index
        sessions = torch.multinomial(self._session_weights[corpus_indices], SPEAKERS_PER_SCENE)
        sessions = torch.where(is_meeting[:, None], sessions[:, :1], sessions)
        # Each track's speaker, as an index within its scene. A row's two tracks differ.
        permutations = torch.rand(self._scene_count, ROWS_PER_SCENE, SPEAKERS_PER_SCENE).argsort()
        track_speakers = permutations[..., :TRACKS_PER_ROW]
        scenes = torch.arange(self._scene_count)[:, None, None]
        start_s, end_s = self._draw_track_times(is_meeting)
        gates = _create_gates(start_s, end_s)
        first_frames = self._draw_first_frames(sessions[scenes, track_speakers], start_s, end_s)
        gain_db = draw_uniform(-5, 5, *sessions.shape)[scenes, track_speakers]
        gain_db += draw_uniform(-3, 3, *gain_db.shape)
        gain_db = torch.where(is_meeting[:, None, None], 0, gain_db)
        spectra = self._compute_track_spectra(
            first_frames, gates * _convert_db_to_gain(gain_db)[..., None]
        )
        spectra *= self._draw_room_spectra(track_speakers, is_meeting)
        speech = torch.fft.irfft(spectra.sum(dim=2), ROW_SAMPLES, norm="forward")
        noise = self._draw_noise(is_meeting, is_empty=gates.sum(dim=(2, 3)) == 0)
        band_powers = self._devices.compute_band_powers((speech + noise) / FULL_SCALE)
        return Batch(band_powers, self._compute_labels(first_frames, gates), is_meeting)

    def _draw_track_times(self, is_meeting: Tensor) -> tuple[Tensor, Tensor]:
        """Return when each track starts and ends. A track that ends before it starts is silent."""
        shape = (self._scene_count, ROWS_PER_SCENE)
        before = torch.full(shape, -1.0)
        after = torch.full(shape, _ROW_DURATION_S + 1)
        change_s = draw_uniform(0.8, _ROW_DURATION_S - 0.8, *shape)
        reply_s = change_s + draw_uniform(-0.7, 0.7, *shape)
        interjection_end_s = change_s + draw_uniform(0.3, 1.6, *shape)
        # Each layout is the first track's start and end, then the second's.
        layouts = [
            (before, after, before, before),  # one track
            (before, after, change_s, interjection_end_s),  # an interjection
            (before, change_s, reply_s, after),  # a turn change
            # an isolated utterance
            (change_s - 0.8, change_s + draw_uniform(-0.3, 3, *shape), before, before),
            (before, before, before, before),  # noise only
        ]
        selected = torch.multinomial(
            self._layout_probabilities[is_meeting.long()], ROWS_PER_SCENE, replacement=True
        )
        times = torch.stack([torch.stack(layout, dim=2) for layout in layouts], dim=2)
        times = times.take_along_dim(selected[..., None, None], dim=2)[:, :, 0]
        return times[..., ::2], times[..., 1::2]

    def _draw_first_frames(self, sessions: Tensor, start_s: Tensor, end_s: Tensor) -> Tensor:
        """Position each track's excerpt so that its audible part lies within its session."""
        start, end = (
            time_s.clamp(0, _ROW_DURATION_S) * FRAME_RATE_HZ * self._speeds
            for time_s in (start_s, end_s)
        )
        session_start = self._session_offsets[sessions]
        session_end = self._session_offsets[sessions + 1]
        slack = (session_end - session_start - (end - start)).clamp(min=0)
        first_frames = session_start + (torch.rand_like(slack) * slack - start).long()
        return first_frames.clamp(0, len(self._frames) - 2 * ROW_FRAMES)

    def _compute_track_spectra(self, first_frames: Tensor, gains: Tensor) -> Tensor:
        """Return each gated track's spectrum, resampled to its scene's speed."""
        bin_count = ROW_SAMPLES // 2 + 1
        spectra = torch.zeros(*first_frames.shape, bin_count, dtype=torch.complex64)
        scenes_per_speed = self._recipe.scenes_per_speed
        for speed_index, speed in enumerate(self._recipe.speeds):
            scenes = slice(speed_index * scenes_per_speed, (speed_index + 1) * scenes_per_speed)
            frame_count = round(ROW_FRAMES * speed)
            samples = _read_frames(self._frames, first_frames[scenes], frame_count)
            envelope = functional.interpolate(
                gains[scenes].flatten(0, 1), samples.shape[3], mode="linear"
            )
            gated_samples = samples * envelope.view(samples.shape)
            spectrum = torch.fft.rfft(gated_samples, norm="forward")[..., :bin_count]
            spectra[scenes, ..., : spectrum.shape[3]] = spectrum
        return spectra

    def _draw_room_spectra(self, track_speakers: Tensor, is_meeting: Tensor) -> Tensor:
        """Mix each speaker's impulse response with another position's, since speakers move."""
        shape = track_speakers.shape
        rooms = torch.randint(len(self._rooms), (self._scene_count, 1, 1))
        other_positions = torch.randint(SPEAKERS_PER_SCENE, POSITION_COUNT, shape)
        primary_fraction = torch.rand(*shape, 1)
        responses = primary_fraction.sqrt() * self._rooms[rooms, track_speakers]
        responses += (1 - primary_fraction).sqrt() * self._rooms[rooms, other_positions]
        spectra = torch.fft.rfft(functional.normalize(responses, dim=3), ROW_SAMPLES)
        probability = torch.where(is_meeting, 0.12, self._recipe.room_probability)
        is_reverberant = draw_flags(probability, self._scene_count)
        return torch.where(is_reverberant[:, None, None, None], spectra, 1)

    def _draw_noise(self, is_meeting: Tensor, is_empty: Tensor) -> Tensor:
        """Return a scene's stationary noise plus, in some rows, music, babble or effects."""

        def draw_excerpts(clips: Tensor, indices: Tensor) -> Tensor:
            first_frames = torch.randint(clips.shape[1] // HOP_SAMPLES - ROW_FRAMES, shape)
            first_frames += indices * (clips.shape[1] // HOP_SAMPLES)
            return _read_frames(clips.view(-1, HOP_SAMPLES), first_frames, ROW_FRAMES)

        shape = is_empty.shape
        scene_shape = (self._scene_count, 1)
        is_meeting = is_meeting[:, None]
        stationary = draw_excerpts(
            self._stationary_noise, torch.randint(len(self._stationary_noise), scene_shape)
        )
        snr_db = draw_uniform(self._recipe.min_snr_db, 35, *scene_shape)
        snr_db += torch.where(is_meeting, 4, 0)
        is_noisy = draw_flags(torch.where(is_meeting, 0.5, 0.8), *scene_shape)
        stationary *= torch.where(is_noisy, _convert_db_to_gain(-snr_db), 0)[..., None]

        foreground = draw_excerpts(
            self._foreground_noise, torch.randint(len(self._foreground_noise), shape)
        )
        snr_db = draw_uniform(self._recipe.min_snr_db - 3, 25, *shape)
        snr_db -= torch.where(is_empty, 10, 0)
        probability_with_speech = torch.where(is_meeting, 0.15, 0.3)
        is_noisy = draw_flags(torch.where(is_empty, 0.9, probability_with_speech), *shape)
        gates = _create_gates(draw_uniform(-5, 1.7, *shape), draw_uniform(1.8, 8, *shape))
        gates *= torch.where(is_noisy, _convert_db_to_gain(-snr_db), 0)[..., None]
        return stationary + foreground * functional.interpolate(gates, ROW_SAMPLES, mode="linear")

    def _compute_labels(self, first_frames: Tensor, gates: Tensor) -> Tensor:
        """Return `Batch.labels`. Each combination of a speaker and a speed is a class."""
        frames = torch.arange(FRAMES_PER_STEP // 2, ROW_FRAMES, FRAMES_PER_STEP)
        labels = self._labels[first_frames[..., None] + (frames * self._speeds[..., None]).long()]
        first, second = torch.where(gates[..., frames] > 0.5, labels, NO_SPEAKER).unbind(dim=2)
        labels = torch.where(second == NO_SPEAKER, first, OVERLAP)
        labels = torch.where(first == NO_SPEAKER, second, labels)
        classes = labels * len(self._recipe.speeds) + self._speed_indices[:, None, None]
        return torch.where(labels < 0, labels, classes)
