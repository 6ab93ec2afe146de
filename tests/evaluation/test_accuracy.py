"""Accuracy on real speech.

These are the tuning speakers, so the limits only detect regressions. docs/accuracy.md reports the
accuracy on held-out speakers.
"""

import subprocess
import sys
from functools import cache, partial

import pytest

from support.commands import run_for_json
from vqlive import Database, SpeakerError, Tuning
from vqlive.evaluation.conditions import CLEAN
from vqlive.evaluation.conversation_scoring import compute_room_metrics
from vqlive.evaluation.conversation_simulation import RoomSimulator
from vqlive.evaluation.conversations import count_room_errors
from vqlive.evaluation.corpus import OTHER_SESSION, SAME_SESSION
from vqlive.evaluation.parallel import map_with_progress
from vqlive.evaluation.protocol import EvaluationProtocol
from vqlive.evaluation.trials import EnrolledSystem, run_trials
from vqlive.models.encoder import Encoder
from vqlive.scoring.pipeline import load_calibrated_pipeline, load_pipeline


@pytest.fixture(scope="module")
def protocol(shared):
    return EvaluationProtocol.from_directory(shared / "speech")


@pytest.fixture(scope="module")
def get_system(protocol):
    """Return a function that enrolls the corpus under a preset, once for each preset."""
    return cache(lambda preset: EnrolledSystem(protocol.corpus, load_pipeline(preset), Tuning()))


def measure_segments(system, protocol, test_set, condition_name="clean"):
    conditions = {condition.name: condition for condition in (CLEAN, *protocol.conditions)}
    results = run_trials(
        system,
        protocol.corpus,
        test_set,
        segment_s=2,
        condition=conditions[condition_name],
        unenrolled_clips=protocol.unenrolled_clips,
    )
    return results.compute_metrics()


def measure_rooms(shared, pipeline, rooms, conversation_count):
    simulator = RoomSimulator(shared / "speech")
    conversations = [
        conversation
        for room in rooms
        for conversation in simulator.generate_conversations(room, conversation_count)
    ]
    count_errors = partial(count_room_errors, pipeline=pipeline, tuning=Tuning())
    return compute_room_metrics(map_with_progress(count_errors, conversations, "rooms"))


def test_robust_rejects_unenrolled_speakers_in_shared_rooms(shared):
    rooms = ("one-mic", "far", "phone")
    metrics = measure_rooms(shared, load_calibrated_pipeline(), rooms, conversation_count=5)
    assert metrics["strangers_named"] <= 6  # one falsely accepted speaker adds three points
    assert metrics["named_wrongly"] <= 1.5
    assert metrics["named_rightly"] >= 78
    assert metrics["file_error"] <= 8


def test_neural_is_within_limits_in_matched_and_mismatched_rooms(shared, encoder_file):
    pipeline = load_calibrated_pipeline(Encoder(encoder_file))
    metrics = measure_rooms(shared, pipeline, ("one-mic", "elsewhere"), conversation_count=3)
    assert metrics["strangers_named"] <= 3
    assert metrics["named_rightly"] >= 72
    assert metrics["file_error"] <= 12


@pytest.mark.posix("symbolic links")
def test_evaluate_agrees_with_independent_room_scorer(shared, tmp_path):
    for name in ("known", "rooms", "noise"):
        (tmp_path / name).symlink_to(shared / "speech" / name)
    options = ("--conversations", 2, "--shot", 20, "--room", tmp_path / "rooms/office.flac")
    rows = run_for_json("evaluate", tmp_path, *options)
    (far_row,) = (row for row in rows if row.get("room") == "far")
    columns = ("named_rightly", "named_wrongly", "strangers_named", "file_error")
    actual = [far_row[column] for column in columns]

    command = [sys.executable, shared / "tools/score-rooms", "--room", "far", "--groups", "2"]
    tokens = subprocess.check_output(command, text=True, timeout=300).split()
    expected = [float(token.removesuffix("%")) for token in tokens if token.endswith("%")]
    assert actual == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("preset", ["paper-mfcc", "paper-lpcc"])
def test_paper_preset_has_low_same_session_error(get_system, protocol, preset):
    assert measure_segments(get_system(preset), protocol, SAME_SESSION)["error"] <= 3


def test_protocol_reproduces_independent_measurement(get_system, protocol):
    metrics = measure_segments(get_system("paper-mfcc"), protocol, OTHER_SESSION)
    assert metrics["shots"] == 957
    assert metrics["error"] == pytest.approx(10.2, abs=2)


@pytest.mark.parametrize(("condition", "max_error"), [("clean", 5), ("cafe", 7), ("office", 28)])
def test_robust_cross_session_error_is_within_limit(get_system, protocol, condition, max_error):
    metrics = measure_segments(get_system("robust"), protocol, OTHER_SESSION, condition)
    assert metrics["error"] <= max_error


def test_robust_neither_identifies_nor_enrolls_noise(get_system, protocol, tmp_path):
    rows = protocol.evaluate_false_accepts(get_system("robust"))
    false_accept_rates = {row["sound"]: row["updates_named"] for row in rows}
    assert false_accept_rates.pop("strangers") <= 6
    assert len(false_accept_rates) == 4
    assert max(false_accept_rates.values()) <= 1
    for path in protocol.noise_paths:
        with pytest.raises(SpeakerError, match="too little speech"):
            Database(tmp_path / "speakers.db").enroll("Noise", path)
