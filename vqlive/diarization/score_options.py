"""The options of NIST's md-eval that exclude parts of a recording from scoring."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vqlive.config import validate_range
from vqlive.formats.references import Reference
from vqlive.results import TimeRange, Turn

_MAX_COLLAR_S = 60


@dataclass(frozen=True)
class ScoreOptions:
    """`collar_s` is excluded on each side of a reference boundary, so its width is twice that."""

    collar_s: float = 0.0
    skip_overlap: bool = False

    def __post_init__(self) -> None:
        validate_range("collar", self.collar_s, 0, _MAX_COLLAR_S)

    def apply(self, reference: Reference, scored_ranges: Sequence[TimeRange] | None) -> Reference:
        """Return `reference` with every exclusion among its `unscored_ranges`.

        `scored_ranges` come from a UEM. If they are None, the whole recording is scored.
        """
        turns = reference.turns
        unscored_ranges = list(reference.unscored_ranges)
        if self.collar_s:
            unscored_ranges += [
                (boundary_s - self.collar_s, boundary_s + self.collar_s)
                for turn in turns
                for boundary_s in (turn.start_s, turn.end_s)
            ]
        if self.skip_overlap:
            unscored_ranges += _find_overlaps(turns)
        if scored_ranges is not None:
            unscored_ranges += _find_gaps(scored_ranges)
            # The audio need not extend beyond the UEM, even if the reference does.
            turns = reference.crop(0, max(end_s for _, end_s in scored_ranges)).turns
        return replace(reference, turns=turns, unscored_ranges=unscored_ranges)


def _find_overlaps(sorted_turns: Sequence[Turn]) -> Iterator[TimeRange]:
    latest_end_s = 0.0
    for turn in sorted_turns:
        if turn.start_s < latest_end_s:
            yield turn.start_s, min(turn.end_s, latest_end_s)
        latest_end_s = max(latest_end_s, turn.end_s)


def _find_gaps(ranges: Sequence[TimeRange]) -> Iterator[TimeRange]:
    """Yield the complement of `ranges`, from 0 to infinity."""
    latest_end_s = 0.0
    for start_s, end_s in sorted(ranges):
        if start_s > latest_end_s:
            yield latest_end_s, start_s
        latest_end_s = max(latest_end_s, end_s)
    yield latest_end_s, math.inf
