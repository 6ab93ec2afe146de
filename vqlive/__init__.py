"""Live speaker identification with cepstra and vector-quantization codebooks.

Start with `Database`. It enrolls speakers from recordings, and then recognizes them:

    import vqlive

    database = vqlive.Database("speakers.db")
    database.enroll("Linda", "linda.wav")

    database.identify("clip.wav").speaker          # "Linda", or None
    database.verify("Linda", "clip.wav").accepted  # True or False
    for turn in database.turns("meeting.m4a"):     # who speaks when
        print(turn.start_s, turn.end_s, turn.voice)
    for update in database.listen(seconds=10):     # the microphone, ten times per second
        print(update.time_s, update.voice)

Audio is a path to any file that FFmpeg decodes, a mono NumPy array, or an iterator of such
arrays. A `Preset` selects the features and models, and a `Tuning` sets how scores become
decisions. Every error is a `VqliveError`, and every warning is a `VqliveWarning`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vqlive.audio.devices import Device, input_devices
    from vqlive.audio.files import AudioFile, read_audio
    from vqlive.config import Classic, Preset, Tuning
    from vqlive.database import Database
    from vqlive.diarization.metrics import Rates
    from vqlive.diarization.recognizer import Recognizer
    from vqlive.diarization.score_reports import ScoreReport, score_turns
    from vqlive.enrollment.enroller import Enrolment
    from vqlive.errors import (
        AudioError,
        AudioWarning,
        CorpusError,
        DeviceError,
        DeviceWarning,
        LabelsError,
        LabelsWarning,
        ModelError,
        ModelWarning,
        NameClashError,
        SettingsError,
        SpeakerError,
        SpeakerWarning,
        StoreError,
        TakeError,
        VqliveError,
        VqliveWarning,
        WordsError,
    )
    from vqlive.extraction import extract_features
    from vqlive.formats.cues import Cue
    from vqlive.models.download import download_encoder, remove_encoder, use_encoder
    from vqlive.results import Result, Turn, Verdict, turns
    from vqlive.storage.transaction import Speaker, Take
    from vqlive.verification.challenge import Challenge

__version__ = "0.2.0"

# A literal list, because type checkers cannot evaluate one that is derived from the table below.
__all__ = [
    "AudioError", "AudioFile", "AudioWarning", "Challenge", "Classic", "CorpusError", "Cue",
    "Database", "Device", "DeviceError", "DeviceWarning", "Enrolment", "LabelsError",
    "LabelsWarning", "ModelError", "ModelWarning", "NameClashError", "Preset", "Rates",
    "Recognizer", "Result", "ScoreReport", "SettingsError", "Speaker", "SpeakerError",
    "SpeakerWarning", "StoreError", "Take", "TakeError", "Tuning", "Turn", "Verdict",
    "VqliveError", "VqliveWarning", "WordsError", "download_encoder", "extract_features",
    "input_devices", "read_audio", "remove_encoder", "score_turns", "turns", "use_encoder",
]  # fmt: skip

# The module that defines each export. It mirrors the imports under TYPE_CHECKING.
_MODULE_BY_EXPORT = {
    "Device": "vqlive.audio.devices",
    "input_devices": "vqlive.audio.devices",
    "AudioFile": "vqlive.audio.files",
    "read_audio": "vqlive.audio.files",
    "Classic": "vqlive.config",
    "Preset": "vqlive.config",
    "Tuning": "vqlive.config",
    "Database": "vqlive.database",
    "Rates": "vqlive.diarization.metrics",
    "Recognizer": "vqlive.diarization.recognizer",
    "ScoreReport": "vqlive.diarization.score_reports",
    "score_turns": "vqlive.diarization.score_reports",
    "Enrolment": "vqlive.enrollment.enroller",
    "AudioError": "vqlive.errors",
    "AudioWarning": "vqlive.errors",
    "CorpusError": "vqlive.errors",
    "DeviceError": "vqlive.errors",
    "DeviceWarning": "vqlive.errors",
    "LabelsError": "vqlive.errors",
    "LabelsWarning": "vqlive.errors",
    "ModelError": "vqlive.errors",
    "ModelWarning": "vqlive.errors",
    "NameClashError": "vqlive.errors",
    "SettingsError": "vqlive.errors",
    "SpeakerError": "vqlive.errors",
    "SpeakerWarning": "vqlive.errors",
    "StoreError": "vqlive.errors",
    "TakeError": "vqlive.errors",
    "VqliveError": "vqlive.errors",
    "VqliveWarning": "vqlive.errors",
    "WordsError": "vqlive.errors",
    "extract_features": "vqlive.extraction",
    "Cue": "vqlive.formats.cues",
    "download_encoder": "vqlive.models.download",
    "remove_encoder": "vqlive.models.download",
    "use_encoder": "vqlive.models.download",
    "Result": "vqlive.results",
    "Turn": "vqlive.results",
    "Verdict": "vqlive.results",
    "turns": "vqlive.results",
    "Speaker": "vqlive.storage.transaction",
    "Take": "vqlive.storage.transaction",
    "Challenge": "vqlive.verification.challenge",
}


def __getattr__(name: str) -> object:
    """Import an exported name on first use, so that `vqlive --help` starts quickly."""
    if name not in _MODULE_BY_EXPORT:
        raise AttributeError(f"module 'vqlive' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_EXPORT[name]), name)


def __dir__() -> list[str]:
    """Return the names that `help(vqlive)` lists."""
    return [*__all__, "__version__"]
