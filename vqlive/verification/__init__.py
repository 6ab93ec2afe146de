"""Speaker verification: text-independent, or text-dependent by dynamic time warping (DTW).

Each module imports only from those listed before it:

- `utterances`: frame features of a recording, and energy-based word segmentation.
- `matching`: DTW alignment of an utterance with word templates.
- `classifiers`: features of an alignment, and the fitted classifiers that score them.
- `vocabulary`: template training from enrollment repetitions, and outlier detection.
- `claims`: the decision to accept or reject a claimed identity.
- `challenge`: random single-use prompts, and endpointing of live answers.
"""
