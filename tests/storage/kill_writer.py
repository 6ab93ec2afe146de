"""Kills a database writer before each of its write statements, and at times during its commit.

    kill_writer.py DATABASE EXPORT OPERATION OUTPUT_DIRECTORY

Each writer is a child process with its own copy of DATABASE in OUTPUT_DIRECTORY. The writer of
`uninterrupted.db` is not killed.
"""

import os
import shutil
import signal
import sqlite3
import sys
import time
from itertools import count

from support.audio import read_enrollment
from vqlive import Database

WRITE_PREFIXES = ("INSERT", "UPDATE", "DELETE", "COMMIT", "CREATE TABLE", "PRAGMA user")
COMMIT_KILL_DELAYS_S = [5e-5 * 2**exponent for exponent in range(8)]
KILL_TIMEOUT_S = 60

database_path, export_path, operation_name, output_directory = sys.argv[1:]
take = read_enrollment("John")[:112_000]
OPERATIONS = {
    "enroll": lambda database: database.enroll("New", take, take, force=True),
    "replace": lambda database: database.enroll("Cori", take, replace=True, force=True),
    "migrate": lambda database: database.enroll("New", take, force=True),
    "rename": lambda database: database.rename("Cori", "New"),
    "remove": lambda database: database.remove("Cori", "John"),
    "import": lambda database: database.import_speakers(export_path, on_clash="replace"),
}


def run_writer(copy_name, is_kill_point, kill_delay_s=0.0):
    """Run the operation in a child process, and return whether the child was killed.

    It is killed `kill_delay_s` after it reaches a statement for which `is_kill_point` is true.
    With no delay, it waits for the kill before executing that statement.
    """
    path = shutil.copy(database_path, f"{output_directory}/{copy_name}.db")
    read_fd, write_fd = os.pipe()

    def notify_parent(statement):
        if is_kill_point(statement):
            os.write(write_fd, b"!")
            time.sleep(0 if kill_delay_s else KILL_TIMEOUT_S)

    child_pid = os.fork()
    if child_pid == 0:
        trace_statements(notify_parent)
        OPERATIONS[operation_name](Database(path))
        os._exit(0)
    os.close(write_fd)
    if os.read(read_fd, 1):
        time.sleep(kill_delay_s)
        os.kill(child_pid, signal.SIGKILL)
    _, wait_status = os.waitpid(child_pid, 0)
    exit_code = os.waitstatus_to_exitcode(wait_status)
    assert exit_code <= 0
    return exit_code < 0


def trace_statements(callback):
    """Make every new SQLite connection pass its statements to `callback`."""
    connect = sqlite3.connect

    def connect_with_trace(*args, **kwargs):
        connection = connect(*args, **kwargs)
        # With a small cache, pages reach the file before the commit.
        connection.execute("PRAGMA cache_size = 5")
        connection.set_trace_callback(callback)
        return connection

    sqlite3.connect = connect_with_trace


def match_write_statement(target_index):
    """Return a predicate that is true for the write statement with this index."""
    indices = count()
    return lambda statement: statement.startswith(WRITE_PREFIXES) and next(indices) == target_index


run_writer("uninterrupted", lambda _: False)
for index in count():
    was_killed = run_writer(f"statement-{index}", match_write_statement(index))
    if not was_killed:
        break
for index, delay_s in enumerate(COMMIT_KILL_DELAYS_S):
    run_writer(f"commit-{index}", lambda statement: statement == "COMMIT", delay_s)
