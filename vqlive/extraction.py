"""The public feature extraction API, which needs no speaker database."""

from collections.abc import Iterator

import numpy as np

from vqlive.audio.inputs import Audio, open_stream
from vqlive.config import Preset
from vqlive.scoring.pipeline import load_pipeline
from vqlive.system.threads import limit_blas_threads
from vqlive.units import NO_SAMPLES, RATE_HZ, Floats

_BLOCK_SAMPLES = 1 << 16  # fits in the CPU cache


def extract_feature_blocks(
    audio: Audio, preset: Preset | str | None = None, *, rate: float = RATE_HZ
) -> Iterator[Floats]:
    """Yield the result of `extract_features` in blocks, without loading all of `audio`."""
    extractor = load_pipeline(preset).create_extractor()
    for block in open_stream(audio, rate):
        for start in range(0, len(block), _BLOCK_SAMPLES):
            yield extractor.push(block[start : start + _BLOCK_SAMPLES])
    yield extractor.push(NO_SAMPLES, last=True)


@limit_blas_threads()
def extract_features(
    audio: Audio, preset: Preset | str | None = None, *, rate: float = RATE_HZ
) -> Floats:
    """Return the preset's cepstra for a file or an array, shape (frames, coefficients).

    The paper presets follow Mølgaard and Jørgensen, *Speaker Recognition* (DTU, 2005), and give
    124 frames of 12 coefficients for one second. `rate` is the sample rate of an array, in Hz.

    Raises:
        AudioError: If `audio` is unusable.
        SettingsError: If `preset` is unknown or `rate` is out of range.

    Example:
        mfcc = vqlive.extract_features("clip.wav", "paper-mfcc")
    """
    return np.concatenate(list(extract_feature_blocks(audio, preset, rate=rate)))
