"""Formats errors and warnings for display in the window."""

from vqlive.errors import ErrorHint, VqliveError, VqliveWarning
from vqlive.names import escape_control_characters

_HINT_TEXTS = {
    ErrorHint.CHOOSE_TRACK: "to use another track, run “vqlive replay FILE --audio-track N”",
}


def format_error(error: BaseException | str) -> str:
    """Return the message of `error`, with its hint reworded for the window or else omitted."""
    if not isinstance(error, VqliveError | VqliveWarning):
        return str(error)
    if error.hint in _HINT_TEXTS:
        return f"{error.cause}; {_HINT_TEXTS[error.hint]}"
    return error.cause


def format_sentence(message: str) -> str:
    """Return `message` with a final period, and capitalized unless it starts with a path."""
    text = escape_control_characters(message)
    first_word = text.split(" ")[0]
    if ":" not in first_word and "/" not in first_word:
        text = text[:1].upper() + text[1:]
    return text if not text or text.endswith((".", "…")) else f"{text}."
