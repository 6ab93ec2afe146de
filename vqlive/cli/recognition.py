"""The commands that analyze audio: identification, verification, diarization and features."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vqlive.cli.options import NumberRange, SharedOptions, expand_wildcards, with_shared_options
from vqlive.cli.output import (
    ERROR_STATUS,
    REJECTED_STATUS,
    format_count,
    format_error,
    print_error,
    print_line,
    print_warning,
)
from vqlive.cli.progress import hide_progress, show_elapsed_time, show_progress
from vqlive.errors import AudioError
from vqlive.names import escape_control_characters, escape_reserved_name
from vqlive.system.process import use_utf8_if_redirected

if TYPE_CHECKING:
    from vqlive.results import Result, Verdict
    from vqlive.units import Floats

_MAX_RANKED_SPEAKERS = 10
_TRANSCRIPT_FORMATS = ("text", "json", "srt", "vtt")
_DESCRIPTIONS_BY_STATE = {
    "silence": "no speech",
    "listening": "not sure; more speech is needed",
    "unknown": "unknown",
}
_format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "csv", "rttm", "audacity", "srt", "vtt", "summary"]),
    default="text",
    help="json and csv print every update. The others print turns, found offline for a file.",
)
_device_option = click.option(
    "--device", help="The microphone, as a name or a number from `vqlive devices`."
)


@click.command("identify")
@click.argument("files", nargs=-1, required=True, callback=expand_wildcards)
@with_shared_options("db", "preset", "json", "file", "decision", "classic")
def identify_files(options: SharedOptions, files: tuple[str, ...]) -> None:
    """Identify the speaker in each file."""
    from vqlive.formats.updates import serialize_result

    has_errors = False
    recordings = (options.open_audio_file(file) for file in files)
    with closing(options.open_database().identify_all(recordings)) as results:
        files_with_progress = show_progress(files, title="identifying", unit="file")
        for file, result in zip(files_with_progress, results, strict=True):
            if isinstance(result, AudioError):
                print_error(format_error(result))
                has_errors = True
            else:
                record = {"file": file, **serialize_result(result)}
                options.print_record(record, _format_ranking(file, result))
    if has_errors:
        raise click.exceptions.Exit(ERROR_STATUS)


def _format_ranking(file: str, result: "Result") -> str:
    """Return the decision, followed by a table of the best scores."""
    if result.speaker:
        decision = escape_reserved_name(result.speaker)
    else:
        decision = result.note or _DESCRIPTIONS_BY_STATE[result.state]
    lines = [f"{escape_control_characters(file)}: {decision}"]
    ranking = list(result.scores.items())
    for rank, (name, score) in enumerate(ranking[:_MAX_RANKED_SPEAKERS], 1):
        lines.append(f"  {rank:>2}  {score:8.3f}  {name}")
    if ranking:
        legend = "lower is closer"
        if len(ranking) > _MAX_RANKED_SPEAKERS:
            legend = f"{len(ranking) - _MAX_RANKED_SPEAKERS} more; {legend}"
        if result.threshold:
            legend += f"; a name needs under {result.threshold:.3f}"
        lines.append(f"  ({legend})")
    return "\n".join(lines)


@click.command("verify")
@click.argument("name")
@click.argument("file", required=False)
@click.option("--prompt", metavar="DIGITS", help="Require exactly these digits to be spoken.")
@click.option("--phrase", is_flag=True, help="Require the speaker's pass phrase.")
@_device_option
@with_shared_options("db", "preset", "json", "file", "decision", "classic")
def verify_claim(
    options: SharedOptions,
    name: str,
    file: str | None,
    prompt: str | None,
    phrase: bool,
    device: str | None,
) -> None:
    """Verify that NAME speaks in FILE.

    The exit status is 0 if the claim is accepted, and 1 if it is rejected. With no FILE, show
    five random digits and listen for them, or for the pass phrase with --phrase.
    """
    from vqlive.formats.updates import serialize_result

    database = options.open_database()
    if file is not None:
        verdict = database.verify(name, options.open_audio_file(file), prompt=prompt, phrase=phrase)
    elif prompt is not None:
        raise click.UsageError("--prompt needs a FILE; without one, the digits are drawn at random")
    else:
        challenge = database.challenge(name, phrase=phrase)
        prompt = challenge.prompt
        click.echo(f"Say: {' '.join(prompt)}" if prompt else "Say your pass phrase.", err=True)
        verdict = challenge.listen(device=device, channel=options.channel)
    record: dict[str, object] = {
        "file": file,
        "claim": verdict.claim,
        "accepted": verdict.accepted,
        "failed": verdict.failed,
        "reason": verdict.reason,
        "threshold": verdict.result.threshold,
    }
    if prompt:
        record["prompt"] = prompt
    decision = "accepted" if verdict.accepted else "rejected"
    options.print_record(
        record | serialize_result(verdict.result),
        f"{decision}: {verdict.claim} ({_explain_verdict(verdict)})",
    )
    if not verdict.accepted:
        raise click.exceptions.Exit(REJECTED_STATUS)


def _explain_verdict(verdict: "Verdict") -> str:
    result = verdict.result
    score = result.scores.get(verdict.claim)
    if score is None or result.threshold is None or result.state == "listening":
        return verdict.reason or "the words and the voice match"
    explanation = f"score {score:.3f}, threshold {result.threshold:.3f}"
    if result.note:
        return f"{explanation}; {result.note}"
    if result.speaker and not verdict.accepted:
        return f"{explanation}; this is {result.speaker}"
    return explanation


@click.command("track")
@click.argument("file")
@_format_option
@click.option(
    "--transcript",
    type=Path,
    metavar="FILE",
    help="Put the speakers on the cues of this SRT, WebVTT or Whisper JSON transcript.",
)
@with_shared_options(
    "db", "preset", "json", "changes", "file", "window", "speakers", "decision", "classic"
)
@show_elapsed_time("track")
def track_file(
    options: SharedOptions, file: str, output_format: str, transcript: Path | None
) -> None:
    """Show who speaks when in a file."""
    from vqlive.formats.turns import format_cue_json, format_turns
    from vqlive.formats.updates import UPDATE_FORMATS

    database = options.open_database()
    output_format = _resolve_output_format(options, output_format)
    if transcript and (options.changes or output_format not in _TRANSCRIPT_FORMATS):
        raise click.UsageError(
            "--transcript needs --format text, json, srt or vtt, without --changes"
        )
    names = database.load_speakers().index.names
    audio = options.open_audio_file(file)
    if transcript:
        use_utf8_if_redirected()
        cues = database.label_transcript(audio, transcript)
        if output_format == "json":
            _print_lines(map(format_cue_json, cues))
        else:
            _print_lines(format_turns(cues, output_format, names, file))
    elif output_format in UPDATE_FORMATS or options.changes:
        _print_updates(options, database.track(audio), output_format, names)
    else:
        _print_lines(format_turns(database.turns(audio), output_format, names, file))


@click.command("split")
@click.argument("file")
@click.option(
    "--out",
    "output_directory",
    type=Path,
    metavar="DIR",
    required=True,
    help="The output directory.",
)
@click.option("--overwrite", is_flag=True, help="Replace existing files.")
@with_shared_options("db", "preset", "json", "file", "speakers", "decision", "classic")
@show_elapsed_time("split")
def split_file(options: SharedOptions, file: str, output_directory: Path, overwrite: bool) -> None:
    """Write each speaker's speech to a WAV file named after them."""
    from vqlive.audio.buffers import SpooledBuffer
    from vqlive.audio.inputs import open_stream
    from vqlive.formats.exports import write_speaker_audio
    from vqlive.formats.text import format_time

    def spool_blocks(blocks: "Iterator[Floats]") -> "Iterator[Floats]":
        for block in blocks:
            audio.write(block)
            yield block

    with closing(SpooledBuffer()) as audio:
        database = options.open_database()
        turns = database.turns(open_stream(options.open_audio_file(file)).pipe(spool_blocks))
        if not turns:
            print_warning(f"{file}: contains no speech")
        protected_paths = {"the database": database.path, "the input recording": Path(file)}
        speech_by_path = write_speaker_audio(
            audio, turns, output_directory, protected_paths, overwrite=overwrite
        )
    for path, speech in speech_by_path.items():
        talk_s = round(speech.talk_s, 3)
        record = {
            "voice": speech.turns[0].voice,
            "file": str(path),
            "talk_s": talk_s,
            "turns": len(speech.turns),
        }
        summary = f"{format_time(talk_s)} in {format_count(len(speech.turns), 'turn')}"
        options.print_record(record, f"{escape_control_characters(str(path))}: {summary}")


@click.command("listen")
@click.option(
    "--seconds",
    "duration_s",
    type=NumberRange(0, min_open=True),
    help="Stop after this many seconds. [default: until Ctrl-C]",
)
@_device_option
@_format_option
@with_shared_options(
    "db", "preset", "json", "channel", "changes", "window", "max-speakers", "decision", "classic"
)
def listen_to_microphone(
    options: SharedOptions, duration_s: float | None, device: str | None, output_format: str
) -> None:
    """Show who speaks at the microphone, without the window."""
    from vqlive.formats.turns import format_turns
    from vqlive.formats.updates import UPDATE_FORMATS
    from vqlive.results import turns

    database = options.open_database()
    output_format = _resolve_output_format(options, output_format)
    names = database.load_speakers().index.names
    # Ctrl-C ends the stream between updates, so that the last turn is still printed.
    interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    with closing(database.listen(duration_s, device=device, channel=options.channel)) as stream:
        updates = takewhile(lambda _: not interrupted.is_set(), stream)
        if output_format in (*UPDATE_FORMATS, "text"):
            _print_updates(options, updates, output_format, names)
        else:
            _print_lines(format_turns(turns(updates), output_format, names, "microphone"))
    if interrupted.is_set():
        raise click.Abort


@click.command("features")
@click.argument("file")
@with_shared_options("preset", "json", "file", "classic")
def print_features(options: SharedOptions, file: str) -> None:
    """Print a file's cepstra as CSV, one frame per row."""
    from vqlive.extraction import extract_feature_blocks

    for frames in extract_feature_blocks(options.open_audio_file(file), options.create_preset()):
        # For speed, a whole block is formatted in one operation.
        row_template = ",".join(["%.6f"] * frames.shape[1])
        if options.as_json:
            row_template = f'{{"features": [{row_template}]}}'
        block_template = f"{row_template}\n" * len(frames)
        with hide_progress():
            sys.stdout.write(block_template % tuple(frames.ravel().tolist()))
            sys.stdout.flush()


def _resolve_output_format(options: SharedOptions, output_format: str) -> str:
    """Return the format, which --json overrides, after checking that --changes applies to it."""
    if options.as_json:
        return "json"
    if options.changes and output_format not in ("text", "json", "csv"):
        raise click.UsageError(
            f"--changes applies to updates, but --format {output_format} prints turns"
        )
    return output_format


def _print_updates(
    options: SharedOptions, updates: "Iterable[Result]", output_format: str, names: Sequence[str]
) -> None:
    from vqlive.formats.updates import ChangeFilter, format_updates

    if output_format == "text":
        _print_changes(updates)
        return
    if options.changes:
        updates = filter(ChangeFilter(), updates)
    _print_lines(format_updates(updates, output_format, names))


def _print_changes(updates: "Iterable[Result]") -> None:
    """Print each change of speaker or state at once. A turn could only be printed at its end."""
    from vqlive.formats.text import format_time
    from vqlive.formats.turns import format_speaker_label

    previous_text = None
    for update in updates:
        if update.state in ("identified", "unknown") and update.voice:
            label = format_speaker_label(update.speaker, update.guest)
        else:
            label = f"({update.state})"
        text = f"{label} {update.note}".strip()
        if text != previous_text:
            print_line(f"{format_time(update.time_s):>9}  {text}")
            previous_text = text


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print_line(line)


COMMANDS = (
    identify_files,
    verify_claim,
    track_file,
    split_file,
    listen_to_microphone,
    print_features,
)
