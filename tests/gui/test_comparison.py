"""Comparing a replay with a reference annotation or another preset, and editing the reference."""

import pytest

from support.audio import CONVERSATION, CONVERSATION_TURNS
from support.commands import run_for_json
from vqlive import Database
from vqlive.formats.references import read_reference
from vqlive.system.paths import get_resource_path

REFERENCE_PATH = get_resource_path("demo/conversation.txt")


def test_reference_rates_equal_score_command_and_errors_are_navigable(database, app, tmp_path):
    path = tmp_path / "mislabeled.txt"
    path.write_text(REFERENCE_PATH.read_text().replace("27.70\tJohn", "27.70\tCori"))
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, path)
    app.wait_until(lambda: "Diarization error" in app.message)
    (expected_rates,) = run_for_json("score", CONVERSATION, "--reference", path)
    assert vars(app.timeline.reference_score.rates) == pytest.approx(expected_rates, abs=1e-5)

    app.seek(22)
    app.press("X")
    assert app.timeline.selection == pytest.approx((23.2, 27.4), abs=0.2)
    assert app.message.startswith("Confusion at 0:23")
    assert "The reference has Cori, and vqlive has John. Scores: John 0." in app.message


def test_mismatched_reference_shows_error_instead_of_rates(database, app, tmp_path):
    path = tmp_path / "labels.txt"
    lines = [
        f"{1000 * turn.start_s}\t{1000 * turn.end_s}\t{turn.speaker}\n"
        for turn in CONVERSATION_TURNS
    ]
    path.write_text("".join(lines))
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, path)
    app.wait_until(lambda: "milliseconds" in app.message)
    assert app.timeline.reference_score.rates is None


def test_reference_noscore_ranges_are_excluded_and_exported(database, app, tmp_path):
    path = tmp_path / "first.rttm"
    path.write_text(
        "SPEAKER conversation 1 0.3 5 <NA> <NA> Linda <NA> <NA>\nNOSCORE conversation 1 5.5 40\n"
    )
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, path)
    app.wait_until(lambda: app.timeline.reference_score.rates)
    assert app.timeline.reference_score.rates.diarization_error < 0.1

    exported_path = tmp_path / "exported.rttm"
    app.export("Reference as RTTM…", exported_path)
    assert read_reference(exported_path).unscored_ranges == [(5.5, 45.5)]


def test_reference_edits_are_exported_and_block_closing_until_then(database, app, tmp_path):
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, REFERENCE_PATH)
    app.wait_until(lambda: app.timeline.reference)
    app.click_at("Reference", 3)
    app.press("S", "1")  # splits the turn, and assigns its second part to Cori
    app.click_at("Reference", 20)
    app.press("Return")
    app.type_line("Sam Lee")
    app.click_at("Reference", 37)
    app.drag("Reference", app.timeline.reference.turns[-1].start_s + 0.05, 33.5)
    app.click_at("Reference", 15)
    app.press("Del", "Ctrl+Z")
    window.close()
    assert "Save your changes" in app.answer_question("Cancel")

    path = tmp_path / "reference.rttm"
    app.export("Reference as RTTM…", path)
    turns = read_reference(path).turns
    expected_names = ["Linda", "Cori", "John", "Cori", "Sam_Lee", "John", "Linda", "Cori"]
    assert [turn.speaker for turn in turns] == expected_names
    assert (turns[1].start_s, turns[-1].start_s) == pytest.approx((3, 33.5), abs=0.1)
    assert len(database.speakers()) == 3
    assert window.close()


def test_compared_preset_gets_its_own_track(database, app):
    app.open_zoomed_out(CONVERSATION)
    app.trigger_action("paper-lpcc")
    app.wait_until(lambda: app.timeline.tracks["paper-lpcc"].get_turns())
    assert list(app.timeline.tracks) == ["Live", "Offline", "paper-lpcc"]
    assert app.timeline.compared_preset.turns == Database(preset="paper-lpcc").turns(CONVERSATION)

    app.drop(app.window, REFERENCE_PATH)
    app.wait_until(lambda: app.timeline.reference_score.rates)
    (rates,) = run_for_json(
        "score", CONVERSATION, "--reference", REFERENCE_PATH, "--preset", "paper-lpcc"
    )
    assert vars(app.timeline.scores["paper-lpcc"].rates) == pytest.approx(rates, abs=1e-5)
    assert f"With paper-lpcc: {rates['diarization_error']:.1%}" in app.message
