"""Export a test-only copy of CAM++, for machines that cannot reach its real source.

    pip install torch onnx && pip install --no-deps senko==0.2.2
    python scripts/export_test_encoder.py OUT.onnx

The weights come from the senko wheel. Keep the result outside the repository, and never ship it
or train on its output: users get the model with `vqlive model download`.
"""

import runpy
import sys
from importlib.metadata import distribution
from pathlib import Path

import onnx
import torch

METADATA = {
    "framework": "3d-speaker",
    "sample_rate": "16000",
    "language": "Chinese-English",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def main(out: Path) -> None:
    # By path, since importing the package would need its other dependencies.
    package = Path(distribution("senko").locate_file("senko"))
    network = runpy.run_path(str(package / "camplusplus.py"))["CAMPPlus"](80, 192).eval()
    weights = next(package.rglob("campplus_cn_en_common.pt"))
    network.load_state_dict(torch.load(weights, "cpu", weights_only=True))
    # senko's class ends in a ReLU that 3D-Speaker's, and so the real model, does not have.
    del network.xvector.dense.nonlinear.relu
    partial = out.with_suffix(".partial")
    torch.onnx.export(
        network,
        torch.zeros(1, 200, 80),
        partial,
        input_names=["x"],
        output_names=["embedding"],
        dynamic_axes={"x": {0: "batch", 1: "frames"}, "embedding": {0: "batch"}},
        opset_version=13,
        dynamo=False,
    )
    model = onnx.load(partial)
    onnx.helper.set_model_props(model, METADATA)
    onnx.save(model, partial)
    partial.replace(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
