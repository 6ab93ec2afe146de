"""Benchmarks of the GUI and of microphone input, on a virtual display and sound server."""

import shutil
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from support.sound import RAW_FLOAT_OPTIONS, SoundServer
from timing.inputs import BenchmarkInputs
from timing.measurement import (
    Baseline,
    Row,
    Rows,
    format_row,
    read_probe_results,
    run_probe,
    start_probe,
    time_vqlive,
)
from vqlive.units import to_samples

_CPU_PERCENT_UNIT = "% of a core"
# Latency is measured on periodic bursts of noise.
_BURST_COUNT = 60
_BURST_PERIOD_S = 0.413
_BURST_DURATION_S = 0.12
_ONSET_AMPLITUDE = 0.05
_MIN_SILENCE_BEFORE_ONSET_S = 0.15
_RECORDER_OPTIONS = ("--rate=48000", "--channels=1", "--latency-msec=1", "--device=mic.monitor")
_RECORDER_BLOCK_BYTES = 4 * 48  # 1 ms of float32


def measure_live_window(inputs: BenchmarkInputs) -> Rows:
    database_path = inputs.get_database(10).path
    (frame_ms,) = run_probe("repaint", database_path, inputs.get_conversation_path(60))
    (naive_frame_ms,) = run_probe("naive_repaint")
    baseline = Baseline("naive pyqtgraph", naive_frame_ms)
    yield format_row("Window: a frame at 1400×850, 10 speakers", frame_ms, "ms", baseline)
    with closing(SoundServer()) as sound_server:
        sound_server.plug_in()
        latency_ms = _measure_display_latency_ms(sound_server, database_path)
        yield format_row("Window: microphone to spectrogram, 95th percentile", latency_ms, "ms")
        sound_server.play(inputs.create_conversation(300))
        for speaker_count in (10, 1000):
            database_path = inputs.get_database(speaker_count).path
            startup_s = statistics.median(_time_startup(database_path) for _ in range(5))
            label = f"Window: launch to first update, {speaker_count:,} speakers"
            yield format_row(label, startup_s, "s")
            yield from _measure_cpu_load(database_path, speaker_count)
        yield _measure_listen_command(inputs.get_database(20).path)


def _time_startup(database_path: Path) -> float:
    """Return the seconds from launching the GUI to its first update from the microphone."""
    launch_time_s = time.time()
    (first_update_time_s,) = run_probe("start", database_path)
    return first_update_time_s - launch_time_s


def _measure_cpu_load(database_path: Path, speaker_count: int) -> Rows:
    frame_rate, listening_percent, stage_percent, minimized_percent, stopped_percent = run_probe(
        "load", database_path
    )
    label = f"Window: listening, 1920×1080, {frame_rate:.0f} frames/s, {speaker_count:,} speakers"
    yield format_row(label, listening_percent, _CPU_PERCENT_UNIT)
    if speaker_count == 10:
        yield format_row("Window: listening, with stage plots", stage_percent, _CPU_PERCENT_UNIT)
        yield format_row("Window: listening, minimized", minimized_percent, _CPU_PERCENT_UNIT)
        yield format_row("Window: stopped", stopped_percent, _CPU_PERCENT_UNIT)


def _measure_listen_command(database_path: Path) -> Row:
    """Subtract the CPU time of a 1 s run from that of a 21 s run, which cancels the startup."""
    arguments = ("listen", "--json", "--db", database_path, "--preset", "robust")
    short_run = time_vqlive(*arguments, "--seconds", 1, run_count=1)
    long_run = time_vqlive(*arguments, "--seconds", 21, run_count=1)
    cpu_ms_per_s = 1000 * (long_run.cpu_s - short_run.cpu_s) / 20
    return format_row("Command: listen, with capture and resampling", cpu_ms_per_s, "ms/s")


def _measure_display_latency_ms(sound_server: SoundServer, database_path: Path) -> float:
    """Return the 95th percentile of the delay from a burst's onset until the GUI paints it."""
    probe = start_probe("drawn", database_path, _BURST_COUNT * _BURST_PERIOD_S + 3)
    probe.stdout.readline()  # the probe prints a line when its window is ready
    onset_times_s = _play_bursts(sound_server)
    paint_times_s = np.array([*read_probe_results(probe), np.inf])
    delays_s = paint_times_s[np.searchsorted(paint_times_s, onset_times_s)] - onset_times_s
    return 1000 * np.percentile(delays_s, 95)


def _play_bursts(sound_server: SoundServer) -> list[float]:
    """Play the bursts, and return the wall-clock time at which each reaches the microphone.

    A second recorder with a 1 ms buffer detects the onsets.
    """
    burst_samples = to_samples(_BURST_DURATION_S)
    period = np.zeros(to_samples(_BURST_PERIOD_S), np.float32)
    period[-burst_samples:] = np.random.default_rng(0).normal(0, 0.2, burst_samples)
    onset_times_s: list[float] = []
    last_signal_time_s = 0.0
    recorder_command = ["parec", *RAW_FLOAT_OPTIONS, *_RECORDER_OPTIONS]
    with subprocess.Popen(recorder_command, stdout=subprocess.PIPE) as recorder:
        sound_server.play(np.tile(period, _BURST_COUNT))
        while len(onset_times_s) < _BURST_COUNT:
            block = np.frombuffer(recorder.stdout.read(_RECORDER_BLOCK_BYTES), np.float32)
            if np.abs(block).max() > _ONSET_AMPLITUDE:
                now_s = time.time()
                if now_s - last_signal_time_s > _MIN_SILENCE_BEFORE_ONSET_S:
                    onset_times_s.append(now_s)
                last_signal_time_s = now_s
        recorder.kill()
    return onset_times_s


def measure_timeline_editing(inputs: BenchmarkInputs) -> Rows:
    # The probe enrolls a speaker, so it gets a copy of the database.
    database_path = inputs.work_directory / "edited.db"
    shutil.copy(inputs.get_database(10).path, database_path)
    with closing(SoundServer()):
        zoom_ms, seek_ms, strictness_s, naming_s, reanalysis_s = run_probe(
            "workbench", database_path, inputs.get_conversation_path(3600)
        )
    yield format_row("Window, 1 h file: slowest zoom step", zoom_ms, "ms")
    yield format_row("Window, 1 h file: slowest seek", seek_ms, "ms")
    yield format_row("Window, 1 h file: redisplay after changing strictness", strictness_s, "s")
    yield format_row("Window, 1 h file: redisplay after naming a guest", naming_s, "s")
    yield format_row("Window, 1 h file: full reanalysis after naming a guest", reanalysis_s, "s")
