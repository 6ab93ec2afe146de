"""Decoding of an open file with FFmpeg (PyAV) to 16 kHz mono, on the file's own timeline."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any, Literal

import av
from av.container import InputContainer

from vqlive.audio.monitoring import ChannelMeter
from vqlive.audio.stream_adapter import StreamAdapter, create_stream_adapters
from vqlive.audio.tracks import TrackConverter, TrackMixer
from vqlive.errors import AudioError
from vqlive.units import Floats

TrackChoice = int | Literal["all"] | None

# FFmpeg reads an open file and may use no protocol, so a playlist cannot make it open another.
_NO_PROTOCOL_OPTIONS = {"protocol_whitelist": "none"}
# By default FFmpeg probes a stream for several seconds before it returns the first sample.
_LOW_LATENCY_OPTIONS = {"analyzeduration": "50000", "max_probe_packets": "1", "fpsprobesize": "0"}
# The PyAV version for macOS 13 rejects metadata that is not UTF-8, unless it is given this option.
_METADATA_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)
# The timelines of these formats start at 0. Others, such as a broadcast excerpt, start at any time.
_ZERO_BASED_FORMATS = ("mov", "matroska")
_MAX_START_OFFSET_S = 3600
_DURATION_TOLERANCE_S = 0.25  # the duration in a header can include codec padding
_TRUNCATED_MESSAGE = "the file is truncated"


@dataclass
class FileDecoder:
    """Decodes one file, once. `track`, `raw_rate_hz` and `channel` are as in `AudioFile`.

    Attributes:
        source_name: Identifies the file in messages.
        on_duration: Receives the duration in seconds, if the header states one.
        channel_meter: Receives multichannel audio before it is downmixed.
        error_messages: The nonfatal errors so far, the most relevant first.
        ignored_tracks_message: Set during decoding if the default track is one of several.
    """

    source_name: str
    track: TrackChoice = None
    raw_rate_hz: int | None = None
    channel: int | None = None
    on_duration: Callable[[float], object] | None = None
    channel_meter: ChannelMeter | None = None
    error_messages: list[str] = field(default_factory=list, init=False)
    ignored_tracks_message: str = field(default="", init=False)

    def decode_blocks(self, file: BufferedReader) -> Generator[Floats, None, None]:
        """Yield blocks of 16 kHz mono, some of which may be empty."""
        is_pipe = not file.seekable()
        has_audio = False
        for adapter in create_stream_adapters(file, self.raw_rate_hz):
            try:
                with _open_container(adapter, is_pipe) as container:
                    for block in self._decode_container(container, adapter, is_pipe):
                        has_audio |= len(block) > 0
                        yield block
                    if is_pipe and not has_audio and "mov" in container.format.name:
                        self.error_messages.insert(
                            0, "m4a and mp4 need a seekable file, not a pipe"
                        )
            except av.FFmpegError as error:
                self.error_messages.append(str(error.strerror))

    def _decode_container(
        self, container: InputContainer, adapter: StreamAdapter, is_pipe: bool
    ) -> Iterator[Floats]:
        streams = self._select_streams(container)
        if self.on_duration and container.duration:
            self.on_duration(container.duration / av.time_base)
        converters = {
            stream.index: TrackConverter(
                self.source_name,
                _get_origin_s(container),
                self.channel,
                self.channel_meter,
                is_low_latency=is_pipe or len(streams) > 1,
            )
            for stream in streams
        }
        mixer = TrackMixer(converters.keys())
        try:
            for packet in container.demux(*streams):
                stream_index = packet.stream_index
                for frame in self._decode_packet(packet):
                    yield from mixer.push(stream_index, converters[stream_index].push(frame))
                # FFmpeg also marks the last packet of a complete, streamed WAV as corrupt.
                if packet.is_corrupt and adapter.has_missing_bytes:
                    self.error_messages.append(_TRUNCATED_MESSAGE)
        except av.FFmpegError as error:
            self.error_messages.append(str(error.strerror))
        for stream_index, converter in converters.items():
            yield from mixer.push(stream_index, converter.flush())
        yield mixer.flush()
        decoded_s = max(converter.position_s for converter in converters.values())
        if decoded_s < _get_declared_duration_s(container) - _DURATION_TOLERANCE_S:
            self.error_messages.append(_TRUNCATED_MESSAGE)

    def _decode_packet(self, packet: "av.Packet[Any]") -> list[av.AudioFrame]:
        """Return no frames for a corrupt packet, so that the rest of the file is still decoded."""
        try:
            return list(packet.decode())
        except av.FFmpegError as error:
            if packet.size > 1:  # a single byte is padding
                self.error_messages.append(str(error.strerror))
            return []

    def _select_streams(self, container: InputContainer) -> list[av.AudioStream]:
        streams = list(container.streams.audio)
        if not streams:
            raise AudioError(
                f"{self.source_name}: contains no readable audio (it has no audio track)"
            )
        if self.track == "all":
            selected_streams = streams
        elif self.track:
            if self.track > len(streams):
                raise AudioError(
                    f"{self.source_name}: audio track {self.track} exceeds its track count, "
                    f"{len(streams)}"
                )
            selected_streams = [streams[self.track - 1]]
        else:
            best_stream = container.streams.best("audio")
            default_stream = next(
                (stream for stream in streams if stream is best_stream), streams[0]
            )
            selected_streams = [default_stream]
            if len(streams) > 1:
                self.ignored_tracks_message = _describe_ignored_tracks(streams, default_stream)
        if not all(stream.codec_context for stream in selected_streams):
            raise AudioError(
                f"{self.source_name}: contains no readable audio (FFmpeg lacks its codec)"
            )
        return selected_streams


def _open_container(adapter: StreamAdapter, is_pipe: bool) -> InputContainer:
    options = {**_NO_PROTOCOL_OPTIONS, **adapter.demuxer_options}
    if is_pipe:
        options |= _LOW_LATENCY_OPTIONS
    container: InputContainer = av.open(
        adapter, "r", adapter.raw_format, container_options=options, **_METADATA_OPTIONS
    )
    return container


def _describe_ignored_tracks(streams: list[av.AudioStream], selected_stream: av.AudioStream) -> str:
    labels = {}
    for track_number, stream in enumerate(streams, 1):
        title = stream.metadata.get("title") or stream.metadata.get("name")
        labels[stream] = f'{track_number} ("{title}")' if title else str(track_number)
    selected_label = labels.pop(selected_stream)
    return f"read audio track {selected_label} and ignored {', '.join(labels.values())}"


def _get_origin_s(container: InputContainer) -> float:
    """Return the timestamp that corresponds to sample 0 of the output."""
    start_s = (container.start_time or 0) / av.time_base
    if container.format.name.startswith(_ZERO_BASED_FORMATS) and start_s < _MAX_START_OFFSET_S:
        return 0.0
    return start_s


def _get_declared_duration_s(container: InputContainer) -> float:
    """Return the audio duration that the header states, or 0 if FFmpeg can only estimate it."""
    if len(container.streams) > 1:
        return 0
    duration_s = (container.duration or 0) / av.time_base
    bit_rate = container.streams.audio[0].codec_context.bit_rate or 0
    is_estimated_from_size = 0 < bit_rate / 8 * duration_s <= (container.size or 0) * 1.01
    return 0 if is_estimated_from_size else duration_s
