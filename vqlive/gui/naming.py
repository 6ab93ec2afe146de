"""Decides which speech a key or a click refers to, and asks for names."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from vqlive.diarization.annotation import Scope, Speech
from vqlive.diarization.labels import Identity
from vqlive.errors import SpeakerError
from vqlive.gui.controller import Controller
from vqlive.gui.editor import NO_SPEECH_MESSAGE, Editor
from vqlive.names import normalize_name, normalize_new_name
from vqlive.results import Turn
from vqlive.units import UPDATE_S
from vqlive.viewmodel.label_history import format_identity
from vqlive.viewmodel.snapshot import SpeakerRow
from vqlive.viewmodel.targets import Target
from vqlive.viewmodel.tracks import REFERENCE_TRACK

_GUEST_PATTERN = re.compile(r"guest ([1-9]\d{0,3})", re.IGNORECASE)


@dataclass(frozen=True)
class NameRequest:
    """A question that the user answers with a name.

    Attributes:
        on_name: Receives the text and the selected scope.
        completions: The names that are offered.
        speech_by_scope: What each scope would change. With more than one, the user selects.
        lists_completions: Whether to show `completions` before anything is typed.
    """

    prompt: str
    on_name: Callable[[str, Scope], None]
    completions: Sequence[str]
    speech_by_scope: Mapping[Scope, Speech] = field(default_factory=dict)
    default_scope: Scope = "speaker"
    lists_completions: bool = False


class Naming(QObject):
    """Each operation applies to the selected turn, or else to the speaker on the banner."""

    name_requested = Signal(NameRequest)

    def __init__(self, controller: Controller, editor: Editor) -> None:
        super().__init__(controller)
        self._controller = controller
        self._editor = editor

    def confirm_or_request_name(self) -> None:
        if suggestion := self._get_suggestion():
            self.assign_to_speaker(suggestion)
        else:
            self.request_name()

    def request_name(self) -> None:
        """From a microphone, the latest guest is preferred: the presenter often speaks by then."""
        timeline = self._controller.timeline
        snapshot = self._controller.snapshot
        guests = [row for row in snapshot.guests if not row.label.is_named]
        if turn := timeline.selected_reference_turn:
            on_name = partial(self._rename_reference_turn, turn)
            self._request("Who speaks in this turn?", lambda text, _: on_name(text))
        elif guests and not timeline.selected_turn and timeline.transport.is_presentation:
            self.request_name_for_row(max(guests, key=lambda row: row.last_chunk_index))
        else:
            self._request_name_for(self._get_target())

    def request_name_for_row(self, row: SpeakerRow) -> None:
        self._request_name_for(self._get_row_target(row))

    def request_name_for_selection(self) -> None:
        def enroll_audio(text: str, _scope: Scope) -> None:
            identity = self._parse_identity(text)
            if identity and identity.speaker:
                self._editor.enroll_audio(audio, identity.speaker)
            elif identity:
                self._controller.post_error(f'"{text}" cannot be a name: it stands for a guest')

        selected_range = self._controller.timeline.selected_range
        assert selected_range
        audio = self._controller.transport.read_audio(*selected_range)
        self._request("Who speaks in the selection?", enroll_audio)

    def request_new_turn(self, track_title: str, start_s: float, end_s: float) -> None:
        def add_turn(text: str, _scope: Scope) -> None:
            if identity := self._parse_identity(text):
                self._controller.timeline.select_range(None)
                self._editor.replace_turn(track_title, None, Turn(start_s, end_s, *identity))

        self._request("Who speaks in the new turn?", add_turn)

    def request_merge(self, row: SpeakerRow | None = None) -> None:
        """Ask whom to merge a speaker with. That is `row`, if it is given."""

        def merge(text: str, _scope: Scope) -> None:
            identity = self._parse_identity(text)
            if identity and format_identity(identity) in titles:
                self._editor.merge(target, identity)
            elif identity:
                self._controller.post_error(f'there is no other speaker called "{text}"')

        target = self._get_row_target(row) if row else self._get_target()
        transport = self._controller.transport
        speech = replace(target, origin="row").find_speech(
            transport, transport.get_annotation(), "speaker"
        )
        if speech is None:
            self._controller.post_error(NO_SPEECH_MESSAGE)
            return
        own_title = format_identity(speech.identity)
        titles = [title for title in self._list_titles() if title != own_title]
        self.name_requested.emit(
            NameRequest(
                f"Merge {own_title} with",
                merge,
                titles,
                {"speaker": speech},
                lists_completions=True,
            )
        )

    def merge_rows(self, source: SpeakerRow, destination: SpeakerRow) -> None:
        if not source.talk_s:  # an enrolled speaker who has not spoken has nothing to give
            source, destination = destination, source
        if source.talk_s:
            identity = self._controller.transport.history.get_identity(destination.label)
            self._editor.merge(self._get_row_target(source), identity)

    def assign_to_speaker(self, name: str) -> None:
        """Give `name` to the selected turn alone, or else to the whole speaker on the banner."""
        if turn := self._controller.timeline.selected_reference_turn:
            self._rename_reference_turn(turn, name)
        else:
            target = self._get_target()
            self._editor.relabel(target, Identity(name), self._get_key_scope(target, name))

    def assign_to_number_key(self, number_key: int) -> None:
        names = self._controller.transport.history.speaker_index.names
        if number_key <= len(names):
            self.assign_to_speaker(names[number_key - 1])

    def reject_name(self) -> None:
        """Dismiss a suggestion, or else give the speech to a new guest."""
        target = self._get_target()
        if suggestion := self._get_suggestion():
            self._editor.dismiss_suggestion(target, suggestion)
        elif self._controller.timeline.selected_reference_turn:
            self._controller.post_error("select a turn outside the reference")
        elif target.origin == "turn":
            self._editor.reject(target, "turn")
        elif target.identity.speaker:
            self._editor.reject(target, "speaker")
        else:
            self._controller.post_error("this speaker has no name to remove")

    def _get_suggestion(self) -> str | None:
        has_selection = self._controller.timeline.selected_turn is not None
        return None if has_selection else self._controller.snapshot.suggestion

    def _get_target(self) -> Target:
        selected_turn = self._controller.timeline.selected_turn
        return Target.from_turn(selected_turn.turn) if selected_turn else self._get_banner_target()

    def _get_banner_target(self) -> Target:
        current = self._controller.snapshot.current
        identity = self._controller.transport.history.get_identity(current.label)
        return Target(identity, (current.last_chunk_index + 0.5) * UPDATE_S, "banner")

    def _get_row_target(self, row: SpeakerRow) -> Target:
        identity = self._controller.transport.history.get_identity(row.label)
        return Target(identity, (row.last_chunk_index + 0.5) * UPDATE_S, "row")

    def _get_key_scope(self, target: Target, name: str) -> Scope:
        """A key shows no preview, so it changes no whole speaker but the one on the banner."""
        transport = self._controller.transport
        speech = target.find_speech(transport, transport.get_annotation(), "turn")
        is_expected = speech and speech.identity in (target.identity, Identity(name))
        return "speaker" if target.origin == "banner" and is_expected else "turn"

    def _list_titles(self) -> list[str]:
        snapshot = self._controller.snapshot
        return [row.name for row in (*snapshot.speakers, *snapshot.guests)]

    def _request(self, prompt: str, on_name: Callable[[str, Scope], None]) -> None:
        self.name_requested.emit(NameRequest(prompt, on_name, self._list_titles()))

    def _request_name_for(self, target: Target) -> None:
        def relabel(text: str, scope: Scope) -> None:
            if identity := self._parse_identity(text):
                self._editor.relabel(target, identity, scope)

        transport = self._controller.transport
        annotation = transport.get_annotation()
        turn = target.find_speech(transport, annotation, "turn")
        speaker = target.find_speech(transport, annotation, "speaker")
        if not (turn and speaker):
            self._controller.post_error(NO_SPEECH_MESSAGE)
            return
        is_named = speaker.identity.speaker is not None
        self.name_requested.emit(
            NameRequest(
                f"Change {format_identity(speaker.identity)} to"
                if is_named
                else f"Who is {format_identity(speaker.identity)}?",
                relabel,
                self._list_titles(),
                {speech.scope: speech for speech in (turn, speaker)},
                "turn" if is_named and target.origin == "turn" else speaker.scope,
            )
        )

    def _rename_reference_turn(self, turn: Turn, text: str) -> None:
        if identity := self._parse_identity(text):
            self._editor.replace_turn(REFERENCE_TRACK, turn, replace(turn, **identity._asdict()))

    def _parse_identity(self, text: str) -> Identity | None:
        """Return the speaker or guest that `text` names, or post why it is invalid."""
        try:
            name = normalize_name(text)
            if self._controller.find_speaker(name):
                return Identity(name)
            if match := _GUEST_PATTERN.fullmatch(name):
                return Identity(guest=int(match[1]))
            known_names = [t for t in self._list_titles() if t.casefold() == name.casefold()]
            return Identity(known_names[0] if known_names else normalize_new_name(text))
        except SpeakerError as error:
            self._controller.post_error(error)
            return None
