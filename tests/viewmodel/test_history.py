"""A session's history, and the current speaker that the banner derives from it."""

from itertools import pairwise

import numpy as np
import pytest

from support.audio import CONVERSATION, read_enrollment
from vqlive import Database, read_audio
from vqlive.audio.buffers import RingBuffer
from vqlive.diarization.labels import Label
from vqlive.units import UPDATE_S, to_samples
from vqlive.viewmodel.current_speaker import CurrentSpeaker
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_map import ReplayLabelMap

SCORE_CAPACITY = 50  # in chunks


@pytest.fixture
def updates(database):
    return list(database.track(CONVERSATION))


@pytest.fixture
def history(updates):
    """The history of `updates`, with scores for only the last `SCORE_CAPACITY` chunks."""
    history = History(
        updates[0].speaker_index,
        ReplayLabelMap(),
        lambda column_count: RingBuffer(SCORE_CAPACITY, column_count),
    )
    history.write(0, updates)
    return history


def test_history_retains_all_labels_and_only_recent_scores(updates, history):
    results = list(history.iter_results(0, history.end_index))
    assert [result.voice for result in results] == [update.voice for update in updates]
    assert results[30].scores == {}
    assert results[-20].scores == updates[-20].scores


def test_history_maps_talk_times_and_scores_to_changed_speakers(database, updates, history):
    database.remove("Linda")
    database.rename("John", "Zed")
    database.enroll("Al", read_enrollment("Linda"))
    history.set_speaker_index(database.load_speakers().index)

    zed_id = next(speaker.id for speaker in database.speakers() if speaker.name == "Zed")
    talk_time = history.labels.compute_talk_times(history.end_index)[Label.from_identity(zed_id)]
    expected_s = sum(update.speaker == "John" for update in updates) * UPDATE_S
    assert talk_time.duration_s == pytest.approx(expected_s)

    chunk_index = len(updates) - 20
    original_scores = updates[chunk_index].scores
    expected_scores = {"Cori": original_scores["Cori"], "Zed": original_scores["John"]}
    assert history.get_result(chunk_index).scores == expected_scores


def test_current_speaker_changes_at_most_three_times_in_monologue(shared, tmp_path):
    enrollment_samples = to_samples(18)
    for speaker_directory in sorted((shared / "speech/known").iterdir())[:10]:
        session_directory = min(speaker_directory.iterdir())
        samples = np.concatenate([read_audio(path) for path in sorted(session_directory.iterdir())])
        database = Database(tmp_path / f"{speaker_directory.name}.db")
        database.enroll("Reader", samples[:enrollment_samples])
        updates = list(database.track(samples[enrollment_samples:]))
        history = History(updates[0].speaker_index, ReplayLabelMap())
        history.write(0, updates)

        labels = [
            CurrentSpeaker.from_history(history, chunk_index).label
            for chunk_index in range(history.end_index)
        ]
        assert sum(previous != label for previous, label in pairwise(labels)) <= 3
        assert labels[-1].speaker_id == 1
