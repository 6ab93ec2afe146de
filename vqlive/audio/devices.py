"""Audio devices and streams. PortAudio is loaded on first use, so file input works without it."""

import atexit
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from vqlive.errors import DeviceError, DeviceWarning

_UNANTICIPATED_HOST_ERROR = -9999  # PortAudio's paUnanticipatedHostError
_MAX_MME_NAME_LENGTH = 31
_ACCESS_DENIED_MESSAGE = (
    "Windows did not let this program use the microphone. Under Settings > Privacy > Microphone, "
    "allow desktop apps to use it."
)

# PortAudio's setup calls are not thread-safe.
_portaudio_lock = threading.RLock()
_open_streams: set[Any] = set()


@dataclass(frozen=True)
class Device:
    """An input device, as `input_devices` lists it.

    Attributes:
        index: PortAudio's device index.
        name: The name that the operating system gives it.
        channels: The number of input channels.
        rate_hz: Its default sample rate.
        default: Whether it is the system's default input.
    """

    index: int
    name: str
    channels: int
    rate_hz: float
    default: bool


@contextmanager
def _lock_portaudio() -> Iterator[Any]:
    """Yield the sounddevice module under the lock, and convert its errors to `DeviceError`."""
    with _portaudio_lock:
        try:
            import sounddevice
        except Exception as error:  # OSError, or PortAudioError if the audio server is down
            hint = "On Debian, install libportaudio2. " if sys.platform == "linux" else ""
            raise DeviceError(
                f"audio devices are unavailable ({error}). {hint}File input still works."
            ) from error
        # This exit handler never returns while the audio server is unresponsive.
        atexit.unregister(sounddevice._exit_handler)
        try:
            yield sounddevice
        except (sounddevice.PortAudioError, UnicodeDecodeError) as error:
            raise DeviceError(
                f"the audio device cannot be used ({error.args[0]}). Close other programs that "
                "use it, or choose another."
            ) from error


def _rescan_devices(sounddevice: Any) -> None:
    """Reinitialize PortAudio, which enumerates devices only at initialization.

    That would close any open stream, so it is skipped while there is one.
    """
    if not _open_streams:
        if sounddevice._initialized:
            sounddevice._terminate()
        sounddevice._initialize()


def query_output_rate_hz() -> float:
    """Return the default sample rate of the default output device."""
    with _lock_portaudio() as sounddevice:
        _rescan_devices(sounddevice)
        return float(sounddevice.query_devices(kind="output")["default_samplerate"])


def input_devices() -> list[Device]:
    """Return the input devices, each with its `index`, `name`, `channels`, `rate_hz` and `default`.

    A newly connected device is detected only while no stream is open.

    Raises:
        DeviceError: If PortAudio is missing.
    """
    with _lock_portaudio() as sounddevice:
        _rescan_devices(sounddevice)
        devices_by_host_api = {
            host_api["name"]: _query_input_devices(sounddevice, host_api)
            for host_api in sounddevice.query_hostapis()
        }
    if "MME" in devices_by_host_api:
        return merge_windows_devices(
            devices_by_host_api["MME"], devices_by_host_api.get("Windows DirectSound", [])
        )
    return [device for devices in devices_by_host_api.values() for device in devices]


def _query_input_devices(sounddevice: Any, host_api: dict[str, Any]) -> list[Device]:
    default_index = sounddevice.default.device[0]
    devices = []
    # Query each device separately: one undecodable name makes sounddevice fail on a whole list.
    for index in host_api["devices"]:
        try:
            properties = sounddevice.query_devices(index)
        except UnicodeDecodeError as error:
            name = error.object.decode(errors="replace")
            message = f'"{name}" cannot be used until it is renamed: its name is not UTF-8'
            warnings.warn(message, DeviceWarning, stacklevel=1)
            continue
        if properties["max_input_channels"]:
            device = Device(
                index=index,
                name=properties["name"],
                channels=properties["max_input_channels"],
                rate_hz=properties["default_samplerate"],
                default=index == default_index,
            )
            devices.append(device)
    return devices


def merge_windows_devices(
    mme_devices: list[Device], directsound_devices: list[Device]
) -> list[Device]:
    """Return each MME device once, with its full name from DirectSound.

    Windows lists every input under each host API, after an alias for the default input. The MME
    devices are used because any thread can open them at any rate, but MME truncates their names.
    """
    unmatched_names = [device.name for device in directsound_devices[1:]]
    devices = []
    for device in mme_devices[1:]:
        full_name = device.name
        for name in unmatched_names:
            if name[:_MAX_MME_NAME_LENGTH].strip() == device.name.strip():
                full_name = name
                unmatched_names.remove(name)
                break
        devices.append(replace(device, name=full_name))
    return devices


def create_output_stream(sounddevice: Any, **options: object) -> Any:
    return sounddevice.OutputStream(dtype="float32", **options)


def create_input_stream(sounddevice: Any, **options: object) -> Any:
    """Return an rtmixer recorder. Its callback is in C, so it never waits for the GIL."""
    import rtmixer

    try:
        return rtmixer.Recorder(**options)
    except sounddevice.PortAudioError as error:
        if sys.platform == "win32" and error.args[1:2] == (_UNANTICIPATED_HOST_ERROR,):
            raise DeviceError(_ACCESS_DENIED_MESSAGE) from error
        raise


@contextmanager
def start_stream(create_stream: Callable[..., Any], **options: object) -> Iterator[Any]:
    """Yield a started stream, and close it afterwards. Both opening and closing may block.

    `create_stream` is `create_input_stream` or `create_output_stream`, and receives `options`.

    Raises:
        DeviceError: If the stream cannot be opened, or fails within the block.
    """
    with _lock_portaudio() as sounddevice:
        stream = create_stream(sounddevice, **options)
        _open_streams.add(stream)
    try:
        with _lock_portaudio():
            stream.start()
        yield stream
    except sounddevice.PortAudioError as error:
        raise DeviceError("the audio device was disconnected") from error
    finally:
        with _portaudio_lock:
            stream.abort()  # stop() blocks indefinitely on a suspended source
            stream.close()
            _open_streams.discard(stream)
