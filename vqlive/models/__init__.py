"""ONNX models and their manifests, and the download of the models that are not bundled."""
