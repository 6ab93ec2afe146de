"""A pretrained ONNX speaker encoder, in sherpa-onnx's export format."""

import hashlib
import re
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from vqlive.errors import ErrorHint, ModelError
from vqlive.features.framing import Framer
from vqlive.features.spectra import compute_magnitudes, create_mel_filters
from vqlive.models.loading import describe_error, open_session
from vqlive.units import RATE_HZ, Floats, compute_rms, normalize_vectors

_FRAME_SAMPLES = 400
_HOP_SAMPLES = 160
_FFT_SAMPLES = 512
_BAND_COUNT = 80
_MIN_FREQUENCY_HZ = 20.0
_PREEMPHASIS = np.float32(0.97)
_POVEY_WINDOW = (np.hanning(_FRAME_SAMPLES) ** 0.85).astype(np.float32)
# Kaldi's energy floor is absolute, so the audio is first normalized to this level.
_NORMALIZED_RMS = 0.1
_INT16_FULL_SCALE = 32768

# Matches a serialized AveragePool node that has count_include_pad=1 and no padding. Up to version
# 1.26 at least, onnxruntime then divides a short last window by the full kernel length, so the
# attribute is set to 0 before the model is loaded.
_UNPADDED_POOL_PATTERN = re.compile(
    rb"(\x11count_include_pad\x18)\x01(.{0,40}?\x04pads@\0@\0\xa0)", re.DOTALL
)
_UNPADDED_POOL_REPLACEMENT = b"\\1\0\\2"


def compute_kaldi_filterbank(samples: Floats) -> Floats:
    """Return Kaldi's log mel filterbank, with its defaults and no dither, of shape (frames, 80)."""
    frames = Framer(_FRAME_SAMPLES, _HOP_SAMPLES).push(samples)
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames[:, 1:] -= _PREEMPHASIS * frames[:, :-1]  # the window zeroes the first sample
    powers = np.square(compute_magnitudes(frames * _POVEY_WINDOW, _FFT_SAMPLES) * _FFT_SAMPLES)
    band_powers = powers @ create_mel_filters(_FFT_SAMPLES, _BAND_COUNT, _MIN_FREQUENCY_HZ)
    return np.log(np.maximum(band_powers, np.finfo(np.float32).eps), out=band_powers)


class Encoder:
    """Maps a segment of speech to a speaker embedding.

    Raises:
        ModelError: If `path` is not a usable speaker encoder.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            model_bytes = _UNPADDED_POOL_PATTERN.sub(_UNPADDED_POOL_REPLACEMENT, path.read_bytes())
            self._session = open_session(model_bytes)
            metadata = self._session.get_modelmeta().custom_metadata_map
            full_scale = _INT16_FULL_SCALE if metadata.get("normalize_samples") == "0" else 1
            self._input_rms = _NORMALIZED_RMS * full_scale
            self._has_mean_normalization = metadata.get("feature_normalize_type") != ""
            self._validate_input(int(metadata.get("sample_rate", RATE_HZ)))
            self._input_name = self._session.get_inputs()[0].name
            self._validate_output()
        except ModelError:
            raise
        except Exception as error:  # onnxruntime's exceptions share no base class
            cause = describe_error(error)
            raise ModelError(f"{path}: not a usable ONNX speaker encoder ({cause})") from error

    def embed(self, samples: Floats) -> Floats:
        """Return the unit-length embedding of `samples`, of shape (dimensions,)."""
        gain = np.float32(self._input_rms / max(compute_rms(samples), 1e-12))
        log_bands = compute_kaldi_filterbank(samples * gain)
        if self._has_mean_normalization:
            log_bands -= log_bands.mean(axis=0)
        embeddings: Floats = self._session.run(None, {self._input_name: log_bands[None]})[0]
        return normalize_vectors(embeddings[0])

    @cached_property
    def signature(self) -> Floats:
        """The embedding of a fixed frequency sweep. It is equal for all exports of one network."""
        time_s = np.arange(RATE_HZ // 2) / RATE_HZ
        sawtooth = (100 * time_s + 130 * time_s**2 + 0.123) % 1 - 0.5
        envelope = 1.1 + np.sin(25 * time_s)
        return self.embed((sawtooth * envelope).astype(np.float32))

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def matches_signature(self, expected_prefix: list[float]) -> bool:
        """Return whether `signature` starts with approximately the values in `expected_prefix`."""
        prefix = self.signature[: len(expected_prefix)]
        if len(prefix) != len(expected_prefix):
            return False
        return np.allclose(prefix, expected_prefix, atol=5e-3)

    def _validate_input(self, rate_hz: int) -> None:
        shapes = [model_input.shape for model_input in self._session.get_inputs()]
        if len(shapes) != 1 or len(shapes[0]) != 3 or shapes[0][2] != _BAND_COUNT:
            raise ValueError(
                f"expected one input of shape (batch, frames, {_BAND_COUNT}), got shapes {shapes}"
            )
        if rate_hz != RATE_HZ:
            raise ValueError(f"its sample rate is {rate_hz} Hz, and must be {RATE_HZ} Hz")
        frame_count = shapes[0][1]
        if isinstance(frame_count, int):
            raise ValueError(f"its input is fixed at {frame_count} frames, and must be dynamic")

    def _validate_output(self) -> None:
        if self.signature.ndim != 1 or not np.linalg.norm(self.signature) > 0.5:
            raise ValueError("its output must be one finite, nonzero vector for each input segment")


def load_encoder(path: Path) -> Encoder:
    """Return the encoder at `path`, cached until the file's modification time or size changes.

    Raises:
        ModelError: If the file is missing, or is not a usable speaker encoder.
    """
    if not path.is_file():
        raise ModelError("the neural preset needs a speaker encoder", ErrorHint.DOWNLOAD_ENCODER)
    file_status = path.stat()
    return _load_cached_encoder(path, file_status.st_mtime_ns, file_status.st_size)


@lru_cache(maxsize=1)
def _load_cached_encoder(path: Path, _modified_ns: int, _size_bytes: int) -> Encoder:
    """Load `path`. The other parameters only extend the cache key."""
    return Encoder(path)
