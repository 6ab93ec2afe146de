"""The page after an enrollment, on which the new speaker tests live recognition."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from vqlive.enrollment.recorders import TARGET_SPEECH_S
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.widgets import (
    create_button,
    create_column,
    create_label,
    create_row,
    set_role,
)
from vqlive.gui.speakers.verdict_card import CardContent, VerdictCard
from vqlive.storage.transaction import Speaker
from vqlive.viewmodel.current_speaker import CurrentSpeaker
from vqlive.viewmodel.transport import Transport

# The worker may still publish this many chunks that it decided without the new speaker.
_STALE_CHUNK_COUNT = 3
_PROMPT_CONTENT = CardContent("Try it", "Say a sentence or two of your own.")


class PreviewPage(QWidget):
    add_take_requested = Signal()
    verification_requested = Signal()
    next_speaker_requested = Signal()
    done_requested = Signal()

    def __init__(self, appearance: Appearance) -> None:
        super().__init__()
        self.speaker: Speaker | None = None
        self._start_chunk_index = 0
        self.saved_label = create_label(wrap=True)
        self.saved_label.setMinimumHeight(32)
        self.verdict_card = VerdictCard(appearance)
        self.done_button = create_button("Done", self.done_requested.emit, primary=True)
        button_row = create_row(
            create_button("Add a recording", self.add_take_requested.emit),
            create_button("Verify…", self.verification_requested.emit),
            None,
            create_button("Enroll the next speaker", self.next_speaker_requested.emit),
            self.done_button,
        )
        rows = (self.saved_label, self.verdict_card, button_row)
        self.setLayout(create_column(*rows, stretched=self.verdict_card))

    def start_preview(
        self, speaker: Speaker, saved_message: str, role: str, transport: Transport
    ) -> None:
        """Expect `speaker`, and ignore the speech before the current position."""
        self.speaker = speaker
        self._start_chunk_index = transport.get_chunk_index() + _STALE_CHUNK_COUNT
        self.saved_label.setText(saved_message)
        set_role(self.saved_label, role)
        self.update_result(transport)
        self.done_button.setFocus()

    def update_result(self, transport: Transport) -> None:
        assert self.speaker
        history = transport.history
        current = CurrentSpeaker.from_history(history, transport.get_chunk_index())
        if current.last_chunk_index <= self._start_chunk_index:
            content = _PROMPT_CONTENT
        elif current.label.speaker_id == self.speaker.id:
            content = CardContent("Recognized", f"This sounds like {self.speaker.name}.", "passed")
        else:
            other_name = history.speaker_index.get_name(current.label.speaker_id)
            content = _describe_mismatch(self.speaker, other_name)
        self.verdict_card.set_content(content)


def _describe_mismatch(speaker: Speaker, other_name: str | None) -> CardContent:
    if other_name:
        cause = f"This sounds more like {other_name}."
    else:
        cause = f"This does not sound like {speaker.name}."
    if speaker.speech_s < TARGET_SPEECH_S - 1:  # a full recording is saved with about this much
        cause += f" Only {speaker.speech_s:.0f} s of speech is saved, which may be too little."
    caption = f"{cause} If it was {speaker.name}, press Add a recording."
    return CardContent("Not recognized", caption, "failed")
