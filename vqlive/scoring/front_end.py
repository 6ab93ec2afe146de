"""Front ends, which convert samples to chunk features.

The features do not depend on the enrolled speakers, so they can be computed once and rescored.
"""

import math
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator

import numpy as np

from vqlive.config import Preset
from vqlive.features import bands
from vqlive.features.classic import ClassicExtractor
from vqlive.features.framing import Framer
from vqlive.models.encoder import Encoder
from vqlive.models.network import DELAY_STEPS, FRAMES_PER_STEP, STEP_S, Network
from vqlive.scoring.chunks import INAUDIBLE_POWER, ChunkFeatures
from vqlive.units import NO_SAMPLES, UPDATE_S, UPDATE_SAMPLES, Flags, Floats, Indices

# Long pushes are split into batches that fit the processor's cache.
_BATCH_SAMPLES = 40 * UPDATE_SAMPLES
_NOISE_FLOOR_CHUNKS = 30
_POWER_WINDOWS_PER_CHUNK = 5
_MIN_POWER_OVER_FLOOR = 4.0  # 6 dB
_STEPS_PER_CHUNK = round(UPDATE_S / STEP_S)
_STEP_WEIGHT = np.float32(1 / _STEPS_PER_CHUNK)
_ENCODER_CACHE_SIZE = 10_000  # about an hour of speech, in 10 MB


class FrontEnd(ABC):
    """Analyzes one stream. Samples are buffered until they fill a chunk.

    Each complete chunk of input yields the chunk `delay_chunks` before it. So a stream starts with
    that many silent chunks, and its end flushes the rest.
    """

    delay_chunks = 0

    def __init__(self, first_index: int = 0) -> None:
        self._buffer = NO_SAMPLES
        self._next_input_index = first_index

    def push(self, samples: Floats, *, last: bool = False) -> Iterator[ChunkFeatures]:
        """Yield the features of complete chunks. `last` ends the stream, and pads its remainder."""
        audio = np.concatenate((self._buffer, samples)) if len(self._buffer) else samples
        sample_count = len(audio) if last else len(audio) - len(audio) % UPDATE_SAMPLES
        self._buffer = audio[sample_count:].copy()
        for start in range(0, sample_count, _BATCH_SAMPLES):
            batch = audio[start : min(sample_count, start + _BATCH_SAMPLES)]
            rows = np.zeros((math.ceil(len(batch) / UPDATE_SAMPLES), UPDATE_SAMPLES), np.float32)
            rows.ravel()[: len(batch)] = batch
            indices = self._next_input_index - self.delay_chunks + np.arange(len(rows))
            self._next_input_index += len(rows)
            yield self._analyze(indices, rows, len(batch))
        if last:
            yield from self._flush()

    def run(self, blocks: Iterable[Floats]) -> Iterator[ChunkFeatures]:
        """Yield the features of a whole stream, given as consecutive `blocks` of samples."""
        for block in blocks:
            yield from self.push(block)
        yield from self.push(NO_SAMPLES, last=True)

    @abstractmethod
    def _analyze(self, indices: Indices, audio: Floats, sample_count: int) -> ChunkFeatures:
        """Compute the features of `audio`, of shape (chunks, UPDATE_SAMPLES).

        All but its first `sample_count` samples are padding.
        """

    def _flush(self) -> Iterable[ChunkFeatures]:
        return ()


class ClassicFrontEnd(FrontEnd):
    """The paper presets' front end. It retains every frame, and detects speech by its power."""

    def __init__(self, preset: Preset, first_index: int = 0) -> None:
        super().__init__(first_index)
        self._extractor = ClassicExtractor(preset)
        self._recent_powers = np.full(_NOISE_FLOOR_CHUNKS, np.inf, np.float32)
        # The last sample of the next frame, relative to the start of the next chunk.
        self._next_frame_end = self._extractor.delay_samples - 1

    def _analyze(self, indices: Indices, audio: Floats, sample_count: int) -> ChunkFeatures:
        frames = self._extractor.push(audio.ravel()[:sample_count])
        hop_samples = self._extractor.hop_samples
        frame_ends = self._next_frame_end + hop_samples * np.arange(len(frames))
        self._next_frame_end += hop_samples * len(frames) - sample_count
        zeros = np.zeros(len(audio), np.float32)
        return ChunkFeatures(
            indices,
            audio,
            speech_s=self._detect_speech(audio) * np.float32(UPDATE_S),
            overlap_probabilities=zeros,
            weighted_s=zeros,
            embeddings=audio[:, :0],
            frame_counts=np.bincount(frame_ends // UPDATE_SAMPLES, minlength=len(audio)),
            frames=frames,
        )

    def _detect_speech(self, audio: Floats) -> Flags:
        """Return whether each chunk's power exceeds the noise floor.

        The floor is the minimum, over recent chunks, of a chunk's second-lowest window power.
        """
        powers = audio.reshape(len(audio), _POWER_WINDOWS_PER_CHUNK, -1).var(axis=2)
        history = np.concatenate((self._recent_powers, np.partition(powers, 1)[:, 1]))
        self._recent_powers = history[len(audio) :]
        noise_floor = Framer(_NOISE_FLOOR_CHUNKS + 1, 1).push(history).min(axis=1)
        threshold = np.maximum(noise_floor * _MIN_POWER_OVER_FLOOR, INAUDIBLE_POWER)
        is_speech: Flags = powers.mean(axis=1) > threshold
        return is_speech


class NetworkFrontEnd(FrontEnd):
    """Retains the frames that the network classifies as speech, with their embeddings."""

    delay_chunks = DELAY_STEPS // _STEPS_PER_CHUNK

    def __init__(self, network: Network, encoder: Encoder | None, first_index: int = 0) -> None:
        super().__init__(first_index)
        self._network = network
        self._encode = _CachedEncoder(encoder) if encoder else None
        self._reset()

    def _reset(self) -> None:
        self._state = self._network.create_state()
        self._speech_gate = _SpeechGate(self._network.speech_onset_probability)
        self._level_normalizer = bands.LevelNormalizer()
        self._framer = Framer(bands.FRAME_SAMPLES, bands.HOP_SAMPLES)
        # With this padding, every chunk completes the same number of frames.
        self._framer.push(np.zeros(bands.FRAME_SAMPLES - bands.HOP_SAMPLES, np.float32))
        self._delayed_audio = np.zeros((self.delay_chunks, UPDATE_SAMPLES), np.float32)
        self._delayed_bands = np.zeros(
            (DELAY_STEPS * FRAMES_PER_STEP, bands.BAND_COUNT), np.float32
        )
        self._has_input = False

    def _analyze(self, indices: Indices, audio: Floats, sample_count: int) -> ChunkFeatures:
        band_powers = bands.compute_band_powers(self._framer.push(audio.ravel()))
        outputs = self._network.run(band_powers, self._state)
        self._state = outputs.next_state
        log_bands, self._delayed_bands = _apply_delay(
            self._delayed_bands, self._level_normalizer.push(band_powers)
        )
        audio, self._delayed_audio = _apply_delay(self._delayed_audio, audio)
        speech_probabilities = 1 - outputs.speaker_count_posteriors[:, 0]
        if not self._has_input:
            speech_probabilities[:DELAY_STEPS] = 0
            self._has_input = True
        is_speech = self._speech_gate.push(speech_probabilities)
        step_speech_s = is_speech * np.float32(STEP_S)
        return ChunkFeatures(
            indices,
            audio,
            speech_s=_sum_steps(step_speech_s),
            overlap_probabilities=_sum_steps(outputs.speaker_count_posteriors[:, 2] * _STEP_WEIGHT),
            weighted_s=_sum_steps(outputs.weights * step_speech_s),
            embeddings=_sum_steps(outputs.embeddings * step_speech_s[:, None]),
            frame_counts=is_speech.reshape(len(audio), -1).sum(axis=1) * FRAMES_PER_STEP,
            frames=log_bands[is_speech.repeat(FRAMES_PER_STEP)] @ self._network.cepstral_basis,
            encode=self._encode,
        )

    def _flush(self) -> Iterator[ChunkFeatures]:
        if self._has_input:
            indices = np.arange(self._next_input_index - self.delay_chunks, self._next_input_index)
            chunks = self._analyze(indices, np.zeros_like(self._delayed_audio), 0)
            self._reset()
            yield chunks


def _apply_delay(delayed: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Pass `rows` through a delay line. Return its output and its next contents."""
    joined = np.concatenate((delayed, rows))
    return joined[: len(rows)], joined[len(rows) :]


def _sum_steps(values: Floats) -> Floats:
    """Sum the network steps of each chunk, from shape (steps, ...) to (chunks, ...)."""
    sums: Floats = np.add.reduce(values.reshape(-1, _STEPS_PER_CHUNK, *values.shape[1:]), axis=1)
    return sums


class _SpeechGate:
    """Speech detection with hysteresis.

    A step is speech if its probability exceeds 0.5, and a recent step's exceeded the onset
    probability. Music and impulsive noise sometimes exceed 0.5, but seldom the onset probability.
    """

    _HOLD_STEPS = round(3 / STEP_S)

    def __init__(self, onset_probability: float) -> None:
        self._onset_probability = onset_probability
        self._remaining_steps = round(0.6 / STEP_S)  # a stream may start within a word

    def push(self, probabilities: Floats) -> Flags:
        steps = np.arange(len(probabilities))
        is_onset = probabilities > self._onset_probability
        closing_steps = np.maximum.accumulate(
            np.where(is_onset, steps + self._HOLD_STEPS, self._remaining_steps)
        )
        self._remaining_steps = max(0, int(closing_steps[-1]) - len(steps))
        return (probabilities > 0.5) & (steps < closing_steps)


class _CachedEncoder:
    """Runs the encoder on demand, and once per window. It is too slow to run on every chunk."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._cache = OrderedDict[tuple[int, int, int], Floats]()

    def __call__(self, window: ChunkFeatures) -> Floats:
        key = (int(window.indices[0]), int(window.indices[-1]), len(window))
        if key not in self._cache:
            self._cache[key] = self._encoder.embed(window.get_samples())
            if len(self._cache) > _ENCODER_CACHE_SIZE:
                self._cache.popitem(last=False)
        return self._cache[key]
