"""The labels of a session's chunks under merges, corrections, undo and repeated analysis."""

from dataclasses import replace
from typing import NamedTuple

import pytest

from vqlive.diarization.annotation import Annotation, Speech
from vqlive.diarization.labels import NO_CLUSTER_ID, SILENCE, Label
from vqlive.results import Result, SpeakerIndex, Turn
from vqlive.units import UPDATE_S
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_map import LiveLabelMap, ReplayLabelMap

ANN = Label.from_identity(1)
BOB = Label.from_identity(2)
CAT = Label.from_identity(3)
UNDECIDED = Label("listening")
GUEST_1 = Label.from_identity(None, 1)
GUEST_2 = Label.from_identity(None, 2)
GUEST_3 = Label.from_identity(None, 3)
SPEAKER_INDEX = SpeakerIndex((1, 2, 3), ("Ann", "Bob", "Cat"))
NO_CORRECTIONS = Annotation(speaker_index=SPEAKER_INDEX)

SEGMENT_CHUNKS = 10


class Segment(NamedTuple):
    """`SEGMENT_CHUNKS` equal decisions of a diarizer. A paper preset gives no cluster id."""

    label: Label
    cluster_id: int = NO_CLUSTER_ID


PAUSE = Segment(SILENCE)


def write_segments(history, first_segment_index, *segments, merges=None):
    """Write one chunk at a time, as a live session does. `merges` come with the first chunk."""
    updates = [
        Result(0, label.state, label.speaker_id, label.guest, cluster_id=cluster_id)
        for label, cluster_id in segments
        for _ in range(SEGMENT_CHUNKS)
    ]
    for chunk_index, update in enumerate(updates, first_segment_index * SEGMENT_CHUNKS):
        history.write(chunk_index, [update], merges or {})
        merges = None


def append_segments(history, *segments, merges=None):
    write_segments(history, history.end_index // SEGMENT_CHUNKS, *segments, merges=merges)


def create_history(*segments, label_map_type=LiveLabelMap):
    history = History(SPEAKER_INDEX, label_map_type())
    history.labels.configure(SPEAKER_INDEX, is_closed_set=False)
    append_segments(history, *segments)
    return history


def correct(history, segment_index, label, scope="speaker", previous=NO_CORRECTIONS):
    """Give `label` to a segment or to its whole cluster, and return the annotation."""
    start = segment_index * SEGMENT_CHUNKS
    ranges = [(start, start + SEGMENT_CHUNKS)]
    if scope == "speaker":
        ranges = history.labels.get_cluster_ranges(history.labels.get_cluster_id(start))
    speech = Speech(
        history.get_identity(history.labels.get_label(start)),
        [(start * UPDATE_S, stop * UPDATE_S) for start, stop in ranges],
        scope,
    )
    annotation = replace(previous, turns=history.get_turns(0, history.end_index))
    annotation = annotation.relabel(speech, history.get_identity(label))
    history.labels.set_annotation(annotation)
    return annotation


def get_segment_labels(history):
    labels = []
    for start_index in range(0, history.end_index, SEGMENT_CHUNKS):
        (run,) = history.labels.get_runs(start_index, start_index + SEGMENT_CHUNKS)
        labels.append(run.label)
    return labels


def count_chunks_by_label(history):
    talk_times = history.labels.compute_talk_times(history.end_index)
    return {label: talk_time.chunk_count for label, talk_time in talk_times.items()}


def test_correction_applies_to_past_and_future_speech_of_its_cluster_only():
    history = create_history(Segment(GUEST_1, 1), Segment(UNDECIDED, 1), Segment(GUEST_2, 2))
    correct(history, 0, ANN)
    append_segments(history, Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    assert get_segment_labels(history) == [ANN, UNDECIDED, GUEST_2, ANN, GUEST_2]
    assert count_chunks_by_label(history) == {ANN: 20, GUEST_2: 20}


def test_correction_of_turn_leaves_its_cluster():
    history = create_history(Segment(GUEST_1, 1), PAUSE, Segment(GUEST_1, 1))
    correct(history, 2, ANN, "turn")
    append_segments(history, Segment(GUEST_1, 1))
    assert get_segment_labels(history) == [GUEST_1, SILENCE, ANN, GUEST_1]


def test_confirmed_name_is_denied_to_other_guests_but_not_to_later_clusters():
    history = create_history(Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    correct(history, 0, ANN)
    append_segments(history, Segment(ANN, 2), Segment(ANN, 3))
    assert get_segment_labels(history) == [ANN, GUEST_2, GUEST_2, ANN]
    constraints = history.labels.label_map.get_constraints()
    assert {key: value.confirmations for key, value in constraints.items()} == {
        1: {ANN.speaker_id: True},
        2: {ANN.speaker_id: False},
    }


@pytest.mark.parametrize("merges", [{1: 2}, {2: 1}, {1: 3, 2: 3}, {1: 3, 3: 2}], ids=str)
def test_correction_extends_to_merged_cluster(merges):
    history = create_history(Segment(GUEST_1, 1))
    correct(history, 0, ANN)
    append_segments(history, Segment(GUEST_2, 2), Segment(GUEST_2, 2))
    append_segments(history, PAUSE, merges=merges)
    assert get_segment_labels(history) == [ANN, ANN, ANN, SILENCE]
    assert not history.labels.are_in_different_clusters(0, 10)


def test_earlier_speech_of_guest_takes_latest_label_of_merged_cluster():
    history = create_history(Segment(GUEST_1, 1), Segment(ANN, 2))
    assert count_chunks_by_label(history) == {GUEST_1: 10, ANN: 10}
    append_segments(history, Segment(ANN, 2), merges={1: 2})
    assert count_chunks_by_label(history) == {ANN: 30}


def test_enrollment_renames_guest_at_once_and_removal_reverts_that():
    history = create_history(Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    history.labels.relabel_clusters({1: ANN, 2: GUEST_2}, {})
    append_segments(history, Segment(ANN, 1))
    assert get_segment_labels(history) == [ANN, GUEST_2, ANN]

    history.labels.configure(SpeakerIndex(), is_closed_set=False)
    history.labels.relabel_clusters({1: GUEST_1, 2: GUEST_2}, {})
    assert get_segment_labels(history) == [GUEST_1, GUEST_2, GUEST_1]


def test_alias_gives_guest_label_of_other_cluster_until_it_is_removed():
    history = create_history(Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    history.labels.relabel_clusters({}, {2: 1})
    assert get_segment_labels(history) == [GUEST_1, GUEST_1]
    history.labels.relabel_clusters({}, {})
    assert get_segment_labels(history) == [GUEST_1, GUEST_2]


def test_undo_reverts_correction_and_decisions_that_it_caused():
    history = create_history(Segment(GUEST_1, 1), Segment(ANN, 2))
    correct(history, 0, ANN)
    append_segments(history, Segment(ANN, 1))  # the diarizer obeys the correction
    assert count_chunks_by_label(history) == {ANN: 30}

    history.labels.set_annotation(NO_CORRECTIONS)
    assert get_segment_labels(history) == [GUEST_1, ANN, GUEST_1]
    assert count_chunks_by_label(history) == {GUEST_1: 20, ANN: 10}


def test_undo_of_later_correction_leaves_earlier_one():
    history = create_history(Segment(GUEST_1, 1))
    first_annotation = correct(history, 0, ANN)
    correct(history, 0, BOB, previous=first_annotation)
    assert get_segment_labels(history) == [BOB]
    history.labels.set_annotation(first_annotation)
    assert get_segment_labels(history) == [ANN]


def test_paper_preset_correction_applies_to_one_turn_until_it_ends():
    history = create_history(Segment(ANN), Segment(BOB), Segment(ANN))
    correct(history, 2, CAT)
    append_segments(history, Segment(ANN), PAUSE, Segment(ANN))
    assert get_segment_labels(history) == [ANN, BOB, CAT, CAT, SILENCE, ANN]
    assert count_chunks_by_label(history) == {ANN: 20, BOB: 10, CAT: 20}
    assert not history.labels.are_in_different_clusters(0, 10)

    history.labels.set_annotation(NO_CORRECTIONS)
    assert get_segment_labels(history) == [ANN, BOB, ANN, ANN, SILENCE, ANN]


@pytest.mark.parametrize("last_segment", [PAUSE, Segment(BOB)], ids=["silence", "other_speaker"])
def test_paper_preset_rejection_gives_talk_time_to_guest(last_segment):
    history = create_history(Segment(ANN), last_segment)
    correct(history, 0, GUEST_1)
    assert get_segment_labels(history)[0] == GUEST_1
    assert count_chunks_by_label(history).get(GUEST_1) == 10


def test_replay_correction_survives_second_pass_with_new_cluster_ids():
    segments = (Segment(GUEST_1, 1), Segment(BOB, 2), Segment(GUEST_1, 1))
    history = create_history(*segments, label_map_type=ReplayLabelMap)
    correct(history, 0, ANN)
    second_pass = [Segment(GUEST_2, 3), Segment(BOB, 4), Segment(GUEST_2, 3)]
    for segment_index, segment in enumerate(second_pass):
        write_segments(history, segment_index, segment)
        assert get_segment_labels(history) == [ANN, BOB, ANN]

    history.labels.set_annotation(NO_CORRECTIONS)
    assert get_segment_labels(history) == [GUEST_2, BOB, GUEST_2]


def test_replay_guests_take_numbers_of_offline_turns():
    segments = [Segment(Label.from_identity(None, number), number) for number in (1, 2, 3, 4)]
    history = create_history(*segments, label_map_type=ReplayLabelMap)
    turns = [Turn(0, 1, "Ann"), Turn(1, 2, None, 1), Turn(2, 3, None, 2), Turn(3, 4, None, 1)]
    history.labels.set_annotation(Annotation(turns, SPEAKER_INDEX))
    # The first was not recognized live, and must not be taken for either offline guest.
    assert get_segment_labels(history) == [GUEST_3, GUEST_1, GUEST_2, GUEST_1]


def test_correction_stays_with_its_speaker_after_preset_change_and_back():
    history = create_history(Segment(GUEST_1, 1), Segment(BOB, 2))
    correct(history, 0, ANN)
    for segments in ([Segment(CAT), Segment(BOB)], [Segment(GUEST_1, 3), Segment(BOB, 4)]):
        history.labels.remember_labels()
        write_segments(history, 0, *segments)
        assert get_segment_labels(history) == [ANN, BOB]
    append_segments(history, Segment(GUEST_2, 5), Segment(GUEST_1, 3))
    assert get_segment_labels(history) == [ANN, BOB, GUEST_2, ANN]


def test_preset_change_retains_guest_numbers():
    history = create_history(Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    history.labels.remember_labels()
    write_segments(history, 1, Segment(GUEST_1, 3))  # a new diarizer counts from 1
    append_segments(history, Segment(GUEST_2, 4), Segment(GUEST_1, 3))
    assert get_segment_labels(history) == [GUEST_1, GUEST_2, GUEST_3, GUEST_2]


def test_relabel_clusters_does_not_override_corrections():
    history = create_history(Segment(GUEST_1, 1), Segment(GUEST_2, 2))
    correct(history, 0, ANN)
    history.labels.relabel_clusters({1: CAT, 2: BOB}, {})
    assert get_segment_labels(history) == [ANN, BOB]
