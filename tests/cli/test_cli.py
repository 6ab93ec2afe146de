"""The commands' results, output formats and options."""

import csv
import subprocess
import sys

import numpy as np
import pytest

from support.audio import CONVERSATION, NAMES, get_enrollment_path, read_turn, write_audio
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import extract_features

RTTM_FIELD_COUNT = 10
RTTM_SPEAKER_FIELD = 7


@pytest.fixture
def john_clip(tmp_path):
    return write_audio(tmp_path / "john.wav", read_turn("John"))


def track_conversation(output_format):
    return run_vqlive("track", CONVERSATION, "--format", output_format).stdout.splitlines()


def test_commands_enroll_list_rename_and_remove_speaker(john_clip):
    run_vqlive("enroll", "Jo", get_enrollment_path("John"))
    assert "already enrolled" in run_for_error("enroll", "Jo", john_clip)
    assert run_for_json("enroll", "Jo", john_clip, "--add")[0]["takes"] == 2
    assert run_for_json("enroll", "Jo", john_clip, "--replace")[0]["takes"] == 1
    run_vqlive("speakers", "rename", "Jo", "李明")
    assert [record["name"] for record in run_for_json("speakers", "list")] == ["李明"]
    run_vqlive("speakers", "remove", "李明")
    assert "nobody is enrolled" in run_for_error("identify", john_clip)


def test_enroll_recommends_neural_preset_only_for_new_database():
    first_run = run_vqlive("enroll", "Cori", get_enrollment_path("Cori"))
    second_run = run_vqlive("enroll", "John", get_enrollment_path("John"))
    assert "vqlive model download" in first_run.stderr
    assert "vqlive model download" not in second_run.stderr


def test_track_numbers_guests_with_empty_default_database(tmp_path):
    labels = [line.split()[-1] for line in run_vqlive("track", CONVERSATION).stdout.splitlines()]
    assert labels == [f"<guest-{number}>" for number in (1, 2, 3, 4, 2, 1, 3)]
    assert "no such database" in run_for_error("track", CONVERSATION, "--db", tmp_path / "typo.db")


def test_identify_prints_same_scores_as_python_api(database, john_clip):
    (record,) = run_for_json("identify", john_clip)
    assert list(record) == ["file", "state", "speaker", "best", "scores", "sureness"]
    assert record["scores"] == pytest.approx(database.identify(john_clip).scores, abs=1e-4)
    decision, *ranking = run_vqlive("identify", john_clip).stdout.splitlines()
    assert decision.endswith(": John")
    assert [line.split()[-1] for line in ranking[: len(NAMES)]] == list(record["scores"])


def test_verify_reports_verdict_in_exit_status(database, tmp_path):
    clip = write_audio(tmp_path / "clip.wav", read_turn("Cori"))
    assert run_vqlive("verify", "Cori", clip).stdout.startswith("accepted")
    assert run_vqlive("verify", "Linda", clip, status=1).stdout.startswith("rejected")
    assert '"Nobody"' in run_for_error("verify", "Nobody", clip)


def test_identify_and_verify_report_several_speakers(database):
    (record,) = run_for_json("identify", CONVERSATION)
    assert record["speaker"] is None
    assert record["state"] == "unknown"
    for fragment in ("holds several voices", '"Linda"', '"John"', '"Cori"', "1 not enrolled"):
        assert fragment in record["note"]
    assert "several voices" in run_vqlive("verify", "John", CONVERSATION, status=1).stdout


def test_track_prints_consistent_json_csv_and_rttm(database):
    updates = run_for_json("track", CONVERSATION)
    assert " ".join(updates[0]) == "time state speaker best scores sureness voice overlap"
    assert {update["voice"] for update in updates} >= {*NAMES, "guest-1", None}
    for update in updates:
        assert update["state"] == "unknown" or update["voice"] == update["speaker"]

    rows = list(csv.DictReader(track_conversation("csv")))
    assert [row["speaker"] or None for row in rows] == [update["speaker"] for update in updates]
    assert float(rows[30]["Linda"]) == updates[30]["scores"]["Linda"]

    rttm_rows = [line.split() for line in track_conversation("rttm")]
    assert {len(fields) for fields in rttm_rows} == {RTTM_FIELD_COUNT}
    assert {fields[RTTM_SPEAKER_FIELD] for fields in rttm_rows} == {*NAMES, "<guest-1>"}


@pytest.mark.os_specific
def test_output_escapes_speaker_names(database):
    database.rename("John", "=cmd()")
    database.rename("Linda", "Ann Lee")
    database.rename("Cori", "Ann_Lee")
    cells = {cell for row in csv.reader(track_conversation("csv")) for cell in row}
    assert "'=cmd()" in cells
    assert "=cmd()" not in cells
    assert len({line.split()[RTTM_SPEAKER_FIELD] for line in track_conversation("rttm")}) == 4
    assert "\x1b" not in run_for_error("speakers", "rename", "Ann Lee", "\x1b[2JAnn")


def test_features_applies_preset_and_parameters(john_clip):
    lines = run_vqlive("features", john_clip, "--preset", "paper-mfcc").stdout.splitlines()
    expected = extract_features(john_clip, "paper-mfcc")
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=","), expected, atol=1e-4)

    options = ("--frame", 512, "--hop", 256, "--lp-order", 16, "--coefficients", 20, "--deltas")
    output = run_vqlive("features", john_clip, "--preset", "paper-lpcc", *options).stdout
    frame_count = (len(read_turn("John")) - 256) // 256
    assert np.loadtxt(output.splitlines(), delimiter=",").shape == (frame_count, 40)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (("--strictness", 7), "strictness must be between"),
        (("--preset", "paper-mfcc", "--codebook-size", 10**7), "codebook size must be between"),
        (("--filters", 20), "use the preset paper-mfcc"),
        (("--preset", "neural"), "vqlive model download"),
        (("--preset", "best"), "is not one of"),
    ],
)
def test_identify_rejects_invalid_settings(database, john_clip, options, expected_message):
    assert expected_message in run_for_error("identify", john_clip, *options)


@pytest.mark.parametrize(
    "arguments", [("identify", CONVERSATION), ("speakers", "list"), ("speakers", "remove", "Al")]
)
def test_command_does_not_create_missing_database(tmp_path, arguments):
    assert "typo.db" in run_for_error(*arguments, "--db", tmp_path / "new" / "typo.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.os_specific
def test_export_and_import_transfer_speaker_without_overwriting(database, tmp_path):
    export_path = tmp_path / "team.vqlive"
    run_vqlive("speakers", "export", export_path, "John")
    assert "already exists" in run_for_error("speakers", "export", export_path)
    import_arguments = ("speakers", "import", export_path, "--db", tmp_path / "other.db")
    assert run_for_json(*import_arguments) == [{"name": "John", "imported_as": "John"}]
    assert "--on-clash" in run_for_error(*import_arguments)


def test_library_imports_no_gui_and_opens_no_socket(database, john_clip):
    program = f"""
import sys

socket_events = []

def record_socket_event(event, _arguments):
    # On Windows, platform.uname calls gethostname.
    if event.startswith("socket.") and event != "socket.gethostname":
        socket_events.append(event)

sys.addaudithook(record_socket_event)
import vqlive

database = vqlive.Database()
database.enroll("John", {str(john_clip)!r}, add=True)
list(database.track({str(john_clip)!r}))
gui_modules = [name for name in ("PySide6", "pyqtgraph", "matplotlib") if name in sys.modules]
print(socket_events, gui_modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert output == "[] []\n"
