"""Every command, option, JSON key and Python name that release 0.2.0 documents.

These lists only grow. Removing an entry breaks users' programs, and needs an upgrade step in the
changelog.
"""

import dataclasses
import inspect
import tomllib

import click
import pytest

import vqlive
from support.audio import CONVERSATION, NAMES, get_enrollment_path, read_turn, write_audio
from support.commands import run_for_json, run_vqlive
from support.files import ROOT
from vqlive.cli import cli
from vqlive.evaluation.conversation_scoring import compute_room_metrics

FILE = "--audio-track --raw"
CLASSIC = "--frame --hop --filters --coefficients --lp-order --deltas --codebook-size"
DECISION = f"--db --preset --json --measure --strictness --threshold {CLASSIC}"
# Arguments are in order, in capitals. Brackets mark an optional one, and dots a variadic one.
COMMANDS = {
    "": "--demo --db --preset --json --changes --name-file --version",
    "replay": f"FILE --db --preset --json --changes --name-file {FILE}",
    "enroll": "[NAME] [FILES]... --add --replace --from-folder --from --to --digits --phrase"
    f" --force --db --preset --json {FILE} {CLASSIC}",
    "identify": f"FILES... {FILE} {DECISION}",
    "verify": f"NAME [FILE] --prompt --phrase --device --channel {FILE} {DECISION}",
    "track": f"FILE --format --changes --window {FILE} {DECISION}",
    "score": f"FILE --reference {FILE} {DECISION}",
    "split": f"FILE --out --overwrite {FILE} {DECISION}",
    "listen": f"--seconds --device --channel --format --changes --window {DECISION}",
    "features": f"FILE --preset --json {FILE} {CLASSIC}",
    "devices": "--json",
    "speakers list": "--db --json",
    "speakers rename": "NAME NEW_NAME --db --json",
    "speakers remove": "NAMES... --db --json",
    "speakers export": "FILE [NAMES]... --overwrite --db --json",
    "speakers import": "FILE --on-clash --db --json",
    "model download": "--db --json",
    "model use": "FILE --db --json",
    "model remove": "--db --json",
    "evaluate": "FOLDER --strangers --noise --snr --room --gain --narrowband --shot --enrolled"
    " --live --conversations --enroll-seconds --preset --json --window --measure --strictness"
    f" --threshold {CLASSIC}",
    "sweep": "FOLDER --out --experiment --codebook-size --filters --sigma --shot --enroll-length"
    " --seeds --enroll-seconds --preset --json",
}
FORMATS = "text json csv rttm audacity srt vtt summary"
CHOICES = {
    ("track", "--format"): FORMATS,
    ("listen", "--format"): FORMATS,
    ("track", "--preset"): "robust neural paper-mfcc paper-lpcc",
    ("track", "--measure"): "euclidean squared weighted",
    ("speakers import", "--on-clash"): "refuse skip replace rename",
    ("sweep", "--experiment"): "filters codebooks deltas noise certainty lengths confusion",
}

ENROLL_OPTIONS = "add=False, replace=False, force=False, rate=16000"
SIGNATURES = {
    "Database": "path=None, *, preset=None, tuning=None, progress=iter",
    "Database.enroll": f"self, name, *takes, {ENROLL_OPTIONS}",
    "Database.prepare": f"self, name, *takes, {ENROLL_OPTIONS}",
    "Database.enroll_words": f"self, name, kind, *takes, {ENROLL_OPTIONS}",
    "Database.commit": "self, *enrolments",
    "Database.identify": "self, audio, *, rate=16000",
    "Database.identify_all": "self, recordings, *, rate=16000",
    "Database.verify": "self, name, audio, *, prompt=None, phrase=False, rate=16000",
    "Database.challenge": "self, name, *, phrase=False",
    "Database.track": "self, audio, *, rate=16000",
    "Database.turns": "self, audio, *, rate=16000",
    "Database.score": "self, audio, reference, *, rate=16000",
    "Database.listen": "self, seconds=None, *, device=None, channel=None",
    "Database.recognizer": "self, *, rate=16000",
    "Database.speakers": "self",
    "Database.rename": "self, name, new_name",
    "Database.remove": "self, *names",
    "Database.take_audio": "self, take_id",
    "Database.delete_take": "self, name, take_id",
    "Database.move_take": "self, name, take_id, new_name",
    "Database.trim_take": "self, name, take_id, start_s, end_s",
    "Database.export_speakers": "self, path, *names, overwrite=False",
    "Database.import_speakers": "self, path, *, on_clash='refuse'",
    "Recognizer.push": "self, samples, *, last=False",
    "Recognizer.overall": "self",
    "Recognizer.reset": "self",
    "Challenge.answer": "self, audio, *, rate=16000",
    "Challenge.push": "self, samples",
    "Challenge.listen": "self, *, device=None, channel=None",
    "AudioFile": "path, track=None, raw_rate_hz=None, start_s=0.0, end_s=float('inf')",
    "Classic": "frame_samples=256, hop_samples=128, filters=29, coefficients=12, lp_order=12,"
    " deltas=False, codebook_size=16, seed=0",
    "Preset": "name, classic=vqlive.Classic()",
    "Tuning": "window_s=2.0, strictness=0.5, measure='euclidean', threshold=None",
    "Turn": "start_s, end_s, speaker, guest=None",
    "read_audio": "path",
    "extract_features": "audio, preset=None, *, rate=16000",
    "turns": "updates, start_s=0.0",
    "input_devices": "",
    "use_encoder": "path",
    "remove_encoder": "",
    "download_encoder": "*, on_progress=None, cancelled=None",
}
ATTRIBUTES = {
    "Result": "time_s state speaker speaker_id best scores sureness voice guest threshold"
    " speech_s note",
    "Verdict": "claim result failed accepted reason",
    "Turn": "start_s end_s speaker guest voice",
    "Speaker": "id name takes speech_s word_kinds",
    "Take": "id label added duration_s speech_s kind",
    "Rates": "identification_error diarization_error missed false_alarm confusion",
    "Enrolment": "name notes lookalike",
    "Device": "index name channels rate_hz default",
    "Preset": "name classic is_classic changed",
}
SUBCLASSES = {
    "VqliveError": "AudioError CorpusError DeviceError LabelsError ModelError SettingsError"
    " SpeakerError StoreError",
    "SpeakerError": "NameClashError TakeError",
    "TakeError": "WordsError",
    "VqliveWarning": "AudioWarning DeviceWarning ModelWarning SpeakerWarning",
}

RESULT_KEYS = "state speaker best scores sureness"
UPDATE_KEYS = f"time voice {RESULT_KEYS}"
SPEAKER_KEYS = "name takes speech_s"
JSON_KEYS = {
    "identify {clip}": f"file {RESULT_KEYS}",
    "identify {conversation}": f"file note {RESULT_KEYS}",
    "verify Linda {clip}": f"file claim accepted failed threshold {RESULT_KEYS}",
    "track {clip}": UPDATE_KEYS,
    "score {conversation} --reference {reference}": ATTRIBUTES["Rates"],
    "split {clip} --out voices": "voice file talk_s turns",
    "features {clip}": "features",
    "enroll Linda {clip} --add": SPEAKER_KEYS,
    "speakers list": SPEAKER_KEYS,
    "speakers rename Linda Lin": "renamed name",
    "speakers remove Linda": "removed",
    "speakers export team.vqlive": "exported",
    "speakers import {export} --on-clash skip": "name imported_as",
    "model remove": "preset speakers",
    "sweep {corpus} --out report --experiment certainty --codebook-size 2 --seeds 1": "report"
    " split skipped",
}


def get_command(path):
    command = cli
    for name in path.split():
        command = command.commands[name]
    return command


def get_exported(dotted_name):
    name, _, member = dotted_name.partition(".")
    assert name in vqlive.__all__
    return getattr(getattr(vqlive, name), member) if member else getattr(vqlive, name)


def assert_keys(record, expected_keys):
    assert record.keys() >= set(expected_keys.split())


def test_programs_are_installed_under_their_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert "vqlive" in project["scripts"]
    assert "vqlive-app" in project["gui-scripts"]


@pytest.mark.parametrize("path", COMMANDS)
def test_command_has_released_parameters(path):
    parameters, expected = get_command(path).params, COMMANDS[path].split()
    options = {name for parameter in parameters for name in parameter.opts}
    assert options >= {name for name in expected if name.startswith("--")}
    arguments = [
        (not parameter.required, parameter.nargs == -1)
        for parameter in parameters
        if isinstance(parameter, click.Argument)
    ]
    expected_arguments = [name for name in expected if not name.startswith("--")]
    assert len(arguments) == len(expected_arguments)
    for (is_optional, is_variadic), name in zip(arguments, expected_arguments, strict=True):
        assert is_optional or not name.startswith("[")
        assert is_variadic or not name.endswith("...")


@pytest.mark.parametrize(("path", "option"), CHOICES)
def test_option_has_released_choices(path, option):
    (parameter,) = (parameter for parameter in get_command(path).params if option in parameter.opts)
    assert set(parameter.type.choices) >= set(CHOICES[path, option].split())


@pytest.mark.parametrize("name", SIGNATURES)
def test_callable_accepts_released_calls(name):
    released = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    current = inspect.signature(get_exported(name)).parameters
    for index, expected in enumerate(released.values()):
        actual = current[expected.name]
        if expected.kind is not expected.KEYWORD_ONLY:
            assert (list(current).index(actual.name), actual.kind) == (index, expected.kind)
        if expected.default is not expected.empty:
            assert actual.default == expected.default
    for added_name in current.keys() - released.keys():
        assert current[added_name].default is not inspect.Parameter.empty


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_record_has_released_attributes(name):
    record_type = get_exported(name)
    attributes = {*dir(record_type), *(field.name for field in dataclasses.fields(record_type))}
    assert attributes >= set(ATTRIBUTES[name].split())


@pytest.mark.parametrize("base_name", SUBCLASSES)
def test_exception_hierarchy_is_preserved(base_name):
    for name in SUBCLASSES[base_name].split():
        assert issubclass(get_exported(name), get_exported(base_name))


def test_challenge_and_word_verification_have_released_fields(
    digit_database, digit_speakers, tmp_path
):
    challenge = digit_database.challenge("Ann")
    assert {*dir(challenge)} >= {"name", "prompt", "heard", "verdict", "seconds_left"}
    answer = write_audio(tmp_path / "answer.wav", digit_speakers[0].rounds[3])
    assert_keys(
        run_for_json("verify", "Ann", answer, "--prompt", "48213", status=1)[0], "prompt failed"
    )
    assert_keys(run_for_json("speakers", "list")[0], "words")


@pytest.fixture
def command_inputs(database, tmp_path):
    database.export_speakers(tmp_path / "export.vqlive")
    return {
        "clip": write_audio(tmp_path / "clip.wav", read_turn("Linda")),
        "conversation": CONVERSATION,
        "reference": CONVERSATION.with_suffix(".txt"),
        "export": tmp_path / "export.vqlive",
        "corpus": get_enrollment_path("Linda").parent,
    }


@pytest.mark.parametrize("command_line", JSON_KEYS)
def test_json_output_has_released_keys(command_line, command_inputs, tmp_path):
    arguments = [argument.format(**command_inputs) for argument in command_line.split()]
    assert_keys(run_for_json(*arguments, cwd=tmp_path)[0], JSON_KEYS[command_line])


def test_evaluate_json_has_released_keys():
    header, *rows = run_for_json("evaluate", get_enrollment_path("Linda").parent, "--shot", 2)
    assert_keys(header, "preset speakers split")
    assert_keys(rows[0], "test condition shot_s enrolled shots stranger_shots error miss")
    assert_keys(rows[0], "equal_error named_rightly named_wrongly strangers_named")


def test_evaluate_json_has_released_keys_for_shared_rooms():
    keys = "named_rightly named_wrongly strangers_named file_error strangers_named_in_file"
    assert_keys(compute_room_metrics([]), keys)


def test_microphone_json_has_released_keys(mic):
    assert_keys(run_for_json("devices")[0], ATTRIBUTES["Device"])
    assert_keys(run_for_json("listen", "--seconds", 0.3)[0], UPDATE_KEYS)


def test_csv_output_has_released_columns(command_inputs):
    lines = run_vqlive("track", command_inputs["clip"], "--format", "csv").stdout.splitlines()
    assert lines[0].split(",") == ["time", "state", "speaker", "best", *NAMES]
