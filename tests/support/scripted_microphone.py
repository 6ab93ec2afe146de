"""A microphone that delivers prepared audio as fast as it is analyzed, for tests of logic."""

from queue import Empty, SimpleQueue

import numpy as np

from vqlive.units import NO_SAMPLES, UPDATE_SAMPLES


class ScriptedMicrophone:
    """Replaces `vqlive.audio.microphone.Microphone`. Its clock stops while nothing is queued."""

    warning_message = ""
    has_delivered = True

    def __init__(self):
        self._blocks = SimpleQueue()

    def play(self, samples):
        for block in np.split(samples, range(UPDATE_SAMPLES, len(samples), UPDATE_SAMPLES)):
            self._blocks.put(block)

    def read(self):
        try:
            return self._blocks.get(timeout=0.02)
        except Empty:
            return NO_SAMPLES

    def close(self, timeout_s=0):
        """Do nothing, since there is no device to release."""
