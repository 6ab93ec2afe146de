"""The main window, which creates the widgets, lays them out and connects them."""

from functools import partial

from PySide6.QtCore import QByteArray, QEvent, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QHBoxLayout, QMainWindow, QMenu, QSplitter, QTabWidget, QWidget

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import AUDIO_FILTER, get_dropped_files, open_dialog, select_files
from vqlive.gui.common.level_meter import LevelMeter
from vqlive.gui.common.widgets import Throttle, create_column, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.gui.lesson.model import LessonModel
from vqlive.gui.lesson.view import LessonPanel
from vqlive.gui.main.actions import ActionRegistry
from vqlive.gui.main.comparison import REFERENCE_SUFFIXES, Comparison
from vqlive.gui.main.demo_guide import DemoGuide
from vqlive.gui.main.encoder_offer import EncoderOffer
from vqlive.gui.main.exports import Exporter
from vqlive.gui.main.help_dialog import HelpDialog
from vqlive.gui.main.limits_panel import LimitsPanel
from vqlive.gui.main.menus import MenuContext, create_menus
from vqlive.gui.main.overview import OverviewBar
from vqlive.gui.main.presentation import PresentationOutputs
from vqlive.gui.main.project_saver import ProjectSaver
from vqlive.gui.main.settings_panel import SettingsPanel
from vqlive.gui.main.status_bar import StatusBar
from vqlive.gui.main.timeline_editor import TimelineEditor
from vqlive.gui.main.transcript_list import TRANSCRIPT_SUFFIXES, TranscriptList
from vqlive.gui.main.turn_editing import TurnEditing
from vqlive.gui.main.turn_list import TurnList
from vqlive.gui.naming import NameRequest, Naming
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.recording_dialog import RecordingDialog
from vqlive.gui.views.banner import STARTING, STOPPED, WELCOME, Banner, Headline
from vqlive.gui.views.input_selector import InputSelector
from vqlive.gui.views.speaker_list import SpeakerList
from vqlive.system.paths import get_resource_path
from vqlive.viewmodel.project import PROJECT_SUFFIX
from vqlive.viewmodel.snapshot import NUMBER_KEY_COUNT, SpeakerRow

# The interval at which the transport is polled.
_SCROLLING_INTERVAL_MS = 16
_PAUSED_INTERVAL_MS = 33
_HIDDEN_INTERVAL_MS = 100

_LEVEL_METER_INTERVAL_MS = 100
_DEFAULT_SIZE = QSize(1280, 760)
_MAX_SCREEN_FRACTION = 0.92
_BANNER_HEIGHT_PX = 130
_COMPACT_BANNER_HEIGHT_PX = 76


class MainWindow(QMainWindow):
    """One timer polls the transport for its position. Everything else is updated by signals."""

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setWindowIcon(QIcon(str(get_resource_path("icon.svg"))))
        self.setAcceptDrops(True)
        self.controller = controller
        self.appearance = Appearance(self, controller.preferences.get("theme", "system"))
        self.editor = Editor(controller)
        self.naming = Naming(controller, self.editor)
        self.turn_editing = TurnEditing(controller, self.editor, self.naming)
        self.project_saver = ProjectSaver(self, controller)
        self._may_discard_edits = False
        self.lesson = LessonModel(controller)
        self.comparison = Comparison(self, controller, self.editor)
        self.presentation = PresentationOutputs(self, controller, self.lesson, self.appearance)

        self._create_widgets()
        self._create_actions()
        self._create_layout()
        self.action_registry.install_shortcut_overrides()
        self._central_widget.setFocus()
        self._restore_geometry()
        self._connect_signals()
        self._show_source()

        self._poll_timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._poll_timer.timeout.connect(self._poll_transport)
        self._poll_timer.start(_SCROLLING_INTERVAL_MS)

    def open_file(self, file: str) -> None:
        """Open a recording, a project, or the open recording's reference or transcript."""
        is_replay = self.controller.transport.replay is not None
        if is_replay and file.lower().endswith(REFERENCE_SUFFIXES):
            self.comparison.load_reference(file)
        elif is_replay and file.lower().endswith(TRANSCRIPT_SUFFIXES):
            self.transcript_list.load_file(file)
        elif file.lower().endswith(TRANSCRIPT_SUFFIXES):
            self.controller.post_error("Open a recording before its transcript")
        else:
            self.project_saver.confirm_leaving(partial(self.controller.open_file, file))

    def open_enrollment_dialog(self) -> EnrollmentDialog:
        if self.controller.demo:  # whose database is temporary
            self.controller.use_microphone()
        dialog = EnrollmentDialog(self, self.controller, self.appearance)
        open_dialog(dialog)
        return dialog

    def toggle_lesson(self) -> None:
        self.tabs.setCurrentIndex(1 - self.tabs.currentIndex())

    def explain_frame(self, time_s: float) -> None:
        self.tabs.setCurrentWidget(self.lesson_panel)
        self.lesson.freeze_at(time_s)

    def close_without_asking(self) -> None:
        for dialog in reversed(self.findChildren(RecordingDialog)):
            dialog.done(0)
        self._may_discard_edits = True
        self.close()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.WindowStateChange:
            self.setUpdatesEnabled(not self.isMinimized())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(get_dropped_files(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_file(get_dropped_files(event)[0])

    def closeEvent(self, event: QCloseEvent) -> None:
        for dialog in reversed(self.findChildren(RecordingDialog)):
            if dialog.isVisible() and not dialog.request_close(on_discard=self.close):
                event.ignore()
                return
        if self.controller.timeline.has_unsaved_edits and not self._may_discard_edits:
            self.project_saver.confirm_leaving(self.close_without_asking)
            event.ignore()
            return
        self._poll_timer.stop()
        self.presentation.close()
        self._save_preferences()

    def _create_widgets(self) -> None:
        controller = self.controller
        appearance = self.appearance
        self.encoder_offer = EncoderOffer(controller)
        self.input_selector = InputSelector(controller)
        self.level_meter = LevelMeter(appearance)
        self.banner = Banner(appearance)
        self.timeline_view = TimelineEditor(controller, self.editor, self.naming, appearance)
        self.lesson_panel = LessonPanel(self.lesson, appearance)
        self.speaker_list = SpeakerList(appearance)
        self.turn_list = TurnList(controller, appearance)
        self.transcript_list = TranscriptList(controller, appearance)
        self.limits = LimitsPanel(controller, self.editor)
        self.settings = SettingsPanel(controller)
        self.overview_bar = OverviewBar(controller, appearance)
        demo_guide = DemoGuide(self, controller, self.editor)
        self.status_bar = StatusBar(controller, self.editor, self.presentation, demo_guide)
        self.tabs = _create_tabs(
            "Views", {"Timeline": self.timeline_view, "How it works": self.lesson_panel}
        )
        self.side_tabs = _create_tabs(
            "Lists",
            {
                "Speakers": self.speaker_list,
                "Turns": self.turn_list,
                "Transcript": self.transcript_list,
            },
        )

    def _create_actions(self) -> None:
        context = MenuContext(
            window=self,
            controller=self.controller,
            appearance=self.appearance,
            editor=self.editor,
            naming=self.naming,
            turn_editing=self.turn_editing,
            project_saver=self.project_saver,
            timeline_view=self.timeline_view,
            comparison=self.comparison,
            presentation=self.presentation,
            lesson=self.lesson,
            exporter=Exporter(self, self.controller),
            select_recording=self._select_recording,
            select_transcript=self.transcript_list.select_file,
            open_enrollment_dialog=self.open_enrollment_dialog,
            offer_encoder=self.encoder_offer.show_and_focus,
            request_merge=self._request_merge,
            toggle_lesson=self.toggle_lesson,
            show_help=lambda: open_dialog(HelpDialog(self, self.action_registry.menus)),
        )
        self.action_registry = ActionRegistry(create_menus(context), self, self.presentation.stage)

    def _create_toolbar(self) -> QHBoxLayout:
        create_button = self.action_registry.create_tool_button
        run_button = create_button("run")
        run_button.setProperty("primary", True)
        run_button.setMinimumWidth(84)
        self._microphone_button = create_button("microphone")
        return create_row(
            run_button,
            *map(create_button, ("reset", "enroll", "speakers", "open")),
            None,
            self._microphone_button,
            self.input_selector,
            self.level_meter,
            create_button("stage"),
        )

    def _create_layout(self) -> None:
        toolbar = self._create_toolbar()
        self._splitter = QSplitter(handleWidth=8, childrenCollapsible=False)
        for column in (
            create_column(self.banner, self.tabs, stretched=self.tabs),
            create_column(self.side_tabs, self.limits, self.settings, stretched=self.side_tabs),
        ):
            pane = QWidget()
            pane.setLayout(column)
            self._splitter.addWidget(pane)
        self._splitter.setSizes((1000, 240))
        self._splitter.setStretchFactor(0, 1)

        rows = (toolbar, self.encoder_offer, self._splitter, self.overview_bar, self.status_bar)
        layout = create_column(*rows, stretched=self._splitter)
        layout.setContentsMargins(9, 6, 9, 6)
        # It holds the focus by default, and consumes no keys, so that all shortcuts work.
        self._central_widget = QWidget(
            focusPolicy=Qt.FocusPolicy.ClickFocus, accessibleName="vqlive"
        )
        self.setCentralWidget(self._central_widget)
        self._central_widget.setLayout(layout)

        self._demo_button = self.action_registry.create_tool_button("demo")
        banner_layout = create_row(None, self._demo_button)
        banner_layout.setContentsMargins(12, 12, 12, 12)
        banner_layout.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.banner.setLayout(banner_layout)

    def _connect_signals(self) -> None:
        controller = self.controller
        controller.source_changed.connect(self._show_source)
        controller.speakers_changed.connect(self._assign_colors)
        controller.tracks_changed.connect(self._update_transcript_tab)
        self.transcript_list.transcript_opened.connect(
            partial(self.side_tabs.setCurrentWidget, self.transcript_list)
        )
        controller.running_changed.connect(self._show_running_state)
        for signal in (controller.snapshot_changed, controller.status_changed):
            signal.connect(self._show_snapshot)
        for signal in (
            controller.settings_changed,
            controller.tracks_changed,
            controller.selection_changed,
            self.editor.undo_state_changed,
            self.presentation.name_file_changed,
        ):
            signal.connect(self.action_registry.update_enabled)
        meter_throttle = Throttle(self, _LEVEL_METER_INTERVAL_MS, self._update_level_meter)
        controller.position_changed.connect(meter_throttle.trigger)

        self.naming.name_requested.connect(self._open_name_field)
        self.status_bar.name_field.preview_changed.connect(
            lambda ranges: controller.timeline.set_highlighted_ranges(ranges)
        )
        self.status_bar.name_field.closed.connect(self._central_widget.setFocus)
        self.settings.encoder_requested.connect(self.encoder_offer.show_and_focus)
        self.timeline_view.context_menu_requested.connect(self._show_context_menu)
        for speaker_list in (self.speaker_list, self.presentation.stage.speaker_list):
            speaker_list.row_clicked.connect(self._handle_row_click)
            speaker_list.row_activated.connect(self._handle_row_activation)
            speaker_list.row_dropped.connect(self.naming.merge_rows)

    def _poll_transport(self) -> None:
        transport = self.controller.transport
        transport.poll()
        is_visible = self.isVisible() and not self.isMinimized()
        if transport.is_running and (is_visible or self.presentation.stage.isVisible()):
            interval_ms = _SCROLLING_INTERVAL_MS
        else:
            interval_ms = _PAUSED_INTERVAL_MS if is_visible else _HIDDEN_INTERVAL_MS
        if interval_ms != self._poll_timer.interval():
            self._poll_timer.setInterval(interval_ms)

    def _assign_colors(self) -> None:
        self.appearance.assign_colors([speaker.id for speaker in self.controller.speakers])

    def _update_level_meter(self) -> None:
        self.level_meter.update_level(self.controller.transport)

    def _show_source(self) -> None:
        transport = self.controller.transport
        is_demo = self.controller.demo is not None
        is_replay = transport.replay is not None
        title = "Demo" if is_demo else transport.title
        self.setWindowTitle(f"{title} – vqlive" if title else "vqlive")
        self._microphone_button.setVisible(is_replay)
        self.input_selector.setVisible(not is_replay)
        if not is_replay:
            self.input_selector.list_devices()
        is_compact = is_replay and not is_demo
        self.banner.setFixedHeight(_COMPACT_BANNER_HEIGHT_PX if is_compact else _BANNER_HEIGHT_PX)
        self.action_registry.update_enabled()
        self._update_transcript_tab()
        self._show_running_state()

    def _update_transcript_tab(self) -> None:
        has_transcript = self.controller.timeline.transcript is not None
        self.side_tabs.setTabVisible(self.side_tabs.indexOf(self.transcript_list), has_transcript)

    def _show_running_state(self) -> None:
        transport = self.controller.transport
        start_text, stop_text = ("Play", "Pause") if transport.replay else ("Listen", "Stop")
        run_action = self.action_registry.get_action("run")
        run_action.setText(stop_text if transport.is_running else start_text)
        self._update_level_meter()
        self._show_snapshot()

    def _show_snapshot(self) -> None:
        headline = _create_headline(self.controller)
        self.banner.set_headline(headline)
        self.presentation.set_headline(headline)
        self._demo_button.setVisible(headline == WELCOME)
        self.speaker_list.set_snapshot(self.controller.snapshot)

    def _select_recording(self) -> None:
        name_filter = AUDIO_FILTER.replace(" (", f", and projects (*{PROJECT_SUFFIX} ", 1)
        select_files(self, "Open", lambda files: self.open_file(files[0]), name_filter=name_filter)

    def _open_name_field(self, request: NameRequest) -> None:
        stage = self.presentation.stage
        if stage.isActiveWindow():
            stage.name_field.open_request(request)
        else:
            self.status_bar.open_name_field(request)

    def _request_merge(self) -> None:
        row = self.speaker_list.get_current_row() if self.speaker_list.hasFocus() else None
        self.naming.request_merge(row if row and row.talk_s else None)

    def _handle_row_click(self, row: SpeakerRow) -> None:
        """Ask for a guest's name. A single click on an enrolled speaker only shows a hint."""
        if row.label.speaker_id:
            key_hint = f"press {row.number_key} or " if row.number_key else ""
            hint = f"If that was {row.name}, {key_hint}double-click the name"
            self.controller.message_posted.emit(hint, "info")
        else:
            self._handle_row_activation(row)

    def _handle_row_activation(self, row: SpeakerRow) -> None:
        if row.label.speaker_id:
            self.naming.assign_to_speaker(row.name)
        else:
            self.naming.request_name_for_row(row)

    def _show_context_menu(self, screen_position: QPoint, time_s: float) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if self.controller.timeline.selected_turn:
            names = self.controller.transport.history.speaker_index.names
            for number_key, name in enumerate(names[:NUMBER_KEY_COUNT], 1):
                text = f"Give this turn to {name.replace('&', '&&')}\t{number_key}"
                menu.addAction(text, partial(self.naming.assign_to_speaker, name))
            menu.addActions(self.action_registry.get_context_actions("turn"))
        menu.addSeparator()
        menu.addActions(self.action_registry.get_context_actions("selection"))
        menu.addAction("Explain this moment", partial(self.explain_frame, time_s))
        menu.popup(screen_position)

    def _restore_geometry(self) -> None:
        preferences = self.controller.preferences
        if not self.restoreGeometry(preferences.get("geometry", QByteArray())):
            self.resize(
                _DEFAULT_SIZE.boundedTo(self.screen().availableSize() * _MAX_SCREEN_FRACTION)
            )
        self._splitter.restoreState(preferences.get("columns", QByteArray()))
        self.tabs.setCurrentIndex(preferences.get("tab", 0))

    def _save_preferences(self) -> None:
        preferences = self.controller.preferences
        preferences.set("theme", self.appearance.theme_name)
        preferences.set("geometry", self.saveGeometry())
        preferences.set("tab", self.tabs.currentIndex())
        preferences.set("columns", self._splitter.saveState())


def _create_headline(controller: Controller) -> Headline:
    is_live = controller.transport.microphone is not None
    has_speech = controller.snapshot.current.label.is_attributed
    if controller.is_database_empty and is_live and not has_speech:
        return WELCOME
    if controller.enrolled is None and not has_speech:
        return STARTING
    if is_live and not controller.transport.is_running:
        return STOPPED
    return Headline.from_snapshot(controller.snapshot)


def _create_tabs(accessible_name: str, page_by_title: dict[str, QWidget]) -> QTabWidget:
    tabs = set_accessible_name(QTabWidget(), accessible_name)
    set_accessible_name(tabs.tabBar(), accessible_name)
    tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
    for title, page in page_by_title.items():
        tabs.addTab(page, title)
    return tabs
