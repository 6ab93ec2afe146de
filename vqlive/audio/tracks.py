"""Conversion of an audio track's decoded frames to 16 kHz mono, and mixing of several tracks."""

from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from vqlive.audio.monitoring import ChannelMeter
from vqlive.audio.resampling import MonoResampler, validate_samples
from vqlive.errors import AudioError
from vqlive.units import NO_SAMPLES, Floats, to_samples

_BLOCK_SAMPLES = 1 << 16
_MAX_JITTER_S = 0.06  # browsers take frame timestamps from the wall clock
# A timestamp that jumps further than this, forward or backward, is a clock reset and not a gap.
_MAX_GAP_S = 6 * 3600
_MAX_OVERLAP_S = 0.5
# Gaps occupy no bytes, so without a limit a tiny file could decode to days of silence.
_GAP_ALLOWANCE_S = 3600
_MAX_GAP_RATIO = 20
# A track that lags the others by more than this is treated as silent in the meantime.
_MAX_LAG_SAMPLES = to_samples(60)
# An AudioResampler's threads outlive the file, and make a fork hang. The PyAV version for
# macOS 13 has no `threads` option.
_SINGLE_THREAD_OPTIONS: dict[str, Any] = (
    {"threads": 1} if hasattr(av.AudioResampler, "threads") else {}
)


class TrackConverter:
    """Converts one track's frames to 16 kHz mono, aligned with their timestamps.

    It fills gaps in the timestamps with silence, and never drops a sample.

    Attributes:
        position_s: The end of the last frame pushed, relative to the start of the output.
    """

    def __init__(
        self,
        source_name: str,
        origin_s: float,
        channel: int | None,
        channel_meter: ChannelMeter | None,
        *,
        is_low_latency: bool,
    ) -> None:
        """`origin_s` is the timestamp of output sample 0. `channel` counts from 1; None mixes all.

        Unless `is_low_latency`, frames are buffered into long blocks, which uses less CPU.
        """
        self.position_s = 0.0
        self._source_name = source_name
        self._origin_s = origin_s
        self._channel = channel
        self._channel_meter = channel_meter
        self._block_samples = None if is_low_latency else _BLOCK_SAMPLES
        self._frame_format: tuple[int, int, str] | None = None  # only compared for equality
        self._converted_s = 0.0  # lags `position_s` by the duration of the buffered frames
        self._total_gap_s = 0.0

    def push(self, frame: av.AudioFrame) -> Iterator[Floats]:
        """Yield the blocks that `frame` completes.

        Raises:
            AudioError: If the channel does not exist, a sample is invalid or the gaps are too long.
        """
        gap_s = 0.0 if frame.time is None else frame.time - self._origin_s - self.position_s
        if not -_MAX_OVERLAP_S < gap_s < _MAX_GAP_S:
            self._origin_s += gap_s
        elif gap_s > _MAX_JITTER_S:
            yield from self._fill_gap(gap_s)
        # Concatenated recordings can change format midstream, which needs new converters.
        frame_format = (frame.sample_rate, frame.layout.nb_channels, frame.format.name)
        if frame_format != self._frame_format:
            yield from self.flush()
            self._create_converters(frame.sample_rate, frame.layout.nb_channels)
            self._frame_format = frame_format
        self.position_s += frame.samples / frame.sample_rate
        yield from self._convert_frame(frame)

    def flush(self) -> Iterator[Floats]:
        """Yield the buffered audio. The next frame, if any, gets new converters."""
        if self._frame_format:
            yield from self._convert_frame(None)
            empty_block = NO_SAMPLES.reshape(0, self._selected_channel_count)
            yield self._resampler.push(empty_block, last=True)
            self._frame_format = None

    def _create_converters(self, rate_hz: int, channel_count: int) -> None:
        if self._channel and self._channel > channel_count:
            raise AudioError(
                f"{self._source_name}: channel {self._channel} exceeds its channel count, "
                f"{channel_count}"
            )
        self._selected_channel_count = 1 if self._channel else channel_count
        self._resampler = MonoResampler(rate_hz, self._selected_channel_count)
        self._float_converter = av.AudioResampler(
            "flt", frame_size=self._block_samples, **_SINGLE_THREAD_OPTIONS
        )

    def _fill_gap(self, gap_s: float) -> Iterator[Floats]:
        """Yield the buffered audio, and then `gap_s` of silence."""
        audio_duration_s = self.position_s - self._total_gap_s
        self._total_gap_s += gap_s
        if self._total_gap_s > _GAP_ALLOWANCE_S + _MAX_GAP_RATIO * audio_duration_s:
            raise AudioError(
                f"{self._source_name}: the gaps in its timestamps total {self._total_gap_s:.0f} s, "
                f"which exceeds the maximum of {_GAP_ALLOWANCE_S} s plus {_MAX_GAP_RATIO} times "
                "the duration of the audio before them"
            )
        yield from self.flush()
        block_count, remaining_samples = divmod(to_samples(gap_s), _BLOCK_SAMPLES)
        for _ in range(block_count):
            yield np.zeros(_BLOCK_SAMPLES, np.float32)
        yield np.zeros(remaining_samples, np.float32)
        self.position_s += gap_s
        self._converted_s += gap_s

    def _convert_frame(self, frame: av.AudioFrame | None) -> Iterator[Floats]:
        """Yield blocks of 16 kHz mono. None flushes the float converter."""
        for float_frame in self._float_converter.resample(frame):
            interleaved = np.asarray(float_frame.to_ndarray(), np.float32)
            samples = interleaved.reshape(float_frame.samples, -1)
            if self._channel:
                samples = samples[:, self._channel - 1 : self._channel]
            validate_samples(samples, self._source_name)
            if self._channel_meter and samples.shape[1] > 1:
                self._channel_meter.push(self._converted_s, samples, float_frame.sample_rate)
            self._converted_s += float_frame.samples / float_frame.sample_rate
            yield self._resampler.push(samples)


class TrackMixer:
    """Sums mono tracks whose blocks arrive interleaved."""

    def __init__(self, stream_indices: Iterable[int]) -> None:
        self._pending_mix = NO_SAMPLES
        # Where each track's next block belongs in `_pending_mix`. It is negative for a track that
        # lags behind the samples already yielded.
        self._write_offsets = dict.fromkeys(stream_indices, 0)

    def push(self, stream_index: int, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Add one track's `blocks`, and yield the part of the mix that is complete."""
        offsets = self._write_offsets
        if len(offsets) == 1:
            yield from blocks
            return
        for block in blocks:
            # Late audio is mixed in with a delay, but late silence is dropped.
            start = max(0, offsets[stream_index])
            offsets[stream_index] += len(block)
            if not block.any():
                block = block[: max(0, offsets[stream_index] - start)]
            stop = start + len(block)
            self._pending_mix = np.pad(
                self._pending_mix, (0, max(0, stop - len(self._pending_mix)))
            )
            self._pending_mix[start:stop] += block
            complete_count = max(min(offsets.values()), len(self._pending_mix) - _MAX_LAG_SAMPLES)
            if complete_count > 0:
                yield self._pending_mix[:complete_count].copy()
                self._pending_mix = self._pending_mix[complete_count:]
                for index in offsets:
                    offsets[index] -= complete_count

    def flush(self) -> Floats:
        """Return the rest of the mix, after all tracks have ended."""
        return self._pending_mix
