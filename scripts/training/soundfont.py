"""Random music and sound effects, rendered from the samples of a General MIDI soundfont."""

from pathlib import Path

import numpy as np
import soxr

from vqlive.units import RATE_HZ, Floats

_RENDER_RATE_HZ = 32_000
_DRUM_CHANNEL = 9
_DRUM_BANK = 128
_MELODIC_BANK = 0
# Programs 52 to 54 are human voices, and the last eight are sound effects.
_INSTRUMENT_PROGRAMS = [program for program in range(120) if program not in (52, 53, 54)]
_EFFECT_PROGRAMS = list(range(120, 128))
_MAJOR_SCALE = np.array(
    [12 * octave + note for octave in range(3) for note in (0, 2, 4, 5, 7, 9, 11)]
)


class SoundfontRenderer:
    def __init__(self, soundfont_path: Path) -> None:
        import fluidsynth  # needs libfluidsynth, which training from prepared data does not

        self._synthesizer = fluidsynth.Synth(gain=0.5, samplerate=_RENDER_RATE_HZ)
        self._soundfont_id = self._synthesizer.sfload(str(soundfont_path))

    def render_music(self, rng: np.random.Generator, sample_count: int) -> Floats:
        """Render up to four instruments in one key, with drums in half of the clips."""
        programs = dict(enumerate(rng.choice(_INSTRUMENT_PROGRAMS, rng.integers(1, 5))))
        if rng.random() < 0.5:
            programs[_DRUM_CHANNEL] = 0
        return self._render(rng, programs, sample_count)

    def render_effects(self, rng: np.random.Generator, sample_count: int) -> Floats:
        """Render percussion, or an effect such as birdsong, ringing or applause."""
        programs = {_DRUM_CHANNEL: 0} if rng.random() < 0.4 else {0: rng.choice(_EFFECT_PROGRAMS)}
        return self._render(rng, programs, sample_count)

    def _render(
        self, rng: np.random.Generator, programs: dict[int, int], sample_count: int
    ) -> Floats:
        """Render random notes. `programs` maps each MIDI channel to its program number."""
        synthesizer = self._synthesizer
        synthesizer.system_reset()
        tonic = rng.integers(12)
        pitches = {}
        note_probabilities = {}
        for channel, program in programs.items():
            is_drums = channel == _DRUM_CHANNEL
            bank = _DRUM_BANK if is_drums else _MELODIC_BANK
            synthesizer.program_select(channel, self._soundfont_id, bank, int(program))
            synthesizer.cc(channel, 1, int(rng.choice([0, 0, rng.integers(128)])))  # vibrato
            melodic_pitches = tonic + rng.choice([28, 40, 52]) + _MAJOR_SCALE
            pitches[channel] = rng.integers(35, 82, 6) if is_drums else melodic_pitches
            note_probabilities[channel] = rng.uniform(0.15, 0.9)
        chord_sizes = {channel: rng.choice([1, 1, 2, 3]) for channel in programs}
        beat_samples = round(rng.uniform(0.09, 0.35) * _RENDER_RATE_HZ)
        beats = []
        while len(beats) * beat_samples * RATE_HZ < sample_count * _RENDER_RATE_HZ:
            for channel in programs:
                if not beats or rng.random() < note_probabilities[channel]:
                    synthesizer.all_notes_off(channel)
                    for pitch in rng.choice(pitches[channel], chord_sizes[channel]):
                        synthesizer.noteon(channel, int(pitch), int(rng.integers(50, 120)))
            beats.append(synthesizer.get_samples(beat_samples)[::2])
        samples = np.concatenate(beats).astype(np.float32)
        return soxr.resample(samples, _RENDER_RATE_HZ, RATE_HZ)[:sample_count]
