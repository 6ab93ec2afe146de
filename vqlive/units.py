"""The sample rate, array types and unit conversions that all packages share."""

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 16_000
UPDATE_SAMPLES = 1_600  # the length of a chunk: the recognizer emits one update per chunk
UPDATE_S = UPDATE_SAMPLES / RATE_HZ

Floats = NDArray[np.float32]
Doubles = NDArray[np.floating]  # NumPy's type stubs lose the precision in most arithmetic
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

NO_SAMPLES: Floats = np.zeros(0, np.float32)


def to_samples(seconds: float) -> int:
    """Convert seconds to the nearest number of samples at `RATE_HZ`."""
    return round(seconds * RATE_HZ)


def to_decibels(amplitude: float) -> float:
    """Convert an amplitude to dB relative to full scale, with a floor of -120 dB."""
    return float(20 * np.log10(max(amplitude, 1e-6)))


def compute_rms(samples: Floats) -> float:
    """Return the root mean square of `samples`, or 0 for an empty array."""
    return float(np.sqrt(np.mean(np.square(samples)))) if samples.size else 0.0


def normalize_vectors(vectors: Floats) -> Floats:
    """Return `vectors` scaled to unit L2 norm along the last axis. A zero vector stays zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    unit_vectors: Floats = vectors / np.maximum(norms, np.float32(1e-12))
    return unit_vectors
