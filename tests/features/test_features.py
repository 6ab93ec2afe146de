"""Tests of feature extraction: reference values, streaming, LPC and parameter validation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from support.audio import create_noise, create_silence, read_turn
from vqlive import Classic, Preset, extract_features
from vqlive.errors import SettingsError
from vqlive.features.lpc import compute_lpc, compute_lpcc_stages
from vqlive.features.spectra import compute_real_cepstrum
from vqlive.scoring.pipeline import load_pipeline
from vqlive.units import NO_SAMPLES

PRESETS = [
    Preset("paper-mfcc"),
    Preset("paper-lpcc"),
    Preset("paper-mfcc", Classic(frame_samples=400, hop_samples=170, deltas=True)),
    Preset("robust"),
]


@pytest.mark.parametrize("preset", ["paper-mfcc", "paper-lpcc"])
def test_extract_features_matches_reference_for_paper_presets(shared, preset):
    expected = np.loadtxt(shared / f"reference/{preset}.csv", delimiter=",")
    actual = extract_features(shared / "reference/speech.wav", preset)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("sample_count", "expected_frame_count"), [(0, 0), (255, 0), (256, 1), (16000, 124)]
)
def test_extract_features_omits_incomplete_frame(sample_count, expected_frame_count):
    features = extract_features(create_noise(1)[:sample_count], "paper-mfcc")
    assert features.shape == (expected_frame_count, 12)


@pytest.mark.parametrize("preset", PRESETS)
@given(split_indices=st.lists(st.integers(0, 8000), max_size=12))
def test_extractor_output_is_independent_of_block_size(preset, split_indices):
    audio = read_turn("John")[4000:12000]
    extractor = load_pipeline(preset).create_extractor()
    # The fixed indices always give one empty block and one block of a single sample.
    blocks = np.split(audio, sorted([*split_indices, 700, 700, 701]))
    streamed = [*map(extractor.push, blocks), extractor.push(NO_SAMPLES, last=True)]
    np.testing.assert_allclose(np.concatenate(streamed), extract_features(audio, preset), atol=1e-4)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "audio", [create_silence(1), create_silence(1) + 0.5, np.sin(np.arange(16000) * 0.3)]
)
def test_extract_features_is_finite_for_silence_and_pure_tones(preset, audio):
    assert np.isfinite(extract_features(audio, preset)).all()


def test_compute_lpc_recovers_known_filter():
    signal = lfilter([1], [1, -1.2, 0.6], create_noise(1, 1)).astype(np.float32)
    model = compute_lpc(signal[None], order=2)
    np.testing.assert_allclose(model.coefficients[:, 0], [1.2, -0.6], atol=0.03)


def test_compute_lpcc_matches_model_cepstrum_beyond_order():
    frame = read_turn("Linda")[None, 8000:8256]
    inverse_filter = np.r_[1, -compute_lpc(frame, order=6).coefficients[:, 0]]
    cepstrum = 2 * np.fft.irfft(-np.log(np.abs(np.fft.rfft(inverse_filter, 1 << 15))))[1:21]
    lifter = 1 + 10 * np.sin(np.pi * np.arange(1, 21) / 20)
    (actual,) = compute_lpcc_stages(frame, order=6, coefficient_count=20).cepstra
    np.testing.assert_allclose(actual, cepstrum * lifter, atol=1e-3)


def test_deltas_are_central_differences():
    frames = extract_features(read_turn("John"), Preset("paper-mfcc", Classic(deltas=True)))
    cepstra, deltas = np.hsplit(frames, [12])
    np.testing.assert_allclose(deltas[1:-1], (cepstra[2:] - cepstra[:-2]) / 2, atol=1e-5)


def test_real_cepstrum_peaks_at_pitch_period():
    period_samples = 100
    min_quefrency = 40  # excludes the spectral envelope
    pulse_train = (np.arange(512) % period_samples == 0).astype(np.float32)
    cepstrum = compute_real_cepstrum(pulse_train)
    assert min_quefrency + cepstrum[min_quefrency:256].argmax() == period_samples


@pytest.mark.parametrize(
    "parameters",
    [
        {"hop_samples": 300},
        {"filters": 200},
        {"coefficients": 29},
        {"codebook_size": 10**6},
        {"lp_order": 0},
    ],
)
def test_preset_rejects_out_of_range_parameters(parameters):
    with pytest.raises(SettingsError, match="must be between"):
        Preset("paper-mfcc", Classic(**parameters))
