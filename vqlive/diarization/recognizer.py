"""Live recognition, as used for the microphone, replays, `track` and the evaluation."""

import math
from collections.abc import Iterable, Iterator

from numpy.typing import ArrayLike

from vqlive.audio.inputs import ArrayStream, AudioStream
from vqlive.audio.monitoring import ClippingWarner
from vqlive.config import Tuning
from vqlive.diarization.online import OnlineDiarizer
from vqlive.diarization.trackers import Accumulator, CumulativeTracker, Tracker, WindowTracker
from vqlive.results import Result
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule, create_decision_rule
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.system.threads import limit_blas_threads
from vqlive.units import NO_SAMPLES, RATE_HZ, UPDATE_SAMPLES, Floats


class ChunkRecognizer:
    """Turns chunk features into updates, with the tracker that the preset and settings select."""

    def __init__(
        self, speakers: EnrolledSpeakers, tuning: Tuning, *, scores_clusters: bool = False
    ) -> None:
        self._scores_clusters = scores_clusters  # see `OnlineDiarizer`
        self.rule = create_decision_rule(speakers, tuning)
        self.reset()

    @property
    def diarizer(self) -> OnlineDiarizer | None:
        """The tracker if it is an `OnlineDiarizer`, and otherwise None."""
        return self._tracker if isinstance(self._tracker, OnlineDiarizer) else None

    def reset(self) -> None:
        """Discard the speech so far, and every cluster."""
        self._accumulator = Accumulator(self.rule)
        self._tracker = self._create_tracker()

    def configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        """Switch to other speakers or settings of the same preset, and retain the clusters."""
        previous_rule = self.rule
        self.rule = create_decision_rule(speakers, tuning)
        if self.rule.shares_statistics_with(previous_rule):
            self._accumulator.rule = self.rule
        else:  # a sum cannot be rescored
            self._accumulator = Accumulator(self.rule)
        if math.inf in (previous_rule.tuning.window_s, tuning.window_s):
            self._tracker = self._create_tracker()
        else:
            self._tracker.configure(self.rule)

    def push(self, chunks: ChunkFeatures, end_s: float = math.inf) -> list[Result]:
        """Return an update for each chunk, timed at the end of the input that produced it.

        `end_s` is the duration of the stream so far. Chunks that the front end flushed after the
        end have no update.
        """
        statistics = self.rule.compute_statistics(chunks)
        is_cumulative = isinstance(self._tracker, CumulativeTracker)
        if not is_cumulative:
            self._accumulator.push(chunks, statistics)
        input_indices = chunks.indices + self.rule.speakers.pipeline.delay_chunks
        is_single_chunk = len(chunks) == 1  # the usual live case, which needs no slicing
        updates = []
        for offset, input_index in enumerate(input_indices.tolist()):
            chunk = chunks if is_single_chunk else chunks[offset : offset + 1]
            row = statistics if is_single_chunk else statistics[offset : offset + 1]
            if is_cumulative:
                self._accumulator.push(chunk, row)
            if input_index * UPDATE_SAMPLES / RATE_HZ < end_s:
                time_s = min((input_index + 1) * UPDATE_SAMPLES / RATE_HZ, end_s)
                updates.append(self._tracker.step(time_s, chunk, row))
        return updates

    def decide_overall(self, time_s: float) -> Result:
        return self._accumulator.decide(time_s)

    def _create_tracker(self) -> Tracker:
        if self.rule.tuning.window_s == math.inf:
            return CumulativeTracker(self._accumulator)
        if isinstance(self.rule, CalibratedRule):
            return OnlineDiarizer(self.rule, scores_clusters=self._scores_clusters)
        return WindowTracker(self.rule)


class Recognizer:
    """Produces an update for every 100 ms of audio, however that audio is split into blocks.

    Create one with `Database.recognizer`. It processes one stream, and is not thread-safe.

    Example:
        recognizer = database.recognizer(rate=48000)
        for block in blocks:
            for update in recognizer.push(block):
                print(update.time_s, update.voice)
    """

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning, rate: float = RATE_HZ) -> None:
        self._input = ArrayStream(rate)
        self._clipping_warner: ClippingWarner | None = ClippingWarner("the stream")
        self._front_end = speakers.pipeline.create_front_end()
        self._chunk_recognizer = ChunkRecognizer(speakers, tuning)
        self._sample_count = 0
        self._time_s = 0.0

    @limit_blas_threads()
    def push(
        self, samples: ArrayLike, *, last: bool = False, rate: float | None = None
    ) -> list[Result]:
        """Process the next samples of the stream, and return the updates that they complete.

        Args:
            samples: One channel, of shape (samples,).
            last: Ends the stream, with an update for any incomplete final 100 ms.
            rate: The sample rate of these and all later samples, in Hz, if it has changed.

        Raises:
            AudioError: If `samples` is not a one-dimensional array of finite numbers.
            SettingsError: If `rate` is invalid.
        """
        updates = []
        if rate is not None and rate != self._input.rate_hz:
            previous_input = self._input
            self._input = ArrayStream(rate)
            updates += self._recognize(previous_input.push(NO_SAMPLES, last=True), last=False)
        return updates + self._recognize(self._input.push(samples, last=last), last=last)

    def run(self, blocks: Iterable[ArrayLike]) -> Iterator[Result]:
        """Yield the updates of a whole stream of `blocks`. The errors are those of `push`."""
        if isinstance(blocks, AudioStream):  # which issues its own warning
            self._clipping_warner = None
        for block in blocks:
            yield from self.push(block)
        yield from self.push(NO_SAMPLES, last=True)

    def reset(self) -> None:
        """Discard the speech so far, and every guest. The updates' `time_s` keeps increasing."""
        self._chunk_recognizer.reset()

    @limit_blas_threads()
    def overall(self) -> Result:
        """Return one decision on all speech since the last reset, treated as one speaker's."""
        return self._chunk_recognizer.decide_overall(self._time_s)

    def _recognize(self, samples: Floats, *, last: bool) -> list[Result]:
        if self._clipping_warner:
            self._clipping_warner.push(samples)
        self._sample_count += len(samples)
        updates = []
        for chunks in self._front_end.push(samples, last=last):
            updates += self._chunk_recognizer.push(chunks, self._sample_count / RATE_HZ)
        if last:  # samples that are pushed later start after the padded last chunk
            self._sample_count += -self._sample_count % UPDATE_SAMPLES
        if updates:
            self._time_s = updates[-1].time_s
        return updates
