"""The paper presets must reproduce the outputs of release 0.1.0, in `data/paper-presets.npz`."""

import math

import numpy as np
import pytest

from support.audio import CONVERSATION, NAMES, read_cached_audio, read_turn
from support.files import ROOT
from vqlive import Classic, Database, Preset, Tuning, extract_features

CASES = {
    "mfcc": (Preset("paper-mfcc"), Tuning()),
    "lpcc": (Preset("paper-lpcc"), Tuning()),
    "squared": (Preset("paper-mfcc"), Tuning(measure="squared", window_s=0.5)),
    "weighted": (Preset("paper-lpcc"), Tuning(measure="weighted", window_s=math.inf)),
    "threshold": (Preset("paper-mfcc"), Tuning(threshold=3.0)),
    "deltas": (Preset("paper-mfcc", Classic(400, 170, deltas=True, codebook_size=8)), Tuning()),
}


def compute_outputs(database_path, preset, tuning):
    """Return arrays under the names that the pinned file uses."""
    database = Database(database_path, preset=preset, tuning=tuning)
    conversation = read_cached_audio(CONVERSATION)[:-777]  # ends with an incomplete chunk
    results = [*database.track(conversation), database.identify(read_turn("Cori"))]
    decisions = [
        f"{result.time_s} {result.state} {result.speaker} {result.best}" for result in results
    ]
    scores = [[result.scores.get(name, np.nan) for name in NAMES] for result in results]
    return {
        "features": extract_features(read_turn("John")[:16000], preset),
        "decisions": np.array(decisions),
        "scores": np.array(scores, np.float32),
        "details": np.array([(result.sureness, result.speech_s) for result in results], np.float32),
    }


@pytest.mark.parametrize("case", CASES)
def test_paper_preset_reproduces_pinned_outputs(database, case):
    outputs = compute_outputs(database.path, *CASES[case])
    with np.load(ROOT / "tests/data/paper-presets.npz") as pinned:
        assert outputs.pop("decisions").tolist() == pinned[f"{case} decisions"].tolist()
        for name, actual in outputs.items():
            np.testing.assert_allclose(actual, pinned[f"{case} {name}"], rtol=1e-3, atol=2e-3)
