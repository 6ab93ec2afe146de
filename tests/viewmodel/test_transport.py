"""The transports: only `poll` advances playback, and corrections outlast a change of preset."""

from contextlib import closing

import numpy as np
import pytest

from support.audio import CONVERSATION, create_silence, read_turn
from support.waiting import wait_until
from vqlive import Database, Tuning
from vqlive.diarization.labels import Identity
from vqlive.units import UPDATE_S, UPDATE_SAMPLES, to_samples
from vqlive.viewmodel.targets import Target
from vqlive.viewmodel.transport import MicrophoneTransport, ReplayTransport


@pytest.fixture
def replay(database):
    """A running transport at position 0, whose session has analyzed the demo conversation."""
    with closing(ReplayTransport(CONVERSATION)) as transport:
        transport.session.configure(database.load_speakers(), Tuning())
        transport.session.wait_until_finished()
        yield transport


def record_playback_signals(transport):
    """Return a list that receives the name of each playback signal that is emitted."""
    signal_names = []
    for name in ("running_changed", "position_changed", "chunk_changed", "seeked"):
        getattr(transport, name).connect(lambda *_, name=name: signal_names.append(name))
    return signal_names


def read_position_repeatedly(transport):
    """Return the distinct results of `get_position`, calling `get_chunk_index` in between."""
    positions = set()
    for _ in range(100):
        positions.add(transport.get_position())
        transport.get_chunk_index()
    return positions


def test_get_position_does_not_start_playhead(replay):
    signal_names = record_playback_signals(replay)
    replay.set_speed(1000)
    assert read_position_repeatedly(replay) == {0}
    assert not signal_names

    replay.poll()
    wait_until(replay.get_position)


def test_get_position_does_not_stop_at_end(replay):
    replay.seek(replay.duration_s)
    signal_names = record_playback_signals(replay)
    assert read_position_repeatedly(replay) == {to_samples(replay.duration_s)}
    assert replay.is_running
    assert not signal_names

    replay.poll()
    assert not replay.is_running
    assert signal_names == ["running_changed"]


def test_get_position_does_not_loop_at_end(replay):
    replay.loop = True
    replay.seek(replay.duration_s)
    assert read_position_repeatedly(replay) == {to_samples(replay.duration_s)}

    replay.poll()
    assert replay.is_running
    assert replay.get_position() < to_samples(10)


def test_get_position_does_not_seek_to_start_of_loop_range(replay):
    replay.loop_range = (2, 20)
    replay.seek(21)
    signal_names = record_playback_signals(replay)
    assert read_position_repeatedly(replay) == {to_samples(21)}
    assert not signal_names

    replay.poll()
    assert "seeked" in signal_names
    assert to_samples(2) <= replay.get_position() < to_samples(20)


def test_live_correction_does_not_move_to_other_speaker_after_preset_change(database, scripted_mic):
    def play(*segments):
        """Play `segments`, and return the index of a chunk 3 s into the first."""
        start = transport.get_position()
        samples = np.concatenate(segments)
        scripted_mic.play(samples)
        end = start + len(samples)
        wait_until(lambda: transport.get_position() == end)
        wait_until(lambda: transport.history.end_index == end // UPDATE_SAMPLES)
        return (start + to_samples(3)) // UPDATE_SAMPLES

    with closing(MicrophoneTransport()) as transport:
        speakers = database.load_speakers()
        transport.session.configure(speakers, Tuning())
        # A change of preset rescores the last 60 s, so Linda will be the new diarizer's first
        # cluster, as the guest was the old one's.
        guest_chunk_index = play(read_turn("Unenrolled"), create_silence(61))
        annotation = transport.get_annotation()
        target = Target(Identity(guest=1), guest_chunk_index * UPDATE_S, "banner")
        speech = target.find_speech(transport, annotation, "speaker")
        transport.session.set_annotation(annotation.relabel(speech, Identity("Cori")))

        transport.session.configure(Database(preset="paper-mfcc").load_speakers(), Tuning())
        play(create_silence(1))
        transport.session.configure(speakers, Tuning())
        linda_chunk_index = play(read_turn("Linda"))
        assert transport.history.get_result(guest_chunk_index).speaker == "Cori"
        assert transport.history.get_result(linda_chunk_index).speaker == "Linda"
