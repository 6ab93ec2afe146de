"""The options of an ONNX Runtime inference session."""

import numpy as np

from support.files import ROOT
from vqlive.models.loading import open_session

# Two branches on an input "x" of shape (1, 1, 5). Both pools have a kernel and a stride of 4.
#   "average": Pad by 0, then AveragePool with ceil_mode=1, as in WeSpeaker's CAM++
#   "maximum": Pad by 3 zeros at the end, then MaxPool
PAD_POOL_MODEL = ROOT / "tests/data/pad-pool.onnx"
SERIALIZED_PAD_OP_TYPE = b"\x22\x03Pad"  # field 4 of a NodeProto, with a length of 3


def test_open_session_does_not_fuse_pad_into_pool(tmp_path, monkeypatch):
    """onnxruntime 1.23 with the fusion returns an average of -0.25 and a maximum of -1."""
    import onnxruntime

    optimized_path = tmp_path / "optimized.onnx"
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(optimized_path)
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)
    session = open_session(PAD_POOL_MODEL)
    average, maximum = session.run(None, {"x": np.full((1, 1, 5), -1, np.float32)})
    assert average.ravel().tolist() == [-1, -1]
    assert maximum.ravel().tolist() == [-1, 0]
    # Later versions return the expected values either way, but still fuse one of the two nodes.
    assert optimized_path.read_bytes().count(SERIALIZED_PAD_OP_TYPE) == 2
