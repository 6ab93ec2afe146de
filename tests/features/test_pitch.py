"""Pitch estimation on tones, noise and real speech."""

import numpy as np
import pytest

from support.audio import create_noise, create_silence
from vqlive import read_audio
from vqlive.features.framing import Framer
from vqlive.features.pitch import PITCH_FRAME_SAMPLES, estimate_pitch
from vqlive.units import RATE_HZ, to_samples


def track_pitch(samples):
    return estimate_pitch(Framer(PITCH_FRAME_SAMPLES, to_samples(0.01)).push(samples))


def create_tone(pitch_hz, harmonics=(1,)):
    phases = 2 * np.pi * pitch_hz * np.arange(RATE_HZ) / RATE_HZ
    return 0.1 * sum(np.sin(harmonic * phases) for harmonic in harmonics)


@pytest.mark.parametrize("pitch_hz", [61, 98, 147.5, 261.6, 495])
@pytest.mark.parametrize("harmonics", [(1,), range(1, 9), (2, 3, 4)], ids=str)
def test_estimate_pitch_finds_fundamental_even_if_missing(pitch_hz, harmonics):
    np.testing.assert_allclose(track_pitch(create_tone(pitch_hz, harmonics)), pitch_hz, rtol=0.005)


@pytest.mark.parametrize(
    "samples",
    [create_tone(120) / 100 + 0.5, create_tone(120, (1, 2, 3)) + create_noise(1, 0.04)],
    ids=["quiet with offset", "noisy"],
)
def test_estimate_pitch_tolerates_degraded_tone(samples):
    np.testing.assert_allclose(track_pitch(samples), 120, rtol=0.02)


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(create_silence(1), id="silence"),
        pytest.param(create_silence(1) + 0.3, id="offset"),
        pytest.param(create_noise(5, 0.2), id="noise"),
        pytest.param(create_tone(40), id="below range"),
        pytest.param(create_tone(900), id="above range"),
    ],
)
def test_estimate_pitch_returns_nan_without_pitch_in_range(samples):
    assert np.isnan(track_pitch(samples)).all()


# The medians are Praat's, from "To Pitch" between 60 and 500 Hz on the first 10 s.
@pytest.mark.parametrize(
    ("file", "expected_median_hz"),
    [
        ("26/495/26-495-0000.flac", 109),
        ("2830/3979/2830-3979-0000.flac", 135),
        ("4970/29093/4970-29093-0000.flac", 196),
        ("19/198/19-198-0000.flac", 254),
    ],
)
def test_estimate_pitch_agrees_with_praat_on_real_speech(shared, file, expected_median_hz):
    pitches_hz = track_pitch(read_audio(shared / "speech/known" / file)[: to_samples(10)])
    assert 0.25 < np.isfinite(pitches_hz).mean() < 0.75
    assert np.nanmedian(pitches_hz) == pytest.approx(expected_median_hz, rel=0.03)
    octave_steps = np.abs(np.diff(np.log2(pitches_hz)))
    assert np.mean(octave_steps[np.isfinite(octave_steps)] > 0.5) < 0.02
