"""The measurements that `vqlive evaluate` makes on a speaker corpus, as table rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from vqlive.audio.directories import list_audio_files
from vqlive.audio.files import read_audio
from vqlive.diarization.recognizer import Recognizer
from vqlive.evaluation.conditions import (
    CLEAN,
    Condition,
    create_noise_condition,
    create_room_condition,
)
from vqlive.evaluation.conversation_scoring import (
    TurnTakingScores,
    compute_turn_taking_metrics,
    score_turn_taking,
)
from vqlive.evaluation.conversation_simulation import sample_random_turns, splice_turns
from vqlive.evaluation.corpus import Clip, Corpus, read_corpus, read_unenrolled_clips
from vqlive.evaluation.parallel import map_with_progress
from vqlive.evaluation.trials import EnrolledSystem, IdentificationSystem, run_trials
from vqlive.units import Floats

Row = dict[str, object]
_PAUSE_DURATIONS_S = (0.0, 0.5)
_TURNS_PER_CONVERSATION = 60


@dataclass
class EvaluationProtocol:
    """A corpus, and the segment durations and conditions in which to test it."""

    corpus: Corpus
    unenrolled_clips: list[Clip] = field(default_factory=list)
    segment_durations_s: Sequence[float] = (2.0, 0.5)
    conditions: list[Condition] = field(default_factory=list)
    noise_paths: Sequence[Path] = ()

    @classmethod
    def from_directory(
        cls,
        directory: Path,
        *,
        max_enrollment_s: float | None = None,
        unenrolled_directory: Path | None = None,
        noise_paths: Sequence[Path] = (),
        snr_db: float = 10.0,
        impulse_response_paths: Sequence[Path] = (),
    ) -> "EvaluationProtocol":
        """Read the corpus in `directory`.

        If it has a subdirectory `known`, then `strangers` is the default `unenrolled_directory`.
        `noise/test` and `rooms` then supply the conditions, unless either list of paths is given.
        """
        corpus = read_corpus(directory, max_enrollment_s)
        if (directory / "known").is_dir():
            if not unenrolled_directory and (directory / "strangers").is_dir():
                unenrolled_directory = directory / "strangers"
            if not noise_paths and not impulse_response_paths:
                noise_paths = _list_optional_files(directory / "noise/test")
                impulse_response_paths = _list_optional_files(directory / "rooms")
        unenrolled_clips = []
        if unenrolled_directory:
            unenrolled_clips = read_unenrolled_clips(unenrolled_directory, corpus.skip_messages)
        conditions = [create_noise_condition(path, snr_db) for path in noise_paths]
        conditions += [create_room_condition(path) for path in impulse_response_paths]
        return cls(corpus, unenrolled_clips, conditions=conditions, noise_paths=noise_paths)

    def evaluate_segments(self, system: IdentificationSystem) -> Iterator[Row]:
        """Yield a row for each test set and duration, and then one for each condition.

        The conditions use the hardest test set and the first duration.
        """
        test_sets = self.corpus.test_sets
        speaker_count = len(self.corpus.speaker_names)
        for test_set, segment_s in product(test_sets, self.segment_durations_s):
            yield self._measure_row(system, test_set, segment_s, CLEAN, speaker_count)
        segment_s = self.segment_durations_s[0]
        for condition in self.conditions:
            yield self._measure_row(system, test_sets[-1], segment_s, condition, speaker_count)

    def evaluate_group_sizes(
        self, system: EnrolledSystem, group_sizes: Sequence[int]
    ) -> Iterator[Row]:
        """Yield the clean rows of the first duration, with fewer speakers enrolled at a time."""
        segment_s = self.segment_durations_s[0]
        for group_size in group_sizes:
            system.set_group_size(group_size)
            for test_set in self.corpus.test_sets:
                yield self._measure_row(system, test_set, segment_s, CLEAN, group_size)
        system.set_group_size(len(self.corpus.speaker_names))

    def evaluate_turn_taking(self, system: EnrolledSystem) -> Iterator[Row]:
        """Yield how online identification follows a conversation spliced from each fold."""

        def score_fold(test_set: str, pause_s: float, fold_index: int) -> TurnTakingScores:
            clips = self.corpus.folds[fold_index].test_clips[test_set]
            rng = np.random.default_rng(fold_index)
            turns = sample_random_turns(clips, rng, _TURNS_PER_CONVERSATION, pause_s)
            conversation = splice_turns(turns)
            (rule,) = system.decision_rules[fold_index]
            updates = Recognizer(rule.speakers, rule.tuning).push(conversation.samples)
            return score_turn_taking(conversation.turns, [update.speaker for update in updates])

        fold_indices = range(len(self.corpus.folds))
        for test_set, pause_s in product(self.corpus.test_sets, _PAUSE_DURATIONS_S):
            scores = map_with_progress(
                partial(score_fold, test_set, pause_s), fold_indices, "conversations"
            )
            yield {"test": test_set, "pause_s": pause_s, **compute_turn_taking_metrics(scores)}

    def evaluate_false_accepts(self, system: EnrolledSystem) -> Iterator[Row]:
        """Yield the online false accept rate for each noise, and for the unenrolled speakers."""
        for path in self.noise_paths:
            rate = measure_online_accept_rate(system, read_audio(path))
            yield {"sound": path.stem, "updates_named": rate}
        if self.unenrolled_clips:
            rates = [
                measure_online_accept_rate(system, clip.read_samples())
                for clip in self.unenrolled_clips
            ]
            yield {"sound": "strangers", "updates_named": round(sum(rates) / len(rates), 2)}

    def _measure_row(
        self,
        system: IdentificationSystem,
        test_set: str,
        segment_s: float,
        condition: Condition,
        enrolled_count: int,
    ) -> Row:
        results = run_trials(
            system, self.corpus, test_set, segment_s, condition, self.unenrolled_clips
        )
        return {
            "test": test_set,
            "condition": condition.name,
            "shot_s": segment_s,
            "enrolled": enrolled_count,
            **results.compute_metrics(),
        }


def measure_online_accept_rate(system: EnrolledSystem, samples: Floats) -> float:
    """Return the percentage of online updates that identify any speaker, over all folds."""
    is_accepted = [
        update.speaker is not None
        for fold_rules in system.decision_rules
        for rule in fold_rules
        for update in Recognizer(rule.speakers, rule.tuning).push(samples, last=True)
    ]
    return round(100 * float(np.mean(is_accepted)), 2)


def _list_optional_files(directory: Path) -> list[Path]:
    return list_audio_files(directory) if directory.is_dir() else []
