"""Runs a session's audio through one preset's front end and recognizer, a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.config import Tuning
from vqlive.diarization.labels import UserConstraint
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.streaming.events import (
    ClustersRelabeled,
    Configured,
    Event,
    Finished,
    SessionReset,
    UpdatesComputed,
)
from vqlive.units import NO_SAMPLES, RATE_HZ, UPDATE_SAMPLES, Floats, to_samples

_BLOCK_SAMPLES = to_samples(4)


class Analysis(ABC):
    """Analyzes `audio` from `first_chunk_index` on, and passes the results to `publish`."""

    def __init__(
        self,
        audio: RingBuffer | SpooledBuffer,
        publish: Callable[[Event], None],
        speakers: EnrolledSpeakers,
        tuning: Tuning,
        first_chunk_index: int,
    ) -> None:
        self._audio = audio
        self._publish = publish
        self._recognizer = ChunkRecognizer(speakers, tuning, scores_clusters=True)
        self._front_end = speakers.pipeline.create_front_end(first_chunk_index)
        self._analyzed_sample_count = first_chunk_index * UPDATE_SAMPLES
        self._is_flushed = False
        self.is_finished = False
        publish(Configured(speakers.index, tuning, is_rescaled=True))

    def is_compatible(self, speakers: EnrolledSpeakers, tuning: Tuning) -> bool:
        """Return whether the scores so far are on the scale that these settings would give."""
        rule = self._recognizer.rule
        pipeline = speakers.pipeline
        has_same_scale = bool(pipeline.calibration) or rule.tuning.measure == tuning.measure
        return rule.speakers.pipeline.fingerprint == pipeline.fingerprint and has_same_scale

    def configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        self._recognizer.configure(speakers, tuning)
        self._publish(Configured(speakers.index, tuning, is_rescaled=False))
        self._publish_labels(self._recognizer)

    def get_cluster_audio(self, cluster_id: int) -> Floats:
        diarizer = self._recognizer.diarizer
        speech = diarizer.get_speech(cluster_id) if diarizer else []
        return np.concatenate([NO_SAMPLES, *(chunks.get_samples() for chunks in speech)])

    def advance(self, has_source_ended: bool) -> bool:
        """Do the next unit of work. Return False if there is none."""
        if self._is_flushed:
            return not self.is_finished and self._finish()
        start = self._analyzed_sample_count
        end = self._audio.end
        if end - start < UPDATE_SAMPLES and not has_source_ended:
            return False
        stop = min(start + _BLOCK_SAMPLES, end)
        self._is_flushed = has_source_ended and stop == end
        if not self._is_flushed:  # whole chunks, so that the front end can be replaced
            stop -= stop % UPDATE_SAMPLES
        self._analyzed_sample_count = stop
        samples = self._audio.read(start, stop)[1]
        if len(samples) < stop - start:  # a long outage has overrun the ring buffer
            samples = np.pad(samples, (stop - start - len(samples), 0))
        for chunks in self._front_end.push(samples, last=self._is_flushed):
            self._process(chunks)
        return True

    @abstractmethod
    def close(self) -> None: ...

    def _publish_labels(self, recognizer: ChunkRecognizer) -> None:
        if diarizer := recognizer.diarizer:
            self._publish(ClustersRelabeled(diarizer.get_labels(), diarizer.aliases))

    def _process(self, chunks: ChunkFeatures) -> None:
        recognizer = self._recognizer
        updates = recognizer.push(chunks, self._audio.end / RATE_HZ)
        merges = recognizer.diarizer.pop_merges() if recognizer.diarizer else {}
        first_index = int(chunks.indices[0]) + recognizer.rule.speakers.pipeline.delay_chunks
        if updates:
            self._publish(UpdatesComputed(first_index, updates, merges))

    def _finish(self) -> bool:
        self.is_finished = True
        self._publish(Finished())
        return True


class LiveAnalysis(Analysis):
    """New settings apply from the present on, and the recognizer retains its clusters."""

    def reset(self) -> None:
        self._recognizer.reset()
        self._publish(SessionReset(self._recognizer.rule.speakers.index))

    def set_constraints(self, constraints: Mapping[int, UserConstraint]) -> None:
        if self._recognizer.diarizer:
            self._recognizer.diarizer.set_constraints(constraints)
            self._publish_labels(self._recognizer)

    def close(self) -> None:
        """Do nothing, since all state is in memory."""
