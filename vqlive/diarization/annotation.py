"""A recording's turns with the user's corrections. An edit returns a new version."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from vqlive.config import Tuning
from vqlive.diarization.labels import NO_CLUSTER_ID, Identity, Label
from vqlive.results import SpeakerIndex, TimeRange, Turn

Scope = Literal["turn", "speaker"]

_MIN_FRAGMENT_S = 1e-3  # shorter remainders of a cut turn are rounding errors

_edit_ids = count(1)


class Speech(NamedTuple):
    """The speech that a correction applies to: that of `identity` within `ranges`."""

    identity: Identity
    ranges: Sequence[TimeRange]
    scope: Scope
    cluster_id: int = NO_CLUSTER_ID  # of the online diarizer, which retains the cluster's audio

    @property
    def duration_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.ranges)


class DecisionSettings(NamedTuple):
    """Everything that decides a recording's turns, apart from its audio and the corrections."""

    pipeline_fingerprint: str
    tuning: Tuning
    speaker_names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Annotation:
    """Turns, and what must hold when they are decided again.

    Attributes:
        turns: Sorted by start time.
        speaker_index: The enrolled speakers. A turn may have any other name too.
        confirmed: The speakers whom the user has named, merged or rejected as a whole, each with
            the ranges of their turns at that time. No other speaker's turns get one of these names
            automatically.
        merged_times_s: A moment in the speech of each speaker whom the user has merged.
        pinned_ranges: Where the user has edited single turns.
        guest_by_name: A guest number for each name, which gives its color until it is enrolled.
        edit_id: Identifies the latest edit, or is 0 if there has been none.
        settings: What decided `turns`. None accepts them under any settings, as for a saved file.
        needs_decision: Whether `turns` must be decided again even under the same settings.
        is_online: Whether `turns` are the online turns, which cover only the audio so far.
    """

    turns: Sequence[Turn] = ()
    speaker_index: SpeakerIndex = field(default_factory=SpeakerIndex)
    confirmed: Mapping[Identity, Sequence[TimeRange]] = field(default_factory=dict)
    merged_times_s: Sequence[float] = ()
    pinned_ranges: Sequence[TimeRange] = ()
    guest_by_name: Mapping[str, int] = field(default_factory=dict)
    edit_id: int = 0
    settings: DecisionSettings | None = None
    needs_decision: bool = False
    is_online: bool = False

    @property
    def is_corrected(self) -> bool:
        return self.edit_id > 0

    @property
    def identities(self) -> list[Identity]:
        """Everybody who has a turn, in order of appearance."""
        return list(dict.fromkeys(map(Identity.from_turn, self.turns)))

    @property
    def confirmed_names(self) -> set[str]:
        return {identity.speaker for identity in self.confirmed if identity.speaker}

    @property
    def unnumbered_names(self) -> list[str]:
        """The names in `turns` that are neither enrolled nor in `guest_by_name`."""
        known_names = {*self.speaker_index.names, *self.guest_by_name}
        return [name for name, _ in self.identities if name and name not in known_names]

    @property
    def guest_numbers(self) -> set[int]:
        """The numbers that are in use."""
        numbers = {identity.guest for identity in (*self.identities, *self.confirmed)}
        return {number for number in numbers if number} | set(self.guest_by_name.values())

    @property
    def unused_guest_number(self) -> int:
        return max(self.guest_numbers, default=0) + 1

    def get_label(self, identity: Identity) -> Label:
        name = identity.speaker
        if name is None:
            return Label.from_identity(None, identity.guest)
        if name in self.speaker_index.names:
            return Label.from_identity(self.speaker_index.ids[self.speaker_index.names.index(name)])
        return Label("unknown", None, self.guest_by_name.get(name), name)

    def get_ranges(self, identity: Identity) -> list[TimeRange]:
        return [
            (turn.start_s, turn.end_s)
            for turn in self.turns
            if Identity.from_turn(turn) == identity
        ]

    def relabel(self, speech: Speech, target: Identity) -> "Annotation":
        """Give `speech` to `target`. No other turn changes."""
        own_turns = [turn for turn in self.turns if Identity.from_turn(turn) == speech.identity]
        other_turns = [turn for turn in self.turns if Identity.from_turn(turn) != speech.identity]
        selected_turns, remaining_turns = partition_turns(own_turns, speech.ranges)
        moved_turns = [replace(turn, **target._asdict()) for turn in selected_turns]
        edited = self.with_turns([*other_turns, *remaining_turns, *moved_turns])
        freed_number = None if remaining_turns else speech.identity.guest
        edited = edited._add_guest_number(target, freed_number)
        if speech.scope == "turn":
            return edited._pin(speech.ranges)

        target_ranges = self.get_ranges(target)
        if target_ranges and target != speech.identity:
            times_s = map(_find_middle_of_longest, (speech.ranges, target_ranges))
            edited = replace(edited, merged_times_s=[*self.merged_times_s, *times_s])
        # Confirming the former name keeps it from returning to this speech.
        if speech.identity.speaker or speech.identity in self.confirmed:
            edited = edited.confirm(speech.identity)
        return edited.confirm(target)

    def confirm(self, *identities: Identity) -> "Annotation":
        """State that these speakers have exactly the turns that they have now."""
        return self.with_confirmed(identities).mark_edited()

    def with_confirmed(self, identities: Iterable[Identity]) -> "Annotation":
        """Return a copy in which `confirmed` has the current ranges of `identities`."""
        ranges_by_identity = {identity: self.get_ranges(identity) for identity in identities}
        return replace(self, confirmed={**self.confirmed, **ranges_by_identity})

    def number_names(self) -> "Annotation":
        """Give each of `unnumbered_names` an unused guest number."""
        numbered = self
        for name in self.unnumbered_names:
            numbered = numbered._add_guest_number(Identity(name))
        return numbered

    def replace_turn(self, old_turn: Turn | None, *new_turns: Turn) -> "Annotation":
        """Replace, add or delete one turn."""
        turns = [*self.turns, *new_turns]
        changed_turns = list(new_turns)
        if old_turn:
            turns.remove(old_turn)
            changed_turns.append(old_turn)
        edited = replace(self, turns=sort_turns(turns))
        for turn in new_turns:
            edited = edited._add_guest_number(Identity.from_turn(turn))
        return edited._pin([(turn.start_s, turn.end_s) for turn in changed_turns])

    def with_turns(self, turns: Iterable[Turn]) -> "Annotation":
        """Return a copy with `turns`, in which those of one speaker that overlap are joined."""
        joined: list[Turn] = []
        last_index_by_identity: dict[Identity, int] = {}
        for turn in sort_turns(turns):
            identity = Identity.from_turn(turn)
            index = last_index_by_identity.get(identity)
            if index is not None and turn.start_s < joined[index].end_s - _MIN_FRAGMENT_S:
                joined[index] = replace(joined[index], end_s=max(joined[index].end_s, turn.end_s))
            else:
                last_index_by_identity[identity] = len(joined)
                joined.append(turn)
        return replace(self, turns=joined)

    def with_speaker_index(self, speaker_index: SpeakerIndex) -> "Annotation":
        """Follow the renames from the current index to `speaker_index`."""
        if speaker_index == self.speaker_index:
            return self
        new_names = {
            name: speaker_index.get_name(speaker_id) or name
            for speaker_id, name in zip(
                self.speaker_index.ids, self.speaker_index.names, strict=True
            )
        }
        if all(name == new_name for name, new_name in new_names.items()):
            return replace(self, speaker_index=speaker_index)

        def rename(identity: Identity) -> Identity:
            return identity._replace(
                speaker=new_names.get(identity.speaker or "", identity.speaker)
            )

        settings = self.settings
        if settings:
            names = frozenset(new_names.get(name, name) for name in settings.speaker_names)
            settings = settings._replace(speaker_names=names)
        return replace(
            self,
            settings=settings,
            turns=[
                replace(turn, **rename(Identity.from_turn(turn))._asdict()) for turn in self.turns
            ],
            speaker_index=speaker_index,
            confirmed={rename(identity): ranges for identity, ranges in self.confirmed.items()},
            guest_by_name={
                new_names.get(name, name): number for name, number in self.guest_by_name.items()
            },
        )

    def mark_edited(self) -> "Annotation":
        return replace(self, edit_id=next(_edit_ids))

    def _pin(self, ranges: Sequence[TimeRange]) -> "Annotation":
        return replace(self, pinned_ranges=[*self.pinned_ranges, *ranges]).mark_edited()

    def _add_guest_number(self, identity: Identity, number: int | None = None) -> "Annotation":
        """Give a new name that is not enrolled `number`, or else an unused one."""
        name = identity.speaker
        if name is None or name in self.guest_by_name or name in self.speaker_index.names:
            return self
        return replace(
            self, guest_by_name={**self.guest_by_name, name: number or self.unused_guest_number}
        )


def _find_middle_of_longest(ranges: Sequence[TimeRange]) -> float:
    return sum(max(ranges, key=lambda time_range: time_range[1] - time_range[0])) / 2


def sort_turns(turns: Iterable[Turn]) -> list[Turn]:
    return sorted(turns, key=lambda turn: (turn.start_s, turn.end_s))


def partition_turns(
    turns: Iterable[Turn], ranges: Sequence[TimeRange]
) -> tuple[list[Turn], list[Turn]]:
    """Return the parts of `turns` inside `ranges`, and the parts outside."""
    edges_s = np.array(list(_iter_union_edges(ranges)))
    inside: list[Turn] = []
    outside: list[Turn] = []
    for turn in turns:
        first, stop = np.searchsorted(edges_s, (turn.start_s, turn.end_s), "right").tolist()
        starts_s = [turn.start_s, *edges_s[first:stop].tolist()]
        ends_s = [*starts_s[1:], turn.end_s]
        for edge_count, (start_s, end_s) in enumerate(zip(starts_s, ends_s, strict=True), first):
            if end_s - start_s > _MIN_FRAGMENT_S:
                parts = inside if edge_count % 2 else outside
                parts.append(replace(turn, start_s=start_s, end_s=end_s))
    return inside, outside


def intersect_ranges(first: Sequence[TimeRange], second: Sequence[TimeRange]) -> list[TimeRange]:
    turns, _ = partition_turns([Turn(*time_range, None) for time_range in first], second)
    return [(turn.start_s, turn.end_s) for turn in turns]


def _iter_union_edges(ranges: Sequence[TimeRange]) -> Iterator[float]:
    """Yield the start and the end of each connected part of `ranges`, in ascending order."""
    covered_until_s = None
    for start_s, end_s in sorted(ranges):
        if covered_until_s is None:
            yield start_s
        elif start_s > covered_until_s:
            yield covered_until_s
            yield start_s
        covered_until_s = max(end_s, covered_until_s or 0)
    if covered_until_s is not None:
        yield covered_until_s
