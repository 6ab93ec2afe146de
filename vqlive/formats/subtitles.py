"""Formatting of turns, or of a transcript's cues with their speakers, as SRT or WebVTT."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

from vqlive.formats.cues import Cue
from vqlive.names import escape_control_characters, escape_reserved_name
from vqlive.results import Turn

SUBTITLE_FORMATS = ("srt", "vtt")

# SRT has no escape sequences, so an invisible word joiner is inserted wherever markup could start.
_SRT_MARKUP_PATTERN = re.compile(r"(?<=[<{\\])|(?<=&)(?=#|\w\w)|(?<=--)(?=>)")
_WORD_JOINER = "\u2060"
_UNENROLLED_CUE_PATTERN = re.compile(r"Guest \d+|Unknown")
_TERMINAL_CODE_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

_Escape = Callable[[str], str]


def format_subtitles(turns: Iterable[Turn], output_format: str) -> Iterator[str]:
    """Yield the header and the cues of "srt" or "vtt". Each must be followed by a newline."""
    if output_format == "srt":
        for number, turn in enumerate(turns, 1):
            text = _format_cue_body(turn, partial(_SRT_MARKUP_PATTERN.sub, _WORD_JOINER))
            yield f"{number}\n{_format_cue_timing(turn, ',')}\n{text}\n"
        return
    yield "WEBVTT\n"
    for turn in turns:
        text = _format_cue_body(turn, partial(html.escape, quote=False))
        yield f"{_format_cue_timing(turn, '.')}\n{text}\n"


def _format_cue_body(turn: Turn, escape: _Escape) -> str:
    """Return the name, and for a `Cue` its text. Players hide WebVTT's voice tags."""
    name = _format_name(turn)
    if not isinstance(turn, Cue):
        return escape(name)
    text = _TERMINAL_CODE_PATTERN.sub(
        lambda match: escape_control_characters(match[0]), _format_styled_text(turn, escape)
    )
    text = re.sub(r"\n\s*\n", "\n", text)  # a blank line would end the cue
    if not turn.voice or turn.text.startswith(f"{name}: "):
        return text
    return f"{escape(name)}: {text}"


def _format_styled_text(cue: Cue, escape: _Escape) -> str:
    offsets = {0, len(cue.text), *(offset for style in cue.styles for offset in style[:2])}
    runs = []
    for start, stop in pairwise(sorted(offsets)):
        run = escape(cue.text[start:stop])
        for style in cue.styles:
            if style.start <= start < style.stop:
                run = f"<{style.tag}>{run}</{style.tag}>"
        runs.append(run)
    return "".join(runs)


def _format_name(turn: Turn) -> str:
    """Return the name, "Guest N" or "Unknown". A name that resembles those is escaped.

    Subtitle readers would discard the angle brackets of `format_speaker_label` as markup.
    """
    if not turn.speaker:
        return f"Guest {turn.guest}" if turn.guest else "Unknown"
    if _UNENROLLED_CUE_PATTERN.fullmatch(turn.speaker):
        return f"{turn.speaker}_"
    return escape_reserved_name(turn.speaker)


def _format_cue_timing(turn: Turn, decimal_separator: str) -> str:
    start = _format_timestamp(turn.start_s, decimal_separator)
    end = _format_timestamp(turn.end_s, decimal_separator)
    return f"{start} --> {end}"


def _format_timestamp(time_s: float, decimal_separator: str) -> str:
    total_seconds, milliseconds = divmod(round(1000 * time_s), 1000)
    total_minutes, seconds = divmod(total_seconds, 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}{decimal_separator}{milliseconds:03}"
