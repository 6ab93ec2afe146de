"""The Python API's documentation, input handling and exceptions."""

import inspect
import pickle
import pydoc

import numpy as np
import pytest
import soxr

import vqlive
from support.audio import read_enrollment, read_turn
from vqlive import Database, SpeakerError, VqliveError
from vqlive.cli.output import format_error
from vqlive.errors import ErrorHint

INVALID_CALLS = {
    "ragged audio": lambda database: database.identify([[0.0, 1.0], [0.0]]),
    "None as audio": lambda database: database.identify(None),
    "bytes as audio": lambda database: database.enroll("Al", b"RIFF"),
    "ragged block": lambda database: database.recognizer().push([0.0, [1.0]]),
    "int as name": lambda database: database.enroll(7, read_turn("John")),
    "None as claim": lambda database: database.verify(None, read_turn("John")),
    "str as rate": lambda database: database.identify(read_turn("John"), rate="fast"),
    "zero rate": lambda database: database.identify(read_turn("John"), rate=0),
    "None as export path": lambda database: database.export_speakers(None),
    "unknown on_clash": lambda database: database.import_speakers(database.path, on_clash="merge"),
    "int as database path": lambda _: Database(7),
    "NUL in path": lambda _: vqlive.read_audio("a\0.wav"),
    "str as strictness": lambda _: vqlive.Tuning(strictness="high"),
    "float as frame_samples": lambda _: vqlive.Classic(frame_samples=256.5),
    "dict as classic": lambda _: vqlive.Preset("paper-mfcc", {"filters": 20}),
    "int as deltas": lambda _: vqlive.Classic(deltas=2),
    "path as batch": lambda database: database.identify_all("a.wav"),
    "AudioFile as batch": lambda database: database.identify_all(vqlive.AudioFile("a.wav")),
    "array as batch": lambda database: database.identify_all(read_turn("John")),
    "None as batch": lambda database: database.identify_all(None),
    "None as encoder path": lambda _: vqlive.use_encoder(None),
}
EXCEPTION_NAMES = [name for name in vqlive.__all__ if name.endswith(("Error", "Warning"))]
EXCEPTION_ARGUMENTS = {"WordsError": ("cause", [(1, 7)]), "NameClashError": ("a.db", ["Al"])}


def test_help_lists_every_export():
    help_text = pydoc.render_doc(vqlive, renderer=pydoc.plaintext)
    for name in vqlive.__all__:
        assert f"{name}(" in help_text


@pytest.mark.parametrize("name", vqlive.__all__)
def test_export_and_its_methods_have_docstrings(name):
    exported = getattr(vqlive, name)
    assert not exported.__doc__.startswith(f"{name}(")  # the docstring that dataclass generates
    for member_name, member in inspect.getmembers(exported):
        is_public = not member_name.startswith("_")
        if is_public and (inspect.isfunction(member) or type(member) is property):
            assert member.__doc__, member_name


@pytest.mark.parametrize("hint", ErrorHint)
def test_error_hint_has_python_and_command_line_wording(hint):
    error = VqliveError("it failed", hint)
    assert "--" not in str(error)
    assert "`vqlive" not in str(error)
    assert "--" in format_error(error) or "`vqlive" in format_error(error)


@pytest.mark.parametrize("name", EXCEPTION_NAMES)
def test_exception_survives_pickling(name):
    arguments = EXCEPTION_ARGUMENTS.get(name, ("cause", ErrorHint.FORCE))
    expected = getattr(vqlive, name)(*arguments)
    actual = pickle.loads(pickle.dumps(expected))
    assert type(actual) is type(expected)
    assert str(actual) == str(expected)
    assert vars(actual) == vars(expected)


@pytest.mark.parametrize("case", INVALID_CALLS)
def test_invalid_argument_raises_vqlive_error(database, case):
    with pytest.raises(VqliveError):
        INVALID_CALLS[case](database)


def test_enroll_accepts_generator_that_reuses_its_buffer(tmp_path):
    audio = read_enrollment("John")[:160_000]

    def generate_blocks():
        buffer = np.empty(1600, np.float32)
        for block in audio.reshape(-1, len(buffer)):
            buffer[:] = block
            yield buffer

    database = Database(tmp_path / "a.db")
    (take,) = database.enroll("John", generate_blocks()).takes
    np.testing.assert_allclose(database.take_audio(take.id), audio, atol=1e-6)


def test_arrays_are_accepted_at_any_sample_rate(tmp_path):
    database = Database(tmp_path / "a.db")
    database.enroll("Cori", soxr.resample(read_enrollment("Cori"), 16000, 48000), rate=48000)
    samples = soxr.resample(read_turn("Cori"), 16000, 44100)
    assert database.identify(samples, rate=44100).speaker == "Cori"
    assert database.verify("Cori", iter(np.array_split(samples, 9)), rate=44100).accepted
    tracked_updates = list(database.track(samples, rate=44100))
    pushed_updates = database.recognizer(rate=44100).push(samples, last=True)
    for updates in (tracked_updates, pushed_updates):
        assert updates[-1].time_s == pytest.approx(len(samples) / 44100, abs=1e-3)
    frames = vqlive.extract_features(samples, "paper-mfcc", rate=44100)
    assert frames.shape == vqlive.extract_features(read_turn("Cori"), "paper-mfcc").shape


@pytest.mark.parametrize(
    "name", ["\u200b", "\u200d\u2060", "\u3164", "<unknown>", "<Unknown\u200d>", "<guest-1>"]
)
def test_invisible_or_reserved_name_is_rejected(database, name):
    with pytest.raises(SpeakerError, match="name"):
        database.enroll(name, read_enrollment("John"))
    with pytest.raises(SpeakerError, match="name"):
        database.rename("John", name)


def test_rename_keeps_joiners_and_strips_other_zero_width_characters(database):
    database.rename("John", "علی\u200cمحمد")
    with pytest.raises(SpeakerError, match="already enrolled"):
        database.rename("Cori", "Lin\u200bda")
    assert database.speakers()[-1].name == "علی\u200cمحمد"
