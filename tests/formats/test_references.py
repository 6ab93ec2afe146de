"""Parsing of RTTM and Audacity labels."""

import re

import pytest

from vqlive import LabelsError, Turn
from vqlive.formats.references import read_reference
from vqlive.system.paths import get_resource_path

EXPECTED_TURNS = [Turn(0.5, 2.0, "José María"), Turn(1.5, 4.0, "Bob"), Turn(5.0, 6.25, None, 2)]
LABELS = "0.5\t2\tJosé María\n1.5\t4\tBob\n5\t6.25\t<guest-2>\n"
RTTM = (
    "SPEAKER talk 1 0.5 1.5 <NA> <NA> José María <NA> <NA>\n"
    "SPEAKER talk 1 1.5 2.5 <NA> <NA> Bob <NA> <NA>\n"
    "SPEAKER talk 1 5 1.25 <NA> <NA> <guest-2> <NA> <NA>\n"
)
# Each of these describes EXPECTED_TURNS.
FORMAT_VARIANTS = {
    "labels": LABELS,
    "decimal commas": LABELS.replace(".", ","),
    "frequency range and point label": LABELS.replace(
        "Bob\n", "Bob\n\\\t100\t900\n\n7\t7\tcough\n"
    ),
    "quoted cells": re.sub(r"[^\t\n]+", r'"\g<0>"', LABELS),
    "RTTM": RTTM,
    "unsorted with tabs": "".join(reversed(RTTM.splitlines(keepends=True))).replace(" ", "\t"),
    "nine fields": RTTM.replace(" <NA>\n", "\n"),
    "eight fields": RTTM.replace(" <NA> <NA>\n", "\n"),
    "spaces in id": RTTM.replace("talk", "2027 01 08 team talk 2"),
    "spaces in id and subtype": RTTM.replace("talk", "my talk").replace("> <NA> B", "> adult B"),
    "trailing comment": RTTM.replace("\n", " ;; checked twice\n"),
    "lookahead": RTTM.replace(" <NA>\n", " 2.5\n"),
    "integer lookahead": RTTM.replace(" <NA>\n", " 12\n"),
    "confidence and lookahead": RTTM.replace(" <NA> <NA>\n", " 0.93 12\n"),
    "integer confidence": RTTM.replace(" <NA> <NA>\n", " 1 <NA>\n"),
    "nine and ten fields": RTTM.replace(" <NA>\n", "\n", 1),
    "comments": f";; notes\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown Bob <NA>\n{RTTM}",
    "two recordings": RTTM.replace("talk", "other").replace("Bob", "Al") + RTTM,
}


@pytest.fixture
def reference_path(tmp_path):
    """A path with no suffix, so that only the content can indicate the format."""
    return tmp_path / "reference"


@pytest.mark.parametrize("text", FORMAT_VARIANTS.values(), ids=FORMAT_VARIANTS)
def test_read_reference_accepts_format_variant(reference_path, text):
    reference_path.write_bytes(text.encode())
    assert read_reference(reference_path, "directory/talk.wav").turns == EXPECTED_TURNS


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("cp1252", "\n")]
)
def test_read_reference_detects_encoding(reference_path, encoding, newline):
    reference_path.write_text(LABELS, encoding, newline=newline)
    assert read_reference(reference_path, "directory/talk.wav").turns == EXPECTED_TURNS


def test_read_reference_prefers_utf8_to_windows_1252_for_rare_characters(reference_path):
    text = get_resource_path("demo/conversation.txt").read_text()
    reference_path.write_text(text.replace("Cori", "Zoë").replace("Linda", "会罚粳承会"), "utf-8")
    names = [turn.speaker for turn in read_reference(reference_path).turns]
    assert names[:3] == ["会罚粳承会", "John", "Zoë"]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "contains no turns"),
        (LABELS + "hello there\n", "line 4 is neither"),
        ("3\t2\tBob\n", "line 1 ends before it starts"),
        ("1\t2\n", "has no name"),
        (LABELS + "#VALUE!\t8\tBob\n", "line 4 is neither"),
        (RTTM.replace("2.5", "nan"), 'line 2 has "nan" in place of a non-negative number'),
        ("SPEAKER talk 1 0 1 <NA> <NA>\n", "line 1 has 7 fields, and RTTM requires at least 8"),
        (RTTM.replace("talk", "a") + RTTM.replace("talk", "b"), r"several recordings \(a, b\)"),
    ],
)
def test_read_reference_reports_invalid_content(reference_path, text, expected_message):
    reference_path.write_text(text, "utf-8")
    with pytest.raises(LabelsError, match=expected_message):
        read_reference(reference_path, "talk.wav")


@pytest.mark.parametrize("trailing_fields", ["", " <NA>", " 0.9", " <NA> <NA>", " 1 0"])
@pytest.mark.parametrize(
    "names",
    [["Speaker 0", "Speaker 1"], ["Speaker 1", "Speaker 2"], ["0", "1"], ["Speaker 1", "Al"]],
)
def test_read_reference_keeps_number_that_ends_name(reference_path, names, trailing_fields):
    lines = (
        f"SPEAKER talk 1 {start_s} 1 <NA> <NA> {name}{trailing_fields}\n"
        for start_s, name in enumerate(names)
    )
    reference_path.write_text("".join(lines))
    assert [turn.speaker for turn in read_reference(reference_path).turns] == names


def test_read_reference_selects_recording_whose_id_has_spaces(reference_path):
    other_recording = RTTM.replace("talk", "my other talk").replace("Bob", "Al")
    reference_path.write_text(other_recording + RTTM.replace("talk", "my talk"), "utf-8")
    assert read_reference(reference_path, "my talk.wav").turns == EXPECTED_TURNS
