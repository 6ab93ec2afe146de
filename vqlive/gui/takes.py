"""Enrollment recordings that are cut from a session, and that Undo deletes again."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from vqlive.database import Database
from vqlive.gui.controller import Controller
from vqlive.gui.tasks import ErrorCallback
from vqlive.storage.transaction import Speaker
from vqlive.units import NO_SAMPLES, Floats


class StoredTake(NamedTuple):
    speaker: Speaker  # whose last take it is
    is_new_speaker: bool
    notes: list[str]  # which the window shows in place of warnings

    @property
    def speech_s(self) -> float:
        return self.speaker.takes[-1].speech_s


class UndoableTake:
    """A take of `name`, who is enrolled by it if necessary.

    It is stored and deleted in the background. The caller must let that finish before it calls
    `delete` or `restore` again.

    Attributes:
        is_undone: Whether `delete` has been called since the last `restore`.
    """

    def __init__(self, controller: Controller, name: str, label: str) -> None:
        self.is_undone = False
        self._controller = controller
        self._name = name
        self._label = label
        speaker = controller.find_speaker(name)
        self._speaker_id = speaker.id if speaker else None
        self._read_audio: Callable[[], Floats] = lambda: NO_SAMPLES
        self._stored_take: StoredTake | None = None  # the latest, even if it has been deleted

    @property
    def is_stored(self) -> bool:
        return self._stored_take is not None and not self.is_undone

    @property
    def name(self) -> str:
        """The speaker's current name, which a rename may have changed."""
        speakers = self._controller.speakers
        return next((s.name for s in speakers if s.id == self._speaker_id), self._name)

    def set_audio(self, read_audio: Callable[[], Floats]) -> None:
        """Set what `store` stores. `read_audio` may block, and is called at most once."""
        self._read_audio = cache(read_audio)

    def store(
        self,
        on_success: Callable[[StoredTake], object],
        on_error: ErrorCallback,
        *,
        force: bool = False,
    ) -> None:
        """`force` skips the enrollment checks."""

        def remember_take(take: StoredTake) -> None:
            self._stored_take = take
            self._speaker_id = take.speaker.id
            on_success(take)

        add_take = partial(self._add_take, self.name, force=force)
        self._controller.modify_database(self._controller, add_take, remember_take, on_error)

    def delete(self, on_success: Callable[[], object] = lambda: None) -> None:
        self.is_undone = True
        self._name = self.name
        if self._stored_take:
            controller = self._controller
            delete_take = partial(_delete_take, self._stored_take)
            controller.modify_database(
                controller, delete_take, lambda _: on_success(), controller.post_error
            )

    def restore(self, on_success: Callable[[], object] = lambda: None) -> None:
        """Store the take again, if `delete` has deleted it."""
        if self.is_undone and self._stored_take:
            self.store(lambda _: on_success(), self._controller.post_error, force=True)
        self.is_undone = False

    def _add_take(self, name: str, database: Database, *, force: bool) -> StoredTake:
        is_new_speaker = all(speaker.name != name for speaker in database.speakers())
        enrollment = database.prepare(name, self._read_audio(), add=not is_new_speaker, force=force)
        notes = enrollment.notes
        enrollment.notes = []
        (speaker,) = database.commit(enrollment.with_label(self._label))
        return StoredTake(speaker, is_new_speaker, notes)


def _delete_take(stored_take: StoredTake, database: Database) -> None:
    """Delete the take by its id, so that a rename or a later take does not matter."""
    take_id = stored_take.speaker.takes[-1].id
    for speaker in database.speakers():
        take_ids = [take.id for take in speaker.takes]
        if take_ids == [take_id] and stored_take.is_new_speaker:
            database.remove(speaker.name)
        elif take_id in take_ids:
            database.delete_take(speaker.name, take_id)
