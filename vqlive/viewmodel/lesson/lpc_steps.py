"""The lesson's steps from a frame to LPCC, which `paper-lpcc` takes."""

import numpy as np

from vqlive.features.lpc import LpcStages, compute_lpc_envelope
from vqlive.units import RATE_HZ
from vqlive.viewmodel.lesson.feature_steps import (
    FREQUENCY_AXIS,
    LEVEL_AXIS,
    compute_frequencies_khz,
    compute_spectrum,
    compute_times_ms,
    convert_to_levels_db,
    create_bar_plot,
    scale_to_peak,
)
from vqlive.viewmodel.lesson.figure import Axis, Figure, Lines, Plot
from vqlive.viewmodel.lesson.frame_analysis import FrameAnalysis


def create_autocorrelation_figure(analysis: FrameAnalysis) -> Figure:
    autocorrelation = _get_stages(analysis).model.autocorrelation[:, analysis.frame_index]
    plot = create_bar_plot(
        scale_to_peak(autocorrelation), "Delay (samples)", "Correlation", first_number=0
    )
    return Figure(
        [plot],
        f"The frame is compared with itself, delayed by up to {len(autocorrelation) - 1} samples. "
        "The bars show how much each sample resembles the ones before it. LPCC are computed from "
        "these numbers alone, with no Fourier transform.",
    )


def create_predictor_figure(analysis: FrameAnalysis) -> Figure:
    model = _get_stages(analysis).model
    frame = model.windowed_frames[analysis.frame_index]
    weights = model.coefficients[:, analysis.frame_index]
    prediction = np.convolve(frame, np.r_[0, weights])[: len(frame)]
    times_ms = compute_times_ms(len(frame))
    prediction_plot = Plot(
        Axis("Time (ms)", 0, len(frame) * 1000 / RATE_HZ),
        Axis("Amplitude", -1.1, 1.1),
        [
            Lines(times_ms, scale_to_peak(frame), "faint", "Frame", width=5),
            Lines(times_ms, scale_to_peak(prediction, frame), "accent", "Prediction", width=1.5),
        ],
    )
    return Figure(
        [prediction_plot, create_bar_plot(weights, "Samples back", "Weight", "Predictor")],
        f"Each sample is predicted as a weighted sum of the {len(weights)} before it. The "
        "Levinson-Durbin recursion turns the autocorrelation into the weights that give the "
        "smallest error.",
    )


def create_envelope_figure(analysis: FrameAnalysis) -> Figure:
    spectrum = compute_spectrum(analysis)
    envelope = compute_lpc_envelope(_get_stages(analysis).model, analysis.frame_index)
    frequencies_khz = compute_frequencies_khz(analysis)
    lines = [
        Lines(frequencies_khz, convert_to_levels_db(spectrum, spectrum), "muted", "Spectrum"),
        Lines(frequencies_khz, convert_to_levels_db(envelope, spectrum), "accent", "Envelope", 3.5),
    ]
    return Figure(
        [Plot(FREQUENCY_AXIS, LEVEL_AXIS, lines)],
        "The predictor's weights define an all-pole filter, a model of the mouth and throat. Its "
        "response is the envelope of the spectrum: it follows the broad peaks, and ignores the "
        "ripple of the pitch.",
    )


def create_lpcc_figure(analysis: FrameAnalysis) -> Figure:
    stages = _get_stages(analysis)
    cepstra = stages.cepstra[analysis.frame_index]
    return Figure(
        [
            create_bar_plot(cepstra / stages.lifter, "Coefficient", "Value", "Envelope's cepstrum"),
            create_bar_plot(cepstra, "Coefficient", "Value", "After the lifter: LPCC"),
        ],
        "A recursion turns the predictor's weights into the cepstrum of the envelope. A lifter "
        "then boosts the middle values, so that the first few do not dominate. The result is "
        f"{len(cepstra)} linear prediction cepstral coefficients (LPCC).",
    )


def _get_stages(analysis: FrameAnalysis) -> LpcStages:
    assert isinstance(analysis.stages, LpcStages)
    return analysis.stages
