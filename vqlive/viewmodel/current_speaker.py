"""Who is on the banner, which changes less often than the updates behind it."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vqlive.diarization.labels import SILENCE, UNKNOWN, Label
from vqlive.scoring.calibration import convert_to_llr
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_history import LabelRun, TalkTime

_MAX_SHORTFALL_LLR = 2.0  # below the threshold, for a name to be suggested
_MIN_RECOGNIZED_S = 3.0
# Overlap is shown if the speaker on the banner has had this many chunks of it, within the window.
_MIN_OVERLAP_CHUNKS = 3
_OVERLAP_WINDOW_CHUNKS = 10
_BANNER_LOOKBACK_CHUNKS = 3000
_SURENESS_CHUNKS = 30
_MAX_PAUSE_CHUNKS = 11  # during which the current speaker still counts as speaking
_MAX_INTERRUPTION_CHUNKS = 3
# Hysteresis: how long a label must last before it replaces another on the banner.
_MIN_NAME_CHUNKS = 2
_MIN_UNNAMED_CHUNKS = 8
_MIN_NAME_LOSS_CHUNKS = 25  # when a named cluster becomes unnamed within one turn


@dataclass(frozen=True)
class CurrentSpeaker:
    """The most recent speaker, who stays on the banner through pauses.

    Attributes:
        is_confirmed: Whether the user has given or confirmed the label.
        second_label: Somebody who speaks at the same time, which may be `UNKNOWN`.
    """

    label: Label = SILENCE
    last_chunk_index: int = -1
    is_speaking: bool = False
    sureness: float = 0.0
    is_confirmed: bool = False
    second_label: Label | None = None

    @classmethod
    def from_history(cls, history: History, chunk_index: int) -> "CurrentSpeaker":
        stop_index = chunk_index + 1
        runs = history.labels.get_runs(max(0, stop_index - _BANNER_LOOKBACK_CHUNKS), stop_index)
        last_run = _find_last_stable_run(history, runs)
        if last_run is None:
            return cls()

        interruption_chunks = sum(
            run.stop - run.start
            for run in runs
            if run.start >= last_run.stop and run.label != SILENCE
        )
        is_speaking = (
            stop_index - last_run.stop <= _MAX_PAUSE_CHUNKS
            and interruption_chunks <= _MAX_INTERRUPTION_CHUNKS
        )
        own_runs = [
            run for run in runs if run.label == last_run.label and run.stop <= last_run.stop
        ]
        own_indices = np.concatenate(
            [np.arange(run.start, run.stop) for run in own_runs[-_SURENESS_CHUNKS:]]
        )
        sureness = np.median(np.nan_to_num(history.get_sureness(own_indices[-_SURENESS_CHUNKS:])))
        last_index = last_run.stop - 1
        label = _match_annotated_guest(history, last_run)
        return cls(
            label,
            last_index,
            is_speaking,
            float(sureness),
            label in history.labels.label_map.confirmed_labels,
            _find_second_label(history, label, chunk_index),
        )


def _match_annotated_guest(history: History, run: LabelRun) -> Label:
    """Return the label of `run`, or for a guest, the guest that the annotation has there."""
    if run.label.is_named:
        return run.label
    annotated_labels = history.labels.get_annotated_labels(run.stop - 1)
    guests = [label for label in annotated_labels if label.guest and not label.is_named]
    return guests[-1] if guests and run.label not in guests else run.label


def suggest_name(
    history: History, current: CurrentSpeaker, talk_times: dict[Label, TalkTime]
) -> str | None:
    """Return the name that a guest has in the offline turns, or else one that nearly matches.

    A speaker who has been recognized elsewhere in the session is not suggested: a guest who nearly
    matches them is more often somebody else.
    """
    if current.label.is_named or not current.label.guest or current.is_confirmed:
        return None
    labels = history.labels
    annotated_labels = labels.get_annotated_labels(current.last_chunk_index)
    if len(annotated_labels) == 1 and annotated_labels[0].speaker_id:
        # The banner lags, so a guest's last chunks may lie in the next speaker's turn.
        cluster_id = labels.get_cluster_id(current.last_chunk_index)
        if labels.label_map.votes.winners.get(cluster_id) != annotated_labels[0]:
            return None
        return history.speaker_index.get_name(annotated_labels[0].speaker_id)
    result = history.get_result(current.last_chunk_index)
    if not (result.scores and result.threshold):
        return None
    name, score = next(iter(result.scores.items()))
    label = Label.from_identity(result.speaker_index.ids[result.speaker_index.names.index(name)])
    is_recognized = talk_times.get(label, TalkTime()).duration_s > _MIN_RECOGNIZED_S
    is_near = convert_to_llr(result.threshold) - convert_to_llr(score) < _MAX_SHORTFALL_LLR
    return name if is_near and not is_recognized else None


def _find_second_label(history: History, label: Label, chunk_index: int) -> Label | None:
    window = np.arange(chunk_index + 1 - _OVERLAP_WINDOW_CHUNKS, chunk_index + 1)
    annotated_labels = history.labels.get_annotated_labels(chunk_index)
    if len(annotated_labels) > 1 and label in annotated_labels:
        return next((other for other in annotated_labels if other != label), None)
    return (
        UNKNOWN if history.labels.get_overlap_flags(window).sum() >= _MIN_OVERLAP_CHUNKS else None
    )


def _find_last_stable_run(history: History, runs: list[LabelRun]) -> LabelRun | None:
    """Return the last run of the label that the banner shows after applying hysteresis."""
    silence_starts = [run.start for run in runs if run.label == SILENCE]
    attributed_runs = (run for run in runs if run.label.is_attributed)
    current: LabelRun | None = None
    for label, grouped_runs in groupby(attributed_runs, lambda run: run.label):
        group = list(grouped_runs)
        if current is None or label == current.label:
            min_chunk_count = 0
        elif label.is_named:
            min_chunk_count = _MIN_NAME_CHUNKS
        elif (
            current.label.speaker_id
            and not any(current.stop <= start < group[0].start for start in silence_starts)
            and not history.labels.are_in_different_clusters(current.stop - 1, group[0].start)
        ):
            min_chunk_count = _MIN_NAME_LOSS_CHUNKS
        else:
            min_chunk_count = _MIN_UNNAMED_CHUNKS
        if sum(run.stop - run.start for run in group) >= min_chunk_count:
            current = group[-1]
    return current
