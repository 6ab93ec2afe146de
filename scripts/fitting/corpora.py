"""Reads the calibration corpora, whose trial speakers the network was not trained on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.channels import apply_random_channel
from training.corpora import RecordingSession, list_evaluation_readers, list_librispeech_sessions
from vqlive.audio.directories import list_audio_files
from vqlive.audio.files import read_audio
from vqlive.evaluation.conversation_simulation import normalize_level
from vqlive.units import Floats, to_samples

Channel = Callable[[Floats], Floats]
_ENROLLMENT_S = 18
_CROSS_SESSION_TEST_S = 12
_BACKGROUND_RECORDING_S = 10
_BACKGROUND_STRIDE = 8
# Every VCTK speaker's first sentences have the same text, so they are not used as test audio.
_VCTK_SKIPPED_SENTENCES = 30
_VCTK_MAX_ENROLLMENT_SENTENCES = 29


class RecordingPair(NamedTuple):
    """Separate recordings of one speaker."""

    enrollment: Floats
    test: Floats


class _LibriSpeechSplit(NamedTuple):
    training: list[RecordingSession]
    held_out: list[RecordingSession]


def read_normalized_excerpt(paths: list[Path], max_duration_s: float) -> Floats:
    """Concatenate as many of `paths` as `max_duration_s` needs, and normalize the level."""
    max_samples = to_samples(max_duration_s)
    recordings: list[Floats] = []
    for path in paths:
        if sum(map(len, recordings)) >= max_samples:
            break
        recordings.append(read_audio(path))
    return normalize_level(np.concatenate(recordings)[:max_samples])


@dataclass(frozen=True)
class CalibrationCorpora:
    speech_directory: Path
    conversations_directory: Path
    librispeech_directory: Path
    vctk_directory: Path

    @cached_property
    def training_noises(self) -> list[Floats]:
        return [
            read_audio(path) for path in list_audio_files(self.speech_directory / "noise/train")
        ]

    def read_train_and_test_noises(self) -> list[Floats]:
        return [read_audio(path) for path in list_audio_files(self.speech_directory / "noise")]

    def create_channel(self, rng: np.random.Generator) -> Channel:
        """Return a function that applies one fixed random room, noise and device."""
        seed = rng.integers(2**32)

        def apply_channel(samples: Floats) -> Floats:
            noises = [np.roll(noise, rng.integers(len(noise))) for noise in self.training_noises]
            return apply_random_channel(np.random.default_rng(seed), samples, noises)

        return apply_channel

    def read_background_speech(self) -> Iterator[Floats]:
        """Yield an excerpt from each of a subset of the network's training sessions."""
        directories = sorted((self.speech_directory / "background").iterdir())
        paths_by_session = [list_audio_files(directory) for directory in directories]
        paths_by_session += [session.paths for session in self._librispeech_split.training[::2]]
        for paths in paths_by_session[::_BACKGROUND_STRIDE]:
            yield read_normalized_excerpt(paths, _BACKGROUND_RECORDING_S)

    def read_single_speaker_recordings(self) -> Iterator[Floats]:
        """Yield the first `_ENROLLMENT_S` of each of the tuning speakers' recording sessions."""
        for pattern in ("one-mic/*", "known/*/*", "strangers/*/*"):
            for directory in sorted(self.speech_directory.glob(pattern)):
                yield read_normalized_excerpt(list_audio_files(directory), _ENROLLMENT_S)

    def read_cross_session_pairs(self, reader_count: int) -> dict[str, RecordingPair]:
        """Return two chapters each of the held-out LibriSpeech readers with the most speech."""
        chapters = defaultdict(list)
        for session in self._librispeech_split.held_out:
            chapters[session.speaker].append(session.paths)
        for paths_by_chapter in chapters.values():
            paths_by_chapter.sort(key=len, reverse=True)
        readers = sorted(chapters, key=lambda reader: -len(chapters[reader][0]))[:reader_count]
        return {
            reader: RecordingPair(
                read_normalized_excerpt(chapters[reader][0], _ENROLLMENT_S),
                read_normalized_excerpt(chapters[reader][1], _CROSS_SESSION_TEST_S),
            )
            for reader in readers
        }

    def read_vctk_pairs(self, test_duration_s: float) -> dict[str, RecordingPair]:
        """Return each speaker's last sentences to enroll, and earlier ones to test.

        All were recorded with one microphone.
        """
        sentences = defaultdict(list)
        for path in list_audio_files(self.vctk_directory):
            sentences[path.stem.partition("_")[0]].append(path)
        return {
            speaker: RecordingPair(
                read_normalized_excerpt(
                    paths[::-1][:_VCTK_MAX_ENROLLMENT_SENTENCES], _ENROLLMENT_S
                ),
                read_normalized_excerpt(paths[_VCTK_SKIPPED_SENTENCES:], test_duration_s),
            )
            for speaker, paths in sentences.items()
        }

    @cached_property
    def _librispeech_split(self) -> _LibriSpeechSplit:
        excluded_readers = list_evaluation_readers(self.speech_directory)
        sessions = list_librispeech_sessions(self.librispeech_directory, excluded_readers)
        return _LibriSpeechSplit(*sessions)
