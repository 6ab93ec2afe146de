"""Export of text and of a recording's audio to files."""

import wave
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pathvalidate import sanitize_filename

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.errors import ErrorHint, StoreError
from vqlive.formats.turns import SpeakerSummary, summarize_turns
from vqlive.results import TimeRange, Turn
from vqlive.system.atomic_write import replace_atomically, validate_replaceable, write_atomically
from vqlive.units import RATE_HZ, Floats, to_samples

_BLOCK_SAMPLES = to_samples(30)
_MAX_STEM_BYTES = 200
_INT16_FULL_SCALE = 2**15


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` to `path` atomically, in UTF-8 and each with a newline."""
    write_atomically(path, (f"{line}\n".encode() for line in lines))


def write_wav_segments(
    path: Path, audio: RingBuffer | SpooledBuffer, time_ranges: Iterable[TimeRange]
) -> None:
    """Concatenate the `time_ranges` of `audio` into a 16-bit mono WAV file."""
    with path.open("wb") as file, wave.open(file, "wb") as writer:
        writer.setnchannels(1)
        writer.setsampwidth(2)
        writer.setframerate(RATE_HZ)
        for start_s, end_s in time_ranges:
            stop = to_samples(end_s)
            for start in range(to_samples(start_s), stop, _BLOCK_SAMPLES):
                _, samples = audio.read(start, min(stop, start + _BLOCK_SAMPLES))
                writer.writeframes(_encode_pcm16(samples))


def write_speaker_audio(
    audio: RingBuffer | SpooledBuffer,
    turns: Iterable[Turn],
    output_directory: Path,
    protected_paths: Mapping[str, Path],
    *,
    overwrite: bool,
) -> dict[Path, SpeakerSummary]:
    """Write each speaker's turns to a WAV file named after the speaker, and return the files.

    Either all files are written, or none. `protected_paths` maps a description to each file that
    must not be replaced, even with `overwrite`.

    Raises:
        StoreError: If a file is protected, exists without `overwrite`, or cannot be written.
    """
    summaries = summarize_turns(turns)
    filenames = _create_filenames(summary.turns[0].voice or "unknown" for summary in summaries)
    summaries_by_path = {
        output_directory / filename: summary
        for filename, summary in zip(filenames, summaries, strict=True)
    }
    for path in summaries_by_path:
        validate_replaceable(path, protected_paths)
    for path in summaries_by_path:
        if path.exists() and not overwrite:
            raise StoreError(f"{path}: already exists", ErrorHint.OVERWRITE)
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"{output_directory}: cannot create the directory ({error.strerror})"
        ) from error
    with ExitStack() as stack:
        for path, summary in summaries_by_path.items():
            temporary_path = stack.enter_context(replace_atomically(path))
            time_ranges = [(turn.start_s, turn.end_s) for turn in summary.turns]
            write_wav_segments(temporary_path, audio, time_ranges)
    return summaries_by_path


def _encode_pcm16(samples: Floats) -> bytes:
    scaled = np.rint(samples * _INT16_FULL_SCALE)
    return np.clip(scaled, -_INT16_FULL_SCALE, _INT16_FULL_SCALE - 1).astype(np.int16).tobytes()


def _create_filenames(speaker_names: Iterable[str]) -> list[str]:
    """Return a WAV filename for each speaker that is valid on every platform.

    The filenames are distinct on a case-insensitive file system. None starts with a dot or a
    hyphen, which would make it a hidden file or a command-line option.
    """
    filenames = []
    used_stems = set()
    for name in speaker_names:
        base_stem = sanitize_filename(name, "_", max_len=_MAX_STEM_BYTES).lstrip(".- ") or "_"
        stem = base_stem
        duplicate_number = 1
        while stem.casefold() in used_stems:
            duplicate_number += 1
            stem = f"{base_stem} ({duplicate_number})"
        used_stems.add(stem.casefold())
        filenames.append(f"{stem}.wav")
    return filenames
