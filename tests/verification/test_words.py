"""Speaker verification, on development speakers. docs/accuracy.md has the error rates."""

import json
import subprocess
import time
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.audio import create_noise, create_silence, read_enrollment, read_turn, write_audio
from support.commands import build_command, run_for_error, run_for_json, run_vqlive, start_process
from vqlive import AudioError, Database, SettingsError, SpeakerError, Tuning, WordsError
from vqlive.evaluation.word_trials import create_verifier
from vqlive.units import RATE_HZ, UPDATE_S, UPDATE_SAMPLES
from vqlive.verification.challenge import PROMPT_TIMEOUT_S, draw_prompt
from vqlive.verification.matching import compute_word_costs, find_best_path

PROMPT = "48213"
OTHER_DIGITS = "59670"
PHRASE_DIGITS = [3, 8, 1, 5]


@pytest.fixture
def target(digit_speakers):
    """The speaker whom `digit_database` enrolls as Ann."""
    return digit_speakers[0]


@pytest.fixture
def nontarget(digit_speakers):
    return digit_speakers[1]


def splice_answer(speaker, digits):
    return speaker.splice_digits([int(digit) for digit in digits], np.random.default_rng(1))


def create_noise_floor(duration_s):
    return create_noise(duration_s, 1e-4)


def create_challenge(database):
    """Return a challenge for Ann whose prompt is `PROMPT`."""
    challenge = database.challenge("Ann")
    challenge.prompt = PROMPT
    return challenge


def advance_challenge_clock(monkeypatch, offset_s):
    now_s = time.monotonic() + offset_s
    clock = SimpleNamespace(monotonic=lambda: now_s)
    monkeypatch.setattr("vqlive.verification.challenge.time", clock)


def write_recordings(directory, prefix, recordings):
    return [
        write_audio(directory / f"{prefix}{index}.wav", samples)
        for index, samples in enumerate(recordings)
    ]


# Alignment


@given(st.integers(0, 2**32 - 1))
def test_find_best_path_matches_exhaustive_search(seed):
    frame_count = 4
    state_count = 5
    step_penalties = (0.1, 0, 0.15, 0.7)
    rng = np.random.default_rng(seed)
    distances = rng.random((frame_count, state_count), np.float32)
    pause_costs = rng.random(frame_count, np.float32)

    def compute_path_cost(steps):
        total_cost = 0
        state = -1
        for frame, step in enumerate(steps):
            state += step
            if state >= state_count:
                return np.inf
            cost = distances[frame, state] + step_penalties[step] if state >= 0 else np.inf
            total_cost += min(cost, pause_costs[frame]) if step == 0 else cost
        return total_cost if state == state_count - 1 else np.inf

    all_step_sequences = product(range(len(step_penalties)), repeat=frame_count)
    min_cost = min(map(compute_path_cost, all_step_sequences))
    path = find_best_path(distances, pause_costs)
    assert path.costs.sum() == pytest.approx(min_cost, abs=1e-5)
    assert compute_path_cost(np.diff(path.states, prepend=-1)) == pytest.approx(min_cost, abs=1e-5)

    word_ids = np.repeat([0, 1], state_count)
    word_costs = compute_word_costs(np.tile(distances, 2), pause_costs, word_ids)
    assert word_costs == pytest.approx([min_cost] * 2, abs=1e-5)


def test_alignment_detects_deletion_at_any_position(target):
    verifier = create_verifier("Ann", target.rounds[:3], "digits")
    assert verifier.align_answer(splice_answer(target, PROMPT), PROMPT).has_all_words
    for digits in ("8213", "4813", "4821"):
        assert not verifier.align_answer(splice_answer(target, digits), PROMPT).has_all_words


# Text-independent verification


def test_verify_is_independent_of_other_enrolled_speakers(database):
    expected_score = database.verify("Cori", read_turn("Cori", 1)).result.scores["Cori"]
    database.enroll("Corinne", read_enrollment("Cori")[RATE_HZ:], force=True)
    database.remove("John")
    verdict = database.verify("Cori", read_turn("Cori", 1))
    assert database.identify(read_turn("Cori", 1)).speaker is None
    assert verdict.accepted
    assert verdict.result.scores["Cori"] == pytest.approx(expected_score, rel=1e-4)
    assert database.verify("Cori", read_turn("Linda")).failed == ("voice",)
    paper_database = Database(preset="paper-mfcc", tuning=Tuning(threshold=3.2))
    assert paper_database.verify("Cori", read_turn("Cori")).accepted
    assert paper_database.verify("Corinne", read_turn("Cori")).accepted


def test_verdict_truth_value_is_accepted(database):
    assert database.verify("Cori", read_turn("Cori", 1))
    assert not database.verify("Cori", read_turn("Linda"))


def test_verify_reports_insufficient_speech(database, tmp_path):
    samples = read_turn("John", 1)[8000:11200]
    verdict = database.verify("John", samples)
    assert not verdict
    assert verdict.reason.startswith("too little speech")
    path = write_audio(tmp_path / "clip.wav", samples)
    assert "too little speech" in run_vqlive("verify", "John", path, status=1).stdout


# Text-dependent verification


def test_verify_prompt_requires_matching_words_and_voice(digit_database, target, nontarget):
    def verify_answer(samples, prompt=PROMPT):
        return digit_database.verify("Ann", samples, prompt=prompt)

    assert verify_answer(splice_answer(target, PROMPT), prompt="4 8 2 1 3").accepted
    for digits in (OTHER_DIGITS, "48613", "48123", "4821", "0123456789"):
        assert verify_answer(splice_answer(target, digits)).failed == ("words",)
    assert "voice" in verify_answer(splice_answer(nontarget, PROMPT)).failed
    assert not verify_answer(target.rounds[4], prompt="13579").accepted
    for samples in (create_silence(3), create_noise(3), create_silence(0.01), read_turn("Linda")):
        assert not verify_answer(samples).accepted


def test_verify_prompt_scores_entire_recording(digit_database, target):
    answer = splice_answer(target, PROMPT)
    pause = create_noise_floor(31)
    assert digit_database.verify("Ann", np.r_[answer, pause], prompt=PROMPT)
    assert digit_database.verify("Ann", np.r_[pause, answer], prompt=PROMPT)
    for extra_digits in (OTHER_DIGITS * 4, "596"):
        samples = np.r_[answer, pause, splice_answer(target, extra_digits)]
        assert "words" in digit_database.verify("Ann", samples, prompt=PROMPT).failed
    with pytest.raises(AudioError, match="over 2 minutes"):
        digit_database.verify("Ann", np.r_[answer, create_silence(120)], prompt=PROMPT)


def test_verify_prompt_reports_insufficient_speech(digit_database):
    verdict = digit_database.verify("Ann", read_turn("John", 1)[8000:11200], prompt=PROMPT)
    assert verdict.reason.startswith("too little speech")


def test_commands_enroll_and_verify_digits_and_phrase(target, tmp_path):
    rng = np.random.default_rng(0)
    round_paths = write_recordings(tmp_path, "round", target.rounds[:3])
    phrase_repetitions = [target.splice_digits(PHRASE_DIGITS, rng, [index]) for index in range(3)]
    phrase_paths = write_recordings(tmp_path, "phrase", phrase_repetitions)
    correct_path = write_audio(tmp_path / "correct.wav", splice_answer(target, PHRASE_DIGITS))
    incorrect_path = write_audio(tmp_path / "incorrect.wav", splice_answer(target, "2706"))

    run_vqlive("enroll", "Ann", "--digits", *round_paths)
    assert "--phrase" in run_for_error("verify", "Ann", correct_path, "--phrase")
    record = run_for_json("enroll", "Ann", "--phrase", *phrase_paths)[0]
    assert record["words"] == ["digits", "phrase"]
    for options in (("--phrase",), ("--prompt", "3815")):
        assert run_for_json("verify", "Ann", correct_path, *options)[0]["accepted"]
        output = run_vqlive("verify", "Ann", incorrect_path, *options, status=1).stdout
        assert "(the words " in output
    assert "--replace" in run_for_error("enroll", "Ann", "--digits", *round_paths)
    assert run_for_json("enroll", "Ann", "--digits", *round_paths, "--replace")[0]["takes"] == 6
    assert "digits" in run_for_error("verify", "Ann", correct_path, "--prompt", "four")
    assert "give three" in run_for_error("enroll", "Al", "--digits", round_paths[0])


# Enrollment of words


@pytest.mark.parametrize("replacement_digits", [[], [2]], ids=["deletion", "substitution"])
def test_enroll_words_reports_outlier_and_stores_nothing(target, replacement_digits):
    repetitions = target.rounds[:3]
    digit_segments = repetitions[1].reshape(10, -1)
    repetitions[1] = digit_segments[[*range(7), *replacement_digits, 8, 9]].ravel()
    with pytest.raises(WordsError, match="digits 2: the digit 7 is missing") as exception_info:
        Database().enroll_words("Ann", "digits", *repetitions)
    assert exception_info.value.doubts == [(1, 7)]
    assert not Database().path.exists()


def test_enroll_words_rejects_different_speaker(database, digit_speakers):
    with pytest.raises(SpeakerError, match='not the voice of "John"'):
        database.enroll_words("John", "digits", *digit_speakers[0].rounds[:3])


def test_enrolled_words_are_exported_and_removed_with_speaker(digit_database, target, tmp_path):
    digit_database.export_speakers(tmp_path / "export")
    other_database = Database(tmp_path / "other.db")
    other_database.import_speakers(tmp_path / "export")
    assert other_database.verify("Ann", splice_answer(target, "90517"), prompt="90517").accepted
    other_database.remove("Ann")
    assert b"digits" not in other_database.path.read_bytes()


# Challenges


def test_draw_prompt_is_random():
    assert len({draw_prompt() for _ in range(50)}) > 45


def test_challenge_rejects_second_answer_after_acceptance(digit_database, target):
    challenge = create_challenge(digit_database)
    answer = splice_answer(target, PROMPT)
    assert challenge.answer(answer).accepted
    with pytest.raises(SettingsError, match="only once"):
        challenge.answer(answer)


def test_challenge_rejects_second_answer_after_rejection(digit_database, target):
    challenge = create_challenge(digit_database)
    assert not challenge.answer(splice_answer(target, OTHER_DIGITS))
    with pytest.raises(SettingsError, match="only once"):
        challenge.answer(splice_answer(target, PROMPT))


def test_challenge_rejects_answer_after_timeout(digit_database, target, monkeypatch):
    challenge = create_challenge(digit_database)
    advance_challenge_clock(monkeypatch, PROMPT_TIMEOUT_S)
    assert challenge.answer(splice_answer(target, PROMPT)).failed == ("time",)
    assert challenge.verdict.accepted is False


@pytest.mark.parametrize("expiration", ["before_audio", "after_audio", "during_infinite_stream"])
def test_challenge_rejects_iterator_that_ends_after_timeout(
    digit_database, target, monkeypatch, expiration
):
    answer = splice_answer(target, PROMPT)

    def generate_blocks():
        if expiration != "before_audio":
            yield answer
        advance_challenge_clock(monkeypatch, PROMPT_TIMEOUT_S + 5)
        if expiration == "before_audio":
            yield answer
        while expiration == "during_infinite_stream":
            yield create_silence(0.1)

    assert create_challenge(digit_database).answer(generate_blocks()).failed == ("time",)


def test_challenge_push_counts_digits_and_ends_after_last(digit_database, target):
    challenge = create_challenge(digit_database)
    answer = np.r_[create_noise_floor(3), splice_answer(target, PROMPT)]
    samples = np.r_[answer, create_noise_floor(3)][: 8 * RATE_HZ]
    word_counts = []
    for block in samples.reshape(-1, UPDATE_SAMPLES):
        verdict = challenge.push(block)
        word_counts.append(challenge.heard)
        if verdict is not None:
            break
    assert verdict.accepted
    assert set(word_counts) == set(range(len(PROMPT) + 1))
    assert len(word_counts) * UPDATE_S <= len(answer) / RATE_HZ + 0.3


def test_challenge_listen_returns_rejection(digit_database, nontarget, mic):
    challenge = create_challenge(digit_database)
    answer = splice_answer(nontarget, PROMPT)
    mic.play(np.r_[create_noise_floor(1.5), answer, create_noise_floor(4)])
    assert "voice" in challenge.listen().failed


def test_verify_command_prints_prompt_and_accepts_live_answer(digit_database, target, mic):
    command = build_command("verify", "Ann", "--json")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with start_process(command, **options) as process:
        digits = process.stderr.readline().removeprefix("Say: ").split()
        mic.play(np.r_[create_noise_floor(2), splice_answer(target, digits), create_noise_floor(4)])
        output, _ = process.communicate(timeout=60)
    assert json.loads(output)["prompt"] == "".join(digits)
    assert process.returncode == 0
