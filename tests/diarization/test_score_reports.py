"""Scoring of files and directories, with pyannote.metrics as the reference implementation."""

import shutil
from dataclasses import asdict

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pyannote.core import Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

from support.annotations import create_turns_strategy
from support.audio import CONVERSATION, CONVERSATION_TURNS
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import AudioFile, LabelsError, LabelsWarning, SettingsError, Turn, score_turns
from vqlive.formats.turns import format_turns

TURNS = [Turn(0, 4, "Ann"), Turn(4, 10, "Bob")]


def write_rttm(path, **turns_by_id):
    path.parent.mkdir(exist_ok=True)
    lines = [
        line
        for recording_id, turns in turns_by_id.items()
        for line in format_turns(turns, "rttm", [], recording_id)
    ]
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def run_pyannote_metrics(hypothesis_paths, reference_paths, uem, collar, skip_overlap):
    """Return the accumulated DER and JER metrics. The files are read by pyannote's own reader."""
    metrics = [
        metric_type(collar=2 * collar, skip_overlap=skip_overlap)
        for metric_type in (DiarizationErrorRate, JaccardErrorRate)
    ]
    timeline = Timeline([Segment(*time_range) for time_range in uem])
    for hypothesis_path, reference_path in zip(hypothesis_paths, reference_paths, strict=True):
        (hypothesis,) = load_rttm(hypothesis_path).values()
        (reference,) = load_rttm(reference_path).values()
        for metric in metrics:
            metric(reference, hypothesis, uem=timeline)
    return metrics


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(
    reference=create_turns_strategy("ABC"),
    hypothesis=create_turns_strategy("AXYZ"),
    uem=st.sampled_from([[(0, 40)], [(12, 20), (2, 9), (5, 7)]]),
    collar=st.sampled_from([0, 0.25]),
    skip_overlap=st.booleans(),
)
def test_score_turns_matches_pyannote(tmp_path, reference, hypothesis, uem, collar, skip_overlap):
    reference_path = write_rttm(tmp_path / "reference.rttm", talk=reference)
    hypothesis_path = write_rttm(tmp_path / "hypothesis.rttm", talk=hypothesis)
    uem_path = tmp_path / "talk.uem"
    uem_path.write_text("".join(f"talk 1 {start} {end}\n" for start, end in uem))
    options = {"collar": collar, "skip_overlap": skip_overlap}
    der, _ = run_pyannote_metrics([hypothesis_path], [reference_path], uem, **options)
    assume(der["total"] > 0)
    actual = score_turns(hypothesis_path, reference_path, uem=uem_path, **options).total
    assert actual.diarization_error == pytest.approx(abs(der), abs=1e-5)


@pytest.mark.parametrize(("collar", "skip_overlap"), [(0, False), (0.25, True)])
def test_score_command_matches_pyannote_on_real_meetings(shared, tmp_path, collar, skip_overlap):
    directory = shared / "speech" / "meetings"
    reference_paths = sorted(directory.glob("*.rttm"))
    hypothesis_paths = [tmp_path / path.name for path in reference_paths]
    for path in hypothesis_paths:
        audio_path = directory / f"{path.stem}.flac"
        path.write_text(run_vqlive("track", audio_path, "--format", "rttm").stdout)
        (tmp_path / f"{path.stem}.uem").write_text(f"{path.stem} 1 2.5 27\n")
    options = ["--reference", directory, "--uem", tmp_path, "--collar", collar]
    options += ["--skip-overlap"] * skip_overlap

    records = run_for_json("score", "--hypothesis", tmp_path, *options)
    assert [record["recording"] for record in records] == [*"abcd", None]
    metrics = run_pyannote_metrics(
        hypothesis_paths, reference_paths, [(2.5, 27)], collar, skip_overlap
    )
    actual = [records[-1]["diarization_error"], records[-1]["jaccard_error"]]
    assert actual == pytest.approx(list(map(abs, metrics)), abs=1e-5)
    assert run_for_json("score", directory, *options) == records


def test_jaccard_error_weighs_speakers_equally(tmp_path):
    reference = write_rttm(tmp_path / "reference.rttm", talk=TURNS)
    hypothesis = write_rttm(tmp_path / "hypothesis.rttm", talk=[Turn(0, 10, "X")])
    assert score_turns(hypothesis, reference).total.jaccard_error == pytest.approx((1 + 0.4) / 2)


def test_recording_without_hypothesis_counts_as_missed(tmp_path):
    reference = write_rttm(tmp_path / "reference.rttm", one=TURNS, two=TURNS[:1])
    hypothesis = write_rttm(tmp_path / "hypothesis.rttm", one=TURNS, three=TURNS)
    with pytest.warns(LabelsWarning, match="count as missed.*: two"):
        report = score_turns(hypothesis, reference)
    assert report.total.missed == pytest.approx(4 / 14)
    assert [rates.missed for rates in report.recordings.values()] == [0, 1]


def test_recording_that_uem_omits_is_not_scored(tmp_path):
    reference = write_rttm(tmp_path / "reference.rttm", one=TURNS, two=TURNS)
    uem = tmp_path / "scored.uem"
    uem.write_text(";; a comment\r\ntwo\t1\t0,0\t9,5\r\n", "utf-16")
    with pytest.warns(LabelsWarning, match="UEM omits them: one"):
        assert list(score_turns(reference, reference, uem=uem).recordings) == ["two"]


def test_single_recordings_are_paired_despite_their_ids_and_formats(tmp_path):
    reference = tmp_path / "labels.txt"
    reference.write_text("0\t4\tAnn Lee\n")
    hypothesis = write_rttm(tmp_path / "hypothesis.rttm", audio=[Turn(0, 3, "Ann_Lee")])
    with pytest.warns(LabelsWarning, match="scored as one recording"):
        assert score_turns(hypothesis, reference).total.identification_error == 0.25


def test_score_turns_rejects_inputs_that_cannot_be_paired(tmp_path):
    reference = write_rttm(tmp_path / "reference.rttm", one=TURNS, two=TURNS)
    with pytest.raises(LabelsError, match='describes "three", but the reference describes'):
        score_turns(write_rttm(tmp_path / "other" / "a.rttm", three=TURNS), reference)
    write_rttm(tmp_path / "other" / "b.rttm", three=TURNS)
    with pytest.raises(LabelsError, match='both describe the recording "three"'):
        score_turns(tmp_path / "other", reference)
    with pytest.raises(SettingsError, match="collar must be between"):
        score_turns(reference, reference, collar=-1)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "contains no time ranges"),
        ("talk 0 10\n", "line 1 has 3 fields"),
        ("talk 1 0 end\n", 'line 1 has "end" in place of'),
        ("talk 1 9 3\n", "line 1 ends before it starts"),
        ("talk 1 20 30\n", "has no speech in the time range that is scored"),
    ],
)
def test_score_turns_reports_invalid_uem(tmp_path, text, expected_message):
    reference = write_rttm(tmp_path / "talk.rttm", talk=TURNS)
    (tmp_path / "talk.uem").write_text(text)
    with pytest.raises(LabelsError, match=expected_message):
        score_turns(reference, reference, uem=tmp_path / "talk.uem")


def test_score_all_matches_audio_by_directory_name(database, tmp_path):
    turns = [Turn(*turn) for turn in CONVERSATION_TURNS]
    reference = write_rttm(tmp_path / "demo" / "reference.rttm", demo=turns, absent=turns)
    audio = shutil.copy(CONVERSATION, tmp_path / "demo" / "audio.opus")
    shutil.copy(CONVERSATION, tmp_path / "unlabeled.opus")
    with pytest.warns(LabelsWarning, match="have no audio file: absent"):
        report = database.score_all(tmp_path, tmp_path, collar=0.5)
    assert report.recordings == {"demo": report.total}
    assert report.total == database.score(audio, tmp_path, collar=0.5)
    assert report.total.missed < database.score(audio, reference).missed


def test_uem_permits_a_reference_that_is_longer_than_the_audio(database, tmp_path):
    turns = [Turn(*turn) for turn in CONVERSATION_TURNS]
    longer = write_rttm(tmp_path / "longer.rttm", conversation=[*turns, Turn(50, 90, "Ann")])
    (tmp_path / "all.uem").write_text("conversation 1 0 45\n")
    actual = database.score(AudioFile(CONVERSATION), longer, uem=tmp_path / "all.uem")
    expected = database.score(CONVERSATION, CONVERSATION.with_suffix(".txt"))
    assert asdict(actual) == pytest.approx(asdict(expected))


def test_score_command_needs_either_audio_or_hypothesis(tmp_path):
    reference = write_rttm(tmp_path / "talk.rttm", talk=TURNS)
    assert "either a FILE" in run_for_error("score", "--reference", reference)
    output = run_vqlive("score", "--reference", reference, "--hypothesis", reference).stdout
    assert "jaccard error           0.0%" in output
