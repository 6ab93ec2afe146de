"""Normalization and validation of speaker names, and escaping for output formats."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from vqlive.errors import SpeakerError, validate_type

MAX_NAME_LENGTH = 200
# Control codes, line breaks, direction overrides and undecodable bytes: these affect a terminal.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Letters and marks that render as nothing, but are outside Unicode's format category (Cf).
_BLANK_CHARACTERS = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0\ufe00-\ufe0f]")
# Zero-width characters that no script needs. Persian and emoji need the joiners, so they are kept.
_IGNORED_CHARACTERS = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff]")
# The labels that the output formats use where no enrolled speaker is identified.
_RESERVED_NAME = re.compile(r"(?i:[<(](unknown|guest-\d+|silence|listening)[>)])|unknown|guest-\d+")


def normalize_name(name: str) -> str:
    """Return `name` as it is stored: in Unicode NFC, without leading or trailing whitespace.

    Raises:
        SpeakerError: If it is empty, is too long or contains control characters.
    """
    validate_type("a name", name, str, "a string")
    normalized_name = unicodedata.normalize("NFC", name).strip()
    if not normalized_name:
        raise SpeakerError("a name cannot be empty")
    if len(normalized_name) > MAX_NAME_LENGTH:
        raise SpeakerError(
            f"a name must have at most {MAX_NAME_LENGTH} characters, not {len(normalized_name)}"
        )
    if _CONTROL_CHARACTERS.search(normalized_name):
        escaped_name = escape_control_characters(normalized_name)
        raise SpeakerError(f"a name cannot contain control characters: {escaped_name}")
    return normalized_name


def normalize_new_name(name: str) -> str:
    """Normalize a name that is being assigned, and remove needless zero-width characters.

    Raises:
        SpeakerError: If `normalize_name` rejects it, or it is invisible or reserved.
    """
    normalized_name = normalize_name(_IGNORED_CHARACTERS.sub("", normalize_name(name)))
    visible_text = "".join(
        character
        for character in _BLANK_CHARACTERS.sub("", normalized_name)
        if unicodedata.category(character) != "Cf"
    ).strip()
    if not visible_text:
        raise SpeakerError("a name cannot consist only of invisible characters")
    if _RESERVED_NAME.fullmatch(visible_text):
        raise SpeakerError(
            f'"{visible_text}" cannot be a name: it is a reserved label in the output formats'
        )
    return normalized_name


def escape_reserved_name(name: str) -> str:
    """Append "_" to a reserved name such as "guest-1", which an old database may contain."""
    return f"{name}_" if _RESERVED_NAME.fullmatch(name) else name


def escape_control_characters(text: str) -> str:
    """Return `text` on one line, with backslash escapes for characters that affect a terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_formula(text: str) -> str:
    """Escape `text` for a CSV cell, so that a spreadsheet does not evaluate it as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def create_rttm_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a unique label without whitespace, which delimits RTTM fields."""
    labels_by_name: dict[str, str] = {}
    used_labels = set()
    # Names without whitespace are assigned first, so that they keep their spelling.
    for name in sorted(set(names), key=lambda name: (len(name.split()) > 1, name)):
        label = "_".join(name.split())
        while label in used_labels:
            label += "_"
        used_labels.add(label)
        labels_by_name[name] = label
    return labels_by_name


def create_recording_id(source_path: str) -> str:
    """Return the RTTM file ID for a path: its stem, with underscores for whitespace."""
    return "_".join(escape_control_characters(PurePath(source_path).stem).split()) or "audio"
