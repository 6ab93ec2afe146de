"""The `Tracker` base class, and the trackers that sum speech without clustering it."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace

import numpy as np

from vqlive.results import Result
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import DecisionRule
from vqlive.scoring.statistics import SpeechSampler, Statistics
from vqlive.units import UPDATE_S

# A shorter pause is part of the turn.
MIN_SILENCE_CHUNKS = 8
# Live, the encoder processes an incomplete window again after this many chunks.
_LIVE_ENCODER_HOP_CHUNKS = 5


class Tracker(ABC):
    """Produces an update for each chunk, which depends only on that chunk and on earlier ones."""

    def __init__(self, rule: DecisionRule) -> None:
        self.rule = rule
        self._pause_chunk_count = MIN_SILENCE_CHUNKS
        self._last_result = rule.create_silence(0.0)

    def configure(self, rule: DecisionRule) -> None:
        """Switch to other speakers or settings of the same preset, and retain the state."""
        self.rule = rule
        speaker_index = rule.speakers.index
        last_result = self._last_result
        if last_result.speaker_index.ids == speaker_index.ids:
            self._last_result = replace(last_result, speaker_index=speaker_index)
        elif last_result.state != "silence":
            self._last_result = Result(last_result.time_s, "listening", speaker_index=speaker_index)

    def step(self, time_s: float, chunk: ChunkFeatures, statistics: Statistics) -> Result:
        """Process one chunk, given its row from `rule.compute_statistics`."""
        if chunk.speech_s[0] and len(chunk.frames):
            self._last_result = self._process_speech(time_s, chunk, statistics)
            self._pause_chunk_count = 0
            return self._last_result
        self._pause_chunk_count += 1
        # The front end's delay has already passed when a chunk arrives.
        max_pause_chunks = MIN_SILENCE_CHUNKS - self.rule.speakers.pipeline.delay_chunks
        if self._pause_chunk_count < max_pause_chunks:
            return replace(self._last_result, time_s=time_s, overlap=False)
        if self._pause_chunk_count == max_pause_chunks:
            self._end_speech()
        self._last_result = self.rule.create_silence(time_s)
        return self._last_result

    @abstractmethod
    def _process_speech(
        self, time_s: float, chunk: ChunkFeatures, statistics: Statistics
    ) -> Result: ...

    @abstractmethod
    def _end_speech(self) -> None:
        """Handle the end of speech. This is called once, when a pause becomes silence."""


class WindowTracker(Tracker):
    """The paper presets' tracker. It scores a sliding window of the speech since a silence."""

    def __init__(self, rule: DecisionRule) -> None:
        super().__init__(rule)
        self._window: deque[tuple[ChunkFeatures, Statistics]] = deque()
        self.configure(rule)

    def configure(self, rule: DecisionRule) -> None:
        super().configure(rule)
        rescored = [(chunk, rule.compute_statistics(chunk)) for chunk, _ in self._window]
        self._window = deque(rescored, maxlen=round(rule.tuning.window_s / UPDATE_S))

    def _process_speech(
        self, time_s: float, chunk: ChunkFeatures, statistics: Statistics
    ) -> Result:
        self._window.append((chunk, statistics))
        total = Statistics.concatenate([row for _, row in self._window]).sum()
        return self.rule.decide(time_s, total, is_live=True)

    def _end_speech(self) -> None:
        self._window.clear()


class Accumulator:
    """Sums a whole stream as one speaker. The encoder processes only a sample, on demand."""

    def __init__(self, rule: DecisionRule) -> None:
        self.rule = rule
        self.sampler = SpeechSampler()
        self._total: Statistics | None = None
        self._is_scorable = False

    def push(self, chunks: ChunkFeatures, statistics: Statistics) -> None:
        # In double precision, since a stream may last for hours.
        total = statistics.apply(lambda array: array.sum(axis=0, keepdims=True, dtype=np.float64))
        self._total = self._total + total if self._total else total
        if len(chunks.frames):
            # The paper presets score every frame, and would otherwise identify digital silence.
            self._is_scorable = self._is_scorable or chunks.is_audible()
            if self.rule.speakers.pipeline.calibration:
                self.sampler.push(chunks.select_speech())

    def decide(self, time_s: float, *, is_live: bool = False) -> Result:
        if not (self._total and self._is_scorable):
            return self.rule.create_silence(time_s)
        total = self._total.apply(lambda array: array.astype(np.float32))
        if self.rule.speakers.pipeline.encoder_size:
            length_multiple = _LIVE_ENCODER_HOP_CHUNKS if is_live else 1
            total = total.add_encodings(self.sampler.get_windows(length_multiple))
        return self.rule.decide(time_s, total, is_live=is_live)


class CumulativeTracker(Tracker):
    """Reports the decision of an `Accumulator`, which its owner updates before each step."""

    def __init__(self, accumulator: Accumulator) -> None:
        super().__init__(accumulator.rule)
        self._accumulator = accumulator

    def _process_speech(
        self, time_s: float, chunk: ChunkFeatures, statistics: Statistics
    ) -> Result:
        result = self._accumulator.decide(time_s, is_live=True)
        is_guest = self.rule.speakers.pipeline.calibration and result.state == "unknown"
        has_overlap = bool(chunk.overlap_probabilities[0] > 0.5)
        return replace(result, guest=1 if is_guest else None, overlap=has_overlap)

    def _end_speech(self) -> None:
        pass
