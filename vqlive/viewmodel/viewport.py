"""The time range that the timeline displays."""

from abc import ABC, abstractmethod

from psygnal import Signal

_DEFAULT_SPAN_S = 10.0
_MIN_SPAN_S = 1.0
_TOLERANCE_S = 1e-6


class Viewport(ABC):
    """While `is_following`, it scrolls to keep the current position visible.

    Panning or zooming away from the position ends that, and moving back resumes it.
    """

    changed = Signal()

    max_position_fraction: float  # how far across the span the position gets before it scrolls

    def __init__(self) -> None:
        self.start_s = 0.0
        self.span_s = _DEFAULT_SPAN_S
        self.is_following = True
        self._position_s = 0.0
        self._duration_s = 0.0

    @property
    def end_s(self) -> float:
        return self.start_s + self.span_s

    def contains(self, time_s: float) -> bool:
        return self.start_s <= time_s <= self.end_s

    def set_position(self, position_s: float, duration_s: float) -> None:
        self._position_s = position_s
        self._duration_s = duration_s
        if self.is_following:
            self._set_start(self._get_following_start_s())
        self.changed.emit()

    def follow_position(self) -> None:
        self.is_following = True
        self.set_position(self._position_s, self._duration_s)

    def set_range(self, start_s: float, span_s: float) -> None:
        self.span_s = span_s
        self._set_start(start_s)
        shows_end = self.end_s >= self._duration_s - _TOLERANCE_S
        max_position_s = self.start_s + span_s * (1 if shows_end else self.max_position_fraction)
        self.is_following = self.start_s <= self._position_s <= max_position_s + _TOLERANCE_S
        self.changed.emit()

    def zoom(self, factor: float, anchor_s: float | None = None) -> None:
        """Zoom in if `factor` exceeds 1. `anchor_s` defaults to the position or the center."""
        if anchor_s is None:
            anchor_s = self._position_s if self.is_following else self.start_s + self.span_s / 2
        max_span_s = max(_DEFAULT_SPAN_S, self._duration_s)
        span_s = min(max(self.span_s / factor, _MIN_SPAN_S), max_span_s)
        self.set_range(anchor_s - (anchor_s - self.start_s) * span_s / self.span_s, span_s)

    def zoom_to_fit(self) -> None:
        self.set_range(0, max(_MIN_SPAN_S, self._duration_s))

    def pan(self, offset_s: float) -> None:
        self.set_range(self.start_s + offset_s, self.span_s)

    def reveal(self, time_s: float) -> None:
        """Scroll, if necessary, so that `time_s` is visible."""
        if not self.contains(time_s):
            self.set_range(time_s - self.span_s / 4, self.span_s)

    @abstractmethod
    def _get_following_start_s(self) -> float: ...

    @abstractmethod
    def _set_start(self, start_s: float) -> None:
        """Set `start_s`, clamped to the audio."""


class LiveViewport(Viewport):
    """The position stays at the right edge, even before there is enough audio to fill the span."""

    max_position_fraction = 1.0

    def _get_following_start_s(self) -> float:
        return self._position_s - self.span_s

    def _set_start(self, start_s: float) -> None:
        self.start_s = min(max(start_s, 0), self._duration_s - self.span_s)


class ReplayViewport(Viewport):
    """The playhead crosses the view, which shows some of the audio that is still to come."""

    max_position_fraction = 0.75

    def _get_following_start_s(self) -> float:
        min_start_s = self._position_s - self.max_position_fraction * self.span_s
        return self.start_s if min_start_s <= self.start_s <= self._position_s else min_start_s

    def _set_start(self, start_s: float) -> None:
        self.start_s = max(0, min(start_s, self._duration_s - self.span_s))
