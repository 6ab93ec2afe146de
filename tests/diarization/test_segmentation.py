"""Offline diarization under `neural` with pyannote's segmentation model."""

import os
from threading import Event

import numpy as np
import pytest

from support.audio import CONVERSATION, read_turn
from support.commands import run_for_error, run_for_json
from vqlive import Database, Tuning, read_audio, use_encoder
from vqlive.diarization.segmentation import ActivityRefiner
from vqlive.evaluation.conversation_scoring import compute_metrics
from vqlive.evaluation.conversations import AnalyzedConversation
from vqlive.models.download import SEGMENTATION, download_file
from vqlive.models.encoder import Encoder
from vqlive.models.segmentation import SegmentationModel
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import get_default_preset, load_calibrated_pipeline


@pytest.fixture(scope="module")
def segmentation_path(tmp_path_factory):
    if "VQLIVE_TEST_HUB" not in os.environ:
        pytest.skip("VQLIVE_TEST_HUB does not allow downloading the segmentation model")
    path = tmp_path_factory.mktemp("segmentation") / "model.onnx"
    download_file(SEGMENTATION, path, lambda _: None, Event())
    return path


def test_refiner_output_does_not_depend_on_block_size(segmentation_path):
    chunks = load_calibrated_pipeline().analyze(read_audio(CONVERSATION))

    def refine_in_blocks(block_size):
        refiner = ActivityRefiner(SegmentationModel(segmentation_path))
        blocks = [chunks[start : start + block_size] for start in range(0, len(chunks), block_size)]
        refined = [output for block in blocks for output in refiner.push(block)]
        return ChunkFeatures.concatenate([*refined, *refiner.flush()])

    actual = refine_in_blocks(7)
    expected = refine_in_blocks(len(chunks))
    np.testing.assert_array_equal(actual.indices, chunks.indices)
    np.testing.assert_array_equal(actual.speech_s, expected.speech_s)
    assert np.mean((actual.speech_s > 0) == (chunks.speech_s > 0)) > 0.85


def test_segmentation_lowers_detection_errors_in_meeting(shared, encoder_file, segmentation_path):
    def measure_detection_error(segmentation):
        pipeline = load_calibrated_pipeline(Encoder(encoder_file), segmentation)
        directory = shared / "conversations/dev/meeting-close/IB4001"
        counts = AnalyzedConversation.read(directory, pipeline).count_offline_errors(Tuning())
        metrics = compute_metrics([counts])
        return metrics["miss"] + metrics["false_alarm"]

    error = measure_detection_error(SegmentationModel(segmentation_path))
    assert error < measure_detection_error(None) - 2


def test_model_use_installs_segmentation(database, encoder_file, segmentation_path):
    run_for_json("model", "use", encoder_file, "--segmentation", segmentation_path)
    assert Database().load_speakers().pipeline.segmentation
    speakers = [turn.speaker for turn in Database().turns(CONVERSATION)]
    assert list(dict.fromkeys(speakers)) == ["Linda", "John", "Cori", None]


@pytest.mark.parametrize("sample_count", [1, 8000])
def test_turns_accepts_short_or_silent_audio(
    database, encoder_file, segmentation_path, sample_count
):
    use_encoder(encoder_file, segmentation=segmentation_path)
    assert not Database().turns(np.zeros(sample_count, np.float32))
    assert {turn.speaker for turn in Database().turns(read_turn("Linda")[:40_000])} == {"Linda"}


def test_model_use_with_wrong_segmentation_installs_nothing(encoder_file):
    message = run_for_error("model", "use", encoder_file, "--segmentation", encoder_file)
    assert "not a usable ONNX segmentation model" in message
    assert get_default_preset() == "robust"
