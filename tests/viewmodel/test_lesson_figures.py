"""The values in the lesson's figures, against the extractors and independent calculations."""

import numpy as np
import pytest
from scipy.fft import dct
from scipy.linalg import solve_toeplitz
from scipy.signal import freqz

from support.audio import create_silence, read_turn
from vqlive import Classic, Database, Preset, Tuning, read_audio
from vqlive.scoring.pipeline import load_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import RATE_HZ, UPDATE_SAMPLES
from vqlive.viewmodel.lesson.excerpt import Excerpt, Recognition
from vqlive.viewmodel.lesson.figure import Notice, Plot
from vqlive.viewmodel.lesson.frame_analysis import FrameAnalysis
from vqlive.viewmodel.lesson.match_analysis import MatchAnalysis
from vqlive.viewmodel.lesson.steps import KMeansState, LessonData, get_steps


def create_excerpt(samples):
    chunk_count = len(samples) // UPDATE_SAMPLES
    return Excerpt(chunk_count - 1, 0, samples[: chunk_count * UPDATE_SAMPLES])


def analyze_frames(samples, preset, selected_position=None):
    return FrameAnalysis(create_excerpt(samples), load_pipeline(preset), 0, selected_position)


def create_figure(analysis, title):
    (step,) = [step for step in get_steps(analysis.pipeline.preset.name) if step.title == title]
    return step.create_figure(analysis)


def get_values(analysis, title, panel_index=-1, series_index=-1):
    """Return the y values of one series in the step with `title`."""
    return create_figure(analysis, title).panels[panel_index].series[series_index].y


@pytest.mark.parametrize(
    ("preset", "title"), [("paper-mfcc", "DCT gives MFCC"), ("paper-lpcc", "LPCC")]
)
def test_coefficients_match_reference(shared, preset, title):
    expected = np.loadtxt(shared / f"reference/{preset}.csv", delimiter=",")
    samples = read_audio(shared / "reference/speech.wav")[: 2 * RATE_HZ]
    for frame_number in (0, 40, 100):
        analysis = analyze_frames(samples, preset, selected_position=128 * frame_number + 128)
        np.testing.assert_allclose(get_values(analysis, title), expected[frame_number], atol=1e-3)


def test_each_mfcc_step_follows_from_the_previous_one():
    samples = read_turn("Linda")
    analysis = analyze_frames(samples, "paper-mfcc")
    frame = samples[analysis.frame_start :][:256]
    windowed_frame = get_values(analysis, "One frame")
    expected_frame = frame * np.hamming(256) / np.abs(frame).max()
    np.testing.assert_allclose(windowed_frame, expected_frame, atol=1e-5)

    magnitudes = np.abs(np.fft.rfft(windowed_frame))
    magnitudes /= magnitudes.max()
    expected_db = np.maximum(20 * np.log10(magnitudes), -80)
    np.testing.assert_allclose(get_values(analysis, "Spectrum"), expected_db, atol=0.05)
    np.testing.assert_allclose(get_values(analysis, "Mel filters"), magnitudes, atol=1e-5)

    energies = np.nan_to_num(get_values(analysis, "Mel filters", series_index=0)) @ magnitudes
    percentages = get_values(analysis, "Mel energies")
    np.testing.assert_allclose(percentages, 100 * energies / energies.max(), rtol=1e-3)

    log_energies = get_values(analysis, "Logarithm")
    assert np.ptp(log_energies - np.log(percentages)) < 1e-4
    expected_cepstra = dct(log_energies, norm="ortho")[1:13]
    np.testing.assert_allclose(get_values(analysis, "DCT gives MFCC"), expected_cepstra, atol=1e-4)


@pytest.mark.parametrize(("preset", "coefficient_count"), [("paper-mfcc", 12), ("robust", 24)])
def test_sum_of_cosines_has_only_the_retained_coefficients(preset, coefficient_count):
    analysis = analyze_frames(read_turn("John"), preset)
    cosine_sum = get_values(analysis, "DCT gives MFCC", panel_index=0, series_index=1)
    expected = dct(get_values(analysis, "Logarithm"), norm="ortho")
    expected[coefficient_count + 1 :] = 0
    np.testing.assert_allclose(dct(cosine_sum, norm="ortho"), expected, atol=0.01)


@pytest.mark.parametrize("preset", ["robust", "neural"])
def test_calibrated_preset_coefficients_match_front_end(request, preset):
    if preset == "neural":
        request.getfixturevalue("encoder")
    samples = read_turn("Linda")[: 4 * RATE_HZ]
    analysis = analyze_frames(samples, preset)
    # The front end's last frame of a chunk ends with that chunk.
    chunks = analysis.pipeline.analyze(samples)
    chunk_index, remainder = divmod(analysis.frame_start + 512 - 1, UPDATE_SAMPLES)
    chunk_frames = chunks[chunk_index : chunk_index + 1].frames
    assert len(chunk_frames) == 8
    expected = chunk_frames[remainder // 200]
    np.testing.assert_allclose(get_values(analysis, "DCT gives MFCC"), expected, atol=1e-4)

    powers = np.abs(np.fft.rfft(get_values(analysis, "One frame"))) ** 2
    energies = np.nan_to_num(get_values(analysis, "Mel filters", series_index=0)) @ powers
    expected_percentages = 100 * energies / energies.max()
    np.testing.assert_allclose(
        get_values(analysis, "Mel energies"), expected_percentages, atol=1e-3
    )


def test_each_lpcc_step_follows_from_the_previous_one():
    analysis = analyze_frames(read_turn("John"), Preset("paper-lpcc", Classic(lp_order=16)))
    frame = get_values(analysis, "One frame")
    products = np.correlate(frame, frame, "full")[255:][:17]
    autocorrelation = get_values(analysis, "Autocorrelation")
    np.testing.assert_allclose(autocorrelation, products / products[0], atol=1e-6)

    weights = get_values(analysis, "Linear prediction")
    expected_weights = solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])
    np.testing.assert_allclose(weights, expected_weights, atol=1e-4)
    actual, predicted = create_figure(analysis, "Linear prediction").panels[0].series
    assert predicted.y[100] == pytest.approx(weights @ actual.y[99:83:-1])

    gain = np.sqrt(products[0] - weights @ products[1:]) / np.abs(np.fft.rfft(frame)).max()
    _, response = freqz(gain, np.r_[1, -weights], 129, include_nyquist=True)
    expected_db = np.maximum(20 * np.log10(np.abs(response)), -80)
    np.testing.assert_allclose(get_values(analysis, "All-pole envelope"), expected_db, atol=0.05)

    log_response = -np.log(np.abs(np.fft.rfft(np.r_[1, -weights], 1 << 15)))
    expected_cepstrum = 2 * np.fft.irfft(log_response)[1:13]
    np.testing.assert_allclose(get_values(analysis, "LPCC", 0), expected_cepstrum, atol=1e-4)


def test_default_frame_is_voiced_in_real_speech(shared):
    """The audio around the frame must repeat after the period that the lesson marks."""
    directories = sorted((shared / "speech/known").iterdir())
    assert directories
    for directory in directories:
        samples = read_audio(min(directory.rglob("*.flac")))
        analysis = analyze_frames(samples[: 3 * RATE_HZ], "paper-mfcc")
        start = analysis.frame_center - 256
        first = samples[start:][:256]
        second = samples[start + analysis.pitch_lag :][:256]
        assert np.corrcoef(first, second)[0, 1] > 0.5, directory


@pytest.mark.parametrize(
    "preset",
    [
        Preset("robust"),
        Preset("paper-mfcc", Classic(filters=128, deltas=True)),
        Preset("paper-lpcc", Classic(frame_samples=400, hop_samples=170, coefficients=1)),
    ],
)
@pytest.mark.parametrize("is_silent", [False, True])
def test_series_are_finite_and_within_axes(database, preset, is_silent):
    enrolled = Database(preset=preset).load_speakers()
    excerpt = create_excerpt(create_silence(0.3) if is_silent else read_turn("Cori"))
    match = MatchAnalysis(excerpt, Recognition({}, 0, 0, 0), enrolled, Tuning())
    data = LessonData(FrameAnalysis(excerpt, enrolled.pipeline, 0), match, KMeansState(match, 1))
    for step in get_steps(preset.name):
        panels = step.create_figure(getattr(data, step.input_name)).panels
        for plot in (panel for panel in panels if isinstance(panel, Plot)):
            for series in plot.series:
                for values, axis in ((series.x, plot.x_axis), (series.y, plot.y_axis)):
                    assert axis.low <= np.nanmin(values), step.title
                    assert np.nanmax(values) <= axis.high, step.title


def test_scores_step_shows_notice_when_nobody_is_enrolled():
    enrolled = EnrolledSpeakers.from_named_models(load_pipeline("paper-mfcc"), {})
    excerpt = create_excerpt(read_turn("Cori"))
    match = MatchAnalysis(excerpt, Recognition({}, 2, 0, 0), enrolled, Tuning())
    figure = get_steps("paper-mfcc")[-1].create_figure(match)
    assert figure.panels == [Notice("No enrolled speakers")]
