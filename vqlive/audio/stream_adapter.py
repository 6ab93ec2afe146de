"""File-like adapters through which FFmpeg reads a file, raw PCM or one link of an Ogg chain."""

import math
import os
import re
import wave
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BufferedReader, BytesIO

_RIFF_HEADER_BYTES = 8  # "RIFF" and the size of the rest of the file
_UNKNOWN_WAV_SIZE = 0x7FFF0000  # programs that stream a WAV declare this size or more
_MAX_PCM_SAMPLE_BYTES = 4
_OGG_CAPTURE_PATTERN = b"OggS"
_OGG_PAGE_PREFIX = _OGG_CAPTURE_PATTERN + b"\x00"  # with the format version
_OGG_PAGE_HEADER = re.compile(_OGG_PAGE_PREFIX + rb"(?P<flags>[\x00-\x07])")
_OGG_BEGINNING_OF_STREAM_FLAG = 0x02
_DISCARD_BLOCK_BYTES = 1 << 16


class StreamAdapter:
    """Exposes a file's bytes but not its name, so that FFmpeg detects the format from content."""

    raw_format: str | None = None  # FFmpeg's name for the format, if there is no header
    demuxer_options: Mapping[str, str] = {}

    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self._header = file.peek(_RIFF_HEADER_BYTES)[:_RIFF_HEADER_BYTES]
        self._read_byte_count = 0

    @property
    def has_missing_bytes(self) -> bool:
        """Whether a WAV header declares more bytes than have been read."""
        position = self.tell() if self.seekable() else self._read_byte_count
        declared_size = int.from_bytes(self._header[4:], "little")
        return position < declared_size < _UNKNOWN_WAV_SIZE

    def read(self, size: int) -> bytes:
        data = self._file.read1(size)  # returns what a pipe has available, without waiting for more
        self._read_byte_count += len(data)
        return data

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:  # FFmpeg seeks before the start of short files, and expects an error code
            return -1

    def tell(self) -> int:
        return self._file.tell()


class _RawPcmAdapter(StreamAdapter):
    """Reads headerless little-endian PCM, up to `size_bytes` or the end of the file."""

    def __init__(
        self,
        file: BufferedReader,
        *,
        rate_hz: int,
        channel_count: int,
        bit_depth: int,
        size_bytes: float = math.inf,
    ) -> None:
        super().__init__(file)
        self.raw_format = "u8" if bit_depth == 8 else f"s{bit_depth}le"
        self.demuxer_options = {"sample_rate": str(rate_hz), "ch_layout": f"{channel_count}c"}
        self._size_bytes = size_bytes

    @property
    def has_missing_bytes(self) -> bool:
        return self._read_byte_count < self._size_bytes < math.inf

    def read(self, size: int) -> bytes:
        return super().read(int(min(size, self._size_bytes - self._read_byte_count)))


class _OggLinkAdapter(StreamAdapter):
    """Reads one link of a chained Ogg file (RFC 3533), and reports EOF where the next begins."""

    def __init__(self, file: BufferedReader, lookahead: bytearray) -> None:
        """All links share `lookahead`. At EOF it contains the start of the next link, if any."""
        super().__init__(file)
        self._lookahead = lookahead
        self._has_passed_initial_pages = False

    def read(self, size: int) -> bytes:
        lookahead = self._lookahead
        while _may_end_inside_page_header(lookahead):
            new_bytes = self._file.read1(size)
            if not new_bytes:
                break
            lookahead += new_bytes
        for page in _OGG_PAGE_HEADER.finditer(bytes(lookahead[: size + len(_OGG_PAGE_PREFIX)])):
            if not page["flags"][0] & _OGG_BEGINNING_OF_STREAM_FLAG:
                self._has_passed_initial_pages = True
            elif self._has_passed_initial_pages:
                # The next link starts here. Return the preceding pages now, and EOF next time.
                size = page.start()
                break
        data = bytes(lookahead[:size])
        del lookahead[:size]
        return data

    def seekable(self) -> bool:
        return False


def _may_end_inside_page_header(data: bytearray) -> bool:
    """Return whether more bytes are needed to match `_OGG_PAGE_HEADER` at the end of `data`."""
    prefix_length = len(_OGG_PAGE_PREFIX)
    if len(data) <= prefix_length:
        return True
    return _OGG_PAGE_PREFIX.startswith(data[data.rfind(b"O", -prefix_length) :])


def create_stream_adapters(
    file: BufferedReader, raw_rate_hz: int | None
) -> Iterator[StreamAdapter]:
    """Yield the adapters that FFmpeg must decode in sequence: one, unless `file` is an Ogg chain.

    With `raw_rate_hz`, `file` is headerless 16-bit mono PCM at that rate.
    """
    if raw_rate_hz:
        yield _RawPcmAdapter(file, rate_hz=raw_rate_hz, channel_count=1, bit_depth=16)
    elif file.peek().startswith(_OGG_CAPTURE_PATTERN):
        yield from _split_ogg_chain(file)
    elif file.seekable():
        yield StreamAdapter(file)
    else:
        yield _create_piped_wav_adapter(file) or StreamAdapter(file)


def _split_ogg_chain(file: BufferedReader) -> Iterator[StreamAdapter]:
    """Yield an adapter for each link, because FFmpeg stops at a link whose format differs."""
    lookahead = bytearray()
    while True:
        adapter = _OggLinkAdapter(file, lookahead)
        yield adapter
        while adapter.read(_DISCARD_BLOCK_BYTES):  # skip any part that FFmpeg did not read
            pass
        if not lookahead:
            return


def _create_piped_wav_adapter(pipe: BufferedReader) -> _RawPcmAdapter | None:
    """Consume the header of a PCM WAV and return an adapter for its samples, or else None.

    Given the header, FFmpeg would first scan 64 kB, up to 4 s of audio, for embedded S/PDIF.
    """
    peeked_bytes = BytesIO(pipe.peek())
    with suppress(wave.Error, EOFError, RuntimeError), wave.open(peeked_bytes) as header:
        sample_bytes = header.getsampwidth()
        if sample_bytes > _MAX_PCM_SAMPLE_BYTES:
            return None
        size_bytes = header.getnframes() * header.getnchannels() * sample_bytes
        pipe.read(peeked_bytes.tell())
        return _RawPcmAdapter(
            pipe,
            rate_hz=header.getframerate(),
            channel_count=header.getnchannels(),
            bit_depth=8 * sample_bytes,
            size_bytes=size_bytes if 0 < size_bytes < _UNKNOWN_WAV_SIZE else math.inf,
        )
    return None
