"""Performs the user's edits, each as one step on the undo stack."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from vqlive.diarization.annotation import Annotation, Scope, Speech
from vqlive.diarization.labels import Identity
from vqlive.formats.references import Reference
from vqlive.gui.controller import Controller, SpeakerLimits
from vqlive.gui.take_saver import CorrectionTakeSaver
from vqlive.gui.takes import UndoableTake
from vqlive.gui.undo_commands import (
    AnnotationCommand,
    AnnotationSwapCommand,
    LimitsCommand,
    ReferenceCommand,
    TakeCommand,
)
from vqlive.results import Turn
from vqlive.units import Floats
from vqlive.viewmodel.label_history import format_identity
from vqlive.viewmodel.reference import replace_reference_turn
from vqlive.viewmodel.targets import Target
from vqlive.viewmodel.timeline import SelectedTurn
from vqlive.viewmodel.tracks import REFERENCE_TRACK

NO_SPEECH_MESSAGE = "nobody has spoken yet"

_UNDO_LIMIT = 100


class Editor(QObject):
    undo_state_changed = Signal()  # `can_undo` or `can_redo`

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller = controller
        self.undo_stack = QUndoStack(self, undoLimit=_UNDO_LIMIT)
        self.take_saver = CorrectionTakeSaver(controller)
        self._deferred_step_count = 0
        self.undo_stack.indexChanged.connect(self.undo_state_changed)
        controller.source_changed.connect(self.undo_stack.clear)
        controller.speakers_changed.connect(self._update_speaker_indices)

    def undo(self) -> None:
        """Undo the last edit, once any take that is being stored or deleted has finished."""
        self._defer(self.undo_stack.canUndo, self.undo_stack.undo, "Undone")

    def redo(self) -> None:
        self._defer(self.undo_stack.canRedo, self.undo_stack.redo, "Redone")

    def can_undo(self) -> bool:
        """Return whether to accept Undo. A deferred step may be about to make it possible."""
        return self.undo_stack.canUndo() or self._deferred_step_count > 0

    def can_redo(self) -> bool:
        return self.undo_stack.canRedo() or self._deferred_step_count > 0

    def relabel(
        self, target: Target, identity: Identity, scope: Scope, *, quietly: bool = False
    ) -> None:
        """Give one turn or a whole speaker to `identity`.

        A whole speaker's speech is also stored as a take, if it passes the enrollment check.
        `quietly` omits the messages that report success.
        """
        annotation, speech = self._find_speech(target, scope)
        if speech is None:
            return
        title = format_identity(identity)
        if identity == target.identity == speech.identity:
            self._controller.message_posted.emit(f"That is already {title}", "info")
            return
        take = None
        summary = f"This turn is now {title}'s"
        if speech.scope == "speaker":
            previous = target.identity if speech.identity == identity else speech.identity
            summary = f"{format_identity(previous)} is now {title}"
            if identity.speaker:
                take = UndoableTake(self._controller, identity.speaker, "correction")
        edited = annotation.relabel(speech, identity)
        obsolete_takes = self._find_obsolete_takes(speech, identity)
        self._push_annotation(edited, "" if quietly else summary, take, obsolete_takes)
        if take:
            self.take_saver.save_speech(take, target, speech, "" if quietly else summary)

    def merge(self, source: Target, identity: Identity) -> None:
        """Make two speakers one. A name outlasts a guest number, whichever way they are merged."""
        annotation, speech = self._find_speech(replace(source, origin="row"), "speaker")
        if speech is None or speech.identity == identity:
            return
        if speech.identity.speaker and not identity.speaker:
            guest_speech = Speech(identity, annotation.get_ranges(identity), "speaker")
            identity = speech.identity
            speech = guest_speech
        if not speech.ranges:  # the demo lists online guests, whom its offline turns may lack
            self._controller.post_error(f"{format_identity(speech.identity)} has no turns to merge")
            return
        summary = f"Merged {format_identity(speech.identity)} into {format_identity(identity)}"
        edited = annotation.relabel(speech, identity)
        if len(edited.identities) < (self._controller.tuning.num_speakers or 0):
            edited = replace(edited, needs_decision=True)  # to find the speaker who is now missing
        self._push_annotation(edited, summary, None, self._find_obsolete_takes(speech, identity))

    def reject(self, target: Target, scope: Scope) -> None:
        """Give one turn or a whole speaker to a new guest."""
        annotation, speech = self._find_speech(target, scope)
        if speech is None:
            return
        obsolete_takes = []
        if scope == "speaker" and speech.identity != target.identity:
            edited = annotation.confirm(target.identity)  # the offline turns are right already
        else:
            guest = Identity(guest=annotation.unused_guest_number)
            edited = annotation.relabel(speech, guest)
            obsolete_takes = self._find_obsolete_takes(speech, guest)
        summary = f"That was not {format_identity(target.identity)}"
        self._push_annotation(edited, summary, None, obsolete_takes)

    def dismiss_suggestion(self, target: Target, name: str) -> None:
        guest = target.identity
        annotation, speech = self._find_speech(target, "turn")
        if speech and speech.identity.speaker == name:  # the offline turns suggested it
            edited = annotation.relabel(speech, guest).confirm(guest)
        else:
            edited = annotation.confirm(guest, Identity(name))
        self._push_annotation(edited, f"{format_identity(guest)} is not {name}")

    def enroll_audio(self, audio: Floats, name: str) -> None:
        timeline = self._controller.timeline
        session = timeline.transport.session
        annotation = session.annotation
        take = UndoableTake(self._controller, name, "selection")

        def push_if_current() -> None:
            if timeline is self._controller.timeline:
                self._push(TakeCommand(session, take, annotation))

        take.set_audio(lambda: audio)
        self.take_saver.save_audio(take, push_if_current)

    def set_speaker_limits(self, limits: SpeakerLimits) -> None:
        if limits != self._controller.speaker_limits:
            self._push(LimitsCommand(self._controller, limits))

    def set_reference(self, reference: Reference | None) -> None:
        self._push(ReferenceCommand(self._controller.replay_timeline, reference))

    def replace_turn(self, track_title: str, old_turn: Turn | None, *new_turns: Turn) -> None:
        """Replace, add or delete a turn of an editable track, and select the last new one."""
        timeline = self._controller.replay_timeline
        annotation = timeline.transport.get_annotation()
        is_reference = track_title == REFERENCE_TRACK
        edited = timeline.reference if is_reference else annotation
        if edited is None or (old_turn and old_turn not in edited.turns):
            return  # the turns have been decided again since it was selected
        if new_turns == (old_turn,):
            return
        if isinstance(edited, Annotation):
            self._push_annotation(annotation.replace_turn(old_turn, *new_turns))
        else:
            self.set_reference(replace_reference_turn(edited, old_turn, *new_turns))
        timeline.select_turn(SelectedTurn(track_title, new_turns[-1]) if new_turns else None)

    def _find_speech(self, target: Target, scope: Scope) -> tuple[Annotation, Speech | None]:
        transport = self._controller.transport
        annotation = transport.get_annotation()
        speech = target.find_speech(transport, annotation, scope)
        if speech is None:
            self._controller.post_error(NO_SPEECH_MESSAGE)
        return annotation, speech

    def _find_obsolete_takes(self, speech: Speech, identity: Identity) -> list[UndoableTake]:
        """Return the takes that earlier corrections stored under the name that `speech` loses."""
        return [] if identity == speech.identity else self.take_saver.find_takes(speech)

    def _update_speaker_indices(self) -> None:
        enrolled = self._controller.enrolled
        if enrolled is None:
            return
        for command in map(self.undo_stack.command, range(self.undo_stack.count())):
            if isinstance(command, AnnotationSwapCommand):
                command.set_speaker_index(enrolled.index)

    def _push_annotation(
        self,
        edited: Annotation,
        summary: str = "",
        take: UndoableTake | None = None,
        obsolete_takes: Sequence[UndoableTake] = (),
    ) -> None:
        self._push(AnnotationCommand(self._controller, edited, take, obsolete_takes))
        if summary:
            self._controller.message_posted.emit(summary, "success")

    def _push(self, command: QUndoCommand) -> None:
        self.take_saver.dismiss_confirmation()
        self.undo_stack.push(command)

    def _defer(
        self, is_possible: Callable[[], bool], step: Callable[[], None], message: str
    ) -> None:
        def run_step() -> None:
            self._deferred_step_count -= 1
            self.take_saver.dismiss_confirmation()
            if is_possible():
                step()
                self._controller.message_posted.emit(message, "info")
            self.undo_state_changed.emit()

        self._deferred_step_count += 1
        self._controller.call_after_modifications(run_step)
        self.undo_state_changed.emit()
