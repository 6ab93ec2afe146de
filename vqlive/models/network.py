"""The built-in speaker network: a streaming ONNX model whose state the caller stores."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vqlive.errors import ModelError
from vqlive.features.bands import HOP_SAMPLES
from vqlive.models.loading import Manifest, load_manifest, open_session
from vqlive.system.paths import get_resource_path
from vqlive.units import RATE_HZ, Floats

FRAMES_PER_STEP = 4
STEP_S = FRAMES_PER_STEP * HOP_SAMPLES / RATE_HZ
# A step's outputs describe the audio this many steps earlier, which gives some right context.
DELAY_STEPS = 2


class NetworkOutputs(NamedTuple):
    embeddings: Floats  # (steps, dimensions), scaled by `weights`
    weights: Floats  # (steps,), from 0 to 1: the confidence in each step's embedding
    speaker_count_posteriors: Floats  # (steps, 3): for 0, 1, and 2 or more active speakers
    next_state: Floats


class Network:
    """A causal network: a step's outputs depend only on its own frames and on the state."""

    def __init__(self, path: Path, manifest: Manifest) -> None:
        model_bytes = path.read_bytes()
        if hashlib.sha256(model_bytes).hexdigest() != manifest["sha256"]:
            raise ModelError(f"{path}: its SHA-256 differs from its manifest's; reinstall vqlive")
        self._session = open_session(model_bytes)
        self.embedding_size: int = self._session.get_outputs()[0].shape[1]
        self.speech_onset_probability: float = manifest["speech_onset_probability"]
        self.cepstral_basis: Floats = np.array(manifest["cepstral_basis"], np.float32)

    def create_state(self) -> Floats:
        """Return the state at the start of a stream."""
        return np.zeros(self._session.get_inputs()[1].shape, np.float32)

    def run(self, band_powers: Floats, state: Floats) -> NetworkOutputs:
        """Process `band_powers`, of shape (FRAMES_PER_STEP * steps, bands), from `state`."""
        inputs = {"band_powers": band_powers, "state": state}
        return NetworkOutputs(*self._session.run(NetworkOutputs._fields, inputs))


@cache
def load_builtin_network() -> Network:
    return Network(get_resource_path("models/small.onnx"), load_manifest("small"))
