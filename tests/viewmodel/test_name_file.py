"""The file that contains the current speaker's name, and its handling of write failures."""

from contextlib import closing

import pytest

from support.waiting import wait_until
from vqlive import StoreError
from vqlive.viewmodel.outputs import NameFile


def test_name_file_raises_if_directory_is_missing(tmp_path):
    with pytest.raises(StoreError, match="directory does not exist"):
        NameFile(tmp_path / "missing/name.txt", (), {}, lambda: None)


@pytest.mark.parametrize("latest_name", ["Linda", "John"])
def test_name_file_reports_write_failure_and_recovers(tmp_path, latest_name):
    directory = tmp_path / "overlay"
    directory.mkdir()
    path = directory / "name.txt"
    warnings = []
    name_file = NameFile(path, (), {}, lambda: warnings.append(name_file.warning_message))
    with closing(name_file):
        path.unlink()
        directory.rmdir()
        name_file.set_name("Linda")
        wait_until(lambda: warnings)
        assert warnings == [f"{path}: its directory does not exist"]

        name_file.set_name(latest_name)
        directory.mkdir()
        wait_until(lambda: len(warnings) == 2)
        assert warnings[1] == name_file.warning_message == ""
        wait_until(lambda: path.read_text() == latest_name)
    assert path.read_text() == ""
    assert list(directory.iterdir()) == [path]
