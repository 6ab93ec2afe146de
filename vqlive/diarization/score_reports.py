"""Scores recordings or existing turns against references, and pools the errors."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vqlive.audio.files import AudioFile, crop_blocks
from vqlive.audio.inputs import Audio, AudioStream, get_source_name, open_stream
from vqlive.diarization.metrics import ErrorTotals, Rates, match_enrolled_names
from vqlive.diarization.reference_validation import (
    create_reference_scorer,
    validate_reference_duration,
    validate_reference_recording,
    validate_scored_speech,
)
from vqlive.diarization.score_inputs import (
    load_references,
    load_turn_files,
    select_counterparts,
    warn_of_missing,
)
from vqlive.diarization.score_options import ScoreOptions
from vqlive.formats.references import Reference
from vqlive.results import Turn
from vqlive.system.paths import FilePath, validate_path


@dataclass(frozen=True)
class ScoreReport:
    """The error rates of one or more recordings.

    Attributes:
        total: The rates of all recordings together. Each recording counts in proportion to its
            speech, or for `Rates.jaccard_error` to its number of speakers.
        recordings: The rates of each recording that has scored speech, by recording id.
    """

    total: Rates
    recordings: dict[str, Rates]


def create_report(errors_by_id: Mapping[str, ErrorTotals], reference: FilePath) -> ScoreReport:
    """Pool the recordings' errors. Raise `LabelsError` if no recording has scored speech."""
    total = ErrorTotals.sum(errors_by_id.values())
    validate_scored_speech(reference, total.speech_s)
    rates_by_id = {
        recording_id: errors.compute_rates()
        for recording_id, errors in sorted(errors_by_id.items())
        if errors.speech_s
    }
    return ScoreReport(total.compute_rates(), rates_by_id)


def score_turns(
    hypothesis: FilePath,
    reference: FilePath,
    *,
    collar: float = 0.0,
    skip_overlap: bool = False,
    uem: FilePath | None = None,
) -> ScoreReport:
    """Score existing turns against a reference, with no audio.

    Each path is a file, which may describe several recordings, or a directory of files.
    Recordings are paired by their ids. One that `hypothesis` omits counts as missed speech.

    Args:
        hypothesis: The turns to score, as RTTM or Audacity labels.
        reference: The true turns, in either format.
        collar: The seconds to exclude on each side of a reference boundary, as in NIST's md-eval.
            pyannote.metrics takes twice this value.
        skip_overlap: Exclude the time in which the reference has overlapping turns.
        uem: The time ranges to score. The default is the whole of every recording.

    Raises:
        LabelsError: If a file cannot be read, or the files describe different recordings.
    """
    references = load_references(reference, uem, ScoreOptions(collar, skip_overlap))
    hypothesis_path = Path(validate_path(hypothesis))
    hypotheses = select_counterparts(references, load_turn_files(hypothesis_path), hypothesis_path)
    warn_of_missing(references, hypotheses, "count as missed, because the hypothesis omits them")
    errors_by_id = {}
    for recording_id, expected in references.items():
        turns = hypotheses[recording_id].turns if recording_id in hypotheses else []
        turns = match_enrolled_names(turns, _get_names(expected.turns))
        scorer = create_reference_scorer(expected, turns, _get_names(turns))
        errors_by_id[recording_id] = scorer.measure_errors()
    return create_report(errors_by_id, reference)


def measure_audio_errors(
    find_turns: Callable[[AudioStream], list[Turn]],
    enrolled_names: Collection[str],
    audio: Audio,
    reference: Reference,
    rate_hz: float,
) -> ErrorTotals:
    """Diarize `audio`, and compare the turns with `reference`, which covers the whole recording.

    Raises:
        LabelsError: If `reference` does not fit the audio.
    """
    audio_name = get_source_name(audio)
    start_s = 0.0
    end_s = math.inf
    if isinstance(audio, AudioFile):
        start_s = audio.start_s
        end_s = audio.end_s
        audio = replace(audio, start_s=0.0, end_s=math.inf)
    stream = open_stream(audio, rate_hz)
    stream.channel_meter.start_s = start_s
    selected_blocks = crop_blocks(stream, start_s, end_s, audio_name)
    hypothesis = find_turns(AudioStream(selected_blocks, stream.channel_meter))
    for _ in stream:
        pass  # decodes the rest, to measure the duration of the whole recording
    validate_reference_duration(reference, stream.duration_s)
    reference = reference.crop(start_s, end_s)
    errors = create_reference_scorer(reference, hypothesis, enrolled_names).measure_errors()
    if errors.speech_s:
        validate_reference_recording(reference, audio_name, hypothesis)
    return errors


def _get_names(turns: Sequence[Turn]) -> set[str]:
    return {turn.speaker for turn in turns if turn.speaker}
