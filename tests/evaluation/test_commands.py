"""`vqlive evaluate` and `vqlive sweep`, on small corpora of the demo's speakers."""

import csv
import html
import os
import signal
import subprocess
import time
from itertools import chain
from typing import NamedTuple

import numpy as np
import pytest

from support.audio import NAMES, read_enrollment, read_turn, write_audio
from support.commands import build_command, run_for_error, run_for_json, run_vqlive, start_process
from support.waiting import wait_until
from vqlive.enrollment.audit import audit_speakers
from vqlive.evaluation.corpus import read_corpus
from vqlive.evaluation.report import prepare_output_directory
from vqlive.evaluation.trials import NO_SPEAKER, TrialResults
from vqlive.system.paths import get_default_database_path


class Layout(NamedTuple):
    """The paths of a speaker's two files, and the hardest test set that they yield."""

    first_path: str
    second_path: str
    hardest_test_set: str


LAYOUTS = {
    "elsdsr": Layout("train/{name}_Sa.wav", "test/{name}_Sr1.wav", "test folder"),
    "split directories": Layout("train/{name}/a.wav", "test/{name}/b.wav", "test folder"),
    "sessions": Layout("{name}/1/a.flac", "{name}/2/b.flac", "other day"),
    "files": Layout("{name}/a.wav", "{name}/b.wav", "same day"),
}


def list_user_data_files():
    """Ignore directories: on Windows, the cache directory is inside the data directory."""
    return [path for path in get_default_database_path().parent.rglob("*") if path.is_file()]


def write_corpus(directory, layout=LAYOUTS["elsdsr"], names=NAMES):
    for name, demo_name in zip(names, NAMES, strict=True):
        first_path = directory / layout.first_path.format(name=name)
        second_path = directory / layout.second_path.format(name=name)
        write_audio(first_path, read_enrollment(demo_name), container="wav")
        write_audio(second_path, read_turn(demo_name), container="wav")
    return directory


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_read_corpus_separates_enrollment_and_test_audio(tmp_path, layout):
    corpus = read_corpus(write_corpus(tmp_path, layout))
    assert corpus.speaker_names == list(NAMES)
    assert corpus.test_sets[-1] == layout.hardest_test_set
    excerpt_length = 200
    for fold in corpus.folds:
        for clip in chain.from_iterable(fold.test_clips.values()):
            samples = clip.read_samples()
            peak_index = np.abs(samples[:-excerpt_length]).argmax()
            excerpt = samples[peak_index : peak_index + excerpt_length].tobytes()
            for recording in fold.enrollments[clip.speaker]:
                assert excerpt not in np.asarray(recording).tobytes()


def test_evaluate_reports_split_and_skipped_files(tmp_path):
    write_corpus(tmp_path)
    write_audio(tmp_path / "train/Brief_Sa.wav", read_turn("John")[:16000])
    write_audio(tmp_path / "test/John_copy.wav", read_enrollment("John"))
    write_audio(tmp_path / "test/John_short.wav", read_turn("John")[:16000])
    write_audio(tmp_path / "unenrolled/speaker.wav", read_turn("Unenrolled"))
    header, metrics, *skip_records = run_for_json(
        "evaluate", tmp_path, "--strangers", tmp_path / "unenrolled", "--shot", 2
    )
    assert "train/" in header["split"]
    assert metrics["shots"] == 6
    assert metrics["error"] == 0
    assert metrics["stranger_shots"] == 2
    skip_messages = " ".join(record["skipped"] for record in skip_records)
    for expected in ("Brief: too little speech", "John_copy.wav: the same audio", "no 2 s shot"):
        assert expected in skip_messages
    assert not list_user_data_files()


def test_evaluate_rejects_directory_without_audio(tmp_path):
    assert "contains no audio files" in run_for_error("evaluate", tmp_path)


def test_trial_results_compute_metrics_as_defined():
    results = TrialResults(
        speaker_names=["a", "b"],
        true_indices=np.array([0, 1, 1, 0, NO_SPEAKER, NO_SPEAKER]),
        identified_indices=np.array([0, NO_SPEAKER, 0, NO_SPEAKER, 0, NO_SPEAKER]),
        distances=np.array([[1, 9], [9, 6], [2, 3], [np.inf, np.inf], [5, 9], [9, 7]]),
    )
    metrics = results.compute_metrics()
    expected = {
        "error": 50,
        "named_rightly": 25,
        "named_wrongly": 25,
        "strangers_named": 50,
        "miss": 50,
    }
    assert {key: metrics[key] for key in expected} == expected


def test_sweep_writes_complete_report(tmp_path):
    markup_name = "<b>Al" if os.name == "posix" else "&amp;Al"  # Windows forbids < in file names
    corpus_directory = write_corpus(tmp_path / "corpus", names=(markup_name, "=cmd()", "$x^$李"))
    output_directory = tmp_path / "report"
    options = (
        "--codebook-size 2 --codebook-size 16 --filters 20 --sigma 0 --sigma 0.2 "
        "--seeds 2 --enroll-length 8"
    )
    run_vqlive("sweep", corpus_directory, "--out", output_directory, *options.split())

    page = (output_directory / "index.html").read_text("utf-8")
    assert html.escape(markup_name) in page
    assert markup_name not in page
    tables = {
        path.stem: list(csv.DictReader(path.read_text("utf-8").splitlines()))
        for path in output_directory.glob("*.csv")
    }
    assert len(tables) == 9
    for name in tables:
        assert f'src="{name}.png"' in page
        assert (output_directory / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert "'=cmd()" in {row["speaker"] for row in tables["confusion"]}
    rows_by_sigma = {
        row["sigma"]: row
        for row in tables["noise"]
        if row["codebook_size"] == "16" and row["shot"] == "whole file"
    }
    clean_row = rows_by_sigma["0.0"]
    assert clean_row["trials"] == "3"
    assert clean_row["seeds"] == "2"
    assert clean_row["error"] == "0.0"
    assert float(rows_by_sigma["0.2"]["error"]) > 0
    assert not list_user_data_files()


def test_sweep_overwrites_only_its_own_report(tmp_path):
    output_directory = tmp_path / "report"
    output_directory.mkdir()
    arguments = ["sweep", write_corpus(tmp_path / "corpus"), "--out", output_directory]
    arguments += ["--experiment", "filters", "--filters", 20, "--seeds", 1]
    for file_name in ("index.html", "filters.csv"):
        unrelated_path = output_directory / file_name
        unrelated_path.write_text("user data")
        assert f"{file_name}: is not part of a vqlive report" in run_for_error(*arguments)
        assert unrelated_path.read_text() == "user data"
        unrelated_path.unlink()
    run_vqlive(*arguments)
    prepare_output_directory(output_directory)  # accepts the report that is now there


@pytest.mark.posix("a signal for another process")
def test_sweep_exits_on_sigint(tmp_path):
    output_directory = tmp_path / "report"
    command = build_command(
        "sweep", write_corpus(tmp_path / "corpus"), "--out", output_directory, "--seeds", 100
    )
    with start_process(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: output_directory.exists() or process.poll() is not None)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=60)
        assert stderr.strip() == "vqlive: interrupted"
    assert process.returncode == 130


def test_audit_finds_one_speaker_enrolled_under_two_names(database):
    database.enroll("Johnny", read_enrollment("John")[16000:], force=True)
    audits = {audit.name: audit for audit in audit_speakers(database)}
    assert not audits["Linda"].problem
    assert audits["Johnny"].suggested_action == "move"
    assert audits["Johnny"].other_name == "John"
