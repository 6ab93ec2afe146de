"""Every action of the main window. The menus, the shortcuts and Help are all made from these."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QDialog, QWidget

from vqlive.config import PRESET_NAMES, PresetName
from vqlive.gui.common.appearance import THEME_NAMES, Appearance
from vqlive.gui.common.dialogs import open_dialog
from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.gui.lesson.model import LessonModel
from vqlive.gui.main.actions import SEPARATOR, Action, Menu, MenuItem, ShortcutGroup
from vqlive.gui.main.comparison import Comparison
from vqlive.gui.main.exports import REFERENCE_FORMATS, RESULT_FORMATS, Exporter
from vqlive.gui.main.presentation import PresentationOutputs
from vqlive.gui.main.project_saver import ProjectSaver
from vqlive.gui.main.turn_editing import TurnEditing
from vqlive.gui.naming import Naming
from vqlive.gui.speakers.audit_dialog import AuditDialog
from vqlive.gui.speakers.speakers_dialog import SpeakersDialog
from vqlive.gui.speakers.verification_dialog import VerificationDialog
from vqlive.gui.stage.stage_window import LAYOUTS
from vqlive.gui.views.timeline import TimelineView
from vqlive.scoring.pipeline import get_default_preset
from vqlive.viewmodel.snapshot import NUMBER_KEY_COUNT

Callback = Callable[[], object]

_ZOOM_FACTOR = 2.0
_PAN_FRACTION = 0.25
_MICROPHONE_SHORTCUT = "Ctrl+Shift+M" if sys.platform == "darwin" else "Ctrl+M"  # ⌘M minimizes

_StageAction = partial(Action, works_on_stage=True)


@dataclass(frozen=True)
class MenuContext:
    """What the actions operate on. The callbacks are the operations of the window itself."""

    window: QWidget
    controller: Controller
    appearance: Appearance
    editor: Editor
    naming: Naming
    turn_editing: TurnEditing
    project_saver: ProjectSaver
    timeline_view: TimelineView
    comparison: Comparison
    presentation: PresentationOutputs
    lesson: LessonModel
    exporter: Exporter
    select_recording: Callback
    select_transcript: Callback
    open_enrollment_dialog: Callback
    offer_encoder: Callback
    request_merge: Callback
    toggle_lesson: Callback
    show_help: Callback

    def is_replay(self) -> bool:
        return self.controller.transport.replay is not None

    def has_project(self) -> bool:
        return not self.controller.transport.is_presentation


def create_menus(context: MenuContext) -> list[Menu]:
    return [
        _create_file_menu(context),
        _create_edit_menu(context),
        _create_listen_menu(context),
        _create_speakers_menu(context),
        _create_timeline_menu(context),
        _create_compare_menu(context),
        _create_view_menu(context),
        Menu("&Help", [Action("Help", context.show_help, ["F1", "?"], id="help")]),
    ]


def _create_file_menu(context: MenuContext) -> Menu:
    controller = context.controller
    exporter = context.exporter
    presentation = context.presentation
    saver = context.project_saver
    export_actions = [
        *(
            Action(f"{export_format.title}…", partial(exporter.export_results, export_format))
            for export_format in RESULT_FORMATS
        ),
        Action(
            "Audio of each speaker…", exporter.export_speaker_audio, is_enabled=context.is_replay
        ),
        *(
            Action(
                f"{export_format.title}…",
                partial(exporter.export_reference, export_format),
                is_enabled=lambda: (
                    controller.timeline.reference and controller.timeline.reference.turns
                ),
            )
            for export_format in REFERENCE_FORMATS
        ),
        Action("Screenshot as PNG…", exporter.export_screenshot),
    ]
    items: list[MenuItem] = [
        Action("Open…", context.select_recording, ["Ctrl+O"], id="open"),
        Action(
            "Use the microphone",
            partial(saver.confirm_leaving, controller.use_microphone),
            [_MICROPHONE_SHORTCUT],
            id="microphone",
            is_enabled=context.is_replay,
        ),
        Action("Try the demo", partial(saver.confirm_leaving, controller.start_demo), id="demo"),
        SEPARATOR,
        Action(
            "Open a transcript…",
            context.select_transcript,
            ["Ctrl+T"],
            is_enabled=context.is_replay,
        ),
        Action(
            "Close the transcript",
            lambda: controller.replay_timeline.set_transcript(None),
            is_enabled=lambda: controller.timeline.transcript,
        ),
        SEPARATOR,
        Action("Save project", saver.save, ["Ctrl+S"], is_enabled=context.has_project),
        Action("Save project as…", saver.save_as, is_enabled=context.has_project),
        Menu("Export", export_actions),
        Action("Save the last 30 seconds…", exporter.export_recent_audio, ["Ctrl+L"]),
        Action("Write the current name to a file…", presentation.select_name_file),
        Action(
            "Stop writing the name",
            partial(presentation.set_name_file, None),
            is_enabled=lambda: presentation.name_file,
        ),
        SEPARATOR,
        Action("Quit", context.window.close, ["Ctrl+Q"]),
    ]
    return Menu("&File", items)


def _create_listen_menu(context: MenuContext) -> Menu:
    controller = context.controller
    items: list[MenuItem] = [
        _StageAction("Start or stop", controller.toggle_running, ["Space"], id="run"),
        _StageAction("Reset", lambda: controller.transport.reset(), ["R"], id="reset"),
        Action(
            "Download the neural model…",
            context.offer_encoder,
            is_enabled=lambda: get_default_preset() != "neural",
        ),
    ]
    return Menu("&Listen", items)


def _create_edit_menu(context: MenuContext) -> Menu:
    editor = context.editor
    naming = context.naming
    editing = context.turn_editing
    number_actions = [
        _StageAction(f"Speaker {key}", partial(naming.assign_to_number_key, key), [str(key)])
        for key in range(1, NUMBER_KEY_COUNT + 1)
    ]
    speaker_action = partial(_StageAction, context_group="turn")
    turn_action = partial(Action, is_enabled=context.is_replay, context_group="turn")
    items: list[MenuItem] = [
        _StageAction("Undo", editor.undo, ["Ctrl+Z"], is_enabled=editor.can_undo),
        _StageAction("Redo", editor.redo, ["Ctrl+Shift+Z", "Ctrl+Y"], is_enabled=editor.can_redo),
        SEPARATOR,
        _StageAction(
            "Confirm the suggestion, or name a speaker",
            naming.confirm_or_request_name,
            ["Return", "Enter"],
        ),
        speaker_action("Rename the turn or speaker…", naming.request_name, ["F2"]),
        speaker_action("Merge with another speaker…", context.request_merge, ["M"]),
        speaker_action("This is somebody else", naming.reject_name, ["0"]),
        ShortcutGroup(
            "This is the speaker with that number", f"1 to {NUMBER_KEY_COUNT}", number_actions
        ),
        SEPARATOR,
        turn_action("Split the turn at the playhead", editing.split_turn, ["S"]),
        turn_action(
            "Start the turn at the playhead", partial(editing.move_edge, is_start=True), ["["]
        ),
        turn_action(
            "End the turn at the playhead", partial(editing.move_edge, is_start=False), ["]"]
        ),
        turn_action("Delete the turn", editing.delete_turn, ["Del", "Backspace"]),
        Action(
            "Add the selection as a turn…",
            editing.add_selection_as_turn,
            ["T"],
            is_enabled=lambda: context.is_replay() and context.controller.timeline.selection,
            context_group="selection",
        ),
    ]
    return Menu("&Edit", items)


def _create_speakers_menu(context: MenuContext) -> Menu:
    def open_new_dialog(dialog_type: Callable[[QWidget, Controller, Appearance], QDialog]) -> None:
        open_dialog(dialog_type(context.window, context.controller, context.appearance))

    items: list[MenuItem] = [
        Action("Enroll…", context.open_enrollment_dialog, ["E"], id="enroll"),
        Action("Manage speakers…", partial(open_new_dialog, SpeakersDialog), ["P"], id="speakers"),
        Action("Check speakers…", partial(open_new_dialog, AuditDialog)),
        Action("Verify a speaker…", partial(open_new_dialog, VerificationDialog), ["W"]),
    ]
    return Menu("&Speakers", items)


def _create_timeline_menu(context: MenuContext) -> Menu:
    # The timeline changes with the source, so each callback looks it up when it runs.
    controller = context.controller

    def zoom(factor: float) -> None:
        controller.timeline.viewport.zoom(factor)

    def pan(fraction: float) -> None:
        viewport = controller.timeline.viewport
        viewport.pan(fraction * viewport.span_s)

    def has_selection() -> bool:
        return controller.timeline.selected_range is not None

    selection_action = partial(Action, is_enabled=has_selection, context_group="selection")
    items: list[MenuItem] = [
        Action("Zoom in", partial(zoom, _ZOOM_FACTOR), ["+", "="]),
        Action("Zoom out", partial(zoom, 1 / _ZOOM_FACTOR), ["-"]),
        Action("Zoom to fit", lambda: controller.timeline.viewport.zoom_to_fit(), ["A"]),
        Action("Pan left", partial(pan, -_PAN_FRACTION), ["Ctrl+Left"]),
        Action("Pan right", partial(pan, _PAN_FRACTION), ["Ctrl+Right"]),
        Action(
            "Follow the current position",
            lambda: controller.timeline.viewport.follow_position(),
            ["N"],
        ),
        SEPARATOR,
        _StageAction("Previous turn", lambda: controller.timeline.go_to_previous_turn(), [","]),
        _StageAction("Next turn", lambda: controller.timeline.go_to_next_turn(), ["."]),
        SEPARATOR,
        Action("Select from here", lambda: controller.timeline.select_from_position(), ["I"]),
        Action("Select to here", lambda: controller.timeline.select_to_position(), ["O"]),
        selection_action(
            "Loop the selection",
            lambda: controller.replay_timeline.toggle_loop(),
            ["L"],
            is_enabled=lambda: has_selection() and context.is_replay(),
        ),
        selection_action(
            "Save the selection…", context.exporter.export_selection, ["Ctrl+Shift+S"]
        ),
        selection_action(
            "Enroll from the selection…", context.naming.request_name_for_selection, ["Shift+E"]
        ),
    ]
    return Menu("&Timeline", items)


def _create_compare_menu(context: MenuContext) -> Menu:
    controller = context.controller
    comparison = context.comparison

    def has_reference() -> bool:
        return controller.timeline.reference is not None

    def can_compare_with(name: PresetName) -> bool:
        return context.is_replay() and (name != "neural" or get_default_preset() == "neural")

    replay_action = partial(Action, is_enabled=context.is_replay)
    preset_actions = [
        Action(
            name,
            partial(comparison.compare_with_preset, name),
            is_enabled=partial(can_compare_with, name),
        )
        for name in PRESET_NAMES
    ]
    items: list[MenuItem] = [
        replay_action("Open a reference…", comparison.select_reference_file, ["Ctrl+R"]),
        Action(
            "Next error",
            lambda: controller.replay_timeline.go_to_next_error(),
            ["X"],
            is_enabled=lambda: controller.timeline.reference_score.errors,
        ),
        Action("Close the reference", comparison.close_reference, is_enabled=has_reference),
        SEPARATOR,
        Menu("Compare with preset", preset_actions),
        Action(
            "Stop comparing presets",
            partial(comparison.compare_with_preset, None),
            is_enabled=lambda: controller.timeline.compared_preset,
        ),
    ]
    return Menu("&Compare", items)


def _create_view_menu(context: MenuContext) -> Menu:
    presentation = context.presentation
    lesson = context.lesson
    appearance = context.appearance

    def deselect_or_leave_stage() -> None:
        timeline = context.controller.timeline
        if timeline.selected_range:
            timeline.select_turn(None)
            timeline.select_range(None)
        else:
            presentation.hide_stage()

    def create_plot_toggle(text: str, key: str, set_visible: Callable[[bool], None]) -> Action:
        def toggle_plot(is_visible: bool) -> None:
            preferences.set(key, is_visible)
            set_visible(is_visible)

        preferences = context.controller.preferences
        return Action(text, toggle_plot, is_checked=preferences.get(key, False), is_toggle=True)

    layout_actions = [
        Action(name, partial(presentation.stage.set_layout, name)) for name in LAYOUTS
    ]
    items: list[MenuItem] = [
        create_plot_toggle("Waveform", "waveform", context.timeline_view.set_waveform_visible),
        create_plot_toggle("Pitch", "pitch", context.timeline_view.set_pitch_visible),
        SEPARATOR,
        _StageAction("Stage", presentation.toggle_stage, ["F", "F11"], id="stage"),
        _StageAction("Deselect, or leave the stage", deselect_or_leave_stage, ["Esc"]),
        _StageAction("Next stage layout", presentation.select_next_layout, ["V"]),
        Menu("Stage layout", layout_actions),
        _StageAction("Badge", presentation.toggle_badge, ["B"]),
        SEPARATOR,
        _StageAction("How it works", context.toggle_lesson, ["H"]),
        _StageAction("Next step", lambda: lesson.show_step(lesson.step_number + 1), ["PgDown"]),
        _StageAction("Previous step", lambda: lesson.show_step(lesson.step_number - 1), ["PgUp"]),
        _StageAction("Freeze the lesson", lambda: lesson.set_frozen(not lesson.is_frozen), ["Z"]),
        SEPARATOR,
        *(
            Action(
                f"{name.title()} theme",
                partial(appearance.set_theme, name),
                is_checked=name == appearance.theme_name,
            )
            for name in THEME_NAMES
        ),
    ]
    return Menu("&View", items)
