"""Long takes and batches give the same results as short takes and single calls."""

import threading
import tracemalloc

import numpy as np
import pytest

from support.audio import NAMES, create_silence, read_enrollment, read_turn
from vqlive import AudioError, Database, SpeakerWarning
from vqlive.scoring.pipeline import load_pipeline
from vqlive.system.threads import map_in_parallel


@pytest.mark.os_specific
def test_enroll_stores_long_take_without_holding_it_in_memory(tmp_path):
    database = Database(tmp_path / "a.db", preset="paper-mfcc")
    # This excludes one-time imports and caches from the measurement.
    database.enroll("Cori", read_enrollment("Cori"), force=True)
    constant_block = create_silence(5) + 0.25
    blocks = [read_enrollment("John"), *[constant_block] * 240]
    tracemalloc.start()
    (take,) = database.enroll("John", iter(blocks), force=True).takes
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    audio = np.concatenate(blocks)
    assert peak_bytes < audio.nbytes / 2
    np.testing.assert_allclose(database.take_audio(take.id), audio, atol=1e-6)


@pytest.mark.parametrize("preset", ["robust", "paper-lpcc"])
def test_enroll_trains_model_on_audio_as_stored(tmp_path, preset):
    database = Database(tmp_path / "a.db", preset=preset)
    enrollment = database.prepare("John", 40 * read_enrollment("John"))  # far above full scale
    (take,) = database.commit(enrollment)[0].takes
    stored_audio = database.take_audio(take.id)
    assert np.corrcoef(stored_audio, read_enrollment("John"))[0, 1] > 0.9999
    pipeline = load_pipeline(preset)
    expected = pipeline.train_model([pipeline.analyze(stored_audio)])
    actual = enrollment.models[pipeline.fingerprint]
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


def test_identify_all_keeps_order_and_continues_after_unreadable_file(database, tmp_path):
    clips = [read_turn(name, 1) for name in NAMES] * 3
    error, *results = database.identify_all([tmp_path / "missing.wav", *clips])
    assert isinstance(error, AudioError)
    expected_scores = [database.identify(clip).scores for clip in clips]
    assert [result.scores for result in results] == expected_scores


def test_prepare_all_checks_each_speaker_against_earlier_ones(tmp_path):
    database = Database(tmp_path / "a.db")
    batch = [
        *((name, [read_enrollment(name)]) for name in NAMES),
        ("Duplicate", [read_enrollment("Linda")]),
        ("Cori", [read_enrollment("Cori")]),
        ("Silent", [create_silence(9)]),
    ]
    errors = []
    with pytest.warns(SpeakerWarning, match='"Duplicate" sounds like "Linda"'):
        speakers = database.commit(*database.prepare_all(batch, errors.append))
    assert [speaker.name for speaker in speakers] == [*NAMES, "Duplicate"]
    repeated_name_error, silence_error = errors
    assert "twice" in str(repeated_name_error)
    assert "too little" in str(silence_error)


def test_map_in_parallel_runs_concurrently_with_bounded_lookahead(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    barrier = threading.Barrier(2)

    def wait_for_other_worker(item):
        """The barrier gives each of the first two items a distinct index, if both run at once."""
        return barrier.wait(30) if item < 2 else None

    items = iter(range(100))
    with map_in_parallel(wait_for_other_worker, items) as results:
        get_first_result = next(results)
        get_second_result = next(results)
        assert {get_first_result(), get_second_result()} == {0, 1}
    assert next(items) < 10
