"""Offline diarization, on synthetic features."""

from itertools import product

import numpy as np
import pytest

from support.synthetic_features import (
    ANN,
    AXES,
    BOB,
    CAT,
    DAN,
    PAUSE,
    create_chunks,
    create_similar_vector,
    diarize_script,
    enroll,
)
from vqlive import SettingsError, Tuning, Turn
from vqlive.diarization.channels import detect_channel_activity
from vqlive.diarization.hmm import compute_state_posteriors
from vqlive.diarization.recordings import identify_recording
from vqlive.scoring.decisions import create_decision_rule


def get_labels(turns):
    return [turn.voice for turn in turns]


def test_turn_boundaries_are_within_one_chunk():
    script = [(PAUSE, 1), (CAT, 6), (ANN, 7), (PAUSE, 0.4), (ANN, 1), (CAT, 0.6), (BOB, 6)]
    turns = diarize_script(script, enroll(Ann=ANN))
    assert get_labels(turns) == ["guest-1", "Ann", "guest-1", "guest-2"]
    assert [turn.start_s for turn in turns] == pytest.approx([1, 7, 15.4, 16], abs=0.11)
    assert [turn.end_s for turn in turns] == pytest.approx([7, 15.4, 16, 22], abs=0.11)


def test_turns_overlap_where_two_speakers_are_active():
    turns = diarize_script([(ANN, 8), (ANN + BOB, 1), (BOB, 8)])
    assert turns == [Turn(0, 9, None, guest=1), Turn(8, 17, None, guest=2)]


def test_labels_are_consistent_over_many_blocks():
    script = [turn for _ in range(12) for axis in AXES[:20] for turn in ((axis, 8), (PAUSE, 1))]
    labels = get_labels(diarize_script(script, enroll(Ann=ANN)))
    assert labels == ["Ann", *(f"guest-{number}" for number in range(1, 20))] * 12


def test_session_variability_does_not_split_long_monologue():
    script = [(create_similar_vector(ANN, 0.9, orthogonal_axis), 3) for orthogonal_axis in AXES[1:]]
    assert len(set(get_labels(diarize_script(script * 10)))) == 1


@pytest.mark.parametrize(
    ("settings", "expected_count"),
    [
        ({}, 3),
        ({"num_speakers": 2}, 2),
        ({"num_speakers": 5}, 5),
        ({"max_speakers": 2}, 2),
        ({"max_speakers": 5}, 3),
    ],
)
def test_speaker_count_settings_constrain_clustering(settings, expected_count):
    turns = diarize_script([(ANN, 20), (BOB, 20), (CAT, 20)], **settings)
    assert len(set(get_labels(turns))) == expected_count


def test_closed_set_identifies_every_turn():
    script = [(create_similar_vector(BOB, 0.3), 9), (ANN, 9)]
    speakers = enroll(Ann=ANN, Bob=BOB)
    assert get_labels(diarize_script(script, speakers)) == ["guest-1", "Ann"]
    assert get_labels(diarize_script(script, speakers, closed_set=True)) == ["Bob", "Ann"]


def test_cohort_normalization_rejects_match_from_shared_environment():
    """A cosine of 0.7 identifies a speaker only if the other enrolled speakers score low."""

    def get_label(shared_weight):
        environment_axis = AXES[-2]
        vectors = {
            name: shared_weight * environment_axis + np.sqrt(1 - shared_weight**2) * axis
            for name, axis in zip("ABC", AXES, strict=False)
        }
        # The speech deviates from A toward the environment, and thus toward B and C.
        residual = environment_axis - (environment_axis @ vectors["A"]) * vectors["A"]
        speech = create_similar_vector(vectors["A"], 0.7, residual / np.linalg.norm(residual))
        speakers = enroll(**{name: vector.astype(np.float32) for name, vector in vectors.items()})
        return diarize_script([(speech, 30)], speakers)[0].voice

    assert get_label(shared_weight=0) == "A"
    assert get_label(shared_weight=0.5) == "guest-1"


@pytest.mark.parametrize(
    "settings", [{"num_speakers": 0}, {"max_speakers": 1.5}, {"num_speakers": 3, "max_speakers": 2}]
)
def test_tuning_rejects_impossible_speaker_counts(settings):
    with pytest.raises(SettingsError, match="_speakers"):
        Tuning(**settings)


def test_identify_recording_notes_several_speakers():
    rule = create_decision_rule(enroll(Ann=ANN, Bob=BOB), Tuning())
    one_speaker = identify_recording(rule, [create_chunks((ANN, 30), (CAT, 1))])
    assert one_speaker.speaker == "Ann"
    assert one_speaker.note == ""
    two_speakers = identify_recording(rule, [create_chunks((ANN, 200), (DAN, 60))])
    assert two_speakers.speaker is None
    assert two_speakers.note == 'holds several voices: "Ann", 1 not enrolled'


def test_forward_backward_equals_sum_over_all_paths():
    rng = np.random.default_rng(0)
    priors = np.array([0.5, 0.3, 0.2])
    steps = range(4)
    log_emissions = rng.normal(size=(len(steps), len(priors)))
    switch_probabilities = rng.random(len(steps))
    expected = np.zeros_like(log_emissions)
    for path in map(np.array, product(range(len(priors)), repeat=len(steps))):
        stay_probabilities = np.where(np.diff(path) == 0, 1 - switch_probabilities[1:], 0)
        transitions = switch_probabilities[1:] * priors[path[1:]] + stay_probabilities
        likelihood = np.exp(log_emissions[steps, path].sum())
        expected[steps, path] += priors[path[0]] * transitions.prod() * likelihood
    actual = compute_state_posteriors(log_emissions, switch_probabilities, priors)
    assert actual == pytest.approx(expected / expected.sum(axis=1, keepdims=True), rel=1e-5)


def test_channel_activity_requires_each_channel_to_dominate_in_turn():
    call_powers = np.array([[1, 1e-4]] * 20 + [[1, 0.5]] * 5 + [[1e-4, 1]] * 20, np.float32)
    activity = detect_channel_activity(call_powers, np.arange(45))
    assert activity.strongest.tolist() == [0] * 25 + [1] * 20
    assert np.flatnonzero(activity.is_second_active).tolist() == [20, 21, 22, 23, 24]
    for powers in (call_powers[:20], np.ones((45, 2), np.float32)):
        assert detect_channel_activity(powers, np.arange(len(powers))) is None
