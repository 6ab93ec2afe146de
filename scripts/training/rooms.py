"""Measured and synthetic room impulse responses, from several speaker positions per room."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
from scipy.io import loadmat

from vqlive.audio.augmentation import synthesize_impulse_response
from vqlive.units import RATE_HZ, Floats, to_samples

POSITION_COUNT = 6
RESPONSE_SAMPLES = to_samples(0.7)
_AIR_RATE_HZ = 48_000
_PRE_PEAK_SAMPLES = 16


def _normalize_response(response: Floats) -> Floats:
    response = np.pad(response, (0, RESPONSE_SAMPLES))[:RESPONSE_SAMPLES]
    return response / np.linalg.norm(response)


def read_measured_rooms(air_directory: Path, variant_count: int = 8) -> Floats:
    """Read the Aachen Impulse Response database, as (rooms, POSITION_COUNT, RESPONSE_SAMPLES).

    Each measured room appears `variant_count` times, with a random choice of its positions.
    """
    rng = np.random.default_rng(0)
    responses = defaultdict(list)
    for path in sorted(air_directory.glob("air_*.mat")):
        room = re.match(r"air_(?:binaural|phone)_(?:BT_)?([a-z]+)", path.name)[1]
        response = soxr.resample(loadmat(path)["h_air"].ravel(), _AIR_RATE_HZ, RATE_HZ)
        onset = np.argmax(np.abs(response) > 0.3 * np.abs(response).max())
        responses[room].append(_normalize_response(response[max(0, onset - _PRE_PEAK_SAMPLES) :]))
    rooms = [
        rng.choice(positions, POSITION_COUNT)
        for positions in responses.values()
        for _ in range(variant_count)
    ]
    return np.array(rooms, np.float32)


def synthesize_rooms(rng: np.random.Generator, room_count: int) -> Floats:
    """Return (room_count, POSITION_COUNT, RESPONSE_SAMPLES), from close-talking to far-field."""
    rooms = np.empty((room_count, POSITION_COUNT, RESPONSE_SAMPLES), np.float32)
    for room in rooms:
        decay_s = rng.uniform(0.15, 0.85)
        direct_db = rng.uniform(-9, 11)
        for position in range(POSITION_COUNT):
            response = synthesize_impulse_response(
                rng, decay_s=decay_s, direct_db=direct_db + rng.uniform(-3, 3)
            )
            room[position] = _normalize_response(response)
    return rooms
