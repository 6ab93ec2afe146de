"""Benchmarks of large jobs: their duration, parallel speedup and peak memory."""

import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from support.sound import SoundServer
from timing.inputs import BenchmarkInputs, read_speech, write_flac
from timing.measurement import (
    VQLIVE_COMMAND,
    Baseline,
    Rows,
    format_row,
    run_probe,
    time_process,
    time_vqlive,
)
from vqlive.audio.directories import list_audio_files
from vqlive.units import to_samples

_HOUR_S = 3600
_ELSDSR_SPEAKER_COUNT = 22
_ELSDSR_TRAIN_DURATIONS_S = [11.9] * 7
_ELSDSR_TEST_DURATIONS_S = [8.8] * 2


def measure_sweep(inputs: BenchmarkInputs) -> Rows:
    corpus_directory = _write_elsdsr_sized_corpus(inputs)
    options = ("--out", inputs.work_directory / "report", "--preset", "robust")
    times = time_vqlive("sweep", corpus_directory, *options, run_count=1)
    yield format_row("Command: sweep, 22 speakers and 37 minutes", times.wall_s, "s")


def _write_elsdsr_sized_corpus(inputs: BenchmarkInputs) -> Path:
    """Write a corpus with ELSDSR's layout and size. Its audio repeats, so it suits only timing."""
    corpus_directory = inputs.work_directory / "corpus"
    durations_s = _ELSDSR_TRAIN_DURATIONS_S + _ELSDSR_TEST_DURATIONS_S
    end_offsets = np.cumsum([to_samples(duration_s) for duration_s in durations_s])
    speaker_directories = [
        *sorted(inputs.speech_directory.glob("known/*")),
        *sorted(inputs.speech_directory.glob("strangers/*")),
    ]
    for directory in speaker_directories[:_ELSDSR_SPEAKER_COUNT]:
        speech = np.resize(read_speech(directory, sum(durations_s)), end_offsets[-1])
        for index, samples in enumerate(np.split(speech, end_offsets[:-1])):
            subset = "train" if index < len(_ELSDSR_TRAIN_DURATIONS_S) else "test"
            write_flac(corpus_directory / subset / f"{directory.name}_{index}.flac", samples)
    return corpus_directory


def _write_replicated_corpus(
    inputs: BenchmarkInputs, speaker_count: int, session_count: int
) -> Path:
    """Write SPEAKER/SESSION/a.flac of 48 s, by replicating the speakers in `known/`.

    Each copy has a different circular shift, so that no two files are identical.
    """
    corpus_directory = inputs.work_directory / f"replicated-{speaker_count}"
    source_directories = sorted(inputs.speech_directory.glob("known/*"))
    for source_index, source_directory in enumerate(source_directories):
        for session_directory in sorted(source_directory.iterdir())[:session_count]:
            samples = read_speech(session_directory, 48)
            for speaker_index in range(source_index, speaker_count, len(source_directories)):
                path = corpus_directory / str(speaker_index) / session_directory.name / "a.flac"
                write_flac(path, np.roll(samples, 999 * speaker_index))
    return corpus_directory


def measure_parallel_speedup(inputs: BenchmarkInputs) -> Rows:
    """Time each job on one core and on all cores. Every run starts from the same database."""

    def time_job(*command: object) -> float:
        shutil.copy(original_database_path, database_path)
        return time_process(*command, "--db", database_path, run_count=1).wall_s

    original_database_path = inputs.get_database(20).path
    database_path = inputs.work_directory / "cores.db"
    corpus_directory = _write_replicated_corpus(inputs, speaker_count=60, session_count=1)
    corpus_paths = list_audio_files(corpus_directory)
    clip_path = inputs.get_conversation_path(3)
    arguments_by_label = {
        "identify 60 files of 48 s": ("identify", *corpus_paths, "--preset=robust"),
        "enroll 60 files of 48 s": ("enroll", "--from-folder", corpus_directory, "--preset=robust"),
        "retrain for `neural`": ("identify", clip_path, "--preset=neural"),
        "retrain for `paper-mfcc`": ("identify", clip_path, "--preset=paper-mfcc"),
    }
    for label, arguments in arguments_by_label.items():
        one_core_times_s = []
        all_core_times_s = []
        for _ in range(3):
            one_core_times_s.append(time_job("taskset", "-c", 0, *VQLIVE_COMMAND, *arguments))
            all_core_times_s.append(time_job(*VQLIVE_COMMAND, *arguments))
        baseline = Baseline("on one core", statistics.median(one_core_times_s))
        yield format_row(f"Command: {label}", statistics.median(all_core_times_s), "s", baseline)


def measure_peak_memory(inputs: BenchmarkInputs) -> Rows:
    audio_path = inputs.write_looped_wav("enrollment", inputs.recordings[0], _HOUR_S)
    database_options = ("--db", inputs.work_directory / "hour.db", "--preset", "robust")
    peak_mb, _ = run_probe("command", "enroll", "New", audio_path, *database_options)
    yield format_row("Command: peak memory, enroll a 1 h recording", peak_mb, "MB")
    corpus_directory = _write_replicated_corpus(inputs, speaker_count=200, session_count=2)
    peak_mb, _ = run_probe("command", "evaluate", corpus_directory, "--preset", "robust")
    yield format_row("Command: peak memory, evaluate 200 speakers", peak_mb, "MB")


def measure_long_recordings(inputs: BenchmarkInputs) -> Rows:
    """Measure memory and CPU time on hours of audio, running two jobs at a time."""
    database_path = inputs.get_database(20).path
    samples = inputs.create_many_speaker_audio()
    paths_by_hours = {
        hours: inputs.write_looped_wav("many-speakers", samples, hours * _HOUR_S)
        for hours in (10, 1)
    }
    track_arguments = ("track", "--format", "rttm", "--db", database_path, "--preset", "robust")
    with closing(SoundServer()), ThreadPoolExecutor(2) as pool:
        listen_future = pool.submit(run_probe, "long_listening", database_path, paths_by_hours[10])
        replay_future = pool.submit(run_probe, "long_replay", database_path, paths_by_hours[10])
        track_futures = {
            hours: pool.submit(run_probe, "command", *track_arguments, path)
            for hours, path in paths_by_hours.items()
        }
    for hours, future in track_futures.items():
        peak_mb, cpu_s = future.result()
        yield format_row(f"Command: turns of {hours} h, peak memory", peak_mb, "MB")
        yield format_row(f"Command: turns of {hours} h", 1000 * cpu_s / (hours * _HOUR_S), "ms/s")
    (peak_mb,) = replay_future.result()
    yield format_row("Window: peak memory, replay 10 h", peak_mb, "MB")
    peak_mb, second_hour_ms_per_s, eighth_hour_ms_per_s = listen_future.result()
    yield format_row("Window: peak memory, listen 8 h faster than real time", peak_mb, "MB")
    yield format_row("Window: listen, second hour", second_hour_ms_per_s, "ms/s")
    yield format_row("Window: listen, eighth hour", eighth_hour_ms_per_s, "ms/s")
