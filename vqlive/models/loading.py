"""Loading of a model's two parts: its JSON manifest and its ONNX Runtime inference session."""

import json
import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vqlive.errors import ModelError
from vqlive.system.paths import get_resource_path

# Identifies a network, describes its input, and contains every parameter that was fitted to it.
Manifest = dict[str, Any]

_LOG_SEVERITY_FATAL = 4
# onnxruntime 1.21 to 1.28 fuses a Pad node into a following AveragePool, and then divides a short
# last window by the full kernel length. That changes the embeddings of WeSpeaker's CAM++.
_DISABLED_OPTIMIZERS = {"Pad_Fusion"}


@cache
def load_manifest(name: str) -> Manifest:
    """Return the bundled manifest `models/<name>.json`.

    `scripts/fit_model.py` writes it, and docs/model-card.md describes its keys.
    """
    manifest: Manifest = json.loads(get_resource_path(f"models/{name}.json").read_bytes())
    return manifest


def open_session(model: Path | bytes) -> Any:
    """Return a single-threaded CPU inference session, with no telemetry and only fatal logging.

    Any thread may run the session.

    Raises:
        ModelError: If onnxruntime cannot be imported.
    """
    # onnxruntime's wheels can send telemetry, and read this variable during import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        _add_cpp_runtime_directory()
        import onnxruntime
    except (ImportError, OSError) as error:
        raise ModelError(f"onnxruntime cannot load ({error}); reinstall it") from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _LOG_SEVERITY_FATAL
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=_DISABLED_OPTIMIZERS
    )


def describe_error(error: Exception) -> str:
    """Return the message of an onnxruntime exception on one line, without its status prefix."""
    return " ".join(str(error).rsplit(" : ", 1)[-1].split())


@cache
def _add_cpp_runtime_directory() -> object:
    """On Windows, add shiboken6's directory to the DLL search path, and return the handle.

    onnxruntime requires MSVCP140.dll but does not include it. PySide6's shiboken6 does.
    """
    spec = find_spec("shiboken6")
    if sys.platform == "win32" and spec and spec.origin:
        return os.add_dll_directory(os.path.dirname(spec.origin))
    return None
