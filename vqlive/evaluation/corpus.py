"""Reads a speaker corpus, and splits it so that enrollment and test share no audio.

docs/lab.md lists the supported directory layouts.
"""

import hashlib
import sys
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vqlive.audio.buffers import BufferSlice, SpooledBuffer
from vqlive.audio.directories import group_files_by_speaker, list_audio_files
from vqlive.audio.files import read_blocks
from vqlive.errors import AudioError, CorpusError
from vqlive.evaluation.parallel import map_with_progress
from vqlive.units import NO_SAMPLES, RATE_HZ, Floats, to_samples

# The test sets. These strings are the values of the JSON key `test`.
SAME_SESSION = "same day"
OTHER_SESSION = "other day"
TEST_DIRECTORY = "test folder"

_DEFAULT_ENROLLMENT_S = 25.0
_SAME_SESSION_TEST_S = 23.0
_MAX_UNENROLLED_SPEAKER_S = 24.0
_MAX_FILE_S = 600.0
_MAX_SESSIONS = 2

# A corpus is spooled to disk, so that its size does not affect memory use.
StoredSamples = Floats | BufferSlice


class FileExcerpt(NamedTuple):
    """All or part of a file's audio."""

    path: Path
    samples: StoredSamples


@dataclass(frozen=True, eq=False)
class Clip:
    """One speaker's test audio: file excerpts that are processed as one continuous recording."""

    speaker: str
    excerpts: list[FileExcerpt]

    @property
    def sample_count(self) -> int:
        return _count_samples(self.excerpts)

    def read_samples(self) -> Floats:
        return _concatenate_excerpts(self.excerpts)


@dataclass(eq=False)
class Fold:
    """One division of a corpus into enrollment audio and test audio."""

    enrollments: dict[str, list[StoredSamples]] = field(default_factory=dict)  # by speaker
    test_clips: dict[str, list[Clip]] = field(default_factory=dict)  # by test set


@dataclass(eq=False)
class Corpus:
    """Every fold enrolls the same speakers. `skip_messages` say what was excluded, and why."""

    split_description: str
    folds: list[Fold]
    skip_messages: list[str]

    @property
    def speaker_names(self) -> list[str]:
        return sorted(self.folds[0].enrollments)

    @property
    def test_sets(self) -> list[str]:
        """The test sets that have clips, with the hardest last."""
        return [
            test_set
            for test_set in (SAME_SESSION, OTHER_SESSION, TEST_DIRECTORY)
            if any(fold.test_clips.get(test_set) for fold in self.folds)
        ]

    def add_skip_message(self, message: str) -> None:
        if message not in self.skip_messages:
            self.skip_messages.append(message)

    def remove_speaker(self, speaker: str, reason: str) -> None:
        self.add_skip_message(f"speaker {speaker}: {reason}")
        for fold in self.folds:
            fold.enrollments.pop(speaker, None)
            for clips in fold.test_clips.values():
                clips[:] = [clip for clip in clips if clip.speaker != speaker]

    def validate(self) -> None:
        """Raise `CorpusError` unless there are at least two speakers and some test audio."""
        speaker_count = len(self.speaker_names)
        cause = f" ({self.skip_messages[0]})" if self.skip_messages else ""
        if speaker_count < 2:
            raise CorpusError(
                f"the corpus needs at least 2 speakers, but has {speaker_count}{cause}"
            )
        if not self.test_sets:
            raise CorpusError(f"the corpus has no test audio{cause}")


def read_corpus(directory: Path, max_enrollment_s: float | None = None) -> Corpus:
    """Read and split the corpus in `directory`, or in its subdirectory `known`.

    `max_enrollment_s` limits each speaker's enrollment audio. The default is 25 s, or no limit if
    the corpus has `train` and `test` subdirectories.

    Raises:
        CorpusError: If `directory` does not exist, or the corpus fails `Corpus.validate`.
    """
    if not directory.is_dir():
        raise CorpusError(f"{directory}: no such directory")
    subdirectories = {path.name.lower(): path for path in directory.iterdir() if path.is_dir()}
    if "known" in subdirectories:
        return read_corpus(subdirectories["known"], max_enrollment_s)
    if "train" in subdirectories and "test" in subdirectories:
        corpus = _read_train_test_corpus(
            subdirectories["train"], subdirectories["test"], max_enrollment_s
        )
    else:
        corpus = _read_session_corpus(directory, max_enrollment_s or _DEFAULT_ENROLLMENT_S)
    corpus.validate()
    return corpus


def read_unenrolled_clips(directory: Path, skip_messages: list[str]) -> list[Clip]:
    """Return a clip for each speaker in `directory`, and append to `skip_messages`."""
    buffer = SpooledBuffer()
    clips = []
    for speaker, paths in group_files_by_speaker(directory, skip_messages.append).items():
        reader = _SpeakerReader(buffer, skip_messages)
        clips.append(Clip(speaker, reader.read_files(paths, _MAX_UNENROLLED_SPEAKER_S)))
    return clips


def get_duration_s(samples: StoredSamples) -> float:
    return len(samples) / RATE_HZ


class _SpeakerReader:
    """Reads one speaker's files into `buffer`. Skips unreadable files and duplicated audio."""

    def __init__(self, buffer: SpooledBuffer, skip_messages: list[str]) -> None:
        self._buffer = buffer
        self._skip_messages = skip_messages
        self._paths_by_digest: dict[bytes, Path] = {}

    def read_files(self, paths: Iterable[Path], max_total_s: float | None) -> list[FileExcerpt]:
        excerpts = []
        remaining_samples = to_samples(max_total_s) if max_total_s else sys.maxsize
        for path in paths:
            if remaining_samples <= 0:
                break
            try:
                samples = _read_file_start(path, max(_MAX_FILE_S, max_total_s or 0))
            except AudioError as error:
                self._skip_messages.append(str(error))
                continue
            digest = hashlib.sha256(samples.tobytes()).digest()
            original_path = self._paths_by_digest.setdefault(digest, path)
            if original_path != path:
                self._skip_messages.append(f"{path}: the same audio as {original_path}")
                continue
            excerpts.append(FileExcerpt(path, self._buffer.write(samples[:remaining_samples])))
            remaining_samples -= len(samples)
        return excerpts


def _read_file_start(path: Path, max_duration_s: float) -> Floats:
    max_samples = to_samples(max_duration_s)
    blocks = []
    sample_count = 0
    with closing(read_blocks(path)) as stream:
        for block in stream:
            blocks.append(block)
            sample_count += len(block)
            if sample_count >= max_samples:
                break
    return np.concatenate(blocks)[:max_samples]


def _read_train_test_corpus(
    train_directory: Path, test_directory: Path, max_enrollment_s: float | None
) -> Corpus:
    """Return one fold, with the corpus's own split. Each test file is a clip."""
    train_paths = _group_paths_by_prefix(train_directory)
    test_paths = _group_paths_by_prefix(test_directory)
    skip_messages = [
        f"speaker {speaker}: not in {train_directory}"
        for speaker in test_paths
        if speaker not in train_paths
    ]
    buffer = SpooledBuffer()

    def read_speaker(speaker: str) -> tuple[list[FileExcerpt], list[FileExcerpt]]:
        reader = _SpeakerReader(buffer, skip_messages)
        train_excerpts = reader.read_files(train_paths[speaker], max_enrollment_s)
        return train_excerpts, reader.read_files(test_paths.get(speaker, []), None)

    speakers = list(train_paths)
    speaker_audio = map_with_progress(read_speaker, speakers, "reading")
    fold = Fold(test_clips={TEST_DIRECTORY: []})
    for speaker, (train_excerpts, test_excerpts) in zip(speakers, speaker_audio, strict=True):
        fold.enrollments[speaker] = [excerpt.samples for excerpt in train_excerpts]
        fold.test_clips[TEST_DIRECTORY] += [Clip(speaker, [excerpt]) for excerpt in test_excerpts]
    amount = f"the first {max_enrollment_s:g} s" if max_enrollment_s else "all"
    description = (
        f"Enrolled on {amount} of each speaker in {train_directory.name}/; "
        f"tested on {test_directory.name}/."
    )
    return Corpus(description, [fold], sorted(skip_messages))


def _group_paths_by_prefix(directory: Path) -> dict[str, list[Path]]:
    """Return the audio files by speaker, from paths like `SPEAKER/...` or `SPEAKER_....wav`."""
    paths_by_speaker: dict[str, list[Path]] = {}
    for path in list_audio_files(directory):
        parts = path.relative_to(directory).parts
        speaker = parts[0] if len(parts) > 1 else path.stem.split("_")[0]
        paths_by_speaker.setdefault(speaker, []).append(path)
    return paths_by_speaker


def _read_session_corpus(directory: Path, max_enrollment_s: float) -> Corpus:
    """Return a fold for each of up to two recording sessions, which enrolls on that session."""
    skip_messages: list[str] = []
    buffer = SpooledBuffer()
    paths_by_speaker = group_files_by_speaker(directory, skip_messages.append)
    max_session_s = max_enrollment_s + _SAME_SESSION_TEST_S

    def read_sessions(paths: list[Path]) -> list[list[FileExcerpt]]:
        reader = _SpeakerReader(buffer, skip_messages)
        sessions = [
            reader.read_files(session_paths, max_session_s)
            for session_paths in _select_sessions(paths)
        ]
        return [session for session in sessions if session]

    speaker_sessions = map_with_progress(read_sessions, list(paths_by_speaker.values()), "reading")
    fold_count = max(1, *map(len, speaker_sessions))
    folds = [Fold(test_clips={SAME_SESSION: [], OTHER_SESSION: []}) for _ in range(fold_count)]
    for speaker, sessions in zip(paths_by_speaker, speaker_sessions, strict=True):
        if not sessions:
            continue
        has_other_session = len(sessions) > 1
        for fold_index, fold in enumerate(folds):
            # A speaker with one session is enrolled in every fold, but tested only in the first.
            session = sessions[fold_index % len(sessions)]
            sample_count = _count_samples(session)
            available_samples = sample_count if has_other_session else sample_count // 2
            split_index = min(to_samples(max_enrollment_s), available_samples)
            fold.enrollments[speaker] = [buffer.write(_concatenate_excerpts(session)[:split_index])]
            if fold_index < len(sessions) and split_index < sample_count:
                remainder = _drop_leading_samples(session, split_index)
                fold.test_clips[SAME_SESSION].append(Clip(speaker, remainder))
            if has_other_session:
                fold.test_clips[OTHER_SESSION].append(Clip(speaker, sessions[1 - fold_index]))
    description = _describe_session_split(fold_count, max_enrollment_s, max_session_s)
    return Corpus(description, folds, sorted(skip_messages))


def _select_sessions(paths: list[Path]) -> list[list[Path]]:
    """Return the files of the two largest sessions, in name order. A session is a directory.

    Size is the criterion because many of VoxCeleb's sessions last only seconds.
    """
    sessions: dict[Path, list[Path]] = {}
    for path in paths:
        sessions.setdefault(path.parent, []).append(path)

    def get_size_bytes(directory: Path) -> int:
        return sum(path.stat().st_size for path in sessions[directory] if path.exists())

    largest_directories = sorted(sessions, key=get_size_bytes, reverse=True)[:_MAX_SESSIONS]
    return [sessions[directory] for directory in sorted(largest_directories)]


def _describe_session_split(fold_count: int, max_enrollment_s: float, max_session_s: float) -> str:
    definition = f"A sitting is a folder's files in name order, cut at {max_session_s:g} s."
    if fold_count > 1:
        return (
            f"{definition} Enrolled on the first {max_enrollment_s:g} s of one sitting; tested on "
            "its rest (same day) and on another sitting (other day); then the two swapped."
        )
    return (
        f"{definition} Enrolled on its first {max_enrollment_s:g} s, or half if that is less; "
        "tested on the rest."
    )


def _count_samples(excerpts: list[FileExcerpt]) -> int:
    return sum(len(excerpt.samples) for excerpt in excerpts)


def _concatenate_excerpts(excerpts: list[FileExcerpt]) -> Floats:
    return np.concatenate([NO_SAMPLES, *(excerpt.samples for excerpt in excerpts)])


def _drop_leading_samples(excerpts: list[FileExcerpt], sample_count: int) -> list[FileExcerpt]:
    remainder = []
    start_index = sample_count  # relative to the current excerpt
    for path, samples in excerpts:
        if start_index < len(samples):
            remainder.append(FileExcerpt(path, samples[max(0, start_index) :]))
        start_index -= len(samples)
    return remainder
