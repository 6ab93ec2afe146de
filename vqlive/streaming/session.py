"""The worker thread that reads a source, analyzes its audio and publishes events."""

import logging
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.config import Tuning
from vqlive.diarization.annotation import Annotation
from vqlive.diarization.labels import UserConstraint
from vqlive.errors import VqliveError
from vqlive.results import SpeakerIndex
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.streaming.analysis import Analysis, LiveAnalysis
from vqlive.streaming.events import AnnotationChanged, AudioReceived, Event, Failed, WarningChanged
from vqlive.streaming.replay_analysis import ReplayAnalysis, SharedAnnotation
from vqlive.streaming.sources import FileSource, Source
from vqlive.system.threads import limit_blas_threads
from vqlive.units import NO_SAMPLES, UPDATE_SAMPLES, Floats, to_samples

Subscriber = Callable[[Event], object]

_MAX_RESCORED_CHUNKS = 600  # of a live session, after a change of preset
_REQUEST_TIMEOUT_S = 5
_DECISION_POLL_INTERVAL_S = 0.05

_logger = logging.getLogger(__name__)


class Session(ABC):
    """Reads `source` into `audio` and analyzes it, on one worker thread.

    Requests are queued, and the worker applies them between blocks. Only `get_cluster_audio`,
    the `wait_until` methods and `close` block the caller.
    """

    audio: RingBuffer | SpooledBuffer
    first_chunk_index = 0  # at which the current front end started, and so its frames

    def __init__(self, source: Source) -> None:
        self.source = source
        self.has_source_ended = False
        self._analysis: Analysis | None = None
        self._speaker_index: SpeakerIndex | None = None
        self._shared_annotation = SharedAnnotation()
        self._subscribers: tuple[Subscriber, ...] = ()
        self._source_error = ""
        self._analysis_error = ""
        self._subscriber_error = ""  # cleared only once the event that it missed is obsolete
        self._published_warning = ""
        self._requests: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._idle_condition = threading.Condition()
        self._is_idle = False
        self._is_closing = False
        self._worker = threading.Thread(target=self._run, name="vqlive-session", daemon=True)

    @property
    def annotation(self) -> Annotation:
        """A replay's offline turns, or a live session's turns as of the last correction."""
        return self._shared_annotation.value

    @property
    def error_message(self) -> str:
        """The failure of the source, the analysis or a subscriber; or an empty string."""
        return self._source_error or self._analysis_error or self._subscriber_error

    @property
    def warning_message(self) -> str:
        """`error_message`, or else the source's current problem."""
        return self.error_message or self.source.warning_message

    @property
    def is_finished(self) -> bool:
        """Whether the source has ended, and all of it is analyzed under the current settings."""
        return self._is_idle and self._is_analysis_finished()

    def start(self) -> None:
        self._worker.start()

    def subscribe(self, subscriber: Subscriber) -> None:
        self._subscribers += (subscriber,)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._subscribers = tuple(other for other in self._subscribers if other != subscriber)

    def configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        """Recognize `speakers` from now on. This also restarts an analysis that has failed."""
        self._submit(lambda: self._configure(speakers, tuning))

    def set_annotation(self, annotation: Annotation) -> None:
        """Replace `annotation` at once. Subscribers get it from the worker."""
        self._shared_annotation.set(annotation)
        self._submit(self._handle_annotation_change)

    def get_cluster_audio(self, cluster_id: int) -> Floats:
        """Return the speech that the online diarizer retains for a cluster, which may be none."""

        def reply() -> None:
            analysis = self._analysis
            replies.put(analysis.get_cluster_audio(cluster_id) if analysis else NO_SAMPLES)

        replies = SimpleQueue[Floats]()
        self._submit(reply)
        try:
            return replies.get(timeout=_REQUEST_TIMEOUT_S)
        except Empty:
            return NO_SAMPLES

    def wake(self) -> None:
        """Make the worker check whether the source is still paused."""
        self._submit(lambda: None)

    def wait_until_finished(self) -> None:
        """Block until a finite source has been analyzed.

        Raises:
            VqliveError: If the session has failed, was closed or was never configured.
        """
        with self._idle_condition:
            self._idle_condition.wait_for(lambda: self._is_idle or self._is_closing)
        if self.error_message or not self._is_analysis_finished():
            raise VqliveError(self.error_message or f"{self.source.name}: has not been analyzed")

    def close(self, timeout_s: float = 2.0) -> None:
        """Stop the worker. One that is blocked on a stalled pipe may outlive `timeout_s`."""
        self._is_closing = True
        self.wake()
        self._worker.join(timeout_s)

    @abstractmethod
    def _create_analysis(self, speakers: EnrolledSpeakers, tuning: Tuning) -> Analysis: ...

    def _is_analysis_finished(self) -> bool:
        analysis = self._analysis
        return analysis is not None and analysis.is_finished

    def _submit(self, request: Callable[[], object]) -> None:
        with self._idle_condition:
            self._is_idle = False
            self._requests.put(request)
            self._idle_condition.notify_all()

    def _run(self) -> None:
        try:
            while not self._is_closing:
                try:
                    self._run_step()
                except Exception as error:
                    # Recognition stops until the next `configure`, but the source is still read.
                    self._close_analysis()
                    self._analysis_error = self._report_error(error)
        finally:
            self._release_resources()

    def _run_step(self) -> None:
        with limit_blas_threads():
            has_advanced = self._requests.empty() and self._advance()
        self._publish_warning()
        if not has_advanced:
            request = self._wait_for_request()
            with limit_blas_threads():
                request()

    def _wait_for_request(self) -> Callable[[], object]:
        with self._idle_condition:
            self._is_idle = self._requests.empty()
            self._idle_condition.notify_all()
        return self._requests.get()

    def _advance(self) -> bool:
        """Analyze or read one block. Return False if there is nothing to do."""
        if self._analysis and self._analysis.advance(self.has_source_ended):
            return True
        if self.has_source_ended or self.source.is_paused:
            return False
        self._read_source()
        return True

    def _read_source(self) -> None:
        try:
            samples = self.source.read()
            if samples is None:
                self.has_source_ended = True
                return
            self.audio.write(samples)
        except Exception as error:  # the audio so far can still be analyzed
            self._source_error = self._report_error(error)
            self.has_source_ended = True
        else:
            self._publish(AudioReceived(samples))

    def _configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        self._speaker_index = speakers.index
        if self._analysis and self._analysis.is_compatible(speakers, tuning):
            self._analysis.configure(speakers, tuning)
        else:
            self._close_analysis()
            self._analysis_error = ""
            self._analysis = self._create_analysis(speakers, tuning)
        self._handle_annotation_change()

    def _handle_annotation_change(self) -> None:
        if speaker_index := self._speaker_index:
            self._shared_annotation.update(lambda old: old.with_speaker_index(speaker_index))
        self._publish(AnnotationChanged(self.annotation))

    def _close_analysis(self) -> None:
        if self._analysis:
            self._analysis.close()
        self._analysis = None

    def _release_resources(self) -> None:
        self.source.close()
        self._close_analysis()

    def _publish(self, event: Event) -> None:
        for subscriber in self._subscribers:
            try:
                subscriber(event)
            except Exception as error:  # the other subscribers must still get the event
                if not self._subscriber_error:  # report once, since it may raise at every event
                    self._subscriber_error = self._format_error(error)
                    self._report_error(error)

    def _publish_warning(self) -> None:
        message = self.warning_message
        if message != self._published_warning:
            self._published_warning = message
            self._publish(WarningChanged(message))

    def _report_error(self, error: Exception) -> str:
        """Log and publish `error`, and return its message for the user."""
        # The message may contain a speaker's name, so the log gets only the type and traceback.
        stack = "".join(traceback.format_tb(error.__traceback__))
        level = logging.INFO if isinstance(error, VqliveError) else logging.ERROR
        _logger.log(level, "the session failed with %s at\n%s", type(error).__name__, stack)
        self._publish(Failed(error))
        return self._format_error(error)

    def _format_error(self, error: Exception) -> str:
        if isinstance(error, VqliveError):
            return str(error)
        cause = error.strerror if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
        return f"{self.source.name}: analysis failed ({cause})"


class LiveSession(Session):
    """Retains the last `buffer_s` of audio. New settings apply from the present on."""

    audio: RingBuffer
    _analysis: LiveAnalysis | None

    def __init__(self, source: Source, buffer_s: float) -> None:
        super().__init__(source)
        self.audio = RingBuffer(to_samples(buffer_s))
        self._start_index: int | None = None  # the first chunk since the start or the last reset

    def reset(self) -> None:
        """Discard all clusters, updates and corrections."""
        self._submit(self._reset)

    def set_constraints(self, constraints: Mapping[int, UserConstraint]) -> None:
        """Constrain the online clusters with these ids, in place of any earlier constraints."""

        def apply_constraints() -> None:
            if self._analysis:
                self._analysis.set_constraints(constraints)

        self._submit(apply_constraints)

    def _reset(self) -> None:
        if self._analysis:
            self._subscriber_error = ""
            self._start_index = self.audio.end // UPDATE_SAMPLES
            self._analysis.reset()
            self.set_annotation(Annotation())

    def _create_analysis(self, speakers: EnrolledSpeakers, tuning: Tuning) -> LiveAnalysis:
        current_index = self.audio.end // UPDATE_SAMPLES
        if self._start_index is None:
            self._start_index = current_index
        rescored_count = min(_MAX_RESCORED_CHUNKS, self.audio.capacity // UPDATE_SAMPLES - 1)
        first_index = max(self._start_index, current_index - rescored_count)
        self.first_chunk_index = first_index
        return LiveAnalysis(self.audio, self._publish, speakers, tuning, first_index)


class ReplaySession(Session):
    """Retains all of a file's audio on disk. New settings apply to the whole file."""

    audio: SpooledBuffer
    source: FileSource
    _analysis: ReplayAnalysis | None

    def __init__(self, source: FileSource) -> None:
        super().__init__(source)
        self.audio = SpooledBuffer()

    def wait_until_decided(self) -> None:
        """Block until `annotation` is final. The errors are those of `wait_until_finished`."""

        def reply() -> None:
            replies.put(self._analysis is not None and self._analysis.is_decided)

        replies = SimpleQueue[bool]()
        while not (self._is_idle or self._is_closing or self.error_message):
            self._submit(reply)  # which the worker runs after all earlier requests
            with suppress(Empty):
                if replies.get(timeout=_DECISION_POLL_INTERVAL_S) and not self.error_message:
                    return
            time.sleep(_DECISION_POLL_INTERVAL_S)
        self.wait_until_finished()

    def _configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        if self._subscriber_error:  # a new analysis publishes every update again
            self._subscriber_error = ""
            self._close_analysis()
        super()._configure(speakers, tuning)

    def _create_analysis(self, speakers: EnrolledSpeakers, tuning: Tuning) -> ReplayAnalysis:
        channel_meter = self.source.channel_meter
        return ReplayAnalysis(
            self.audio, self._publish, speakers, tuning, channel_meter, self._shared_annotation
        )

    def _handle_annotation_change(self) -> None:
        super()._handle_annotation_change()
        if self._analysis:
            self._analysis.request_decision()

    def _release_resources(self) -> None:
        super()._release_resources()
        self.audio.close()
