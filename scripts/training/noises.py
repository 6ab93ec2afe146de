"""Noise clips for augmentation: synthetic sounds, babble, and excerpts of recorded noise.

Every clip has `CLIP_SAMPLES` samples. Reordering any two random draws changes the training data.
"""

from functools import partial

import numpy as np
import soxr
from numpy.random import Generator

from vqlive.audio.augmentation import convolve, create_colored_noise, synthesize_impulse_response
from vqlive.units import RATE_HZ, Floats, compute_rms, to_samples

CLIP_SAMPLES = to_samples(6)
_CLIP_TIMES_S = (np.arange(CLIP_SAMPLES) / RATE_HZ).astype(np.float32)
_IMPACT_SAMPLES = to_samples(0.5)
_IMPACT_TIMES_S = _CLIP_TIMES_S[:_IMPACT_SAMPLES]
_MIN_NOTE_SAMPLES = to_samples(0.1)
_NYQUIST_HZ = RATE_HZ / 2
_TREMOLO_HZ = 4.5
_VIBRATO_HZ = 5.5


def create_stationary_noises(
    rng: Generator, noise_recordings: list[Floats], clip_count: int
) -> list[Floats]:
    """Return clips of room tone: low-frequency rumble plus hiss, hum or a recording."""
    draw_recording = partial(_draw_resampled_excerpt, recordings=noise_recordings)
    sources = [_synthesize_hiss, _synthesize_hum, draw_recording]
    clips = []
    for _ in range(clip_count):
        rumble = create_colored_noise(rng, CLIP_SAMPLES, slope_db_per_octave=rng.uniform(-14, -5))
        create_clip = rng.choice(sources)
        clip = _normalize_rms(create_clip(rng))
        rumble_gain = np.float32(_draw_power_of_ten(rng, -1.5, 1))
        clips.append(clip + _normalize_rms(rumble) * rumble_gain)
    return clips


def create_foreground_noises(
    rng: Generator, noise_recordings: list[Floats], speech_recordings: list[Floats], clip_count: int
) -> list[Floats]:
    """Return clips of unit RMS. About 30% mix two sources, and about half are reverberant."""
    # A source's number of entries is its weight.
    sources = [
        *[partial(_draw_resampled_excerpt, recordings=noise_recordings)] * 2,
        *[partial(_create_babble, speech_recordings=speech_recordings)] * 2,
        *[_synthesize_hiss] * 2,
        _synthesize_hum,
        _synthesize_impacts,
        *[_synthesize_chirps] * 2,
        *[_synthesize_music] * 3,
    ]
    clips = []
    for clip_index in range(clip_count):
        create_clip = sources[clip_index % len(sources)]
        clip = _normalize_rms(create_clip(rng))
        if rng.random() < 0.3:
            create_second_clip = rng.choice(sources)
            clip = clip + _normalize_rms(create_second_clip(rng)) * rng.uniform(0.1, 0.7)
        if rng.random() < 0.5:
            clip = convolve(clip, draw_impulse_response(rng))
        clips.append(_normalize_rms(clip))
    return clips


def draw_impulse_response(rng: Generator) -> Floats:
    """Return a synthetic room response with a random decay time and direct-to-reverberant ratio."""
    return synthesize_impulse_response(
        rng, decay_s=rng.uniform(0.12, 0.8), direct_db=rng.uniform(-6, 14)
    )


def _draw_power_of_ten(rng: Generator, min_exponent: float, max_exponent: float) -> float:
    """Return a log-uniform value from 10 ** `min_exponent` to 10 ** `max_exponent`."""
    return 10 ** rng.uniform(min_exponent, max_exponent)


def _normalize_rms(samples: Floats) -> Floats:
    return (samples / max(compute_rms(samples), 1e-9)).astype(np.float32)


def _draw_excerpt(rng: Generator, samples: Floats, sample_count: int) -> Floats:
    """Return `sample_count` samples from a random offset, looped if `samples` is too short."""
    if len(samples) <= sample_count:
        return np.resize(np.roll(samples, rng.integers(len(samples))), sample_count)
    start = rng.integers(len(samples) - sample_count)
    return samples[start : start + sample_count]


def _draw_resampled_excerpt(rng: Generator, recordings: list[Floats]) -> Floats:
    """Return a clip of one of `recordings`, at a random speed."""
    samples = _draw_excerpt(rng, recordings[rng.integers(len(recordings))], 2 * CLIP_SAMPLES)
    return soxr.resample(samples, RATE_HZ * rng.uniform(0.6, 1.7), RATE_HZ)[:CLIP_SAMPLES]


def _create_babble(rng: Generator, speech_recordings: list[Floats]) -> Floats:
    """Return 6 to 15 simultaneous speakers at equal levels, with reverberation."""
    recording_indices = rng.integers(len(speech_recordings), size=rng.integers(6, 16))
    excerpts = [
        _normalize_rms(_draw_excerpt(rng, speech_recordings[index], CLIP_SAMPLES))
        for index in recording_indices
    ]
    return convolve(np.sum(excerpts, axis=0), draw_impulse_response(rng))


def _sum_sinusoids(frequencies_hz: np.ndarray, gains: np.ndarray, times_s: np.ndarray) -> Floats:
    """Return the weighted sum at `times_s`, omitting the frequencies that would alias."""
    is_below_nyquist = frequencies_hz < _NYQUIST_HZ
    phases = np.outer(2 * np.pi * frequencies_hz[is_below_nyquist], times_s).astype(np.float32)
    return gains[is_below_nyquist].astype(np.float32) @ np.sin(phases)


def _synthesize_hiss(rng: Generator) -> Floats:
    return create_colored_noise(rng, CLIP_SAMPLES, slope_db_per_octave=rng.uniform(-9, 2))


def _synthesize_hum(rng: Generator) -> Floats:
    """Imitate mains hum, fans and motors: harmonics plus amplitude-modulated hiss."""
    harmonics = np.arange(1, rng.integers(2, 40))
    fundamental_hz = rng.choice([50, 60, 100, 120, rng.uniform(30, 400)])
    gains = rng.random(len(harmonics)) / harmonics ** rng.uniform(0, 2)
    hum = _normalize_rms(_sum_sinusoids(fundamental_hz * harmonics, gains, _CLIP_TIMES_S))
    modulation_depth = rng.random()
    modulation_hz = rng.uniform(0.5, 30)
    modulation = 1 + modulation_depth * np.sin(2 * np.pi * modulation_hz * _CLIP_TIMES_S)
    hiss = _normalize_rms(_synthesize_hiss(rng) * modulation)
    return hum + hiss * _draw_power_of_ten(rng, -2.5, 1)


def _synthesize_impacts(rng: Generator) -> Floats:
    """Imitate typing, footsteps and dishes: noise bursts with decaying resonances."""
    clip = _normalize_rms(_synthesize_hiss(rng)) * np.float32(_draw_power_of_ten(rng, -4, -1.3))
    resonance_decay_s = _draw_power_of_ten(rng, -2.5, -0.8)
    min_resonance_hz = _draw_power_of_ten(rng, 1.9, 3.2)
    burst_noise = _normalize_rms(_synthesize_hiss(rng))
    impact_count = rng.integers(6, 70)
    for start in rng.integers(0, CLIP_SAMPLES - _IMPACT_SAMPLES, impact_count):
        impact = slice(start, start + _IMPACT_SAMPLES)
        resonances_hz = min_resonance_hz * (_NYQUIST_HZ / min_resonance_hz) ** rng.random(6)
        resonance = _sum_sinusoids(resonances_hz, rng.random(6), _IMPACT_TIMES_S)
        resonance *= np.exp(-_IMPACT_TIMES_S / resonance_decay_s)
        burst_decay_s = _draw_power_of_ten(rng, -2.8, -1.2)
        burst = burst_noise[impact] * np.exp(-_IMPACT_TIMES_S / burst_decay_s)
        clip[impact] += (resonance * rng.random() + burst) * _draw_power_of_ten(rng, -1, 0)
    return clip


def _synthesize_music(rng: Generator) -> Floats:
    """Return one to four instruments, with drums in half of the clips."""
    beat_s = rng.uniform(0.15, 0.6)
    instrument_count = rng.integers(1, 5)
    tracks = [
        _synthesize_instrument(rng, beat_s) * rng.uniform(0.2, 1) for _ in range(instrument_count)
    ]
    drums = _synthesize_drums(rng, beat_s)
    drum_gain = rng.choice([0, rng.random()])
    return np.sum(tracks, axis=0) + drums * drum_gain


def _synthesize_instrument(rng: Generator, beat_s: float) -> Floats:
    """Return random notes or chords in one random timbre, by additive synthesis."""
    harmonics = np.arange(1, rng.integers(2, 24))
    is_harmonic = rng.random() < 0.75
    partial_ratios = harmonics ** (1.0 if is_harmonic else rng.uniform(1, 2))
    partial_gains = rng.random(len(harmonics)) / harmonics ** rng.uniform(0.3, 2.5)
    attack_s = _draw_power_of_ten(rng, -2.7, -1)
    decay_s = _draw_power_of_ten(rng, -1, 0.6)
    vibrato_depth_s = rng.choice([0, 0, rng.uniform(0, 5e-4)])
    tremolo_depth = rng.choice([0, 0, rng.uniform(0, 0.6)])
    # A struck or plucked note starts with a transient that has stronger high partials.
    transient_gains = rng.random(len(harmonics)) * rng.choice([0, 0.4])
    transient_decay_s = _draw_power_of_ten(rng, -2, -0.7)
    min_midi_note = rng.integers(24, 76)
    chord_size = rng.choice([1, 1, 2, 3, 4])

    clip = np.zeros(CLIP_SAMPLES, np.float32)
    start_s = 0.0
    while to_samples(start_s) < CLIP_SAMPLES - _MIN_NOTE_SAMPLES:
        start = to_samples(start_s)
        duration_s = beat_s * rng.choice([0.33, 0.5, 0.67, 1, 1, 2, 4])
        times_s = _CLIP_TIMES_S[: min(to_samples(duration_s + 0.1), CLIP_SAMPLES - start)]
        release = np.minimum(times_s[::-1] / 0.08, 1)
        envelope = np.minimum(times_s / attack_s, 1) * np.exp(-times_s / decay_s)
        envelope *= release * rng.uniform(0.3, 1)
        envelope *= 1 + tremolo_depth * np.sin(2 * np.pi * _TREMOLO_HZ * times_s)
        warped_times_s = times_s + vibrato_depth_s * np.sin(2 * np.pi * _VIBRATO_HZ * times_s)
        for midi_note in min_midi_note + rng.integers(0, 15, chord_size):
            partials_hz = 440 * 2 ** ((midi_note - 69) / 12) * partial_ratios
            tone = _sum_sinusoids(partials_hz, partial_gains, warped_times_s)
            transient = _sum_sinusoids(partials_hz, transient_gains, warped_times_s)
            tone += transient * np.exp(-times_s / transient_decay_s)
            clip[start : start + len(times_s)] += tone * envelope
        start_s += duration_s
    return _normalize_rms(clip)


def _synthesize_drums(rng: Generator, beat_s: float) -> Floats:
    """Return a random pattern of kick, snare and cymbal hits on half beats."""
    # Warping time makes the kick's pitch fall after its onset.
    warped_times_s = _IMPACT_TIMES_S - 0.03 * np.exp(-_IMPACT_TIMES_S / 0.03)
    kick = np.sin(2 * np.pi * rng.uniform(45, 160) * warped_times_s)
    snare = _normalize_rms(create_colored_noise(rng, _IMPACT_SAMPLES, slope_db_per_octave=-2))
    cymbal = _normalize_rms(create_colored_noise(rng, _IMPACT_SAMPLES, slope_db_per_octave=5))
    clip = np.zeros(CLIP_SAMPLES, np.float32)
    for drum in (kick, snare, cymbal):
        decay_s = _draw_power_of_ten(rng, -1.7, -0.7)
        hit = drum * np.exp(-_IMPACT_TIMES_S / decay_s) * rng.random()
        for start in range(0, CLIP_SAMPLES - _IMPACT_SAMPLES, to_samples(beat_s / 2)):
            clip[start : start + _IMPACT_SAMPLES] += hit * rng.choice([0, 0, 0.5, 1])
    return _normalize_rms(clip)


def _synthesize_chirps(rng: Generator) -> Floats:
    """Imitate birds, whistles, beeps and sirens: one to four chirp trains over faint hiss."""
    clip = _normalize_rms(_synthesize_hiss(rng)) * np.float32(_draw_power_of_ten(rng, -3.5, -0.7))
    for _ in range(rng.integers(1, 5)):
        _add_chirp_train(rng, clip)
    return clip


def _add_chirp_train(rng: Generator, clip: Floats) -> None:
    """Add a sequence of similar frequency-modulated tones to `clip`, in place."""
    center_hz = _draw_power_of_ten(rng, 2.75, 3.8)
    typical_duration_s = _draw_power_of_ten(rng, -1.5, 0)
    overtone_gains = rng.random(4) * rng.choice([0, 0.1, 1]) / np.arange(2, 6)
    trill_hz = _draw_power_of_ten(rng, 0.3, 2)
    trill_depth = rng.choice([0, 0.03, 0.2])
    amplitude = rng.random()
    start = rng.integers(RATE_HZ)
    while True:
        sample_count = to_samples(typical_duration_s * rng.uniform(0.6, 1.5))
        end = start + sample_count
        if end >= CLIP_SAMPLES:
            return
        progress = np.linspace(0, 1, sample_count)
        knot_log_ratios = rng.normal(0, 0.3 * rng.random(), 4)
        log_ratios = np.interp(progress, [0, 0.3, 0.7, 1], knot_log_ratios)
        log_ratios += trill_depth * np.sin(2 * np.pi * trill_hz * _CLIP_TIMES_S[:sample_count])
        frequencies_hz = center_hz * np.exp(log_ratios)
        phases = 2 * np.pi / RATE_HZ * np.cumsum(frequencies_hz)
        envelope = amplitude * np.abs(np.sin(np.pi * progress)) ** rng.uniform(0.1, 2)
        for harmonic, gain in enumerate([1, *overtone_gains], start=1):
            is_below_nyquist = harmonic * frequencies_hz < _NYQUIST_HZ
            clip[start:end] += np.where(
                is_below_nyquist, gain * envelope * np.sin(harmonic * phases), 0
            )
        start = end + to_samples(typical_duration_s * _draw_power_of_ten(rng, -1, 0.7))
