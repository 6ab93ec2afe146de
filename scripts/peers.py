"""Third-party speaker recognition systems, used as their documentation recommends, as baselines."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vqlive import read_audio
from vqlive.audio.directories import list_audio_files
from vqlive.evaluation.corpus import Corpus
from vqlive.results import Result, SpeakerIndex
from vqlive.units import Floats

# Maps samples to an embedding of length 1.
EmbeddingFunction = Callable[[Floats], Floats]

_SPEAKER_COMPONENT_COUNT = 32
_BACKGROUND_COMPONENT_COUNT = 64
_BACKGROUND_FILE_STRIDE = 4
_BACKGROUND_FRAME_STRIDE = 5


class PeerSystem:
    """An `IdentificationSystem` that ranks the speakers, but makes no open-set decision."""

    def __init__(
        self,
        corpus: Corpus,
        train_model: Callable[[Floats], Any],
        extract_features: Callable[[Floats], Any],
        compute_distance: Callable[[Any, Any], float],
    ) -> None:
        """`compute_distance` takes a result of `train_model` and one of `extract_features`."""
        names = corpus.speaker_names
        self._speaker_index = SpeakerIndex(tuple(range(1, len(names) + 1)), tuple(names))
        self._models_by_fold = [
            [train_model(np.concatenate(fold.enrollments[name])) for name in names]
            for fold in corpus.folds
        ]
        self._extract_features = extract_features
        self._compute_distance = compute_distance

    def score_segment(
        self, samples: Floats, fold_indices: Sequence[int], speaker: str | None
    ) -> list[Result]:
        """Return a result for each fold. All speakers form one group, so `speaker` is unused."""
        features = self._extract_features(samples)
        results = []
        for fold_index in fold_indices:
            models = self._models_by_fold[fold_index]
            distances = np.array([self._compute_distance(model, features) for model in models])
            results.append(
                Result(0, "unknown", speaker_index=self._speaker_index, distortions=distances)
            )
        return results


@cache
def _load_resemblyzer():
    import torch

    with warnings.catch_warnings(action="ignore"):
        from resemblyzer import VoiceEncoder
    torch.set_num_threads(1)
    return VoiceEncoder("cpu", verbose=False)


def embed_with_resemblyzer(samples: Floats) -> Floats:
    encoder = _load_resemblyzer()  # first, because it suppresses the warnings of the import
    from resemblyzer import preprocess_wav

    trimmed_samples = preprocess_wav(samples)
    return encoder.embed_utterance(trimmed_samples if len(trimmed_samples) else samples)


def create_cosine_system(corpus: Corpus, embed_audio: EmbeddingFunction) -> PeerSystem:
    def compute_cosine_distance(enrollment_embedding: Floats, test_embedding: Floats) -> float:
        return 1 - float(enrollment_embedding @ test_embedding)

    return PeerSystem(corpus, embed_audio, embed_audio, compute_cosine_distance)


class _GmmFeatures(NamedTuple):
    frames: np.ndarray
    background_log_likelihood: float


def create_gmm_system(corpus: Corpus, background_directory: Path) -> PeerSystem:
    """Return diagonal Gaussian mixtures over 20 MFCCs, scored against a background mixture."""
    from python_speech_features import mfcc
    from sklearn.mixture import GaussianMixture

    def compute_mfccs(samples: Floats) -> np.ndarray:
        return mfcc(samples, numcep=21, nfilt=40)[:, 1:]

    def fit_mixture(frames: np.ndarray, component_count: int) -> GaussianMixture:
        mixture = GaussianMixture(
            component_count, covariance_type="diag", reg_covar=1e-3, random_state=0
        )
        return mixture.fit(frames)

    background_frames = [
        compute_mfccs(read_audio(path))[::_BACKGROUND_FRAME_STRIDE]
        for path in list_audio_files(background_directory)[::_BACKGROUND_FILE_STRIDE]
    ]
    background_model = fit_mixture(np.concatenate(background_frames), _BACKGROUND_COMPONENT_COUNT)

    def train_model(samples: Floats) -> GaussianMixture:
        return fit_mixture(compute_mfccs(samples), _SPEAKER_COMPONENT_COUNT)

    def extract_features(samples: Floats) -> _GmmFeatures:
        frames = compute_mfccs(samples)
        return _GmmFeatures(frames, background_model.score(frames))

    def compute_distance(model: GaussianMixture, features: _GmmFeatures) -> float:
        return features.background_log_likelihood - model.score(features.frames)

    return PeerSystem(corpus, train_model, extract_features, compute_distance)
