"""Fit the manifests in resources/models/ to the network in that directory.

The stages run in order, and each saves its result. Every random choice is seeded. The searches
start from the values in the manifest. docs/model-card.md describes the data.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import click
import numpy as np

from fitting import front_end, plda, search
from fitting.corpora import CalibrationCorpora
from fitting.regression import round_values
from fitting.trials import Trials, TrialSets, create_trial_sets
from vqlive.config import Tuning
from vqlive.diarization.recordings import diarize_speech
from vqlive.evaluation.conversations import AnalyzedConversation, find_conversations
from vqlive.formats.text import format_records
from vqlive.models.encoder import Encoder
from vqlive.models.loading import Manifest
from vqlive.models.network import Network
from vqlive.scoring.calibration import Calibration
from vqlive.scoring.decisions import CalibratedRule
from vqlive.scoring.pipeline import Pipeline, create_calibrated_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.system.threads import limit_blas_threads

MODELS_DIRECTORY = Path(__file__).parent.parent / "resources" / "models"
NETWORK_PATH = MODELS_DIRECTORY / "small.onnx"
STAGES = ("front-end", "plda", "offline", "thresholds", "online")
EXISTING_PATH = click.Path(exists=True, path_type=Path)
_SIGNATURE_LENGTH = 8
# Both networks match each of this meeting's enrollment recordings to another reference speaker.
_MISLABELED_RECORDINGS = ("IB4002",)
# The error rates at which the thresholds are set, among trials with at least `_MIN_TRIAL_S` of
# speech on each side.
_MIN_TRIAL_S = 2.5
_FALSE_ACCEPT_RATE = 0.003
_FALSE_REFUSAL_RATE = 0.03
_FALSE_SPLIT_RATE = 0.001
_SECOND_SPEAKER_MARGIN_LLR = 1.0


def read_manifest(name: str) -> Manifest:
    return json.loads((MODELS_DIRECTORY / f"{name}.json").read_text("utf-8"))


class ModelFitter:
    """Fits `robust`, or with an encoder `neural`, which shares the front end of `robust`."""

    def __init__(self, corpora: CalibrationCorpora, encoder: Encoder | None) -> None:
        self._corpora = corpora
        self._encoder = encoder
        self._manifest_name = "campplus" if encoder else "small"
        self.calibration = Calibration.from_manifest(read_manifest(self._manifest_name))

    @cached_property
    def pipeline(self) -> Pipeline:
        manifest = read_manifest("small")
        return create_calibrated_pipeline(Network(NETWORK_PATH, manifest), manifest, self._encoder)

    @cached_property
    def recorded_conversations(self) -> search.ConversationsByCorpus:
        corpora = find_conversations(self._corpora.conversations_directory)
        return {
            name: [
                AnalyzedConversation.read(directory, self.pipeline)
                for directory in directories
                if directory.name not in _MISLABELED_RECORDINGS
            ]
            for name, directories in corpora.items()
        }

    @cached_property
    def conversations(self) -> search.ConversationsByCorpus:
        return self.recorded_conversations | search.simulate_conversations(
            self.pipeline, self._corpora
        )

    @cached_property
    def trial_sets(self) -> TrialSets:
        return create_trial_sets(self.pipeline, self._corpora, self.recorded_conversations)

    def run_stage(self, stage: str) -> None:
        getattr(self, f"fit_{stage.replace('-', '_')}")()
        self._update_manifest(calibration=asdict(self.calibration))

    def fit_front_end(self) -> None:
        if self._encoder:
            self._update_manifest(
                signature=round_values(self._encoder.signature[:_SIGNATURE_LENGTH])
            )
            return
        self._update_manifest(sha256=hashlib.sha256(NETWORK_PATH.read_bytes()).hexdigest())
        network = Network(NETWORK_PATH, read_manifest("small"))
        onset_probability = front_end.fit_speech_onset(
            network, self._corpora.read_train_and_test_noises()
        )
        network.speech_onset_probability = onset_probability
        basis, background = front_end.fit_cepstra(network, self._corpora)
        self._update_manifest(
            speech_onset_probability=onset_probability,
            cepstral_basis=round_values(basis),
            background=round_values(background),
        )

    def fit_plda(self) -> None:
        within, across = self.trial_sets
        has_encoder = self._encoder is not None
        self.calibration = plda.fit_within_recording(self.calibration, within, has_encoder)
        self.calibration = plda.fit_across_recordings(self.calibration, across, has_encoder)
        for title, conditions, compute_llrs in (
            ("within a recording", within, plda.compute_within_llrs),
            ("against enrollment", across, plda.compute_enrollment_llrs),
        ):
            for name, trials in conditions.items():
                cllr = plda.compute_cllr(compute_llrs(self.calibration, trials), trials.is_target)
                click.echo(f"Cllr {title}, {name}: {cllr:.3f}")

    def fit_thresholds(self) -> None:
        def compute_llr_quantile(
            conditions: Iterable[Trials],
            compute_llrs: Callable[[Calibration, Trials], np.ndarray],
            quantile: float,
            *,
            is_target: bool,
        ) -> float:
            llrs = []
            for trials in conditions:
                durations_s = np.minimum(trials.network.first_s, trials.network.second_s)
                is_selected = (trials.is_target == is_target) & (durations_s >= _MIN_TRIAL_S)
                llrs.append(compute_llrs(self.calibration, trials)[is_selected])
            return round(float(np.quantile(np.concatenate(llrs), quantile)), 2)

        within, across = self.trial_sets
        false_accept_llr = compute_llr_quantile(
            [across["one-microphone"]],
            plda.compute_enrollment_llrs,
            1 - _FALSE_ACCEPT_RATE,
            is_target=False,
        )
        false_split_llr = compute_llr_quantile(
            within.values(), plda.compute_within_llrs, _FALSE_SPLIT_RATE, is_target=True
        )
        false_refusal_llr = compute_llr_quantile(
            [across["other-session"], across["other-room"]],
            plda.compute_enrollment_llrs,
            _FALSE_REFUSAL_RATE,
            is_target=True,
        )
        thresholds = replace(
            self.calibration.thresholds,
            verification_llr=max(0.0, false_accept_llr),
            second_speaker_llr=min(false_split_llr, self.fit_second_speaker_llr()),
            wrong_speaker_llr=false_refusal_llr,
        )
        self.calibration = replace(self.calibration, thresholds=thresholds)

    def fit_second_speaker_llr(self) -> float:
        """Return a threshold below the LLR of any two clusters in a recording of one speaker."""
        pipeline = replace(self.pipeline, calibration=self.calibration)
        rule = CalibratedRule(EnrolledSpeakers.from_named_models(pipeline, {}), Tuning())
        min_llr = 0.0
        for samples in self._corpora.read_single_speaker_recordings():
            diarization = diarize_speech(rule, [pipeline.analyze(samples)])
            min_llr = min(min_llr, diarization.compare_with_main_cluster(rule).min().item())
        return round(min_llr - _SECOND_SPEAKER_MARGIN_LLR, 2)

    def fit_offline(self) -> None:
        self._tune_diarizer(search.OFFLINE_STEPS, search.compute_offline_cost, is_online=False)

    def fit_online(self) -> None:
        self._tune_diarizer(search.ONLINE_STEPS, search.compute_online_cost, is_online=True)

    def _tune_diarizer(
        self,
        steps: Mapping[str, search.Step],
        compute_corpus_cost: Callable[[Mapping[str, float]], float],
        *,
        is_online: bool,
    ) -> None:
        conversations = self.conversations
        if is_online:
            conversations = search.select_online_subset(conversations)

        def compute_cost(calibration: Calibration) -> float:
            metrics = search.evaluate_calibration(conversations, calibration, is_online=is_online)
            return search.pool_costs(metrics, compute_corpus_cost)

        self.calibration = search.search_parameters(self.calibration, steps, compute_cost)
        metrics = search.evaluate_calibration(conversations, self.calibration, is_online=is_online)
        click.echo(_format_metrics(metrics))

    def _update_manifest(self, **values: object) -> None:
        manifest = read_manifest(self._manifest_name) | values
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in manifest.items()]
        path = MODELS_DIRECTORY / f"{self._manifest_name}.json"
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _format_metrics(metrics: search.MetricsByCorpus) -> str:
    """Return a table, without the metrics that are zero for every corpus."""
    all_columns = next(iter(metrics.values()))
    columns = [column for column in all_columns if any(row[column] for row in metrics.values())]
    rows = [
        {"corpus": name, **{column: row[column] for column in columns}}
        for name, row in metrics.items()
    ]
    return format_records(rows)


@click.command(help=__doc__)
@click.argument("speech_directory", type=EXISTING_PATH)
@click.argument("conversations_directory", type=EXISTING_PATH)
@click.argument("librispeech_directory", type=EXISTING_PATH)
@click.argument("vctk_directory", type=EXISTING_PATH)
@click.option("--encoder", "encoder_path", type=EXISTING_PATH, help="Fit `neural` to this CAM++.")
@click.option("--stage", "stages", type=click.Choice(STAGES), multiple=True, default=STAGES)
def main(encoder_path: Path | None, stages: list[str], **directories: Path) -> None:
    encoder = Encoder(encoder_path) if encoder_path else None
    fitter = ModelFitter(CalibrationCorpora(**directories), encoder)
    with limit_blas_threads():
        for stage in stages:
            click.echo(f"stage {stage}", err=True)
            fitter.run_stage(stage)


if __name__ == "__main__":
    main()
