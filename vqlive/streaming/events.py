"""The events that a session publishes. Subscribers run on its worker thread, and must not block."""

from collections.abc import Mapping
from dataclasses import dataclass

from vqlive.config import Tuning
from vqlive.diarization.annotation import Annotation
from vqlive.diarization.labels import Label
from vqlive.results import Result, SpeakerIndex
from vqlive.units import Floats


@dataclass(frozen=True, eq=False)
class AudioReceived:
    samples: Floats


@dataclass(frozen=True)
class UpdatesComputed:
    """One update for each chunk from `first_index`.

    They replace any earlier updates of those chunks, as after a change of preset.
    """

    first_index: int
    updates: list[Result]
    merges: dict[int, int]  # from the id of each merged cluster to the id that replaces it


@dataclass(frozen=True)
class ClustersRelabeled:
    """The online clusters' labels after a change of speakers, settings or constraints."""

    label_by_cluster_id: dict[int, Label]
    aliases: Mapping[int, int]  # see `OnlineClusters`


@dataclass(frozen=True)
class AnnotationChanged:
    annotation: Annotation


@dataclass(frozen=True)
class Configured:
    """New speakers or settings apply from now on."""

    speaker_index: SpeakerIndex
    tuning: Tuning
    is_rescaled: bool  # whether earlier scores cannot be compared with later ones


@dataclass(frozen=True)
class SessionReset:
    """All earlier updates are discarded."""

    speaker_index: SpeakerIndex


@dataclass(frozen=True)
class WarningChanged:
    message: str  # empty once the problem is gone


@dataclass(frozen=True)
class Finished:
    """The source has ended, and all of its audio has been analyzed."""


@dataclass(frozen=True)
class Failed:
    error: Exception


Event = (
    AudioReceived
    | UpdatesComputed
    | ClustersRelabeled
    | AnnotationChanged
    | Configured
    | SessionReset
    | WarningChanged
    | Finished
    | Failed
)
