"""Acoustic conditions that degrade test audio: noise, reverberation, gain and bandwidth."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vqlive.audio.augmentation import add_noise, apply_band_pass, convolve, limit_to_narrowband
from vqlive.audio.files import read_audio
from vqlive.units import Floats

_PRE_PEAK_SAMPLES = 8
_MICROPHONE_BAND_HZ = (200, 5000)
_INT16_SCALE = 32768


@dataclass(frozen=True)
class Condition:
    name: str
    apply: Callable[[Floats], Floats]  # preserves the sample count


CLEAN = Condition("clean", lambda samples: samples)
NARROWBAND = Condition("8 kHz", limit_to_narrowband)


def read_impulse_response(path: Path) -> Floats:
    """Return the response from just before its peak, so that convolving with it adds no delay."""
    response = read_audio(path)
    peak_index = int(np.abs(response).argmax())
    return response[max(0, peak_index - _PRE_PEAK_SAMPLES) :]


def create_noise_condition(noise_path: Path, snr_db: float) -> Condition:
    noise = read_audio(noise_path)
    return Condition(noise_path.stem, lambda samples: add_noise(samples, noise, snr_db=snr_db))


def create_room_condition(impulse_response_path: Path) -> Condition:
    """Return a measured room, followed by a band-pass filter that simulates another microphone."""
    response = read_impulse_response(impulse_response_path)

    def apply_room(samples: Floats) -> Floats:
        return apply_band_pass(convolve(samples, response), _MICROPHONE_BAND_HZ, order=2)

    return Condition(impulse_response_path.stem, apply_room)


def create_gain_condition(gain_db: float) -> Condition:
    """Return a gain, followed by a sound card's quantization and clipping to 16 bits."""

    def apply_gain(samples: Floats) -> Floats:
        quantized = np.rint(samples * 10 ** (gain_db / 20) * _INT16_SCALE)
        clipped = np.clip(quantized, -_INT16_SCALE, _INT16_SCALE - 1)
        return np.asarray(clipped / _INT16_SCALE, np.float32)

    return Condition(f"{gain_db:+g} dB", apply_gain)
