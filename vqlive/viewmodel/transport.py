"""The current position in a session, and the controls that start, stop and move it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
from psygnal import Signal, SignalInstance

from vqlive.audio.buffers import SpooledBuffer
from vqlive.audio.playback import Player, Playhead
from vqlive.diarization.annotation import Annotation, Speech
from vqlive.diarization.labels import NO_CLUSTER_ID, Label, UserConstraint, to_chunk_range
from vqlive.results import Result, SpeakerIndex, TimeRange, Turn, turns
from vqlive.streaming import events
from vqlive.streaming.session import LiveSession, ReplaySession, Session
from vqlive.streaming.sources import FileSource, MicrophoneSource
from vqlive.system.paths import FilePath
from vqlive.units import NO_SAMPLES, RATE_HZ, UPDATE_S, UPDATE_SAMPLES, Floats, to_samples
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_history import TalkTime, iter_label_runs, sum_talk_times
from vqlive.viewmodel.label_map import LiveLabelMap, ReplayLabelMap

LIVE_BUFFER_S = 300
MAX_SPEED = 1e4

_LABELS_INTERVAL_S = 0.5
_MAX_TAKE_CHUNKS = 400
_LABEL_LAG_CHUNKS = 4  # an online label outlasts its turn by about this much
_MAX_LEAD_SAMPLES = to_samples(0.06)
_CLOCK_RATE_FACTOR = 0.995  # under 1, so that a slow sound card's clock does not fall behind


class Transport(ABC):
    """A session, the history of its updates, and a position in them.

    The session's worker thread writes the history. Signals are emitted only on the thread that
    calls `poll` and the other methods, so that widgets can connect to them directly.

    Attributes:
        display_position: The position as of the last `poll`, smoothed for scrolling, in samples.
        is_presentation: Whether it is a microphone, or stands in for one as the demo does. A
            replay then loops, and its talk times end at the playhead.
        microphone: This object if it is a `MicrophoneTransport`, and otherwise None.
        replay: This object if it is a `ReplayTransport`, and otherwise None.
    """

    history_reset = Signal()
    speakers_changed = Signal()
    audio_received = Signal()
    labels_changed = Signal()
    annotation_changed = Signal()
    warning_changed = Signal()
    running_changed = Signal()
    position_changed = Signal()
    chunk_changed = Signal(int)
    seeked = Signal()

    title = ""
    is_presentation = True
    microphone: "MicrophoneTransport | None" = None
    replay: "ReplayTransport | None" = None

    def __init__(self, session: Session, history: History) -> None:
        self.session = session
        self.history = history
        self.is_running = True
        self.display_position = 0
        self._chunk_index = -1
        self._pending_signals: set[SignalInstance] = set()
        # In the order of emission. They are created here, since the worker must not race to do so.
        self._worker_signals = (
            self.history_reset,
            self.speakers_changed,
            self.audio_received,
            self.labels_changed,
            self.annotation_changed,
            self.warning_changed,
        )
        session.subscribe(self._handle_event)
        session.start()

    @property
    def warning_message(self) -> str:
        return self.session.warning_message

    @property
    def duration_s(self) -> float:
        return self.session.audio.end / RATE_HZ

    @abstractmethod
    def get_position(self) -> int:
        """Return the current position in samples."""

    @abstractmethod
    def set_running(self, is_running: bool) -> None: ...

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def get_updates(self) -> tuple[SpeakerIndex, Iterator[Result]]:
        """Return all updates, for an export. This may block, so the GUI thread must not call it."""

    @abstractmethod
    def get_turns(self) -> tuple[SpeakerIndex, Iterable[Turn]]:
        """Return all turns, for an export. This may block, as `get_updates` does."""

    @abstractmethod
    def close(self) -> None: ...

    def poll(self) -> None:
        """Advance the position, and emit each signal that the worker has queued, once."""
        for signal in self._worker_signals:
            if signal in self._pending_signals and self._is_due(signal):
                self._pending_signals.discard(signal)
                signal.emit()
        self._set_display_position(self._advance())

    def get_chunk_index(self) -> int:
        """Return the index of the last chunk before the position that has an update, or -1."""
        return min(self.get_position() // UPDATE_SAMPLES, self.history.end_index) - 1

    def get_annotation(self) -> Annotation:
        """Return the turns that a correction would edit. These are the online turns so far."""
        speaker_index = self.history.speaker_index
        return replace(
            self.session.annotation.with_speaker_index(speaker_index),
            turns=self.history.get_turns(0, self.history.end_index),
            needs_decision=True,
            is_online=True,
        )

    def set_annotation(self, annotation: Annotation) -> None:
        """Show `annotation` at once, although the worker may be too busy to apply it yet."""
        self.session.set_annotation(annotation)
        self.annotation_changed.emit()

    def get_talk_times(self, stop_index: int) -> dict[Label, TalkTime]:
        return self.history.labels.compute_talk_times(stop_index)

    def read_audio(self, start_s: float, end_s: float) -> Floats:
        """Return as much of this range as the session still retains."""
        _, samples = self.session.audio.read(to_samples(start_s), to_samples(end_s))
        return samples

    def read_recent_audio(self, sample_count: int) -> Floats:
        position = self.get_position()
        _, samples = self.session.audio.read(position - sample_count, position)
        return samples

    def read_speaker_audio(self, speech: Speech) -> Floats:
        """Return enough of `speech` for an enrollment recording. This may block."""
        if speech.cluster_id != NO_CLUSTER_ID:
            retained_audio = self.session.get_cluster_audio(speech.cluster_id)
            if len(retained_audio):
                return retained_audio

        lag_chunks = _LABEL_LAG_CHUNKS if self.microphone else 0
        audio_by_start: dict[int, Floats] = {}
        remaining_chunks = _MAX_TAKE_CHUNKS
        ranges = starmap(to_chunk_range, speech.ranges)
        longest_first = sorted(ranges, key=lambda bounds: bounds[0] - bounds[1])
        for start, stop in longest_first:
            stop = min(stop - lag_chunks, start + remaining_chunks)
            audio_by_start[start] = self.read_audio(start * UPDATE_S, stop * UPDATE_S)
            remaining_chunks -= len(audio_by_start[start]) // UPDATE_SAMPLES
        return np.concatenate(
            [NO_SAMPLES, *(audio_by_start[key] for key in sorted(audio_by_start))]
        )

    def _is_due(self, signal: SignalInstance) -> bool:
        """Return whether to emit a queued signal now, or else at a later `poll`."""
        return True

    @abstractmethod
    def _advance(self) -> int:
        """Bring the playhead up to date with the clock, and return the position to display."""

    def _set_display_position(self, position: int) -> None:
        if position != self.display_position:
            self.display_position = position
            self.position_changed.emit()
        chunk_index = self.get_chunk_index()
        if chunk_index != self._chunk_index:
            self._chunk_index = chunk_index
            self.chunk_changed.emit(chunk_index)

    def _handle_event(self, event: events.Event) -> None:
        """Apply `event` to the history, on the worker thread, and queue the signals for it."""
        queue_signal = self._pending_signals.add
        match event:
            case events.AudioReceived():
                queue_signal(self.audio_received)
            case events.UpdatesComputed(first_index, updates, merges):
                self.history.write(first_index, updates, merges)
                queue_signal(self.labels_changed)
            case events.AnnotationChanged(annotation):
                self.history.labels.set_annotation(annotation)
                queue_signal(self.labels_changed)
                queue_signal(self.annotation_changed)
            case events.Configured(speaker_index, tuning, is_rescaled):
                self.history.set_speaker_index(speaker_index, is_rescaled=is_rescaled)
                self.history.labels.configure(speaker_index, is_closed_set=tuning.closed_set)
                queue_signal(self.speakers_changed)
            case events.WarningChanged():
                queue_signal(self.warning_changed)


class ClockSmoother:
    """Turns a sample count that grows in blocks into a position that advances evenly.

    The position extrapolates between blocks, and is never behind the audio that has arrived.
    """

    def __init__(self) -> None:
        self._position = 0.0
        self._updated_at_s = 0.0

    def update(self, sample_count: int, now_s: float, *, is_running: bool) -> int:
        """Return the position at `now_s`, when `sample_count` samples have arrived."""
        position = self._position
        if is_running and position > 0:
            position += (now_s - self._updated_at_s) * RATE_HZ * _CLOCK_RATE_FACTOR
        self._position = min(max(position, sample_count), sample_count + _MAX_LEAD_SAMPLES)
        self._updated_at_s = now_s
        return round(self._position)


class MicrophoneTransport(Transport):
    """The position is the latest sample from the microphone."""

    session: LiveSession

    def __init__(self, device: str | None = None, channel: int | None = None) -> None:
        self.microphone = self
        self._source = MicrophoneSource(device, channel)
        self._clock_smoother = ClockSmoother()
        self._constraints: dict[int, UserConstraint] = {}
        history = History(SpeakerIndex(), LiveLabelMap())
        super().__init__(LiveSession(self._source, LIVE_BUFFER_S + 1), history)

    def get_position(self) -> int:
        return self.session.audio.end

    def set_running(self, is_running: bool) -> None:
        """Open or release the device. The clusters and the history are retained."""
        self.is_running = is_running
        self._source.set_paused(not is_running)
        self.session.wake()
        self.running_changed.emit()

    def select_input(self, device: str | None, channel: int | None) -> None:
        self._source.device = device
        self._source.channel = channel
        was_running = self.is_running
        self.set_running(False)
        self.set_running(was_running)

    def reset(self) -> None:
        self.session.reset()

    def get_updates(self) -> tuple[SpeakerIndex, Iterator[Result]]:
        return self.history.speaker_index, self.history.iter_results(0, self.history.end_index)

    def get_turns(self) -> tuple[SpeakerIndex, Iterable[Turn]]:
        speaker_index, updates = self.get_updates()
        return speaker_index, turns(updates, self.history.first_index * UPDATE_S)

    def close(self) -> None:
        self.session.close()

    def _advance(self) -> int:
        return self._clock_smoother.update(
            self.get_position(), time.monotonic(), is_running=self.is_running
        )

    def _handle_event(self, event: events.Event) -> None:
        labels = self.history.labels
        match event:
            case events.Configured(is_rescaled=True):
                labels.remember_labels()
            case events.ClustersRelabeled(label_by_cluster_id, aliases):
                labels.relabel_clusters(label_by_cluster_id, aliases)
                self._pending_signals.add(self.labels_changed)
            case events.SessionReset(speaker_index):
                self.history = History(speaker_index, LiveLabelMap())
                self.history.labels.configure(
                    speaker_index, is_closed_set=labels.label_map.is_closed_set
                )
                self._pending_signals.add(self.history_reset)
        super()._handle_event(event)
        if isinstance(event, events.AnnotationChanged | events.UpdatesComputed):
            constraints = labels.label_map.get_constraints()
            if constraints != self._constraints:
                self._constraints = constraints
                self.session.set_constraints(constraints)


class ReplayTransport(Transport):
    """The session analyzes the file as fast as it can, while a playhead moves over the results.

    Attributes:
        loop: Whether playback restarts at the end of the file.
        loop_range: A range that is played repeatedly.
    """

    session: ReplaySession

    def __init__(
        self, file: FilePath, *, is_presentation: bool = False, annotation: Annotation | None = None
    ) -> None:
        session = ReplaySession(FileSource(file))
        if annotation:
            session.set_annotation(annotation)
        self.file = file
        self.replay = self
        self.title = Path(session.source.name).name
        self.is_presentation = is_presentation
        self.loop = is_presentation
        self.loop_range: TimeRange | None = None
        self._offline_talk_times: dict[Label, TalkTime] = {}
        self._labels_emitted_at_s = 0.0
        self._speed = 1.0
        self._playhead = Playhead(0)
        self._player = Player(
            lambda start, stop: session.audio.read(start, stop)[1], self._playhead
        )
        super().__init__(session, History(SpeakerIndex(), ReplayLabelMap(), SpooledBuffer))

    @property
    def duration_s(self) -> float:
        if self.session.has_source_ended:
            return super().duration_s
        return max(super().duration_s, self.session.source.header_duration_s)

    def get_position(self) -> int:
        return min(to_samples(self._playhead.position_s), self._get_analyzed_sample_count())

    def get_chunk_index(self) -> int:
        if self._is_at_end():  # the last chunk may be incomplete
            return self.history.end_index - 1
        return super().get_chunk_index()

    def get_annotation(self) -> Annotation:
        annotation = self.session.annotation
        is_complete = annotation.settings or (annotation.is_corrected and not annotation.is_online)
        return annotation if is_complete else super().get_annotation()

    def get_talk_times(self, stop_index: int) -> dict[Label, TalkTime]:
        """Return the times in the whole file, once its offline turns are known."""
        if self._offline_talk_times and not self.is_presentation:
            return self._offline_talk_times
        return super().get_talk_times(stop_index)

    def set_running(self, is_running: bool) -> None:
        """Play or pause. Playing from the end starts again."""
        position_s = self._playhead.position_s
        if is_running and self.session.has_source_ended and position_s >= self.duration_s:
            position_s = 0
        self.is_running = is_running
        self.seek(position_s)
        self.running_changed.emit()

    def set_speed(self, speed: float) -> None:
        self._speed = min(speed, MAX_SPEED)

    def seek(self, time_s: float) -> None:
        if abs(time_s - self._playhead.position_s) > UPDATE_S / 2:
            self.seeked.emit()
        self._playhead.move(min(max(time_s, 0), self.duration_s), 0)
        self._set_display_position(self.get_position())

    def reset(self) -> None:
        self.seek(0)

    def get_updates(self) -> tuple[SpeakerIndex, Iterator[Result]]:
        self.session.wait_until_finished()
        end_s = self.duration_s
        updates = (
            update if update.time_s <= end_s else replace(update, time_s=end_s)
            for update in self.history.iter_results(0, self.history.end_index)
        )
        return self.history.speaker_index, updates

    def get_turns(self) -> tuple[SpeakerIndex, Iterable[Turn]]:
        self.session.wait_until_decided()
        return self.history.speaker_index, self.session.annotation.turns

    def close(self) -> None:
        self._player.close(timeout_s=0.3)
        self.session.close(timeout_s=0.5)

    def _is_due(self, signal: SignalInstance) -> bool:
        """Limit redraws during a pass, since they would take most of the time from the worker."""
        if signal is not self.labels_changed or self.session.is_finished:
            return True
        now_s = time.monotonic()
        if now_s - self._labels_emitted_at_s < _LABELS_INTERVAL_S:
            return False
        self._labels_emitted_at_s = now_s
        return True

    def _get_analyzed_sample_count(self) -> int:
        return min(self.session.audio.end, self.history.end_index * UPDATE_SAMPLES)

    def _is_at_end(self) -> bool:
        return self.session.has_source_ended and self.get_position() == self.session.audio.end

    def _advance(self) -> int:
        if self.is_running and self.loop_range and self._playhead.position_s >= self.loop_range[1]:
            self.seek(self.loop_range[0])

        speed = self._speed if self.is_running else 0
        position_s = self._playhead.position_s
        analyzed_sample_count = self._get_analyzed_sample_count()
        if self.is_running and self._is_at_end():
            self._loop_or_stop()
        elif to_samples(position_s) >= analyzed_sample_count:  # wait for the analysis
            if speed == MAX_SPEED:
                position_s = analyzed_sample_count / RATE_HZ
            self._playhead.move(position_s, 0)
        elif self._playhead.speed != speed:
            self._playhead.move(position_s, speed)
        return self.get_position()

    def _loop_or_stop(self) -> None:
        if (self.loop or self.loop_range) and self.duration_s > 0:
            self._playhead.move(self.loop_range[0] if self.loop_range else 0, self._speed)
        else:
            self._playhead.move(self.duration_s, 0)
            self.is_running = False
            self.running_changed.emit()

    def _handle_event(self, event: events.Event) -> None:
        match event:
            case events.AnnotationChanged(annotation):
                runs = () if annotation.is_online else iter_label_runs(annotation)
                self._offline_talk_times = sum_talk_times(runs)
            case events.ClustersRelabeled(label_by_cluster_id):
                self.history.labels.overwrite_decisions(label_by_cluster_id)
                self._pending_signals.add(self.labels_changed)
        super()._handle_event(event)
