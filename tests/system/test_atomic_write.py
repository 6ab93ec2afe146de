"""Tests of atomic file replacement."""

import errno
import os
import stat

import pytest

from vqlive.errors import StoreError
from vqlive.system.atomic_write import write_atomically


@pytest.mark.posix("file modes")
@pytest.mark.parametrize(("is_private", "expected_mode"), [(True, 0o600), (False, 0o644)])
def test_write_atomically_sets_file_mode(tmp_path, is_private, expected_mode):
    target = tmp_path / "output.txt"
    original_umask = os.umask(0o022)
    try:
        write_atomically(target, [b"first ", b"second"], is_private=is_private)
    finally:
        os.umask(original_umask)
    assert target.read_bytes() == b"first second"
    assert stat.S_IMODE(target.stat().st_mode) == expected_mode


def test_write_atomically_leaves_target_unchanged_on_error(tmp_path):
    def generate_chunks():
        yield b"new"
        raise OSError(errno.ENOSPC, "No space left on device")

    target = tmp_path / "output.txt"
    target.write_bytes(b"old")
    with pytest.raises(StoreError, match=r"output\.txt: No space left"):
        write_atomically(target, generate_chunks())
    assert target.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [target]
