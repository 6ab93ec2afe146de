"""Live updates as JSON lines."""

from itertools import groupby
from operator import itemgetter

from support.audio import CONVERSATION
from support.commands import run_for_json


def test_changes_option_keeps_first_update_of_each_state_and_voice(database):
    all_updates = run_for_json("track", CONVERSATION)
    runs = groupby(all_updates, key=itemgetter("state", "voice"))
    assert run_for_json("track", CONVERSATION, "--changes") == [next(run) for _, run in runs]
    assert max(update["sureness"] for update in all_updates) > 0.5
