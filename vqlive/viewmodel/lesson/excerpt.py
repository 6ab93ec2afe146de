"""The speech that the lesson explains, and what recognition made of it."""

from dataclasses import dataclass

import numpy as np

from vqlive.diarization.trackers import MIN_SILENCE_CHUNKS
from vqlive.scoring.decisions import MIN_IDENTIFIED_SPEECH_S
from vqlive.units import UPDATE_SAMPLES, Floats, to_samples
from vqlive.viewmodel.history import History
from vqlive.viewmodel.transport import Transport

DISPLAYED_S = 2.0
DISPLAYED_SAMPLES = to_samples(DISPLAYED_S)

_EXCERPT_SAMPLES = to_samples(30)  # enough for a paper preset's window of 10 s, with its pauses
_LOOKBACK_CHUNKS = 3000


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A copy of a session's audio up to the end of one chunk. Positions are session samples."""

    chunk_index: int
    start_position: int
    samples: Floats

    @classmethod
    def from_transport(cls, transport: Transport, chunk_index: int) -> "Excerpt":
        end_position = (chunk_index + 1) * UPDATE_SAMPLES
        audio = transport.session.audio
        return cls(chunk_index, *audio.read(end_position - _EXCERPT_SAMPLES, end_position))

    @property
    def end_position(self) -> int:
        return self.start_position + len(self.samples)

    def read(self, start_position: int, stop_position: int) -> Floats:
        """Return the samples in this range, with zeros for those outside the excerpt."""
        samples = np.zeros(stop_position - start_position, np.float32)
        offset = start_position - self.start_position
        available = self.samples[max(0, offset) : max(0, offset + len(samples))]
        samples[max(0, -offset) :][: len(available)] = available
        return samples


@dataclass(frozen=True)
class Recognition:
    """The session's results at an excerpt's last chunk. Positions are session samples.

    Attributes:
        scores: The speaker list's scores by name, lowest first.
        speech_s: The duration of the speech that `scores` are based on.
        turn_position: The end of any other speaker's turn within the displayed audio.
        front_end_position: Where the session's front end started, which aligns its frames.
    """

    scores: dict[str, float]
    speech_s: float
    turn_position: int
    front_end_position: int

    @classmethod
    def from_transport(cls, transport: Transport, chunk_index: int) -> "Recognition":
        result = transport.history.get_result(chunk_index)
        start_index = chunk_index + 1 - DISPLAYED_SAMPLES // UPDATE_SAMPLES
        runs = transport.history.labels.get_runs(start_index, chunk_index + 1)
        other_stops = [
            run.stop for run in runs if run.label.is_attributed and run.label != runs[-1].label
        ]
        return cls(
            result.scores,
            result.speech_s,
            max(other_stops, default=start_index) * UPDATE_SAMPLES,
            transport.session.first_chunk_index * UPDATE_SAMPLES,
        )


def find_last_speech(history: History, chunk_index: int, delay_chunks: int) -> int | None:
    """Return the index of the last update up to `chunk_index` that is about speech, if any.

    A sound that is too short to be identified does not count. `delay_chunks` is the front end's.
    """
    stop_index = min(chunk_index + 1, history.end_index)
    runs = history.labels.get_runs(max(0, stop_index - _LOOKBACK_CHUNKS), stop_index)
    pause_chunks = 0
    for run in reversed(runs):
        if run.label.state == "silence":
            # Before it reports silence, a tracker repeats its last update this many times.
            pause_chunks = MIN_SILENCE_CHUNKS - 1 - delay_chunks
        elif history.get_result(run.stop - 1).speech_s >= MIN_IDENTIFIED_SPEECH_S:
            return max(run.start, run.stop - 1 - pause_chunks)
        else:
            pause_chunks = 0
    return None
