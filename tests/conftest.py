"""Fixtures and hooks for all tests. They isolate each test from the user's files and devices."""

import os
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.audio import NAMES, get_enrollment_path
from support.files import ROOT
from support.remote_sound import ADDRESS_VARIABLE, RemoteSoundServer
from support.screen import start_screen
from support.scripted_microphone import ScriptedMicrophone
from support.sound import SoundServer
from support.sound_cards import SoundCards
from vqlive import Database, use_encoder
from vqlive.evaluation.word_trials import DigitSpeaker
from vqlive.system import paths

SLOW_FIXTURES = {"mic", "screen", "qtbot", "shared"}
PLATFORMS_BY_MARKER = {"linux": {"linux"}, "posix": {"linux", "darwin"}, "windows": {"win32"}}
MAX_WORKER_COUNT = 8
THREAD_EXIT_TIMEOUT_S = 10

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background job ignores SIGINT, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Skip tests that are marked for another platform, and add the `quick` marker.

    A test is quick if it needs no audio device, display or real speech.
    """
    for item in items:
        is_slow = SLOW_FIXTURES & set(item.fixturenames) or item.get_closest_marker("slow")
        if not is_slow:
            item.add_marker("quick")
        for marker_name, platforms in PLATFORMS_BY_MARKER.items():
            marker = item.get_closest_marker(marker_name)
            if marker and sys.platform not in platforms:
                item.add_marker(pytest.mark.skip(reason=f"needs {marker.args[0]}"))


def pytest_xdist_auto_num_workers():
    """Run in parallel only on Linux, where each worker has its own X server and sound server."""
    return min(os.cpu_count() + 1, MAX_WORKER_COUNT) if sys.platform == "linux" else 0


def redirect_user_directories(home_directory, monkeypatch):
    """Point platformdirs into `home_directory`. Abort the test run if that has no effect."""
    subdirectories_by_variable = {
        "XDG_DATA_HOME": "data",
        "XDG_CONFIG_HOME": "config",
        "XDG_CACHE_HOME": "cache",
        "WIN_PD_OVERRIDE_APPDATA": "data",
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": "data",
    }
    for variable, subdirectory in subdirectories_by_variable.items():
        monkeypatch.setenv(variable, str(home_directory / subdirectory))
    for path in (
        paths.get_default_database_path(),
        paths.get_encoder_path(),
        paths.get_settings_path(),
    ):
        if not path.is_relative_to(home_directory):
            pytest.exit(f"{path} is outside the temporary home directory {home_directory}")


def list_vqlive_threads():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith("vqlive")]


@pytest.fixture(scope="session", autouse=True)
def no_real_home(tmp_path_factory):
    """Redirect the user directories for fixtures whose scope is wider than one test."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        redirect_user_directories(tmp_path_factory.mktemp("home"), monkeypatch)
        yield


@pytest.fixture(scope="session", autouse=True)
def sound_server():
    """Hide the real audio devices from every test. PulseAudio itself starts only with `mic`.

    The value is None on a platform that has no virtual microphone.
    """
    if sys.platform == "linux" or ADDRESS_VARIABLE in os.environ:
        server = SoundServer() if sys.platform == "linux" else RemoteSoundServer()
        yield server
        server.close()
    else:
        stub_directory = str(ROOT / "tests/support/no_sound")
        sys.path.insert(0, stub_directory)
        os.environ["PYTHONPATH"] = stub_directory
        yield None


@pytest.fixture
def mic(sound_server):
    """The running sound server. Its `play` method sends audio to the virtual microphone."""
    if not sound_server:
        pytest.skip("the virtual microphone needs Linux, or Wine on Linux")
    sound_server.plug_in()
    yield sound_server
    sound_server.unplug()


@pytest.fixture
def sound_cards(mic, monkeypatch, tmp_path):
    return SoundCards(mic, monkeypatch, tmp_path)


@pytest.fixture
def scripted_mic(monkeypatch):
    microphone = ScriptedMicrophone()
    monkeypatch.setattr("vqlive.streaming.sources.Microphone", lambda *_: microphone)
    return microphone


@pytest.fixture(scope="session")
def screen():
    if sys.platform == "linux":
        start_screen()


@pytest.fixture(scope="session")
def qapp_args(screen):
    """Override pytest-qt's fixture, so that the X server starts before `QApplication`."""
    return ["vqlive"]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Give each test an empty home directory, and fail the test if it leaks a thread."""
    home_directory = tmp_path_factory.mktemp("home")
    redirect_user_directories(home_directory, monkeypatch)
    yield home_directory
    deadline_s = time.monotonic() + THREAD_EXIT_TIMEOUT_S
    while thread_names := list_vqlive_threads():
        assert time.monotonic() < deadline_s, (
            f"threads still running {THREAD_EXIT_TIMEOUT_S} s after the test: {thread_names}"
        )
        time.sleep(0.02)


@pytest.fixture(scope="session")
def enrolled_file(tmp_path_factory):
    """The path of a database with the three demo speakers. Copy it before writing to it."""
    database = Database(tmp_path_factory.mktemp("enrolled") / "speakers.db", preset="robust")
    for name in NAMES:
        database.enroll(name, get_enrollment_path(name))
    return database.path


@pytest.fixture
def database(enrolled_file, home):
    """The default database, with the three demo speakers enrolled."""
    database = Database()
    database.path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(enrolled_file, database.path)
    return database


@pytest.fixture(scope="session")
def shared():
    """The directory of real speech and reference values, which is outside the repository."""
    directory = Path(os.environ.get("VQLIVE_TEST_DATA", ROOT.parent / "shared"))
    if not (directory / "speech").is_dir():
        pytest.skip(f"real speech and reference values are not in {directory} (VQLIVE_TEST_DATA)")
    return directory


@pytest.fixture(scope="session")
def encoder_file():
    path = os.environ.get("VQLIVE_TEST_ENCODER")
    if not path:
        pytest.skip("VQLIVE_TEST_ENCODER is not set to the path of a CAM++ model")
    return Path(path)


@pytest.fixture
def encoder(encoder_file, home):
    """Install the CAM++ encoder, which makes `neural` the default preset."""
    use_encoder(encoder_file)


@pytest.fixture(scope="session")
def digit_speakers(shared):
    """Two speakers, each with six repetitions of the digits 0 to 9."""
    return [
        DigitSpeaker.from_directory(shared / "speech/digits" / name)
        for name in ("arabic-13", "arabic-09")
    ]


@pytest.fixture
def digit_database(digit_speakers, home):
    """The default database, with the first of `digit_speakers` enrolled as Ann."""
    database = Database()
    database.enroll_words("Ann", "digits", *digit_speakers[0].rounds[:3], force=True)
    return database
