"""Synthetic chunk features, for testing the diarizers without a network or a recording.

A speaker is a unit vector, and each chunk's embedding is that vector plus noise, as the PLDA model
assumes. The calibration is fixed here, so these tests do not depend on the shipped parameters.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from vqlive import Tuning
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.evaluation.conversations import diarize_chunks
from vqlive.features.bands import BAND_COUNT, BandExtractor
from vqlive.scoring.calibration import (
    Calibration,
    EnrollmentFusion,
    OfflineParameters,
    OnlineParameters,
    Thresholds,
)
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.codebooks import AdaptationTrainer
from vqlive.scoring.pipeline import load_calibrated_pipeline
from vqlive.scoring.plda import FusedPlda, Plda
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import UPDATE_S

DIMENSIONS = 64
AXES = np.eye(DIMENSIONS, dtype=np.float32)
ANN, BOB, CAT, DAN = AXES[:4]
PAUSE = np.zeros(DIMENSIONS, np.float32)
PLDA = Plda(target_correlation=0.8, nontarget_correlation=0, noise_duration_s=0.2, dimension=10)
CALIBRATION = Calibration(
    within_recording=FusedPlda(PLDA),
    across_recordings=FusedPlda(PLDA),
    enrollment=EnrollmentFusion(
        other_session_cepstral_weight=0,
        same_session_cepstral_weight=0,
        same_session_scale=1,
        same_session_offset=0,
    ),
    measure_scales={"euclidean": 1},
    max_cluster_s=8,
    cohort_weight=0.5,
    thresholds=Thresholds(
        identification_llr=2, verification_llr=2, second_speaker_llr=-5, wrong_speaker_llr=-5
    ),
    online=OnlineParameters(
        acoustic_scale=1,
        encoder_scale=1,
        cepstral_precision=0,
        switch_probability=0.02,
        pause_switch_probability=0.4,
        new_speaker_probability=0.1,
        new_speaker_llr=0.1,
        min_posterior=0.6,
        min_turn_margin_llr=0,
        turn_fraction=0.2,
        merge_llr=2,
        split_llr=0,
        enrollment_s=4,
        min_guest_evidence=4,
    ),
    offline=OfflineParameters(
        segment_scale=1,
        chunk_scale=1,
        encoder_scale=1,
        merge_llr=2,
        size_weight=0,
        size_ratio_weight=0,
        max_pause_s=0.7,
        min_overlap_probability=0.5,
    ),
)
PIPELINE = replace(
    load_calibrated_pipeline(),
    create_extractor=partial(BandExtractor, np.zeros((BAND_COUNT, 1), np.float32)),
    codebook_trainer=AdaptationTrainer(np.ones((1, 1), np.float32), 4),
    calibration=CALIBRATION,
    delay_chunks=0,
    network_size=DIMENSIONS,
)


def create_similar_vector(speaker, cosine, orthogonal_axis=AXES[-1]):
    """Return the unit vector that has `cosine` with `speaker`, rotated toward `orthogonal_axis`."""
    return (cosine * speaker + np.sqrt(1 - cosine**2) * orthogonal_axis).astype(np.float32)


def create_chunks(*turns, first_index=0):
    """Return the features of `turns`, each a pair of a vector and a duration in seconds.

    The vector is a speaker, `PAUSE`, or the sum of two speakers for an overlap.
    """
    vectors = np.concatenate(
        [np.tile(vector, (round(duration_s / UPDATE_S), 1)) for vector, duration_s in turns]
    )
    is_speech = vectors.any(axis=1)
    is_overlap = np.linalg.norm(vectors, axis=1) > 1.1
    noise = np.random.default_rng(first_index).standard_normal(vectors.shape, np.float32)
    noise *= (PLDA.noise_duration_s / UPDATE_S / DIMENSIONS) ** 0.5
    speech_s = is_speech * np.float32(UPDATE_S)
    return ChunkFeatures(
        indices=first_index + np.arange(len(vectors)),
        audio=np.zeros((len(vectors), 1), np.float32),
        speech_s=speech_s,
        overlap_probabilities=is_overlap.astype(np.float32),
        weighted_s=speech_s,
        embeddings=(vectors + noise) * speech_s[:, None],
        frame_counts=is_speech.astype(np.intp),
        frames=np.zeros((is_speech.sum(), 1), np.float32),
    )


def enroll(**speakers):
    """Return `EnrolledSpeakers`, with a model from 60 s of speech for each name and vector."""
    models = {
        name: PIPELINE.train_model([create_chunks((speaker, 60), first_index=10**6 + index)])
        for index, (name, speaker) in enumerate(speakers.items())
    }
    return EnrolledSpeakers.from_named_models(PIPELINE, models)


def diarize_script(script, speakers=None, **settings):
    """Return the offline turns of `script`, which lists the arguments of `create_chunks`."""
    recording = [create_chunks(*script)]
    return diarize_chunks(speakers or enroll(), Tuning(**settings), recording, 1e9)


class LiveSession:
    """A recognizer on one continuous stream, to which each `push` appends turns."""

    def __init__(self, speakers=None, **settings):
        self.recognizer = ChunkRecognizer(speakers or enroll(), Tuning(**settings))
        self._next_index = 0

    def push(self, *turns):
        chunks = create_chunks(*turns, first_index=self._next_index)
        self._next_index += len(chunks)
        return self.recognizer.push(chunks)

    def push_for_labels(self, *turns):
        return [update.voice for update in self.push(*turns)]
