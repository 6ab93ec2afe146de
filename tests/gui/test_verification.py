"""The dialogs that enroll words and verify a speaker."""

import time

import numpy as np
import pytest

from support.audio import CONVERSATION, create_noise, read_enrollment, read_turn
from support.digits import create_utterance
from vqlive import Database
from vqlive.enrollment.recorders import WordRecorder
from vqlive.errors import AudioError
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.verification_dialog import VerificationDialog
from vqlive.gui.speakers.word_enrollment_dialog import WordEnrollmentDialog
from vqlive.units import to_samples


def open_verification_dialog(app):
    app.press("W")
    return app.wait_for_dialog(VerificationDialog)


def wait_for_verdict(app, dialog):
    app.wait_until(lambda: dialog.verdict_card.content.outcome != "pending")
    return dialog.verdict_card.content


def answer_challenge(app, dialog, scripted_mic, samples):
    """Start a challenge, and return the verdict once all of `samples` has been read."""
    dialog.start_challenge()
    app.wait_until(dialog.countdown_label.isVisible)
    app.play_speech(scripted_mic, samples, create_noise(2, 1e-4))
    return wait_for_verdict(app, dialog)


def record_phrase(dialog, phrase):
    pause = create_noise(1.5, 1e-4)
    dialog.recorder.push(np.concatenate([pause, *[phrase, pause] * 3]))


def test_word_enrollment_prompts_again_for_outlier_digit(digit_speakers, mic, app):
    speaker = digit_speakers[1]
    app.open()
    app.press("E")
    app.click(app.wait_for_dialog(EnrollmentDialog), "Digits…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    dialog.name_edit.setText("Ann")
    dialog.recorder.push(create_utterance(speaker, 0, range(10)))
    dialog.recorder.push(create_utterance(speaker, 1, [0, 1, 2, 3, 4, 5, 6, 2, 8, 9]))  # 2 for 7
    dialog.recorder.push(create_utterance(speaker, 2, range(8)))
    app.click(dialog, "Record")
    app.wait_until(lambda: dialog.hint_label.text() == "Round 3 of 3: say 8.")

    mic.play(create_utterance(speaker, 2, [8, 9]))
    app.wait_until(lambda: "Say 7 once more" in dialog.hint_label.text())
    assert list(dialog.recorder.pending_words) == [(1, 7)]
    app.wait_until(lambda: "pure silence" in dialog.warning_label.text())
    assert "Say 7 once more" in dialog.hint_label.text()

    mic.play(create_utterance(speaker, 1, [7]))
    app.click(dialog, "Save")
    app.wait_until_closed(WordEnrollmentDialog)
    assert [take.kind for take in Database().speakers()[0].takes] == ["digits"] * 3
    assert Database().verify("Ann", create_utterance(speaker, 4, [7, 2, 7]), prompt="727").accepted


def test_verification_shows_progress_and_rejects_replayed_answer(
    digit_database, digit_speakers, mic, app
):
    app.open()
    dialog = open_verification_dialog(app)
    app.activate(dialog)
    app.click(dialog, "Start")
    app.wait_until(lambda: dialog.card_row.cards)
    prompt_digits = [int(card.text) for card in dialog.card_row.cards]
    answer = create_utterance(digit_speakers[0], 3, prompt_digits)
    mic.play(answer)
    app.wait_until(lambda: 0 < sum(card.is_completed for card in dialog.card_row.cards) < 5)
    assert wait_for_verdict(app, dialog).title == "Accepted"
    path_times_s, _ = dialog.alignment_plot.path_curve.getData()
    assert len(path_times_s) > 300

    mic.stop_playback()
    app.press("Return")
    app.wait_until(dialog.countdown_label.isVisible)
    mic.play(answer)
    verdict = wait_for_verdict(app, dialog)
    assert verdict.title == "Rejected"
    assert verdict.caption.startswith("The digits did not match.")


def test_word_enrollment_enables_save_after_check_fails(database, scripted_mic, app, monkeypatch):
    def raise_error(_recorder):
        raise AudioError("the check failed")

    monkeypatch.setattr(WordRecorder, "find_outliers", raise_error)
    app.open()
    verification_dialog = open_verification_dialog(app)
    verification_dialog.select_claim("Linda", "phrase")
    assert verification_dialog.verdict_card.content.title == "No pass phrase yet"
    app.click(verification_dialog, "Record…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    record_phrase(dialog, read_enrollment("Linda")[: to_samples(2.5)])
    app.wait_until(lambda: dialog.hint_label.text() == "The check failed.")

    app.click(dialog, "Save")
    app.wait_until(lambda: verification_dialog.verdict_card.content.title == "Ready")
    assert database.speakers()[2].word_kinds == ["phrase"]


def test_word_enrollment_reports_quiet_recording_and_restarts(scripted_mic, app):
    app.open()
    app.press("E")
    app.click(app.wait_for_dialog(EnrollmentDialog), "Pass phrase…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    record_phrase(dialog, read_enrollment("Linda")[: to_samples(2.5)] / 100)
    app.wait_until(lambda: "The recording is too quiet" in dialog.warning_label.text())

    app.click(dialog, "Save")
    assert "too quiet" in app.answer_question("Cancel")

    app.click(dialog, "Start over")
    app.answer_question("Discard")
    assert dialog.hint_label.text() == "Round 1 of 3: say the pass phrase."
    assert not dialog.warning_label.isVisible()


def test_word_enrollment_retains_unsaved_passage(scripted_mic, app):
    app.open()
    app.press("E")
    enrollment_dialog = app.wait_for_dialog(EnrollmentDialog)
    enrollment_dialog.recorder.push(read_enrollment("Linda"))
    app.click(enrollment_dialog, "Pass phrase…")
    dialog = app.wait_for_dialog(WordEnrollmentDialog)
    dialog.name_edit.setText("Linda")
    record_phrase(dialog, read_enrollment("Linda")[: to_samples(2.5)])
    app.click(dialog, "Save")
    app.wait_until(lambda: "is not saved yet" in enrollment_dialog.hint_label.text())

    app.click(enrollment_dialog, "Save")
    app.click(enrollment_dialog, "Done")
    (speaker,) = Database().speakers()
    assert [take.kind for take in speaker.takes] == ["phrase"] * 3 + ["speech"]


@pytest.mark.parametrize("preset_name", ["robust", "paper-mfcc"])
def test_verification_by_any_speech_rejects_other_speaker(database, scripted_mic, app, preset_name):
    app.open()
    app.controller.select_preset(preset_name)
    app.wait_until(lambda: app.controller.enrolled is not None)
    dialog = open_verification_dialog(app)
    app.select_item(dialog.speaker_selector, "Linda")
    assert dialog.method_selector.currentText() == "Any speech"
    assert ("no threshold" in dialog.notice_label.text()) == (preset_name == "paper-mfcc")

    assert answer_challenge(app, dialog, scripted_mic, read_turn("Linda")).title == "Accepted"
    verdict = answer_challenge(app, dialog, scripted_mic, read_turn("Cori"))
    assert verdict == ("Rejected", "This does not sound like Linda.", "failed")


def test_verification_countdown_follows_clock_without_audio(
    database, scripted_mic, app, monkeypatch
):
    timeout_s = 3
    monkeypatch.setattr("vqlive.verification.voice_challenge.PROMPT_TIMEOUT_S", timeout_s)
    app.open()
    dialog = open_verification_dialog(app)
    started_at_s = time.monotonic()
    app.click(dialog, "Start")
    countdown_texts = set()

    def sample_countdown():
        countdown_texts.add(dialog.countdown_label.text())
        return dialog.verdict_card.content.outcome != "pending"

    app.wait_until(sample_countdown)
    assert time.monotonic() - started_at_s >= timeout_s
    assert countdown_texts - {"", "Time is up"} == {
        f"Speak now. Time left: {seconds} s" for seconds in (3, 2, 1)
    }
    assert dialog.verdict_card.content == ("Rejected", "No speech was heard.", "failed")


def test_verification_without_speakers_explains_and_closes_private_microphone(scripted_mic, app):
    app.open(CONVERSATION)
    dialog = open_verification_dialog(app)
    assert dialog.verdict_card.content.title == "No speakers are enrolled"
    app.close()  # the `home` fixture fails if the dialog's session thread is still running
