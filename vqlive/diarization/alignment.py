"""Matches the speakers of two diarizations of one recording, so that each keeps one label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from vqlive.diarization.annotation import Annotation, partition_turns, sort_turns
from vqlive.diarization.labels import Identity
from vqlive.diarization.metrics import DiarizationScorer
from vqlive.results import Turn

# Online turns lag, so a speaker can overlap the previous one's for this long.
_MAX_ONLINE_LAG_S = 1.0


def match_identities(turns: Sequence[Turn], annotation: Annotation) -> dict[Identity, Identity]:
    """Map speakers of `turns` one to one to those of `annotation`, maximizing their shared time."""
    return DiarizationScorer(annotation.turns, turns).get_optimal_mapping()


def align_turns(
    turns: Sequence[Turn], annotation: Annotation, *, are_speakers_distinct: bool = False
) -> list[Turn]:
    """Return `turns` under the labels that `annotation` has for the same speakers.

    A speaker who lies mostly in a confirmed speaker's turns becomes that speaker. Other guests get
    the number of the guest whom they match, or else an unused one. Other names do not change.

    With `are_speakers_distinct`, two speakers get one label only if the user has merged them.
    """
    mapping = {Identity(): Identity()}  # these turns need not be one speaker's
    merged_identities = {
        Identity.from_turn(turn)
        for time_s in annotation.merged_times_s
        for turn in turns
        if turn.start_s <= time_s < turn.end_s
    }
    for old, new in _match_confirmed_speakers(turns, annotation):
        is_taken = (
            are_speakers_distinct and old in mapping.values() and new not in merged_identities
        )
        is_newly_named = new.speaker and not old.speaker
        if not (is_taken or is_newly_named):
            mapping.setdefault(new, old)

    for new, old in match_identities(turns, annotation).items():
        if new.guest and old.guest and old not in mapping.values():
            mapping.setdefault(new, old)
    used_numbers = annotation.guest_numbers
    unused_numbers = (number for number in count(1) if number not in used_numbers)
    for new in map(Identity.from_turn, turns):
        if new not in mapping:
            mapping[new] = new if new.speaker else Identity(guest=next(unused_numbers))
    return _rename_turns(turns, mapping)


def transfer_corrections(
    annotation: Annotation, turns: Sequence[Turn], *, are_speakers_distinct: bool
) -> Annotation:
    """Return `annotation` with `turns` in place of its own, and with its corrections retained."""
    aligned_turns = align_turns(turns, annotation, are_speakers_distinct=are_speakers_distinct)
    found_identities = set(map(Identity.from_turn, aligned_turns))
    found_identities.update(
        old  # a guest who is now recognized
        for old, new in _match_confirmed_speakers(turns, annotation)
        if old.guest and new.speaker and new not in annotation.confirmed
    )
    # A confirmed speaker whom the new diarization has not found retains the previous turns.
    retained_ranges = list(annotation.pinned_ranges)
    for identity, ranges in annotation.confirmed.items():
        if identity not in found_identities:
            retained_ranges += ranges
    retained_turns, _ = partition_turns(annotation.turns, retained_ranges)
    _, new_turns = partition_turns(aligned_turns, retained_ranges)
    return annotation.with_turns(_join_fragments([*retained_turns, *new_turns], annotation))


def _join_fragments(turns: Sequence[Turn], annotation: Annotation) -> list[Turn]:
    """Join a speaker's adjacent turns, except at an edge of their turns in `annotation`."""
    edges = {
        (Identity.from_turn(turn), time_s)
        for turn in annotation.turns
        for time_s in (turn.start_s, turn.end_s)
    }
    turn_by_end: dict[tuple[Identity, float], Turn] = {}
    for turn in sort_turns(turns):
        identity = Identity.from_turn(turn)
        start = (identity, turn.start_s)
        first = turn if start in edges else turn_by_end.pop(start, turn)
        end = (identity, turn.end_s)
        start_s = min(first.start_s, turn_by_end.get(end, turn).start_s)
        turn_by_end[end] = replace(turn, start_s=start_s)
    return list(turn_by_end.values())


def _match_confirmed_speakers(
    turns: Sequence[Turn], annotation: Annotation
) -> list[tuple[Identity, Identity]]:
    """Pair each confirmed speaker with the speakers of `turns` who lie mostly in their ranges.

    These are the ranges that the user confirmed, and not those of a later automatic decision. The
    pairs are in descending order of shared time.
    """
    confirmed_turns = [
        Turn(*time_range, *identity)
        for identity, ranges in annotation.confirmed.items()
        for time_range in ranges
    ]
    _, unpinned_turns = partition_turns(confirmed_turns, annotation.pinned_ranges)
    pinned_turns, _ = partition_turns(annotation.turns, annotation.pinned_ranges)
    min_shared_s = 0.0
    if annotation.is_online:  # nothing is known about the speech outside its turns
        turns, _ = partition_turns(turns, [(t.start_s, t.end_s) for t in annotation.turns])
        min_shared_s = _MAX_ONLINE_LAG_S
    talk_s = defaultdict[Identity, float](float)
    for turn in turns:
        talk_s[Identity.from_turn(turn)] += turn.end_s - turn.start_s
    scorer = DiarizationScorer([*unpinned_turns, *pinned_turns], turns)
    return [
        (old, new)
        for (old, new), shared_s in scorer.measure_shared_time()
        if old in annotation.confirmed and shared_s > max(talk_s[new] / 2, min_shared_s)
    ]


def _rename_turns(turns: Sequence[Turn], mapping: Mapping[Identity, Identity]) -> list[Turn]:
    return [replace(turn, **mapping[Identity.from_turn(turn)]._asdict()) for turn in turns]
