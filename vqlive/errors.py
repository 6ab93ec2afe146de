"""The exceptions and warnings of vqlive. Each message is one line that can be shown to a user."""

from enum import Enum
from types import UnionType


class ErrorHint(Enum):
    """How to resolve an error, worded for the Python API. The CLI and the GUI reword these."""

    ADD_OR_REPLACE = "pass add=True or replace=True, or choose another name"
    CHOOSE_TRACK = "choose one with AudioFile(path, track=N), or track='all'"
    DOWNLOAD_ENCODER = "call vqlive.download_encoder()"
    ENROLL = "start with Database.enroll()"
    ENROLL_WORDS = "start with Database.enroll_words()"
    FORCE = "pass force=True to accept it unchanged"
    OVERWRITE = "choose another name, or pass overwrite=True"
    RESOLVE_CONFLICT = "pass on_clash='skip', 'replace' or 'rename'"
    USE_ENCODER_FILE = "try again, or download it manually and call vqlive.use_encoder(path)"


class _HintedException(Exception):
    """The common base of errors and warnings. Its message is `cause`, followed by `hint`."""

    def __init__(self, cause: str, hint: ErrorHint | None = None) -> None:
        super().__init__(f"{cause}; {hint.value}" if hint else cause)
        self.cause = cause
        self.hint = hint

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle without calling `__init__`, whose parameters differ between subclasses."""
        return _restore_exception, (type(self), self.args), vars(self)


def _restore_exception(
    exception_type: type[_HintedException], arguments: tuple[object, ...]
) -> _HintedException:
    return exception_type.__new__(exception_type, *arguments)


class VqliveError(_HintedException):
    """The base class of vqlive's errors. `cause` is the message without its `hint`."""


class SettingsError(VqliveError):
    """A setting or an argument is invalid, out of range or of the wrong type."""


class AudioError(VqliveError):
    """A file or an array contains no usable audio."""


class DeviceError(VqliveError):
    """An audio device cannot be used."""


class SpeakerError(VqliveError):
    """A speaker name is unknown, in use or invalid, or a recording is unusable for enrollment."""


class TakeError(SpeakerError):
    """An enrollment recording is clearly of another speaker, or has no dominant speaker."""


class WordsError(TakeError):
    """Some words must be recorded again.

    `doubts` has a pair for each: the index of its recording, from 0, and its digit or None.
    """

    def __init__(self, cause: str, doubts: list[tuple[int, int | None]]) -> None:
        super().__init__(cause, ErrorHint.FORCE)
        self.doubts = doubts


class NameClashError(SpeakerError):
    """Some of the speakers to import are already enrolled. `names` lists them."""

    def __init__(self, source: object, names: list[str]) -> None:
        cause = f"{source}: already enrolled: {', '.join(names)}. No speaker was imported"
        super().__init__(cause, ErrorHint.RESOLVE_CONFLICT)
        self.names = names


class StoreError(VqliveError):
    """A database or another file cannot be read or written."""


class ModelError(VqliveError):
    """A model is missing or unusable."""


class CorpusError(VqliveError):
    """A directory cannot be used as a corpus."""


class LabelsError(VqliveError):
    """A file of turns, a UEM or a transcript cannot be read, or does not fit the recording."""


class VqliveWarning(_HintedException, UserWarning):
    """The base class of vqlive's warnings."""


class AudioWarning(VqliveWarning):
    """The audio is clipped, or only part of a file was used: it is damaged or has other tracks."""


class DeviceWarning(VqliveWarning):
    """An input device has a fault that does not stop the capture."""


class LabelsWarning(VqliveWarning):
    """A recording has no counterpart among the files to score, or has another id there."""


class SpeakerWarning(VqliveWarning):
    """A second speaker was removed from a recording, or a speaker is enrolled under two names."""


class ModelWarning(VqliveWarning):
    """The speaker encoder is not the calibrated one, or the segmentation download failed."""

    UNCALIBRATED = (
        "this speaker encoder is not calibrated: the thresholds were measured with CAM++, "
        "so it may accept unenrolled speakers or reject enrolled ones"
    )


def validate_type(
    name: str, value: object, expected_type: type | UnionType, type_description: str
) -> None:
    """Raise `SettingsError` unless `value` is an instance of `expected_type`.

    The message reads "`name` must be `type_description`, not" and the actual type.
    """
    if not isinstance(value, expected_type):
        raise SettingsError(f"{name} must be {type_description}, not {type(value).__name__}")
