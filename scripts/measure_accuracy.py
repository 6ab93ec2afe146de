"""Print the tables of docs/accuracy.md, from the speakers in SPEECH_DIRECTORY/report."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import peers
from peer_rooms import evaluate_peer_in_rooms
from vqlive import SpeakerError, Tuning, read_audio
from vqlive.audio.directories import list_audio_files, read_concatenated
from vqlive.enrollment.enroller import Enroller
from vqlive.evaluation.conditions import CLEAN, create_noise_condition, create_room_condition
from vqlive.evaluation.conversation_simulation import DEFAULT_ENROLLED_COUNT, RoomSimulator
from vqlive.evaluation.conversations import evaluate_rooms
from vqlive.evaluation.corpus import SAME_SESSION, Clip, read_corpus
from vqlive.evaluation.parallel import map_with_progress
from vqlive.evaluation.protocol import EvaluationProtocol, Row, measure_online_accept_rate
from vqlive.evaluation.trials import EnrolledSystem, IdentificationSystem, run_trials
from vqlive.evaluation.word_trials import (
    CONDITIONS,
    DigitSpeaker,
    generate_trials,
    read_digit_speakers,
)
from vqlive.formats.text import format_records
from vqlive.models.encoder import Encoder
from vqlive.results import WordKind
from vqlive.scoring.decisions import create_decision_rule
from vqlive.scoring.pipeline import Pipeline, load_calibrated_pipeline, load_pipeline
from vqlive.units import RATE_HZ, Floats, to_samples
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import WORD_COUNTS, find_word_outliers

_CONVERSATION_COUNT = 12
_WORD_TRIAL_SET_COUNT = 30
_ENROLLMENT_SAMPLES = to_samples(18)


class _EnrollmentTrial(NamedTuple):
    """`new_recording` is added to a speaker who has `previous_recording`, or is enrolled alone."""

    previous_recording: Floats | None
    new_recording: Floats


class _WordOutcome(NamedTuple):
    attempt: str
    condition: str
    is_accepted: bool


class AccuracyBenchmark:
    """Each `measure_*` method yields the rows of one table."""

    def __init__(self, speech_directory: Path, encoder: Encoder, presets: list[str]) -> None:
        self._speech_directory = speech_directory
        self._report_directory = speech_directory / "report"
        self._cafe_path = self._report_directory / "noise/test/cafe.flac"
        self._office_path = self._report_directory / "rooms/office.flac"
        self._simulator = RoomSimulator(self._report_directory)
        self._pipelines = {
            preset: load_calibrated_pipeline(encoder if preset == "neural" else None)
            for preset in presets
        }
        self._pipelines_with_baseline = {
            "paper-mfcc": load_pipeline("paper-mfcc")
        } | self._pipelines
        self._peer_encoders: dict[str, peers.EmbeddingFunction] = {
            "Resemblyzer": peers.embed_with_resemblyzer,
            "CAM++": encoder.embed,
        }

    @cached_property
    def _protocol(self) -> EvaluationProtocol:
        return EvaluationProtocol.from_directory(
            self._report_directory,
            noise_paths=[self._cafe_path],
            impulse_response_paths=[self._office_path],
        )

    def measure_rooms(self, enrolled_count: int = DEFAULT_ENROLLED_COUNT) -> Iterator[Row]:
        for name, pipeline in self._pipelines.items():
            for row in evaluate_rooms(
                self._simulator, pipeline, Tuning(), _CONVERSATION_COUNT, enrolled_count
            ):
                yield {"system": name, **row}

    def measure_enrolled_counts(self) -> Iterator[Row]:
        for enrolled_count in (1, 20):
            yield from self.measure_rooms(enrolled_count)

    def measure_segments(self) -> Iterator[Row]:
        for name, pipeline in self._pipelines_with_baseline.items():
            system = EnrolledSystem(self._protocol.corpus, pipeline, Tuning())
            yield self._compute_segment_errors(name, system)

    def measure_one_microphone(self) -> Iterator[Row]:
        """Yield the identification error, and the verification rates of the calibrated presets."""
        corpus = read_corpus(self._report_directory / "one-mic")
        for name, pipeline in self._pipelines_with_baseline.items():
            system = EnrolledSystem(corpus, pipeline, Tuning())
            row: Row = {"system": name}
            for segment_s in (2, 0.5):
                results = run_trials(system, corpus, SAME_SESSION, segment_s)
                row[f"error {segment_s} s"] = results.compute_metrics()["error"]
            if pipeline.calibration:
                row |= _measure_verification(system, corpus.folds[0].test_clips[SAME_SESSION])
            yield row

    def measure_non_speech(self) -> Iterator[Row]:
        """Yield the percentages of each noise that are detected as speech, and identified."""
        noise_paths = {
            path.stem: path
            for directory in (self._speech_directory, self._report_directory)
            for path in list_audio_files(directory / "noise/test")
        }
        for name, pipeline in self._pipelines.items():
            system = EnrolledSystem(self._protocol.corpus, pipeline, Tuning())
            for noise_name, path in noise_paths.items():
                samples = read_audio(path)
                speech_s = pipeline.analyze(samples).speech_s.sum()
                yield {
                    "system": name,
                    "noise": noise_name,
                    "speech": f"{100 * speech_s * RATE_HZ / len(samples):.1f}",
                    "identified": measure_online_accept_rate(system, samples),
                }

    def measure_enrollment_checks(self) -> Iterator[Row]:
        """Yield the percentages of enrollment recordings that are refused, and trimmed."""
        trials_by_case = self._create_enrollment_trials()
        for name, pipeline in self._pipelines.items():
            for case, trials in trials_by_case.items():
                outcomes = [_run_enrollment_trial(pipeline, trial) for trial in trials]
                yield {
                    "system": name,
                    "case": case,
                    "trials": len(trials),
                    "refused": _format_percentage([outcome == "refused" for outcome in outcomes]),
                    "trimmed": _format_percentage([outcome == "trimmed" for outcome in outcomes]),
                }

    def measure_word_verification(self) -> Iterator[Row]:
        """Yield the accept rate of each type of attempt. It does not depend on the preset."""
        speakers = read_digit_speakers(self._speech_directory, is_evaluation=True)

        def verify_attempts(kind: WordKind, target: DigitSpeaker) -> list[_WordOutcome]:
            outcomes = []
            for trial in generate_trials(
                self._speech_directory, speakers, target, kind, _WORD_TRIAL_SET_COUNT
            ):
                verdict = trial.verifier.verify(trial.samples, trial.prompt)[0]
                outcomes.append(_WordOutcome(trial.kind, trial.condition, verdict.accepted))
            return outcomes

        for kind in WORD_COUNTS:
            outcomes_by_speaker = map_with_progress(partial(verify_attempts, kind), speakers, kind)
            decisions: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
            for outcome in chain.from_iterable(outcomes_by_speaker):
                decisions[outcome.attempt][outcome.condition].append(outcome.is_accepted)
            for attempt, by_condition in decisions.items():
                rates = {name: _format_percentage(by_condition[name]) for name in CONDITIONS}
                trial_count = len(by_condition["quiet"])
                yield {"words": kind, "attempt": attempt, "trials": trial_count, **rates}
        yield _measure_digit_outliers(speakers)

    def measure_peer_rooms(self) -> Iterator[Row]:
        for name, embed_audio in self._peer_encoders.items():
            for row in evaluate_peer_in_rooms(self._simulator, embed_audio, _CONVERSATION_COUNT):
                yield {"system": name, **row}

    def measure_peer_segments(self) -> Iterator[Row]:
        corpus = self._protocol.corpus
        gmm_system = peers.create_gmm_system(corpus, self._speech_directory / "background")
        yield self._compute_segment_errors("GMM", gmm_system)
        for name, embed_audio in self._peer_encoders.items():
            yield self._compute_segment_errors(
                name, peers.create_cosine_system(corpus, embed_audio)
            )

    def _compute_segment_errors(self, name: str, system: IdentificationSystem) -> Row:
        """Return the closed-set error on the hardest test set, by condition and duration."""
        corpus = self._protocol.corpus
        columns = [(CLEAN, 2), (CLEAN, 0.5)]
        columns += [(condition, 2) for condition in self._protocol.conditions]
        row: Row = {"system": name}
        for condition, segment_s in columns:
            results = run_trials(system, corpus, corpus.test_sets[-1], segment_s, condition)
            row[f"{condition.name} {segment_s} s"] = f"{results.compute_metrics()['error']:.1f}"
        return row

    def _create_enrollment_trials(self) -> dict[str, list[_EnrollmentTrial]]:
        def read_recordings(directory: Path) -> list[Floats]:
            return [
                read_concatenated(subdirectory)[:_ENROLLMENT_SAMPLES]
                for subdirectory in sorted(directory.iterdir())
            ]

        session_pairs = []
        for speaker_directory in sorted((self._report_directory / "known").iterdir()):
            first_session, second_session, *_ = read_recordings(speaker_directory)
            session_pairs += [(first_session, second_session), (second_session, first_session)]
        one_microphone_recordings = read_recordings(self._report_directory / "one-mic")
        speaker_pairs = list(pairwise(one_microphone_recordings))
        single_recordings = [first for first, _ in session_pairs] + one_microphone_recordings
        conditions = (
            create_room_condition(self._office_path),
            create_noise_condition(self._cafe_path, snr_db=15),
        )
        return {
            "one speaker, first recording": [
                _EnrollmentTrial(None, recording) for recording in single_recordings
            ],
            "same speaker, other session": [_EnrollmentTrial(*pair) for pair in session_pairs],
            "same speaker, other session and room": [
                _EnrollmentTrial(first, condition.apply(second))
                for first, second in session_pairs
                for condition in conditions
            ],
            "other speaker, same microphone": [_EnrollmentTrial(*pair) for pair in speaker_pairs],
            "two speakers, half each": [
                _EnrollmentTrial(None, np.concatenate(pair)) for pair in speaker_pairs
            ],
            "18 s, and 5 s of another speaker": [
                _EnrollmentTrial(None, np.concatenate((first, second[: to_samples(5)])))
                for first, second in speaker_pairs
            ],
        }


def _measure_verification(system: EnrolledSystem, clips: list[Clip]) -> Row:
    """Reconfigure `system` for verification, and test every clip against every claimed speaker."""
    system.set_group_size(1)
    system.decision_rules = [
        [
            create_decision_rule(rule.speakers, rule.tuning, claim=rule.speakers.index.names[0])
            for rule in fold_rules
        ]
        for fold_rules in system.decision_rules
    ]
    row: Row = {}
    # An entire clip lasts about 15 s.
    for duration_label, sample_count in (("2 s", to_samples(2)), ("15 s", None)):
        target_decisions: list[bool] = []
        nontarget_decisions: list[bool] = []
        for clip in clips:
            for result in system.score_segment(clip.read_samples()[:sample_count], [0], None):
                is_target = result.speaker_index.names[0] == clip.speaker
                decisions = target_decisions if is_target else nontarget_decisions
                decisions.append(bool(result.speaker))
        row[f"target accepted {duration_label}"] = _format_percentage(target_decisions)
        row[f"nontarget accepted {duration_label}"] = _format_percentage(nontarget_decisions)
    return row


def _measure_digit_outliers(speakers: list[DigitSpeaker]) -> Row:
    """Return the percentage of valid three-round digit enrollments that are flagged."""
    enrollments = [speaker.rounds[start : start + 3] for speaker in speakers for start in (0, 3)]
    has_outlier = [
        bool(find_word_outliers([Utterance.from_samples(samples) for samples in rounds], "digits"))
        for rounds in enrollments
    ]
    return {
        "words": "digits",
        "attempt": "enrollment has an outlier",
        "trials": len(enrollments),
        "quiet": _format_percentage(has_outlier),
    }


def _run_enrollment_trial(pipeline: Pipeline, trial: _EnrollmentTrial) -> str:
    """Return "accepted", "trimmed" or "refused"."""
    name = "Al"
    models = {}
    if trial.previous_recording is not None:
        models[name] = pipeline.train_model([pipeline.analyze(trial.previous_recording)])
    enroller = Enroller(pipeline, pipeline, models)
    try:
        enrollment = enroller.prepare(name, "add", [trial.new_recording], RATE_HZ)
    except SpeakerError:
        return "refused"
    return "trimmed" if enrollment.notes else "accepted"


def _format_percentage(flags: list[bool]) -> str:
    return f"{100 * np.mean(flags):.1f}"


TABLES = {
    "rooms": AccuracyBenchmark.measure_rooms,
    "enrolled-counts": AccuracyBenchmark.measure_enrolled_counts,
    "segments": AccuracyBenchmark.measure_segments,
    "one-mic": AccuracyBenchmark.measure_one_microphone,
    "non-speech": AccuracyBenchmark.measure_non_speech,
    "enrollment-checks": AccuracyBenchmark.measure_enrollment_checks,
    "words": AccuracyBenchmark.measure_word_verification,
    "peer-rooms": AccuracyBenchmark.measure_peer_rooms,
    "peer-segments": AccuracyBenchmark.measure_peer_segments,
}


@click.command(help=__doc__)
@click.argument("speech_directory", type=click.Path(exists=True, path_type=Path))
@click.option("--encoder", "encoder_path", type=Path, required=True, help="The CAM++ ONNX file.")
@click.option(
    "--only", "table_names", type=click.Choice(list(TABLES)), multiple=True, default=list(TABLES)
)
@click.option("--preset", "presets", multiple=True, default=("robust", "neural"))
def main(
    speech_directory: Path, encoder_path: Path, table_names: list[str], presets: list[str]
) -> None:
    benchmark = AccuracyBenchmark(speech_directory, Encoder(encoder_path), presets)
    for name in table_names:
        rows = list(TABLES[name](benchmark))
        click.echo(f"{format_records(rows)}\n")


if __name__ == "__main__":
    main()
