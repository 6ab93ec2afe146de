"""A first-time user makes every enrollment mistake, is told of each, and ends up verified.

All speech is real. The user's passage, digits and pass phrase come from one speaker's recordings
of the digits, and the tests use other recordings than the enrollment.
"""

import re
import time

import numpy as np
import pytest

from support.audio import create_noise
from support.digits import create_utterance
from vqlive import Database, read_audio
from vqlive.audio.augmentation import add_noise
from vqlive.enrollment.recorders import SHORT_PHRASE_HINT
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.verification_dialog import VerificationDialog
from vqlive.gui.speakers.word_enrollment_dialog import WordEnrollmentDialog
from vqlive.units import to_samples
from vqlive.verification.challenge import PROMPT_TIMEOUT_S

NAME = "Ann"
ENROLLMENT_ROUNDS = (0, 1, 2)
TEST_ROUND = 4
PHRASE_DIGITS = (3, 1, 4)


def create_speech(speaker, round_indices):
    """Return each round's digits without most of the pauses, as in running speech."""
    rng = np.random.default_rng(0)
    return np.concatenate(
        [speaker.splice_digits(range(10), rng, [index]) for index in round_indices]
    )


def create_phrase(speaker, round_index):
    phrase = speaker.splice_digits(PHRASE_DIGITS, np.random.default_rng(0), [round_index])
    pause = create_noise(1.5, 1e-4)
    return np.concatenate((pause, phrase, pause))


class User:
    """Speaks into the scripted microphone, and reads the dialogs."""

    def __init__(self, app, microphone):
        self._app = app
        self._microphone = microphone

    def speak(self, samples):
        """Play `samples`, and wait until the session has passed all of them to the dialog."""
        end = self._app.transport.get_position() + len(samples)
        self._microphone.play(samples.astype(np.float32))
        self._app.wait_until(lambda: self._app.transport.get_position() >= end)

    def wait_for_text(self, label, text):
        self._app.wait_until(lambda: label.isVisible() and text in label.text())

    def restart_recording(self, dialog):
        self._app.click(dialog, "Start over")
        self._app.answer_question("Discard")

    def start_verification(self, dialog, method_title):
        self._app.select_item(dialog.method_selector, method_title)
        self._app.click(dialog, "Start")
        self._app.wait_until(dialog.countdown_label.isVisible)

    def answer_verification(self, dialog, samples):
        self.speak(np.concatenate((samples, create_noise(3, 1e-4))))
        self._app.wait_until(lambda: dialog.verdict_card.content.outcome != "pending")
        assert dialog.verdict_card.isVisible()
        return dialog.verdict_card.content


def record_faulty_passages(app, user, dialog, passage, cafe_noise):
    faulty_passages = {
        "quiet": passage / 100,
        "loud": np.clip(passage / passage.std(), -1, 1),
        "noisy": add_noise(passage, cafe_noise, snr_db=3),
    }
    app.click(dialog, "Record")
    for fault, samples in faulty_passages.items():
        user.speak(samples[: to_samples(5)])
        user.wait_for_text(dialog.hint_label, f"Too {fault}.")
        user.speak(np.resize(samples, to_samples(30)))
        user.wait_for_text(dialog.check_label, f"The recording is too {fault}.")
        assert dialog.recorder.is_complete
        assert dialog.check_label.property("role") == "warning"
        assert "Press Start over" in dialog.hint_label.text()
        app.click(dialog, "Save")
        assert f"too {fault}" in app.answer_question("Cancel")
        user.restart_recording(dialog)

    user.speak(np.concatenate((passage[: to_samples(4)], create_noise(5, 0.1))))
    user.wait_for_text(dialog.hint_label, "Too noisy.")
    assert re.fullmatch(r"[234] of 15 s of speech", dialog.progress_label.text())
    app.click(dialog, "Start over")


def enroll_digits(app, user, enrollment_dialog, speaker):
    app.click(enrollment_dialog, "Digits…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    app.click(dialog, "Record")
    for round_index in ENROLLMENT_ROUNDS:
        user.speak(create_utterance(speaker, round_index, range(10)))
    user.wait_for_text(dialog.hint_label, "That is all.")
    app.click(dialog, "Save")
    user.wait_for_text(enrollment_dialog.preview.saved_label, f"Saved the digits of {NAME}.")


def enroll_phrase(app, user, verification_dialog, speaker):
    app.select_item(verification_dialog.method_selector, "Pass phrase")
    app.click(verification_dialog, "Record…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    app.click(dialog, "Record")
    user.speak(np.concatenate((create_utterance(speaker, 0, [2]), create_noise(1, 1e-4))))
    user.wait_for_text(dialog.warning_label, SHORT_PHRASE_HINT)
    for round_index in ENROLLMENT_ROUNDS:
        user.speak(create_phrase(speaker, round_index))
    user.wait_for_text(dialog.hint_label, "That is all.")
    assert not dialog.warning_label.isVisible()
    app.click(dialog, "Save")
    app.wait_until(lambda: verification_dialog.verdict_card.content.title == "Ready")


def assert_countdown_is_true(app, dialog):
    started_at_s = time.monotonic()
    app.wait_until(lambda: "Time left: 18 s" in dialog.countdown_label.text())
    assert time.monotonic() - started_at_s == pytest.approx(PROMPT_TIMEOUT_S - 18, abs=1)


@pytest.mark.filterwarnings("ignore:.*the audio is clipped")
def test_first_time_user_recovers_from_mistakes_and_is_verified(
    shared, digit_speakers, scripted_mic, app, monkeypatch
):
    monkeypatch.setattr("vqlive.database.draw_prompt", lambda: "48213")  # for a repeatable result
    speaker, impostor = digit_speakers
    user = User(app, scripted_mic)
    passage = create_speech(speaker, (*ENROLLMENT_ROUNDS, 3))
    app.open()
    app.press("E")
    dialog = app.wait_for_dialog(EnrollmentDialog)
    app.qtbot.keyClicks(dialog.name_edit, NAME)

    cafe_noise = read_audio(shared / "speech/noise/test/cafe.flac")
    record_faulty_passages(app, user, dialog, passage, cafe_noise)
    assert not Database().speakers()

    user.speak(passage)
    user.wait_for_text(dialog.check_label, "One speaker, clearly recorded.")
    assert dialog.check_label.property("role") == "success"
    app.click(dialog, "Save")
    app.wait_until(dialog.preview.isVisible)
    user.speak(create_speech(speaker, [TEST_ROUND]))
    app.wait_until(lambda: dialog.preview.verdict_card.content.title == "Recognized")

    app.click(dialog, "Add a recording")
    enroll_digits(app, user, dialog, speaker)
    app.click(dialog, "Verify…")
    verification_dialog = app.wait_for_dialog(VerificationDialog)
    assert verification_dialog.speaker_selector.currentText() == NAME
    assert verification_dialog.method_selector.currentText() == "Random digits"
    enroll_phrase(app, user, verification_dialog, speaker)

    def create_digits_answer(talker):
        digits = [int(card.text) for card in verification_dialog.card_row.cards]
        return create_utterance(talker, TEST_ROUND, digits)

    create_answer_by_method = {
        "Any speech": lambda talker: create_speech(talker, [TEST_ROUND]),
        "Random digits": create_digits_answer,
        "Pass phrase": lambda talker: create_phrase(talker, TEST_ROUND),
    }
    for method_title, create_answer in create_answer_by_method.items():
        user.start_verification(verification_dialog, method_title)
        assert_countdown_is_true(app, verification_dialog)
        verdict = user.answer_verification(verification_dialog, create_answer(speaker))
        assert (verdict.title, verdict.outcome) == ("Accepted", "passed"), verdict.caption

        user.start_verification(verification_dialog, method_title)
        verdict = user.answer_verification(verification_dialog, create_answer(impostor))
        assert (verdict.title, verdict.outcome) == ("Rejected", "failed")
        assert f"This does not sound like {NAME}." in verdict.caption

    app.click(verification_dialog, "Close")
    app.click(dialog, "Done")
    user.speak(create_speech(speaker, [5]))
    app.wait_until(lambda: app.headline.title == NAME)
