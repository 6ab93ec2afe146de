"""Atomic file replacement: a reader sees the old file or the complete new one, never a part."""

import ctypes
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from vqlive.errors import StoreError
from vqlive.system.process import exit_on_termination_signals

# A Windows ACL that inherits nothing, with full access for the owner, administrators and SYSTEM.
_OWNER_ONLY_SDDL = "D:P(A;;FA;;;OW)(A;;FA;;;BA)(A;;FA;;;SY)"
_SDDL_REVISION = 1
_DACL_SECURITY_INFORMATION = 4


def write_atomically(target: Path, chunks: Iterable[bytes], *, is_private: bool = True) -> None:
    """Write `chunks` to `target` through `replace_atomically`."""
    with (
        replace_atomically(target, is_private=is_private) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        file.writelines(chunks)


@contextmanager
def replace_atomically(target: Path, *, is_private: bool = True) -> Iterator[Path]:
    """Yield the path of an empty file, which replaces `target` unless the block raises.

    The file is in a temporary directory beside `target`. That is not hidden, so that the user can
    find it after a power failure. Only its owner can read the file, unless `is_private` is False,
    in which case its mode follows the umask.

    Raises:
        StoreError: If `target` is not a regular file, or in place of any `OSError`.
    """
    validate_replaceable(target)
    try:
        with (
            exit_on_termination_signals(),
            tempfile.TemporaryDirectory(
                prefix="vqlive-unfinished-", dir=target.parent
            ) as temporary_directory,
        ):
            temporary_path = Path(temporary_directory) / target.name
            if is_private:
                create_private_file(temporary_path)
            else:
                temporary_path.touch()
            yield temporary_path
            with temporary_path.open("rb+") as file:
                os.fsync(file.fileno())
            temporary_path.replace(target)
    except OSError as error:
        cause = error.strerror if target.parent.is_dir() else "its directory does not exist"
        raise StoreError(f"{target}: {cause}") from error


def validate_replaceable(target: Path, protected_paths: Mapping[str, Path] | None = None) -> None:
    """Raise `StoreError` if `target` is a directory, a device, or one of `protected_paths`.

    The keys of `protected_paths` describe the paths in the message. The paths need not exist yet.
    """
    if os.path.exists(target) and not os.path.isfile(target):
        raise StoreError(f"{target}: is not a regular file; choose another path")
    for description, path in (protected_paths or {}).items():
        if _is_same_file(target, path):
            raise StoreError(f"{target}: is {description}; choose another path")


def _is_same_file(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def create_private_file(path: Path) -> None:
    """Create an empty file that other users cannot read, if the file system has permissions."""
    path.touch(mode=0o600)
    if sys.platform == "win32":  # there, the mode sets only the read-only flag
        advapi32 = ctypes.windll.advapi32
        descriptor = ctypes.c_void_p()
        if not advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(
            _OWNER_ONLY_SDDL, _SDDL_REVISION, ctypes.byref(descriptor), None
        ):
            raise ctypes.WinError()
        advapi32.SetFileSecurityW(str(path), _DACL_SECURITY_INFORMATION, descriptor)
        ctypes.windll.kernel32.LocalFree(descriptor)
