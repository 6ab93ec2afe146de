"""Audio for the tests: the demo's synthetic speech, generated signals, and a file writer."""

from functools import cache
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np
import soxr

from vqlive import read_audio
from vqlive.system.paths import get_resource_path
from vqlive.units import RATE_HZ, to_samples

_LAYOUTS_BY_CHANNEL_COUNT = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


class ReferenceTurn(NamedTuple):
    start_s: float
    end_s: float
    speaker: str


def _read_conversation_turns():
    lines = get_resource_path("demo/conversation.txt").read_text().splitlines()
    return [
        ReferenceTurn(float(start_s), float(end_s), speaker)
        for start_s, end_s, speaker in map(str.split, lines)
    ]


NAMES = ("Cori", "John", "Linda")  # the demo speakers that have an enrollment recording
CONVERSATION = get_resource_path("demo/conversation.opus")
TRANSCRIPT = CONVERSATION.with_suffix(".json")
CONVERSATION_TURNS = _read_conversation_turns()


def get_enrollment_path(name):
    return get_resource_path(f"demo/voices/{name}.opus")


@cache
def read_cached_audio(path):
    return read_audio(path)


def read_enrollment(name):
    """Return the samples of a demo speaker's enrollment recording."""
    return read_cached_audio(get_enrollment_path(name))


def read_turn(name, number=0):
    """Return a speaker's turn in `CONVERSATION`, of about 5 s. `number` counts from 0.

    `name` is one of `NAMES`, or "Unenrolled". The text differs from that of the enrollment.
    John's first turn is a difficult case: its pitch is 25% lower than in his enrollment.
    """
    turn = [turn for turn in CONVERSATION_TURNS if turn.speaker == name][number]
    return read_cached_audio(CONVERSATION)[to_samples(turn.start_s) : to_samples(turn.end_s)]


def create_silence(seconds):
    return np.zeros(to_samples(seconds), np.float32)


def create_noise(seconds, level=0.01):
    """Return seeded white noise whose standard deviation is `level`."""
    return np.random.default_rng(0).normal(0, level, to_samples(seconds)).astype(np.float32)


def write_audio(path, samples, codec="pcm_s16le", rate_hz=RATE_HZ, container=None, video=False):
    """Encode 16 kHz `samples`, of shape (samples,) or (samples, channels), and return `path`.

    The audio is resampled to `rate_hz`. A `codec` of None omits the audio stream, and `video`
    adds a video stream of one frame.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    if rate_hz != RATE_HZ:
        samples = soxr.resample(samples, RATE_HZ, rate_hz)
    layout = _LAYOUTS_BY_CHANNEL_COUNT[samples.shape[1]]
    audio_frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=layout)
    audio_frame.sample_rate = rate_hz
    audio_frame.pts = 0
    with path.open("w+b") as file, av.open(file, "w", format=container) as output:
        video_stream = output.add_stream("mpeg4", rate=1, width=32, height=32) if video else None
        audio_stream = output.add_stream(codec, rate=rate_hz, layout=layout) if codec else None
        if video_stream:
            video_frame = av.VideoFrame(32, 32, "yuv420p")
            output.mux(video_stream.encode(video_frame) + video_stream.encode(None))
        if audio_stream:
            output.mux(audio_stream.encode(audio_frame) + audio_stream.encode(None))
    return path


def get_name_sequence(updates):
    """Return the identified speakers in order, with consecutive duplicates removed."""
    return [name for name, _ in groupby(update.speaker for update in updates if update.speaker)]
