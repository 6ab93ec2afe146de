"""Formatting of live updates as JSON lines or CSV rows."""

from collections.abc import Iterable, Iterator, Sequence

from vqlive.formats.text import format_csv_line, format_json_line
from vqlive.results import Result, State

UPDATE_FORMATS = ("json", "csv")
_SCORE_DECIMALS = 5
_TIME_DECIMALS = 3


class ChangeFilter:
    """A predicate that is true for an update whose `state` or `voice` differs from the previous."""

    def __init__(self) -> None:
        self._previous_key: tuple[State, str | None] | None = None

    def __call__(self, update: Result) -> bool:
        key = (update.state, update.voice)
        has_changed = key != self._previous_key
        self._previous_key = key
        return has_changed


def serialize_result(result: Result) -> dict[str, object]:
    """Return the JSON fields that a live update and a whole recording's result have in common."""
    fields: dict[str, object] = {
        "state": result.state,
        "speaker": result.speaker,
        "best": result.best,
        "scores": {name: round(score, _SCORE_DECIMALS) for name, score in result.scores.items()},
        "sureness": round(result.sureness, _SCORE_DECIMALS),
    }
    if result.note:
        fields["note"] = result.note
    return fields


def format_update_json(update: Result) -> str:
    return format_json_line(
        {
            "time": round(update.time_s, _TIME_DECIMALS),
            **serialize_result(update),
            "voice": update.voice,
            "overlap": update.overlap,
        }
    )


def format_updates(
    updates: Iterable[Result], output_format: str, names: Sequence[str]
) -> Iterator[str]:
    """Lazily yield a line for each update, in one of `UPDATE_FORMATS`.

    CSV starts with a header, and has a score column for each of `names`, in sorted order.
    """
    if output_format == "json":
        yield from map(format_update_json, updates)
        return
    sorted_names = sorted(names)
    yield format_csv_line(["time", "state", "speaker", "best", *sorted_names])
    for update in updates:
        time_s = round(update.time_s, _TIME_DECIMALS)
        scores = (update.scores.get(name) for name in sorted_names)
        score_cells = (None if score is None else round(score, _SCORE_DECIMALS) for score in scores)
        yield format_csv_line([time_s, update.state, update.speaker, update.best, *score_cells])
