"""Analyzes a file online and offline, and decides its turns again under the user's corrections."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace

from vqlive.audio.buffers import SpooledBuffer
from vqlive.audio.monitoring import ChannelMeter
from vqlive.config import Tuning
from vqlive.diarization.alignment import transfer_corrections
from vqlive.diarization.annotation import Annotation, DecisionSettings
from vqlive.diarization.chunk_store import ChunkStore
from vqlive.diarization.recognizer import ChunkRecognizer
from vqlive.diarization.recordings import TurnFinder
from vqlive.results import Turn
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.streaming.analysis import Analysis
from vqlive.streaming.events import AnnotationChanged, Event
from vqlive.units import RATE_HZ

# How many clusters beyond `num_speakers` are tried, to make up for those that the user has merged.
_MAX_EXTRA_CLUSTERS = 4


class SharedAnnotation:
    """An annotation that both the user and the worker replace. The user's version prevails."""

    def __init__(self) -> None:
        self.value = Annotation()
        self._lock = threading.Lock()

    def set(self, annotation: Annotation) -> None:
        with self._lock:
            self.value = annotation

    def update(self, transform: Callable[[Annotation], Annotation]) -> None:
        """Apply `transform`, and discard its result if `set` was called in the meantime."""
        original = self.value
        result = transform(original)
        with self._lock:
            if self.value is original:
                self.value = result


class ReplayAnalysis(Analysis):
    """Stores a file's chunk features, for an online pass and then an offline pass.

    After a change of settings, the turns are decided again at once, and then the online pass is
    repeated. Without corrections, the final results always equal those of `vqlive track`.
    """

    def __init__(
        self,
        audio: SpooledBuffer,
        publish: Callable[[Event], None],
        speakers: EnrolledSpeakers,
        tuning: Tuning,
        channel_meter: ChannelMeter,
        annotation: SharedAnnotation,
    ) -> None:
        super().__init__(audio, publish, speakers, tuning, 0)
        self._channel_meter = channel_meter
        self._annotation = annotation
        self._store = ChunkStore(audio)
        self._online_block_count = 0
        self._offline_block_count = 0
        self._turn_finder = TurnFinder(speakers, tuning)
        self._is_decision_requested = True
        self._corrected_names: set[str] = set()  # including those of undone corrections
        # The superseded online pass that got furthest, with its block count. Its clusters label the
        # part of the file that the current pass has not reached, so they must be renamed too.
        self._furthest_pass: tuple[int, ChunkRecognizer] | None = None

    def configure(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        previous_rule = self._recognizer.rule
        super().configure(speakers, tuning)
        furthest_block_count, furthest_recognizer = self._furthest_pass or (0, None)
        if furthest_recognizer and furthest_block_count > self._online_block_count:
            furthest_recognizer.configure(speakers, tuning)
            self._publish_labels(furthest_recognizer)
        rule = self._recognizer.rule
        if not rule.shares_statistics_with(previous_rule) or previous_rule.tuning != tuning:
            if furthest_block_count <= self._online_block_count:
                self._furthest_pass = (self._online_block_count, self._recognizer)
            self._recognizer = ChunkRecognizer(speakers, tuning, scores_clusters=True)
            self._online_block_count = 0
        if not (self._turn_finder.is_clustering and self._recognizer.diarizer):
            self._turn_finder.close()
            self._turn_finder = TurnFinder(speakers, tuning)
            self._offline_block_count = 0

    @property
    def is_decided(self) -> bool:
        """Whether the annotation is final, although an online pass may still be running."""
        return not self._is_decision_requested

    def request_decision(self) -> None:
        """Decide the turns again, unless they are corrected and still fit the settings."""
        self._corrected_names |= self._annotation.value.confirmed_names
        self._is_decision_requested = True
        self.is_finished = False

    def advance(self, has_source_ended: bool) -> bool:
        is_offline_ready = self._is_flushed and self._offline_block_count == len(self._store)
        if self._is_decision_requested and is_offline_ready:
            self._is_decision_requested = False
            previous = self._annotation.value
            self._annotation.update(self._decide)
            if self._annotation.value is not previous:
                self._publish(AnnotationChanged(self._annotation.value))
            return True
        if self._online_block_count < len(self._store):
            self._run_online(self._store[self._online_block_count])
            return True
        return super().advance(has_source_ended)

    def close(self) -> None:
        self._turn_finder.close()
        self._store.close()

    def _process(self, chunks: ChunkFeatures) -> None:
        self._run_online(self._store.append(chunks))

    def _run_online(self, chunks: ChunkFeatures) -> None:
        self._online_block_count += 1
        super()._process(chunks)

    def _finish(self) -> bool:
        if self._offline_block_count < len(self._store):
            self._turn_finder.push(self._store[self._offline_block_count])
            self._offline_block_count += 1
            return True
        self._furthest_pass = None
        return super()._finish()

    def _decide(self, annotation: Annotation) -> Annotation:
        rule = self._recognizer.rule
        speaker_index = rule.speakers.index
        tuning = rule.tuning
        settings = DecisionSettings(
            rule.speakers.pipeline.fingerprint, tuning, frozenset(speaker_index.names)
        )
        if not annotation.is_corrected:
            return Annotation(self._find_turns(tuning), speaker_index, settings=settings)
        if not self._is_outdated(annotation, settings):
            decided = annotation
        elif annotation.is_online:
            # The online turns, and then the offline ones, extend the ranges that the user saw.
            decided = self._apply_settings(annotation.with_confirmed(annotation.confirmed), tuning)
            decided = decided.with_confirmed(decided.confirmed)
        else:
            decided = self._apply_settings(annotation, tuning)
        if decided is not annotation or annotation.settings != settings:
            decided = replace(decided, settings=settings, needs_decision=False, is_online=False)
        return decided.number_names()

    def _apply_settings(self, annotation: Annotation, tuning: Tuning) -> Annotation:
        """Diarize again, and transfer the corrections of `annotation` to the result."""
        # Confirmed names come from the corrections alone. A speaker who was enrolled from this
        # very recording would otherwise attract others, who share its room and its microphone.
        excluded_names = set() if tuning.closed_set else annotation.confirmed_names
        speaker_count = tuning.num_speakers

        def diarize(cluster_count: int | None) -> Annotation:
            turns = self._find_turns(replace(tuning, num_speakers=cluster_count), excluded_names)
            return transfer_corrections(
                annotation, turns, are_speakers_distinct=bool(speaker_count)
            )

        decided = diarize(speaker_count)
        if speaker_count and annotation.merged_times_s and len(decided.identities) < speaker_count:
            tuning = replace(tuning, max_speakers=None)
            for extra_count in range(1, _MAX_EXTRA_CLUSTERS + 1):
                candidate = diarize(speaker_count + extra_count)
                if len(candidate.identities) >= speaker_count:
                    return candidate
        return decided

    def _is_outdated(self, annotation: Annotation, settings: DecisionSettings) -> bool:
        """Return whether corrected turns must be decided again under `settings`.

        Enrolling by a correction does not count, and nor does a new limit that they already meet.
        """
        previous = annotation.settings
        if annotation.needs_decision or previous is None:
            return annotation.needs_decision
        if settings.speaker_names - previous.speaker_names - self._corrected_names:
            return True
        is_speaker_removed = bool(previous.speaker_names - settings.speaker_names)
        if is_speaker_removed and set(annotation.unnumbered_names) - annotation.confirmed_names:
            return True
        tuning = settings.tuning
        identities = annotation.identities
        if tuning.num_speakers == len(identities):
            tuning = replace(tuning, num_speakers=previous.tuning.num_speakers)
        if tuning.closed_set and all(identity.speaker for identity in identities):
            tuning = replace(tuning, closed_set=previous.tuning.closed_set)
        has_same_preset = settings.pipeline_fingerprint == previous.pipeline_fingerprint
        return not has_same_preset or tuning != previous.tuning

    def _find_turns(self, tuning: Tuning, excluded_names: Collection[str] = ()) -> list[Turn]:
        duration_s = self._audio.end / RATE_HZ
        if not self._turn_finder.is_clustering:
            return self._turn_finder.finish(duration_s)
        rule = CalibratedRule(self._recognizer.rule.speakers, tuning)
        diarization = self._turn_finder.diarize(rule, self._channel_meter.get_powers())
        return diarization.create_turns(rule, duration_s, excluded_names) if diarization else []
