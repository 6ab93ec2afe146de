"""Microphone capture as a continuous 16 kHz mono stream, which survives device failures.

Audio passes through three threads. PortAudio's callback (rtmixer's, in C) writes to a queue. The
capture thread moves it to a ring buffer. The caller of `Microphone.read` downmixes and resamples.
"""

import math
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np

from vqlive.audio.buffers import RingBuffer
from vqlive.audio.device_changes import DeviceChangeMonitor
from vqlive.audio.device_selection import DeviceSelector
from vqlive.audio.devices import Device, create_input_stream, start_stream
from vqlive.audio.monitoring import SignalMonitor, ends_in_pause
from vqlive.audio.pulseaudio import query_source_names
from vqlive.audio.resampling import MonoResampler
from vqlive.errors import DeviceError
from vqlive.units import NO_SAMPLES, RATE_HZ, Floats, to_samples

BLOCK_S = 0.02
BUFFER_DURATION_S = 10
_POLLS_PER_BLOCK = 2
_READ_TIMEOUT_MARGIN_S = 0.08
_OPEN_TIMEOUT_S = 4.0
_STALL_WARNING_TIMEOUT_S = 1.5
_STALL_REOPEN_TIMEOUT_S = 3.0
_RETRY_INTERVAL_S = 0.5
_MIN_RESCAN_INTERVAL_S = 3.0
_PULSEAUDIO_POLL_INTERVAL_S = 3.0
_OVERRUN_WARNING_DURATION_S = 8
_OVERRUN_MESSAGE = (
    "some audio was lost because processing fell behind. Close other programs if it recurs."
)
_STALLED_MESSAGE = (
    "the microphone stopped sending audio. Check its cable, or choose another; "
    "listening resumes when it is available again."
)


class _Capture:
    """The buffers and counters of one open input stream. Reopening a device creates a new one."""

    def __init__(self, device: Device, channel: int | None, data_event: threading.Event) -> None:
        if channel is not None and not 1 <= channel <= device.channels:
            raise DeviceError(
                f'"{device.name}" has no channel {channel}. '
                f"Choose a channel from 1 to {device.channels}."
            )
        self.rate_hz = device.rate_hz
        # Open two channels if possible: an audio interface often has the microphone on its second
        # input only, and an audio server that is asked for one channel mixes both.
        self.channel_count = max(channel or 0, min(device.channels, 2))
        self.selected_channels = slice(channel - 1, channel) if channel else slice(None)
        self.buffer = RingBuffer(round(BUFFER_DURATION_S * device.rate_hz), self.channel_count)
        self.resampler = MonoResampler(device.rate_hz, 1 if channel else self.channel_count)
        self.read_position = 0  # the index in `buffer` of the first unread sample
        self.overflow_count = 0  # since the last read
        self.last_data_time_s = time.monotonic()
        self._data_event = data_event
        self._queue: Any = None  # the rtmixer.RingBuffer that the callback writes to
        self._record_action: Any = None  # the rtmixer action that fills `_queue`
        self._action_overflow_count = 0

    def poll_stream(self, stream: Any) -> None:
        """Move the audio that the stream's callback has queued into `buffer`."""
        # rtmixer ends the action when its queue is full, and on Windows after 2**32 samples.
        has_action_ended = self._record_action not in stream.actions
        if self._record_action is not None:
            self._count_overflows()
            if self._queue.read_available:
                samples = np.frombuffer(self._queue.read(), np.float32)
                self.buffer.write(samples.reshape(-1, self.channel_count))
                self.last_data_time_s = time.monotonic()
                self._data_event.set()
        if has_action_ended:
            self._start_recording(stream)

    def is_rescan_due(self) -> bool:
        """Return whether `_MIN_RESCAN_INTERVAL_S` has been captured, and nobody is speaking."""
        start = self.buffer.end - round(_MIN_RESCAN_INTERVAL_S * self.rate_hz)
        if start < 0:
            return False
        _, samples = self.buffer.read(start)
        return ends_in_pause(samples[:, self.selected_channels])

    def _count_overflows(self) -> None:
        action_overflow_count = self._record_action.stats.input_overflows
        self.overflow_count += action_overflow_count - self._action_overflow_count
        self._action_overflow_count = action_overflow_count
        if not self._queue.write_available:
            self.overflow_count += 1

    def _start_recording(self, stream: Any) -> None:
        import rtmixer

        row_bytes = np.dtype(np.float32).itemsize * self.channel_count
        capacity = 1 << self.buffer.capacity.bit_length()  # must be a power of 2
        self._queue = rtmixer.RingBuffer(row_bytes, capacity)
        self._record_action = stream.record_ringbuffer(self._queue)
        self._action_overflow_count = 0


class Microphone:
    """Captures from an input device at its default rate, and reopens it whenever it fails.

    PortAudio calls can hang, so they all run on a daemon thread that nothing waits for without a
    timeout.

    Attributes:
        has_delivered: Whether `read` has ever returned audio from the device.
    """

    def __init__(
        self, device: str | None = None, channel: int | None = None, block_s: float = BLOCK_S
    ) -> None:
        """Start capturing from `device`, a query for `find_device`.

        `channel` counts from 1, and None mixes the first two. A longer `block_s` uses less CPU.
        """
        self.has_delivered = False
        self._block_s = block_s
        self._capture: _Capture | None = None
        self._error_message = ""
        self._signal_monitor = SignalMonitor()
        self._device_monitor = DeviceChangeMonitor()
        self._pulseaudio_monitor = DeviceChangeMonitor()
        self._open_time_s = time.monotonic()
        self._last_output_time_s = self._open_time_s
        self._last_overrun_time_s = -math.inf
        self._data_event = threading.Event()
        self._close_event = threading.Event()
        self._thread = threading.Thread(
            target=self._run_capture_loop,
            args=(DeviceSelector(device), channel),
            name="vqlive-microphone",
            daemon=True,
        )
        self._thread.start()

    @property
    def warning_message(self) -> str:
        """The current fault or change of device, or an empty string."""
        outage_message = self._get_outage_message()
        if outage_message:
            return outage_message
        if time.monotonic() - self._last_overrun_time_s < _OVERRUN_WARNING_DURATION_S:
            return _OVERRUN_MESSAGE
        return (
            self._device_monitor.change_message
            or self._pulseaudio_monitor.change_message
            or self._signal_monitor.warning_message
            or self._device_monitor.fallback_message
            or self._pulseaudio_monitor.fallback_message
        )

    def read(self) -> Floats:
        """Wait briefly for new audio, and return it as 16 kHz mono. The array may be empty.

        Lost audio is replaced by silence, so that the sample count keeps pace with real time.
        """
        self._data_event.wait(_READ_TIMEOUT_MARGIN_S + self._block_s)
        self._data_event.clear()
        capture = self._capture
        now_s = time.monotonic()
        if capture is not None and capture.buffer.end != capture.read_position:
            is_reopened = self.has_delivered and not capture.read_position
            elapsed_s = min(now_s - self._last_output_time_s, BUFFER_DURATION_S)
            self._last_output_time_s = now_s
            self.has_delivered = True
            samples = self._read_capture(capture, now_s)
            if is_reopened:
                return np.pad(samples, (max(0, to_samples(elapsed_s) - len(samples)), 0))
            return samples
        if not self._get_outage_message():
            return NO_SAMPLES
        outage_s = now_s - self._last_output_time_s
        self._last_output_time_s = now_s
        return np.zeros(to_samples(min(outage_s, BUFFER_DURATION_S)), np.float32)

    def close(self, timeout_s: float = 1.0) -> None:
        self._close_event.set()
        self._data_event.set()
        self._thread.join(timeout_s)

    def _read_capture(self, capture: _Capture, now_s: float) -> Floats:
        start, block = capture.buffer.read(capture.read_position)
        lost_sample_count = round((start - capture.read_position) * RATE_HZ / capture.rate_hz)
        if lost_sample_count or capture.overflow_count:
            self._last_overrun_time_s = now_s
        capture.read_position = start + len(block)
        capture.overflow_count = 0
        samples = capture.resampler.push(block[:, capture.selected_channels])
        self._signal_monitor.push(samples)
        if not np.isfinite(samples.sum()):  # NaN from a driver would propagate to all later scores
            samples = np.nan_to_num(samples, posinf=1, neginf=-1)
        if lost_sample_count:
            return np.concatenate((np.zeros(lost_sample_count, np.float32), samples))
        return samples

    def _get_outage_message(self) -> str:
        """Return why the device delivers no audio, or "" if it does or is still being opened."""
        capture = self._capture
        now_s = time.monotonic()
        if capture and capture.buffer.end:
            is_stalled = now_s - capture.last_data_time_s > _STALL_WARNING_TIMEOUT_S
            return _STALLED_MESSAGE if is_stalled else ""
        if self._error_message:
            return self._error_message
        return _STALLED_MESSAGE if now_s - self._open_time_s > _OPEN_TIMEOUT_S else ""

    def _run_capture_loop(self, selector: DeviceSelector, channel: int | None) -> None:
        while not self._close_event.is_set():
            try:
                if self._capture_first_candidate(selector, channel):
                    continue
            except DeviceError as error:
                if self._error_message != _STALLED_MESSAGE:  # a stall explains the later errors
                    self._error_message = str(error)
            self._close_event.wait(_RETRY_INTERVAL_S)

    def _capture_first_candidate(self, selector: DeviceSelector, channel: int | None) -> bool:
        """Call `_capture_device` on each candidate, until one raises no `DeviceError`."""
        *devices, last_device = selector.list_candidates()
        for device in devices:
            with suppress(DeviceError):
                return self._capture_device(device, selector, channel)
        return self._capture_device(last_device, selector, channel)

    def _capture_device(
        self, device: Device, selector: DeviceSelector, channel: int | None
    ) -> bool:
        """Capture until a stall or `close`. Return True if it ended for a rescan instead.

        PortAudio detects devices only while no stream is open, so the stream of a fallback device
        is closed at intervals, during a pause in the speech.
        """
        capture = _Capture(device, channel, self._data_event)
        is_fallback = selector.is_fallback(device)
        with start_stream(
            create_input_stream,
            device=device.index,
            samplerate=device.rate_hz,
            channels=capture.channel_count,
            blocksize=round(self._block_s * device.rate_hz),
            latency=2 * self._block_s,
        ) as stream:
            if sys.platform == "linux" and not selector.preferred_name:  # the first stream
                threading.Thread(
                    target=self._run_pulseaudio_loop, name="vqlive-pulseaudio", daemon=True
                ).start()
            selector.mark_opened(device)
            self._capture = capture
            self._device_monitor.update(device.name, selector.preferred_name if is_fallback else "")
            while not self._close_event.is_set():
                capture.poll_stream(stream)
                if is_fallback and capture.is_rescan_due():
                    self._error_message = ""
                    self._open_time_s = time.monotonic()
                    return True
                time.sleep(self._block_s / _POLLS_PER_BLOCK)  # Event.wait is imprecise on Windows
                idle_s = time.monotonic() - capture.last_data_time_s
                if not stream.active or idle_s > _STALL_REOPEN_TIMEOUT_S:
                    self._error_message = _STALLED_MESSAGE
                    self._capture = None
                    break
        return False

    def _run_pulseaudio_loop(self) -> None:
        """Report each move of the stream by the sound server, which also moves it back."""
        first_name = ""
        while not self._close_event.is_set():
            names = query_source_names()
            if names:
                first_name = first_name or names.active
                unavailable_name = "" if first_name in names.available else first_name
                self._pulseaudio_monitor.update(names.active, unavailable_name)
            self._close_event.wait(_PULSEAUDIO_POLL_INTERVAL_S)
