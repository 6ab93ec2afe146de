"""The commands that manage speakers, input devices and models."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vqlive.cli.options import SharedOptions, expand_wildcards, with_shared_options
from vqlive.cli.output import (
    ERROR_STATUS,
    format_count,
    format_error,
    print_error,
    print_warning,
)
from vqlive.cli.progress import show_elapsed_time, show_progress
from vqlive.errors import SpeakerError, VqliveError
from vqlive.formats.text_input import parse_time
from vqlive.names import escape_control_characters

if TYPE_CHECKING:
    from vqlive.results import WordKind
    from vqlive.storage.transaction import Speaker
    from vqlive.storage.transfer import OnClash


@click.command("enroll")
@click.argument("name", required=False)
@click.argument("files", nargs=-1, type=Path, callback=expand_wildcards)
@click.option("--add", is_flag=True, help="Add the recordings to an enrolled speaker.")
@click.option("--replace", is_flag=True, help="Replace an enrolled speaker's recordings.")
@click.option(
    "--from-folder",
    "directory",
    type=Path,
    metavar="DIR",
    help="Enroll a speaker from each DIR/NAME/… or DIR/NAME.wav.",
)
@click.option(
    "--from", "start_s", type=parse_time, default="0", metavar="S", help="Start at this time."
)
@click.option(
    "--to", "end_s", type=parse_time, default="inf", metavar="S", help="Stop at this time."
)
@click.option(
    "--digits", is_flag=True, help="Enroll digits from three files, each of 0 to 9 with pauses."
)
@click.option(
    "--phrase", is_flag=True, help="Enroll a pass phrase from three files, each of one repetition."
)
@click.option(
    "--force", is_flag=True, help="Store the recordings unchanged, without checking who speaks."
)
@with_shared_options("db", "preset", "json", "file", "classic")
@show_elapsed_time("enroll")
def enroll_speakers(
    options: SharedOptions,
    name: str | None,
    files: tuple[Path, ...],
    add: bool,
    replace: bool,
    force: bool,
    directory: Path | None,
    start_s: float,
    end_s: float,
    digits: bool,
    phrase: bool,
) -> None:
    """Enroll NAME from recordings, preferably with at least 15 s of speech."""
    errors: list[VqliveError] = []

    def report_error(error: VqliveError) -> None:
        print_error(format_error(error))
        errors.append(error)

    if [digits, phrase, bool(directory)].count(True) > 1:
        raise click.UsageError("choose one of --digits, --phrase and --from-folder")
    paths_by_name = _collect_enrollment_paths(name, files, directory)
    database = options.open_database()
    is_new_database = not database.path.exists()
    recordings_by_name = {
        speaker_name: [options.open_audio_file(path, start_s, end_s) for path in paths]
        for speaker_name, paths in paths_by_name.items()
    }
    flags = {"add": add, "replace": replace, "force": force}
    if digits or phrase:
        assert name is not None
        kind: WordKind = "digits" if digits else "phrase"
        speakers = [database.enroll_words(name, kind, *recordings_by_name[name], **flags)]
    else:
        batch = show_progress(recordings_by_name.items(), title="enrolling", unit="speaker")
        # All are stored together at the end, so that Ctrl-C changes nothing.
        speakers = database.commit(*database.prepare_all(batch, report_error, **flags))
    for speaker in speakers:
        options.print_record(_serialize_speaker(speaker), f"enrolled {_format_speaker(speaker)}")
    if is_new_database and speakers and not options.create_preset():
        _recommend_neural_preset()
    if errors:
        raise click.exceptions.Exit(ERROR_STATUS)


def _collect_enrollment_paths(
    name: str | None, files: tuple[Path, ...], directory: Path | None
) -> dict[str, list[Path]]:
    """Return the audio files by speaker name, from either NAME FILE... or --from-folder."""
    from vqlive.audio.directories import group_files_by_speaker, list_audio_files

    if directory and name is None:
        # The warnings are deferred, so that a directory with no audio prints only its error.
        skip_messages: list[str] = []
        paths_by_name = group_files_by_speaker(directory, skip_messages.append)
        for message in skip_messages:
            print_warning(message)
        return paths_by_name
    if directory or name is None or not files:
        raise click.UsageError("give either NAME FILE... or --from-folder DIR")
    paths = []
    for path in files:
        paths += list_audio_files(path) if path.is_dir() else [path]
    return {name: paths}


def _recommend_neural_preset() -> None:
    from vqlive.models.hub import get_hub_name
    from vqlive.scoring.pipeline import get_default_preset

    if get_default_preset() == "robust":
        print_error(
            "tip: the neural preset is far more accurate. `vqlive model download` fetches its "
            f"encoder, 34 MB, from {get_hub_name()}; nobody needs to record again"
        )


def _serialize_speaker(speaker: "Speaker") -> dict[str, object]:
    record: dict[str, object] = {
        "name": speaker.name,
        "takes": len(speaker.takes),
        "speech_s": round(speaker.speech_s, 2),
    }
    if speaker.word_kinds:
        record["words"] = speaker.word_kinds
    return record


def _format_speaker(speaker: "Speaker") -> str:
    takes = format_count(len(speaker.takes), "take")
    words = "".join(f", with {kind}" for kind in speaker.word_kinds)
    return f"{speaker.name}: {speaker.speech_s:.1f} s of speech in {takes}{words}"


@click.group("speakers")
def speakers_group() -> None:
    """List, rename, remove, export or import speakers."""


@speakers_group.command("list")
@with_shared_options("db", "json")
def list_speakers(options: SharedOptions) -> None:
    """List the enrolled speakers."""
    database = options.open_database()
    if options.db and not database.path.exists():
        raise SpeakerError(f"{database.path}: no such database")
    speakers = database.speakers()
    for speaker in speakers:
        options.print_record(_serialize_speaker(speaker), _format_speaker(speaker))
    if not speakers:
        click.echo(escape_control_characters(f"nobody is enrolled in {database.path}"), err=True)


@speakers_group.command("rename")
@click.argument("name")
@click.argument("new_name")
@with_shared_options("db", "json")
def rename_speaker(options: SharedOptions, name: str, new_name: str) -> None:
    """Rename a speaker."""
    options.open_database().rename(name, new_name)
    options.print_record(
        {"renamed": name, "name": new_name},
        escape_control_characters(f"renamed {name} to {new_name}"),
    )


@speakers_group.command("remove")
@click.argument("names", nargs=-1, required=True)
@with_shared_options("db", "json")
@show_elapsed_time("remove")
def remove_speakers(options: SharedOptions, names: tuple[str, ...]) -> None:
    """Remove speakers and erase their recordings."""
    options.open_database().remove(*names)
    for name in names:
        options.print_record({"removed": name}, escape_control_characters(f"removed {name}"))


@speakers_group.command("export")
@click.argument("file", type=Path)
@click.argument("names", nargs=-1)
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@with_shared_options("db", "json")
@show_elapsed_time("export")
def export_speakers(
    options: SharedOptions, file: Path, names: tuple[str, ...], overwrite: bool
) -> None:
    """Write the named speakers, or all, to FILE with their recordings."""
    for name in options.open_database().export_speakers(file, *names, overwrite=overwrite):
        options.print_record({"exported": name}, f"exported {name}")


@speakers_group.command("import")
@click.argument("file", type=Path)
@click.option(
    "--on-clash",
    type=click.Choice(["refuse", "skip", "replace", "rename"]),
    default="refuse",
    show_default=True,
    help="What to do with a name that is already enrolled.",
)
@with_shared_options("db", "json")
@show_elapsed_time("import")
def import_speakers(options: SharedOptions, file: Path, on_clash: "OnClash") -> None:
    """Add the speakers in an export file."""
    imported_names = options.open_database().import_speakers(file, on_clash=on_clash)
    for name, imported_name in imported_names.items():
        if imported_name is None:
            text = f"skipped {name}"
        elif imported_name == name:
            text = f"imported {name}"
        else:
            text = f"imported {name} as {imported_name}"
        options.print_record({"name": name, "imported_as": imported_name}, text)


@click.command("devices")
@with_shared_options("json")
def list_devices(options: SharedOptions) -> None:
    """List the microphones."""
    from vqlive.audio.devices import input_devices

    devices = input_devices()
    for device in devices:
        details = f"{device.channels} channels, {device.rate_hz:g} Hz"
        if device.default:
            details += ", default"
        name = escape_control_characters(device.name)
        options.print_record(asdict(device), f"{device.index:>3}  {name} ({details})")
    if not devices:
        click.echo("no microphone was found", err=True)


@click.group("model")
def model_group() -> None:
    """Set up the neural preset."""


@model_group.command("download")
@with_shared_options("db", "json")
def download_models(options: SharedOptions) -> None:
    """Download the neural preset's two models, and make it the default.

    The models total 34 MB, and come from huggingface.co or HF_ENDPOINT.
    """
    from vqlive.models.download import download_encoder

    download_encoder()
    _retrain_speakers(options)


@model_group.command("use")
@click.argument("file", type=Path)
@click.option(
    "--segmentation",
    type=Path,
    metavar="FILE",
    help="The pyannote segmentation 3.0 model, in ONNX format.",
)
@with_shared_options("db", "json")
@show_elapsed_time("model use")
def use_models(options: SharedOptions, file: Path, segmentation: Path | None) -> None:
    """Use the ONNX speaker encoder in FILE, and make neural the default preset."""
    from vqlive.models.download import use_encoder

    use_encoder(file, segmentation=segmentation)
    _retrain_speakers(options)


@model_group.command("remove")
@with_shared_options("db", "json")
def remove_models(options: SharedOptions) -> None:
    """Delete vqlive's copies of the models, and make robust the default preset."""
    from vqlive.models.download import remove_encoder

    remove_encoder()
    _retrain_speakers(options)


def _retrain_speakers(options: SharedOptions) -> None:
    """Train the speaker models for the new default preset, and report that preset."""
    speakers = options.open_database().load_speakers()
    preset_name = speakers.pipeline.preset.name
    options.print_record(
        {"preset": preset_name, "speakers": len(speakers)},
        f"the default preset is now {preset_name}, with {len(speakers)} enrolled",
    )


COMMANDS = (enroll_speakers, speakers_group, list_devices, model_group)
