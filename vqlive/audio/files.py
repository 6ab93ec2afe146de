"""Reading audio files as blocks of 16 kHz mono, and encoding FLAC."""

import io
import math
import os
import stat
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import av
import numpy as np

from vqlive.audio.decoding import FileDecoder, TrackChoice
from vqlive.audio.monitoring import ChannelMeter
from vqlive.audio.resampling import validate_sample_rate
from vqlive.config import validate_range
from vqlive.errors import AudioError, AudioWarning, ErrorHint, SettingsError
from vqlive.system.paths import FilePath, validate_path
from vqlive.system.threads import prefetch_batches
from vqlive.units import RATE_HZ, Floats, to_samples

_STDIN_PATH = "-"
_MAX_PREFETCHED_BLOCKS = 8
_MAX_TIME_S = 1e9
_FLAC_FULL_SCALE = 2**23  # 24-bit samples


@dataclass(frozen=True)
class AudioFile:
    """A path with options for reading it. It is accepted wherever a path to audio is.

    Attributes:
        path: The file, or "-" for standard input.
        track: The audio track, counted from 1, or "all" to mix all tracks. None selects the track
            that the file marks as its default.
        raw_rate_hz: If given, the file is headerless 16-bit little-endian mono PCM at this rate.
        start_s: The start of the time range to read. Times in results are relative to it.
        end_s: The end of the time range to read.
        channel: The channel to read, counted from 1. None mixes all channels.

    Raises:
        SettingsError: If a value has the wrong type or is out of range.
    """

    path: FilePath
    track: TrackChoice = None
    raw_rate_hz: int | None = None
    start_s: float = 0.0
    end_s: float = math.inf
    channel: int | None = None

    def __post_init__(self) -> None:
        _validate_time_range(self.start_s, self.end_s)
        if self.track not in (None, "all") and not _is_positive_integer(self.track):
            raise SettingsError(f'track must be an integer from 1 or "all", not {self.track!r}')
        if self.channel is not None and not _is_positive_integer(self.channel):
            raise SettingsError(f"channel must be an integer from 1, not {self.channel!r}")
        if self.raw_rate_hz is not None:
            validate_sample_rate(self.raw_rate_hz)

    def __fspath__(self) -> str:
        return validate_path(self.path)


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, int) and value > 0


def _validate_time_range(start_s: float, end_s: float) -> None:
    validate_range("start_s", start_s, 0, _MAX_TIME_S)
    validate_range("end_s", end_s, 0, math.inf)
    if end_s <= start_s:
        raise SettingsError(
            f"a time range must end after it starts, but start_s is {start_s:g} "
            f"and end_s is {end_s:g}"
        )


def read_audio(path: FilePath) -> Floats:
    """Decode a whole file to 16 kHz mono float32, shape (samples,).

    The file may have any format that FFmpeg decodes, and "-" is standard input. Sample 0 is at
    the file's time 0: a late start and gaps in the timestamps become silence. An `AudioWarning` is
    issued if the file is truncated or has other audio tracks.

    Raises:
        AudioError: If the file contains no readable audio.
    """
    return np.concatenate(list(read_blocks(path)))


def read_blocks(
    path: FilePath,
    on_duration: Callable[[float], object] | None = None,
    channel_meter: ChannelMeter | None = None,
) -> Generator[Floats, None, None]:
    """Yield the audio of `read_audio` in blocks, which a background thread decodes.

    `on_duration` receives the duration in seconds, if the file states one. `channel_meter`
    receives multichannel audio before it is downmixed.
    """
    audio_file = path if isinstance(path, AudioFile) else AudioFile(path)
    file_name = validate_path(path)
    decoder = FileDecoder(
        file_name,
        track=audio_file.track,
        raw_rate_hz=audio_file.raw_rate_hz,
        channel=audio_file.channel,
        on_duration=on_duration,
        channel_meter=channel_meter,
    )
    blocks = _decode_in_background(partial(_open_input_file, file_name), decoder)
    if audio_file.start_s == 0 and audio_file.end_s == math.inf:
        return blocks
    return crop_blocks(blocks, audio_file.start_s, audio_file.end_s, file_name)


def validate_readable(path: FilePath) -> None:
    """Raise `AudioError` if the first block of a file cannot be decoded.

    Pipes and devices are not checked, because they can be read only once.
    """
    file_name = validate_path(path)
    is_missing = file_name != _STDIN_PATH and not os.path.exists(file_name)
    if is_missing or os.path.isfile(file_name) or os.path.isdir(file_name):
        with closing(read_blocks(path)) as blocks:
            next(blocks)


def decode_bytes(encoded: bytes, source_name: str) -> Floats:
    """Decode an in-memory file to one array. `source_name` identifies it in messages."""
    return np.concatenate(list(decode_blocks(encoded, source_name)))


def decode_blocks(encoded: bytes, source_name: str) -> Generator[Floats, None, None]:
    """Yield the audio of `decode_bytes` in blocks."""
    return _decode_in_background(
        lambda: io.BufferedReader(io.BytesIO(encoded)), FileDecoder(source_name)
    )


class _InputFile(io.FileIO):
    def seekable(self) -> bool:
        """Return True only for a regular file. On Windows, `FileIO` also does so for a pipe."""
        return stat.S_ISREG(os.fstat(self.fileno()).st_mode)


def _open_input_file(file_name: str) -> io.BufferedReader:
    if file_name != _STDIN_PATH:
        return io.BufferedReader(_InputFile(file_name))
    if sys.stdin is None:
        raise AudioError(f"{file_name}: standard input is closed")
    # Python aborts at exit if a thread is still blocked on sys.stdin.buffer, so do not use that.
    return io.BufferedReader(_InputFile(sys.stdin.fileno(), closefd=False))


def _decode_in_background(
    open_file: Callable[[], io.BufferedReader], decoder: FileDecoder
) -> Generator[Floats, None, None]:
    """Yield nonempty blocks from a decoder thread. Warnings are issued on the caller's thread."""
    source_name = decoder.source_name

    def decode_file() -> Generator[Floats, None, None]:
        try:
            with open_file() as file:
                yield from filter(len, decoder.decode_blocks(file))
        except OSError as error:
            raise AudioError(f"{source_name}: {error.strerror or error}") from error

    has_audio = False
    batches = prefetch_batches(decode_file(), "vqlive-decoder", _MAX_PREFETCHED_BLOCKS)
    with closing(batches):
        for blocks in batches:
            if decoder.ignored_tracks_message and not has_audio:
                message = f"{source_name}: {decoder.ignored_tracks_message}"
                warnings.warn(AudioWarning(message, ErrorHint.CHOOSE_TRACK), stacklevel=2)
            has_audio = True
            if len(blocks[0]) < RATE_HZ:  # a pipe's blocks are short, so merge the queued ones
                yield np.concatenate(blocks)
            else:
                yield from blocks
    if not has_audio:
        detail = f" ({decoder.error_messages[0]})" if decoder.error_messages else ""
        raise AudioError(f"{source_name}: contains no readable audio{detail}")
    if decoder.error_messages:
        message = f"{source_name}: truncated or damaged; using the part that could be decoded"
        warnings.warn(message, AudioWarning, stacklevel=2)


def crop_blocks(
    blocks: Iterable[Floats], start_s: float, end_s: float, source_name: str
) -> Generator[Floats, None, None]:
    """Yield the audio from `start_s` to `end_s`, and consume no block after that.

    Raises:
        AudioError: If the audio ends before `start_s`.
        SettingsError: If the time range is invalid.
    """
    _validate_time_range(start_s, end_s)
    start = to_samples(start_s)
    stop = to_samples(min(end_s, _MAX_TIME_S))
    position = 0
    for block in blocks:
        cropped_block = block[max(0, start - position) : stop - position]
        if len(cropped_block):
            yield cropped_block
        position += len(block)
        if position >= stop:
            return
    if position <= start:
        raise AudioError(
            f"{source_name}: ends at {position / RATE_HZ:.1f} s, "
            f"before the start of the time range at {start_s:g} s"
        )


def validate_duration(
    blocks: Iterable[Floats], source_name: str, max_duration_s: float
) -> Iterator[Floats]:
    """Yield `blocks` unchanged.

    Raises:
        AudioError: As soon as their total duration exceeds `max_duration_s`, or if it is zero.
    """
    sample_count = 0
    for block in blocks:
        sample_count += len(block)
        if sample_count > max_duration_s * RATE_HZ:
            if max_duration_s > 60:
                limit = f"{max_duration_s / 60:g} minutes"
            else:
                limit = f"{max_duration_s:g} s"
            raise AudioError(f"{source_name}: duration is over {limit}, which is the maximum")
        yield block
    if not sample_count:
        raise AudioError(f"{source_name}: contains no audio")


def quantize_to_flac(samples: Floats) -> Floats:
    """Return `samples` clipped to full scale and rounded to 24 bits, which FLAC stores exactly."""
    levels = np.clip(np.rint(samples * _FLAC_FULL_SCALE), -_FLAC_FULL_SCALE, _FLAC_FULL_SCALE - 1)
    return np.asarray(levels / _FLAC_FULL_SCALE, np.float32)


def encode_flac(samples: Floats) -> bytes:
    """Return a 24-bit FLAC file. Audio that exceeds full scale is attenuated, not clipped."""
    peak = float(np.abs(samples).max())
    return encode_flac_blocks([quantize_to_flac(samples / max(1.0, peak))])


def encode_flac_blocks(blocks: Iterable[Floats]) -> bytes:
    """Return a 24-bit FLAC file of `blocks`, which must come from `quantize_to_flac`."""
    encoded = io.BytesIO()
    with av.open(encoded, "w", format="flac") as container:
        stream = container.add_stream("flac", rate=RATE_HZ, layout="mono")
        stream.codec_context.format = "s32"
        stream.codec_context.thread_count = 1
        for block in blocks:
            levels = (block * _FLAC_FULL_SCALE).astype(np.int32) << 8  # the top 24 of 32 bits
            frame = av.AudioFrame.from_ndarray(levels[None], format="s32", layout="mono")
            frame.sample_rate = RATE_HZ
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return encoded.getvalue()
