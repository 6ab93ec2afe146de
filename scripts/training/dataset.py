"""The prepared training data: all audio and labels as flat arrays, stored in one directory."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from tqdm import tqdm

from training.corpora import SPEECH_RMS, RecordingSession, load_session
from training.noises import CLIP_SAMPLES, create_foreground_noises, create_stationary_noises
from training.rooms import read_measured_rooms
from training.soundfont import SoundfontRenderer
from vqlive.audio.files import read_audio
from vqlive.units import Floats, compute_rms

FULL_SCALE = 2**15
_STATIONARY_CLIP_COUNT = 400
_SYNTHETIC_CLIP_COUNT = 1100
_MUSIC_CLIP_COUNT = 700
_EFFECT_CLIP_COUNT = 150
_BABBLE_SESSION_COUNT = 300


@dataclass
class TrainingData:
    frames: np.ndarray  # (frame_count, HOP_SAMPLES), int16: all sessions, concatenated
    labels: np.ndarray  # (frame_count,): a speaker index, NO_SPEAKER or OVERLAP
    session_offsets: np.ndarray  # (session_count + 1,): each session's first frame
    session_corpora: np.ndarray  # (session_count,), str
    stationary_noise: np.ndarray  # (clip_count, CLIP_SAMPLES), int16
    foreground_noise: np.ndarray  # (clip_count, CLIP_SAMPLES), int16: music, babble and effects
    measured_rooms: np.ndarray  # (room_count, POSITION_COUNT, RESPONSE_SAMPLES)

    @classmethod
    def load(cls, directory: Path) -> "TrainingData":
        # Copy-on-write, since PyTorch does not accept read-only arrays.
        return cls(*(np.load(directory / f"{field.name}.npy", "c") for field in fields(cls)))

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            np.save(directory / f"{field.name}.npy", getattr(self, field.name))


def _quantize(samples: Floats) -> np.ndarray:
    return np.clip(np.rint(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def _quantize_noise(clips: list[Floats]) -> np.ndarray:
    """Return the clips that are not silent, as int16 scaled to `SPEECH_RMS`."""
    return np.array(
        [
            _quantize(clip * (SPEECH_RMS / compute_rms(clip)))
            for clip in clips
            if compute_rms(clip) > 0
        ]
    )


def _load_speech(sessions: list[RecordingSession]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return each session's int16 frames, and its labels as indices over all sessions' speakers."""
    speakers = sorted({speaker for session in sessions for speaker in session.speakers})
    session_frames = []
    session_labels = []
    with ProcessPoolExecutor() as executor:
        results = tqdm(executor.map(load_session, sessions), total=len(sessions), disable=None)
        for session, (frames, labels) in zip(sessions, results, strict=True):
            speaker_indices = np.searchsorted(speakers, session.speakers)
            session_frames.append(_quantize(frames))
            session_labels.append(np.where(labels < 0, labels, speaker_indices[labels.clip(0)]))
    return session_frames, session_labels


def prepare_training_data(
    sessions: list[RecordingSession],
    *,
    stationary_noise_paths: list[Path],
    foreground_noise_paths: list[Path],
    soundfont_path: Path,
    air_directory: Path,
) -> TrainingData:
    rng = np.random.default_rng(0)
    session_frames, session_labels = _load_speech(sessions)
    corpora = np.array([session.corpus for session in sessions])
    babble_indices = rng.choice(np.flatnonzero(corpora == "librispeech"), _BABBLE_SESSION_COUNT)
    babble_sources = [session_frames[index].ravel().astype(np.float32) for index in babble_indices]
    stationary_recordings = [read_audio(path) for path in stationary_noise_paths]
    foreground_recordings = [read_audio(path) for path in foreground_noise_paths]
    renderer = SoundfontRenderer(soundfont_path)
    foreground_noise = [
        *create_foreground_noises(
            rng, stationary_recordings, babble_sources, _SYNTHETIC_CLIP_COUNT
        ),
        *(np.resize(recording, CLIP_SAMPLES) for recording in foreground_recordings),
        *(renderer.render_music(rng, CLIP_SAMPLES) for _ in range(_MUSIC_CLIP_COUNT)),
        *(renderer.render_effects(rng, CLIP_SAMPLES) for _ in range(_EFFECT_CLIP_COUNT)),
    ]
    stationary_noise = create_stationary_noises(rng, stationary_recordings, _STATIONARY_CLIP_COUNT)
    return TrainingData(
        frames=np.concatenate(session_frames),
        labels=np.concatenate(session_labels).astype(np.int32),
        session_offsets=np.cumsum([0, *map(len, session_frames)]),
        session_corpora=corpora,
        stationary_noise=_quantize_noise(stationary_noise),
        foreground_noise=_quantize_noise(foreground_noise),
        measured_rooms=read_measured_rooms(air_directory),
    )
