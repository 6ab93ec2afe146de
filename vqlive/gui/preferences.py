"""The settings that the application stores between runs."""

from dataclasses import asdict
from typing import Any, TypeVar

from PySide6.QtCore import QByteArray, QSettings

from vqlive.config import PRESET_NAMES, Classic, Preset, PresetName, Tuning
from vqlive.errors import SettingsError
from vqlive.scoring.pipeline import get_default_preset
from vqlive.system.paths import get_settings_path

Value = TypeVar("Value", str, int, float, bool, QByteArray)


class Preferences:
    """An INI file. A value that is missing or invalid reads as its default."""

    def __init__(self) -> None:
        self._settings = QSettings(str(get_settings_path()), QSettings.Format.IniFormat)

    def get(self, key: str, default: Value) -> Value:
        value = self._settings.value(key, default, type(default))
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: object) -> None:
        self._settings.setValue(key, value)

    def save(self) -> None:
        self._settings.sync()

    @property
    def preset_name(self) -> PresetName:
        """Stored per default preset, so that installing or removing the encoder takes effect."""
        stored_name = self.get(f"preset_over_{get_default_preset()}", "")
        return next((name for name in PRESET_NAMES if name == stored_name), get_default_preset())

    @preset_name.setter
    def preset_name(self, name: PresetName) -> None:
        self.set(f"preset_over_{get_default_preset()}", name)

    @property
    def classic(self) -> Classic:
        """The parameters of the paper presets."""
        values: Any = {key: self.get(key, default) for key, default in asdict(Classic()).items()}
        try:
            return Preset("paper-mfcc", Classic(**values)).classic
        except SettingsError:
            return Classic()

    @classic.setter
    def classic(self, classic: Classic) -> None:
        for key, value in asdict(classic).items():
            self.set(key, value)

    @property
    def tuning(self) -> Tuning:
        """The threshold is not stored, since it suits only one preset and one set of speakers."""
        default = Tuning()
        measure: Any = self.get("measure", str(default.measure))
        try:  # read as text, since some versions of Qt would read numbers in single precision
            window_s = float(self.get("window_s", str(default.window_s)))
            strictness = float(self.get("strictness", str(default.strictness)))
            return Tuning(window_s, strictness, measure)
        except (SettingsError, ValueError):
            return default

    @tuning.setter
    def tuning(self, tuning: Tuning) -> None:
        for key in ("window_s", "strictness", "measure"):
            self.set(key, str(getattr(tuning, key)))
