"""The lesson's steps from a spectrum to MFCC. Every preset but `paper-lpcc` takes them."""

import numpy as np

from vqlive.features.bands import HOP_SAMPLES, LEVEL_FRAMES
from vqlive.features.spectra import MelStages
from vqlive.units import RATE_HZ, Doubles
from vqlive.viewmodel.lesson.feature_steps import (
    FREQUENCY_AXIS,
    compute_frequencies_khz,
    create_bar_plot,
    scale_to_peak,
)
from vqlive.viewmodel.lesson.figure import Axis, Figure, Lines, Plot, Points
from vqlive.viewmodel.lesson.frame_analysis import FrameAnalysis

_FILTER_LABEL = "Mel filter"
_LOG_LABEL = "Log energy"
_DRAWN_COSINE_COUNT = 3


def create_filters_figure(analysis: FrameAnalysis) -> Figure:
    stages = _get_stages(analysis)
    frequencies_khz = compute_frequencies_khz(analysis)
    weights = stages.filters.T
    # Each triangle extends one bin beyond its nonzero weights, so that it reaches the baseline.
    padded = np.pad(weights, ((0, 0), (1, 1)))
    triangles = np.where(padded[:, :-2] + weights + padded[:, 2:] > 0, weights, np.nan)
    spectrum = scale_to_peak(stages.spectra[analysis.frame_index])
    spectrum_name = "Power spectrum" if stages.is_power else "Magnitude spectrum"
    plot = Plot(
        FREQUENCY_AXIS,
        Axis("Weight", 0, 1.05),
        [
            Lines(frequencies_khz, triangles, "faint", "Mel filters", width=1),
            Lines(frequencies_khz, spectrum, "accent", spectrum_name, width=3),
        ],
    )
    return Figure(
        [plot],
        f"{len(weights)} triangular filters are laid over the spectrum, now without the dB scale. "
        "They are evenly spaced on the mel scale: narrow at low frequencies, where the ear tells "
        "tones apart best, and wide at high ones.",
    )


def create_energies_figure(analysis: FrameAnalysis) -> Figure:
    stages = _get_stages(analysis)
    percentages = 100 * scale_to_peak(stages.energies[analysis.frame_index])
    return Figure(
        [create_bar_plot(percentages, _FILTER_LABEL, "Energy (%)")],
        f"Each filter adds up the part of the spectrum under it, so {len(stages.filters)} values "
        f"become {len(percentages)}. A few dwarf the others; the highest is drawn as 100%.",
    )


def create_logarithm_figure(analysis: FrameAnalysis) -> Figure:
    log_energies = _get_stages(analysis).log_energies[analysis.frame_index]
    numbers = _create_filter_numbers(log_energies)
    plot = Plot(
        Axis.from_count(_FILTER_LABEL, len(numbers)),
        Axis.from_values(_LOG_LABEL, log_energies),
        [Lines(numbers, log_energies, "accent"), Points(numbers, log_energies, "accent", size=8)],
    )
    caption = "The logarithm of each energy brings out the weak filters, much as hearing does. "
    if analysis.pipeline.preset.is_classic:
        caption += "A higher volume now moves all points up equally, and leaves the shape alone."
    else:
        caption += (
            "This preset first divides the energies by their average over the last "
            f"{LEVEL_FRAMES * HOP_SAMPLES / RATE_HZ:g} s, so that the volume does not matter."
        )
    return Figure([plot], caption)


def create_dct_figure(analysis: FrameAnalysis) -> Figure:
    stages = _get_stages(analysis)
    log_energies = stages.log_energies[analysis.frame_index]
    cepstra = stages.cepstra[analysis.frame_index]
    numbers = _create_filter_numbers(log_energies)
    # The basis is orthogonal, but only the paper preset's is normalized.
    cosines = (stages.basis * (cepstra / np.square(stages.basis).sum(axis=0))).T
    mean = log_energies.mean()
    first_cosines = mean + cosines[:_DRAWN_COSINE_COUNT]
    cosine_sum = mean + cosines.sum(axis=0)
    cosine_plot = Plot(
        Axis.from_count(_FILTER_LABEL, len(numbers)),
        Axis.from_values(_LOG_LABEL, np.vstack((log_energies, first_cosines, cosine_sum))),
        [
            Lines(
                numbers, first_cosines, "faint", f"First {len(first_cosines)} cosines", width=1.5
            ),
            Lines(numbers, cosine_sum, "accent", f"Sum of all {len(cepstra)}", width=3),
            Points(numbers, log_energies, "text"),
        ],
    )
    caption = (
        "The discrete cosine transform (DCT) writes the log energies (dots) as their average plus "
        f"ever faster cosines. The weights of the first {len(cepstra)} are the mel-frequency "
        "cepstral coefficients (MFCC). They keep the outline, and drop the detail and the volume."
    )
    if not analysis.pipeline.preset.is_classic:
        caption += " This preset also rescales each one."
    return Figure([cosine_plot, create_bar_plot(cepstra, "Coefficient", "Value", "MFCC")], caption)


def _get_stages(analysis: FrameAnalysis) -> MelStages:
    assert isinstance(analysis.stages, MelStages)
    return analysis.stages


def _create_filter_numbers(energies: Doubles) -> Doubles:
    return np.arange(1.0, len(energies) + 1)
