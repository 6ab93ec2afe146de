"""The audio and databases that the benchmarks run on."""

import wave
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from vqlive import Database, Take
from vqlive.audio.directories import read_concatenated
from vqlive.audio.files import encode_flac
from vqlive.scoring.pipeline import load_pipeline
from vqlive.storage.store import Store
from vqlive.units import RATE_HZ, Floats, to_samples

ENROLLMENT_S = 25
_TURN_S = 6
_TURNS_PER_SPEAKER = 3
_MAX_LOOP_S = 600


def read_speech(directory: Path, max_duration_s: float) -> Floats:
    """Return the start of the concatenated audio files in `directory`."""
    return read_concatenated(directory)[: to_samples(max_duration_s)]


def write_flac(path: Path, samples: Floats) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_flac(samples))


@dataclass
class BenchmarkInputs:
    """Creates inputs from speech that no model was trained on.

    WAV files and databases are cached in `work_directory`.
    """

    speech_directory: Path
    work_directory: Path

    @cached_property
    def recordings(self) -> list[Floats]:
        """`ENROLLMENT_S` of speech from each speaker in `strangers/`."""
        directories = sorted(self.speech_directory.glob("strangers/*"))
        return [read_speech(directory, ENROLLMENT_S) for directory in directories]

    def create_conversation(self, duration_s: float) -> Floats:
        """Return turns of `_TURN_S` with no pauses, which is the worst case for CPU time."""
        turn_samples = to_samples(_TURN_S)
        turns = [
            recording[turn_index * turn_samples : (turn_index + 1) * turn_samples]
            for turn_index in range(_TURNS_PER_SPEAKER)
            for recording in self.recordings
        ]
        return np.resize(np.concatenate(turns), to_samples(duration_s))

    def create_many_speaker_audio(self) -> Floats:
        """Return 10 minutes with one turn each by 50 speakers, more than the diarizer retains."""
        directories = sorted(self.speech_directory.glob("**/one-mic/*"))[:50]
        return np.concatenate([read_speech(directory, 12) for directory in directories])

    def get_conversation_path(self, duration_s: float) -> Path:
        samples = self.create_conversation(min(duration_s, _MAX_LOOP_S))
        return self.write_looped_wav("conversation", samples, duration_s)

    def write_looped_wav(self, name: str, samples: Floats, duration_s: float) -> Path:
        """Write `samples` repeatedly for about `duration_s`, unless the file exists already."""
        path = self.work_directory / f"{name}-{duration_s:g}.wav"
        if not path.exists():
            pcm_samples = (samples.clip(-1, 1) * 32767).astype("<i2")
            with wave.open(str(path), "wb") as file:
                file.setnchannels(1)
                file.setsampwidth(pcm_samples.itemsize)
                file.setframerate(RATE_HZ)
                for _ in range(round(to_samples(duration_s) / len(samples))):
                    file.writeframes(pcm_samples)
        return path

    def get_database(self, speaker_count: int, preset: str = "robust") -> Database:
        path = self.work_directory / f"{preset}-{speaker_count}.db"
        if not path.exists():
            self._create_database(path, speaker_count, preset)
        return Database(path, preset=preset)

    def _create_database(self, path: Path, speaker_count: int, preset: str) -> None:
        """Store the real speakers' models, then perturbed copies, which cost the same to score."""
        rng = np.random.default_rng(0)
        pipeline = load_pipeline(preset)
        models = [pipeline.train_model([pipeline.analyze(samples)]) for samples in self.recordings]
        # Recordings of full length would make the largest database 7 GB.
        samples = self.recordings[0][: to_samples(ENROLLMENT_S if speaker_count <= 1000 else 1)]
        take = Take(
            id=0, label="take", added="2027-01-01", duration_s=len(samples) / RATE_HZ, speech_s=1
        )
        flac = encode_flac(samples)
        with Store(path).begin_write(create=True) as transaction:
            for index in range(speaker_count):
                model = models[index % len(models)]
                standard_deviation = 0.0 if index < len(models) else 0.1
                perturbed_model = model * rng.normal(1, standard_deviation, len(model))
                speaker_id = transaction.add_speaker(f"Speaker {index + 1}")
                transaction.add_takes(speaker_id, [(take, flac)])
                transaction.cache_model(speaker_id, pipeline.fingerprint, perturbed_model)
