"""Tests of container timestamps, multiple audio tracks, Ogg chains and piped input."""

import json
import subprocess

import av
import numpy as np
import pytest

from support.audio import create_silence, read_turn, write_audio
from support.commands import build_command, run_for_error, run_for_json, run_vqlive, start_process
from vqlive import AudioFile, read_audio
from vqlive.errors import AudioError, AudioWarning
from vqlive.units import RATE_HZ

pytestmark = pytest.mark.filterwarnings("error::vqlive.errors.AudioWarning")
SPEECH = read_turn("John")[8000:56000]  # 3 s


def find_segment_boundaries_s(samples):
    """Return the start and end times of the segments that over 2 s of silence separates."""
    active_times_s = np.flatnonzero(np.abs(samples) > 0.01) / RATE_HZ
    gap_indices = np.flatnonzero(np.diff(active_times_s) > 2)
    starts_s = [active_times_s[0], *active_times_s[gap_indices + 1]]
    ends_s = [*active_times_s[gap_indices], active_times_s[-1]]
    return sorted(starts_s + ends_s)


def write_tracks(path, codec, *start_times_by_track):
    """Write one track per list of start times in seconds, with `SPEECH` at each time."""
    frame_samples = 1600
    with av.open(path, "w") as container:
        streams = [
            container.add_stream(codec, rate=RATE_HZ, layout="mono") for _ in start_times_by_track
        ]
        for stream, start_times_s in zip(streams, start_times_by_track, strict=True):
            for start_s in start_times_s:
                for offset in range(0, len(SPEECH), frame_samples):
                    block = SPEECH[None, offset : offset + frame_samples]
                    frame = av.AudioFrame.from_ndarray(block, format="flt", layout="mono")
                    frame.sample_rate = RATE_HZ
                    frame.pts = start_s * RATE_HZ + offset
                    container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("file_name", "expected_boundaries_s"),
    [
        ("late-sound.mp4", [5, 8.1]),
        ("muted-gap.webm", [0, 3.1, 13.1, 16.1]),
        ("chained.ogg", [0, 6.1]),
    ],
)
def test_read_audio_preserves_timeline_of_real_containers(shared, file_name, expected_boundaries_s):
    samples = read_audio(shared / "containers" / file_name)
    assert len(samples) / RATE_HZ == pytest.approx(expected_boundaries_s[-1], abs=0.1)
    assert find_segment_boundaries_s(samples) == pytest.approx(expected_boundaries_s, abs=0.4)


@pytest.mark.parametrize(
    ("file_name", "default_track", "ignored_track"),
    [("default-is-second.mkv", 2, 1), ("two-tracks.mp4", 1, 2)],
)
def test_read_audio_reads_default_track_with_warning(
    shared, file_name, default_track, ignored_track
):
    message_pattern = f"read audio track {default_track}.* and ignored {ignored_track}"
    with pytest.warns(AudioWarning, match=message_pattern):
        samples = read_audio(shared / "containers" / file_name)
    assert find_segment_boundaries_s(samples) == pytest.approx([0, 3.1], abs=0.4)


def test_read_audio_mixes_all_tracks_of_real_container(shared):
    samples = read_audio(AudioFile(shared / "containers/two-tracks.mp4", track="all"))
    assert find_segment_boundaries_s(samples) == pytest.approx([0, 6.5], abs=0.4)


def test_identify_reports_unsupported_codec(shared, database):
    message = run_for_error("identify", shared / "containers/unknown-codec.mov")
    assert "mov: contains no readable audio (FFmpeg lacks its codec)" in message


def test_read_audio_fills_late_start_and_gap_with_silence(tmp_path):
    samples = read_audio(write_tracks(tmp_path / "a.mkv", "pcm_f32le", [4, 12]))
    expected = np.concatenate((create_silence(4), SPEECH, create_silence(5), SPEECH))
    assert np.array_equal(samples, expected)


def test_read_audio_starts_transport_stream_at_first_timestamp(tmp_path):
    samples = read_audio(write_tracks(tmp_path / "a.ts", "mp2", [900]))
    assert len(samples) == pytest.approx(len(SPEECH), abs=2400)


@pytest.mark.parametrize("gap_s", [21_000, 3000])
def test_read_audio_rejects_excessive_total_gap(tmp_path, gap_s):
    path = write_tracks(tmp_path / "a.mkv", "flac", [index * gap_s for index in range(11)])
    with pytest.raises(AudioError, match=r"gaps in its timestamps total .* maximum of 3600 s"):
        read_audio(path)


def test_audio_track_option_is_suggested_and_selects_track(database, tmp_path):
    path = write_tracks(tmp_path / "a.mkv", "pcm_f32le", [0], [2, 100])
    assert "and ignored 2; choose with --audio-track" in run_vqlive("identify", path).stderr
    assert run_for_json("track", path, "--audio-track", 2)[-1]["time"] == 103
    message = run_for_error("identify", path, "--audio-track", 3)
    assert "audio track 3 exceeds its track count, 2" in message


def test_read_audio_mixes_tracks_of_different_durations(tmp_path):
    path = write_tracks(tmp_path / "a.mkv", "pcm_f32le", [0], [2, 100])
    expected = np.concatenate((create_silence(2), SPEECH, create_silence(95), SPEECH))
    expected[: len(SPEECH)] += SPEECH
    np.testing.assert_allclose(read_audio(AudioFile(path, "all")), expected, atol=1e-6)


@pytest.mark.os_specific
def test_ogg_chain_is_fully_decoded_from_file_and_pipe(database, tmp_path):
    link_path = tmp_path / "link.ogg"
    mono_link = write_audio(link_path, SPEECH, "flac", 44100).read_bytes()
    stereo_link = write_audio(link_path, np.c_[SPEECH, SPEECH], "libopus", 48000).read_bytes()
    chain = (mono_link + stereo_link) * 2
    (tmp_path / "chain.ogg").write_bytes(chain)
    assert len(read_audio(tmp_path / "chain.ogg")) == pytest.approx(4 * len(SPEECH), abs=1600)
    output = run_vqlive("track", "-", "--json", input=chain, text=False).stdout
    assert json.loads(output.splitlines()[-1])["time"] == pytest.approx(12, abs=0.1)


def test_piped_m4a_reports_need_for_seekable_file(database, tmp_path):
    encoded = write_audio(tmp_path / "a.m4a", np.tile(SPEECH, 9), "aac").read_bytes()
    assert b"need a seekable file" in run_for_error("identify", "-", input=encoded, text=False)


@pytest.mark.parametrize(
    ("file_name", "codec", "container", "options"),
    [
        ("a.wav", "pcm_s16le", None, ()),
        ("a.wav", "pcm_u8", None, ()),
        ("a.s16", "pcm_s16le", "s16le", ("--raw", 48000)),
        ("a.aac", "aac", None, ()),
        ("a.mp3", "libmp3lame", None, ()),
    ],
)
@pytest.mark.os_specific
def test_track_emits_updates_before_pipe_closes(
    database, tmp_path, file_name, codec, container, options
):
    encoded = write_audio(tmp_path / file_name, SPEECH, codec, 48000, container).read_bytes()
    command = build_command("track", "-", "--json", *options)
    with start_process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(encoded[: len(encoded) // 3])  # 1 s of audio; the pipe stays open
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(7)]
    assert json.loads(lines[-1])["time"] == 0.7


def test_read_audio_requires_rate_for_raw_pcm(tmp_path):
    path = write_audio(tmp_path / "a.s16", SPEECH, container="s16le")
    np.testing.assert_allclose(read_audio(AudioFile(path, raw_rate_hz=RATE_HZ)), SPEECH, atol=1e-4)
    with pytest.raises(AudioError, match="no readable audio"):
        read_audio(path)
