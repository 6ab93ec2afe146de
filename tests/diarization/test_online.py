"""Online diarization of synthetic features: naming, guest numbers and cluster management."""

import numpy as np
import pytest

from support.synthetic_features import (
    ANN,
    AXES,
    BOB,
    CAT,
    DAN,
    PAUSE,
    LiveSession,
    create_similar_vector,
    enroll,
)
from vqlive import Tuning
from vqlive.diarization import online_clusters
from vqlive.diarization.labels import UserConstraint
from vqlive.scoring.assignment import ClusterConstraints, assign_speakers
from vqlive.units import UPDATE_S


def get_distinct_labels(labels):
    return list(dict.fromkeys(filter(None, labels)))


def test_identification_needs_three_chunks_and_unknown_needs_eight():
    assert LiveSession(enroll(Ann=ANN)).push_for_labels((ANN, 0.4)) == [None, None, "Ann", "Ann"]
    states = [update.state for update in LiveSession(enroll(Ann=ANN)).push((BOB, 1))]
    assert states == ["listening"] * 7 + ["unknown"] * 3


def test_speech_matching_two_speakers_is_undecided_with_note():
    updates = LiveSession(enroll(Ann=ANN, Annie=ANN)).push((ANN, 5))
    assert {update.state for update in updates} == {"listening"}
    assert '"Ann" and "Annie"' in updates[-1].note


def test_name_persists_for_seven_chunks_of_pause():
    labels = LiveSession(enroll(Ann=ANN)).push_for_labels((ANN, 1), (PAUSE, 0.8))
    assert labels[-8:] == ["Ann"] * 7 + [None]


def test_returning_speaker_is_named_from_first_chunk():
    session = LiveSession(enroll(Ann=ANN))
    session.push((ANN, 3), (PAUSE, 1))
    assert session.push_for_labels((ANN, 0.1)) == ["Ann"]


@pytest.mark.parametrize("next_speaker", [BOB, CAT], ids=["enrolled", "unenrolled"])
def test_speaker_change_drops_previous_name_within_four_chunks(next_speaker):
    session = LiveSession(enroll(Ann=ANN, Bob=BOB))
    session.push((ANN, 4))
    assert "Ann" not in session.push_for_labels((next_speaker, 1))[4:]
    assert session.push_for_labels((ANN, 0.5))[-1] == "Ann"


@pytest.mark.parametrize(("sharing_cost", "expected_indices"), [(0, [0, 0]), (9, [None, 0])])
def test_distinct_clusters_do_not_share_name(sharing_cost, expected_indices):
    llrs = np.array([[4], [6]], np.float32)  # two clusters, and one enrolled speaker
    constraints = [ClusterConstraints()] * 2
    assignments = assign_speakers(llrs, 2, constraints, lambda *_: sharing_cost)
    assert [assignment.speaker_index for assignment in assignments] == expected_indices


@pytest.mark.parametrize("window_s", [0.5, 2, 60])
def test_guests_are_numbered_without_gaps_at_any_window(window_s):
    session = LiveSession(window_s=window_s)
    labels = session.push_for_labels((ANN, 30), (DAN, 0.5), (BOB, 4), (ANN, 2), (CAT, 4), (BOB, 2))
    assert get_distinct_labels(labels) == ["guest-1", "guest-2", "guest-3"]
    assert labels[-1] == "guest-2"


def test_new_speaker_is_not_merged_into_previous_cluster():
    session = LiveSession(enroll(Ann=ANN))
    updates = session.push((BOB, 5), (ANN, 3))
    assert (updates[49].voice, updates[-1].voice) == ("guest-1", "Ann")
    assert not session.recognizer.diarizer.pop_merges()


def test_reset_restarts_guest_numbers():
    session = LiveSession()
    session.push((ANN, 3), (BOB, 3))
    session.recognizer.reset()
    assert session.push_for_labels((BOB, 2))[-1] == "guest-1"


def test_configure_names_existing_clusters():
    session = LiveSession()
    session.push((ANN, 3), (BOB, 3), (PAUSE, 1))
    session.recognizer.configure(enroll(Ann=ANN), Tuning(strictness=0.8))
    assert session.push_for_labels((BOB, 0.3))[-1] == "guest-2"
    assert session.push_for_labels((PAUSE, 1), (ANN, 0.2))[-1] == "Ann"


def test_correction_overrides_scores():
    session = LiveSession(enroll(Ann=ANN))
    cluster_id = session.push((BOB, 4))[-1].cluster_id
    session.recognizer.diarizer.set_constraints(
        {cluster_id: UserConstraint(confirmations={1: True})}
    )
    assert session.push_for_labels((BOB, 1))[-1] == "Ann"
    session.recognizer.diarizer.set_constraints({})
    assert session.push_for_labels((BOB, 1))[-1] == "guest-1"


def test_max_speakers_limits_labels():
    labels = LiveSession(max_speakers=2).push_for_labels((ANN, 4), (BOB, 4), (CAT, 4), (DAN, 4))
    assert get_distinct_labels(labels) == ["guest-1", "guest-2"]


def test_later_limit_maps_smallest_guest_to_nearest_until_it_is_lifted():
    session = LiveSession()
    turns = ((ANN, 6), (BOB, 6), (create_similar_vector(BOB, cosine=0.2), 4))
    _, bob_id, third_id = (session.push(turn, (PAUSE, 1))[-11].cluster_id for turn in turns)
    session.recognizer.configure(enroll(), Tuning(num_speakers=2))
    assert session.recognizer.diarizer.aliases == {third_id: bob_id}
    session.recognizer.configure(enroll(), Tuning())
    assert not session.recognizer.diarizer.aliases


def test_closed_set_gives_most_likely_name():
    speakers = enroll(Ann=ANN, Bob=BOB)
    turn = (create_similar_vector(BOB, cosine=0.3), 5)
    assert LiveSession(speakers).push_for_labels(turn)[-1] == "guest-1"
    assert LiveSession(speakers, closed_set=True).push_for_labels(turn)[-1] == "Bob"


def test_updates_report_overlap():
    updates = LiveSession().push((ANN, 1), (ANN + BOB, 0.5), (PAUSE, 0.5))
    assert [update.overlap for update in updates] == [False] * 10 + [True] * 5 + [False] * 5


def test_cluster_is_split_once_two_similar_speakers_have_spoken():
    similar_speaker = create_similar_vector(ANN, cosine=0.4)
    session = LiveSession()
    session.push(*[(ANN, 4), (similar_speaker, 4)] * 3)
    labels = [session.push_for_labels((speaker, 3))[-1] for speaker in (ANN, similar_speaker)]
    assert sorted(labels) == ["guest-1", "guest-2"]


def test_clusters_and_retained_speech_are_bounded():
    session = LiveSession()
    session.push(*((axis, 2) for axis in AXES[: online_clusters.MAX_CLUSTER_COUNT + 9]))
    cluster_id = session.push((ANN, 300))[-1].cluster_id
    diarizer = session.recognizer.diarizer
    assert len(diarizer.clusters) == online_clusters.MAX_CLUSTER_COUNT
    retained_s = sum(map(len, diarizer.get_speech(cluster_id))) * UPDATE_S
    assert 24 < retained_s < 100
