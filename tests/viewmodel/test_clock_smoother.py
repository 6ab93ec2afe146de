"""The smoothing of a sample count that grows in blocks into an evenly advancing position."""

import numpy as np

from vqlive.units import RATE_HZ, to_samples
from vqlive.viewmodel.transport import ClockSmoother

FRAME_RATE_HZ = 60
FRAME_TIMES_S = np.arange(1, 10 * FRAME_RATE_HZ) / FRAME_RATE_HZ
BLOCK_SAMPLES = to_samples(0.04)


def compute_positions(sample_counts, *, is_running=True):
    """Return the position at each of `FRAME_TIMES_S`, given the samples received by then."""
    smoother = ClockSmoother()
    return np.array(
        [
            smoother.update(sample_count, time_s, is_running=is_running)
            for sample_count, time_s in zip(sample_counts, FRAME_TIMES_S, strict=True)
        ]
    )


def test_position_advances_evenly_and_never_lags_audio():
    sample_counts = (FRAME_TIMES_S * RATE_HZ // BLOCK_SAMPLES * BLOCK_SAMPLES).astype(int)
    positions = compute_positions(sample_counts)
    assert (positions >= sample_counts).all()
    # Relative to real time, after the first second.
    speeds = np.diff(positions[FRAME_RATE_HZ:]) * FRAME_RATE_HZ / RATE_HZ
    assert 0.9 < speeds.min() < speeds.max() < 1.3


def test_position_stops_soon_after_audio_stops():
    sample_counts = (np.minimum(FRAME_TIMES_S, 1) * RATE_HZ).astype(int)
    positions = compute_positions(sample_counts)
    assert positions[FRAME_RATE_HZ + 10] == positions[-1]
    assert to_samples(1) <= positions[-1] < to_samples(1.1)


def test_position_is_constant_while_stopped():
    sample_counts = [to_samples(1)] * len(FRAME_TIMES_S)
    assert set(compute_positions(sample_counts, is_running=False)) == {to_samples(1)}
