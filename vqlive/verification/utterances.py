"""Frame features of an utterance, and energy-based word segmentation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from vqlive.features import bands
from vqlive.features.framing import Framer
from vqlive.features.spectra import create_dct_basis
from vqlive.models.network import DELAY_STEPS, FRAMES_PER_STEP, load_builtin_network
from vqlive.units import RATE_HZ, Flags, Floats, Indices

FRAME_S = bands.HOP_SAMPLES / RATE_HZ  # the frame shift, 12.5 ms
CONTEXT_OFFSETS = (-6, -3, 0, 3, 6)  # in frames

_CEPSTRAL_COEFFICIENT_COUNT = 20
# The first column gives c0, the frame's level.
_DCT_BASIS = np.c_[
    np.full(bands.BAND_COUNT, bands.BAND_COUNT**-0.5),
    create_dct_basis(bands.BAND_COUNT, _CEPSTRAL_COEFFICIENT_COUNT),
].astype(np.float32)

# The spectral floor masks power below either of these.
_MIN_RELATIVE_POWER = 1e-3  # relative to the speech level
_NOISE_FLOOR_MARGIN = 2.0  # relative to the noise power
_MIN_NOISE_ESTIMATION_S = 0.3

# Word segmentation. Levels are relative to the speech level.
_SMOOTHING_FRAMES = 24
_NONSPEECH_WEIGHT = 0.1
_MIN_PEAK_DISTANCE_FRAMES = 36
_MIN_PEAK_LEVEL_DB = -25
_MIN_PEAK_PROMINENCE_DB = 3
_MAX_RANKED_PROMINENCE_DB = 15
_MAX_WORD_RADIUS_FRAMES = 50
_MIN_DYNAMIC_RANGE_DB = 10
_MAX_DYNAMIC_RANGE_DB = 28
_MIN_SNR_DB = 8


@dataclass(frozen=True, eq=False)
class Utterance:
    """The frame features of one recording.

    Attributes:
        band_powers: Shape (frames, bands), relative to the speech level.
        is_speech: Shape (frames,). Voice activity, from the built-in network.
        embeddings: Shape (frames, dimensions). Speaker embeddings, from the built-in network.
    """

    band_powers: Floats
    is_speech: Flags
    embeddings: Floats

    @classmethod
    def from_samples(cls, samples: Floats) -> "Utterance":
        step_samples = bands.HOP_SAMPLES * FRAMES_PER_STEP
        start_padding = bands.FRAME_SAMPLES - bands.HOP_SAMPLES
        # Complete the last step, and flush the network's output delay.
        end_padding = step_samples - len(samples) % step_samples + DELAY_STEPS * step_samples
        padded_samples = np.pad(samples, (start_padding, end_padding))
        frames = Framer(bands.FRAME_SAMPLES, bands.HOP_SAMPLES).push(padded_samples)
        band_powers = bands.compute_band_powers(frames)

        network = load_builtin_network()
        outputs = network.run(band_powers, network.create_state())
        band_powers = band_powers[: -DELAY_STEPS * FRAMES_PER_STEP]
        embeddings = outputs.embeddings[DELAY_STEPS:].repeat(FRAMES_PER_STEP, axis=0)
        nonspeech_posteriors = outputs.speaker_count_posteriors[DELAY_STEPS:, 0]
        is_speech = (nonspeech_posteriors < 0.5).repeat(FRAMES_PER_STEP)

        # The speech level is the mean power of the louder half of the speech frames.
        speech_powers = band_powers[is_speech] if is_speech.any() else band_powers
        sorted_powers = np.sort(speech_powers.mean(axis=1))
        band_powers /= sorted_powers[len(sorted_powers) // 2 :].mean() + np.float32(1e-20)
        return cls(band_powers, is_speech, embeddings)

    @cached_property
    def level_db(self) -> Floats:
        """Each frame's level, relative to the speech level."""
        return np.asarray(10 * np.log10(self.band_powers.mean(axis=1) + 1e-7), np.float32)

    @cached_property
    def noise_powers(self) -> Floats:
        """Each band's noise power: the nonspeech median, or a low quantile if that is too short."""
        nonspeech_powers = self.band_powers[~self.is_speech]
        if len(nonspeech_powers) * FRAME_S > _MIN_NOISE_ESTIMATION_S:
            return np.asarray(np.median(nonspeech_powers, axis=0), np.float32)
        return np.asarray(np.quantile(self.band_powers, 0.05, axis=0) * np.float32(1.5), np.float32)


def compute_stacked_cepstra(
    band_powers: Floats, noise_powers: Floats, other_noise_powers: Floats
) -> Floats:
    """Return each frame's cepstra, including c0, stacked with those at `CONTEXT_OFFSETS`.

    Both sides of a comparison get the same spectral floor, so that a noise mismatch adds no
    distance.

    Args:
        band_powers: Shape (frames, bands).
        noise_powers: Shape (bands,). The noise in `band_powers`.
        other_noise_powers: Shape (bands,). The noise on the other side of the comparison.
    """
    common_floor = np.maximum(noise_powers, other_noise_powers) * (1 + _NOISE_FLOOR_MARGIN)
    added_powers = common_floor - noise_powers + _MIN_RELATIVE_POWER
    cepstra = np.log(band_powers + added_powers) @ _DCT_BASIS
    context_indices = np.arange(len(cepstra))[:, None] + CONTEXT_OFFSETS
    stacked_cepstra = cepstra.take(context_indices, axis=0, mode="clip")
    return np.asarray(stacked_cepstra.reshape(len(cepstra), -1), np.float32)


def segment_words(utterance: Utterance, word_count: int) -> list[Indices]:
    """Return the frame indices of at most `word_count` words, estimated from energy peaks.

    If `word_count` is 1, the whole utterance is one word (a pass phrase), without its pauses.
    """
    level_db = utterance.level_db
    if word_count == 1:
        is_active = _detect_active_frames(level_db) & utterance.is_speech
        is_in_word = np.convolve(is_active, np.ones(3), "same") > 0  # dilate by one frame
        return [np.flatnonzero(is_in_word)] if is_in_word.any() else []

    from scipy.ndimage import uniform_filter1d  # slow to import

    weighted_powers = 10 ** (level_db / 10) * (_NONSPEECH_WEIGHT + utterance.is_speech)
    envelope_db = 10 * np.log10(uniform_filter1d(weighted_powers, _SMOOTHING_FRAMES).clip(1e-9))
    peaks = _find_strongest_peaks(envelope_db, word_count)
    minima = [left + int(envelope_db[left:right].argmin()) for left, right in pairwise(peaks)]
    boundaries = [0, *minima, len(level_db)]
    word_frames = []
    for peak, (start, stop) in zip(peaks, pairwise(boundaries), strict=False):
        candidate_frames = np.arange(
            max(start, peak - _MAX_WORD_RADIUS_FRAMES), min(stop, peak + _MAX_WORD_RADIUS_FRAMES)
        )
        active_frames = candidate_frames[_detect_active_frames(level_db[candidate_frames])]
        word_frames.append(np.arange(active_frames[0], active_frames[-1] + 1))
    return word_frames


def _find_strongest_peaks(envelope_db: Floats, max_count: int) -> Indices:
    """Return the sorted frame indices of the peaks that rank highest by prominence and level."""
    from scipy.signal import find_peaks  # slow to import

    # The padding lets the first and last frames be peaks.
    padded_peaks, properties = find_peaks(
        np.r_[-99, envelope_db, -99],
        height=_MIN_PEAK_LEVEL_DB,
        distance=_MIN_PEAK_DISTANCE_FRAMES,
        prominence=_MIN_PEAK_PROMINENCE_DB,
    )
    prominences_db = np.minimum(properties["prominences"], _MAX_RANKED_PROMINENCE_DB)
    peak_scores = prominences_db + properties["peak_heights"] / 2
    peaks: Indices = np.sort(padded_peaks[np.argsort(-peak_scores)[:max_count]]) - 1
    return peaks


def _detect_active_frames(level_db: Floats) -> Flags:
    """Return which frames are `_MIN_SNR_DB` above the noise, within the dynamic range limits."""
    peak_db = level_db.max()
    noise_db = np.quantile(level_db, 0.1)
    threshold_db = min(peak_db - _MIN_DYNAMIC_RANGE_DB, noise_db + _MIN_SNR_DB)
    is_active: Flags = level_db >= max(peak_db - _MAX_DYNAMIC_RANGE_DB, threshold_db)
    return is_active
