"""Editing an annotation, and carrying its corrections over to a new diarization."""

from hypothesis import given
from hypothesis import strategies as st

from vqlive import Turn
from vqlive.diarization.alignment import align_turns, transfer_corrections
from vqlive.diarization.annotation import Annotation, Speech, partition_turns
from vqlive.diarization.labels import Identity
from vqlive.results import SpeakerIndex

ANN = Identity("Ann")
BOB = Identity("Bob")
GUEST_1, GUEST_2, GUEST_3, GUEST_4 = (Identity(guest=number) for number in range(1, 5))

time_ranges = st.lists(
    st.tuples(st.integers(0, 30), st.integers(1, 9)).map(lambda pair: (pair[0], sum(pair)))
)


def create_turns(*identities):
    """Return consecutive turns of 10 s."""
    return [
        Turn(10 * index, 10 * index + 10, *identity) for index, identity in enumerate(identities)
    ]


def list_identities(turns):
    return [Identity.from_turn(turn) for turn in turns]


def relabel_speaker(annotation, source, target):
    return annotation.relabel(Speech(source, annotation.get_ranges(source), "speaker"), target)


def transfer(annotation, *identities, are_speakers_distinct=False):
    transferred = transfer_corrections(
        annotation, create_turns(*identities), are_speakers_distinct=are_speakers_distinct
    )
    return list_identities(transferred.turns)


@given(time_ranges, time_ranges)
def test_partition_turns_puts_each_second_on_the_correct_side(turn_ranges, ranges):
    def list_seconds(bounds):
        return sorted(second for start, end in bounds for second in range(int(start), int(end)))

    inside, outside = partition_turns([Turn(*bounds, "Ann") for bounds in turn_ranges], ranges)
    selected = set(list_seconds(ranges))
    for turns, is_inside in ((inside, True), (outside, False)):
        expected = [s for s in list_seconds(turn_ranges) if (s in selected) == is_inside]
        assert list_seconds((turn.start_s, turn.end_s) for turn in turns) == expected


def test_relabel_of_turn_changes_only_that_turn():
    annotation = Annotation(create_turns(GUEST_1, GUEST_2, GUEST_1))
    edited = annotation.relabel(Speech(GUEST_1, [(20, 30)], "turn"), ANN)
    assert edited.turns == create_turns(GUEST_1, GUEST_2, ANN)
    assert not edited.confirmed
    assert edited.get_label(ANN).guest == 3  # a color that nobody else has


def test_relabel_of_speaker_leaves_overlapping_speaker():
    annotation = Annotation([Turn(0, 10, None, 1), Turn(2, 4, None, 2)])
    edited = relabel_speaker(annotation, GUEST_1, ANN)
    assert edited.turns == [Turn(0, 10, "Ann"), Turn(2, 4, None, 2)]
    assert edited.get_label(ANN).guest == 1


def test_merge_joins_turns_that_overlap():
    annotation = Annotation([Turn(0, 10, None, 1), Turn(8, 12, None, 2), Turn(12, 14, None, 2)])
    expected_turns = [Turn(0, 12, None, 1), Turn(12, 14, None, 1)]
    assert relabel_speaker(annotation, GUEST_2, GUEST_1).turns == expected_turns


def test_speaker_index_change_follows_swapped_names_by_id():
    annotation = Annotation(create_turns(ANN, BOB), SpeakerIndex((1, 2), ("Ann", "Bob")))
    renamed = annotation.confirm(ANN).with_speaker_index(SpeakerIndex((2, 1), ("Ann", "Bob")))
    assert renamed.turns == create_turns(BOB, ANN)
    assert renamed.confirmed == {BOB: [(0, 10)]}


def test_align_turns_reuses_guest_numbers_and_gives_others_unused_ones():
    annotation = Annotation(create_turns(GUEST_1, GUEST_1, GUEST_2, GUEST_1, ANN))
    turns = create_turns(GUEST_3, GUEST_3, GUEST_1, GUEST_2, BOB)
    expected = [GUEST_1, GUEST_1, GUEST_2, GUEST_3, BOB]
    assert list_identities(align_turns(turns, annotation)) == expected


def test_transfer_retains_name_and_edited_turn():
    annotation = relabel_speaker(Annotation(create_turns(*[GUEST_1, GUEST_2] * 2)), GUEST_1, ANN)
    annotation = annotation.relabel(Speech(GUEST_2, [(30, 40)], "turn"), BOB)
    assert transfer(annotation, *[GUEST_2, GUEST_1] * 2) == [ANN, GUEST_2, ANN, BOB]


def test_transfer_splits_named_speaker_only_if_speakers_are_distinct():
    annotation = relabel_speaker(Annotation(create_turns(*[GUEST_1] * 3)), GUEST_1, ANN)
    split = (GUEST_2, GUEST_1, GUEST_1)
    assert transfer(annotation, *split) == [ANN, ANN, ANN]
    assert transfer(annotation, *split, are_speakers_distinct=True) == [GUEST_2, ANN, ANN]


def test_transfer_never_splits_merged_speaker():
    original = (GUEST_1, GUEST_2, GUEST_3)
    annotation = relabel_speaker(Annotation(create_turns(*original)), GUEST_3, GUEST_1)
    actual = transfer(annotation, *original, are_speakers_distinct=True)
    assert actual == [GUEST_1, GUEST_2, GUEST_1]


def test_transfer_retains_turns_of_named_speaker_whom_new_diarization_misses():
    annotation = Annotation(create_turns(GUEST_1, GUEST_2, GUEST_1))
    annotation = relabel_speaker(annotation, GUEST_2, ANN)
    assert transfer(annotation, GUEST_4, GUEST_4, GUEST_4) == [GUEST_1, ANN, GUEST_1]


def test_transfer_does_not_restore_deleted_turn():
    annotation = Annotation(create_turns(GUEST_1, GUEST_2))
    annotation = annotation.replace_turn(annotation.turns[0])
    assert transfer(annotation, GUEST_1, GUEST_2) == [GUEST_2]


def test_transfer_gives_merged_guest_the_name_under_which_they_have_enrolled():
    annotation = Annotation(create_turns(GUEST_1, GUEST_2, GUEST_3))
    annotation = relabel_speaker(annotation, GUEST_3, GUEST_1)
    assert transfer(annotation, ANN, GUEST_1, ANN) == [ANN, GUEST_2, ANN]


def test_transfer_splits_turn_only_where_user_has_split_it():
    annotation = Annotation(create_turns(GUEST_1)).replace_turn(None, Turn(1, 2, *ANN))
    original_turns = create_turns(GUEST_1, GUEST_2)
    annotation = annotation.replace_turn(None, Turn(10, 15, *GUEST_2), Turn(15, 20, *GUEST_2))
    transferred = transfer_corrections(annotation, original_turns, are_speakers_distinct=False)
    assert transferred.turns == annotation.turns
