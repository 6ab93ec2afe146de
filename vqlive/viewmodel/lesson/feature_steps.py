"""The lesson's steps that MFCC and LPCC share: from speech to a spectrum, and the result."""

from dataclasses import replace

import numpy as np

from vqlive.config import Preset, PresetName
from vqlive.features.lpc import LpcStages
from vqlive.features.spectra import compute_bin_frequencies_hz, compute_magnitudes
from vqlive.scoring.pipeline import load_pipeline
from vqlive.units import RATE_HZ, Doubles
from vqlive.viewmodel.lesson.excerpt import DISPLAYED_S
from vqlive.viewmodel.lesson.figure import Axis, Bars, Figure, Heatmap, Lines, Plot, Points, Series
from vqlive.viewmodel.lesson.frame_analysis import CEPSTRUM_SAMPLES, FrameAnalysis

FREQUENCY_AXIS = Axis("Frequency (kHz)", 0, RATE_HZ / 2000)
LEVEL_AXIS = Axis("Level (dB)", -80, 10)

_TIME_AXIS = Axis("Time (s)", -DISPLAYED_S, 0)
_MIN_PEAK = 1e-12  # keeps a ratio finite in digital silence
_MAX_Z_SCORE = 2.5  # the end of the heatmap's color scale


def scale_to_peak(values: Doubles, reference: Doubles | None = None) -> Doubles:
    """Divide `values` by the largest magnitude in `reference`, or else in `values`."""
    peak = np.abs(values if reference is None else reference).max()
    return np.asarray(values / max(peak, _MIN_PEAK))


def convert_to_levels_db(magnitudes: Doubles, reference: Doubles) -> Doubles:
    """Return `magnitudes` in dB relative to the peak of `reference`, within `LEVEL_AXIS`."""
    levels_db = 20 * np.log10(scale_to_peak(magnitudes, reference) + _MIN_PEAK)
    return np.asarray(np.maximum(levels_db, LEVEL_AXIS.low))


def compute_frequencies_khz(analysis: FrameAnalysis) -> Doubles:
    return compute_bin_frequencies_hz(analysis.grid.frame_samples) / 1000


def compute_times_ms(sample_count: int) -> Doubles:
    return np.arange(sample_count) * (1000 / RATE_HZ)


def get_window_and_frame(analysis: FrameAnalysis) -> tuple[Doubles, Doubles]:
    """Return the extractor's window, and the selected frame after it."""
    stages = analysis.stages
    source = stages.model if isinstance(stages, LpcStages) else stages
    return source.window, source.windowed_frames[analysis.frame_index]


def compute_spectrum(analysis: FrameAnalysis) -> Doubles:
    """Return the selected frame's magnitude spectrum."""
    _, windowed_frame = get_window_and_frame(analysis)
    return compute_magnitudes(windowed_frame.astype(np.float32))


def create_bar_plot(
    values: Doubles, x_label: str, y_label: str, heading: str = "", first_number: int = 1
) -> Plot:
    numbers = np.arange(len(values), dtype=float) + first_number
    return Plot(
        Axis.from_count(x_label, len(values), first_number),
        Axis.from_values(y_label, np.append(values, 0)),
        [Bars(numbers, values, "accent")],
        heading,
    )


def create_speech_figure(analysis: FrameAnalysis) -> Figure:
    plot = Plot(
        _TIME_AXIS,
        FREQUENCY_AXIS,
        [_create_frame_outline(analysis, FREQUENCY_AXIS, "Selected frame")],
        heatmap=Heatmap(analysis.spectrogram_levels, "Quiet to loud"),
        selects_frame=True,
    )
    return Figure(
        [plot],
        f"Speech is cut into frames of {_format_ms(analysis.grid.frame_samples)}, one every "
        f"{_format_ms(analysis.grid.hop_samples)}. The mouth hardly moves within one. The next "
        "steps follow the outlined frame; click the plot to select another.",
    )


def create_frame_figure(analysis: FrameAnalysis) -> Figure:
    frame = analysis.frame
    window, windowed_frame = get_window_and_frame(analysis)
    window_name = "Hamming" if analysis.pipeline.preset.is_classic else "Hann"
    times_ms = compute_times_ms(len(frame))
    plot = Plot(
        Axis("Time (ms)", 0, len(frame) * 1000 / RATE_HZ),
        Axis("Amplitude", -1.1, 1.1),
        [
            Lines(times_ms, scale_to_peak(frame), "faint", "Frame", width=1.5),
            Lines(times_ms, window, "text", "Window", width=1.5),
            Lines(times_ms, scale_to_peak(windowed_frame, frame), "accent", "Frame × window", 2.5),
        ],
    )
    return Figure(
        [plot],
        f"The frame's {len(frame)} samples are multiplied by a {window_name} window. It fades the "
        "frame in and out, so that the cut edges do not smear the spectrum.",
    )


def create_spectrum_figure(analysis: FrameAnalysis) -> Figure:
    spectrum = compute_spectrum(analysis)
    levels_db = convert_to_levels_db(spectrum, spectrum)
    line = Lines(compute_frequencies_khz(analysis), levels_db, "accent", width=2.5)
    return Figure(
        [Plot(FREQUENCY_AXIS, LEVEL_AXIS, [line])],
        f"The Fourier transform gives the strength of {len(spectrum)} frequencies. The fine ripple "
        "comes from the pitch. The broad peaks come from the shape of the mouth and throat, and "
        "those are what the next steps keep.",
    )


def create_pitch_figure(analysis: FrameAnalysis) -> Figure:
    # The cepstrum is symmetric, and its first value is only the loudness.
    cepstrum = analysis.real_cepstrum[1 : CEPSTRUM_SAMPLES // 2]
    quefrencies_ms = compute_times_ms(CEPSTRUM_SAMPLES // 2)[1:]
    series: list[Series] = [Lines(quefrencies_ms, cepstrum, "accent")]
    heading = "No pitch in this frame"
    lag = analysis.pitch_lag
    if lag:
        heading = ""
        peak = slice(lag - 1, lag)
        label = f"Pitch: {RATE_HZ / lag:.0f} Hz"
        series.append(Points(quefrencies_ms[peak], cepstrum[peak], "text", label, "diamond", 11))
    plot = Plot(
        Axis("Quefrency (ms)", -0.2, CEPSTRUM_SAMPLES // 2 * 1000 / RATE_HZ),
        Axis.from_values("Value", cepstrum),
        series,
        heading,
    )
    return Figure(
        [plot],
        f"Transforming the logarithm of a spectrum gives a cepstrum, here over "
        f"{_format_ms(CEPSTRUM_SAMPLES)}. It separates the shape of the mouth, at the far left, "
        "from the pitch, a peak further along. MFCC and LPCC are two ways to get the left part.",
    )


def create_all_frames_figure(analysis: FrameAnalysis) -> Figure:
    preset = analysis.pipeline.preset
    coefficient_count = analysis.displayed_cepstra.shape[1]
    plots = [_create_cepstra_plot(analysis)]
    caption = (
        f"Every frame becomes a column of {coefficient_count} numbers. The colors show how far "
        "each number is below or above the average of its row. The selected frame is outlined."
    )
    if preset.is_classic:
        other_name: PresetName = "paper-mfcc" if preset.name == "paper-lpcc" else "paper-lpcc"
        other_analysis = replace(
            analysis,
            pipeline=load_pipeline(Preset(other_name)),
            selected_position=analysis.frame_center,
        )
        other_plot = _create_cepstra_plot(other_analysis)
        plots.insert(0, replace(other_plot, heading=f"Compare: {other_plot.heading}"))
    if preset.classic.deltas:
        caption += f" Another {coefficient_count}, the deltas, say how fast these are changing."
    return Figure(plots, caption)


def _create_cepstra_plot(analysis: FrameAnalysis) -> Plot:
    cepstra = analysis.displayed_cepstra
    z_scores = (cepstra - cepstra.mean(axis=0)) / (cepstra.std(axis=0) + 1e-3)
    levels = np.interp(z_scores.T[::-1], (-_MAX_Z_SCORE, _MAX_Z_SCORE), (0, 255))
    y_axis = Axis.from_count("Coefficient", cepstra.shape[1])
    return Plot(
        _TIME_AXIS,
        y_axis,
        [_create_frame_outline(analysis, y_axis)],
        "LPCC" if isinstance(analysis.stages, LpcStages) else "MFCC",
        heatmap=Heatmap(levels.astype(np.uint8), "Low to high"),
        selects_frame=True,
    )


def _create_frame_outline(analysis: FrameAnalysis, y_axis: Axis, label: str = "") -> Lines:
    start_s = (analysis.frame_start - analysis.excerpt.end_position) / RATE_HZ
    end_s = start_s + analysis.grid.frame_samples / RATE_HZ
    x = np.array([start_s, end_s, end_s, start_s, start_s])
    y = np.array([y_axis.low, y_axis.low, y_axis.high, y_axis.high, y_axis.low])
    return Lines(x, y, "text", label, width=1.5)


def _format_ms(sample_count: int) -> str:
    return f"{sample_count * 1000 / RATE_HZ:.3g} ms"
