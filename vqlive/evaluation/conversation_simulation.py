"""Simulates conversations by splicing recordings of single speakers.

`splice_turns` builds every conversation, from the turns that a sampler yields:
`sample_consecutive_turns` for the shared rooms, which docs/accuracy.md defines, or
`sample_random_turns` for `evaluate --live`. The seeds and the order of the random draws determine
the published figures. A chunk is the 100 ms of audio between two online updates.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress, groupby
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vqlive.audio.augmentation import add_noise, convolve, limit_to_narrowband
from vqlive.audio.buffers import SpooledBuffer
from vqlive.audio.directories import read_concatenated
from vqlive.audio.files import read_audio
from vqlive.diarization.labels import get_chunk_range
from vqlive.evaluation.conditions import read_impulse_response
from vqlive.evaluation.corpus import Clip
from vqlive.formats.references import read_reference
from vqlive.results import Turn
from vqlive.units import NO_SAMPLES, UPDATE_S, UPDATE_SAMPLES, Floats, compute_rms, to_samples

DEFAULT_ENROLLED_COUNT = 4
UNENROLLED_COUNT = 2
# The room whose conversations are real recordings, and are not spliced.
MEETING_ROOM = "meeting"

_ENROLLMENT_SAMPLES = to_samples(18)
_SPEECH_SAMPLES = to_samples(16)  # for each speaker in a conversation
_SPEECH_RMS = 0.04
_FAR_FIELD_SNR_DB = 15
_IMPULSE_RESPONSE_PATTERN = "rooms/office.*"
_NOISE_PATTERN = "noise/test/cafe.*"

# For `sample_consecutive_turns`.
_MIN_TURN_CHUNKS = 8
_MIN_LONG_TURN_CHUNKS = 16
_MAX_TURN_CHUNKS = 60
_SHORT_TURN_PROBABILITY = 1 / 3
_MAX_PAUSE_CHUNKS = 5
_PAUSE_NOISE_RMS = 1e-4
_MIN_SCORED_RELATIVE_RMS = 0.15

# For `sample_random_turns`.
_MIN_RANDOM_TURN_S = 3.0
_MAX_RANDOM_TURN_S = 7.0
_MIN_CLIP_S = _MAX_RANDOM_TURN_S + 1
_START_CANDIDATE_COUNT = 20

_MEETING_MIN_SOLO_CHUNKS = 100
_MEETING_ENROLLMENT_CHUNKS = 70


@dataclass(frozen=True)
class ReferenceTurn:
    """One speaker's turn. `scored_chunks` are ascending indices into the conversation's chunks."""

    speaker: str
    start_sample: int
    scored_chunks: list[int]


@dataclass(frozen=True, eq=False)
class SimulatedConversation:
    """Audio with a non-overlapping reference, and enrollment audio for some of its speakers."""

    samples: Floats
    turns: list[ReferenceTurn]
    enrollments: dict[str, Floats] = field(default_factory=dict)

    def create_reference(self) -> list[Turn]:
        """Return the turns in seconds, each from its first chunk to its last scored chunk."""
        return [
            Turn(
                turn.start_sample // UPDATE_SAMPLES * UPDATE_S,
                (turn.scored_chunks[-1] + 1) * UPDATE_S,
                turn.speaker,
            )
            for turn in self.turns
            if turn.scored_chunks
        ]


class TurnAudio(NamedTuple):
    """A turn before splicing. `is_scored` has a flag for each chunk, or is None to score all."""

    speaker: str
    speech: Floats
    pause: Floats
    is_scored: Sequence[bool] | None = None


def splice_turns(turns: Iterable[TurnAudio]) -> SimulatedConversation:
    """Concatenate `turns`. A chunk belongs to the turn in whose speech it ends."""
    blocks = [NO_SAMPLES]
    reference_turns = []
    start_sample = 0
    for turn in turns:
        stop_sample = start_sample + len(turn.speech)
        chunk_indices = list(range(start_sample // UPDATE_SAMPLES, stop_sample // UPDATE_SAMPLES))
        if turn.is_scored is not None:
            chunk_indices = list(compress(chunk_indices, turn.is_scored))
        reference_turns.append(ReferenceTurn(turn.speaker, start_sample, chunk_indices))
        blocks += [turn.speech, turn.pause]
        start_sample = stop_sample + len(turn.pause)
    return SimulatedConversation(np.concatenate(blocks, dtype=np.float32), reference_turns)


def sample_consecutive_turns(
    speech: Mapping[str, Floats], rng: np.random.Generator, *, allow_repeats: bool = False
) -> Iterator[TurnAudio]:
    """Yield each speaker's `speech` in order, in turns of 0.8 to 6 s with pauses of up to 0.5 s.

    A third of the turns are shorter than 1.6 s. Quiet chunks are not scored, and are trimmed from
    the start of a turn. With `allow_repeats`, a speaker may have consecutive turns.
    """
    remaining_chunks = {name: _split_into_chunks(samples) for name, samples in speech.items()}
    speaker = None
    while True:
        candidates = [
            name
            for name, chunks in remaining_chunks.items()
            if len(chunks) >= _MIN_TURN_CHUNKS and (allow_repeats or name != speaker)
        ]
        if not candidates:
            return
        speaker = candidates[rng.integers(len(candidates))]
        if rng.random() < _SHORT_TURN_PROBABILITY:
            chunk_count = rng.integers(_MIN_TURN_CHUNKS, _MIN_LONG_TURN_CHUNKS)
        else:
            chunk_count = rng.integers(_MIN_LONG_TURN_CHUNKS, _MAX_TURN_CHUNKS + 1)
        turn_chunks, remaining_chunks[speaker] = np.split(remaining_chunks[speaker], [chunk_count])
        is_loud = turn_chunks.std(axis=1) > compute_rms(speech[speaker]) * _MIN_SCORED_RELATIVE_RMS
        if not is_loud.any():
            continue
        first_index = is_loud.argmax()
        pause_samples = rng.integers(_MAX_PAUSE_CHUNKS + 1) * UPDATE_SAMPLES
        pause = rng.normal(0, _PAUSE_NOISE_RMS, pause_samples).astype(np.float32)
        yield TurnAudio(
            speaker, turn_chunks[first_index:].ravel(), pause, is_loud[first_index:].tolist()
        )


def sample_random_turns(
    clips: Sequence[Clip], rng: np.random.Generator, turn_count: int, pause_s: float
) -> Iterator[TurnAudio]:
    """Yield random excerpts of 3 to 7 s that start on speech, with a speaker change after each.

    Yield nothing unless at least two speakers have a clip longer than 8 s.
    """
    clips = [clip for clip in clips if clip.sample_count > to_samples(_MIN_CLIP_S)]
    if len({clip.speaker for clip in clips}) < 2:
        return
    pause = np.zeros(to_samples(pause_s), np.float32)
    previous_speaker = None
    for _ in range(turn_count):
        clip = clips[rng.integers(len(clips))]
        while clip.speaker == previous_speaker:
            clip = clips[rng.integers(len(clips))]
        previous_speaker = clip.speaker
        samples = clip.read_samples()
        turn_samples = to_samples(rng.uniform(_MIN_RANDOM_TURN_S, _MAX_RANDOM_TURN_S))
        candidates = rng.integers(len(samples) - turn_samples, size=_START_CANDIDATE_COUNT)
        start = _select_speech_start(samples, candidates.tolist())
        # A view would keep the whole clip in memory until the turns have been spliced.
        yield TurnAudio(clip.speaker, samples[start : start + turn_samples].copy(), pause)


def _select_speech_start(samples: Floats, candidates: Sequence[int]) -> int:
    """Return the first sample index that starts a loud chunk, or else the first candidate."""
    min_rms = compute_rms(samples) / 2
    for start in candidates:
        if compute_rms(samples[start : start + UPDATE_SAMPLES]) > min_rms:
            return start
    return candidates[0]


_Channel = Literal["clean", "far-field", "narrowband"]


@dataclass(frozen=True)
class _Room:
    """The recording conditions of the enrollment audio and of the conversation."""

    speaker_directory: str = "known"
    enrollment_channel: _Channel = "clean"
    conversation_channel: _Channel = "clean"
    is_cross_session: bool = False


# The keys are the values of the JSON key `room`. A room's index is part of its random seed.
_ROOMS = {
    "one-mic": _Room(speaker_directory="one-mic"),
    "far": _Room(enrollment_channel="far-field", conversation_channel="far-field"),
    "phone": _Room(enrollment_channel="narrowband", conversation_channel="narrowband"),
    "other-day": _Room(is_cross_session=True),
    "elsewhere": _Room(conversation_channel="far-field", is_cross_session=True),
}


class RoomSimulator:
    """Generates reproducible conversations in which all speakers share one acoustic channel.

    `directory` may hold `known/`, `one-mic/`, `meetings/`, `rooms/` and `noise/test/`.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._impulse_response_path = next(directory.glob(_IMPULSE_RESPONSE_PATTERN), None)
        self._noise_path = next(directory.glob(_NOISE_PATTERN), None)
        self._meeting_paths = sorted(directory.glob("meetings/*.rttm"))
        buffer = SpooledBuffer()
        max_samples = _ENROLLMENT_SAMPLES + _SPEECH_SAMPLES
        self._read_session = cache(lambda path: buffer.write(read_concatenated(path)[:max_samples]))

    def list_rooms(self) -> list[str]:
        """Return the rooms for which the directory has enough speakers and the required files."""
        has_far_field_files = bool(self._impulse_response_path and self._noise_path)
        room_names = [
            name
            for name, room in _ROOMS.items()
            if len(self._list_sessions(room)) >= DEFAULT_ENROLLED_COUNT + UNENROLLED_COUNT
            and (has_far_field_files or room.conversation_channel != "far-field")
        ]
        if self._meeting_paths:
            room_names.append(MEETING_ROOM)
        return room_names

    def generate_conversations(
        self,
        room_name: str,
        conversation_count: int,
        enrolled_count: int = DEFAULT_ENROLLED_COUNT,
        seed: int = 0,
    ) -> Iterator[SimulatedConversation]:
        """Yield conversations among up to four enrolled speakers and two unenrolled ones.

        Further enrolled speakers are silent, and are limited to those that the directory has.
        `MEETING_ROOM` yields every recorded meeting, whatever the other arguments are.
        """
        if room_name == MEETING_ROOM:
            yield from map(_read_meeting, self._meeting_paths)
            return
        room = _ROOMS[room_name]
        rng = np.random.default_rng(list(_ROOMS).index(room_name) + len(_ROOMS) * seed)
        sessions_by_speaker = self._list_sessions(room)
        apply_enrollment_channel = self._create_channel(room.enrollment_channel, rng)
        apply_conversation_channel = self._create_channel(room.conversation_channel, rng)
        speaker_count = min(len(sessions_by_speaker), enrolled_count + UNENROLLED_COUNT)
        # The selected speakers are, in order: enrolled and active, unenrolled, enrolled and silent.
        active_count = min(enrolled_count, DEFAULT_ENROLLED_COUNT) + UNENROLLED_COUNT
        unenrolled_indices = range(active_count - UNENROLLED_COUNT, active_count)
        for _ in range(conversation_count):
            enrollments = {}
            speech = {}
            selected_speakers = rng.choice(len(sessions_by_speaker), speaker_count, replace=False)
            for index, corpus_index in enumerate(selected_speakers):
                name = f"p{index}"
                sessions = sessions_by_speaker[corpus_index]
                enrollment, test_audio = self._sample_speaker_audio(room, sessions, rng)
                if index < active_count:
                    speech[name] = normalize_level(test_audio)
                if index not in unenrolled_indices:
                    enrollments[name] = apply_enrollment_channel(normalize_level(enrollment))
            spliced = splice_turns(sample_consecutive_turns(speech, rng))
            samples = apply_conversation_channel(spliced.samples)
            yield SimulatedConversation(samples, spliced.turns, enrollments)

    def _list_sessions(self, room: _Room) -> list[list[Path]]:
        """Return the session directories of each speaker who has enough sessions for `room`."""
        speaker_directories = _list_subdirectories(self._directory / room.speaker_directory)
        sessions_by_speaker = [_list_subdirectories(path) or [path] for path in speaker_directories]
        min_session_count = 2 if room.is_cross_session else 1
        return [sessions for sessions in sessions_by_speaker if len(sessions) >= min_session_count]

    def _sample_speaker_audio(
        self, room: _Room, sessions: list[Path], rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return disjoint enrollment audio and conversation audio, from random `sessions`."""
        order = rng.permutation(len(sessions))
        first_session = np.asarray(self._read_session(sessions[order[0]]))
        enrollment, test_audio = np.split(first_session, [_ENROLLMENT_SAMPLES])
        if room.is_cross_session:
            test_audio = np.asarray(self._read_session(sessions[order[1]]))
        return enrollment, test_audio[:_SPEECH_SAMPLES]

    def _create_channel(
        self, channel: _Channel, rng: np.random.Generator
    ) -> Callable[[Floats], Floats]:
        if channel == "clean":
            return lambda samples: samples
        if channel == "narrowband":
            return limit_to_narrowband
        assert self._impulse_response_path
        assert self._noise_path
        response = read_impulse_response(self._impulse_response_path)
        noise = read_audio(self._noise_path)

        def apply_far_field(samples: Floats) -> Floats:
            reverberant = convolve(samples, response)
            reverberant *= compute_rms(samples) / compute_rms(reverberant)
            shifted_noise = np.roll(noise, rng.integers(len(noise)))
            return add_noise(reverberant, shifted_noise, snr_db=_FAR_FIELD_SNR_DB)

        return apply_far_field


def normalize_level(samples: Floats) -> Floats:
    """Return `samples` scaled to the RMS that all simulated speech has."""
    return samples * np.float32(_SPEECH_RMS / max(compute_rms(samples), 1e-9))


def _read_meeting(reference_path: Path) -> SimulatedConversation:
    """Read a meeting, and enroll each speaker with 10 s of solo speech on the first 7 s of it.

    Overlapped speech and the enrollment audio are not scored.
    """
    samples = normalize_level(read_audio(reference_path.with_suffix(".flac")))
    chunks = _split_into_chunks(samples)
    turns = _find_solo_turns(read_reference(reference_path, reference_path.name).turns, len(chunks))
    enrollments = {}
    enrollment_indices = set()
    for speaker in sorted({turn.speaker for turn in turns}):
        solo_indices = [
            index for turn in turns if turn.speaker == speaker for index in turn.scored_chunks
        ]
        if len(solo_indices) >= _MEETING_MIN_SOLO_CHUNKS:
            selected_indices = solo_indices[:_MEETING_ENROLLMENT_CHUNKS]
            enrollments[speaker] = chunks[selected_indices].ravel()
            enrollment_indices.update(selected_indices)
    scored_turns = [
        replace(turn, scored_chunks=sorted(set(turn.scored_chunks) - enrollment_indices))
        for turn in turns
    ]
    return SimulatedConversation(samples, scored_turns, enrollments)


def _find_solo_turns(reference: Sequence[Turn], chunk_count: int) -> list[ReferenceTurn]:
    """Return each run of chunks in which the same single speaker is active."""
    speakers_by_chunk: list[set[str]] = [set() for _ in range(chunk_count)]
    for turn in reference:
        start_chunk, stop_chunk = get_chunk_range(turn)
        for speakers in speakers_by_chunk[start_chunk:stop_chunk]:
            speakers.add(str(turn.speaker))
    solo_turns = []
    for speakers, run in groupby(range(chunk_count), speakers_by_chunk.__getitem__):
        if len(speakers) == 1:
            (speaker,) = speakers
            indices = list(run)
            solo_turns.append(ReferenceTurn(speaker, indices[0] * UPDATE_SAMPLES, indices))
    return solo_turns


def _split_into_chunks(samples: Floats) -> Floats:
    """Return shape (chunks, UPDATE_SAMPLES). An incomplete last chunk is dropped."""
    return samples[: len(samples) - len(samples) % UPDATE_SAMPLES].reshape(-1, UPDATE_SAMPLES)


def _list_subdirectories(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("[!.]*") if path.is_dir())
