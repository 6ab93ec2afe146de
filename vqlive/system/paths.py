"""Path validation, and the locations of vqlive's data, settings and bundled resources."""

import os
from importlib import resources
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from vqlive.errors import SettingsError, validate_type

FilePath = str | os.PathLike[str]


def validate_path(path: FilePath) -> str:
    """Return `path` as a string.

    Raises:
        SettingsError: If it is not a string or a path-like object, or contains a NUL character.
    """
    validate_type("path", path, str | os.PathLike, "a string or a Path")
    path_string = os.fsdecode(path)
    if "\0" in path_string:
        raise SettingsError(f"path cannot contain a NUL character: {path_string!r}")
    return path_string


def get_default_database_path() -> Path:
    return user_data_path("vqlive", appauthor=False) / "speakers.db"


def get_encoder_path() -> Path:
    return user_data_path("vqlive", appauthor=False) / "encoder.onnx"


def get_segmentation_path() -> Path:
    return get_encoder_path().with_name("segmentation.onnx")


def get_settings_path() -> Path:
    return user_config_path("vqlive", appauthor=False) / "window.ini"


def get_resource_path(name: str) -> Path:
    return Path(str(resources.files("vqlive.resources") / name))
