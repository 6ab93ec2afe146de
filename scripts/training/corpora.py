"""Readers for the training corpora in their published layouts, with frame-level labels."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation

from vqlive.audio.directories import list_audio_files
from vqlive.audio.files import read_audio
from vqlive.features.bands import HOP_SAMPLES
from vqlive.formats.references import read_reference
from vqlive.results import Turn
from vqlive.units import RATE_HZ, Flags, Floats, compute_rms

# A frame's label is a speaker index, or one of these.
NO_SPEAKER = -1
OVERLAP = -2
FRAME_RATE_HZ = RATE_HZ / HOP_SAMPLES
SPEECH_RMS = 0.03

# These occur in the development and test conversations.
EXCLUDED_AMI_SERIES = ("ES2002", "ES2006", "ES2010", "ES2016", "IS1002", "IS1004")
EXCLUDED_AMI_SPEAKER = "MIO022"
HELD_OUT_READER_COUNT = 300
AUDIOMNIST_REPETITION_COUNT = 6
_MAX_INTRA_SPEECH_GAP_FRAMES = 16
_MAX_PAUSE_FRAMES = 48


@dataclass(frozen=True)
class RecordingSession:
    """The audio files of one session: one speaker's, or a meeting with its reference turns."""

    corpus: str
    paths: list[Path]
    speaker: str = ""
    turns: Sequence[Turn] = ()

    @property
    def speakers(self) -> list[str]:
        return sorted({turn.speaker for turn in self.turns}) or [self.speaker]


def list_evaluation_readers(speech_directory: Path) -> set[str]:
    """Return the LibriSpeech readers that are reserved for tuning and reporting."""
    groups = ("known", "strangers")
    return {entry.name for group in groups for entry in speech_directory.glob(f"**/{group}/*")}


def list_librispeech_sessions(
    directory: Path, excluded_readers: set[str]
) -> tuple[list[RecordingSession], list[RecordingSession]]:
    """Return the training sessions, and those held out for calibration.

    Files are named READER-CHAPTER-UTTERANCE, at any depth. A chapter is a session. Every held-out
    reader has two or more.
    """
    paths_by_reader_and_chapter = defaultdict(lambda: defaultdict(list))
    for path in list_audio_files(directory):
        reader, chapter, _ = path.stem.split("-")
        if reader not in excluded_readers:
            paths_by_reader_and_chapter[reader][chapter].append(path)
    candidates = sorted(
        reader for reader, chapters in paths_by_reader_and_chapter.items() if len(chapters) > 1
    )
    held_out_readers = set(np.random.default_rng(0).permutation(candidates)[:HELD_OUT_READER_COUNT])
    training_sessions = []
    held_out_sessions = []
    for reader, paths_by_chapter in sorted(paths_by_reader_and_chapter.items()):
        sessions = held_out_sessions if reader in held_out_readers else training_sessions
        for _, paths in sorted(paths_by_chapter.items()):
            sessions.append(RecordingSession("librispeech", paths, f"librispeech-{reader}"))
    return training_sessions, held_out_sessions


def list_ami_sessions(audio_directory: Path, rttm_directory: Path) -> list[RecordingSession]:
    """Pair each MEETING.Array1-01.* under `audio_directory` with MEETING.rttm, if that exists."""
    sessions = []
    for path in sorted(audio_directory.rglob("*.Array1-01.*")):
        meeting = path.name.partition(".")[0]
        rttm_path = rttm_directory / f"{meeting}.rttm"
        if rttm_path.exists() and not meeting.startswith(EXCLUDED_AMI_SERIES):
            sessions.append(RecordingSession("ami", [path], turns=read_reference(rttm_path).turns))
    return [session for session in sessions if EXCLUDED_AMI_SPEAKER not in session.speakers]


def list_audiomnist_sessions(directory: Path) -> list[RecordingSession]:
    """List the odd-numbered speakers. The others are reserved for prompted verification."""
    sessions = []
    for number in range(1, 61, 2):
        paths = [
            directory / f"{number:02}" / f"{digit}_{number:02}_{repetition}.wav"
            for repetition in range(AUDIOMNIST_REPETITION_COUNT)
            for digit in range(10)
        ]
        sessions.append(RecordingSession("audiomnist", paths, f"audiomnist-{number}"))
    return sessions


def list_background_sessions(directory: Path) -> list[RecordingSession]:
    """List the subdirectories CORPUS-SPEAKER, each of which contains one session."""
    return [
        RecordingSession(entry.name.partition("-")[0], list_audio_files(entry), entry.name)
        for entry in sorted(directory.iterdir())
    ]


def list_esc10_files(directory: Path) -> list[Path]:
    """List the ESC-10 subset of ESC-50. The other clips have a non-commercial license."""
    with (directory / "meta" / "esc50.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["esc10"] == "True"]
    return [directory / "audio" / row["filename"] for row in rows]


def rasterize_turns(turns: Sequence[Turn], frame_count: int, rate_hz: float) -> np.ndarray:
    """Return each frame's index in the sorted speakers, or `NO_SPEAKER` or `OVERLAP`."""
    speakers = sorted({turn.speaker for turn in turns})
    activity = np.zeros((frame_count, len(speakers)), bool)
    for turn in turns:
        frames = slice(round(turn.start_s * rate_hz), round(turn.end_s * rate_hz))
        activity[frames, speakers.index(turn.speaker)] = True
    speaker_counts = activity.sum(axis=1)
    return np.select(
        [speaker_counts == 0, speaker_counts > 1], [NO_SPEAKER, OVERLAP], activity.argmax(axis=1)
    )


def _split_frames(samples: Floats) -> Floats:
    return samples[: len(samples) - len(samples) % HOP_SAMPLES].reshape(-1, HOP_SAMPLES)


def _detect_speech_by_level(frames: Floats) -> Flags:
    """Label clean speech. Short gaps count as speech, as they do in word-level references."""
    levels = np.sqrt(np.convolve(frames.var(axis=1), np.ones(3) / 3, "same"))
    noise_level, speech_level = np.percentile(levels, [5, 95])
    threshold = np.clip(3 * noise_level, speech_level * 10 ** (-30 / 20), speech_level * 0.18)
    is_loud = levels > threshold
    is_speech = is_loud | binary_closing(is_loud, np.ones(_MAX_INTRA_SPEECH_GAP_FRAMES))
    return binary_dilation(is_speech, np.ones(3))


def load_session(session: RecordingSession) -> tuple[Floats, np.ndarray]:
    """Return frames of shape (frame_count, HOP_SAMPLES), and labels that index `session.speakers`.

    Speech is scaled to `SPEECH_RMS`. Long pauses are shortened, except in meetings.
    """
    frames = _split_frames(np.concatenate([read_audio(path) for path in session.paths]))
    if session.turns:
        labels = rasterize_turns(session.turns, len(frames), FRAME_RATE_HZ)
    else:
        is_speech = _detect_speech_by_level(frames)
        is_retained = binary_dilation(is_speech, np.ones(_MAX_PAUSE_FRAMES))
        frames = frames[is_retained]
        labels = np.where(is_speech[is_retained], 0, NO_SPEAKER)
    return frames * np.float32(SPEECH_RMS / compute_rms(frames[labels != NO_SPEAKER])), labels
