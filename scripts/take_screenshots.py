"""Take screenshots of the real window, on a virtual screen and microphone.

By default, this saves the images that the docs show. DATA_DIRECTORY must contain
`speech/digits/` and `conversations/`.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the virtual screen and microphone

from support.audio import CONVERSATION, TRANSCRIPT, get_enrollment_path, read_enrollment, read_turn
from support.files import ROOT
from support.screen import start_screen
from support.sound import SoundServer
from support.waiting import run_event_loop, run_event_loop_until
from vqlive import Database, read_audio
from vqlive.diarization.alignment import match_identities
from vqlive.evaluation.word_trials import DigitSpeaker
from vqlive.gui.common.dialogs import open_dialog
from vqlive.gui.controller import Controller
from vqlive.gui.main.help_dialog import HelpDialog
from vqlive.gui.main.window import MainWindow
from vqlive.gui.speakers.audit_dialog import AuditDialog
from vqlive.gui.speakers.speakers_dialog import SpeakersDialog
from vqlive.gui.speakers.verification_dialog import VerificationDialog
from vqlive.gui.speakers.word_enrollment_dialog import WordEnrollmentDialog
from vqlive.gui.stage.stage_window import LESSON_LAYOUT, NAME_LAYOUT, PLOTS_LAYOUT
from vqlive.units import to_samples
from vqlive.viewmodel.targets import Target

THEME_BY_DOCS_IMAGE = {
    "window": "dark",
    "guest": "light",
    "enroll": "light",
    "how-it-works": "dark",
    "stage-plots": "dark",
    "rename": "dark",
    "workbench": "light",
    "prompt": "light",
    "transcript": "light",
}
REPAINT_WAIT_S = 0.5
DIALOG_LOAD_WAIT_S = 2
MAX_COMPRESSION_QUALITY = 0  # for PNG, Qt's quality sets only the compression level

# Times in the demo conversation.
LINDA_FIRST_TURN_S = 4
JOHN_SECOND_TURN_S = 26

MEETING = "conversations/dev/meeting-far/IS1008d"
MEETING_TIME_S = 300


class Scene(NamedTuple):
    """A state of the GUI. It lasts until the generator that yielded it is resumed."""

    name: str
    widget: QWidget


def generate_enrollment_scenes(window: MainWindow, sound_server: SoundServer) -> Iterator[Scene]:
    """Start with an empty database, and leave Cori, John and Linda enrolled."""
    controller = window.controller
    yield Scene("first-start", window)

    window.encoder_offer.hide()
    database = Database(controller.database.path)
    for name in ("Cori", "Linda"):
        database.enroll(name, get_enrollment_path(name))
    run_event_loop_until(lambda: len(controller.speakers) == 2)
    sound_server.play(read_audio(CONVERSATION)[: to_samples(11.8)])  # Linda, and then John
    run_event_loop_until(lambda: any(guest.talk_s > 4 for guest in controller.snapshot.guests))
    window.naming.request_name()
    window.status_bar.name_field.line_edit.setText("John")
    yield Scene("guest", window)

    window.status_bar.name_field.dismiss()
    dialog = window.open_enrollment_dialog()
    dialog.name_edit.setText("John")
    dialog.recorder.push(read_enrollment("John")[: to_samples(16)])
    run_event_loop_until(dialog.check_label.text)
    yield Scene("enroll", dialog)

    dialog.save_button.click()
    run_event_loop_until(dialog.preview.isVisible)
    sound_server.stop_playback()
    sound_server.play(read_turn("John", 1))
    run_event_loop_until(lambda: dialog.preview.verdict_card.content.outcome != "pending")
    yield Scene("try", dialog)
    dialog.accept()


def generate_speaker_dialog_scenes(window: MainWindow) -> Iterator[Scene]:
    """Show the dialogs that list takes, while Cori has a take of the wrong speaker."""
    controller = window.controller
    database = Database(controller.database.path)
    database.enroll("Cori", read_turn("Linda"), add=True, force=True)
    run_event_loop_until(lambda: len(controller.find_speaker("Cori").takes) == 2)
    for name, dialog_type in (("speakers", SpeakersDialog), ("check", AuditDialog)):
        dialog = dialog_type(window, controller, window.appearance)
        open_dialog(dialog)
        run_event_loop(DIALOG_LOAD_WAIT_S)
        yield Scene(name, dialog)
        dialog.accept()
    database.delete_take("Cori", controller.find_speaker("Cori").takes[-1].id)


def generate_word_scenes(
    window: MainWindow, sound_server: SoundServer, data_directory: Path
) -> Iterator[Scene]:
    """Show the enrollment of digits, and a verification by digits."""
    controller = window.controller
    speaker = DigitSpeaker.from_directory(data_directory / "speech/digits/arabic-13")
    enrollment_dialog = WordEnrollmentDialog(window, controller, window.appearance, "digits", "Ann")
    open_dialog(enrollment_dialog)
    enrollment_dialog.recorder.push(speaker.rounds[0][: to_samples(4.3)])
    enrollment_dialog.record_button.click()
    yield Scene("digits", enrollment_dialog)

    enrollment_dialog.done(0)
    database = Database(controller.database.path)
    database.enroll_words("Ann", "digits", *speaker.rounds[:3])
    run_event_loop_until(lambda: controller.find_speaker("Ann"))
    dialog = VerificationDialog(window, controller, window.appearance)
    open_dialog(dialog)
    dialog.select_claim("Ann", "digits")
    dialog.start_challenge()
    run_event_loop_until(lambda: dialog.challenge)
    digits = [int(digit) for digit in dialog.challenge.prompt]
    answer = speaker.splice_digits(digits, np.random.default_rng(1))
    sound_server.play(np.pad(answer, to_samples(0.5)))
    run_event_loop_until(lambda: dialog.challenge.verdict is not None)
    yield Scene("prompt", dialog)

    dialog.accept()
    database.remove("Ann")


def pause_at(controller: Controller, time_s: float) -> None:
    """Wait until the replay has been analyzed, and then pause at `time_s`."""
    run_event_loop_until(
        lambda: controller.enrolled is not None and controller.transport.session.is_finished
    )
    controller.transport.set_running(False)
    controller.transport.seek(time_s)
    controller.transport.poll()


def generate_demo_scenes(window: MainWindow) -> Iterator[Scene]:
    """Show the demo in the main window, on the stage and on the badge."""
    controller = window.controller
    presentation = window.presentation
    controller.start_demo()
    for name, time_s in (("unknown", 21.5), ("pause", 34.7), ("window", JOHN_SECOND_TURN_S)):
        pause_at(controller, time_s)
        yield Scene(name, window)

    window.open_file(str(TRANSCRIPT))
    run_event_loop_until(window.transcript_list.isVisible)
    yield Scene("transcript", window)
    controller.replay_timeline.set_transcript(None)
    window.side_tabs.setCurrentWidget(window.speaker_list)

    pause_at(controller, LINDA_FIRST_TURN_S)
    window.explain_frame(LINDA_FIRST_TURN_S)
    yield Scene("how-it-works", window)

    presentation.toggle_stage()
    window.lesson.show_step(8)
    for name, layout, time_s in (
        ("stage", NAME_LAYOUT, JOHN_SECOND_TURN_S),
        ("stage-plots", PLOTS_LAYOUT, JOHN_SECOND_TURN_S),
        ("stage-lesson", LESSON_LAYOUT, LINDA_FIRST_TURN_S),
    ):
        pause_at(controller, time_s)
        presentation.stage.set_layout(layout)
        presentation.stage.resize(window.size())
        yield Scene(name, presentation.stage)
    presentation.hide_stage()

    presentation.toggle_badge()
    yield Scene("badge", presentation.badge)
    presentation.toggle_badge()
    window.toggle_lesson()


def generate_meeting_scenes(window: MainWindow, meeting_directory: Path) -> Iterator[Scene]:
    """Show a real meeting as it is corrected, and then with a reference and a second preset."""
    controller = window.controller
    database = Database(Path("speakers.db"))
    database.remove(*(speaker.name for speaker in database.speakers()))
    controller.open_file(meeting_directory / "audio.opus")
    run_event_loop_until(lambda: not controller.demo)
    pause_at(controller, MEETING_TIME_S)
    timeline = controller.replay_timeline
    timeline.viewport.set_range(MEETING_TIME_S - 40, 60)
    yield Scene("guests", window)

    window.naming.request_name()
    window.status_bar.name_field.line_edit.setText("Chair")
    yield Scene("rename", window)

    window.status_bar.name_field.dismiss()
    window.comparison.load_reference(str(meeting_directory / "reference.rttm"))
    run_event_loop_until(lambda: timeline.reference_score.rates)
    name_main_speakers(window)
    window.comparison.compare_with_preset("paper-mfcc")
    run_event_loop_until(lambda: timeline.compared_preset.turns)
    for text in ("Waveform", "Pitch"):
        find_action(window, text).trigger()
    yield Scene("plots", window)

    for text in ("Waveform", "Pitch"):
        find_action(window, text).trigger()
    visible_errors = [
        e for e in timeline.reference_score.errors if timeline.viewport.contains(e.start_s)
    ]
    timeline.go_to_error(max(visible_errors, key=lambda error: error.end_s - error.start_s))
    yield Scene("workbench", window)

    timeline.select_range(None)
    earlier, later = max(
        pairwise(timeline.tracks["Offline"].get_turns()),
        key=lambda pair: min(pair[0].end_s, pair[1].end_s) - pair[1].start_s,
    )
    pause_at(controller, min(earlier.end_s, later.end_s) - 0.1)
    presentation = window.presentation
    presentation.stage.set_layout(PLOTS_LAYOUT)
    presentation.toggle_stage()
    presentation.stage.resize(window.size())
    yield Scene("stage-overlap", presentation.stage)

    presentation.hide_stage()
    window.side_tabs.setCurrentWidget(window.turn_list)
    controller.select_preset("paper-mfcc")
    pause_at(controller, MEETING_TIME_S)
    yield Scene("paper", window)

    window.turn_editing.delete_turn()
    window.project_saver.confirm_leaving(lambda: None)
    yield Scene("save", window.findChild(QMessageBox))
    window.findChild(QMessageBox).reject()


def name_main_speakers(window: MainWindow) -> None:
    """Give each name in the reference to the guest who matches it best, and wait for the takes."""
    controller = window.controller
    annotation = controller.transport.session.annotation
    matches = match_identities(controller.timeline.reference.turns, annotation)
    for identity, guest in matches.items():
        window.editor.relabel(Target(guest, 0, "row"), identity, "speaker", quietly=True)
    run_event_loop_until(lambda: len(controller.speakers) == len(matches))
    pause_at(controller, MEETING_TIME_S)


def find_action(window: MainWindow, text: str) -> QAction:
    return next(action for action in window.actions() if action.text() == text)


def generate_scenes(
    window: MainWindow, sound_server: SoundServer, data_directory: Path
) -> Iterator[Scene]:
    """Yield all scenes. Each group starts from the state that the previous one leaves."""
    yield from generate_enrollment_scenes(window, sound_server)
    yield from generate_speaker_dialog_scenes(window)
    yield from generate_word_scenes(window, sound_server, data_directory)
    yield from generate_demo_scenes(window)
    yield from generate_meeting_scenes(window, data_directory / MEETING)
    window.action_registry.get_action("help").trigger()
    yield Scene("help", window.findChild(HelpDialog))


def get_file_names_by_theme(scene_name: str, *, every_state: bool) -> dict[str, str]:
    if every_state:
        return {theme: f"{scene_name}-{theme}.png" for theme in ("light", "dark")}
    if scene_name in THEME_BY_DOCS_IMAGE:
        return {THEME_BY_DOCS_IMAGE[scene_name]: f"{scene_name}.png"}
    return {}


@click.command(help=__doc__)
@click.argument("data_directory", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT / "docs/images",
    help="The directory for the images.",
)
@click.option("--size", default="1280x720", help="The screen size in pixels, as WIDTHxHEIGHT.")
@click.option("--every-state", is_flag=True, help="Save every scene in both themes, for a review.")
def main(data_directory: Path, output_directory: Path, size: str, every_state: bool) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    window_size = QSize(*map(int, size.split("x")))
    with (
        tempfile.TemporaryDirectory() as home_directory,
        chdir(home_directory),  # so that the dialogs show a short, relative database path
        closing(SoundServer()) as sound_server,
    ):
        os.environ["XDG_DATA_HOME"] = home_directory
        os.environ["XDG_CONFIG_HOME"] = home_directory
        start_screen(size)
        sound_server.plug_in()
        _application = QApplication(["vqlive"])
        with closing(Controller(Path("speakers.db"))) as controller:
            controller.start()
            window = MainWindow(controller)
            window.show()
            for scene in generate_scenes(window, sound_server, data_directory):
                file_names = get_file_names_by_theme(scene.name, every_state=every_state)
                for theme, file_name in file_names.items():
                    window.appearance.set_theme(theme)
                    run_event_loop(REPAINT_WAIT_S)
                    path = output_directory / file_name
                    scene.widget.grab().save(str(path), quality=MAX_COMPRESSION_QUALITY)
                window.resize(window_size)  # the first scene shows the default size
            window.close_without_asking()


if __name__ == "__main__":
    main()
