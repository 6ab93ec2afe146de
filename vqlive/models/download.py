"""Installation of the `neural` preset's models. This is vqlive's only internet access."""

import hashlib
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event

from vqlive.errors import ModelError, ModelWarning, StoreError
from vqlive.models.encoder import Encoder
from vqlive.models.hub import HubFile, fetch_blocks
from vqlive.models.segmentation import SegmentationModel
from vqlive.system.atomic_write import replace_atomically
from vqlive.system.paths import FilePath, get_encoder_path, get_segmentation_path, validate_path

ProgressCallback = Callable[[int], object]  # takes a byte count
CAM_PLUS_PLUS = HubFile(
    repository="csukuangfj/speaker-embedding-models",
    revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    filename="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    size_bytes=28_281_164,
)
SEGMENTATION = HubFile(
    repository="onnx-community/pyannote-segmentation-3.0",
    revision="733a93b6473d019a773298e08cefa686894b1854",
    filename="onnx/model.onnx",
    sha256="057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25",
    size_bytes=5_986_908,
)
DOWNLOAD_BYTES = CAM_PLUS_PLUS.size_bytes + SEGMENTATION.size_bytes


def _raise_if_cancelled(cancelled: Event | None) -> None:
    if cancelled and cancelled.is_set():
        raise ModelError("cancelled; nothing was installed")


def _validate_encoder(path: Path) -> None:
    Encoder(path)  # raises ModelError if the file is unusable


def _validate_segmentation(path: Path) -> None:
    SegmentationModel(path).validate()


@contextmanager
def _stage_model(target_path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `target_path` unless the block raises."""
    try:
        target_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"{target_path.parent}: {error.strerror}") from error
    with replace_atomically(target_path) as temporary_path:
        yield temporary_path


def download_file(
    source: HubFile, path: Path, on_bytes: ProgressCallback, cancelled: Event
) -> None:
    """Write `source` to `path`, and verify its hash. `on_bytes` receives each block's size."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for block in fetch_blocks(source, cancelled):
            digest.update(block)
            on_bytes(file.write(block))
    _raise_if_cancelled(cancelled)
    if digest.hexdigest() != source.sha256:
        raise ModelError(f"{source.url}: the download has the wrong SHA-256, so it was discarded")


def download_encoder(
    source: HubFile = CAM_PLUS_PLUS,
    on_progress: ProgressCallback | None = None,
    cancelled: Event | None = None,
    *,
    segmentation_source: HubFile | None = SEGMENTATION,
) -> None:
    """Fetch CAM++ and pyannote's segmentation model (34 MB), and make `neural` the default preset.

    The server is huggingface.co, or `HF_ENDPOINT` if that is set. An interrupted transfer is
    retried and resumed. If only the segmentation model fails, a `ModelWarning` is issued, since
    `neural` also works without it.

    Args:
        source: The encoder to download.
        on_progress: Receives the cumulative byte count. It replaces the progress bar on stderr.
        cancelled: Set this event to stop the download.
        segmentation_source: The segmentation model to download, or None to skip it.

    Raises:
        ModelError: If the download is cancelled, or the encoder cannot be downloaded, has the
            wrong hash or is unusable. Nothing is installed.
        StoreError: If a model cannot be saved. Nothing is installed.
    """
    from tqdm import tqdm

    cancelled = cancelled or Event()
    total_bytes = sum(file.size_bytes for file in (source, segmentation_source) if file)
    byte_count = 0

    def report_bytes(block_size: int) -> None:
        nonlocal byte_count
        byte_count += block_size
        progress_bar.update(block_size)
        if on_progress:
            on_progress(byte_count)

    with (
        _stage_model(get_encoder_path()) as encoder_path,
        tqdm(
            total=total_bytes, unit="B", unit_scale=True, disable=True if on_progress else None
        ) as progress_bar,
    ):
        download_file(source, encoder_path, report_bytes, cancelled)
        _validate_encoder(encoder_path)
        _raise_if_cancelled(cancelled)
        if segmentation_source:
            try:
                with _stage_model(get_segmentation_path()) as segmentation_path:
                    download_file(segmentation_source, segmentation_path, report_bytes, cancelled)
            except ModelError as error:
                _raise_if_cancelled(cancelled)
                message = f"neural will run without the segmentation model: {error}"
                warnings.warn(message, ModelWarning, stacklevel=2)


def use_encoder(
    path: FilePath, cancelled: Event | None = None, *, segmentation: FilePath | None = None
) -> None:
    """Install a copy of an ONNX speaker encoder, and make `neural` the default preset.

    Args:
        path: An encoder in sherpa-onnx's format, whose input is Kaldi's 80-band filterbank.
        cancelled: Set this event to stop the installation.
        segmentation: An ONNX export of pyannote's segmentation 3.0, which improves offline
            diarization.

    Raises:
        ModelError: If a file is not such a model, or `cancelled` is set. Nothing is installed.
        StoreError: If a copy cannot be saved. Nothing is installed.
    """
    with ExitStack() as stack:
        stack.enter_context(_stage_copy(path, get_encoder_path(), _validate_encoder))
        if segmentation is not None:
            stack.enter_context(
                _stage_copy(segmentation, get_segmentation_path(), _validate_segmentation)
            )
        _raise_if_cancelled(cancelled)


@contextmanager
def _stage_copy(
    source: FilePath, target_path: Path, validate_model: Callable[[Path], None]
) -> Iterator[None]:
    """Make a validated copy of `source`, which replaces `target_path` unless the block raises."""
    source_path = Path(validate_path(source))
    if not source_path.is_file():
        raise ModelError(f"{source_path}: no such file")
    validate_model(source_path)
    with _stage_model(target_path) as temporary_path:
        shutil.copyfile(source_path, temporary_path)
        validate_model(temporary_path)  # fails if the weights are in external files
        yield


def remove_encoder() -> None:
    """Delete the models of `neural`, and make `robust` the default preset.

    Raises:
        StoreError: If a file cannot be deleted.
    """
    for path in (get_encoder_path(), get_segmentation_path()):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"{path}: {error.strerror}") from error
