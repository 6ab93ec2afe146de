"""The fitted parameters of `robust` and `neural`. `scripts/fit_model.py` writes them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqlive.config import Measure
from vqlive.models.loading import Manifest
from vqlive.scoring.plda import FusedPlda, Plda
from vqlive.units import Floats

_TYPICAL_NONTARGET_LLR = -5
_LLR_PER_DISTORTION = 16
_MAX_TANH = 1 - 1e-7


@dataclass(frozen=True)
class Thresholds:
    """Decision thresholds, as natural log-likelihood ratios (LLRs)."""

    identification_llr: float  # to identify, with few speakers enrolled and default strictness
    verification_llr: float  # to accept a claimed identity
    second_speaker_llr: float  # below this, a cluster is certainly not the main speaker's
    wrong_speaker_llr: float  # below this, a recording is certainly not an enrolled speaker's


@dataclass(frozen=True)
class EnrollmentFusion:
    """Weights that combine the embeddings' LLRs with `SpeakerScores.cepstral_gains`.

    There is one set for speech from the enrollment's recording session, and one for other speech.
    """

    other_session_cepstral_weight: float
    same_session_cepstral_weight: float
    same_session_scale: float  # of the within-recording model's LLR
    same_session_offset: float


@dataclass(frozen=True)
class OnlineParameters:
    """The parameters of online diarization."""

    acoustic_scale: float  # multiplies a chunk's LLRs, which are correlated with its neighbors'
    encoder_scale: float  # the acoustic scale of an encoder window's LLRs
    cepstral_precision: float  # the inverse variance of a chunk's cepstral gain
    switch_probability: float  # of a speaker change between consecutive chunks of speech
    pause_switch_probability: float  # of a speaker change across a pause
    new_speaker_probability: float  # that a change is to a speaker who has no cluster
    new_speaker_llr: float  # per chunk, added to the emission score of states with no cluster
    min_posterior: float  # for a cluster to be reported
    # For a cluster's speaker to be reported, the current turn's LLR for that speaker must exceed
    # its mean LLR for the other speakers by this margin.
    min_turn_margin_llr: float
    turn_fraction: float  # this fraction of the cluster's own LLR is added to that minimum margin
    merge_llr: float  # above this, two clusters are one speaker
    split_llr: float  # below this, two parts of a cluster are two speakers
    enrollment_s: float  # the maximum duration that enrollment adds to an identified cluster
    min_guest_evidence: float  # seconds of speech times the LLR's distance below `merge_llr`


@dataclass(frozen=True)
class OfflineParameters:
    """The parameters of offline diarization."""

    segment_scale: float  # the acoustic scale of a segment's LLRs
    chunk_scale: float  # the acoustic scale of a chunk's LLRs, in resegmentation
    encoder_scale: float  # the acoustic scale of a chunk's part of its segment's encoder embedding
    merge_llr: float  # above this, two clusters are one speaker
    size_weight: float  # in a merge score, of the smaller cluster's negated log duration
    size_ratio_weight: float  # in a merge score, of the log ratio of the two clusters' durations
    max_pause_s: float  # within one turn
    min_overlap_probability: float  # for a second speaker to be reported


@dataclass(frozen=True)
class Calibration:
    within_recording: FusedPlda  # for two parts of one recording
    across_recordings: FusedPlda  # for speech against enrollment recordings
    enrollment: EnrollmentFusion
    measure_scales: dict[Measure, float]  # of each measure's cepstral gains, to match "euclidean"
    max_cluster_s: float  # see `SessionModel.compare_clusters`
    cohort_weight: float  # of the other scores in a session, in normalizing a cosine
    thresholds: Thresholds
    online: OnlineParameters
    offline: OfflineParameters

    @classmethod
    def from_manifest(cls, manifest: Manifest) -> "Calibration":
        values = manifest["calibration"]
        return cls(
            within_recording=_parse_fused_plda(values["within_recording"]),
            across_recordings=_parse_fused_plda(values["across_recordings"]),
            enrollment=EnrollmentFusion(**values["enrollment"]),
            measure_scales=values["measure_scales"],
            max_cluster_s=values["max_cluster_s"],
            cohort_weight=values["cohort_weight"],
            thresholds=Thresholds(**values["thresholds"]),
            online=OnlineParameters(**values["online"]),
            offline=OfflineParameters(**values["offline"]),
        )


def _parse_fused_plda(values: dict[str, Any]) -> FusedPlda:
    encoder = Plda(**values["encoder"]) if values["encoder"] else None
    return FusedPlda(Plda(**values["network"]), encoder, values["redundancy"])


def convert_to_llr(distortion: float) -> float:
    """Invert `convert_to_distortion`."""
    tanh = min(max(1 - distortion, -_MAX_TANH), _MAX_TANH)
    return _TYPICAL_NONTARGET_LLR + _LLR_PER_DISTORTION * math.atanh(tanh)


def convert_to_distortion(llrs: Floats | float) -> Floats:
    """Map LLRs to the reported scores: 0 to 2, lower for closer, and about 1 for a nontarget."""
    return 1 - np.tanh(
        (np.asarray(llrs, np.float32) - _TYPICAL_NONTARGET_LLR) / _LLR_PER_DISTORTION
    )
