"""Splicing and chunk-level scoring, on conversations that are small enough to score by hand."""

import numpy as np

from vqlive import Turn
from vqlive.evaluation.conversation_scoring import (
    compute_room_metrics,
    compute_turn_taking_metrics,
    score_room_conversation,
    score_turn_taking,
)
from vqlive.evaluation.conversation_simulation import (
    ReferenceTurn,
    SimulatedConversation,
    TurnAudio,
    splice_turns,
)
from vqlive.units import NO_SAMPLES, to_samples


def create_turn_audio(speaker, duration_s, pause_s=0.0, is_scored=None):
    speech = np.ones(to_samples(duration_s), np.float32)
    return TurnAudio(speaker, speech, np.zeros(to_samples(pause_s), np.float32), is_scored)


def test_splice_turns_scores_chunks_that_end_in_speech():
    conversation = splice_turns(
        [
            create_turn_audio("Ann", 0.3, pause_s=0.1, is_scored=[True, False, True]),
            create_turn_audio("Bob", 0.25),
            create_turn_audio("Ann", 0.2),
        ]
    )
    assert len(conversation.samples) == to_samples(0.85)
    assert conversation.turns == [
        ReferenceTurn("Ann", 0, [0, 2]),
        ReferenceTurn("Bob", to_samples(0.4), [4, 5]),
        ReferenceTurn("Ann", to_samples(0.65), [6, 7]),
    ]


def test_room_metrics_exclude_onsets_and_match_each_guest_to_one_speaker():
    spliced = splice_turns(create_turn_audio(name, 2.0) for name in ("Ann", "Cy", "Di"))
    enrollments = {"Ann": NO_SAMPLES, "Bob": NO_SAMPLES}
    conversation = SimulatedConversation(spliced.samples, spliced.turns, enrollments)
    online_names = ["Bob"] * 11 + ["Ann"] * 24 + [None] * 25
    offline_turns = [Turn(0.0, 2.4, "Ann"), Turn(2.4, 6.0, None, guest=1)]
    counts = score_room_conversation(conversation, online_names, offline_turns)
    assert compute_room_metrics([counts]) == {
        "named_rightly": 45.0,
        "named_wrongly": 10.0,
        "strangers_named": 25.0,
        "file_error": 33.3,
        "strangers_named_in_file": 10.0,
    }


def test_turn_taking_metrics_measure_delay_and_dropped_names():
    conversation = splice_turns(create_turn_audio(name, 2.0) for name in ("Ann", "Bob"))
    online_names = [None] * 2 + ["Ann"] * 22 + ["Bob"] * 13 + ["Ann", None, None]
    scores = score_turn_taking(conversation.turns, online_names)
    assert compute_turn_taking_metrics([scores]) == {
        "turns": 2,
        "median_switch_s": 0.4,
        "right_name": 70.0,
        "wrong_name": 10.0,
        "drops_per_turn": 1.0,
    }


def test_turn_taking_metrics_accept_empty_conversation():
    scores = score_turn_taking(splice_turns([]).turns, [])
    assert compute_turn_taking_metrics([scores]) == {"turns": 0}
