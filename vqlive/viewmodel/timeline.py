"""The state of the timeline: its viewport, its annotation tracks and the selection."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psygnal import Signal

from vqlive.config import PresetName
from vqlive.diarization.alignment import align_turns
from vqlive.diarization.annotation import Annotation
from vqlive.diarization.metrics import ErrorSegment
from vqlive.formats.references import Reference
from vqlive.formats.transcripts import Transcript
from vqlive.results import TimeRange, Turn
from vqlive.units import RATE_HZ, UPDATE_S
from vqlive.viewmodel.reference import (
    MIN_TURN_S,
    ReferenceScore,
    create_reference_labels,
    find_mismatch,
    score_turns,
)
from vqlive.viewmodel.tracks import (
    LIVE_TRACK,
    OFFLINE_TRACK,
    REFERENCE_TRACK,
    AnnotationTrack,
    LiveTrack,
    TurnTrack,
)
from vqlive.viewmodel.transport import ReplayTransport, Transport
from vqlive.viewmodel.viewport import LiveViewport, ReplayViewport, Viewport

_TIME_TOLERANCE_S = UPDATE_S / 2


class SelectedTurn(NamedTuple):
    track_title: str
    turn: Turn


class PresetTurns(NamedTuple):
    """The turns that another preset finds. They are empty while it is still running."""

    preset_name: PresetName
    turns: Sequence[Turn]


class TimelineModel:
    """The online decisions up to the current position, as the microphone and the stage show them.

    Attributes:
        tracks: The annotation tracks by title, from top to bottom.
        selection: The time range that the user has selected.
        selected_turn: The turn that the user has selected, independently of `selection`.
        highlighted_ranges: The speech that a correction is about to change.
        scores: The errors against the reference, by the title of the track.
    """

    tracks_changed = Signal()
    selection_changed = Signal()

    has_playhead = False
    # Only a replay can have these.
    reference: Reference | None = None
    transcript: Transcript | None = None
    scores: Mapping[str, ReferenceScore] = {}
    compared_preset: PresetTurns | None = None

    def __init__(self, transport: Transport, viewport: Viewport | None = None) -> None:
        self.transport = transport
        self.viewport = viewport or LiveViewport()
        self.tracks: dict[str, AnnotationTrack] = {}
        self.selection: TimeRange | None = None
        self.selected_turn: SelectedTurn | None = None
        self.highlighted_ranges: Sequence[TimeRange] = ()
        transport.position_changed.connect(self._update_viewport)
        transport.speakers_changed.connect(self._update_tracks)
        transport.history_reset.connect(self._handle_history_reset)
        self._update_viewport()
        self._update_tracks()

    @property
    def position_s(self) -> float:
        return self.transport.display_position / RATE_HZ

    @property
    def reference_score(self) -> ReferenceScore:
        """That of the offline track."""
        return self.scores.get(OFFLINE_TRACK, ReferenceScore())

    @property
    def selected_error(self) -> ErrorSegment | None:
        errors = self.reference_score.errors if self.selection else ()
        return next((error for error in errors if error[:2] == self.selection), None)

    @property
    def best_track(self) -> AnnotationTrack:
        """The offline track if it has turns, and otherwise the live track."""
        offline_track = self.tracks.get(OFFLINE_TRACK)
        if offline_track and offline_track.get_turns():
            return offline_track
        return self.tracks[LIVE_TRACK]

    @property
    def selected_range(self) -> TimeRange | None:
        """`selection`, or else the range of `selected_turn`."""
        if self.selection or not self.selected_turn:
            return self.selection
        return self.selected_turn.turn.start_s, self.selected_turn.turn.end_s

    @property
    def selected_reference_turn(self) -> Turn | None:
        if not (self.selected_turn and self.reference):
            return None
        track_title, turn = self.selected_turn
        return turn if track_title == REFERENCE_TRACK and turn in self.reference.turns else None

    @property
    def has_unsaved_edits(self) -> bool:
        return False

    def set_highlighted_ranges(self, ranges: Sequence[TimeRange]) -> None:
        self.highlighted_ranges = ranges
        self.selection_changed.emit()

    def go_to(self, time_s: float) -> None:
        self.viewport.reveal(time_s)

    def select_turn(self, selected_turn: SelectedTurn | None) -> None:
        self.selected_turn = selected_turn
        self.selection_changed.emit()

    def go_to_turn(self, track_title: str, turn: Turn) -> None:
        self.select_turn(SelectedTurn(track_title, turn))
        self.go_to(turn.start_s)

    def go_to_next_turn(self) -> None:
        track = self._get_navigated_track()
        after_s = self._get_navigation_origin_s(is_forward=True) + _TIME_TOLERANCE_S
        later_turns = [turn for turn in track.get_turns() if turn.start_s > after_s]
        if later_turns:
            self.go_to_turn(track.title, later_turns[0])

    def go_to_previous_turn(self) -> None:
        track = self._get_navigated_track()
        before_s = self._get_navigation_origin_s(is_forward=False) - _TIME_TOLERANCE_S
        earlier_turns = [turn for turn in track.get_turns() if turn.start_s < before_s]
        if earlier_turns:
            self.go_to_turn(track.title, earlier_turns[-1])

    def select_range(self, bounds_s: TimeRange | None) -> None:
        """Select between two times, in either order. A range under `MIN_TURN_S` selects nothing."""
        self.selection = None
        if bounds_s:
            start_s = max(0, min(bounds_s))
            end_s = min(self.transport.duration_s, max(bounds_s))
            if end_s - start_s >= MIN_TURN_S:
                self.selection = (start_s, end_s)
        self.selection_changed.emit()

    def select_from_position(self) -> None:
        end_s = self.transport.duration_s
        if self.selection and self.selection[1] > self.position_s:
            end_s = self.selection[1]
        self.select_range((self.position_s, end_s))

    def select_to_position(self) -> None:
        start_s = 0.0
        if self.selection and self.selection[0] < self.position_s:
            start_s = self.selection[0]
        self.select_range((start_s, self.position_s))

    def _get_navigated_track(self) -> AnnotationTrack:
        if self.selected_turn:
            return self.tracks.get(self.selected_turn.track_title, self.best_track)
        return self.best_track

    def _get_navigation_origin_s(self, *, is_forward: bool) -> float:
        return self.selected_turn.turn.start_s if self.selected_turn else self.position_s

    def _update_viewport(self) -> None:
        self.viewport.set_position(self.position_s, duration_s=self.position_s)

    def _create_tracks(self) -> list[AnnotationTrack]:
        return [LiveTrack(self.transport.history)]

    def _update_tracks(self) -> None:
        self.tracks = {track.title: track for track in self._create_tracks()}
        self.tracks_changed.emit()

    def _handle_history_reset(self) -> None:
        self._update_tracks()
        self.select_turn(None)


class ReplayTimelineModel(TimelineModel):
    """The whole of a file, with a playhead, offline turns, and tracks to compare them with."""

    has_playhead = True
    transport: ReplayTransport

    def __init__(
        self,
        transport: ReplayTransport,
        reference: Reference | None = None,
        project_path: Path | None = None,
        transcript: Transcript | None = None,
    ) -> None:
        self.transcript = transcript
        self.reference = reference
        self.project_path = project_path
        self._saved_edit_id = transport.session.annotation.edit_id
        self._unedited_references = [reference]  # as read from files, or as saved
        self._mismatch_messages: dict[Path, str] = {}  # by reference, since finding one is slow
        super().__init__(transport, ReplayViewport())
        transport.audio_received.connect(self._update_viewport)
        transport.annotation_changed.connect(self._update_tracks)

    @property
    def has_unsaved_edits(self) -> bool:
        is_annotation_saved = self.transport.session.annotation.edit_id == self._saved_edit_id
        is_reference_saved = self.reference in (None, *self._unedited_references)
        return not (self.transport.is_presentation or (is_annotation_saved and is_reference_saved))

    def mark_saved(self, annotation: Annotation, reference: Reference | None) -> None:
        self._saved_edit_id = annotation.edit_id
        self.mark_reference_saved(reference)

    def mark_reference_saved(self, reference: Reference | None) -> None:
        self._unedited_references.append(reference)
        self._mismatch_messages = {}

    def set_reference(self, reference: Reference | None) -> None:
        self.reference = reference
        self._update_tracks()

    def set_transcript(self, transcript: Transcript | None) -> None:
        self.transcript = transcript
        self.tracks_changed.emit()

    def set_compared_preset(self, compared_preset: PresetTurns | None) -> None:
        self.compared_preset = compared_preset
        self._update_tracks()

    def go_to(self, time_s: float) -> None:
        self.viewport.reveal(time_s)
        self.transport.seek(time_s)
        self.viewport.follow_position()

    def go_to_next_error(self) -> None:
        """Select the next error against the reference, wrapping around after the last."""
        errors = self.reference_score.errors
        later_errors = [
            error for error in errors if error.start_s > self.position_s + _TIME_TOLERANCE_S
        ]
        if errors:
            self.go_to_error((later_errors or errors)[0])

    def go_to_error(self, error: ErrorSegment) -> None:
        self.select_turn(None)
        self.select_range((error.start_s, error.end_s))
        self.go_to(error.start_s)

    def select_range(self, bounds_s: TimeRange | None) -> None:
        super().select_range(bounds_s)
        if self.transport.loop_range:
            self.transport.loop_range = self.selection

    def toggle_loop(self) -> None:
        """Start or stop repeating the selected range."""
        self.select_range(self.selected_range)
        if self.transport.loop_range or not self.selection:
            self.transport.loop_range = None
        else:
            self.transport.loop_range = self.selection
            self.transport.set_running(True)
            self.go_to(self.selection[0])

    def _get_navigation_origin_s(self, *, is_forward: bool) -> float:
        if is_forward and self.transport.is_running:  # playback has moved on from the selection
            return self.position_s
        return super()._get_navigation_origin_s(is_forward=is_forward)

    def _update_viewport(self) -> None:
        self.viewport.set_position(self.position_s, self.transport.duration_s)

    def _create_tracks(self) -> list[AnnotationTrack]:
        annotation = self.transport.session.annotation
        create_track = partial(TurnTrack, speaker_index=annotation.speaker_index)
        tracks = super()._create_tracks()
        tracks.append(create_track(OFFLINE_TRACK, annotation.turns, annotation.get_label))
        if self.compared_preset:
            preset_name, turns = self.compared_preset
            aligned_turns = align_turns(turns, annotation) if turns and annotation.turns else turns
            tracks.append(create_track(preset_name, aligned_turns, annotation.get_label))
        if self.reference:
            labels = create_reference_labels(self.reference, annotation)
            tracks.append(create_track(REFERENCE_TRACK, self.reference.turns, labels.__getitem__))
        self.scores = {
            track.title: self._score_turns(track.get_turns(), annotation)
            for track in tracks
            if track.title not in (LIVE_TRACK, REFERENCE_TRACK)
        }
        return tracks

    def _score_turns(self, turns: Sequence[Turn], annotation: Annotation) -> ReferenceScore:
        reference = self.reference
        is_decided = annotation.settings and not annotation.needs_decision
        if not (reference and reference.turns and turns and is_decided):
            return ReferenceScore()
        if reference.path not in self._mismatch_messages:
            self._mismatch_messages[reference.path] = find_mismatch(
                reference, self.transport.session.source.name, self.transport.duration_s, turns
            )
        if message := self._mismatch_messages[reference.path]:
            return ReferenceScore(failure_message=message)
        return score_turns(reference, turns, annotation)

    def _update_tracks(self) -> None:
        self._update_viewport()  # the duration is exact once the offline turns have arrived
        super()._update_tracks()
