"""The pretrained speaker encoder, and the `neural` preset that uses it."""

import numpy as np
import pytest

from support.audio import (
    CONVERSATION,
    CONVERSATION_TURNS,
    create_silence,
    read_cached_audio,
    read_turn,
)
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import Database
from vqlive.errors import ModelWarning
from vqlive.models.encoder import Encoder
from vqlive.models.loading import load_manifest
from vqlive.scoring.pipeline import get_default_preset

MAX_LATENCY_S = 1.5


def test_neural_preset_identifies_speakers_enrolled_under_robust(database, encoder_file):
    assert run_for_json("model", "use", encoder_file) == [{"preset": "neural", "speakers": 3}]
    updates = run_for_json("track", CONVERSATION)
    assert updates != run_for_json("track", CONVERSATION, "--preset", "robust")
    for start_s, end_s, name in CONVERSATION_TURNS:
        reported_names = {
            update["speaker"]
            for update in updates
            if start_s + MAX_LATENCY_S < update["time"] < end_s
        }
        assert reported_names - {None} == {name} - {"Unenrolled"}
    assert "robust" in run_vqlive("model", "remove").stdout


def test_encoder_skips_silence_and_processes_bounded_audio(database, encoder, monkeypatch):
    recognizer = Database().recognizer()
    encoded_sample_counts = []
    original_embed = Encoder.embed

    def record_and_embed(self, samples):
        encoded_sample_counts.append(len(samples))
        return original_embed(self, samples)

    monkeypatch.setattr(Encoder, "embed", record_and_embed)
    recognizer.push(create_silence(10))
    assert not encoded_sample_counts

    conversation = read_cached_audio(CONVERSATION)
    recognizer.push(conversation)
    assert 0.5 < sum(encoded_sample_counts) / len(conversation) < 3


def test_identify_warns_of_uncalibrated_encoder(database, encoder, monkeypatch):
    manifest = load_manifest("campplus")
    assert not Database().load_speakers().pipeline.has_uncalibrated_encoder
    monkeypatch.setitem(manifest, "signature", np.negative(manifest["signature"]).tolist())
    with pytest.warns(ModelWarning, match="not calibrated"):
        assert Database().identify(read_turn("John")).best == "John"


def test_model_use_rejects_invalid_file_and_keeps_default_preset(database):
    assert "not a usable ONNX speaker encoder" in run_for_error("model", "use", CONVERSATION)
    assert get_default_preset() == "robust"


def test_encoder_fixture_has_signed_output_like_published_model(encoder_file):
    """An export that ended in a ReLU would have no negative components."""
    embedding = Encoder(encoder_file).embed(read_turn("John"))
    assert 0.35 < np.mean(embedding < 0) < 0.65
