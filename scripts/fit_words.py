"""Fit resources/models/words.json on the training half of the speakers in `digits/`.

Run scripts/fit_model.py first, since the voice classifier takes its scores as input.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from fitting.discriminants import create_initial_projection, fit_lda_projection
from fitting.regression import fit_logistic_model
from vqlive.evaluation.word_trials import (
    CONDITIONS,
    ENROLLMENT_ROUND_COUNT,
    PHRASE_DIGIT_COUNT,
    DigitSpeaker,
    TrialKind,
    WordTrial,
    generate_trials,
    read_digit_speakers,
)
from vqlive.models.loading import load_manifest
from vqlive.results import WordKind
from vqlive.scoring.pipeline import load_calibrated_pipeline
from vqlive.system.threads import limit_blas_threads
from vqlive.units import RATE_HZ, Floats
from vqlive.verification.classifiers import (
    DigitOutlierFeatures,
    LogisticModel,
    VoiceFeatures,
    WordFeatures,
)
from vqlive.verification.matching import load_lda_projection
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import (
    WORD_COUNTS,
    Vocabulary,
    WordOutlier,
    compute_outlier_features,
)

MANIFEST_PATH = Path(__file__).parent.parent / "resources" / "models" / "words.json"

# Error rates on the training speakers, which set the thresholds. They are lower than the rates
# required on unseen speakers.
WORD_FALSE_ACCEPT_RATE = 0.006  # on substitutions and transpositions
NONTARGET_FALSE_ACCEPT_RATE = 0.004
ENROLLMENT_FALSE_REJECT_RATE = 0.002  # per digit

LDA_TRIAL_SET_COUNT = 3
ENROLLMENTS_PER_SPEAKER = 8
REJECTED_LOG_ODDS = -99  # for a trial that an earlier stage has rejected

# Monotonicity constraints: the sign of the log odds' slope, by feature index.
WORD_FEATURE_SIGNS = {
    index: -1 for index, name in enumerate(WordFeatures._fields) if name != "median_cost"
}
VOICE_FEATURE_SIGNS = {
    VoiceFeatures._fields.index(name): sign
    for name, sign in {
        "llr": 1,
        "cepstral_gain": 1,
        "embedding_cosine": 1,
        "median_cost": -1,
        "pooled_cosine": 1,
        "mean_frame_cosine": 1,
    }.items()
}
DIGIT_OUTLIER_FEATURE_SIGNS = dict.fromkeys(range(len(DigitOutlierFeatures._fields)), -1)


class TrialTable(NamedTuple):
    """Arrays with one row for each trial."""

    kinds: np.ndarray
    conditions: np.ndarray
    has_all_words: np.ndarray
    word_features: np.ndarray
    voice_features: np.ndarray


def update_manifest(entries: dict) -> None:
    """Write `entries` to the manifest, and clear the caches so that later stages use them."""
    manifest = json.loads(MANIFEST_PATH.read_text()) | entries
    MANIFEST_PATH.write_text(json.dumps(manifest) + "\n")
    load_manifest.cache_clear()
    load_lda_projection.cache_clear()


def generate_training_trials(
    speech_directory: Path, speakers: list[DigitSpeaker], kind: WordKind, set_count: int
) -> Iterator[WordTrial]:
    """Yield trials against each speaker, enrolled on their first rounds and then on their last."""
    # The suffix changes the random seed, which is derived from the name.
    swapped_speakers = [
        DigitSpeaker(f"{speaker.name}, swapped", speaker.rounds[::-1]) for speaker in speakers
    ]
    for fold_speakers in (speakers, swapped_speakers):
        for target in fold_speakers:
            yield from generate_trials(speech_directory, fold_speakers, target, kind, set_count)


def compute_trial_table(trials: Iterable[WordTrial]) -> TrialTable:
    """Compute the classifiers' inputs for the trials in which speech is detected."""
    pipeline = load_calibrated_pipeline()
    rows = []
    for trial in trials:
        chunks = pipeline.analyze(trial.samples)
        if not len(chunks.frames):
            continue
        alignment = trial.verifier.align_answer(trial.samples, trial.prompt)
        features = trial.verifier.compute_features(chunks, alignment)
        rows.append(
            (trial.kind, trial.condition, alignment.has_all_words, features.words, features.voice)
        )
    return TrialTable(*(np.array(column) for column in zip(*rows, strict=True)))


def fit_word_classifier(trials: TrialTable) -> tuple[dict, np.ndarray]:
    """Return the classifier's parameters, and which trials it accepts."""
    is_training = (trials.kinds != TrialKind.NONTARGET_CORRECT) & trials.has_all_words
    labels = trials.kinds[is_training] == TrialKind.TARGET_CORRECT
    parameters = fit_logistic_model(
        trials.word_features[is_training], labels, WORD_FEATURE_SIGNS, hidden_unit_count=3
    )
    log_odds = LogisticModel(parameters).compute_log_odds(trials.word_features)
    log_odds[~trials.has_all_words] = REJECTED_LOG_ODDS
    is_single_edit = np.isin(
        trials.kinds, (TrialKind.TARGET_SUBSTITUTION, TrialKind.TARGET_TRANSPOSITION)
    )
    negative_log_odds = log_odds[is_single_edit & (trials.conditions != "room")]
    threshold = round(float(np.quantile(negative_log_odds, 1 - WORD_FALSE_ACCEPT_RATE)), 2)
    return parameters | {"threshold": threshold}, log_odds >= threshold


def fit_voice_classifier(
    trials: TrialTable, has_matching_words: np.ndarray
) -> tuple[dict, np.ndarray]:
    """Return the classifier's parameters, and which trials both classifiers accept."""
    is_target = trials.kinds != TrialKind.NONTARGET_CORRECT
    # Substitutions are positive examples, so that a replayed answer fails on its words alone.
    is_training = np.isin(
        trials.kinds,
        (TrialKind.TARGET_CORRECT, TrialKind.TARGET_SUBSTITUTION, TrialKind.NONTARGET_CORRECT),
    )
    parameters = fit_logistic_model(
        trials.voice_features[is_training], is_target[is_training], VOICE_FEATURE_SIGNS
    )
    log_odds = LogisticModel(parameters).compute_log_odds(trials.voice_features)
    log_odds[~has_matching_words] = REJECTED_LOG_ODDS
    quantile = float(np.quantile(log_odds[~is_target], 1 - NONTARGET_FALSE_ACCEPT_RATE))
    threshold = round(max(0, quantile), 2)
    return parameters | {"threshold": threshold}, log_odds >= threshold


def print_acceptance_rates(trials: TrialTable, is_accepted: np.ndarray, kind: WordKind) -> None:
    for condition in CONDITIONS:
        percentages = {}
        for trial_kind in TrialKind:
            is_selected = (trials.kinds == trial_kind) & (trials.conditions == condition)
            percentages[trial_kind.value] = round(100 * float(is_accepted[is_selected].mean()), 1)
        print(kind, condition, percentages)


def generate_enrollments(
    speaker: DigitSpeaker, kind: WordKind, rng: np.random.Generator
) -> Iterator[tuple[list[Floats], WordOutlier | None]]:
    """Yield the repetitions of each enrollment, and the outlier injected into every second one.

    The outlier is a different pass phrase, or alternately a substituted and a deleted digit.
    """
    for enrollment_index in range(ENROLLMENTS_PER_SPEAKER):
        round_indices = rng.permutation(len(speaker.rounds))[:ENROLLMENT_ROUND_COUNT].tolist()
        digits = rng.permutation(10).tolist()
        if kind == "phrase":
            phrase = digits[:PHRASE_DIGIT_COUNT]
            other_phrase = digits[PHRASE_DIGIT_COUNT : 2 * PHRASE_DIGIT_COUNT]
            repetitions = [speaker.splice_digits(phrase, rng, [index]) for index in round_indices]
            corrupted_repetition = speaker.splice_digits(other_phrase, rng, round_indices[:1])
            word_id = 0
        else:
            repetitions = [speaker.rounds[index] for index in round_indices]
            word_id, substitute_id = digits[:2]
            digit_segments = list(repetitions[0].reshape(10, RATE_HZ))
            if enrollment_index % 4 == 1:
                digit_segments[word_id] = digit_segments[substitute_id]
            else:
                del digit_segments[word_id]
            corrupted_repetition = np.concatenate(digit_segments)
        if enrollment_index % 2 == 0:
            yield repetitions, None
        else:
            yield [corrupted_repetition, *repetitions[1:]], WordOutlier(repetition=0, word=word_id)


def fit_enrollment_classifier(speakers: list[DigitSpeaker], kind: WordKind) -> dict:
    """Return the parameters of the classifier that detects outliers, and print its recall."""
    rng = np.random.default_rng(0)
    inlier_features = []
    outlier_features = []
    for speaker in speakers:
        for repetitions, outlier in generate_enrollments(speaker, kind, rng):
            utterances = [Utterance.from_samples(samples) for samples in repetitions]
            features = compute_outlier_features(Vocabulary.train(utterances, kind), kind)
            if outlier is None:
                inlier_features.extend(features.reshape(-1, features.shape[-1]))
            else:
                outlier_features.append(features[outlier.repetition, outlier.word])
    features = np.array(inlier_features + outlier_features)
    is_inlier = np.arange(len(features)) < len(inlier_features)
    signs = WORD_FEATURE_SIGNS if kind == "phrase" else DIGIT_OUTLIER_FEATURE_SIGNS
    parameters = fit_logistic_model(features, is_inlier, signs)
    log_odds = LogisticModel(parameters).compute_log_odds(features)
    false_reject_rate = ENROLLMENT_FALSE_REJECT_RATE * (10 / WORD_COUNTS[kind]) ** 0.5
    threshold = round(float(np.quantile(log_odds[is_inlier], false_reject_rate)), 2)
    print(kind, f"outlier recall: {(log_odds[~is_inlier] < threshold).mean():.0%}")
    return parameters | {"threshold": threshold}


@click.command(help=__doc__)
@click.argument(
    "speech_directory", metavar="SPEECH_DIR", type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--sets", "set_count", default=9, help="Trial sets per speaker and choice of enrollment rounds."
)
def main(speech_directory: Path, set_count: int) -> None:
    speakers = read_digit_speakers(speech_directory, is_evaluation=False)
    with limit_blas_threads():
        update_manifest({"lda_projection": create_initial_projection()})
        lda_trials = generate_training_trials(
            speech_directory, speakers, "digits", LDA_TRIAL_SET_COUNT
        )
        alignments = (
            trial.verifier.align_answer(trial.samples, trial.prompt)
            for trial in lda_trials
            if trial.kind == TrialKind.TARGET_CORRECT
        )
        update_manifest({"lda_projection": fit_lda_projection(alignments)})

        for kind in WORD_COUNTS:
            trials = compute_trial_table(
                generate_training_trials(speech_directory, speakers, kind, set_count)
            )
            word_parameters, has_matching_words = fit_word_classifier(trials)
            voice_parameters, is_accepted = fit_voice_classifier(trials, has_matching_words)
            print_acceptance_rates(trials, is_accepted, kind)
            classifiers = {
                "words": word_parameters,
                "voice": voice_parameters,
                "enrollment": fit_enrollment_classifier(speakers, kind),
            }
            update_manifest({kind: classifiers})


if __name__ == "__main__":
    main()
