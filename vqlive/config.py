"""Immutable, validated settings. This module imports no heavy library, so `--help` can load it."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, get_args

from vqlive.errors import SettingsError, validate_type

Measure = Literal["euclidean", "squared", "weighted"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
PresetName = Literal["robust", "neural", "paper-mfcc", "paper-lpcc"]
PRESET_NAMES: tuple[PresetName, ...] = get_args(PresetName)
EXPERIMENTS = ("filters", "codebooks", "deltas", "noise", "certainty", "lengths", "confusion")

MAX_CODEBOOK_SIZE = 4096
MAX_WINDOW_S = 60.0
MAX_SPEAKER_COUNT = 1000


def validate_range(name: str, value: float, minimum: float, maximum: float) -> None:
    """Raise `SettingsError` unless `value` is a number from `minimum` to `maximum`, inclusive."""
    validate_type(name, value, Real, "a number")
    if not minimum <= value <= maximum:
        raise SettingsError(f"{name} must be between {minimum:g} and {maximum:g}, not {value:g}")


def _validate_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    validate_type(name, value, str, "a string")
    if value not in choices:
        raise SettingsError(f'{name} must be one of {", ".join(choices)}, not "{value}"')


@dataclass(frozen=True)
class Classic:
    """The parameters of the "paper-mfcc" and "paper-lpcc" presets. The defaults are the paper's.

    Attributes:
        frame_samples: The frame length, in samples at 16 kHz.
        hop_samples: The distance between the starts of consecutive frames.
        filters: The number of mel filters. Only "paper-mfcc" uses it.
        coefficients: The number of cepstral coefficients, from c1.
        lp_order: The order of the linear predictor. Only "paper-lpcc" uses it.
        deltas: Whether to append delta coefficients to each frame.
        codebook_size: The number of codewords for each speaker.
        seed: The random seed of k-means.

    Raises:
        SettingsError: If a value has the wrong type or is out of range.
    """

    frame_samples: int = 256
    hop_samples: int = 128
    filters: int = 29
    coefficients: int = 12
    lp_order: int = 12
    deltas: bool = False
    codebook_size: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            validate_type(name, value, Integral, "an integer")
        if self.deltas not in (False, True):
            raise SettingsError(f"deltas must be True or False, not {self.deltas}")
        validate_range("frame_samples", self.frame_samples, 32, 4096)
        validate_range("hop_samples", self.hop_samples, 8, self.frame_samples)
        validate_range("filters", self.filters, 2, 512)
        validate_range("coefficients", self.coefficients, 1, 256)
        validate_range("lp_order", self.lp_order, 1, min(128, self.frame_samples - 1))
        validate_range("codebook size", self.codebook_size, 1, MAX_CODEBOOK_SIZE)
        validate_range("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True)
class Preset:
    """Selects the features that are extracted and the model that is stored for each speaker.

    Attributes:
        name: "robust", "neural", "paper-mfcc" or "paper-lpcc".
        classic: The parameters of "paper-mfcc" and "paper-lpcc". Other presets need the defaults.

    Raises:
        SettingsError: If `name` is unknown, or `classic` is invalid for it.

    Example:
        vqlive.Preset("paper-lpcc", vqlive.Classic(codebook_size=64, deltas=True))
    """

    name: PresetName
    classic: Classic = Classic()

    def __post_init__(self) -> None:
        _validate_choice("preset name", self.name, PRESET_NAMES)
        validate_type("classic", self.classic, Classic, "a Classic")
        classic = self.classic
        if not self.is_classic and classic != Classic():
            raise SettingsError(
                f"the {self.name} preset is calibrated for fixed frame and codebook parameters; "
                "to set them, use the preset paper-mfcc or paper-lpcc"
            )
        if self.name == "paper-mfcc":
            validate_range("filters", classic.filters, 2, classic.frame_samples // 2)
            validate_range("coefficients", classic.coefficients, 1, classic.filters - 1)

    @property
    def is_classic(self) -> bool:
        """Whether the preset is "paper-mfcc" or "paper-lpcc"."""
        return self.name.startswith("paper")

    def changed(self, **parameters: Any) -> "Preset":
        """Return a copy in which `parameters` replace those fields of `classic`."""
        return replace(self, classic=replace(self.classic, **parameters))


@dataclass(frozen=True)
class Tuning:
    """The parameters that turn scores into decisions. Changing them needs no retraining.

    Attributes:
        window_s: With the paper presets, the maximum duration of speech that a live decision
            uses. With the others, the duration of the current turn that must match a speaker
            for that name to be shown. Infinity treats all speech since the last reset as one
            speaker's.
        strictness: From 0 to 1. A higher value gives fewer false accepts and more false rejects.
            It has no effect on the paper presets, which are uncalibrated.
        measure: The distortion measure: "euclidean", "squared" or "weighted".
        threshold: The paper presets identify the nearest speaker, unless that speaker's score
            exceeds this value.
        num_speakers: The exact number of speakers in a recording. Live updates treat it as a
            maximum.
        max_speakers: The maximum number of speakers.
        closed_set: Whether every speaker is enrolled, so that all speech is assigned to the most
            likely enrolled speaker.

    Raises:
        SettingsError: If a value has the wrong type or is out of range.
    """

    window_s: float = 2.0
    strictness: float = 0.5
    measure: Measure = "euclidean"
    threshold: float | None = None
    num_speakers: int | None = None
    max_speakers: int | None = None
    closed_set: bool = False

    def __post_init__(self) -> None:
        validate_type("window_s", self.window_s, Real, "a number")
        if self.window_s != math.inf:
            validate_range("window_s", self.window_s, 0.5, MAX_WINDOW_S)
        validate_range("strictness", self.strictness, 0, 1)
        _validate_choice("measure", self.measure, MEASURES)
        validate_type("threshold", self.threshold, Real | None, "a number")
        if self.threshold is not None and not 0 < self.threshold < math.inf:
            raise SettingsError(f"threshold must be finite and above 0, not {self.threshold:g}")
        validate_type("closed_set", self.closed_set, bool, "True or False")
        self._validate_speaker_counts()

    def _validate_speaker_counts(self) -> None:
        for name in ("num_speakers", "max_speakers"):
            speaker_count = getattr(self, name)
            if speaker_count is not None:
                validate_type(name, speaker_count, Integral, "an integer")
                validate_range(name, speaker_count, 1, MAX_SPEAKER_COUNT)
        if self.num_speakers and self.max_speakers and self.num_speakers > self.max_speakers:
            raise SettingsError(
                f"num_speakers, {self.num_speakers}, exceeds max_speakers, {self.max_speakers}"
            )

    @property
    def speaker_limit(self) -> float:
        """The maximum number of speakers that the settings allow, which may be infinite."""
        return self.num_speakers or self.max_speakers or math.inf
