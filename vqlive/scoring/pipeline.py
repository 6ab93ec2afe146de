"""Assembles each preset from its front end, its codebook trainer and its calibration."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache, partial

import numpy as np

from vqlive.audio.augmentation import limit_to_narrowband
from vqlive.audio.buffers import SpooledBuffer
from vqlive.config import Preset, PresetName
from vqlive.errors import validate_type
from vqlive.features.bands import BandExtractor
from vqlive.features.classic import ClassicExtractor
from vqlive.models.encoder import Encoder, load_encoder
from vqlive.models.loading import Manifest, load_manifest
from vqlive.models.network import Network, load_builtin_network
from vqlive.models.segmentation import SegmentationModel
from vqlive.scoring.calibration import Calibration
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.codebooks import AdaptationTrainer, CodebookTrainer, KMeansTrainer
from vqlive.scoring.front_end import ClassicFrontEnd, FrontEnd, NetworkFrontEnd
from vqlive.scoring.statistics import Statistics, select_encoder_windows
from vqlive.system.paths import get_encoder_path, get_segmentation_path
from vqlive.units import Floats

# Increment these when training changes, to invalidate the cached speaker models.
_PAPER_MODEL_VERSION = 3
_CALIBRATED_MODEL_VERSION = 4

_MAX_NARROWBAND_COPY_S = 60


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The components that one preset uses to extract features and to train speaker models."""

    preset: Preset
    create_extractor: Callable[[], ClassicExtractor | BandExtractor]  # computes only cepstra
    create_front_end: Callable[..., FrontEnd]  # optionally takes the index of the first chunk
    codebook_trainer: CodebookTrainer
    min_enrollment_speech_s: float
    fingerprint: str  # changes whenever the same recordings would give another speaker model
    calibration: Calibration | None = None  # the paper presets use raw distortions
    delay_chunks: int = 0  # of the front end
    network_size: int = 0  # the dimensions of the built-in network's embedding
    encoder_size: int = 0  # the dimensions of the pretrained encoder's embedding
    has_uncalibrated_encoder: bool = False
    segmentation: SegmentationModel | None = None  # for offline diarization under `neural`

    def analyze(self, samples: Floats) -> ChunkFeatures:
        """Analyze a whole recording, which must not be empty."""
        chunks = ChunkFeatures.concatenate(list(self.create_front_end().push(samples, last=True)))
        return chunks[self.delay_chunks :]

    def analyze_buffer(self, audio: SpooledBuffer) -> ChunkFeatures:
        """Return the chunks that enrollment uses. They read their samples from `audio`."""
        return ChunkFeatures.concatenate(
            [
                chunks[(chunks.frame_counts > 0) | (chunks.speech_s > 0)].drop_audio(audio)
                for chunks in self.create_front_end().run(audio.iter_blocks())
            ]
        )

    def train_model(self, recordings: Sequence[ChunkFeatures]) -> Floats:
        """Return a speaker's model as one vector for storage, which `unpack_models` parses."""
        frames = [recording.frames for recording in recordings]
        if not self.calibration:
            return self.codebook_trainer.train(np.concatenate(frames))
        # Telephone speech falls in cells of its own, so adapting those does not harm the others.
        frames += map(self._extract_narrowband_frames, recordings)
        total = Statistics.concatenate(
            [Statistics.from_chunks(recording, self.encoder_size).sum() for recording in recordings]
        ).sum()
        total = total.add_encodings(select_encoder_windows(recordings))
        return np.concatenate(
            (
                self.codebook_trainer.train(np.concatenate(frames)),
                total.network_s,
                total.network_sums[0],
                total.encoder_s,
                total.encoder_sums[0],
            )
        )

    def unpack_models(self, models: Sequence[Floats]) -> tuple[Floats, Statistics]:
        """Return the codebook parameters and the embedding statistics, a row for each model."""
        sizes = [self.codebook_trainer.parameter_count, 1, self.network_size, 1, self.encoder_size]
        table = np.zeros((len(models), sum(sizes)), np.float32)
        for row, model in zip(table, models, strict=True):
            row[: len(model)] = model
        parameters, network_s, network_sums, encoder_s, encoder_sums = np.split(
            table, np.cumsum(sizes[:-1]), axis=1
        )
        statistics = Statistics(
            speech_s=network_s[:, 0],
            network_s=network_s[:, 0],
            network_sums=network_sums,
            encoder_s=encoder_s[:, 0],
            encoder_sums=encoder_sums,
            frame_counts=np.zeros(len(models), np.float32),
            costs=table[:, :0],
        )
        return parameters, statistics.apply(np.copy)

    def _extract_narrowband_frames(self, recording: ChunkFeatures) -> Floats:
        """Return every third frame of a narrowband (8 kHz) copy of the recording's speech."""
        is_within_limit = np.cumsum(recording.speech_s) < _MAX_NARROWBAND_COPY_S
        speech = recording[(recording.speech_s > 0) & is_within_limit]
        return self.create_extractor().push(limit_to_narrowband(speech.get_samples()))[::3]


def get_default_preset() -> PresetName:
    return "neural" if get_encoder_path().exists() else "robust"


def load_pipeline(preset: Preset | str | None = None) -> Pipeline:
    """Return the pipeline of `preset`, or of the default preset if it is None."""
    validate_type("a preset", preset, Preset | str | None, "a name or a Preset")
    if not isinstance(preset, Preset):
        preset = Preset(get_default_preset() if preset is None else preset)  # type: ignore[arg-type]
    if preset.is_classic:
        return _create_paper_pipeline(preset)
    if preset.name == "robust":
        return load_calibrated_pipeline()
    segmentation_path = get_segmentation_path()
    segmentation = SegmentationModel(segmentation_path) if segmentation_path.exists() else None
    return load_calibrated_pipeline(load_encoder(get_encoder_path()), segmentation)


def get_checking_pipeline(pipeline: Pipeline) -> Pipeline:
    """Return `pipeline` if it is calibrated, as enrollment checks require, or else `robust`."""
    return pipeline if pipeline.calibration else load_calibrated_pipeline()


def load_calibrated_pipeline(
    encoder: Encoder | None = None, segmentation: SegmentationModel | None = None
) -> Pipeline:
    """Return `robust`, or `neural` if there is an `encoder`."""
    if not encoder:
        return _load_robust_pipeline()
    manifest = load_manifest("campplus")
    calibration = Calibration.from_manifest(manifest)
    if segmentation:
        offline = replace(calibration.offline, **manifest["offline_with_segmentation"])
        calibration = replace(calibration, offline=offline)
    return replace(
        create_calibrated_pipeline(load_builtin_network(), load_manifest("small"), encoder),
        calibration=calibration,
        segmentation=segmentation,
        has_uncalibrated_encoder=not encoder.matches_signature(manifest["signature"]),
    )


@cache
def _load_robust_pipeline() -> Pipeline:
    return create_calibrated_pipeline(load_builtin_network(), load_manifest("small"))


def _create_paper_pipeline(preset: Preset) -> Pipeline:
    return Pipeline(
        preset,
        partial(ClassicExtractor, preset),
        partial(ClassicFrontEnd, preset),
        KMeansTrainer(preset.classic),
        min_enrollment_speech_s=1.0,
        fingerprint=" ".join(
            map(str, (_PAPER_MODEL_VERSION, preset.name, *astuple(preset.classic)))
        ),
    )


def create_calibrated_pipeline(
    network: Network, manifest: Manifest, encoder: Encoder | None = None
) -> Pipeline:
    """Assemble a pipeline from `network` and its `manifest`, which contains the calibration."""
    background = np.array(manifest["background"], np.float32)
    model_inputs = [
        manifest["sha256"],
        manifest["speech_onset_probability"],
        encoder and encoder.sha256,
    ]
    digest = hashlib.sha256(json.dumps(model_inputs).encode())
    digest.update(background.tobytes() + network.cepstral_basis.tobytes())
    name: PresetName = "neural" if encoder else "robust"
    return Pipeline(
        Preset(name),
        partial(BandExtractor, network.cepstral_basis),
        partial(NetworkFrontEnd, network, encoder),
        AdaptationTrainer(background, manifest["relevance_frames"]),
        min_enrollment_speech_s=4.0,
        fingerprint=f"{_CALIBRATED_MODEL_VERSION} {name} {digest.hexdigest()[:32]}",
        calibration=Calibration.from_manifest(manifest),
        delay_chunks=NetworkFrontEnd.delay_chunks,
        network_size=network.embedding_size,
        encoder_size=len(encoder.signature) if encoder else 0,
    )
