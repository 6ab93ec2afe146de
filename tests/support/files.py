"""The repository's root directory, and a check of file permissions."""

import ctypes
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

_DACL_SECURITY_INFORMATION = 4
_SDDL_REVISION = 1
# The owner, the administrators and the system. Wine reports the owner by a numeric user SID.
_PRIVATE_SID_PREFIXES = ("OW", "BA", "SY", "S-1-5-21")


def is_private(path):
    """Return whether `path` is inaccessible to other unprivileged users."""
    if sys.platform != "win32":
        return path.stat().st_mode & 0o777 == 0o600
    sids = _list_dacl_sids(path)
    return bool(sids) and all(sid.startswith(_PRIVATE_SID_PREFIXES) for sid in sids)


def _list_dacl_sids(path):
    """Return the security identifier (SID) of each entry in a file's access control list."""
    advapi32 = ctypes.windll.advapi32
    descriptor = ctypes.create_string_buffer(4096)
    required_size = ctypes.c_ulong()
    assert advapi32.GetFileSecurityW(
        str(path),
        _DACL_SECURITY_INFORMATION,
        descriptor,
        len(descriptor),
        ctypes.byref(required_size),
    )
    sddl_text = ctypes.c_wchar_p()
    advapi32.ConvertSecurityDescriptorToStringSecurityDescriptorW(
        descriptor, _SDDL_REVISION, _DACL_SECURITY_INFORMATION, ctypes.byref(sddl_text), None
    )
    return re.findall(r";([\w-]+)\)", sddl_text.value)
