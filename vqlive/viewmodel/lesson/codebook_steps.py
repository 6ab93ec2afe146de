"""The lesson's steps on vector quantization: training a codebook, and scoring against one."""

import math
from collections.abc import Sequence

import numpy as np

from vqlive.config import Measure
from vqlive.units import Floats
from vqlive.viewmodel.lesson.figure import (
    Axis,
    Color,
    Figure,
    Lines,
    Notice,
    Plot,
    Points,
    Series,
    Symbol,
    Table,
    TableRow,
)
from vqlive.viewmodel.lesson.match_analysis import MatchAnalysis

_DRAWN_FRAME_COUNT = 12
_SPEAKER_SYMBOLS: tuple[Symbol, ...] = ("square", "circle", "diamond")
_TOO_LITTLE_SPEECH = "More speech needed"

_TOTAL_HEADERS: dict[Measure, str] = {
    "euclidean": "Total distance",
    "squared": "Total of squares",
    "weighted": "Total similarity",
}
_TOTAL_DESCRIPTIONS: dict[Measure, str] = {
    "euclidean": "Each bar adds up a speaker's distances; the shortest is closest.",
    "squared": "Each bar adds up a speaker's squared distances; the shortest is closest.",
    "weighted": "Each bar adds up codeword weight ÷ distance; the longest is closest.",
}


def create_kmeans_figure(analysis: MatchAnalysis, iteration: int) -> Figure:
    """Show `iteration` of k-means, or the last one if it has converged by then."""
    caption = (
        "A codebook sums up a speaker in a few typical frames, the codewords. In k-means, each "
        "frame joins its nearest codeword, each codeword moves to the middle of its frames, and "
        "this repeats. "
    )
    if analysis.enrolled.pipeline.preset.is_classic:
        caption += "Enrolling does this with all of a speaker's recordings."
    else:
        caption += "This preset did that once for many speakers, and enrolling adapts the result."
    iterations = analysis.kmeans_iterations
    if not iterations:
        return Figure([Notice(_TOO_LITTLE_SPEECH)], caption)

    iteration = min(iteration, len(iterations) - 1)
    quantization = iterations[iteration]
    frames = quantization.frames
    series = [
        _create_segments(frames, quantization.nearest_codewords, "faint", width=1),
        Points(*_project(frames), "muted", "Frames", size=4),
        Points(*_project(quantization.codebook), "accent", "Codewords", "square", 10),
    ]
    stage = f"Round {iteration}" if iteration else "Start"
    heading = f"{stage}: average distance {quantization.mean_distance:.2f}"
    return Figure([_create_plane_plot(frames, series, heading)], caption)


def create_nearest_codewords_figure(analysis: MatchAnalysis) -> Figure:
    frame_count, coefficient_count = analysis.frames.shape
    caption = (
        "Each frame is matched with the nearest codeword of each speaker, and the line between "
        f"them is a distance. Distances use all {coefficient_count} numbers of a frame, so a line "
        "in this flat view may look too short. Only a few frames are drawn."
    )
    if not analysis.speaker_matches:
        return Figure([_create_notice(analysis)], caption)

    selection = slice(None, None, math.ceil(frame_count / _DRAWN_FRAME_COUNT))
    frames = analysis.frames[selection]
    lines: list[Series] = []
    points: list[Series] = []
    drawn_vectors = [frames]
    for match, symbol in zip(analysis.speaker_matches, _SPEAKER_SYMBOLS, strict=False):
        codewords = match.quantization.nearest_codewords[selection]
        lines.append(_create_segments(frames, codewords, match.speaker_id, width=2))
        points.append(Points(*_project(codewords), match.speaker_id, match.name, symbol, 9))
        drawn_vectors.append(codewords)
    points.append(Points(*_project(frames), "text", "Frames", "cross", 11))
    return Figure([_create_plane_plot(np.concatenate(drawn_vectors), lines + points)], caption)


def create_scores_figure(analysis: MatchAnalysis) -> Figure:
    matches = analysis.speaker_matches
    measure = analysis.tuning.measure
    if not matches:
        return Figure([_create_notice(analysis)], _TOTAL_DESCRIPTIONS[measure])

    frame_count = len(analysis.frames)
    max_total = max(match.total_cost for match in matches) or 1
    rows = [
        TableRow(
            match.name,
            match.speaker_id,
            match.total_cost / max_total,
            (
                f"{match.total_cost:.1f}",
                f"{match.distortion:.2f}",
                "–" if match.listed_score is None else f"{match.listed_score:.2f}",
            ),
        )
        for match in matches
    ]
    if measure == "weighted":
        division_header = f"{frame_count} frames ÷ total"
        short_division_header = "Ratio"
    else:
        division_header = f"÷ {frame_count} frames"
        short_division_header = "Average"
    table = Table(
        headers=(_TOTAL_HEADERS[measure], division_header, "Score in the list"),
        short_headers=("Total", short_division_header, "Score"),
        rows=rows,
    )
    return Figure([table], f"{_TOTAL_DESCRIPTIONS[measure]} {describe_scores(analysis)}")


def describe_scores(analysis: MatchAnalysis) -> str:
    """Return how the closest speaker's total relates to the scores in the speaker list."""
    matches = analysis.speaker_matches
    if not matches:
        return ""
    closest = matches[0]
    operands = [f"{closest.total_cost:.1f}", f"{len(analysis.frames)} frames"]
    if analysis.tuning.measure == "weighted":
        operands.reverse()
    calculation = f"For {closest.name}, {' ÷ '.join(operands)} = {closest.distortion:.2f}"

    if closest.listed_score is None:
        return f"{calculation}. The speaker list had no score for {closest.name} at that moment."
    if not analysis.enrolled.pipeline.preset.is_classic:
        best_name = next(iter(analysis.recognition.scores))
        outcome = "" if best_name == closest.name else f" There, {best_name} is the best match."
        return (
            f"{calculation}. The speaker list's {closest.listed_score:.2f} is on another scale, "
            "from 0 to 2: it combines such distances with a neural network's comparison, over all "
            f"that this speaker has said.{outcome} Lower is closer in both."
        )
    if closest.equals_listed_score:
        return f"{calculation}: the score in the speaker list at that moment. The lowest wins."
    if not analysis.covers_window:
        return (
            f"{calculation}. The speaker list's {closest.listed_score:.2f} is the same calculation "
            "over more audio. The lowest score wins."
        )
    return f"{calculation}. The speaker list had {closest.listed_score:.2f} at that moment."


def _create_notice(analysis: MatchAnalysis) -> Notice:
    return Notice(_TOO_LITTLE_SPEECH if len(analysis.enrolled) else "No enrolled speakers")


def _project(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the first two coefficients of shape (..., coefficients), or the only one twice."""
    return vectors[..., 0], vectors[..., min(1, vectors.shape[-1] - 1)]


def _create_segments(starts: Floats, ends: Floats, color: Color, width: float) -> Lines:
    return Lines(*_project(np.stack((starts, ends), axis=1)), color, width=width)


def _create_plane_plot(vectors: Floats, series: Sequence[Series], heading: str = "") -> Plot:
    """Return a plot of the first two coefficients, whose axes contain `vectors`."""
    x, y = _project(vectors)
    return Plot(
        Axis.from_values("Coefficient 1", x), Axis.from_values("Coefficient 2", y), series, heading
    )
