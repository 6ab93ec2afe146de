"""After a kill, a full disk or a read-only directory, the database has its old or its new state."""

import os
import shutil
import subprocess
import sys

import pytest

from support.audio import get_enrollment_path, read_enrollment, read_turn, write_audio
from support.commands import run_for_error, run_vqlive
from support.files import ROOT
from vqlive import Database
from vqlive.storage.store import Store

ENROLL_ARGUMENTS = ("enroll", "New", get_enrollment_path("John"), "--force")
FREE_SPACE_BYTES = 50_000  # too little for that enrollment


def read_contents(path):
    """Return each speaker's name and FLAC data, as a hashable value."""
    with Store(path).begin_read() as transaction:
        return tuple(
            (speaker.name, *(transaction.read_flac(take.id) for take in speaker.takes))
            for speaker in transaction.get_speakers()
        )


@pytest.mark.parametrize(
    "operation", ["enroll", "replace", "rename", "remove", "import", "migrate"]
)
@pytest.mark.linux("fork")
def test_killed_writer_leaves_old_or_new_state(database, tmp_path, operation):
    if operation == "migrate":
        shutil.copy(ROOT / "tests/data/format-1.db", database.path)
    export = Database(tmp_path / "export")
    for name in ("Cori", "New"):
        export.enroll(name, read_enrollment("Linda")[:112_000], force=True)
    script = ROOT / "tests/storage/kill_writer.py"
    python_path = os.pathsep.join(map(str, (ROOT, ROOT / "tests")))
    subprocess.run(
        [sys.executable, script, database.path, export.path, operation, tmp_path],
        check=True,
        timeout=300,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": python_path},
    )
    assert list(tmp_path.glob("*-journal")), "no writer was killed during a write"
    old_state = read_contents(database.path)
    new_state = read_contents(tmp_path / "uninterrupted.db")
    assert old_state != new_state
    assert {read_contents(path) for path in tmp_path.glob("*.db")} == {old_state, new_state}


@pytest.mark.posix("a limit on the size of files")
def test_file_size_limit_leaves_database_unchanged(database):
    import resource

    original_contents = read_contents(database.path)
    limit_bytes = database.path.stat().st_size + FREE_SPACE_BYTES

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

    assert "full" in run_for_error(*ENROLL_ARGUMENTS, preexec_fn=limit_file_size)
    assert read_contents(database.path) == original_contents


@pytest.mark.linux("a private mount namespace")
def test_full_disk_leaves_database_unchanged(database, tmp_path):
    probe_command = ["unshare", "-rm", "mount", "-t", "tmpfs", "x", tmp_path]
    if subprocess.run(probe_command, capture_output=True, timeout=60).returncode:
        pytest.skip("this user may not mount a private tmpfs")
    # The arguments are the mount point, its size, the database, and the command. The database is
    # copied out afterwards, because the mount ends with its namespace.
    script = """
        mount -t tmpfs -o size=$1 x "$0" && cp "$2" "$0/a.db" && shift 2 && "$@"
        status=$?; cp "$0"/a.db* "$0/.."; exit $status
    """
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    size_bytes = database.path.stat().st_size + FREE_SPACE_BYTES
    prefix = ["unshare", "-rm", "sh", "-c", script, mount_point, str(size_bytes), database.path]
    message = run_for_error(*ENROLL_ARGUMENTS, "--db", mount_point / "a.db", prefix=prefix)
    assert "the disk is full" in message
    assert read_contents(tmp_path / "a.db") == read_contents(database.path)


@pytest.mark.posix("directory permissions")
def test_read_only_directory_rejects_changes_and_allows_identification(database, tmp_path):
    # File permissions apply to root only without this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    original_bytes = database.path.read_bytes()
    clip = write_audio(tmp_path / "a.wav", read_turn("John"))
    database.path.parent.chmod(0o500)
    assert "read-only" in run_for_error("speakers", "remove", "John", prefix=prefix)
    assert ": John" in run_vqlive("identify", clip, "--preset", "paper-mfcc", prefix=prefix).stdout
    database.path.parent.chmod(0o700)
    assert database.path.read_bytes() == original_bytes
