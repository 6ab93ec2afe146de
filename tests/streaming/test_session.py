"""Live and replay sessions: changes of settings, and failures of the analysis or a subscriber."""

import errno
import logging
import math
from contextlib import closing

import numpy as np
import pytest

from support.audio import CONVERSATION, read_cached_audio, read_enrollment, read_turn
from support.waiting import wait_until
from vqlive import Database, Tuning, VqliveError
from vqlive.diarization.online import OnlineDiarizer
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.models.network import Network
from vqlive.streaming.events import AudioReceived, UpdatesComputed
from vqlive.streaming.replay_analysis import ReplayAnalysis
from vqlive.streaming.session import LiveSession
from vqlive.streaming.sources import Source
from vqlive.units import UPDATE_SAMPLES, to_samples
from vqlive.viewmodel.history import History
from vqlive.viewmodel.transport import ReplayTransport

BLOCK_COUNT = 77  # per turn, so that blocks are not aligned with chunks


class QueueSource(Source):
    """Delivers `blocks`, and pauses after the last."""

    name = "queue"
    is_paused = True

    def __init__(self):
        self.blocks = []

    def read(self):
        self.is_paused = len(self.blocks) == 1
        return self.blocks.pop(0)

    def close(self):
        """Do nothing, since there is no device to release."""


class LiveSessionDriver:
    """Feeds audio to a live session, and collects its updates."""

    def __init__(self):
        self._source = QueueSource()
        self._updates = []
        self.session = LiveSession(self._source, buffer_s=1)
        self.session.subscribe(self._record_updates)

    def recognize_turn(self, name):
        """Feed the first turn of `name`, and return an update from shortly before its end."""
        samples = read_turn(name)
        chunk_count = len(samples) // UPDATE_SAMPLES
        expected_count = len(self._updates) + chunk_count
        self._source.blocks = np.array_split(samples[: chunk_count * UPDATE_SAMPLES], BLOCK_COUNT)
        self._source.is_paused = False
        self.session.wake()
        wait_until(lambda: len(self._updates) == expected_count)
        return self._updates[-8]

    def _record_updates(self, event):
        if isinstance(event, UpdatesComputed):
            stop_index = event.first_index + len(event.updates)
            self._updates[event.first_index : stop_index] = event.updates


@pytest.fixture
def live(database):
    driver = LiveSessionDriver()
    driver.session.configure(database.load_speakers(), Tuning())
    driver.session.start()
    with closing(driver.session):
        yield driver


@pytest.fixture
def replay(database):
    """A paused transport, whose session has analyzed all of the demo conversation."""
    with closing(ReplayTransport(CONVERSATION)) as transport:
        transport.set_running(False)
        transport.session.configure(database.load_speakers(), Tuning())
        transport.session.wait_until_finished()
        yield transport


def list_updates(transport):
    _, updates = transport.get_updates()
    return list(updates)


def list_voices(updates):
    return [update.voice for update in updates]


def test_live_session_retains_clusters_after_enrollment(database, live):
    database.remove("Cori", "Linda")
    live.session.configure(database.load_speakers(), Tuning())
    assert live.recognize_turn("Cori").voice == "guest-1"
    assert live.recognize_turn("Linda").voice == "guest-2"

    database.enroll("Cori", read_enrollment("Cori"))
    live.session.configure(database.load_speakers(), Tuning(strictness=0.6))
    assert live.recognize_turn("Linda").voice == "guest-2"
    assert live.recognize_turn("Cori").voice == "Cori"

    live.session.configure(Database(preset="paper-mfcc").load_speakers(), Tuning())
    assert live.recognize_turn("Cori").speaker == "Cori"


def test_live_subscriber_failure_does_not_affect_other_subscribers(live):
    live.session.subscribe(lambda _: 1 / 0)
    assert live.recognize_turn("Cori").speaker == "Cori"
    assert "ZeroDivisionError" in live.session.error_message


def test_live_subscriber_failure_is_reported_until_reset(live):
    events = []

    def fail_once(event):
        events.append(event)
        if len(events) == 1:
            raise RuntimeError("event lost")

    live.session.subscribe(fail_once)
    live.recognize_turn("Cori")
    live.session.configure(Database(preset="paper-mfcc").load_speakers(), Tuning())
    live.recognize_turn("Cori")
    assert "event lost" in live.session.error_message
    assert isinstance(events[-1], UpdatesComputed | AudioReceived)

    live.session.reset()
    wait_until(lambda: not live.session.error_message)


def test_replay_reconfiguration_reuses_features_and_leaves_playhead(database, replay, monkeypatch):
    replay.seek(30)
    database.tuning = Tuning(strictness=0.9)
    database.remove("Cori")
    expected_voices = list_voices(database.track(CONVERSATION))
    speakers = database.load_speakers()

    monkeypatch.setattr(Network, "run", None)  # any call would raise
    replay.session.configure(speakers, database.tuning)
    wait_until(lambda: replay.history.speaker_index == speakers.index)
    replay.poll()
    assert replay.get_position() == to_samples(30)
    assert list_voices(list_updates(replay)) == expected_voices


def test_replay_rename_applies_to_past_without_rescoring(database, replay, monkeypatch):
    _, turns = replay.get_turns()
    assert turns == database.turns(CONVERSATION)
    database.rename("John", "Zed")
    monkeypatch.setattr(ChunkRecognizer, "push", None)  # any call would raise
    replay.session.configure(database.load_speakers(), Tuning())
    assert {update.speaker for update in list_updates(replay)} == {"Cori", "Linda", "Zed", None}


def test_replay_relabels_whole_file_before_reanalysis(database, replay, monkeypatch):
    chunk_index = 380  # in the last turn, which is Cori's
    database.remove("Cori")
    monkeypatch.setattr(ReplayAnalysis, "_run_online", lambda *_: None)  # the pass never advances
    replay.session.configure(database.load_speakers(), Tuning())
    wait_until(lambda: replay.session.annotation.turns[-1].guest)
    assert replay.history.get_result(chunk_index).guest

    database.enroll("Kay", read_enrollment("Cori"))
    replay.session.configure(database.load_speakers(), Tuning())
    _, turns = replay.get_turns()  # an export of turns does not wait for the online pass
    assert turns[-1].speaker == "Kay"
    assert replay.history.get_result(chunk_index).speaker == "Kay"


def test_replay_clusters_read_audio_on_demand_instead_of_storing_it(replay, monkeypatch):
    get_speech = OnlineDiarizer.get_speech
    retained_speech = []

    def record_speech(diarizer, cluster_id):
        retained_speech.extend(get_speech(diarizer, cluster_id))
        return retained_speech

    monkeypatch.setattr(OnlineDiarizer, "get_speech", record_speech)
    cluster_id = replay.history.labels.get_cluster_id(30)
    audio = replay.session.get_cluster_audio(cluster_id)
    assert not any(chunks.audio.size for chunks in retained_speech)

    start = retained_speech[0].indices[0] * UPDATE_SAMPLES
    expected = read_cached_audio(CONVERSATION)[start : start + UPDATE_SAMPLES]
    np.testing.assert_array_equal(audio[:UPDATE_SAMPLES], expected)


def test_replay_analysis_failure_is_reported_logged_and_recoverable(
    database, replay, monkeypatch, caplog
):
    speaker_name = "Linda"  # must not reach the log

    def raise_error(*_):
        raise RuntimeError(speaker_name)

    with monkeypatch.context() as patch, caplog.at_level(logging.ERROR):
        patch.setattr(ChunkRecognizer, "push", raise_error)
        replay.session.configure(database.load_speakers(), Tuning(strictness=0.6))
        with pytest.raises(VqliveError, match="RuntimeError"):
            replay.get_updates()
    assert "analysis failed" in replay.warning_message
    assert "RuntimeError" in caplog.text
    assert speaker_name not in caplog.text

    replay.session.configure(database.load_speakers(), Tuning())
    chunk_count = math.ceil(len(read_cached_audio(CONVERSATION)) / UPDATE_SAMPLES)
    assert len(list_updates(replay)) == chunk_count
    assert not replay.warning_message


@pytest.mark.parametrize("preset", ["robust", "paper-mfcc"])
def test_replay_subscriber_failure_is_reported_until_updates_are_complete(
    database, monkeypatch, preset
):
    write = History.write
    has_failed = False

    def fail_on_second_write(history, first_index, *arguments):
        nonlocal has_failed
        if first_index > 0 and not has_failed:
            has_failed = True
            raise OSError(errno.ENOSPC, "No space left on device")
        write(history, first_index, *arguments)

    monkeypatch.setattr(History, "write", fail_on_second_write)
    with closing(ReplayTransport(CONVERSATION)) as transport:
        transport.session.configure(database.load_speakers(), Tuning())
        with pytest.raises(VqliveError, match="No space left"):
            transport.get_updates()

        database = Database(preset=preset)
        transport.session.configure(database.load_speakers(), Tuning())
        assert list_voices(list_updates(transport)) == list_voices(database.track(CONVERSATION))
        _, turns = transport.get_turns()
        assert turns == database.turns(CONVERSATION)
        assert not transport.warning_message
