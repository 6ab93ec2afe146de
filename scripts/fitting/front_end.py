"""Fits the front end's speech onset, cepstral basis and background model."""

from collections.abc import Sequence

import numpy as np

from fitting.corpora import CalibrationCorpora
from training.evaluation import compute_band_powers
from vqlive.audio.augmentation import limit_to_narrowband
from vqlive.features import bands
from vqlive.features.spectra import create_dct_basis
from vqlive.models.network import Network
from vqlive.scoring.front_end import NetworkFrontEnd
from vqlive.scoring.kmeans import train_codebook
from vqlive.units import Floats

COEFFICIENT_COUNT = 24
BACKGROUND_CODEWORD_COUNT = 256
_BACKGROUND_FRAME_STRIDE = 3
_NOISE_QUANTILE = 0.999


def fit_speech_onset(network: Network, noises: Sequence[Floats]) -> float:
    """Return a probability of speech that none of `noises` reaches, at 16 kHz or at 8 kHz."""
    quantiles = []
    for noise in (*noises, *map(limit_to_narrowband, noises)):
        outputs = network.run(compute_band_powers(noise), network.create_state())
        speech_probabilities = 1 - outputs.speaker_count_posteriors[:, 0]
        quantiles.append(np.quantile(speech_probabilities, _NOISE_QUANTILE))
    return round(float(np.clip(max(quantiles), 0.5, 0.9)), 3)


def fit_cepstra(network: Network, corpora: CalibrationCorpora) -> tuple[Floats, Floats]:
    """Return the basis from log bands to cepstra, and the universal background codebook."""
    rng = np.random.default_rng(0)
    basis = create_dct_basis(bands.BAND_COUNT, COEFFICIENT_COUNT)
    network.cepstral_basis = basis
    frame_blocks = []
    for clean_samples in corpora.read_background_speech():
        # Degraded speech in the background model keeps a shared room from making speakers similar.
        apply_channel = corpora.create_channel(rng)
        for samples in (clean_samples, apply_channel(clean_samples)):
            front_end = NetworkFrontEnd(network, None)
            frame_blocks += [
                chunks.frames[::_BACKGROUND_FRAME_STRIDE] for chunks in front_end.push(samples)
            ]
    frames = np.concatenate(frame_blocks)
    # Whiten only partially, because the high coefficients also contain pitch and noise.
    deviations = frames.std(axis=0)
    scales = 1 / np.sqrt(deviations * deviations.mean())
    return basis * scales, train_codebook(frames * scales, BACKGROUND_CODEWORD_COUNT)
