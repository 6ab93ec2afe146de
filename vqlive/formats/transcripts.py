"""Reading of a transcript from SRT, WebVTT or Whisper's JSON."""

from dataclasses import dataclass
from pathlib import Path

from vqlive.errors import LabelsError
from vqlive.formats.cues import Cue
from vqlive.formats.subtitle_input import parse_subtitles
from vqlive.formats.text_input import read_text
from vqlive.formats.whisper_input import parse_whisper_json


@dataclass(frozen=True)
class Transcript:
    """The cues of one recording, sorted by start time. They have no speakers."""

    path: Path
    cues: tuple[Cue, ...]


def read_transcript(path: Path) -> Transcript:
    """Read a transcript, whose content decides its format.

    Raises:
        LabelsError: If the file cannot be read, is invalid, or has no cues.
    """
    text = read_text(path)
    is_json = text.lstrip().startswith(("{", "["))
    cues = parse_whisper_json(path, text) if is_json else parse_subtitles(path, text)
    nonempty_cues = sorted((cue for cue in cues if cue.text), key=lambda cue: cue.start_s)
    if not nonempty_cues:
        raise LabelsError(f"{path}: contains no timed text, as SRT, WebVTT or Whisper's JSON")
    return Transcript(path, tuple(nonempty_cues))
