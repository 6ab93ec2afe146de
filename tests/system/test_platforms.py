"""Tests of behavior that differs between Windows and other platforms."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.audio import CONVERSATION, NAMES, read_turn, write_audio
from support.commands import build_command, run_for_json
from vqlive import Database

pytestmark = pytest.mark.os_specific
IMAGE_SUBSYSTEM_WINDOWS_GUI = 2
IMAGE_SUBSYSTEM_WINDOWS_CUI = 3  # console


def test_cli_treats_brackets_in_file_name_literally(database, tmp_path):
    write_audio(tmp_path / "take1.wav", read_turn("Cori"))
    path = write_audio(tmp_path / "take[1].wav", read_turn("Linda"))
    assert [record["speaker"] for record in run_for_json("identify", path)] == ["Linda"]


@pytest.mark.windows("a shell that does not expand wildcards")
def test_cli_expands_wildcards_in_paths_but_not_speaker_names(database, tmp_path):
    for name in ("Cori", "Linda"):
        write_audio(tmp_path / f"[take] {name}.wav", read_turn(name))
    records = run_for_json("identify", "[take] *.wav", cwd=tmp_path)
    assert [record["speaker"] for record in records] == ["Cori", "Linda"]
    subprocess.run(
        build_command("speakers", "rename", "John", "*"), cwd=tmp_path, check=True, timeout=60
    )
    assert "*" in [speaker.name for speaker in database.speakers()]


def test_redirected_output_is_utf8_with_lf_line_endings(database):
    database.rename("Linda", "Zoë李")
    rttm = subprocess.check_output(
        build_command("track", CONVERSATION, "--format", "rttm"), timeout=60
    )
    assert " Zoë李 ".encode() in rttm
    assert b"\r" not in rttm


@pytest.mark.windows("a network share")
def test_database_opens_on_network_share(database):
    drive, *path_parts = database.path.parts
    unc_path = Path(f"//localhost/{drive[0]}$", *path_parts)
    if not unc_path.exists():
        pytest.skip("this user cannot access the drive's administrative share")
    Database(unc_path).rename("John", "Jon")
    assert [speaker.name for speaker in database.speakers()] == ["Cori", "Jon", "Linda"]


def test_cli_runs_without_standard_streams(database, tmp_path):
    program = "import sys; sys.stdout = sys.stderr = None; from vqlive.cli import main; main()"
    arguments = ("split", CONVERSATION, "--out", tmp_path / "voices")
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, timeout=60)
    assert {path.stem for path in (tmp_path / "voices").iterdir()} > set(NAMES)


@pytest.mark.windows("separate GUI and console launchers")
def test_app_launcher_opens_no_console():
    def read_subsystem(launcher_name):
        image = Path(shutil.which(launcher_name, path=sysconfig.get_path("scripts"))).read_bytes()
        pe_header_offset = int.from_bytes(image[60:64], "little")
        return image[pe_header_offset + 92]  # the Subsystem field

    assert read_subsystem("vqlive-app") == IMAGE_SUBSYSTEM_WINDOWS_GUI
    assert read_subsystem("vqlive") == IMAGE_SUBSYSTEM_WINDOWS_CUI
