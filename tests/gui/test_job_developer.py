"""A developer takes a real meeting from nobody enrolled to correct, named subtitles.

The meeting's reference stands in for the developer's ears, and measures each correction.
"""

import re

from vqlive import Turn
from vqlive.diarization.labels import Identity
from vqlive.diarization.metrics import DiarizationScorer
from vqlive.formats.references import read_reference

MEETING = "conversations/dev/meeting-far/IS1008d"
TOLERANCE = 1e-9
CUE_PATTERN = re.compile(r"(\d+):(\d+):(\d+),(\d+) --> (\d+):(\d+):(\d+),(\d+)\n(.+)")


def read_subtitles(path):
    def to_seconds(hours, minutes, seconds, milliseconds):
        return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000

    return [
        Turn(to_seconds(*fields[:4]), to_seconds(*fields[4:8]), fields[8])
        for fields in CUE_PATTERN.findall(path.read_text())
    ]


class Developer:
    """Makes corrections in the window, and asserts that none of them raises an error rate."""

    def __init__(self, app, reference_turns):
        self._app = app
        self._reference_turns = reference_turns
        self.rates = app.timeline.reference_score.rates

    def listen_to(self, turns):
        """Return the name of whoever speaks most in `turns`."""
        ((speaker, _), _), *_ = DiarizationScorer(
            self._reference_turns, turns
        ).measure_shared_time()
        return speaker.speaker

    def select_turn(self, turn):
        turn_list = self._app.window.turn_list
        self._app.window.side_tabs.setCurrentWidget(turn_list)
        turn_list.setCurrentIndex(turn_list.model().index(self._get_turns().index(turn), 0))
        assert self._app.timeline.selected_turn.turn == turn

    def list_guest_turns(self):
        """Return the turns of the guest who speaks most."""
        turns = [turn for turn in self._get_turns() if turn.guest]
        groups = [[turn for turn in turns if turn.guest == n] for n in {t.guest for t in turns}]
        return max(groups, key=measure_s, default=[])

    def check_correction(self, turns_before, changed_turns):
        """Assert that only `changed_turns` have changed, and that no error rate has risen."""
        self._app.wait_for_edits()
        untouched_turns = [turn for turn in turns_before if turn not in changed_turns]
        scorer = DiarizationScorer(untouched_turns, self._get_turns())
        assert scorer.compute_rates().missed < TOLERANCE
        identities = set(map(Identity.from_turn, untouched_turns))
        mapping = scorer.get_optimal_mapping()
        assert all(mapping[identity] == identity for identity in identities)

        rates = self._app.timeline.reference_score.rates
        assert rates.identification_error <= self.rates.identification_error + TOLERANCE
        assert rates.diarization_error <= self.rates.diarization_error + TOLERANCE
        self.rates = rates

    def _get_turns(self):
        return self._app.get_offline_turns()


def measure_s(turns):
    return sum(turn.end_s - turn.start_s for turn in turns)


def test_developer_gets_named_subtitles_and_no_correction_raises_error(shared, app, tmp_path):
    reference_path = shared / MEETING / "reference.rttm"
    reference_turns = read_reference(reference_path).turns
    window = app.open_zoomed_out(shared / MEETING / "audio.opus")
    app.drop(window, reference_path)
    app.wait_until(lambda: app.timeline.reference_score.rates)
    developer = Developer(app, reference_turns)
    initial_rates = developer.rates

    # Each guest gets a name, or is merged with the speaker who already has it.
    names = []
    merge_count = 0
    while guest_turns := developer.list_guest_turns():
        turns_before = app.get_offline_turns()
        name = developer.listen_to(guest_turns)
        if name in names:
            window.side_tabs.setCurrentWidget(window.speaker_list)
            app.drag_row(f"Guest {guest_turns[0].guest}", name)
            merge_count += 1
        else:
            developer.select_turn(guest_turns[0])
            app.press("F2")
            assert app.timeline.highlighted_ranges == [(t.start_s, t.end_s) for t in guest_turns]
            app.type_line(name)
            names.append(name)
        developer.check_correction(turns_before, guest_turns)
    assert set(names) == {turn.speaker for turn in reference_turns} == set(app.get_take_counts())
    assert merge_count

    app.select_item(window.limits.speaker_count, "4")
    developer.check_correction(app.get_offline_turns(), [])

    # Each turn that is mostly somebody else's gets that speaker's number key.
    keys = {row.name: str(row.number_key) for row in app.snapshot.speakers}
    corrected_count = 0
    for turn in app.get_offline_turns():
        shares = DiarizationScorer(reference_turns, [turn]).measure_shared_time()
        shared_s = {speaker.speaker: seconds for (speaker, _), seconds in shares}
        name = max(shared_s, key=shared_s.get, default=turn.speaker)
        turns_before = app.get_offline_turns()
        is_alone = not any(
            other != turn and other.start_s < turn.end_s and turn.start_s < other.end_s
            for other in turns_before
        )
        if is_alone and shared_s.get(name, 0) > shared_s.get(turn.speaker, 0):
            developer.select_turn(turn)
            app.press(keys[name])
            developer.check_correction(turns_before, [turn])
            corrected_count += 1
    assert corrected_count

    subtitle_path = tmp_path / "meeting.srt"
    app.export("Subtitles as SRT…", subtitle_path)
    rates = DiarizationScorer(reference_turns, read_subtitles(subtitle_path)).compute_rates()
    assert abs(rates.identification_error - developer.rates.identification_error) < 1e-3
    assert rates.identification_error < initial_rates.diarization_error - 0.05
    assert rates.confusion < 0.04
