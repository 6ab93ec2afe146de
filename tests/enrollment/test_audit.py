"""`audit_speakers` cross-validates the stored takes, and suggests a fix for each problem."""

import numpy as np
import pytest

from support.audio import NAMES, read_enrollment, read_turn
from vqlive import Classic, Database, Preset, SpeakerError, Tuning
from vqlive.audio.augmentation import convolve, synthesize_impulse_response
from vqlive.enrollment.audit import audit_speakers

pytestmark = pytest.mark.filterwarnings("error::vqlive.errors.SpeakerWarning")

# Each demo speaker's count of 2 s test segments, summed over both cross-validation folds.
EXPECTED_SEGMENT_COUNTS = {"Cori": 12, "John": 14, "Linda": 12}


def audit_by_name(database):
    return {audit.name: audit for audit in audit_speakers(database)}


@pytest.mark.parametrize("preset", ["robust", "paper-mfcc"])
def test_audit_identifies_every_segment_of_demo_speakers(database, preset):
    audits = audit_speakers(Database(database.path, preset=preset))
    assert [audit.name for audit in audits] == list(NAMES)
    for audit in audits:
        assert audit.segment_count == EXPECTED_SEGMENT_COUNTS[audit.name]
        assert audit.identified_count == audit.segment_count
        assert audit.problem == ""
        assert audit.suggested_action is None


def test_audit_applies_database_tuning(database):
    database = Database(database.path, preset="paper-mfcc", tuning=Tuning(threshold=1e-6))
    for audit in audit_speakers(database):
        assert audit.segment_count == EXPECTED_SEGMENT_COUNTS[audit.name]
        assert audit.identified_count == 0
        assert audit.problem == "Often not recognized"
        assert audit.suggested_action == "record"


def test_audit_reports_confusion_between_speakers(database):
    weak_preset = Preset("paper-mfcc", Classic(coefficients=1, codebook_size=1))
    audits = audit_speakers(Database(database.path, preset=weak_preset))
    assert any(audit.problem.startswith("Often confused with") for audit in audits)
    assert not any(audit.name in audit.problem for audit in audits)


def test_audit_excludes_wrong_speaker_take_and_suggests_moving_it(database):
    _, wrong_take = database.enroll("John", read_turn("Linda"), add=True, force=True).takes
    audits = audit_by_name(database)
    assert audits["John"].segment_count == EXPECTED_SEGMENT_COUNTS["John"]
    assert audits["John"].suggested_action == "move"
    assert audits["John"].take == wrong_take
    assert audits["John"].other_name == "Linda"
    assert audits["Linda"].problem == ""


def test_audit_accepts_takes_from_different_rooms(database):
    rng = np.random.default_rng(0)
    impulse_response = synthesize_impulse_response(rng, decay_s=0.4, direct_db=3)
    database.enroll("Linda", convolve(read_enrollment("Linda"), impulse_response), add=True)
    audit = audit_by_name(database)["Linda"]
    assert audit.problem == ""
    assert audit.identified_count == audit.segment_count


def test_audit_suggests_replacing_quiet_take(database):
    (quiet_take,) = database.enroll("John", read_enrollment("John") / 100, replace=True).takes
    audit = audit_by_name(database)["John"]
    assert audit.problem == "A recording is too quiet"
    assert (audit.suggested_action, audit.take) == ("record", None)

    database.enroll("John", read_enrollment("John"), add=True)
    audit = audit_by_name(database)["John"]
    assert (audit.suggested_action, audit.take) == ("delete", quiet_take)


def test_audit_rejects_empty_database():
    with pytest.raises(SpeakerError, match="nobody is enrolled"):
        audit_speakers(Database())
