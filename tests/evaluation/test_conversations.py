"""Accuracy on real conversations, and on situations that users report."""

import json
import os
import subprocess
import sys

import pytest

from support.commands import run_for_json
from support.files import ROOT
from vqlive import Tuning, read_audio
from vqlive.audio.inputs import open_stream
from vqlive.diarization.recordings import find_turns
from vqlive.evaluation.conversations import evaluate_conversations, find_conversations
from vqlive.scoring.pipeline import load_calibrated_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers

# Each metric's allowed range. These detect regressions, and docs/accuracy.md has the figures.
CASE_LIMITS = {
    "brief-speaker": {"count_correct": (75, 100), "confusion": (0, 25)},
    "clipping": {"recall": (5, 100), "misidentification": (0, 5)},
    "crosstalk": {"miss": (0, 15), "count_correct": (100, 100)},
    "hold-music": {"false_alarm": (0, 12), "count_correct": (75, 100)},
    "many-speakers": {"confusion": (0, 18), "false_accept": (0, 5)},
    "monologue": {"online_labels": (100, 120), "count_correct": (100, 100)},
    "music-bed": {"count_correct": (75, 100)},
    "repeated-audio": {"count_correct": (100, 100)},
    "short-clip": {"count_correct": (50, 100)},
    "stereo-call": {"miss": (0, 11), "confusion": (0, 8)},
}
MEETING_LIMITS = {"recall": (42, 100), "false_accept": (0, 5), "der": (0, 30)}


def evaluate_recordings(directories):
    (row,) = evaluate_conversations({"": directories}, load_calibrated_pipeline(), Tuning())
    return row


def assert_within_limits(metrics, limits):
    for name, (minimum, maximum) in limits.items():
        assert minimum <= metrics[name] <= maximum, name


@pytest.mark.filterwarnings("ignore:.*the audio is clipped")
@pytest.mark.parametrize("case", CASE_LIMITS)
def test_case_is_within_limits(shared, case):
    metrics = evaluate_recordings(find_conversations(shared / "cases")[case])
    assert_within_limits(metrics, CASE_LIMITS[case])


def test_every_case_has_limits(shared):
    assert find_conversations(shared / "cases").keys() == CASE_LIMITS.keys()


def test_far_field_meeting_is_within_limits(shared):
    metrics = evaluate_recordings([shared / "conversations/dev/meeting-far/IS1008b"])
    assert_within_limits(metrics, MEETING_LIMITS)


def test_looped_meeting_is_diarized_like_one_copy(shared):
    samples = read_audio(shared / "conversations/dev/meeting-far/IS1008b/audio.opus")
    speakers = EnrolledSpeakers.from_named_models(load_calibrated_pipeline(), {})

    def count_labels(copy_count):
        turns = find_turns(speakers, Tuning(), open_stream(iter([samples] * copy_count)))
        return len({turn.voice for turn in turns})

    assert count_labels(4) <= count_labels(1) + 1


@pytest.mark.posix("symbolic links")
def test_evaluate_agrees_with_independent_scorer(shared, tmp_path):
    (tmp_path / "calls").mkdir()
    for directory in sorted((shared / "conversations/dev/telephone").iterdir())[:3]:
        (tmp_path / "calls" / directory.name).symlink_to(directory.resolve())
    (actual,) = run_for_json("evaluate", tmp_path)
    command = [sys.executable, shared / "tools/score-conversations", tmp_path, "--json"]
    # The scorer's working directory holds a data directory that would shadow an editable install.
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    expected = json.loads(subprocess.check_output(command, env=environment, timeout=300))
    assert actual.pop("corpus") == expected.pop("name")
    assert actual == pytest.approx(expected, abs=1)
