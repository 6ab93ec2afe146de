"""The audio sources of a session: a file and the microphone."""

import math
from abc import ABC, abstractmethod

from vqlive.audio.files import AudioFile, read_blocks
from vqlive.audio.microphone import BLOCK_S, Microphone
from vqlive.audio.monitoring import ChannelMeter, ClippingWarner
from vqlive.system.paths import FilePath, validate_path
from vqlive.units import NO_SAMPLES, RATE_HZ, Floats


class Source(ABC):
    name: str
    is_paused = False  # a session does not read a paused source until `Session.wake` is called

    @property
    def warning_message(self) -> str:
        """The source's current problem, or an empty string."""
        return ""

    @abstractmethod
    def read(self) -> Floats | None:
        """Return the next block of 16 kHz mono, which may be empty, or None at the end."""

    @abstractmethod
    def close(self) -> None: ...


class FileSource(Source):
    def __init__(self, file: FilePath) -> None:
        self.name = validate_path(file)
        self.header_duration_s = 0.0  # stays 0 if the file does not state its duration
        self.channel_meter = ChannelMeter(file.start_s if isinstance(file, AudioFile) else 0)
        self._blocks = read_blocks(file, self._set_header_duration, self.channel_meter)
        self._clipping_warner = ClippingWarner(self.name)

    def read(self) -> Floats | None:
        block = next(self._blocks, None)
        return None if block is None else self._clipping_warner.push(block)

    def close(self) -> None:
        self._blocks.close()

    def _set_header_duration(self, duration_s: float) -> None:
        self.header_duration_s = duration_s


class MicrophoneSource(Source):
    """Ends after `max_duration_s`. A new `device` or `channel` applies after a pause."""

    name = "microphone"

    def __init__(
        self,
        device: str | None,
        channel: int | None,
        *,
        max_duration_s: float = math.inf,
        block_s: float = BLOCK_S,
    ) -> None:
        self.device = device
        self.channel = channel
        self._block_s = block_s
        self._remaining_sample_count = max_duration_s * RATE_HZ
        self._microphone = Microphone(device, channel, block_s)

    @property
    def warning_message(self) -> str:
        return "" if self.is_paused else self._microphone.warning_message

    @property
    def has_delivered(self) -> bool:
        """Whether the device has produced any samples since it was last resumed."""
        return self._microphone.has_delivered

    def set_paused(self, is_paused: bool) -> None:
        """Release the device, or open it again."""
        if is_paused:
            self._microphone.close(timeout_s=0)
        elif self.is_paused:
            self._microphone = Microphone(self.device, self.channel, self._block_s)
        self.is_paused = is_paused

    def read(self) -> Floats | None:
        if self._remaining_sample_count < 1:
            return None
        samples = NO_SAMPLES if self.is_paused else self._microphone.read()
        samples = samples[: int(min(self._remaining_sample_count, len(samples)))]
        self._remaining_sample_count -= len(samples)
        return samples

    def close(self) -> None:
        self._microphone.close()
