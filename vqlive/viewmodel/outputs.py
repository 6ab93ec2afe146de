"""Outputs for other programs: JSON lines on a pipe, and a file with the current name.

Each writes on a thread of its own, so a slow reader cannot block the window.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from vqlive.errors import StoreError
from vqlive.formats.updates import ChangeFilter, format_update_json
from vqlive.system.atomic_write import validate_replaceable, write_atomically
from vqlive.system.process import is_closed_pipe
from vqlive.viewmodel.label_history import UNNAMED_TITLE_PATTERN
from vqlive.viewmodel.transport import Transport

_MAX_QUEUED_LINES = 6000  # ten minutes of updates
_MAX_NAME_FILE_BYTES = 1024
_RETRY_INTERVAL_S = 0.2
_CLOSE_TIMEOUT_S = 0.5


class _BackgroundWriter:
    """Calls `write` on a thread for each submitted text. A full queue drops its oldest text.

    A write that fails is retried until a newer text replaces it. `on_error_changed` is called on
    the same thread whenever `error` is set or cleared.
    """

    def __init__(
        self,
        write: Callable[[str], None],
        max_queue_size: int,
        on_error_changed: Callable[[], object] = lambda: None,
    ) -> None:
        self.error: OSError | StoreError | None = None
        self._write = write
        self._on_error_changed = on_error_changed
        self._queue = deque[str](maxlen=max_queue_size)
        self._wake_event = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="vqlive-output", daemon=True)
        self._thread.start()

    def submit(self, text: str) -> None:
        self._queue.append(text)
        self._wake_event.set()

    def close(self) -> None:
        self._is_closing = True
        self._wake_event.set()
        self._thread.join(_CLOSE_TIMEOUT_S)

    def _run(self) -> None:
        text = ""
        while not self._is_closing or (self._queue and not self.error):
            self._wake_event.wait(_RETRY_INTERVAL_S if self.error else None)
            self._wake_event.clear()
            while self._queue or self.error:
                if self._queue:
                    text = self._queue.popleft()
                self._try_writing(text)
                if self.error:
                    break

    def _try_writing(self, text: str) -> None:
        had_error = self.error is not None
        try:
            self._write(text)
        except (OSError, StoreError) as error:
            self.error = error
        else:
            self.error = None
        if had_error != (self.error is not None):
            self._on_error_changed()


class JsonOutput:
    """Writes the lines of `vqlive track --json` as the position passes them, skipping at a seek."""

    def __init__(self, file_descriptor: int, *, changes_only: bool) -> None:
        self._file_descriptor = file_descriptor
        self._change_filter = ChangeFilter() if changes_only else None
        self._next_index: int | None = 0  # None after a seek
        self._writer = _BackgroundWriter(self._write_line, _MAX_QUEUED_LINES)

    def attach(self, transport: Transport) -> None:
        """Write the updates of `transport` from its beginning."""
        self._restart()
        transport.history_reset.connect(self._restart)
        transport.seeked.connect(self._skip)
        transport.chunk_changed.connect(lambda index: self._submit_updates(transport, index))

    def close(self) -> None:
        self._writer.close()

    def _restart(self) -> None:
        self._next_index = 0

    def _skip(self) -> None:
        self._next_index = None

    def _submit_updates(self, transport: Transport, chunk_index: int) -> None:
        start_index = self._next_index
        if start_index is None or start_index > chunk_index:
            start_index = chunk_index
        self._next_index = chunk_index + 1
        error = self._writer.error
        if isinstance(error, OSError) and is_closed_pipe(error):
            return
        start_index = max(start_index, chunk_index - _MAX_QUEUED_LINES)
        for update in transport.history.iter_results(start_index, chunk_index + 1):
            if not self._change_filter or self._change_filter(update):
                self._writer.submit(format_update_json(update))

    def _write_line(self, line: str) -> None:
        data = f"{line}\n".encode()
        while data:
            data = data[os.write(self._file_descriptor, data) :]


class NameFile:
    """A text file that always contains one whole name, or nothing. `close` empties it.

    Raises:
        StoreError: If `path` cannot be written, is one of `protected_paths`, or exists with
            other content than a killed process would leave: a guest's title or a known name.
    """

    def __init__(
        self,
        path: Path,
        known_names: Collection[str],
        protected_paths: Mapping[str, Path],
        on_warning_changed: Callable[[], object],
    ) -> None:
        self.path = path
        self._name = ""
        validate_replaceable(path, protected_paths)
        _validate_existing_content(path, known_names)
        self._write("")
        self._writer = _BackgroundWriter(self._write, 1, on_warning_changed)

    @property
    def warning_message(self) -> str:
        return str(self._writer.error or "")

    def set_name(self, name: str) -> None:
        if name != self._name:
            self._name = name
            self._writer.submit(name)

    def close(self) -> None:
        self.set_name("")
        self._writer.close()

    def _write(self, name: str) -> None:
        # Not private, since the program that displays the name may run as another user.
        write_atomically(self.path, [name.encode()], is_private=False)


def _validate_existing_content(path: Path, known_names: Collection[str]) -> None:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_NAME_FILE_BYTES + 1)
    except FileNotFoundError:
        return
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}") from error
    text = content.decode("utf-8-sig", "replace").strip()
    is_name = not text or text in known_names or UNNAMED_TITLE_PATTERN.fullmatch(text)
    if len(content) > _MAX_NAME_FILE_BYTES or not is_name:
        raise StoreError(
            f"{path}: is not a name file, so it was left unchanged; choose a new or an empty file"
        )
