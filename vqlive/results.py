"""Result types of identification, verification and diarization."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np

from vqlive.errors import validate_type
from vqlive.units import Floats

State = Literal["silence", "listening", "identified", "unknown"]
WordKind = Literal["digits", "phrase"]
TakeKind = Literal["speech", WordKind]
Failure = Literal["voice", "words", "time"]
TimeRange = tuple[float, float]  # start and end, in seconds


@dataclass(frozen=True)
class SpeakerIndex:
    """The ids and names of the enrolled speakers, in the order of the score arrays.

    Other objects refer to a speaker by id, which does not change when the speaker is renamed.
    """

    ids: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    @cached_property
    def index_by_id(self) -> dict[int, int]:
        """Each speaker's index in the score arrays."""
        return {speaker_id: index for index, speaker_id in enumerate(self.ids)}

    def get_name(self, speaker_id: int | None) -> str | None:
        """Return the speaker's name, or None if `speaker_id` is None or no longer enrolled."""
        index = self.index_by_id.get(speaker_id or 0)
        return None if index is None else self.names[index]


def _format_voice_label(speaker_name: str | None, guest_number: int | None) -> str | None:
    if speaker_name:
        return speaker_name
    return f"guest-{guest_number}" if guest_number else None


@dataclass(frozen=True, eq=False)
class Result:
    """The identification result for one moment, or for a whole recording.

    Attributes:
        time_s: Seconds on the source's timeline.
        state: "silence", "listening" (more speech is needed), "identified" or "unknown".
        speaker_id: The `Speaker.id` of the identified speaker.
        guest: The number of an unenrolled speaker, counted from 1 since the last reset.
        sureness: A confidence from 0 to 1. It ranks decisions, and is not a probability.
        threshold: The score below which a speaker is identified, if there is one.
        speech_s: The duration of the speech that the decision is based on.
        note: Why no speaker is identified, if there are several speakers or the speech matches
            two enrolled speakers. Otherwise it is empty.
        overlap: Whether two or more speakers are active. The paper presets do not detect that.
    """

    time_s: float
    state: State
    speaker_id: int | None = None
    guest: int | None = None
    sureness: float = 0.0
    threshold: float | None = None
    speech_s: float = 0.0
    note: str = ""
    speaker_index: SpeakerIndex = field(default=SpeakerIndex(), repr=False)
    distortions: Floats | None = field(default=None, repr=False)  # in `speaker_index` order
    cluster_id: int = field(default=0, repr=False)  # the diarizer's id, independent of any name
    overlap: bool = False
    cluster_scores: dict[int, float] | None = field(default=None, repr=False)  # by cluster id

    @property
    def speaker(self) -> str | None:
        """The identified speaker's name, or None."""
        return self.speaker_index.get_name(self.speaker_id)

    @property
    def voice(self) -> str | None:
        """The identified speaker's name, "guest-N" for an unenrolled speaker, or None."""
        return _format_voice_label(self.speaker, self.guest)

    @property
    def best(self) -> str | None:
        """The best-matching speaker's name regardless of the threshold, or None in silence."""
        if self.distortions is None or not len(self.distortions):
            return self.speaker
        return self.speaker or self.speaker_index.names[np.nanargmin(self.distortions)]

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each speaker's distortion by name, the lowest (best) first. It is empty in silence."""
        if self.distortions is None:
            return {}
        order = self.distortions.argsort(kind="stable")
        ranking = zip(order.tolist(), self.distortions[order].tolist(), strict=True)
        names = self.speaker_index.names
        # A result from the session history has NaN for speakers who were enrolled after it.
        return {names[index]: score for index, score in ranking if not math.isnan(score)}


@dataclass(frozen=True)
class Verdict:
    """The result of verifying an identity claim. Its truth value is `accepted`.

    Attributes:
        claim: The claimed speaker's name.
        result: The identification result, with the scores.
        failed: The checks that failed: "voice", "words", or "time" for an expired prompt.
    """

    claim: str
    result: Result
    failed: tuple[Failure, ...] = ()

    def __bool__(self) -> bool:
        return self.accepted

    @property
    def accepted(self) -> bool:
        """Whether the claimed speaker was identified and no check failed."""
        return not self.failed and self.result.speaker == self.claim

    @property
    def reason(self) -> str:
        """A message that says why the claim was rejected, or an empty string."""
        if "time" in self.failed:
            return "the prompt had expired"
        if self.result.state == "silence":
            return "no speech"
        if self.result.note:
            return self.result.note
        if self.result.state == "listening":
            return f"too little speech to judge: {self.result.speech_s:.1f} s"
        return f"the {' and the '.join(self.failed)} did not match" if self.failed else ""


@dataclass(frozen=True)
class Turn:
    """A segment of one speaker's speech, in seconds on the source's timeline. Turns may overlap.

    `speaker` is None for an unenrolled speaker, who has a `guest` number instead, counted from 1.
    The paper presets cannot distinguish unenrolled speakers, so they give no `guest` number.
    """

    start_s: float
    end_s: float
    speaker: str | None
    guest: int | None = None

    @property
    def voice(self) -> str | None:
        """The speaker's name, "guest-N" for an unenrolled speaker, or None."""
        return _format_voice_label(self.speaker, self.guest)


def turns(updates: Iterable[Result], start_s: float = 0.0) -> Iterator[Turn]:
    """Merge live updates into turns, and yield each turn as soon as it ends.

    `start_s` is the time at which the first update's audio starts. A turn includes the
    "listening" updates that precede its decision. For a recording, `Database.turns` is more
    accurate, because it uses the whole recording.
    """
    validate_type("updates", updates, Iterable, "an iterable of Results")
    pending_turn: Turn | None = None
    end_s = start_s
    for (state, speaker, guest), group in groupby(updates, _get_decision):
        for update in group:
            end_s = update.time_s
        if state == "listening":
            continue
        if pending_turn:
            is_same_speaker = (pending_turn.speaker, pending_turn.guest) == (speaker, guest)
            if is_same_speaker and state != "silence":
                start_s = pending_turn.start_s
            else:
                yield pending_turn
        pending_turn = None if state == "silence" else Turn(start_s, end_s, speaker, guest)
        start_s = end_s
    if pending_turn:
        yield pending_turn


def _get_decision(update: Result) -> tuple[State, str | None, int | None]:
    validate_type("each item of updates", update, Result, "a Result")
    return update.state, update.speaker, update.guest
