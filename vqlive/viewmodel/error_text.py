"""Describes a replay's errors against its reference."""

from vqlive.diarization.labels import Identity
from vqlive.diarization.metrics import ErrorKind, ErrorSegment
from vqlive.formats.text import format_time
from vqlive.units import UPDATE_S
from vqlive.viewmodel.label_history import format_identity, format_label
from vqlive.viewmodel.timeline import TimelineModel
from vqlive.viewmodel.tracks import OFFLINE_TRACK, REFERENCE_TRACK

ERROR_TITLES: dict[ErrorKind, str] = {
    "missed": "Missed speech",
    "overlap": "Missed overlap",
    "false_alarm": "False alarm",
    "confusion": "Confusion",
}

_MAX_SCORE_COUNT = 6


def describe_rates(timeline: TimelineModel) -> str:
    """Return the offline track's rates, which must exist, and those of a compared preset."""
    rates = timeline.reference_score.rates
    assert rates
    sentences = [
        f"Diarization error {rates.diarization_error:.1%}: missed {rates.missed:.1%}, "
        f"false alarm {rates.false_alarm:.1%}, confusion {rates.confusion:.1%}.",
        f"Identification error {rates.identification_error:.1%}.",
    ]
    sentences += [
        f"With {title}: {score.rates.diarization_error:.1%} and "
        f"{score.rates.identification_error:.1%}."
        for title, score in timeline.scores.items()
        if title != OFFLINE_TRACK and score.rates
    ]
    if timeline.reference_score.errors:
        sentences.append("Press X for the next error.")
    return " ".join(sentences)


def describe_error(timeline: TimelineModel, error: ErrorSegment) -> list[str]:
    """Return sentences with the error's kind, its speakers, and the scores at its middle."""
    middle_s = (error.start_s + error.end_s) / 2

    def list_speakers(track_title: str) -> str:
        titles = [
            format_identity(Identity.from_turn(turn))
            for turn in timeline.tracks[track_title].get_turns()
            if turn.start_s <= middle_s < turn.end_s
        ]
        return " and ".join(titles) or "nobody"

    scores = list_scores(timeline, middle_s)
    formatted_scores = ", ".join(f"{name} {score:.2f}" for name, score in scores)
    return [
        f"{ERROR_TITLES[error.kind]} at {format_time(error.start_s)}, "
        f"for {error.end_s - error.start_s:.1f} s.",
        f"The reference has {list_speakers(REFERENCE_TRACK)}, "
        f"and vqlive has {list_speakers(OFFLINE_TRACK)}.",
        f"Scores: {formatted_scores}." if scores else "No speech was scored there.",
    ]


def list_scores(timeline: TimelineModel, time_s: float) -> list[tuple[str, float]]:
    """Return the best scores at `time_s` with their speakers' titles, and then the threshold."""
    history = timeline.transport.history
    chunk_index = max(0, round(time_s / UPDATE_S) - 1)
    result = history.get_result(chunk_index)
    scores = list(result.scores.items())[:_MAX_SCORE_COUNT]
    if scores:
        return [*scores, ("threshold", result.threshold)] if result.threshold else scores
    guest_scores = sorted(
        history.get_guest_scores_at(chunk_index).items(), key=lambda item: item[1]
    )
    return [(format_label(label, history.speaker_index), score) for label, score in guest_scores]
