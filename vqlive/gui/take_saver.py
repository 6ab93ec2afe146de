"""Enrolls the speech that the user has named, and reports the outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, Signal

from vqlive.diarization.annotation import Speech, intersect_ranges
from vqlive.diarization.labels import Identity
from vqlive.errors import AudioError, SpeakerError, TakeError
from vqlive.gui.controller import Controller
from vqlive.gui.takes import StoredTake, UndoableTake
from vqlive.units import UPDATE_S
from vqlive.viewmodel.targets import Target

# A take that was too short is tried again after this much more talk.
_RETRY_TALK_S = 6.0


@dataclass(frozen=True)
class Confirmation:
    """A take failed the enrollment check. `accept` stores it regardless."""

    message: str
    accept: Callable[[], None]


@dataclass(frozen=True)
class _DeferredTake:
    take: UndoableTake
    target: Target
    min_talk_s: float


class CorrectionTakeSaver(QObject):
    """From a microphone, speech that is too short to enroll is saved once there is enough."""

    confirmation_changed = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self._controller = controller
        self.confirmation: Confirmation | None = None
        self._deferred_takes: list[_DeferredTake] = []
        self._speech_by_take: dict[UndoableTake, Speech] = {}
        controller.source_changed.connect(self._speech_by_take.clear)
        controller.snapshot_changed.connect(self._retry_deferred_takes)
        controller.source_changed.connect(self._deferred_takes.clear)
        controller.source_changed.connect(self.dismiss_confirmation)

    def save_speech(self, take: UndoableTake, target: Target, speech: Speech, summary: str) -> None:
        """Store `speech`. `summary` describes the correction, or is empty to report only errors."""
        transport = self._controller.transport
        prefix = f"{summary}. " if summary else ""

        def report_success(stored_take: StoredTake) -> None:
            if summary:
                self._report_success(stored_take, prefix)

        def handle_error(error: Exception) -> None:
            if isinstance(error, TakeError):
                cause = error.cause.partition(": ")[2]  # without the name of the audio
                accept = partial(take.store, report_success, handle_error, force=True)
                self._set_confirmation(
                    Confirmation(f"{prefix}No recording was saved: {cause}", accept)
                )
            elif not isinstance(error, SpeakerError | AudioError):
                self._controller.post_error(error)
            elif transport.microphone and transport is self._controller.transport:
                min_talk_s = self._get_talk_s(take.name) + _RETRY_TALK_S
                self._deferred_takes.append(_DeferredTake(take, target, min_talk_s))
                message = f"{prefix}A recording will be saved once they have said more"
                self._controller.message_posted.emit(message, "success")
            else:
                message = f"{prefix}There is too little speech to save a recording"
                self._controller.message_posted.emit(message, "success")

        self._speech_by_take[take] = speech
        take.set_audio(partial(transport.read_speaker_audio, speech))
        take.store(report_success, handle_error)

    def save_audio(self, take: UndoableTake, on_success: Callable[[], object]) -> None:
        """Store the audio that `take` already has."""

        def handle_success(stored_take: StoredTake) -> None:
            on_success()
            self._report_success(stored_take)

        take.store(handle_success, self._controller.post_error)

    def find_takes(self, speech: Speech) -> list[UndoableTake]:
        """Return the takes that `save_speech` has stored mostly from `speech`, oldest first."""

        def is_mostly_inside(saved: Speech) -> bool:
            shared_ranges = intersect_ranges(saved.ranges, speech.ranges)
            return saved._replace(ranges=shared_ranges).duration_s > saved.duration_s / 2

        return [
            take
            for take, saved in self._speech_by_take.items()
            if take.is_stored and take.name == speech.identity.speaker and is_mostly_inside(saved)
        ]

    def accept_confirmation(self) -> None:
        confirmation = self.confirmation
        self.dismiss_confirmation()
        if confirmation:
            confirmation.accept()

    def dismiss_confirmation(self) -> None:
        self._set_confirmation(None)

    def _set_confirmation(self, confirmation: Confirmation | None) -> None:
        self.confirmation = confirmation
        self.confirmation_changed.emit()

    def _report_success(self, take: StoredTake, prefix: str = "") -> None:
        message = f"{prefix}Saved {take.speech_s:.0f} s as a recording of {take.speaker.name}"
        self._controller.message_posted.emit(". ".join((message, *take.notes)), "success")

    def _get_talk_s(self, name: str) -> float:
        snapshot = self._controller.snapshot
        return sum(row.talk_s for row in (*snapshot.speakers, *snapshot.guests) if row.name == name)

    def _retry_deferred_takes(self) -> None:
        transport = self._controller.transport
        for deferred in tuple(self._deferred_takes):
            name = deferred.take.name
            if deferred.take.is_undone or self._get_talk_s(name) < deferred.min_talk_s:
                continue
            self._deferred_takes.remove(deferred)
            target = Target(Identity(name), deferred.target.time_s, "banner")
            speech = target.find_speech(transport, transport.get_annotation(), "speaker")
            # A reset or another correction may have taken that speech away from the name.
            is_retained = target.time_s >= transport.history.first_index * UPDATE_S
            if speech and speech.identity == target.identity and is_retained:
                self.save_speech(deferred.take, target, speech, f"{name} has now said more")
