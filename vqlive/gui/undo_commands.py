"""The commands on the undo stack."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QUndoCommand

from vqlive.diarization.annotation import Annotation
from vqlive.formats.references import Reference
from vqlive.gui.controller import Controller, SpeakerLimits
from vqlive.gui.takes import UndoableTake
from vqlive.results import SpeakerIndex
from vqlive.streaming.session import Session
from vqlive.viewmodel.timeline import ReplayTimelineModel


class AnnotationSwapCommand(QUndoCommand):
    """Holds the annotation that the next `undo` or `redo` restores."""

    _other_annotation: Annotation

    def set_speaker_index(self, speaker_index: SpeakerIndex) -> None:
        """Follow renames, including those of a speaker whom Redo has enrolled under a new id."""
        self._other_annotation = self._other_annotation.with_speaker_index(speaker_index)


class AnnotationCommand(AnnotationSwapCommand):
    """Replaces the annotation. It also stores `take`, and deletes `obsolete_takes`."""

    def __init__(
        self,
        controller: Controller,
        annotation: Annotation,
        take: UndoableTake | None = None,
        obsolete_takes: Sequence[UndoableTake] = (),
    ) -> None:
        super().__init__()
        self._timeline = controller.timeline
        self._history = controller.transport.history
        self._other_annotation = annotation
        self._take = take
        self._obsolete_takes = obsolete_takes

    def redo(self) -> None:
        self._swap_annotations()
        for take in reversed(self._obsolete_takes):
            take.delete()
        if self._take:
            self._take.restore()

    def undo(self) -> None:
        self._swap_annotations()
        if self._take:
            self._take.delete()
        for take in self._obsolete_takes:
            take.restore()

    def _swap_annotations(self) -> None:
        transport = self._timeline.transport
        if transport.history is self._history:  # a reset has not discarded that speech
            current_annotation = transport.session.annotation
            transport.set_annotation(self._other_annotation)
            self._other_annotation = current_annotation
            self._timeline.select_turn(None)


class TakeCommand(AnnotationSwapCommand):
    """Deletes and restores a take that has been stored already.

    Enrollment can change a file's turns, so Undo also restores `previous_annotation`.
    """

    def __init__(
        self, session: Session, take: UndoableTake, previous_annotation: Annotation
    ) -> None:
        super().__init__()
        self._session = session
        self._other_annotation = previous_annotation
        self._take = take

    def redo(self) -> None:
        self._take.restore(partial(self._swap_annotations, self._session.annotation))

    def undo(self) -> None:
        self._take.delete(partial(self._swap_annotations, self._session.annotation))

    def _swap_annotations(self, replaced_annotation: Annotation) -> None:
        """Do nothing if there has been an edit while the database was being modified."""
        if self._session.annotation.edit_id == self._other_annotation.edit_id:
            self._session.set_annotation(self._other_annotation)
            self._other_annotation = replaced_annotation


class LimitsCommand(AnnotationSwapCommand):
    """Changes who may be speaking. Undo restores a file's turns exactly as they were."""

    def __init__(self, controller: Controller, limits: SpeakerLimits) -> None:
        super().__init__()
        self._controller = controller
        self._other_limits = limits
        timeline = controller.timeline
        annotation = timeline.transport.session.annotation
        has_project = isinstance(timeline, ReplayTimelineModel) and timeline.project_path
        if annotation.is_corrected or has_project:
            # A project's turns have no `settings` until its recording has been analyzed.
            needs_decision = annotation.needs_decision or annotation.settings is None
            annotation = replace(annotation.mark_edited(), needs_decision=needs_decision)
        self._other_annotation = annotation

    def redo(self) -> None:
        controller = self._controller
        session = controller.transport.session
        current_limits = controller.speaker_limits
        current_annotation = session.annotation
        # The limits come first, or else the turns would be decided again under the wrong ones.
        controller.set_speaker_limits(self._other_limits)
        if controller.transport.replay:
            controller.transport.set_annotation(self._other_annotation)
        self._other_limits = current_limits
        self._other_annotation = current_annotation
        controller.timeline.select_turn(None)

    def undo(self) -> None:
        self.redo()  # a swap is its own inverse


class ReferenceCommand(QUndoCommand):
    """Replaces the reference by another version, or by None."""

    def __init__(self, timeline: ReplayTimelineModel, reference: Reference | None) -> None:
        super().__init__()
        self._timeline = timeline
        self._old_reference = timeline.reference
        self._new_reference = reference

    def redo(self) -> None:
        self._timeline.set_reference(self._new_reference)

    def undo(self) -> None:
        self._timeline.set_reference(self._old_reference)
