"""The sequence of the lesson's steps under each preset."""

from collections.abc import Callable
from typing import NamedTuple

from vqlive.config import PresetName
from vqlive.viewmodel.lesson import codebook_steps, feature_steps, lpc_steps, mel_steps
from vqlive.viewmodel.lesson.figure import Figure
from vqlive.viewmodel.lesson.frame_analysis import FrameAnalysis
from vqlive.viewmodel.lesson.match_analysis import MatchAnalysis


class KMeansState(NamedTuple):
    """The position of the k-means animation. `iteration` may exceed the last one."""

    analysis: MatchAnalysis
    iteration: int


class LessonData(NamedTuple):
    """The inputs of all steps. Each is immutable, so its identity tells whether it has changed."""

    frame: FrameAnalysis
    match: MatchAnalysis
    kmeans: KMeansState


class Step(NamedTuple):
    """`create_figure` takes the field of `LessonData` that is named `input_name`."""

    title: str
    create_figure: Callable[..., Figure]
    input_name: str = "frame"


_FIRST_STEPS = (
    Step("Speech", feature_steps.create_speech_figure),
    Step("One frame", feature_steps.create_frame_figure),
    Step("Spectrum", feature_steps.create_spectrum_figure),
    Step("Cepstrum and pitch", feature_steps.create_pitch_figure),
)
_MEL_STEPS = (
    Step("Mel filters", mel_steps.create_filters_figure),
    Step("Mel energies", mel_steps.create_energies_figure),
    Step("Logarithm", mel_steps.create_logarithm_figure),
    Step("DCT gives MFCC", mel_steps.create_dct_figure),
)
_LPC_STEPS = (
    Step("Autocorrelation", lpc_steps.create_autocorrelation_figure),
    Step("Linear prediction", lpc_steps.create_predictor_figure),
    Step("All-pole envelope", lpc_steps.create_envelope_figure),
    Step("LPCC", lpc_steps.create_lpcc_figure),
)
_LAST_STEPS = (
    Step("All frames", feature_steps.create_all_frames_figure),
    Step("Codebook", lambda state: codebook_steps.create_kmeans_figure(*state), "kmeans"),
    Step("Nearest codewords", codebook_steps.create_nearest_codewords_figure, "match"),
    Step("Scores", codebook_steps.create_scores_figure, "match"),
)


def get_steps(preset_name: PresetName) -> tuple[Step, ...]:
    """Return the steps in order. Their number is the same under every preset."""
    cepstrum_steps = _LPC_STEPS if preset_name == "paper-lpcc" else _MEL_STEPS
    return _FIRST_STEPS + cepstrum_steps + _LAST_STEPS
