"""Live updates from the microphone as a generator, for `Database.listen`."""

import math
import sys
import warnings
from collections.abc import Generator
from contextlib import closing
from numbers import Integral
from queue import Empty, SimpleQueue

from vqlive.audio.monitoring import CLIPPED_MESSAGE, MUTED_MESSAGE, NARROWBAND_MESSAGE
from vqlive.config import Tuning, validate_range
from vqlive.errors import DeviceError, DeviceWarning, validate_type
from vqlive.results import Result
from vqlive.scoring.decisions import create_decision_rule
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.streaming.events import (
    AudioReceived,
    Event,
    Failed,
    Finished,
    UpdatesComputed,
    WarningChanged,
)
from vqlive.streaming.session import LiveSession
from vqlive.streaming.sources import MicrophoneSource
from vqlive.units import UPDATE_S

_BUFFER_S = 30
_QUEUE_TIMEOUT_S = 0.2  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout
_SIGNAL_MESSAGES = (CLIPPED_MESSAGE, MUTED_MESSAGE, NARROWBAND_MESSAGE)


def listen(
    speakers: EnrolledSpeakers,
    tuning: Tuning,
    max_duration_s: float,
    device: str | None,
    channel: int | None,
) -> Generator[Result, None, None]:
    """Return a generator of ten updates a second. The microphone opens at the first `next`.

    The generator raises `DeviceError` if the microphone never delivers audio. If it fails later,
    the generator issues a `DeviceWarning` and waits for it to recover. It also issues one
    whenever the audio comes from another device than before.

    Raises:
        SettingsError: If an argument is invalid, or `tuning` does not suit the preset.
    """
    validate_range("seconds", max_duration_s, 0, math.inf)
    validate_type("device", device, str | Integral | None, "a name or a number")
    validate_type("channel", channel, Integral | None, "an integer")
    create_decision_rule(speakers, tuning)  # validates `tuning` now, not at the first update
    device = None if device is None else str(device)
    return _generate_updates(speakers, tuning, max_duration_s, device, channel)


def _generate_updates(
    speakers: EnrolledSpeakers,
    tuning: Tuning,
    max_duration_s: float,
    device: str | None,
    channel: int | None,
) -> Generator[Result, None, None]:
    def enqueue(event: Event) -> None:
        if not isinstance(event, AudioReceived):
            events.put(event)

    events = SimpleQueue[Event]()
    last_device_message = ""
    source = MicrophoneSource(device, channel, max_duration_s=max_duration_s, block_s=UPDATE_S)
    session = LiveSession(source, _BUFFER_S)
    session.subscribe(enqueue)
    session.configure(speakers, tuning)
    session.start()
    with closing(session):
        while True:
            try:
                event = events.get(timeout=_QUEUE_TIMEOUT_S)
            except Empty:
                continue
            match event:
                case UpdatesComputed(updates=updates):
                    yield from updates
                case WarningChanged(message) if message:
                    if not source.has_delivered:
                        raise DeviceError(message)
                    if message in _SIGNAL_MESSAGES:
                        warnings.warn(message, DeviceWarning, 2)
                    elif message != last_device_message:
                        last_device_message = message
                        _warn_without_deduplication(message)
                case Failed(error):
                    raise error
                case Finished():
                    return


def _warn_without_deduplication(message: str) -> None:
    """Warn at the generator's caller. `warnings.warn` would hide a change of device that recurs."""
    frame = sys._getframe(2)
    module_name = frame.f_globals.get("__name__", "<string>")
    warnings.warn_explicit(
        message, DeviceWarning, frame.f_code.co_filename, frame.f_lineno, module_name
    )
