"""Fixtures for the tests of the GUI."""

import gc

import pytest
from PySide6.QtCore import QCoreApplication, QSettings, Qt

from support.window_driver import WindowDriver

# The native dialogs of Windows and macOS do not receive simulated input.
QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)


@pytest.fixture(scope="session", autouse=True)
def qt_settings_directory(tmp_path_factory):
    """Redirect the file dialog's state, which Qt would store in the first test's home directory."""
    directory = str(tmp_path_factory.mktemp("qt-settings"))
    QSettings.setPath(QSettings.Format.NativeFormat, QSettings.Scope.UserScope, directory)


@pytest.fixture(autouse=True)
def collect_garbage():
    """Destroy the Qt objects of earlier tests now, on the GUI thread.

    A collection on a worker thread can deadlock: the destructor holds a mutex of Qt and waits for
    the GIL, while the GUI thread holds the GIL and waits for that mutex.
    """
    gc.collect()


@pytest.fixture
def app(qtbot, home):
    """A `WindowDriver`, whose window is closed after the test."""
    driver = WindowDriver(qtbot)
    yield driver
    driver.close()
