"""The loop and its rules, with scripted moves towards a target that is three steps away."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.toy import ToyEpisode, ToyWorld

from robotrial import InputError, RunConfig
from robotrial.core.actor import Actor, Chunk
from robotrial.core.rules import Rules
from robotrial.core.trial import Job
from robotrial.rollout.loop import Loop

MOVES = {"+": (1, 1), "-": (-1, -1), ".": (0, 0), "x": (1, 0), "!": (np.nan, 0)}


class Scripted(Actor):
    def __init__(self, scripts, chunk, success_steps):
        self._scripts, self._chunk, self.success_steps = scripts, chunk, success_steps

    def act(self, world, turn):
        scripts = [self._scripts[trial][step:] for trial, step in zip(turn.trial_ids, turn.steps, strict=True)]
        moves = [[MOVES[move] for move in script.ljust(self._chunk, ".")[: self._chunk]] for script in scripts]
        return Chunk(np.array(moves, dtype=float).swapaxes(0, 1))


def episode(index=0, expert_seconds=0.4):
    return ToyEpisode(index=index, target=(0.3, 0.3), expert_seconds=expert_seconds)


def play(scripts, slots=1, chunk=4, success_steps=1, **options):
    config = RunConfig(episode_length_s=1.2, **options)
    loop = Loop(ToyWorld(slots, lambda _: None), Scripted(scripts, chunk, success_steps), config, 10)
    waiting, ended, free = [Job(index, episode(index), 0) for index in range(len(scripts))], [], slots
    while len(ended) < len(scripts):
        loop.add(waiting[:free])
        waiting = waiting[free:]
        ended += (trials := loop.play_round())
        free = len(trials)
    return [trial.record for trial in sorted(ended, key=lambda trial: trial.id)]


@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        ("++++", {}, {"success": True, "episode_len": 3, "first_success_step": 3, "timed_out": False}),
        ("", {}, {"success": False, "episode_len": 12, "timed_out": True, "policy_steps": 3, "partial_progress": 0}),
        ("+++", {"min_goal_steps": 4}, {"success": True, "episode_len": 6, "first_success_step": 6}),
        ("+++-+-+", {"min_goal_steps": 3}, {"success": True, "episode_len": 7}),
        ("........+++", {"min_goal_steps": 3}, {"success": False, "success_once": False, "timed_out": True}),
        ("xxx", {}, {"success": False, "partial_progress": 0.5, "stages": {"moved": True, "near": False}}),
        ("+++", {"episode_end": "horizon"}, {"success": True, "episode_len": 12, "return": 10, "timed_out": False}),
        ("++++", {"episode_end": "horizon"}, {"success": False, "success_once": True}),
        ("++++-", {"success_steps": 2}, {"success": True, "episode_len": 6, "first_success_step": 3}),
        ("---++++++", {}, {"success": False, "collision": True, "episode_len": 3, "timed_out": False}),
        (
            "---++++++",
            {"collision": "penalize"},
            {"success": False, "collision_count": 1, "success_at_end_ignore_collision": True, "episode_len": 9},
        ),
        ("---++++++", {"collision": "off"}, {"success": True, "collision": "absent"}),
        ("....+++", {"expert_timeout_scale": 1.5}, {"success": False, "episode_len": 6, "timed_out": True}),
        ("...+++", {"expert_timeout_scale": 1.5}, {"success": True, "episode_len": 6, "timed_out": False}),
        ("+!", {}, {"status": "scored", "success": False, "timed_out": False, "episode_len": 1}),
        ("!", {}, {"status": "scored", "success": False, "episode_len": 0, "partial_progress": 0}),
        ("+++!", {"episode_end": "horizon"}, {"success": False, "success_once": True, "episode_len": 3}),
        ("+++!", {}, {"status": "scored", "success": True}),
    ],
)
def test_how_a_trial_ends(script, options, expected):
    (record,) = play([script], **options)
    assert {key: record.get(key, "absent") for key in expected} == expected


@given(st.lists(st.text("+++-.x!", max_size=12), min_size=1, max_size=8), st.integers(2, 5), st.integers(1, 5))
def test_a_record_is_the_same_in_any_company(scripts, slots, chunk):
    for alone, together in zip(play(scripts, 1, chunk), play(scripts, slots, chunk), strict=True):
        place = {"sim_env_idx": 0, "episode_idx_for_sim_env": 0}
        assert alone | place == together | place


@given(st.integers(1, 5000), st.sampled_from([10, 20, 25, 30]))
def test_a_whole_number_of_steps_is_not_rounded_up(steps, hz):
    assert Rules(hz, steps / hz).step_limit(episode()) == steps


def test_the_experts_time_needs_a_demonstration():
    with pytest.raises(InputError, match="needs demonstrations"):
        Rules(10, 30, expert_timeout_scale=2).step_limit(episode(expert_seconds=None))


def test_many_trials_that_end_together_are_scored_as_if_alone_while_their_slots_are_refilled():
    kinds = ["+++", "xxx", "+!", "....+++"]
    alone = play(kinds)
    for number, record in enumerate(play(kinds * 200, slots=300)):
        expected = alone[number % len(kinds)]
        assert record["episode_index"] == number
        assert (record.score, record.trajectory_sha256) == (expected.score, expected.trajectory_sha256)


def test_trials_that_wait_for_their_records_are_lost_with_the_others():
    loop = Loop(ToyWorld(300, lambda _: None), Scripted(["+++"] * 300, 4, 1), RunConfig(episode_length_s=1.2), 10)
    jobs = [Job(index, episode(index), 0) for index in range(300)]
    loop.add(jobs)
    returned = [trial.id for trial in loop.play_round()]
    lost = loop.clear()
    assert lost
    assert sorted([*returned, *lost]) == list(range(300))

    loop.add(jobs[:1])
    assert [trial.id for trial in loop.play_round()] == [0]
