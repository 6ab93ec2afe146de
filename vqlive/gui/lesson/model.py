"""The state of the lesson, which the main window and the stage share."""

from dataclasses import replace

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from vqlive.gui.common.widgets import Throttle
from vqlive.gui.controller import Controller
from vqlive.units import UPDATE_SAMPLES, to_samples
from vqlive.viewmodel.lesson.excerpt import Excerpt, Recognition, find_last_speech
from vqlive.viewmodel.lesson.frame_analysis import FrameAnalysis
from vqlive.viewmodel.lesson.match_analysis import MatchAnalysis
from vqlive.viewmodel.lesson.steps import KMeansState, LessonData, Step, get_steps

ALL_STEPS = 0

_UPDATE_INTERVAL_MS = 500  # plots that change faster cannot be read
_KMEANS_INTERVAL_MS = 700
_KMEANS_PAUSE_INTERVALS = 3  # between the last iteration and the restart


class LessonModel(QObject):
    """Follows the last speech before the position, but only while a view is visible.

    Attributes:
        step_number: The number of the enlarged step, from 1; or `ALL_STEPS`.
        is_frozen: Whether `data` retains its audio when the position changes.
        data: The inputs of the steps. None until a view is shown and there has been speech.
    """

    changed = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.step_number = ALL_STEPS
        self.is_frozen = False
        self.data: LessonData | None = None
        self._controller = controller
        self._visible_views: set[QObject] = set()
        self._kmeans_timer = QTimer(self, interval=_KMEANS_INTERVAL_MS)
        self._kmeans_timer.timeout.connect(self._advance_kmeans)
        self._throttle = Throttle(self, _UPDATE_INTERVAL_MS, self._update_data)
        for signal in (
            controller.snapshot_changed,
            controller.speakers_changed,
            controller.tracks_changed,  # a frozen moment may have been scored again
        ):
            # Queued, so that several changes in one poll of the transport cause one update.
            signal.connect(self._request_update, Qt.ConnectionType.QueuedConnection)
        controller.source_changed.connect(self._handle_source_change)

    @property
    def analysis(self) -> MatchAnalysis | None:
        return self.data.match if self.data else None

    @property
    def steps(self) -> tuple[Step, ...]:
        if self.data:
            return get_steps(self.data.frame.pipeline.preset.name)
        return get_steps(self._controller.preset_name)

    def set_view_visible(self, view: QObject, is_visible: bool) -> None:
        if is_visible:
            self._visible_views.add(view)
            self._kmeans_timer.start()
            self._update_data()
        else:
            self._visible_views.discard(view)
            if not self._visible_views:
                self._kmeans_timer.stop()

    def show_step(self, step_number: int) -> None:
        """Enlarge `step_number`. The numbers wrap around, through `ALL_STEPS`."""
        self.step_number = step_number % (len(self.steps) + 1)
        if self.data:
            self.data = self.data._replace(kmeans=KMeansState(self.data.match, 0))
        self.changed.emit()

    def set_frozen(self, is_frozen: bool) -> None:
        self._update_data()  # which the throttle may have deferred
        self.is_frozen = is_frozen
        self._update_data()
        self.changed.emit()

    def freeze_at(self, time_s: float) -> None:
        """Freeze on the last speech up to `time_s` in the recording, and select a voiced frame."""
        self.is_frozen = True
        self.data = None
        excerpt = self._find_excerpt(to_samples(time_s) // UPDATE_SAMPLES - 1)
        if excerpt:
            self._analyze(excerpt)
        self.changed.emit()

    def select_frame(self, offset_s: float) -> None:
        """Freeze on the frame centered at `offset_s`, which is negative, from the audio's end."""
        if self.data:
            self._select_position(self.data.frame.excerpt.end_position + to_samples(offset_s))

    def move_frame(self, hop_count: int) -> None:
        """Freeze on a later frame, or on an earlier one if `hop_count` is negative."""
        if self.data:
            frame = self.data.frame
            self._select_position(frame.frame_center + hop_count * frame.grid.hop_samples)

    def _select_position(self, position: int) -> None:
        assert self.data
        self.data = self.data._replace(frame=replace(self.data.frame, selected_position=position))
        self.is_frozen = True
        self.changed.emit()

    def _handle_source_change(self) -> None:
        self.data = None
        self.is_frozen = False
        self.changed.emit()

    def _request_update(self) -> None:
        if self._visible_views:
            self._throttle.trigger()

    def _update_data(self) -> None:
        if not self._visible_views or self._controller.enrolled is None:
            return
        previous_data = self.data
        transport = self._controller.transport
        excerpt = self.data.frame.excerpt if self.data else None
        if not (self.is_frozen and excerpt):
            excerpt = self._find_excerpt(transport.get_chunk_index()) or self._get_held_excerpt()
        if excerpt:
            self._analyze(excerpt)
        else:
            self.data = None
        if self.data is not previous_data or self.data is None:
            self.changed.emit()

    def _get_held_excerpt(self) -> Excerpt | None:
        """Return the current excerpt, unless a reset or a seek has gone back before it.

        A silence may outlast both `find_last_speech` and the microphone's buffer.
        """
        if self.data is None:
            return None
        excerpt = self.data.frame.excerpt
        transport = self._controller.transport
        is_past = (
            transport.history.first_index <= excerpt.chunk_index <= transport.get_chunk_index()
        )
        return excerpt if is_past else None

    def _find_excerpt(self, chunk_index: int) -> Excerpt | None:
        """Return the last speech up to `chunk_index`, which may be the current excerpt."""
        enrolled = self._controller.enrolled
        if enrolled is None:
            return None
        transport = self._controller.transport
        speech_index = find_last_speech(
            transport.history, chunk_index, enrolled.pipeline.delay_chunks
        )
        if speech_index is None:
            return None
        if self.data and self.data.frame.excerpt.chunk_index == speech_index:
            return self.data.frame.excerpt
        excerpt = Excerpt.from_transport(transport, speech_index)
        return excerpt if len(excerpt.samples) else None

    def _analyze(self, excerpt: Excerpt) -> None:
        """Replace `data`, unless it already describes `excerpt` under the current settings."""
        enrolled = self._controller.enrolled
        assert enrolled is not None
        tuning = self._controller.tuning
        recognition = Recognition.from_transport(self._controller.transport, excerpt.chunk_index)
        match = MatchAnalysis(excerpt, recognition, enrolled, tuning)
        frame = FrameAnalysis(excerpt, enrolled.pipeline, recognition.front_end_position)
        kmeans = KMeansState(match, 0)
        previous = self.data
        if previous and previous.match.excerpt is excerpt:
            if previous.match == match:
                return
            frame = replace(frame, selected_position=previous.frame.selected_position)
        elif previous and previous.match.enrolled is enrolled:
            kmeans = previous.kmeans  # so that each run converges on constant data
        self.data = LessonData(frame, match, kmeans)

    def _advance_kmeans(self) -> None:
        is_displayed = (
            self.step_number == ALL_STEPS or self.steps[self.step_number - 1].input_name == "kmeans"
        )
        if not (self.data and is_displayed):
            return
        analysis, iteration = self.data.kmeans
        iteration_count = len(analysis.kmeans_iterations)
        if iteration_count and iteration + 1 < iteration_count + _KMEANS_PAUSE_INTERVALS:
            kmeans = KMeansState(analysis, iteration + 1)
        else:
            kmeans = KMeansState(self.data.match, 0)
        self.data = self.data._replace(kmeans=kmeans)
        self.changed.emit()
