"""Formatting of turns as RTTM, Audacity labels, subtitles, plain text or a summary table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from vqlive.formats.cues import Cue
from vqlive.formats.subtitles import format_subtitles
from vqlive.formats.text import format_json_line, format_table, format_time
from vqlive.names import (
    create_recording_id,
    create_rttm_names,
    escape_control_characters,
    escape_reserved_name,
)
from vqlive.results import TimeRange, Turn


@dataclass(frozen=True)
class SpeakerSummary:
    """All turns of one speaker in a recording. `label` is from `format_speaker_label`."""

    label: str
    turns: list[Turn]

    @property
    def talk_s(self) -> float:
        """The total duration of the turns."""
        return sum(turn.end_s - turn.start_s for turn in self.turns)


def summarize_turns(turns: Iterable[Turn]) -> list[SpeakerSummary]:
    """Group `turns` by speaker, in descending order of total duration."""
    turns_by_label: dict[str, list[Turn]] = {}
    for turn in turns:
        turns_by_label.setdefault(format_speaker_label(turn.speaker, turn.guest), []).append(turn)
    summaries = [SpeakerSummary(label, group) for label, group in turns_by_label.items()]
    return sorted(summaries, key=lambda summary: -summary.talk_s)


def format_speaker_label(speaker: str | None, guest: int | None) -> str:
    """Return the name, "<guest-N>" or "<unknown>". A name that resembles those is escaped."""
    if speaker:
        return escape_reserved_name(speaker)
    return f"<guest-{guest}>" if guest else "<unknown>"


def format_turns(
    turns: Iterable[Turn], output_format: str, names: Sequence[str], source_name: str
) -> Iterator[str]:
    """Yield the text of `turns`. Each item must be followed by a newline.

    Args:
        turns: Consumed lazily, except for the summary. Subtitles and plain text include the text
            of those that are a `Cue`.
        output_format: "rttm", "audacity", "srt", "vtt", "summary" or "text".
        names: The names of all speakers, for which RTTM needs distinct spellings without spaces.
        source_name: The audio's name, from which RTTM's recording id is derived.
    """
    match output_format:
        case "rttm":
            yield from _format_rttm_lines(turns, names, source_name)
        case "audacity":
            yield from map(_format_audacity_label, turns)
        case "srt" | "vtt":
            yield from format_subtitles(turns, output_format)
        case "summary":
            yield _format_summary_table(summarize_turns(turns))
        case _:
            yield from map(_format_text_line, turns)


def format_cue_json(cue: Cue) -> str:
    times = {"start": round(cue.start_s, 3), "end": round(cue.end_s, 3)}
    return format_json_line({**times, "speaker": cue.speaker, "voice": cue.voice, "text": cue.text})


def format_noscore_lines(unscored_ranges: Iterable[TimeRange], source_name: str) -> list[str]:
    """Return the RTTM lines that exclude `unscored_ranges` from scoring."""
    recording_id = create_recording_id(source_name)
    return [
        f"NOSCORE {recording_id} 1 {start_s:.3f} {end_s - start_s:.3f} <NA> <NA> <NA> <NA> <NA>"
        for start_s, end_s in unscored_ranges
    ]


def _format_rttm_lines(
    turns: Iterable[Turn], names: Sequence[str], source_name: str
) -> Iterator[str]:
    rttm_names = create_rttm_names(map(escape_reserved_name, names))
    recording_id = create_recording_id(source_name)
    for turn in turns:
        label = format_speaker_label(turn.speaker, turn.guest)
        timing = f"{turn.start_s:.3f} {turn.end_s - turn.start_s:.3f}"
        rttm_name = rttm_names.get(label, label)
        yield f"SPEAKER {recording_id} 1 {timing} <NA> <NA> {rttm_name} <NA> <NA>"


def _format_audacity_label(turn: Turn) -> str:
    label = format_speaker_label(turn.speaker, turn.guest)
    return f"{turn.start_s:.3f}\t{turn.end_s:.3f}\t{label}"


def _format_text_line(turn: Turn) -> str:
    text = format_speaker_label(turn.speaker, turn.guest)
    if isinstance(turn, Cue):
        words = escape_control_characters(" ".join(turn.text.split()))
        text = f"{text}: {words}" if turn.voice else words
    return f"{format_time(turn.start_s):>9} - {format_time(turn.end_s):<9} {text}"


def _format_summary_table(summaries: Sequence[SpeakerSummary]) -> str:
    total_s = sum(summary.talk_s for summary in summaries)
    rows = [
        [
            summary.label.replace("|", "\\|"),
            format_time(summary.talk_s),
            f"{summary.talk_s / total_s:.0%}",
            str(len(summary.turns)),
            format_time(max(turn.end_s - turn.start_s for turn in summary.turns)),
        ]
        for summary in summaries
    ]
    return format_table([["Voice", "Talk time", "Share", "Turns", "Longest"], *rows])
