"""Conversion of the API's audio arguments (a path, an array or an iterator) to one stream type."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from vqlive.audio.files import AudioFile, read_blocks
from vqlive.audio.monitoring import ChannelMeter, ClippingWarner
from vqlive.audio.resampling import MonoResampler, validate_sample_rate, validate_samples
from vqlive.errors import AudioError
from vqlive.system.paths import FilePath, validate_path
from vqlive.units import NO_SAMPLES, RATE_HZ, Floats

Audio = FilePath | np.ndarray | Iterator[Floats]


@dataclass(frozen=True)
class MonitoredAudioFile(AudioFile):
    """A file whose blocks `open_stream` passes through `monitor`, which can show progress.

    The other arguments of `monitor` are the file's name, and a function that returns the duration
    to read in seconds, or 0 while that is unknown.
    """

    monitor: Callable[[str, Iterable[Floats], Callable[[], float]], Iterable[Floats]] = field(
        kw_only=True
    )

    def read_blocks(self, channel_meter: ChannelMeter) -> Iterable[Floats]:
        declared_durations_s: list[float] = []

        def get_duration_s() -> float:
            return max(0, min(sum(declared_durations_s), self.end_s) - self.start_s)

        blocks = read_blocks(self, declared_durations_s.append, channel_meter)
        return self.monitor(validate_path(self), blocks, get_duration_s)


class ArrayStream:
    """Validates successive mono arrays at `rate_hz`, and converts them to 16 kHz float32."""

    def __init__(self, rate_hz: float = RATE_HZ) -> None:
        validate_sample_rate(rate_hz)
        self.rate_hz = rate_hz
        self._resampler = MonoResampler(float(rate_hz), 1)

    def push(self, samples: ArrayLike, *, last: bool = False) -> Floats:
        """Return the converted samples, which never share memory with `samples`.

        int16 and int32 are scaled to ±1. `last` flushes the resampler and starts a new stream.

        Raises:
            AudioError: If `samples` is not a 1-D array of finite floats or signed integers.
        """
        try:
            array = np.asarray(samples)
        except (ValueError, TypeError) as error:
            raise AudioError(f"samples must be one channel of numbers ({error})") from error
        if array.ndim != 1 or array.dtype.kind not in "fi":
            raise AudioError(
                "samples must be one channel of floats or signed integers, "
                f"not {array.dtype} of shape {array.shape}"
            )
        if array.dtype in (np.int16, np.int32):
            array = array / -float(np.iinfo(array.dtype).min)
        validate_samples(array, "the array")
        resampled = self._resampler.push(array.astype(np.float32)[:, None], last=last)
        if last:
            self._resampler = MonoResampler(float(self.rate_hz), 1)
        return resampled


def get_source_name(audio: Audio) -> str:
    """Return the name that identifies `audio` in messages."""
    return validate_path(audio) if isinstance(audio, str | os.PathLike) else "recording"


class AudioStream:
    """An iterator over blocks of 16 kHz mono, which tracks the duration yielded so far."""

    def __init__(self, blocks: Iterable[Floats], channel_meter: ChannelMeter) -> None:
        self.channel_meter = channel_meter
        self._blocks = iter(blocks)
        self._sample_count = 0

    @property
    def duration_s(self) -> float:
        return self._sample_count / RATE_HZ

    def __iter__(self) -> "AudioStream":
        return self

    def __next__(self) -> Floats:
        block = next(self._blocks)
        self._sample_count += len(block)
        return block

    def pipe(self, transform: Callable[[Iterator[Floats]], Iterable[Floats]]) -> "AudioStream":
        """Return this stream, passed through a generator that does not shift it in time."""
        return AudioStream(transform(self), self.channel_meter)


def open_stream(audio: Audio, rate_hz: float = RATE_HZ) -> AudioStream:
    """Return `audio` as a stream, which issues an `AudioWarning` if the audio is clipped.

    `rate_hz` is the sample rate of arrays.
    """
    if isinstance(audio, AudioStream):
        return audio
    converter = ArrayStream(rate_hz)

    def convert_arrays(arrays: Iterator[Floats]) -> Iterator[Floats]:
        yield from map(converter.push, arrays)
        yield converter.push(NO_SAMPLES, last=True)

    channel_meter = ChannelMeter(audio.start_s if isinstance(audio, AudioFile) else 0)
    blocks: Iterable[Floats]
    if isinstance(audio, MonitoredAudioFile):
        blocks = audio.read_blocks(channel_meter)
    elif isinstance(audio, str | os.PathLike):
        blocks = read_blocks(audio, None, channel_meter)
    elif isinstance(audio, Iterator):
        blocks = convert_arrays(audio)
    else:
        blocks = [converter.push(audio, last=True)]
    clipping_warner = ClippingWarner(get_source_name(audio))
    return AudioStream(map(clipping_warner.push, blocks), channel_meter)
