"""One-to-one verification of a claimed identity, independent of who else is enrolled."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vqlive.config import Tuning
from vqlive.diarization.recordings import identify_recording, identify_segment
from vqlive.results import Failure, Result, State, Verdict, WordKind
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import (
    MIN_UNKNOWN_SPEECH_S,
    compute_strictness_llr,
    create_decision_rule,
)
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import Floats
from vqlive.verification.classifiers import (
    TemplateSimilarity,
    VoiceFeatures,
    compute_template_similarity,
    compute_word_features,
    load_classifier,
)
from vqlive.verification.matching import WordAlignment
from vqlive.verification.utterances import FRAME_S, Utterance
from vqlive.verification.vocabulary import Vocabulary


def verify_voice(
    speakers: EnrolledSpeakers, tuning: Tuning, name: str, recording: Iterable[ChunkFeatures]
) -> Verdict:
    """Return the text-independent verdict on the claim that `recording` is the speaker `name`."""
    result = identify_recording(create_decision_rule(speakers, tuning, claim=name), recording)
    return Verdict(name, result, () if result.speaker == name else ("voice",))


class TrialFeatures(NamedTuple):
    """The input vectors of the "words" and "voice" classifiers for one trial."""

    words: Floats
    voice: Floats


class WordVerifier:
    """Text-dependent verification of one speaker, by their digits or their pass phrase.

    `speakers` must be loaded under the `robust` preset, for which the classifiers are fitted.
    A `prompt` is a string of digits, or an empty string for the pass phrase.
    """

    def __init__(
        self,
        speakers: EnrolledSpeakers,
        tuning: Tuning,
        name: str,
        kind: WordKind,
        vocabulary: Vocabulary,
    ) -> None:
        self.name = name
        self.kind = kind
        self._vocabulary = vocabulary
        self._rule = create_decision_rule(speakers, replace(tuning, threshold=None), claim=name)
        self._speaker_index = speakers.index.names.index(name)

    def verify(self, samples: Floats, prompt: str) -> tuple[Verdict, WordAlignment]:
        """Return the verdict on a complete answer at 16 kHz, and its alignment."""
        chunks = self._rule.speakers.pipeline.analyze(samples)
        alignment = self.align_answer(samples, prompt)
        (result,) = identify_segment([self._rule], [chunks])
        if not len(chunks.frames):
            return Verdict(self.name, result, ("words", "voice")), alignment

        features = self.compute_features(chunks, alignment)
        word_margin = float(load_classifier(self.kind, "words").compute_margins(features.words))
        voice_margin = float(load_classifier(self.kind, "voice").compute_margins(features.voice))
        has_matching_words = alignment.has_all_words and word_margin >= 0
        has_matching_voice = voice_margin >= compute_strictness_llr(self._rule.tuning)
        failures: list[Failure] = []
        if not has_matching_words:
            failures.append("words")
        if not has_matching_voice:
            failures.append("voice")
        expected_duration_s = len(alignment.word_positions) * FRAME_S
        result = self._apply_voice_decision(result, has_matching_voice, expected_duration_s)
        return Verdict(self.name, result, tuple(failures)), alignment

    def align_answer(
        self, samples: Floats, prompt: str, *, is_complete: bool = True
    ) -> WordAlignment:
        expected_words = [int(digit) for digit in prompt] if prompt else [0]
        utterance = Utterance.from_samples(samples)
        return WordAlignment(
            self._vocabulary.templates, utterance, expected_words, is_complete=is_complete
        )

    def compute_features(self, chunks: ChunkFeatures, alignment: WordAlignment) -> TrialFeatures:
        """Return the classifiers' inputs. `chunks` and `alignment` are of the same answer."""
        word_features = (*compute_word_features(alignment), *self._enrollment_costs)
        voice_features = self._compute_voice_features(chunks, alignment)
        return TrialFeatures(
            words=np.array(word_features, np.float32), voice=np.array(voice_features, np.float32)
        )

    def _compute_voice_features(
        self, chunks: ChunkFeatures, alignment: WordAlignment
    ) -> VoiceFeatures:
        statistics = self._rule.compute_statistics(chunks).sum()
        scores = self._rule.speakers.compute_scores(statistics, self._rule.tuning.measure)
        llrs = self._rule.speakers.compute_llrs(statistics, self._rule.tuning.measure)
        similarity = compute_template_similarity(alignment)
        return VoiceFeatures(
            llr=llrs[0, self._speaker_index],
            cepstral_gain=scores.cepstral_gains[0, self._speaker_index],
            embedding_cosine=scores.network.cosines[0, self._speaker_index],
            median_cost=similarity.median_cost,
            pooled_cosine=similarity.pooled_cosine,
            mean_frame_cosine=similarity.mean_frame_cosine,
            log_noise_power=np.log(alignment.utterance.noise_powers.mean() + 1e-3),
            enrollment_median_cost=self._enrollment_similarity.median_cost,
            enrollment_pooled_cosine=self._enrollment_similarity.pooled_cosine,
            enrollment_mean_frame_cosine=self._enrollment_similarity.mean_frame_cosine,
        )

    @cached_property
    def _enrollment_costs(self) -> list[float]:
        """Two median leave-one-out costs, as a baseline for the speaker's own variability."""
        costs = [
            (features.syllable_normalized_cost, features.median_cost)
            for features in map(compute_word_features, self._vocabulary.leave_one_out_alignments)
        ]
        return list(np.median(np.array(costs, np.float32), axis=0))

    @cached_property
    def _enrollment_similarity(self) -> TemplateSimilarity:
        """The median leave-one-out similarity of the enrollment repetitions."""
        alignments = self._vocabulary.leave_one_out_alignments
        similarities = [compute_template_similarity(alignment) for alignment in alignments]
        return TemplateSimilarity(*np.median(np.array(similarities, np.float32), axis=0))

    def _apply_voice_decision(
        self, result: Result, has_matching_voice: bool, expected_duration_s: float
    ) -> Result:
        """Override the text-independent decision in `result` with the voice classifier's.

        The classifier uses more evidence than the score in `result`, so no threshold is reported.
        """
        # A pass phrase may be short, so the minimum also depends on the templates' duration.
        min_speech_s = min(MIN_UNKNOWN_SPEECH_S, expected_duration_s / 2)
        speaker_id = None
        state: State
        if has_matching_voice:
            speaker_id = result.speaker_index.ids[self._speaker_index]
            state = "identified"
        elif result.speech_s < min_speech_s:
            state = "listening"
        else:
            state = "unknown"
        sureness = result.sureness if result.speaker_id == speaker_id else 0.0
        return replace(
            result, state=state, speaker_id=speaker_id, threshold=None, sureness=sureness
        )
