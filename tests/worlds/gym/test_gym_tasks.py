import json
import subprocess

import av
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from support.commands import call, hashes, read_json
from support.environments import ROOT, python_of
from support.gym_runs import ENVS, SEEKER, planned, played, records, started

import robotrial
from robotrial import InputError, RobotrialError
from robotrial.core.world import InvalidAction, Sensors
from robotrial.worlds.gym.spaces import ActionCodec


def test_a_run_with_videos_equals_one_in_a_single_slot_and_keeps_its_protocol():
    ended = call(f"run --task {ENVS}:Reach-v0 --policy {SEEKER} --num-episodes 3 --num-workers 1 --output-dir out")
    assert ended.status == 0, ended.err
    assert list(hashes("out").values()) == [record["trajectory_sha256"] for record in records()]
    first = read_json("out/eval_episodes.json")[0]
    assert (first["success"], first["prompt"], first["step_dt_s"]) == (True, "reach the target", 0.05)
    assert first["stats/gap/final"] < 0.05 < first["stats/gap/max"]
    with av.open("out/videos/episode_000000_seed_0.mp4") as video:
        assert len(list(video.decode(video=0))) == first["episode_len"] + 1
    with pytest.raises(InputError, match="--task-args was"):
        robotrial.resume("out", task_args={"key": "done"})


def test_a_trial_depends_on_its_reset_seed_alone():
    def run(num_envs, **options):
        return [trial.record["trajectory_sha256"] for trial in played(planned(num_episodes=5, **options), num_envs)]

    before = np.random.get_state()[1].copy(), np.random.get_state()[2]
    assert run(1) == run(3)
    assert len({*run(2), *run(2, seed=1)}) == 10
    assert (before[0].tolist(), before[1]) == (np.random.get_state()[1].tolist(), np.random.get_state()[2])
    assert [record["reset_seed"] for record in records(seed=2)] == [20_000_000, 20_000_001, 20_000_002]


@pytest.mark.parametrize("task", ["Reach-v0", "SelfResetting-v0"])
def test_nothing_is_stepped_after_the_end_and_the_last_state_is_the_episodes_own(task):
    ours, plain = (played(planned(name, episode_end="horizon"))[0] for name in (task, "Reach-v0"))
    assert (ours.record["success"], ours.record["terminated"], ours.record["truncated"]) == (True, True, False)
    assert ours.record["episode_len"] < 30
    np.testing.assert_array_equal(ours.states, plain.states)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 30),
        ({"episode_length_s": 0.5}, 10),
        ({"episode_length_s": 2}, 40),
        ({"task_args": {"max_episode_steps": 7}}, 7),
    ],
)
def test_the_time_limit_is_the_environments_own_and_reward_is_no_success(options, steps):
    [record] = records(policy="zero", num_episodes=1, **options)
    assert (record["episode_len"], record["timed_out"], record["success"], record["return"]) == (steps, True, False, 0)


def test_evaluate_comes_before_info_with_flat_and_nested_stats():
    plan = planned("toy/Judged-v1", task_args={"value": False})
    record = played(plan)[0].record
    assert (record["success"], record["stats/near/final"], "stats/gap/final" in record) == (True, 1, False)
    assert record["stats/x/final"] > 0
    assert plan.protocol["world"] == {
        "name": "gymnasium",
        "version": 3,
        "id": "toy/Judged-v1",
        "arguments": {"value": False},
        "success": {"from": "evaluate", "key": "success"},
        "packages": {"gymnasium": gymnasium.__version__},
    }


def test_success_may_have_another_key_and_come_only_in_the_last_step():
    arguments = {"key": "is_success", "only_at_end": True}
    assert [record["success"] for record in records(task_args=arguments, success_key="is_success")] == [True] * 3


def test_an_exception_of_the_environment_is_an_error_of_its_trial():
    found = records(task_args={"breaks_at": 1})
    assert [record["success"] for record in found] == [True, None, True]
    assert "the solver blew up" in found[1]["error"]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("Reach-v0", {"task_args": {"key": "solved"}}, "no key 'success'; it has .*'solved'.*--success-key"),
        ("Reach-v0", {"task_args": {"value": 0.3}}, "must be true or false"),
        ("toy/Judged-v1", {"success_key": "done"}, r"evaluate\(\) has no key 'done'"),
        ("Raech-v0", {}, "Did you mean 'Reach-v0'"),
        ("Reach-v0", {"task_args": "speed=2"}, "is not JSON"),
        ("Reach-v0", {"task_args": "[1]"}, "Write a JSON object"),
        ("Reach-v0", {"task_args": "[" * 100_000}, "is not JSON"),
        ("Reach-v0", {"task_args": {"speed": 2}}, "cannot build Reach-v0 .*speed"),
        ("Reach-v0", {"physics": "gpu"}, "Leave out --physics"),
        ("Ragged-v0", {}, "observation.points is a Sequence"),
        ("Spoken-v0", {}, "action is a Text"),
        ("Nested-v0", {"obs_mode": "rgb"}, "no render mode"),
        ("Missing", {}, "Cannot load the task"),
    ],
)
def test_bad_input_names_its_cause(task, options, message):
    with pytest.raises(InputError, match=message):
        records(task, **options)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task cartpole-v1", "Did you mean 'CartPole-v1'"),
        ("--task absent:Reach-v0", "Cannot find the module"),
        ("--problem stack2 --success-key done", "is for a Gymnasium id"),
        ("--problem stack2 --stages my:stage", "--stages is for RoboCasa"),
        ("--task CartPole-v1 --repair-masses", "--repair-masses is for RoboCasa"),
        ("--task Lift --physics gpu", "Leave out --physics gpu"),
    ],
)
def test_the_command_refuses_with_status_2(flags, message):
    ended = call(f"run {flags} --policy zero")
    assert (ended.status, message in ended.err) == (2, True), ended.err


def test_ids_without_a_version_and_notes_on_what_an_environment_leaves_open():
    assert planned("Reach").protocol == planned("Reach-v0").protocol
    assert planned().notes == []
    assert "states no limit" in planned("Unversioned").notes[0]
    notes = " ".join(planned("Same-v0").notes)
    assert "no control rate" in notes
    assert "start with the same observation" in notes


@pytest.mark.parametrize(
    ("arguments", "repeats", "noted"),
    [({}, True, False), ({"unseeded": True}, False, True), ({"breaks_at": 0}, False, False)],
)
def test_an_environment_is_trusted_to_repeat_only_if_it_is_seen_to(arguments, repeats, noted):
    plan = planned(task_args=arguments)
    assert plan.task.repeats == repeats
    assert ("does not repeat" in " ".join(plan.notes)) == noted


def test_frames_are_rendered_only_on_request():
    assert set(started(planned()).observe(np.arange(2), Sensors())) == {"observation", "prompt"}
    seen = started(planned(obs_mode="rgb")).observe(np.arange(2), Sensors(image_size=(24, 16)))
    assert seen["images"]["render"]["rgb"].shape == (2, 16, 24, 3)


def test_a_policy_that_asks_for_images_gets_them_or_a_note():
    demand = Sensors(cameras_demanded=True)
    late = started(planned())
    early = started(planned(obs_mode="rgb"))
    for world in (late, early):
        world.step(np.arange(2), np.ones((2, 2)))
    np.testing.assert_equal(late.observe(np.arange(2), demand), early.observe(np.arange(2), demand))

    blind = started(planned("Nested-v0"))
    assert "images" not in blind.observe(np.arange(2), demand)
    assert "has no render mode" in blind.report(0)["notes"][0]


def test_nested_spaces_and_a_choice_that_does_not_exist():
    world = started(planned("Nested-v0"))
    seen = world.observe(np.arange(2), Sensors())
    assert (seen["observation"]["pixels"].shape, seen["observation"]["mode"].shape) == ((2, 8, 8, 3), (2,))
    assert seen["prompt"] == seen["observation"]["instruction"]
    assert world.record().shape == (2, 4)
    faults = world.step(np.arange(2), np.array([[2.9, 0, 0], [4, 0, 0]]))
    assert faults == {1: "Column 0 of the action is 4, outside 1 to 3."}
    assert isinstance(faults[1], InvalidAction)
    assert world.evaluate().success[0]


def test_no_video_is_drawn_of_a_trial_that_does_not_repeat():
    plan = planned(task_args=json.dumps({"unseeded": True}), num_episodes=1)
    [trial] = played(plan)
    with pytest.raises(RobotrialError, match="does not repeat from step 0"):
        list(plan.task.draw_trial(plan.source.load(0), trial.states, trial.actions))


_LEAVES = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiDiscrete, st.lists(st.integers(1, 4), min_size=1, max_size=3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.builds(
        spaces.Box, st.sampled_from([-np.inf, -2.0, 3.0]), st.sampled_from([4.0, np.inf]), st.sampled_from([(), (2, 3)])
    ),
    st.just(spaces.Box(2, 9, (2,), np.int32)),
)


def _nested(parts):
    tuples = st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
    return tuples | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(spaces.Dict)


@given(st.recursive(_LEAVES, _nested, max_leaves=4), st.integers(0, 99))
def test_the_actions_of_zero_and_random_lie_in_any_space(space, seed):
    codec = ActionCodec(space)
    assert codec.decode(np.random.default_rng(seed).uniform(codec.action_space.low, codec.action_space.high)) in space
    assert codec.decode(codec.still) in space


def test_meta_worlds_expert_over_a_websocket_equals_a_plain_loop():
    command = [python_of("metaworld"), "-m", "examples.metaworld.check", "--tasks", "reach-v3", "--num-episodes", "3"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert ended.stdout.splitlines()[-1].split()[:6] == ["reach-v3", "3", "3", "3", "3", "3"]
