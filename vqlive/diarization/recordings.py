"""Speaker identification and diarization of a whole recording."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace

from vqlive.audio.inputs import AudioStream
from vqlive.config import Tuning
from vqlive.diarization.offline import Diarization, OfflineDiarizer
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.diarization.segmentation import ActivityRefiner
from vqlive.diarization.trackers import Accumulator
from vqlive.results import Result, Turn, turns
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule, DecisionRule
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import UPDATE_S, Floats

# With less speech by another speaker, a recording still counts as single-speaker.
_MIN_OTHER_SPEAKER_S = 1.5
_MIN_OTHER_SPEAKER_FRACTION = 0.1


def identify_segment(
    rules: Sequence[DecisionRule], recording: Iterable[ChunkFeatures]
) -> list[Result]:
    """Return each rule's decision on speech that is known to have a single speaker."""
    accumulators = [Accumulator(rule) for rule in rules]
    duration_s = _accumulate_recording(accumulators, recording)
    return [accumulator.decide(duration_s) for accumulator in accumulators]


def identify_recording(rule: DecisionRule, recording: Iterable[ChunkFeatures]) -> Result:
    """Return one decision on `recording`.

    If a sample of its speech contains several speakers, the state is "unknown", and `note` lists
    them.
    """
    accumulator = Accumulator(rule)
    duration_s = _accumulate_recording([accumulator], recording)
    result = accumulator.decide(duration_s)
    if not isinstance(rule, CalibratedRule) or result.speech_s < 2 * _MIN_OTHER_SPEAKER_S:
        return result
    diarization = diarize_speech(rule, accumulator.sampler.get_windows())
    descriptions = _describe_multiple_speakers(rule, diarization) if diarization else []
    if not descriptions:
        return result
    note = f"holds several voices: {', '.join(descriptions)}"
    return replace(result, state="unknown", speaker_id=None, sureness=0.0, note=note)


def diarize_speech(rule: CalibratedRule, recording: Iterable[ChunkFeatures]) -> Diarization | None:
    """Cluster `recording` offline. Return None if it has no speech."""
    diarizer = OfflineDiarizer(rule)
    for chunks in recording:
        diarizer.push(chunks)
    return diarizer.finish()


def _describe_multiple_speakers(rule: CalibratedRule, diarization: Diarization) -> list[str]:
    """Return the quoted names and the count of unenrolled speakers, or [] for a single speaker."""
    durations_s = diarization.totals.speech_s
    min_duration_s = max(_MIN_OTHER_SPEAKER_S, _MIN_OTHER_SPEAKER_FRACTION * durations_s.sum())
    is_listed = diarization.find_other_speakers(rule) & (durations_s >= min_duration_s)
    if not is_listed.any():
        return []
    is_listed[durations_s.argmax()] = True
    assignments = diarization.assign_speakers(rule)
    speaker_indices = [
        assignments[label].speaker_index
        for label in dict.fromkeys(diarization.labels[0].tolist())
        if is_listed[label]
    ]
    descriptions = [
        f'"{rule.speakers.index.names[speaker_index]}"'
        for speaker_index in dict.fromkeys(speaker_indices)
        if speaker_index is not None
    ]
    if None in speaker_indices:
        return [*descriptions, f"{speaker_indices.count(None)} not enrolled"]
    # With one name, every cluster is the same enrolled speaker.
    return descriptions if len(descriptions) > 1 else []


def _accumulate_recording(
    accumulators: Sequence[Accumulator], recording: Iterable[ChunkFeatures]
) -> float:
    """Push `recording` to every accumulator, and return its duration in seconds."""
    last_index = -1
    for chunks in recording:
        last_index = int(chunks.indices[-1])
        for accumulator in accumulators:
            accumulator.push(chunks, accumulator.rule.compute_statistics(chunks))
    return round((last_index + 1) * UPDATE_S, 1)


class TurnFinder:
    """Finds the turns of one recording, by offline diarization.

    Under settings that do not cluster, it joins the live updates into turns instead.
    """

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        self._recognizer = ChunkRecognizer(speakers, tuning)
        online_diarizer = self._recognizer.diarizer
        self._rule = online_diarizer.rule if online_diarizer else None
        self._diarizer = OfflineDiarizer(self._rule) if self._rule else None
        segmentation = speakers.pipeline.segmentation
        self._refiner = ActivityRefiner(segmentation) if segmentation else None
        self._last_updates: list[Result] = []  # the last of each run with equal state and voice

    @property
    def is_clustering(self) -> bool:
        return self._diarizer is not None

    def push(self, chunks: ChunkFeatures) -> None:
        if self._diarizer:
            blocks = self._refiner.push(chunks) if self._refiner else [chunks]
            for block in blocks:
                self._diarizer.push(block)
            return
        for update in self._recognizer.push(chunks):
            previous = self._last_updates[-1] if self._last_updates else None
            if previous and (previous.state, previous.voice) == (update.state, update.voice):
                self._last_updates.pop()
            self._last_updates.append(replace(update, distortions=None))

    def finish(self, duration_s: float, channel_powers: Floats | None = None) -> list[Turn]:
        """Return the turns, limited to `duration_s`. Call this once, after the last chunk."""
        if self._rule:
            with closing(self):
                diarization = self.diarize(self._rule, channel_powers)
            return diarization.create_turns(self._rule, duration_s) if diarization else []
        return [
            replace(turn, end_s=min(turn.end_s, duration_s))
            for turn in turns(self._last_updates)
            if turn.start_s < duration_s
        ]

    def diarize(self, rule: CalibratedRule, channel_powers: Floats | None) -> Diarization | None:
        """Cluster all chunks under `rule`. This needs `is_clustering`, and can be repeated."""
        assert self._diarizer
        if self._refiner:
            for block in self._refiner.flush():
                self._diarizer.push(block)
            self._refiner = None
        return self._diarizer.diarize(rule, channel_powers)

    def close(self) -> None:
        if self._diarizer:
            self._diarizer.close()


def find_turns(speakers: EnrolledSpeakers, tuning: Tuning, stream: AudioStream) -> list[Turn]:
    finder = TurnFinder(speakers, tuning)
    for chunks in speakers.pipeline.create_front_end().run(stream):
        finder.push(chunks)
    return finder.finish(stream.duration_s, stream.channel_meter.get_powers())
