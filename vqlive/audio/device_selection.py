"""Selects an input device, and finds it again after it has been reconnected."""

import re
from collections.abc import Sequence

from vqlive.audio.devices import Device, input_devices
from vqlive.errors import DeviceError

# The part of a name that depends on the port or the order of connection: the 1 in ALSA's
# "USB Mic: Audio (hw:1,0)", and the "2- " in Windows's "Microphone (2- USB Mic)".
_CARD_NUMBER_PATTERN = re.compile(r"(?<=\(hw:)\d+|(?<=\()\d+- ")
_INDEX_PATTERN = re.compile(r"\s*[+-]?\d{1,9}\s*")


def find_device_by_name(devices: Sequence[Device], name: str) -> Device | None:
    """Return the device called `name`, or else one whose name differs only in its card number."""
    stable_name = _CARD_NUMBER_PATTERN.sub("", name)
    matches = [device for device in devices if device.name == name]
    matches += [
        device for device in devices if _CARD_NUMBER_PATTERN.sub("", device.name) == stable_name
    ]
    return next(iter(matches), None)


def find_device(devices: Sequence[Device], query: str | None) -> Device | None:
    """Return the device whose name, index or partial name is `query`, or the default for None.

    An integer is never a partial name.
    """
    if query is None:
        matches = [device for device in devices if device.default] or list(devices)
    elif named_device := find_device_by_name(devices, query):
        matches = [named_device]
    elif _INDEX_PATTERN.fullmatch(query):
        matches = [device for device in devices if device.index == int(query)]
    else:
        matches = [device for device in devices if query.casefold() in device.name.casefold()]
    return next(iter(matches), None)


class DeviceSelector:
    """Resolves `query` once, and from then on prefers the device that was opened first.

    That device is tracked by name, because reconnecting any device can change every index.

    Attributes:
        preferred_name: The name of that device, or "" before `mark_opened` is called.
    """

    def __init__(self, query: str | None) -> None:
        self.preferred_name = ""
        self._query = query
        self._devices: list[Device] = []
        # Devices that were connected together with the preferred one, and so are not it, even if
        # they are the same model.
        self._other_names: set[str] = set()

    def list_candidates(self) -> list[Device]:
        """Rescan the devices, and return those to try, in order.

        If `query` is None, the system's current default follows the preferred device as a fallback.

        Raises:
            DeviceError: If there is no candidate.
        """
        self._devices = input_devices()
        self._other_names &= {device.name for device in self._devices}
        if not self._devices:
            raise DeviceError("no microphone was found. Connect one, or use a file.")
        matches = [self._find_preferred_device()]
        if self._query is None or not self.preferred_name:
            matches.append(find_device(self._devices, self._query))
        candidates = [device for device in dict.fromkeys(matches) if device]
        if not candidates:
            raise DeviceError(
                f'the microphone "{self._query}" is not connected. Connect it, or choose another.'
            )
        return candidates

    def is_fallback(self, device: Device) -> bool:
        """Return whether the candidate `device` is a substitute for the preferred device."""
        return bool(self.preferred_name) and device != self._find_preferred_device()

    def mark_opened(self, device: Device) -> None:
        if not self.is_fallback(device):
            self.preferred_name = device.name
            self._other_names = {other.name for other in self._devices} - {device.name}

    def _find_preferred_device(self) -> Device | None:
        if not self.preferred_name:
            return None
        devices = [device for device in self._devices if device.name not in self._other_names]
        return find_device_by_name(devices, self.preferred_name)
