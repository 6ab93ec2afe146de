"""What the banner, the speaker list and the score plot display at one chunk."""

from dataclasses import dataclass

import numpy as np
from psygnal import Signal

from vqlive.diarization.labels import Label
from vqlive.results import Result
from vqlive.units import Floats
from vqlive.viewmodel.current_speaker import CurrentSpeaker, suggest_name
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_history import TalkTime, format_label
from vqlive.viewmodel.transport import Transport

ScoreRange = tuple[float, float]

CALIBRATED_SCORE_RANGE = (0.1, 1.7)
NUMBER_KEY_COUNT = 9

_MAX_SPEAKERS_ALL_PLOTTED = 10
_BEST_PLOTTED_COUNT = 6  # when there are more speakers than that
_RANKING_CHUNKS = 101
_MIN_GUEST_TALK_S = 1.0
_MAX_PLOTTED_GUEST_COUNT = 10


@dataclass(frozen=True)
class SpeakerRow:
    """An enrolled speaker or a guest in the speaker list."""

    label: Label
    name: str
    talk_s: float
    last_chunk_index: int
    score: float | None = None
    number_key: int | None = None  # the key that assigns speech to this speaker


@dataclass(frozen=True, eq=False)
class Snapshot:
    result: Result
    current: CurrentSpeaker
    suggestion: str | None  # an enrolled speaker whom the current guest may be
    plotted_labels: tuple[Label, ...]  # whose curves are drawn: guests only if nobody is enrolled
    latest_scores: dict[Label, float]  # of those, which last through silence
    score_range: ScoreRange
    speakers: list[SpeakerRow]
    guests: list[SpeakerRow]  # sorted by number, including those who have a name but no recording

    @property
    def plotted_ids(self) -> tuple[int, ...]:
        return tuple(label.speaker_id for label in self.plotted_labels if label.speaker_id)

    @property
    def threshold(self) -> float | None:
        """The threshold, unless there is no enrolled speaker for it to apply to."""
        return self.result.threshold if self.speakers else None

    @classmethod
    def from_history(
        cls,
        history: History,
        chunk_index: int,
        talk_times: dict[Label, TalkTime],
        previous_range: ScoreRange | None = None,
    ) -> "Snapshot":
        """Return the snapshot at `chunk_index`.

        With `previous_range`, the score range adapts to the scores. Without, it is the fixed
        range of the calibrated presets.
        """
        result = history.get_result(chunk_index)
        recent_indices = np.arange(chunk_index + 1 - _RANKING_CHUNKS, chunk_index + 1)
        speaker_index, scores = history.get_scores(recent_indices)
        if speaker_index.ids != result.speaker_index.ids:  # changed between the two reads
            return cls.from_history(history, chunk_index, talk_times, previous_range)

        # Speakers are ranked by their best recent score, so that the curves do not flicker.
        best_scores = np.fmin.reduce(scores, axis=0, initial=np.inf)
        ranking = np.argsort(best_scores, kind="stable").tolist()
        plotted_indices = _select_plotted(ranking, result)
        score_range = CALIBRATED_SCORE_RANGE
        if previous_range:
            score_range = _fit_range(scores[:, plotted_indices], result.threshold, previous_range)

        current = CurrentSpeaker.from_history(history, chunk_index)
        guest_scores = {} if speaker_index.ids else history.get_guest_scores_at(chunk_index)
        guests = _create_guest_rows(result, talk_times, current.label, guest_scores)
        plotted_ids = [speaker_index.ids[index] for index in plotted_indices]
        main_guests = sorted(guests, key=lambda row: -row.talk_s)[:_MAX_PLOTTED_GUEST_COUNT]
        plotted_labels = tuple(map(Label.from_identity, plotted_ids)) or tuple(
            row.label for row in guests if row in main_guests
        )
        scored_index = current.last_chunk_index if result.state == "silence" else chunk_index
        curves = history.get_curves(plotted_labels, np.array([scored_index]))
        return cls(
            result,
            current,
            suggest_name(history, current, talk_times),
            plotted_labels,
            {label: curve.item() for label, curve in curves.items() if np.isfinite(curve).all()},
            score_range,
            _create_speaker_rows(result, talk_times, ranking),
            guests,
        )


class SnapshotModel:
    """Keeps `snapshot` up to date with a transport's position and history."""

    changed = Signal()

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._is_calibrated = True
        self._chunk_index = -1
        self._chunk_revision = 0
        self.snapshot = Snapshot.from_history(transport.history, -1, {})
        transport.chunk_changed.connect(self._update)
        transport.speakers_changed.connect(self._update)
        transport.annotation_changed.connect(self._update)
        transport.history_reset.connect(self._update)
        transport.labels_changed.connect(self._update_if_chunk_changed)

    def configure(self, *, is_calibrated: bool) -> None:
        self._is_calibrated = is_calibrated
        self._update()

    def _get_revision(self, chunk_index: int) -> int:
        return int(self._transport.history.labels.get_revisions(np.array([chunk_index]))[0])

    def _update_if_chunk_changed(self) -> None:
        # Most changes in a replay are far ahead of the playhead.
        if self._get_revision(self._chunk_index) != self._chunk_revision:
            self._update()

    def _update(self) -> None:
        self._chunk_index = self._transport.get_chunk_index()
        self._chunk_revision = self._get_revision(self._chunk_index)
        previous_range = None if self._is_calibrated else self.snapshot.score_range
        talk_times = self._transport.get_talk_times(self._chunk_index + 1)
        self.snapshot = Snapshot.from_history(
            self._transport.history, self._chunk_index, talk_times, previous_range
        )
        self.changed.emit()


def _select_plotted(ranking: list[int], result: Result) -> list[int]:
    """Return the ascending indices of the speakers to plot. `ranking` has the best first."""
    names = result.speaker_index.names
    if len(names) <= _MAX_SPEAKERS_ALL_PLOTTED:
        return list(range(len(names)))
    required = [names.index(result.best)] if result.best else []
    return sorted({*ranking[:_BEST_PLOTTED_COUNT], *required})


def _create_speaker_rows(
    result: Result, talk_times: dict[Label, TalkTime], ranking: list[int]
) -> list[SpeakerRow]:
    """Return rows in a fixed order while each has a number key, and otherwise by `ranking`."""
    speaker_index = result.speaker_index
    rows = []
    for index in ranking if len(ranking) > NUMBER_KEY_COUNT else range(len(ranking)):
        label = Label.from_identity(speaker_index.ids[index])
        name = speaker_index.names[index]
        talk_time = talk_times.get(label, TalkTime())
        score = result.scores.get(name)  # none in silence, or just after enrollment
        number_key = index + 1 if index < NUMBER_KEY_COUNT else None
        rows.append(
            SpeakerRow(
                label, name, talk_time.duration_s, talk_time.last_chunk_index, score, number_key
            )
        )
    return rows


def _create_guest_rows(
    result: Result,
    talk_times: dict[Label, TalkTime],
    current_label: Label,
    scores: dict[Label, float],
) -> list[SpeakerRow]:
    rows = [
        SpeakerRow(
            label,
            format_label(label, result.speaker_index),
            talk_time.duration_s,
            talk_time.last_chunk_index,
            scores.get(label),
        )
        for label, talk_time in talk_times.items()
        if not label.speaker_id
        and (talk_time.duration_s >= _MIN_GUEST_TALK_S or label == current_label or label.name)
    ]
    return sorted(rows, key=lambda row: row.label.guest or 0)


def _fit_range(scores: Floats, threshold: float | None, previous_range: ScoreRange) -> ScoreRange:
    """Return `previous_range`, unless the scores exceed it or fill only about half of it."""
    values = np.append(scores[np.isfinite(scores)], [threshold] if threshold else [])
    if len(values) < 2:
        return previous_range
    low = float(values.min())
    high = float(values.max())
    spread = max(high - low, high * 0.3, 1e-6)
    previous_low, previous_high = previous_range
    if (
        previous_low <= low
        and high <= previous_high
        and previous_high - previous_low < 1.9 * spread
    ):
        return previous_range
    margin = spread * 0.15
    return max(0, low - margin), high + margin
