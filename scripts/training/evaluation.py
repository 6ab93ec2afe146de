"""Metrics of the network alone, by cosine scoring and with no calibration or smoothing."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from training.corpora import NO_SPEAKER, rasterize_turns
from vqlive.audio.augmentation import limit_to_narrowband
from vqlive.audio.directories import list_audio_files, read_concatenated
from vqlive.audio.files import read_audio
from vqlive.features import bands
from vqlive.features.framing import Framer
from vqlive.formats.references import read_reference
from vqlive.models.network import DELAY_STEPS, FRAMES_PER_STEP
from vqlive.results import Turn
from vqlive.units import RATE_HZ, Floats, normalize_vectors

STEP_SAMPLES = FRAMES_PER_STEP * bands.HOP_SAMPLES
STEP_RATE_HZ = RATE_HZ // STEP_SAMPLES
_WINDOW_STEPS = 30
_WINDOW_HOP_STEPS = 10
_MIN_TRIAL_DISTANCE_STEPS = 100
_MIN_SPEECH_FRACTION = 0.8
_ENROLLMENT_STEPS = 25 * STEP_RATE_HZ
_TEST_SEGMENT_STEPS = 2 * STEP_RATE_HZ


class NetworkOutputs(NamedTuple):
    embeddings: Floats  # (steps, dimensions), weighted
    speaker_count_posteriors: Floats  # (steps, 3)


class _Trials(NamedTuple):
    scores: np.ndarray
    is_target: np.ndarray


RunNetwork = Callable[[Floats], NetworkOutputs]


def compute_band_powers(samples: Floats) -> Floats:
    """Return whole steps of frames, with enough trailing silence to flush the network's delay."""
    leading_samples = bands.FRAME_SAMPLES - bands.HOP_SAMPLES
    trailing_samples = -len(samples) % STEP_SAMPLES + DELAY_STEPS * STEP_SAMPLES
    padded = np.pad(samples, (leading_samples, trailing_samples))
    return bands.compute_band_powers(Framer(bands.FRAME_SAMPLES, bands.HOP_SAMPLES).push(padded))


@cache
def read_band_powers(path: Path) -> Floats:
    return compute_band_powers(read_concatenated(path) if path.is_dir() else read_audio(path))


def _run_aligned(run_network: RunNetwork, band_powers: Floats) -> NetworkOutputs:
    """Return the outputs without the network's delay, so that they align with the audio."""
    return NetworkOutputs(*(output[DELAY_STEPS:] for output in run_network(band_powers)))


def _embed_steps(run_network: RunNetwork, path: Path) -> Floats:
    return _run_aligned(run_network, read_band_powers(path)).embeddings


def _estimate_speaker_counts(outputs: NetworkOutputs) -> np.ndarray:
    """Return the posterior median, which minimizes the expected miss plus false alarm."""
    return (outputs.speaker_count_posteriors.cumsum(axis=1) < 0.5).sum(axis=1)


def _count_reference_speakers(turns: Sequence[Turn], step_count: int) -> np.ndarray:
    speaker_counts = np.zeros(step_count, int)
    for turn in turns:
        speaker_counts[round(turn.start_s * STEP_RATE_HZ) : round(turn.end_s * STEP_RATE_HZ)] += 1
    return speaker_counts


def _compute_equal_error_rate(trial_sets: Sequence[_Trials]) -> float:
    """Pool `trial_sets`, in which a higher score means more similar."""
    scores = np.concatenate([trials.scores for trials in trial_sets])
    is_target = np.concatenate([trials.is_target for trials in trial_sets])[np.argsort(scores)]
    false_reject_rates = is_target.cumsum() / is_target.sum()
    false_accept_rates = 1 - (~is_target).cumsum() / (~is_target).sum()
    return float(np.maximum(false_reject_rates, false_accept_rates).min())


def _select_windows(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first step and the speaker of each window that contains exactly one speaker."""
    windows = np.lib.stride_tricks.sliding_window_view(labels, _WINDOW_STEPS)[::_WINDOW_HOP_STEPS]
    speakers = windows.max(axis=1)
    is_target = (windows == speakers[:, None]) & (windows >= 0)
    has_one_speaker = (is_target | (windows == NO_SPEAKER)).all(axis=1)
    is_selected = has_one_speaker & (is_target.mean(axis=1) >= _MIN_SPEECH_FRACTION)
    return np.flatnonzero(is_selected) * _WINDOW_HOP_STEPS, speakers[is_selected]


def measure_conversations(run_network: RunNetwork, corpus_directory: Path) -> dict[str, float]:
    """Measure RECORDING/audio.opus against reference.rttm and enrollment/SPEAKER.opus."""
    segment_trials = []
    enrollment_trials = []
    missed_steps = false_alarm_steps = speech_steps = 0
    for directory in sorted(corpus_directory.iterdir()):
        outputs = _run_aligned(run_network, read_band_powers(directory / "audio.opus"))
        step_count = len(outputs.embeddings)
        turns = read_reference(directory / "reference.rttm").turns
        expected_counts = _count_reference_speakers(turns, step_count)
        count_errors = _estimate_speaker_counts(outputs) - expected_counts
        missed_steps -= count_errors[count_errors < 0].sum()
        false_alarm_steps += count_errors[count_errors > 0].sum()
        speech_steps += expected_counts.sum()

        starts, speakers = _select_windows(rasterize_turns(turns, step_count, STEP_RATE_HZ))
        window_steps = starts[:, None] + np.arange(_WINDOW_STEPS)
        windows = normalize_vectors(outputs.embeddings[window_steps].sum(axis=1))
        is_trial = starts[:, None] - starts >= _MIN_TRIAL_DISTANCE_STEPS
        is_same_speaker = speakers[:, None] == speakers
        segment_trials.append(_Trials((windows @ windows.T)[is_trial], is_same_speaker[is_trial]))

        window_names = np.array(sorted({turn.speaker for turn in turns}))[speakers]
        for path in sorted(directory.glob("enrollment/*")):
            enrollment = normalize_vectors(_embed_steps(run_network, path).sum(axis=0))
            enrollment_trials.append(_Trials(windows @ enrollment, window_names == path.stem))
    return {
        "segment_eer": _compute_equal_error_rate(segment_trials),
        "enrollment_eer": _compute_equal_error_rate(enrollment_trials),
        "miss": missed_steps / speech_steps,
        "false_alarm": false_alarm_steps / speech_steps,
    }


def measure_cross_session_error(run_network: RunNetwork, speakers_directory: Path) -> float:
    """Enroll on 25 s of each SPEAKER/SESSION, and identify 2 s segments of the other session."""
    sessions_by_speaker = [
        [_embed_steps(run_network, session) for session in sorted(speaker_directory.iterdir())]
        for speaker_directory in sorted(speakers_directory.iterdir())
    ]
    errors = []
    for enrollment_index, test_index in ((0, 1), (1, 0)):
        enrollment_sums = [
            sessions[enrollment_index][:_ENROLLMENT_STEPS].sum(axis=0)
            for sessions in sessions_by_speaker
        ]
        models = normalize_vectors(np.array(enrollment_sums))
        for speaker_index, sessions in enumerate(sessions_by_speaker):
            segment_count = len(sessions[test_index]) // _TEST_SEGMENT_STEPS
            embeddings = sessions[test_index][: segment_count * _TEST_SEGMENT_STEPS]
            segments = embeddings.reshape(segment_count, _TEST_SEGMENT_STEPS, -1).sum(axis=1)
            errors.extend((segments @ models.T).argmax(axis=1) != speaker_index)
    return float(np.mean(errors))


def measure_noise_as_speech(run_network: RunNetwork, noise_directory: Path) -> dict[str, float]:
    """Return the fraction of each noise file that is detected as speech, at 16 kHz and at 8 kHz."""
    fractions = {}
    for path in list_audio_files(noise_directory):
        samples = read_audio(path)
        variants = {path.stem: samples, f"{path.stem}_8khz": limit_to_narrowband(samples)}
        for name, variant in variants.items():
            outputs = _run_aligned(run_network, compute_band_powers(variant))
            fractions[name] = float(np.mean(_estimate_speaker_counts(outputs) > 0))
    return fractions


def measure_network(
    run_network: RunNetwork, conversations_directory: Path, speech_directory: Path
) -> dict[str, dict[str, float]]:
    """Return every metric as a fraction, grouped by corpus."""
    metrics = {
        directory.name: measure_conversations(run_network, directory)
        for directory in sorted(conversations_directory.iterdir())
    }
    cross_session_error = measure_cross_session_error(run_network, speech_directory / "known")
    metrics["read-speech"] = {"cross_session_error": cross_session_error}
    metrics["noise"] = measure_noise_as_speech(run_network, speech_directory / "noise" / "test")
    return metrics


def format_metrics(metrics: dict[str, dict[str, float]]) -> str:
    """Return a line for each corpus, in percent."""
    return "\n".join(
        f"{corpus:14}" + "".join(f" {name} {100 * value:.1f}" for name, value in values.items())
        for corpus, values in metrics.items()
    )
