"""Playback: a playhead that advances in real time, and a player that is synchronized to it."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soxr

from vqlive.audio.devices import create_output_stream, query_output_rate_hz, start_stream
from vqlive.errors import DeviceError
from vqlive.units import RATE_HZ, Floats

_MAX_AUDIBLE_SPEED = 4.0
_BLOCK_S = 0.04
_OUTPUT_LATENCY_S = 0.1
_MAX_DRIFT_S = 0.2
_POLL_INTERVAL_S = 0.02
_RETRY_INTERVAL_S = 2


class _PlayheadState(NamedTuple):
    position_s: float
    set_time_s: float  # the value of `time.monotonic` at `position_s`
    speed: float


class Playhead:
    """A playback position that advances at `speed` times real time. A speed of 0 is paused."""

    def __init__(self, speed: float = 1.0) -> None:
        # One immutable record, so that another thread never reads a partial update.
        self._state = _PlayheadState(0.0, time.monotonic(), speed)

    @property
    def speed(self) -> float:
        return self._state.speed

    @property
    def position_s(self) -> float:
        state = self._state
        return state.position_s + (time.monotonic() - state.set_time_s) * state.speed

    def move(self, position_s: float, speed: float) -> None:
        """Seek to `position_s`, and continue from there at `speed`."""
        self._state = _PlayheadState(position_s, time.monotonic(), speed)


class Player:
    """Plays the audio at a playhead on the default output device, from its own thread.

    It is silent above `_MAX_AUDIBLE_SPEED`, and while there is no output device.
    """

    def __init__(self, read_samples: Callable[[int, int], Floats], playhead: Playhead) -> None:
        """`read_samples(start, stop)` returns that range of 16 kHz samples, or fewer at the end."""
        self._read_samples = read_samples
        self._playhead = playhead
        self._close_event = threading.Event()
        self._thread = threading.Thread(
            target=self._run_playback_loop, name="vqlive-player", daemon=True
        )
        self._thread.start()

    def close(self, timeout_s: float = 1.0) -> None:
        self._close_event.set()
        self._thread.join(timeout_s)

    def _run_playback_loop(self) -> None:
        while not self._close_event.wait(_POLL_INTERVAL_S):
            speed = self._playhead.speed
            if 0 < speed <= _MAX_AUDIBLE_SPEED:
                try:
                    self._play_until_speed_changes(speed)
                except DeviceError:
                    self._close_event.wait(_RETRY_INTERVAL_S)

    def _play_until_speed_changes(self, speed: float) -> None:
        output_rate_hz = query_output_rate_hz()
        resampler = soxr.ResampleStream(RATE_HZ * speed, output_rate_hz, 1)
        block_samples = round(_BLOCK_S * speed * RATE_HZ)
        position = round(self._playhead.position_s * RATE_HZ)
        with start_stream(
            create_output_stream, samplerate=output_rate_hz, channels=1, latency=_OUTPUT_LATENCY_S
        ) as stream:
            while self._playhead.speed == speed and not self._close_event.is_set():
                target_s = self._playhead.position_s + stream.latency / 2 * speed
                target_position = round(target_s * RATE_HZ)
                if abs(target_position - position) > _MAX_DRIFT_S * speed * RATE_HZ:
                    position = target_position
                block = np.zeros(block_samples, np.float32)
                samples = self._read_samples(position, position + block_samples)
                block[: len(samples)] = samples
                position += block_samples
                stream.write(resampler.resample_chunk(block))
