"""Exports results, audio and screenshots from the main window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QBuffer
from PySide6.QtWidgets import QWidget

from vqlive.audio.files import encode_flac
from vqlive.diarization.attribution import attribute_cues
from vqlive.errors import AudioError, ErrorHint, VqliveError
from vqlive.formats.exports import write_lines, write_speaker_audio, write_wav_segments
from vqlive.formats.subtitles import SUBTITLE_FORMATS
from vqlive.formats.transcripts import Transcript
from vqlive.formats.turns import format_noscore_lines, format_turns
from vqlive.formats.updates import UPDATE_FORMATS, format_updates
from vqlive.gui.common.dialogs import ask_question, select_directory, select_output_path, show_error
from vqlive.gui.controller import Controller
from vqlive.gui.tasks import ErrorCallback
from vqlive.system.atomic_write import replace_atomically, write_atomically
from vqlive.units import UPDATE_SAMPLES, to_samples
from vqlive.viewmodel.transport import LIVE_BUFFER_S, Transport

_RECENT_SAMPLE_COUNT = to_samples(30)


class ExportFormat(NamedTuple):
    title: str
    name: str  # as in `vqlive track --format`
    file_suffix: str


RESULT_FORMATS = (
    ExportFormat("Scores as CSV", "csv", "-scores.csv"),
    ExportFormat("Scores as JSON lines", "json", "-scores.jsonl"),
    ExportFormat("Turns as RTTM", "rttm", ".rttm"),
    ExportFormat("Turns as Audacity labels", "audacity", "-labels.txt"),
    ExportFormat("Subtitles as SRT", "srt", ".srt"),
    ExportFormat("Subtitles as WebVTT", "vtt", ".vtt"),
    ExportFormat("Talk time summary", "summary", "-summary.txt"),
)
REFERENCE_FORMATS = (
    ExportFormat("Reference as RTTM", "rttm", "-reference.rttm"),
    ExportFormat("Reference as Audacity labels", "audacity", "-reference.txt"),
)


class Exporter:
    """Each export asks for a path, and then writes in the background.

    The screenshot and the recent audio are captured before the file dialog opens.
    """

    def __init__(self, window: QWidget, controller: Controller) -> None:
        self._window = window
        self._controller = controller

    def export_results(self, export_format: ExportFormat) -> None:
        file_suffix = export_format.file_suffix
        transcript = None
        if export_format.name in SUBTITLE_FORMATS and self._controller.timeline.transcript:
            transcript = self._controller.timeline.transcript
            file_suffix = f"-named{file_suffix}"  # the transcript often has the recording's name
        write = partial(_write_results, self._controller.transport, export_format.name, transcript)
        self._select_path_and_write(export_format.title, file_suffix, write)

    def export_reference(self, export_format: ExportFormat) -> None:
        timeline = self._controller.replay_timeline
        reference = timeline.reference
        assert reference
        source_name = timeline.transport.session.source.name

        def write(path: Path) -> None:
            names = [turn.speaker for turn in reference.turns if turn.speaker]
            lines = list(format_turns(reference.turns, export_format.name, names, source_name))
            if export_format.name == "rttm":
                lines += format_noscore_lines(reference.unscored_ranges, source_name)
            write_lines(path, lines)
            timeline.mark_reference_saved(reference)

        self._select_path_and_write(export_format.title, export_format.file_suffix, write)

    def export_selection(self) -> None:
        transport = self._controller.transport
        selected_range = self._controller.timeline.selected_range
        assert selected_range

        def write(path: Path) -> None:
            start = to_samples(selected_range[0])
            _, first_sample = transport.session.audio.read(start, start + 1)
            if not len(first_sample):
                raise AudioError(f"only the last {LIVE_BUFFER_S // 60} minutes of audio are kept")
            with replace_atomically(path) as temporary_path:
                write_wav_segments(temporary_path, transport.session.audio, [selected_range])

        self._select_path_and_write("Save the selection", "-selection.wav", write)

    def export_speaker_audio(self) -> None:
        transport = self._controller.transport
        protected_paths = self._controller.get_protected_paths()

        def write(directory: Path, *, overwrite: bool) -> None:
            _, turns = transport.get_turns()
            audio = transport.session.audio
            write_speaker_audio(audio, turns, directory, protected_paths, overwrite=overwrite)

        def start_export(directory: Path, overwrite: bool = False) -> None:
            on_error = partial(handle_error, directory)
            self._write_in_background(directory, partial(write, overwrite=overwrite), on_error)

        def handle_error(directory: Path, error: Exception) -> None:
            if isinstance(error, VqliveError) and error.hint is ErrorHint.OVERWRITE:
                question = f"{error.cause}. Replace these speakers’ files?"
                replace_files = partial(start_export, directory, overwrite=True)
                ask_question(self._window, question, {"Replace": replace_files})
            else:
                show_error(self._window, error)

        select_directory(self._window, "Choose a folder for the speakers’ audio", start_export)

    def export_screenshot(self) -> None:
        buffer = QBuffer()
        self._window.grab().save(buffer, "PNG")
        png = bytes(buffer.data().data())
        self._select_path_and_write(
            "Screenshot as PNG", ".png", lambda path: write_atomically(path, [png])
        )

    def export_recent_audio(self) -> None:
        transport = self._controller.transport
        stop = transport.get_position()
        start = max(0, stop - _RECENT_SAMPLE_COUNT)
        start -= start % UPDATE_SAMPLES  # so that a replay divides it into the same chunks
        _, samples = transport.session.audio.read(start, stop)
        if not len(samples):
            show_error(self._window, AudioError("there is no audio yet"))
            return

        def write(path: Path) -> None:
            write_atomically(path, [encode_flac(samples)])

        self._select_path_and_write("Save the last 30 seconds", "-30s.flac", write)

    def _select_path_and_write(
        self, title: str, file_suffix: str, write: Callable[[Path], object]
    ) -> None:
        suggested_name = Path(self._controller.transport.session.source.name).stem + file_suffix
        select_output_path(
            self._window,
            title,
            suggested_name,
            self._controller.get_protected_paths(),
            lambda path: self._write_in_background(path, write, partial(show_error, self._window)),
        )

    def _write_in_background(
        self, path: Path, write: Callable[[Path], object], on_error: ErrorCallback
    ) -> None:
        post_message = self._controller.message_posted.emit

        def handle_error(error: Exception) -> None:
            post_message("", "")
            on_error(error)

        post_message(f"Saving {path}…", "info")
        self._controller.tasks.run(
            self._window,
            partial(write, path),
            lambda _: post_message(f"Saved {path}", "success"),
            handle_error,
            queue="export",
        )


def _write_results(
    transport: Transport, output_format: str, transcript: Transcript | None, path: Path
) -> None:
    """Write what `vqlive track` prints in `output_format`."""
    if output_format in UPDATE_FORMATS:
        speaker_index, updates = transport.get_updates()
        write_lines(path, format_updates(updates, output_format, speaker_index.names))
    else:
        speaker_index, turns = transport.get_turns()
        source_name = transport.session.source.name
        turns = list(turns)
        names = [*speaker_index.names, *(turn.speaker for turn in turns if turn.speaker)]
        if transcript:
            turns = attribute_cues(transcript.cues, turns)
        write_lines(path, format_turns(turns, output_format, names, source_name))
