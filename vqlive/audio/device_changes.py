"""The warning for a change of input device."""

import math
import time

_CHANGE_WARNING_DURATION_S = 8


class DeviceChangeMonitor:
    """One thread may call `update` while others read the messages."""

    def __init__(self) -> None:
        self.fallback_message = ""  # set for as long as the preferred device is unavailable
        self._device_name = ""
        self._change_time_s = -math.inf

    @property
    def change_message(self) -> str:
        """The latest change for `_CHANGE_WARNING_DURATION_S`, and otherwise an empty string."""
        if time.monotonic() - self._change_time_s > _CHANGE_WARNING_DURATION_S:
            return ""
        return self.fallback_message or f'the microphone is now "{self._device_name}".'

    def update(self, device_name: str, unavailable_name: str = "") -> None:
        """Record that `device_name` is in use, as a fallback if `unavailable_name` is given."""
        has_changed = self._device_name not in ("", device_name)
        self._device_name = device_name
        if unavailable_name:
            self.fallback_message = (
                f'the microphone "{unavailable_name}" is not available, so "{device_name}" is '
                "used until it returns."
            )
        else:
            self.fallback_message = ""
        if has_changed:
            self._change_time_s = time.monotonic()
