"""The application's state: the database, the settings and the audio source. It has no widgets."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal
from shiboken6 import isValid

from vqlive.audio.files import validate_readable
from vqlive.config import Preset, PresetName
from vqlive.database import Database
from vqlive.errors import ModelWarning, StoreError, VqliveError
from vqlive.gui.common.messages import format_error
from vqlive.gui.demo import Demo, list_demo_names
from vqlive.gui.preferences import Preferences
from vqlive.gui.tasks import ErrorCallback, QueueName, TaskResult, TaskRunner
from vqlive.scoring.pipeline import load_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.storage.transaction import Speaker
from vqlive.system.paths import FilePath, get_encoder_path, get_segmentation_path
from vqlive.viewmodel.outputs import NameFile
from vqlive.viewmodel.project import Project, is_project_file, read_project
from vqlive.viewmodel.snapshot import Snapshot, SnapshotModel
from vqlive.viewmodel.timeline import ReplayTimelineModel, TimelineModel
from vqlive.viewmodel.transport import MicrophoneTransport, ReplayTransport, Transport

_DATABASE_CHECK_INTERVAL_MS = 1000


class SpeakerLimits(NamedTuple):
    """What the user knows about the current source's speakers. The fields are those of `Tuning`."""

    num_speakers: int | None = None
    closed_set: bool = False


class _DatabaseContents(NamedTuple):
    enrolled: EnrolledSpeakers
    speakers: list[Speaker]
    error_message: str = ""


class Controller(QObject):
    """Call `start` before using `transport`, `timeline` or `snapshot`.

    Attributes:
        speakers: Everybody in the database, with their takes.
        enrolled: Their models under the current preset, or None while those are being loaded.
    """

    speakers_changed = Signal()
    settings_changed = Signal()
    source_changed = Signal()
    input_changed = Signal()
    closing = Signal()
    # Any thread may emit these two.
    status_changed = Signal()  # `warning_message`, `training_message` or a name file's warning
    message_posted = Signal(str, str)  # a transient message, and its style sheet role
    # These are forwarded from the current source's models, so that widgets connect only once.
    running_changed = Signal()
    position_changed = Signal()
    snapshot_changed = Signal()
    tracks_changed = Signal()
    selection_changed = Signal()

    transport: Transport
    timeline: TimelineModel
    _snapshot_model: SnapshotModel

    def __init__(
        self, database_path: Path | None = None, preset_name: PresetName | None = None
    ) -> None:
        super().__init__()
        self.preferences = Preferences()
        self.tasks = TaskRunner(self)
        self.preset_name = preset_name or self.preferences.preset_name
        self.tuning = self.preferences.tuning
        self.classic = self.preferences.classic
        self.demo: Demo | None = None
        self.enrolled: EnrolledSpeakers | None = None
        self.speakers: list[Speaker] = []
        self.training_message = ""
        self._user_database_path = database_path
        self._error_message = ""
        self._has_source = False
        self._pending_modification_count = 0
        self._deferred_calls = deque[Callable[[], object]]()
        self.database = self.open_database(self.preset_name)
        # Other processes may change the file, which may not exist yet.
        self._database_revision: object = None
        self._database_timer = QTimer(self, interval=_DATABASE_CHECK_INTERVAL_MS)
        self._database_timer.timeout.connect(self._reload_if_modified)
        self._database_timer.start()

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot_model.snapshot

    @property
    def replay_timeline(self) -> ReplayTimelineModel:
        """`timeline`, for the operations that are enabled only during a replay."""
        assert isinstance(self.timeline, ReplayTimelineModel)
        return self.timeline

    @property
    def warning_message(self) -> str:
        """The most important current problem, or an empty string."""
        message = self._error_message or self.transport.warning_message
        is_uncalibrated = (
            self.enrolled is not None and self.enrolled.pipeline.has_uncalibrated_encoder
        )
        if is_uncalibrated and not message:
            return ModelWarning.UNCALIBRATED
        return message

    @property
    def is_database_empty(self) -> bool:
        return self.enrolled is not None and not self.speakers and not self._error_message

    @property
    def is_calibrated(self) -> bool:
        return not Preset(self.preset_name).is_classic

    @property
    def can_reject(self) -> bool:
        """Whether a speaker can be unknown. A paper preset needs a threshold for that."""
        return self.is_calibrated or self.tuning.threshold is not None

    @property
    def speaker_limits(self) -> SpeakerLimits:
        return SpeakerLimits(self.tuning.num_speakers, self.tuning.closed_set)

    @property
    def audio_input(self) -> tuple[str | None, int | None]:
        """The selected device and channel. None stands for the default."""
        device = self.preferences.get("device", "")
        channel = self.preferences.get("channel", 0)
        return device or None, channel if channel > 0 else None

    def find_speaker(self, name: str) -> Speaker | None:
        return next((speaker for speaker in self.speakers if speaker.name == name), None)

    def get_protected_paths(self) -> dict[str, Path]:
        """Return the files in use, by description. No export may replace one."""
        paths = {
            "the speaker database": Database(self._user_database_path).path,
            "the speaker encoder": get_encoder_path(),
            "the segmentation model": get_segmentation_path(),
        }
        if self._has_source and self.transport.replay:
            paths["the open recording"] = Path(self.transport.session.source.name)
            if self.replay_timeline.project_path:
                paths["the open project"] = self.replay_timeline.project_path
            if self.replay_timeline.transcript:
                paths["the open transcript"] = self.replay_timeline.transcript.path
        return paths

    def create_name_file(self, path: Path) -> NameFile:
        """Return a name file at `path`. Raise `StoreError` if that would destroy anything."""
        known_names = list_demo_names()
        with suppress(StoreError):  # the window reports an unreadable database
            speakers = Database(self._user_database_path).speakers()
            known_names += [speaker.name for speaker in speakers]
        return NameFile(path, known_names, self.get_protected_paths(), self.status_changed.emit)

    def post_error(self, error: Exception | str) -> None:
        self.message_posted.emit(format_error(error), "warning")

    def start(self, *, demo: bool = False, file: FilePath | None = None) -> None:
        """Open the first source.

        Raises:
            StoreError: If `file` is a project that cannot be read.
        """
        if demo:
            self.start_demo()
        elif file and is_project_file(file):
            self._start_project(Path(file), read_project(Path(file)))
        elif file:
            self._start_replay(file)
        else:
            self.use_microphone()

    def use_microphone(self) -> None:
        self._set_source(TimelineModel(MicrophoneTransport(*self.audio_input)))

    def open_file(self, file: FilePath) -> None:
        """Open a recording or a project. After an error, post it and keep the current source."""

        def read_file() -> Project | None:
            project = read_project(Path(file)) if is_project_file(file) else None
            validate_readable(project.audio_file if project else file)
            return project

        def start_source(project: Project | None) -> None:
            if project:
                self._start_project(Path(file), project)
            else:
                self._start_replay(file)

        self.tasks.run(self, read_file, start_source, self.post_error, queue="detached")

    def start_demo(self) -> None:
        demo = Demo()
        self.run_in_background(demo.enroll_speakers)
        transport = ReplayTransport(demo.conversation_path, is_presentation=True)
        self._set_source(ReplayTimelineModel(transport), demo)

    def toggle_running(self) -> None:
        self.transport.set_running(not self.transport.is_running)
        if self.transport.is_running:
            self.timeline.viewport.follow_position()

    def select_input(self, device: str | None, channel: int | None) -> None:
        self.preferences.set("device", device or "")
        self.preferences.set("channel", channel or 0)
        if self.transport.microphone:
            self.transport.microphone.select_input(device, channel)
        self.input_changed.emit()

    def select_preset(self, name: PresetName) -> None:
        self.preset_name = self.preferences.preset_name = name
        self._apply_preset()

    def set_classic_parameters(self, **parameters: Any) -> None:
        self.classic = self.preferences.classic = replace(self.classic, **parameters)
        self._apply_preset()

    def set_tuning(self, **changes: Any) -> None:
        if "measure" in changes:
            changes["threshold"] = None  # each measure has its own scale
        self.tuning = self.preferences.tuning = replace(self.tuning, **changes)
        self._apply_tuning()

    def set_speaker_limits(self, limits: SpeakerLimits) -> None:
        self._store_limits(limits)
        self._apply_tuning()

    def open_database(self, preset_name: PresetName) -> Database:
        """Return the current speakers and settings under any preset, without `speaker_limits`."""
        path = self.demo.database_path if self.demo else self._user_database_path
        preset = Preset(preset_name)
        if preset.is_classic:
            preset = Preset(preset_name, self.classic)
        tuning = replace(self.tuning, num_speakers=None, max_speakers=None, closed_set=False)
        if preset_name != self.preset_name:
            tuning = replace(tuning, threshold=None)
        return Database(path, preset=preset, tuning=tuning, progress=self._report_training)

    def modify_database(
        self,
        owner: QObject,
        modify: Callable[[Database], TaskResult],
        on_success: Callable[[TaskResult], object],
        on_error: ErrorCallback,
    ) -> None:
        """Run `modify` in the background. `on_success` runs after the speakers are reloaded."""

        def finish(callback: Callable[[Any], object], result: object) -> None:
            self._pending_modification_count -= 1
            if isValid(owner):
                callback(result)
            self._run_deferred_calls()

        def reload_and_finish(result: TaskResult) -> None:
            self.reload_speakers()
            # An empty task, whose callback is queued behind that of the reload.
            self.tasks.run(self, lambda: result, partial(finish, on_success), on_error)

        self._pending_modification_count += 1
        task = partial(modify, self.database)
        self.tasks.run(self, task, reload_and_finish, partial(finish, on_error))

    def call_after_modifications(self, callback: Callable[[], object]) -> None:
        """Call `callback` as soon as no `modify_database` is in progress, which may be now."""
        self._deferred_calls.append(callback)
        self._run_deferred_calls()

    def reload_speakers(self) -> None:
        database = self.database

        def apply_if_current(contents: _DatabaseContents) -> None:
            if database is self.database:
                self._apply_contents(contents)

        self._database_revision = self._read_database_revision()
        self.tasks.run(self, partial(_load_contents, database), apply_if_current, self._set_error)

    def run_in_background(self, task: Callable[[], None], queue: QueueName = "database") -> None:
        self.tasks.run(self, task, lambda _: None, self._set_error, queue=queue)

    def close(self) -> None:
        if self.tasks.is_closed:
            return
        self._database_timer.stop()
        self.closing.emit()
        self.transport.set_running(False)
        self.tasks.close()  # first, since an export may still be reading the session
        self.transport.close()
        self.preferences.save()
        if self.demo:
            self.demo.close()

    def _run_deferred_calls(self) -> None:
        while self._deferred_calls and not self._pending_modification_count:
            self._deferred_calls.popleft()()

    def _start_replay(self, file: FilePath) -> None:
        self._set_source(ReplayTimelineModel(ReplayTransport(file)))

    def _start_project(self, path: Path, project: Project) -> None:
        transport = ReplayTransport(project.audio_file, annotation=project.annotation)
        limits = SpeakerLimits(project.num_speakers, project.closed_set)
        timeline = ReplayTimelineModel(transport, project.reference, path, project.transcript)
        self._set_source(timeline, limits=limits)

    def _store_limits(self, limits: SpeakerLimits) -> None:
        """A paper preset does not cluster, and so takes no number of speakers."""
        count = limits.num_speakers if self.is_calibrated else None
        self.tuning = replace(
            self.tuning, num_speakers=count, max_speakers=None, closed_set=limits.closed_set
        )

    def _apply_tuning(self) -> None:
        self.database.tuning = self.open_database(self.preset_name).tuning
        if self.enrolled is not None:
            self.transport.session.configure(self.enrolled, self.tuning)
        self._snapshot_model.configure(is_calibrated=self.is_calibrated)
        self.settings_changed.emit()

    def _set_source(
        self, timeline: TimelineModel, demo: Demo | None = None, limits: SpeakerLimits | None = None
    ) -> None:
        if limits or self._has_source:  # those of the command line apply to the first source
            self._store_limits(limits or SpeakerLimits())
        if self._has_source:
            self.transport.set_running(False)
            self.run_in_background(self.transport.close, queue="export")  # after its exports
        self._has_source = True
        self.timeline = timeline
        self.transport = timeline.transport
        self._snapshot_model = SnapshotModel(self.transport)
        self._snapshot_model.configure(is_calibrated=self.is_calibrated)
        self._forward_model_signals()

        if demo is not self.demo:
            self._set_demo(demo)
        if self.enrolled is not None and not self._error_message:
            self.transport.session.configure(self.enrolled, self.tuning)
        else:
            self.reload_speakers()
        self.source_changed.emit()
        self.settings_changed.emit()
        self.snapshot_changed.emit()

    def _forward_model_signals(self) -> None:
        for model_signal, qt_signal in (
            (self.transport.warning_changed, self.status_changed),
            (self.transport.running_changed, self.running_changed),
            (self.transport.position_changed, self.position_changed),
            (self._snapshot_model.changed, self.snapshot_changed),
            (self.timeline.tracks_changed, self.tracks_changed),
            (self.timeline.selection_changed, self.selection_changed),
        ):
            model_signal.connect(lambda qt_signal=qt_signal: qt_signal.emit())

    def _set_demo(self, demo: Demo | None) -> None:
        """Switch to the database of `demo`, or back to the user's."""
        if self.demo:
            self.run_in_background(self.demo.close)
        self.demo = demo
        self.enrolled = None
        self.speakers = []
        self.database = self.open_database(self.preset_name)
        self.speakers_changed.emit()

    def _apply_preset(self) -> None:
        self.enrolled = None
        if not self.is_calibrated:
            self._store_limits(self.speaker_limits)
        self.set_tuning(threshold=None)
        self.database = self.open_database(self.preset_name)
        self.reload_speakers()

    def _apply_contents(self, contents: _DatabaseContents) -> None:
        self._error_message = contents.error_message
        if contents.enrolled is not self.enrolled or contents.speakers != self.speakers:
            self.enrolled = contents.enrolled
            self.speakers = contents.speakers
            tuning = replace(self.tuning, threshold=None) if self._error_message else self.tuning
            self.transport.session.configure(self.enrolled, tuning)
            self.speakers_changed.emit()
            self.settings_changed.emit()
        self.status_changed.emit()

    def _report_training(self, speaker_ids: Sequence[int]) -> Iterator[int]:
        """Yield `speaker_ids`, reporting the progress. This runs on the database thread."""
        try:
            for trained_count, speaker_id in enumerate(speaker_ids):
                if self.tasks.is_closed:
                    raise VqliveError("the window was closed")
                self._set_training_message(
                    f"Training codebooks: {trained_count} of {len(speaker_ids)} done."
                )
                yield speaker_id
        finally:
            self._set_training_message("")

    def _set_training_message(self, message: str) -> None:
        self.training_message = message
        if not self.tasks.is_closed:
            self.status_changed.emit()

    def _set_error(self, error: Exception) -> None:
        self._error_message = format_error(error)
        self.status_changed.emit()

    def _read_database_revision(self) -> object:
        try:
            status = self.database.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _reload_if_modified(self) -> None:
        if self._read_database_revision() != self._database_revision:
            self.reload_speakers()


def _load_contents(database: Database) -> _DatabaseContents:
    """Load the speakers. After an error, return none, so that a file can still be replayed."""
    try:
        return _DatabaseContents(database.load_speakers(), database.speakers())
    except VqliveError as error:
        no_speakers = EnrolledSpeakers.from_models(load_pipeline("robust"), {}, {})
        return _DatabaseContents(no_speakers, [], format_error(error))
