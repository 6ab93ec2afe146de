"""The dialog that verifies a speaker by any speech, by random digits or by their pass phrase."""

import math
from functools import partial
from typing import cast

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QProgressBar,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from vqlive.database import Database
from vqlive.errors import SpeakerError
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import open_dialog
from vqlive.gui.common.level_meter import LevelMeter
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.alignment_plot import AlignmentPlot
from vqlive.gui.speakers.recording_dialog import SharedMicrophone
from vqlive.gui.speakers.verdict_card import CardContent, VerdictCard
from vqlive.gui.speakers.word_cards import WordCard, WordCardRow
from vqlive.gui.speakers.word_enrollment_dialog import WORD_KIND_NAMES, WordEnrollmentDialog
from vqlive.results import TakeKind, Verdict, WordKind
from vqlive.units import Floats
from vqlive.verification.challenge import PROMPT_TIMEOUT_S, Challenge
from vqlive.verification.voice_challenge import VoiceChallenge

_COUNTDOWN_INTERVAL_MS = 100
_COUNTDOWN_STEPS_PER_S = 10
_MAX_NAME_LENGTH = 22  # in characters, for the width of the speaker selector
_METHOD_TITLES: dict[TakeKind, str] = {
    "speech": "Any speech",
    "digits": "Random digits",
    "phrase": "Pass phrase",
}
_TASK_BY_METHOD: dict[TakeKind, str] = {
    "speech": "say a sentence or two",
    "digits": "say the digits shown",
    "phrase": "say your pass phrase",
}
_NO_SPEAKERS_CONTENT = CardContent(
    "No speakers are enrolled", "Close this dialog, and press Enroll."
)
_FALLBACK_PRESET_NOTICE = (
    "The current preset has no threshold and would accept anybody, so the robust preset is used."
)
_PLOT_NOTICE = "The line shows which part of the enrolled words matches each moment of your answer."
_SECURITY_NOTICE = "Do not use this for security: a recording or a cloned voice can be accepted."


class VerificationDialog(QDialog):
    """A method is named by the kind of take that it needs, but "speech" works with any kind."""

    def __init__(self, parent: QWidget, controller: Controller, appearance: Appearance) -> None:
        super().__init__(parent)
        self.setWindowTitle("Verify a speaker")
        self.resize(780, 620)
        self.challenge: Challenge | VoiceChallenge | None = None
        self._controller = controller
        self._appearance = appearance
        self._attempt_number = 0  # identifies the challenge that is being prepared
        self._create_widgets()
        self._create_layout()

        self._microphone = SharedMicrophone(self, controller, self._push_audio)
        self._microphone.changed.connect(self._refresh)
        # The microphone's signal stops with its thread, but the deadline does not.
        self._countdown_timer = QTimer(self, interval=_COUNTDOWN_INTERVAL_MS)
        self._countdown_timer.timeout.connect(self._refresh)
        self._countdown_timer.start()
        self.finished.connect(self._release_microphone)
        self.speaker_selector.activated.connect(self._select_default_method)
        self.method_selector.activated.connect(self._reset)
        controller.closing.connect(self.reject)  # which closes a private microphone
        controller.speakers_changed.connect(self._populate_speakers)
        self._populate_speakers()
        self._select_default_method()

    def select_claim(self, name: str, method: TakeKind) -> None:
        self.speaker_selector.setCurrentText(name)
        self.method_selector.setCurrentText(_METHOD_TITLES[method])
        self._reset()

    def start_challenge(self) -> None:
        self._reset()
        attempt_number = self._attempt_number

        def start_if_current(challenge: Challenge | VoiceChallenge) -> None:
            if attempt_number == self._attempt_number:
                self.challenge = challenge
                self._refresh()

        def show_error(error: Exception) -> None:
            message = format_sentence(format_error(error))
            self.verdict_card.set_content(CardContent("Could not start", message))

        controller = self._controller
        database = controller.database
        if not controller.can_reject:
            database = controller.open_database("robust")
        self.verdict_card.set_content(CardContent("One moment…"))
        name = self.speaker_selector.currentText()
        task = partial(_create_challenge, database, name, self._get_method())
        controller.tasks.run(self, task, start_if_current, show_error)

    def _create_widgets(self) -> None:
        self.speaker_selector = set_accessible_name(
            QComboBox(minimumContentsLength=_MAX_NAME_LENGTH), "Speaker"
        )
        self.speaker_selector.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.method_selector = set_accessible_name(QComboBox(), "Method")
        for method, title in _METHOD_TITLES.items():
            self.method_selector.addItem(title, method)
        self._level_meter = LevelMeter(self._appearance)
        self.verdict_card = VerdictCard(self._appearance)
        self.card_row = WordCardRow(self._appearance)
        self._card_stack = QStackedWidget()
        self._card_stack.addWidget(self.verdict_card)
        self._card_stack.addWidget(self.card_row)
        self.countdown_label = create_label(role="heading")
        self._countdown_bar = set_accessible_name(QProgressBar(textVisible=False), "Time left")
        self._countdown_bar.setMaximum(round(_COUNTDOWN_STEPS_PER_S * PROMPT_TIMEOUT_S))
        self.warning_label = create_label(role="warning", wrap=True)
        self.alignment_plot = AlignmentPlot(self._appearance)
        self.notice_label = create_label(role="muted", wrap=True)
        self._start_button = create_button("Start", self.start_challenge, primary=True)
        self._enroll_button = create_button("Record…", self._open_word_enrollment, primary=True)

    def _create_layout(self) -> None:
        claim_row = create_row(
            create_label("Speaker", "heading"),
            self.speaker_selector,
            create_label("Method", "heading"),
            self.method_selector,
            None,
            self._level_meter,
        )
        button_row = create_row(
            None, create_button("Close", self.accept), self._enroll_button, self._start_button
        )
        layout = QVBoxLayout(self)
        layout.addLayout(claim_row)
        layout.addWidget(self._card_stack, stretch=3)
        layout.addWidget(self.countdown_label)
        layout.addWidget(self._countdown_bar)
        layout.addWidget(self.warning_label)
        layout.addWidget(self.alignment_plot, stretch=2)
        layout.addWidget(self.notice_label)
        layout.addLayout(button_row)

    def _get_method(self) -> TakeKind:
        return cast(TakeKind, self.method_selector.currentData())

    def _get_enrolled_methods(self) -> list[str]:
        """Return the selected speaker's methods, the hardest to imitate first."""
        speaker = self._controller.find_speaker(self.speaker_selector.currentText())
        return [*speaker.word_kinds, "speech"] if speaker else []

    def _populate_speakers(self) -> None:
        selected_name = self.speaker_selector.currentText()
        self.speaker_selector.clear()
        self.speaker_selector.addItems([speaker.name for speaker in self._controller.speakers])
        self.speaker_selector.setCurrentText(selected_name)
        self._reset()

    def _select_default_method(self) -> None:
        method = next(iter(self._get_enrolled_methods()), "speech")
        self.method_selector.setCurrentIndex(self.method_selector.findData(method))
        self._reset()

    def _reset(self) -> None:
        """Discard any challenge, and show what the selected speaker and method need."""
        self.challenge = None
        self._attempt_number += 1
        method = self._get_method()
        has_speakers = bool(self._controller.speakers)
        can_start = method in self._get_enrolled_methods()
        needs_words = has_speakers and not can_start
        if method == "speech" or not needs_words:
            content = CardContent("Ready", f"Press Start, and then {_TASK_BY_METHOD[method]}.")
        else:
            name = self.speaker_selector.currentText()
            content = CardContent(
                f"No {WORD_KIND_NAMES[method]} yet",
                f"{name} must record their {WORD_KIND_NAMES[method]} to use this method.",
            )
        self.verdict_card.set_content(content if has_speakers else _NO_SPEAKERS_CONTENT)
        self.speaker_selector.setEnabled(has_speakers)
        self.method_selector.setEnabled(has_speakers)
        self._start_button.setText("Start")
        self._start_button.setEnabled(can_start)
        self._start_button.setVisible(not needs_words)
        self._enroll_button.setVisible(needs_words)
        (self._enroll_button if needs_words else self._start_button).setDefault(True)
        self.alignment_plot.set_alignment(None)
        shows_plot = can_start and method != "speech"
        self.alignment_plot.setVisible(shows_plot)
        notices = [_PLOT_NOTICE, _SECURITY_NOTICE] if shows_plot else [_SECURITY_NOTICE]
        if method == "speech" and not self._controller.can_reject:
            notices.insert(0, _FALLBACK_PRESET_NOTICE)
        self.notice_label.setText("\n".join(notices))
        self._refresh()

    def _open_word_enrollment(self) -> None:
        kind = cast(WordKind, self._get_method())
        name = self.speaker_selector.currentText()
        dialog = WordEnrollmentDialog(self, self._controller, self._appearance, kind, name)
        dialog.saved.connect(lambda speaker, _: self.select_claim(speaker.name, kind))
        open_dialog(dialog)

    def _push_audio(self, samples: Floats) -> None:
        """Append `samples` to the answer. This runs on the worker thread."""
        challenge = self.challenge  # the GUI thread may replace it
        if challenge and challenge.verdict is None:
            challenge.push(samples)

    def _release_microphone(self) -> None:
        self._controller.closing.disconnect(self.reject)
        self._countdown_timer.stop()
        self._microphone.release()

    def _refresh(self) -> None:
        transport = self._microphone.transport
        self._level_meter.update_level(transport)
        self.warning_label.setText(format_sentence(transport.warning_message))
        self.warning_label.setVisible(bool(transport.warning_message))

        challenge = self.challenge
        verdict = challenge.verdict if challenge else None  # read once: the worker thread sets it
        is_listening = challenge is not None and verdict is None
        self.countdown_label.setVisible(is_listening)
        self._countdown_bar.setVisible(is_listening)
        shows_digits = is_listening and self._get_method() == "digits"
        self._card_stack.setCurrentWidget(self.card_row if shows_digits else self.verdict_card)
        if isinstance(challenge, Challenge):
            self.alignment_plot.set_alignment(challenge.alignment, challenge.prompt)
            digits = enumerate(challenge.prompt)
            self.card_row.set_cards(
                [WordCard(digit, index < challenge.heard) for index, digit in digits]
            )
        if verdict is not None:
            self.verdict_card.set_content(_describe_verdict(verdict, self._get_method()))
            self._start_button.setText("Try again")
        elif challenge:
            self._show_countdown(challenge.seconds_left)

    def _show_countdown(self, seconds_left: float) -> None:
        task = _TASK_BY_METHOD[self._get_method()].capitalize()
        self.verdict_card.set_content(CardContent(task, "Listening…"))
        self._countdown_bar.setValue(round(_COUNTDOWN_STEPS_PER_S * seconds_left))
        # Rounded up, so that it never reads 0 while an answer can still be given.
        text = f"Speak now. Time left: {math.ceil(seconds_left)} s"
        self.countdown_label.setText(text if seconds_left else "Time is up")


def _create_challenge(
    database: Database, name: str, method: TakeKind
) -> Challenge | VoiceChallenge:
    if method != "speech":
        return database.challenge(name, phrase=method == "phrase")
    speakers = database.load_speakers()
    if name not in speakers.index.names:
        raise SpeakerError(f"“{name}” is no longer enrolled")
    return VoiceChallenge(speakers, database.tuning, name)


def _describe_verdict(verdict: Verdict, method: TakeKind) -> CardContent:
    if not verdict.accepted:
        return CardContent("Rejected", _describe_rejection(verdict, method), "failed")
    caption = f"This sounds like {verdict.claim}"
    if method != "speech":
        caption += f", with the right {WORD_KIND_NAMES[method]}"
    return CardContent("Accepted", f"{caption}.", "passed")


def _describe_rejection(verdict: Verdict, method: TakeKind) -> str:
    result = verdict.result
    if result.state == "silence":
        return "No speech was heard."
    if "time" in verdict.failed:
        return "Time ran out before the answer was complete."
    if result.note:
        return "More than one speaker was heard."
    if result.state == "listening":
        return "There was too little speech to decide."
    sentences = []
    if method != "speech" and "words" in verdict.failed:
        sentences.append(f"The {WORD_KIND_NAMES[method]} did not match.")
    if "voice" in verdict.failed:
        sentences.append(f"This does not sound like {verdict.claim}.")
    return " ".join(sentences)
