"""Utterances that are spliced from the recordings of a `DigitSpeaker`."""

import numpy as np

from support.audio import create_noise

PAUSE_AMPLITUDE = 1e-4


def create_utterance(speaker, repetition, digits):
    """Return `digits` from one of the speaker's repetitions, with a pause around each."""
    audio_by_digit = speaker.rounds[repetition].reshape(10, -1)
    segments = []
    for digit in digits:
        segments += [create_noise(0.6, PAUSE_AMPLITUDE), audio_by_digit[digit]]
    return np.concatenate([*segments, create_noise(1, PAUSE_AMPLITUDE)])
