"""Tests of reading audio files: formats, damaged files, channels and clipping."""

import os
import threading

import numpy as np
import pytest

from support.audio import (
    NAMES,
    create_noise,
    create_silence,
    read_enrollment,
    read_turn,
    write_audio,
)
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import AudioFile, read_audio
from vqlive.audio.inputs import open_stream
from vqlive.errors import AudioError, AudioWarning
from vqlive.units import RATE_HZ

pytestmark = pytest.mark.filterwarnings("error::vqlive.errors.AudioWarning")
SPEECH = read_turn("Cori")


def create_speech_on_last_channel(channel_count):
    samples = np.zeros((len(SPEECH), channel_count), np.float32)
    samples[:, -1] = SPEECH
    return samples


WRITE_OPTIONS = {
    "8k.wav": {"rate_hz": 8000},
    "192k.wav": {"rate_hz": 192000, "codec": "pcm_s24le"},
    "u8.wav": {"codec": "pcm_u8", "rate_hz": 22050},
    "s32.wav": {"codec": "pcm_s32le"},
    "double.wav": {"codec": "pcm_f64le"},
    "mulaw.wav": {"codec": "pcm_mulaw"},
    "adpcm.wav": {"codec": "adpcm_ima_wav"},
    "right.wav": {"samples": create_speech_on_last_channel(2)},
    "inverted.wav": {"samples": np.column_stack((SPEECH, -SPEECH))},
    "eight.wav": {"samples": create_speech_on_last_channel(8)},
    "quiet.wav": {"samples": SPEECH / 50},
    "dc.wav": {"samples": SPEECH / 2 + 0.3},
    "a.mp3": {"codec": "libmp3lame", "rate_hz": 44100},
    "a.m4a": {"codec": "aac", "rate_hz": 44100},
    "a.aac": {"codec": "aac", "rate_hz": 44100},
    "a.ogg": {"codec": "flac"},
    "a.opus": {"codec": "libopus", "rate_hz": 48000},
    "a.flac": {"codec": "flac"},
    "a.webm": {"codec": "libopus", "rate_hz": 48000},
    "video.mp4": {"codec": "aac", "rate_hz": 48000, "video": True},
    "really-mp3.WAV": {"codec": "libmp3lame", "container": "mp3"},
    "pipe:1 señal 声.wav": {},
}


@pytest.mark.parametrize("file_name", WRITE_OPTIONS)
def test_file_format_does_not_affect_speaker_or_duration(
    database, tmp_path, file_name, monkeypatch
):
    write_audio(tmp_path / file_name, **{"samples": SPEECH, **WRITE_OPTIONS[file_name]})
    monkeypatch.chdir(tmp_path)
    assert len(read_audio(file_name)) / RATE_HZ == pytest.approx(len(SPEECH) / RATE_HZ, abs=0.13)
    result = database.identify(file_name)
    assert result.best == "Cori"
    # This is strictest for 8k.wav: narrowband audio scores low against a wideband enrollment.
    assert result.speaker == "Cori"


def test_read_audio_decodes_files_from_real_devices(shared):
    original = read_audio(shared / "files/original.wav")
    for path in (shared / "files").iterdir():
        if path.stem not in ("README", "cut-short", "header-only"):
            audio = read_audio(path)
            assert len(audio) == pytest.approx(len(original), abs=1600), path
            assert np.linalg.norm(audio) == pytest.approx(np.linalg.norm(original), rel=0.25), path


def test_read_audio_decodes_start_of_truncated_flac(shared):
    original = read_audio(shared / "files/original.wav")
    with pytest.warns(AudioWarning, match="cut-short.flac"):
        assert 0 < len(read_audio(shared / "files/cut-short.flac")) < len(original)


@pytest.mark.parametrize("file_name", ["cut-short.m4a", "header-only.wav"])
def test_read_audio_rejects_truncated_file_without_decodable_audio(shared, file_name):
    with pytest.raises(AudioError, match=f"{file_name}: contains no readable audio"):
        read_audio(shared / "files" / file_name)


@pytest.mark.parametrize("file_name", ["s32.wav", "adpcm.wav", "a.mp3", "a.flac", "a.webm"])
def test_identify_uses_truncated_file_with_warning(database, tmp_path, file_name):
    path = write_audio(tmp_path / file_name, SPEECH, **WRITE_OPTIONS[file_name])
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.warns(AudioWarning, match=f"{file_name}: truncated"):
        assert database.identify(path).speaker == "Cori"


@pytest.mark.os_specific
def test_read_audio_accepts_non_utf8_metadata(tmp_path):
    path = write_audio(tmp_path / "a.wav", SPEECH)
    expected = read_audio(path)
    path.write_bytes(path.read_bytes().replace(b"Lavf", "José".encode("latin-1"), 1))
    assert b"Jos\xe9" in path.read_bytes()[:100]
    assert np.array_equal(read_audio(path), expected)


@pytest.mark.os_specific
def test_identify_reads_standard_input(database, tmp_path):
    encoded = write_audio(tmp_path / "a.wav", SPEECH).read_bytes()
    assert b": Cori" in run_vqlive("identify", "-", input=encoded, text=False).stdout


@pytest.mark.posix("mkfifo")
def test_identify_reads_named_pipe(database, tmp_path):
    encoded = write_audio(tmp_path / "a.wav", SPEECH).read_bytes()
    fifo_path = tmp_path / "fifo"
    os.mkfifo(fifo_path)
    threading.Thread(target=fifo_path.write_bytes, args=[encoded], daemon=True).start()
    assert database.identify(fifo_path).speaker == "Cori"


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile a.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:6,\na.wav\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.os_specific
def test_read_audio_does_not_follow_playlists_or_protocols(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "a.wav", SPEECH)
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(AudioError, match="no readable audio"):
        read_audio("list.m3u8")
    for url in ("file:a.wav", "concat:a.wav|a.wav"):
        with pytest.raises(AudioError, match=r"No such file|Invalid argument"):
            read_audio(url)


@pytest.mark.parametrize(
    ("file_name", "create_file", "expected_message"),
    [
        ("empty.wav", lambda path: path.touch(), "no readable audio"),
        ("text.wav", lambda path: path.write_text("not audio\n" * 99), "no readable audio"),
        ("mute.mp4", lambda path: write_audio(path, SPEECH, None, video=True), "no audio track"),
        ("nan.wav", lambda path: write_audio(path, np.r_[SPEECH, np.nan], "pcm_f32le"), "NaN"),
        ("silent.wav", lambda path: write_audio(path, create_silence(20)), "too little speech"),
        ("missing.wav", lambda path: None, "No such file"),
    ],
)
def test_enroll_rejects_invalid_audio_without_changing_database(
    database, tmp_path, file_name, create_file, expected_message
):
    create_file(tmp_path / file_name)
    original_bytes = database.path.read_bytes()
    message = run_for_error("enroll", "John", tmp_path / file_name, "--replace")
    assert file_name in message
    assert expected_message in message
    assert database.path.read_bytes() == original_bytes


def test_identify_continues_batch_after_missing_file(database, tmp_path):
    valid_path = write_audio(tmp_path / "a.wav", SPEECH)
    process = run_vqlive("identify", tmp_path / "missing.wav", valid_path, status=2)
    assert "missing.wav" in process.stderr
    assert "a.wav: Cori" in process.stdout


@pytest.mark.os_specific
def test_enroll_from_directory_ignores_hidden_and_non_audio_files(tmp_path):
    audio_paths = ("Cori/day 1/a.WAV", "John.wav", "Linda/b.wav")
    for name, audio_path in zip(NAMES, audio_paths, strict=True):
        write_audio(tmp_path / audio_path, read_enrollment(name), container="wav")
    for ignored_path in (".DS_Store", "._John.wav", "Linda/._b.wav", "Linda/b.txt", "notes.md"):
        (tmp_path / ignored_path).write_text("not audio")
    records = run_for_json("enroll", "--from-folder", tmp_path)
    assert [record["name"] for record in records] == list(NAMES)


def test_enroll_stops_reading_at_maximum_duration(database):
    def generate_endless_silence():
        while True:
            yield create_silence(600)

    with pytest.raises(AudioError, match="over 60 minutes"):
        database.enroll("Endless", generate_endless_silence())


def test_audio_file_reads_selected_channel(database, tmp_path):
    sample_count = min(len(read_turn("John")), len(SPEECH))
    samples = np.column_stack((SPEECH[:sample_count], read_turn("John")[:sample_count]))
    path = write_audio(tmp_path / "call.wav", samples)
    assert read_audio(AudioFile(path, channel=2)) == pytest.approx(samples[:, 1], abs=1e-4)
    assert run_for_json("identify", path, "--channel", 1)[0]["speaker"] == "Cori"
    message = run_for_error("identify", path, "--channel", 3)
    assert "channel 3 exceeds its channel count, 2" in message


def test_channel_meter_aligns_powers_with_selected_range(tmp_path):
    left = np.concatenate((create_noise(3), create_silence(3)))
    path = write_audio(tmp_path / "call.wav", np.column_stack((left, left[::-1])), rate_hz=44100)
    stream = open_stream(AudioFile(path, start_s=1))
    list(stream)
    loudest_channels = stream.channel_meter.get_powers()[:50].argmax(axis=1)
    assert loudest_channels.tolist() == [0] * 20 + [1] * 30


@pytest.mark.parametrize("codec", ["pcm_s16le", "libopus"])
def test_clipped_audio_warns_once(database, tmp_path, codec):
    clipped = np.clip(SPEECH * 30, -1, 1)
    path = write_audio(tmp_path / "loud.mkv", clipped, codec, rate_hz=48000)
    assert run_vqlive("track", path, "--json").stderr.count("loud.mkv: the audio is clipped") == 1
    with pytest.warns(AudioWarning, match="the audio is clipped"):
        assert database.identify(np.clip(SPEECH * 8, -1, 1)).speaker == "Cori"


def test_float_audio_at_integer_scale_is_not_reported_as_clipped(database):
    assert database.identify(SPEECH * 32768).speaker == "Cori"
