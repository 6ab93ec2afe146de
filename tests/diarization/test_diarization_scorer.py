"""`DiarizationScorer`, with pyannote.metrics as the reference implementation."""

import tracemalloc

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.metrics.identification import IdentificationErrorRate

from support.annotations import create_turns_strategy
from vqlive import Turn
from vqlive.diarization.metrics import DiarizationScorer


def convert_to_annotation(turns):
    annotation = Annotation()
    for track_index, turn in enumerate(turns):
        annotation[Segment(turn.start_s, turn.end_s), track_index] = turn.voice
    return annotation


@given(
    reference=create_turns_strategy("ABCD"),
    hypothesis=create_turns_strategy("ABXYZ"),
    unscored_ranges=st.sampled_from([[], [(3, 7.5), (7, 12)]]),
)
def test_compute_rates_matches_pyannote(reference, hypothesis, unscored_ranges):
    unscored_timeline = Timeline([Segment(*time_range) for time_range in unscored_ranges])
    scored_timeline = unscored_timeline.gaps(Segment(0, 31))
    reference_annotation = convert_to_annotation(reference)
    assume(reference_annotation.crop(scored_timeline))
    annotations = (reference_annotation, convert_to_annotation(hypothesis))
    components = DiarizationErrorRate()(*annotations, uem=scored_timeline, detailed=True)
    expected = {
        "identification_error": IdentificationErrorRate()(*annotations, uem=scored_timeline),
        "diarization_error": components["diarization error rate"],
        "missed": components["missed detection"] / components["total"],
        "false_alarm": components["false alarm"] / components["total"],
        "confusion": components["confusion"] / components["total"],
    }
    actual = DiarizationScorer(reference, hypothesis, unscored_ranges).compute_rates()
    assert {name: getattr(actual, name) for name in expected} == pytest.approx(expected, abs=1e-6)


def test_scorer_memory_is_linear_in_distinct_labels():
    def measure_peak_bytes(label_count):
        indices = range(label_count)
        reference = [Turn(index, index + 0.9, f"text {index}") for index in indices]
        hypothesis = [Turn(index, index + 0.8, None, guest=1 + index % 4) for index in indices]
        tracemalloc.start()
        DiarizationScorer(reference, hypothesis).compute_rates()
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(10)  # imports SciPy
    assert measure_peak_bytes(6000) < 15 * measure_peak_bytes(600)


def test_find_errors_reports_kind_of_each():
    reference = [Turn(0, 10, "Ann"), Turn(4, 5, "Bob"), Turn(12, 14, "Bob")]
    hypothesis = [Turn(1, 8, "Ann"), Turn(8, 11, "Bob"), Turn(12, 14, "Bob")]
    assert DiarizationScorer(reference, hypothesis).find_errors({"Ann", "Bob"}) == [
        (0, 1, "missed"),
        (4, 5, "overlap"),
        (8, 10, "confusion"),
        (10, 11, "false_alarm"),
    ]
