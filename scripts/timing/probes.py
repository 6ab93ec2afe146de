"""Measurements that each need a fresh process: `python -m timing.probes NAME ARGUMENT...`.

A probe prints its results as a JSON list. Imports are local, so that a probe's startup time and
memory include only the modules that it measures.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from vqlive.gui.main.window import MainWindow

_DEFAULT_SIZE = (1400, 850)
_FULL_HD_SIZE = (1920, 1080)
_SECONDS_PER_HOUR = 3600
_BURST_LEVEL = 60  # a spectrogram column whose mean level (0 to 255) exceeds this is in a burst
_GOLDEN_RATIO_FRACTION = 0.618  # its multiples, modulo 1, are spread evenly


class _PaintedColumn(NamedTuple):
    time_s: float  # wall-clock time
    mean_level: float


def _open_window(
    database_path: str, audio_path: str | None = None, size: tuple[int, int] = _DEFAULT_SIZE
) -> "MainWindow":
    """Return a window on `audio_path` or on the microphone, once it has its first update."""
    from vqlive.gui.app import start_qt

    start_qt()
    from vqlive.gui.controller import Controller
    from vqlive.gui.main.window import MainWindow

    controller = Controller(Path(database_path), "robust")
    controller.start(file=audio_path)
    window = MainWindow(controller)
    window.resize(*size)
    window.show()
    _wait_until(lambda: controller.transport.history.end_index)
    return window


def _wait_until(condition: Callable[[], object], interval_s: float = 0.005) -> None:
    """Run Qt's event loop until `condition`, which is polled every `interval_s`, is true."""
    from PySide6.QtCore import QEventLoop, QTimer

    def quit_if_done() -> None:
        if condition():
            loop.quit()

    loop = QEventLoop()
    timer = QTimer(interval=round(1000 * interval_s))
    timer.timeout.connect(quit_if_done)
    timer.start()
    loop.exec()


def _run_event_loop(duration_s: float) -> None:
    _wait_until(lambda: True, duration_s)


def _render_frame(window: "MainWindow") -> None:
    from PySide6.QtWidgets import QApplication

    window.controller.transport.poll()
    QApplication.processEvents()


def _observe_timeline_frames(window: "MainWindow", on_frame: Callable[[], object]) -> None:
    """Call `on_frame` after each repaint of the timeline's scrolling area."""
    from PySide6.QtCore import QEvent, QObject

    view = window.timeline_view

    class PaintFilter(QObject):
        def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
            if event.type() != QEvent.Type.Paint:
                return False
            view.paintEvent(event)  # here, since a filter would otherwise run before the painting
            if event.region().intersects(view.get_layout().scrolling_area):
                on_frame()
            return True

    view.installEventFilter(PaintFilter(view))


def _measure_cpu_percent(duration_s: float) -> float:
    """Return the CPU load over `duration_s` as a percentage of one core, after 1 s of warm-up."""
    _run_event_loop(1)
    start_cpu_s = time.process_time()
    _run_event_loop(duration_s)
    return 100 * (time.process_time() - start_cpu_s) / duration_s


def _read_peak_memory_mb() -> float:
    """Return the peak resident set size. Unlike `ru_maxrss`, it excludes the parent's peak."""
    status = Path("/proc/self/status").read_text()
    peak_kb = int(status.split("VmHWM:")[1].split()[0])
    return peak_kb / 1000


def measure_startup(database_path: str) -> list[float]:
    """Return the wall-clock time at which the window has its first update from the microphone."""
    _open_window(database_path)
    return [time.time()]


def measure_repaint(database_path: str, audio_path: str) -> list[float]:
    """Return the CPU ms to compute and paint a frame, at 30 frames per second of audio."""
    frame_count = 600
    window = _open_window(database_path, audio_path)
    transport = window.controller.transport
    transport.set_running(False)
    _wait_until(lambda: transport.session.is_finished)

    start_cpu_s = time.process_time()
    for frame_index in range(frame_count):
        transport.seek(12 + frame_index / 30)  # from 12 s on, every frame scrolls
        _render_frame(window)
    return [1000 * (time.process_time() - start_cpu_s) / frame_count]


def measure_naive_repaint() -> list[float]:
    """Return the CPU ms per frame of similar plots in unoptimized pyqtgraph, as a baseline.

    It has one point per audio frame, wide antialiased pens and automatic ranges.
    """
    import numpy as np
    import pyqtgraph as pg

    curve_count = 10
    point_count = 1400
    visible_point_count = 1250
    offsets = range(0, 120, 4)

    application = pg.mkQApp()
    canvas = pg.GraphicsLayoutWidget(show=True, size=_DEFAULT_SIZE)
    image = pg.ImageItem(colorMap="magma")
    canvas.addPlot(0, 0).addItem(image)
    plot = canvas.addPlot(1, 0)
    curves = [
        plot.plot(pen=pg.mkPen(color_index, width=2), antialias=True)
        for color_index in range(curve_count)
    ]
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(curve_count, point_count)).cumsum(axis=1)
    spectrogram = rng.random((point_count, 129))
    _run_event_loop(0.5)

    start_cpu_s = time.process_time()
    for offset in offsets:
        visible_points = slice(offset, offset + visible_point_count)
        image.setImage(spectrogram[visible_points])
        for curve, curve_scores in zip(curves, scores, strict=True):
            curve.setData(curve_scores[visible_points])
        application.processEvents()
    return [1000 * (time.process_time() - start_cpu_s) / len(offsets)]


def measure_cpu_load(database_path: str) -> list[float]:
    """Return the frame rate, and then the percentage of one core that is used in four states.

    The states are listening, listening with the stage's plots, minimized, and stopped.
    """
    from vqlive.gui.stage.stage_window import PLOTS_LAYOUT

    listening_s = 8
    window = _open_window(database_path, size=_FULL_HD_SIZE)
    frame_times_s = []
    _observe_timeline_frames(window, lambda: frame_times_s.append(time.monotonic()))
    _run_event_loop(6)
    listening_percent = _measure_cpu_percent(listening_s)
    start_s = time.monotonic() - listening_s
    frame_rate = sum(time_s > start_s for time_s in frame_times_s) / listening_s

    stage = window.presentation.stage
    stage.set_layout(PLOTS_LAYOUT)
    stage.setGeometry(window.width(), 0, *_FULL_HD_SIZE)  # beside the main window
    stage.show()
    stage_percent = _measure_cpu_percent(6)
    stage.hide()

    window.showMinimized()
    minimized_percent = _measure_cpu_percent(4)
    window.showNormal()

    window.controller.toggle_running()
    stopped_percent = _measure_cpu_percent(3)
    return [frame_rate, listening_percent, stage_percent, minimized_percent, stopped_percent]


def record_burst_paint_times(database_path: str, duration_s: str) -> list[float]:
    """Return the wall-clock times at which the spectrogram first shows each burst of noise.

    It prints a line once the window is ready, and then records for `duration_s`.
    """
    import numpy as np
    from PySide6.QtCore import QTimer

    from vqlive.units import to_samples
    from vqlive.viewmodel.spectrogram import compute_columns

    def record_last_column() -> None:
        time_s = time.time()
        timeline = window.controller.timeline
        audio = timeline.transport.session.audio
        # The smoothed position may be ahead of the audio.
        end = min(to_samples(timeline.viewport.end_s), audio.end)
        columns.append(_PaintedColumn(time_s, compute_columns(audio, np.array([end])).mean()))

    columns: list[_PaintedColumn] = []
    window = _open_window(database_path)
    _observe_timeline_frames(window, record_last_column)
    QTimer.singleShot(0, lambda: print("ready", flush=True))
    _run_event_loop(float(duration_s))
    return [
        column.time_s
        for previous_column, column in pairwise(columns)
        if previous_column.mean_level <= _BURST_LEVEL < column.mean_level
    ]


def measure_timeline_editing(database_path: str, audio_path: str) -> list[float]:
    """Return the response times of a paused replay. This enrolls a speaker in the database.

    They are the ms of the slowest zoom step and of the slowest seek; the seconds until the turns
    are updated after a change of strictness and after naming a speaker; and the seconds until the
    reanalysis that follows the naming is complete.
    """
    from vqlive.diarization.labels import Identity
    from vqlive.viewmodel.targets import Target

    window = _open_window(database_path, audio_path, size=_FULL_HD_SIZE)
    controller = window.controller
    transport = controller.transport
    timeline = controller.timeline

    def wait_for_analysis() -> None:
        _wait_until(lambda: transport.session.is_finished, 0.1)

    def time_frame_ms(change_view: Callable[[float], object], argument: float) -> float:
        start_s = time.perf_counter()
        change_view(argument)
        _render_frame(window)
        return 1000 * (time.perf_counter() - start_s)

    def time_edit(edit: Callable[[], object]) -> tuple[float, float]:
        """Return the seconds until the offline turns change, and until the analysis finishes."""
        previous_turns = transport.session.annotation.turns
        start_s = time.perf_counter()
        edit()
        _wait_until(lambda: transport.session.annotation.turns is not previous_turns)
        update_s = time.perf_counter() - start_s
        is_stored = threading.Event()
        controller.call_after_modifications(is_stored.set)
        _wait_until(is_stored.is_set)
        wait_for_analysis()
        return update_s, time.perf_counter() - start_s

    def name_longest_turn() -> None:
        turn = max(transport.session.annotation.turns, key=lambda turn: turn.end_s - turn.start_s)
        window.editor.relabel(Target.from_turn(turn), Identity("New"), "speaker")

    transport.set_running(False)
    wait_for_analysis()
    _render_frame(window)

    zoom_factors = [1 / 1.4] * 20 + [1.4] * 24 + [0.1]
    zoom_ms = max(time_frame_ms(timeline.viewport.zoom, factor) for factor in zoom_factors)
    seek_times_s = [
        transport.duration_s * (index * _GOLDEN_RATIO_FRACTION % 1) for index in range(30)
    ]
    seek_ms = max(time_frame_ms(timeline.go_to, time_s) for time_s in seek_times_s)
    strictness_s, _ = time_edit(lambda: controller.set_tuning(strictness=0.7))
    naming_s, reanalysis_s = time_edit(name_longest_turn)
    return [zoom_ms, seek_ms, strictness_s, naming_s, reanalysis_s]


def measure_command(*arguments: str) -> list[float]:
    """Return the peak memory in MB and the CPU seconds of `vqlive` with `arguments`."""
    from contextlib import redirect_stdout

    from vqlive.cli import cli

    with open(os.devnull, "w") as null_file, redirect_stdout(null_file):
        cli(list(arguments), standalone_mode=False)
    return [_read_peak_memory_mb(), time.process_time()]


def measure_long_replay(database_path: str, audio_path: str) -> list[float]:
    """Return the peak memory in MB of a window that analyzes all of `audio_path`."""
    window = _open_window(database_path, audio_path)
    _wait_until(lambda: window.controller.transport.session.is_finished, 0.2)
    return [_read_peak_memory_mb()]


def measure_long_listening(database_path: str, audio_path: str) -> list[float]:
    """Return the peak memory in MB, and the CPU ms per second of audio in hours 2 and 8.

    `audio_path` replaces the microphone, and must last over 8 hours. Hour 1 is not measured,
    because much of it is read while the window opens.
    """
    from vqlive.audio.files import read_blocks
    from vqlive.streaming import sources
    from vqlive.units import Floats, to_samples

    class FileMicrophone:
        """Delivers the file as fast as it is read."""

        warning_message = ""

        def __init__(self, *_arguments: object) -> None:
            self._blocks = read_blocks(audio_path)

        def read(self) -> Floats:
            return next(self._blocks)

    def wait_for_hour_end(hour: int) -> float:
        """Return the process's CPU seconds once `hour` hours of audio have been read."""
        end = to_samples(hour * _SECONDS_PER_HOUR)
        _wait_until(lambda: window.controller.transport.get_position() > end, 0.05)
        return time.process_time()

    def measure_hour(hour: int) -> float:
        start_cpu_s = wait_for_hour_end(hour - 1)
        return 1000 * (wait_for_hour_end(hour) - start_cpu_s) / _SECONDS_PER_HOUR

    sources.Microphone = FileMicrophone
    window = _open_window(database_path)
    second_hour_ms = measure_hour(2)
    eighth_hour_ms = measure_hour(8)
    return [_read_peak_memory_mb(), second_hour_ms, eighth_hour_ms]


_PROBES_BY_NAME = {
    "start": measure_startup,
    "repaint": measure_repaint,
    "naive_repaint": measure_naive_repaint,
    "load": measure_cpu_load,
    "drawn": record_burst_paint_times,
    "workbench": measure_timeline_editing,
    "command": measure_command,
    "long_replay": measure_long_replay,
    "long_listening": measure_long_listening,
}


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the `vqlive` command does
    name, *arguments = sys.argv[1:]
    print(json.dumps(_PROBES_BY_NAME[name](*arguments)), flush=True)
    os._exit(0)  # without waiting for the window's threads


if __name__ == "__main__":
    main()
