"""check-policy finds one planted fault of each kind, blames nothing else for it, and passes sound policies."""

import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import flawed_policies as flawed
from support.commands import ROBOTRIAL, call
from support.flawed_policies import POSE, STUDIO, Sound, bent
from support.policy_servers import Echo, stock_server
from support.toy import TOY

import robotrial
from robotrial import BaseObsTransform, InputError, PolicyServer
from robotrial.workflows.check_policy.inputs import save_pictures

OPTIONS = {"task": STUDIO, "num_episodes": 20, "episode_length_s": 1.6, "num_workers": 1, "num_envs": 7}
FLAGS = f"--task {STUDIO} --num-episodes 20 --episode-length-s 1.6"
NO_LIMIT_S = 10_000


def check(policy, **options):
    return robotrial.check_policy(policy=policy, budget_s=NO_LIMIT_S, **OPTIONS | options)


def answering(actions):
    """A policy that gives each row these actions."""
    return Echo(infer=lambda obs: {"actions": np.tile(actions, (len(obs["__seed__"]), 1))})


class BlindOnOneSide(Sound):
    def see(self, obs):
        return super().see(obs)[:, [0, 0]]


class Deaf(Sound):
    def speed(self, obs):
        return np.full(len(obs["prompt"]), 0.5)


class NoisyAndLeaking(flawed.Unseeded):
    def bend(self, obs, actions):
        return actions + actions.mean(axis=0)


class OldFrames(flawed.Unseeded):
    """It mixes in the observation of its last call, whatever trial that was for."""

    last = 0

    def see(self, obs):
        present = super().see(obs)
        mixed = present + self.last
        self.last = present[-1] / 2
        return mixed


class SmallFloats(BaseObsTransform):
    def transform(self, obs):
        top = obs["images"]["top"]["rgb"]
        return {"../pixels": top.transpose(0, 3, 1, 2) / 127.5 - 1}


class AddsState(BaseObsTransform):
    def transform(self, obs):
        self.offsets = obs["offset"].copy()
        return obs

    def unpack_reply(self, reply):
        return {"actions": reply["actions"] + self.offsets / 10}


def out_of_memory(obs, actions):
    if len(actions) > 5:
        raise MemoryError("the card is full")
    return actions


@pytest.mark.parametrize("policy", [Sound, flawed.Remembering, flawed.BySlot])
@pytest.mark.parametrize("options", [{}, {"num_envs": 1}, {"pad_batches": 4}])
def test_a_sound_policy_has_no_fault_and_no_warning(policy, options):
    result = check(policy, **options)
    assert (result.faults, result.warnings, result.with_status("cut")) == ({}, {}, {})
    assert result.findings["seed"].text == "The noise follows the seed."


FAULTS = {
    "too many columns": (bent(lambda obs, actions: np.tile(actions, 2)), "shapes", r"Return (T, 3, 2)"),
    "an exception": (bent(lambda obs, actions: obs["missing"]), "shapes", "KeyError"),
    "late NaN": (bent(lambda obs, actions: np.where(obs["__step__"][:, None] > 8, np.nan, actions)), "ranges", "NaN"),
    "other units": (bent(lambda obs, actions: actions * 180), "ranges", "Check the units"),
    "always outside": (bent(lambda obs, actions: actions + 5), "ranges", "Check the units"),
    "batch first": (flawed.BatchMajor(4), "axes", "swapaxes(0, 1)"),
    "batch first, and square": (flawed.BatchMajor(3), "axes", "swapaxes(0, 1)"),
    "a queue": (flawed.SelectAction(), "memory", "lerobot:PATH"),
    "a queue that outlasts a trial of its batch": (flawed.SelectAction(noise=3), "shapes", "lerobot:PATH"),
    "an unbatched queue": (flawed.SelectAction(noise=0.02, batched=False), "memory", "lerobot:PATH"),
    "old frames under noise": (OldFrames(), "memory", "__reset__"),
    "a slot that is never cleared": (flawed.SlotNeverCleared(), "memory", "__reset__"),
    "a restart that is not cleared": (flawed.RestartNotCleared(), "memory", "starts again"),
    "memory by row": (flawed.ByRow(), "memory", "__trial_id__"),
    "unseeded noise": (flawed.Unseeded(), "seed", "obs['__seed__']"),
    "batch statistics": (bent(lambda obs, actions: actions - actions.mean(axis=0) / 2), "rows", "eval mode"),
    "a faint leak": (bent(lambda obs, actions: actions + 1e-4 * obs["offset"].mean(axis=0)), "rows", "other rows"),
    "one seed for all rows": (flawed.SeededByFirstRow(), "rows", "its place"),
    "scaled by the batch": (bent(lambda obs, actions: actions / len(actions)), "batch size", "more than rounding"),
    "too large a batch": (bent(out_of_memory), "latency", "Lower --num-envs"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found_by_its_check_alone(name):
    policy, check_name, mend = FAULTS[name]
    result = check(policy)
    assert list(result.faults) == [check_name]
    assert mend in result.faults[check_name]


@pytest.mark.parametrize(
    ("policy", "check_name", "words"),
    [
        (BlindOnOneSide(), "cameras", "do not depend on side."),
        (Deaf(), "prompt", "do not depend on the prompt"),
        (flawed.Rounding(), "batch size", "--pad-batches 7"),
        (flawed.Undeclared(), "memory", "stateful = True"),
        (bent(lambda obs, actions: actions * [40, 1]), "ranges", "being clipped"),
    ],
)
def test_a_doubt_is_only_a_warning(policy, check_name, words):
    result = check(policy)
    assert (result.faults, list(result.warnings)) == ({}, [check_name])
    assert words in result.warnings[check_name]


def test_padding_mends_the_bits_and_does_not_hide_swapped_axes():
    assert check(flawed.Rounding, pad_batches=7).warnings == {}
    assert "(B, T, D)" in " ".join(check(flawed.BatchMajor, pad_batches=4).faults.values())


def test_a_transform_that_adds_the_last_state_to_a_reply_is_no_fault():
    assert check(Sound, obs_transform=AddsState).faults == {}


def test_a_leak_between_rows_is_found_under_noise():
    assert list(check(NoisyAndLeaking()).faults) == ["seed", "rows"]


def test_one_queue_is_right_for_one_environment_if_it_is_reset():
    assert check(flawed.SelectAction(resets=True), num_envs=1).faults == {}
    assert list(check(flawed.SelectAction(resets=True, batched=False)).faults) == ["memory"]


@pytest.mark.parametrize(
    ("task", "actions", "options", "mend"),
    [
        ("Pixels", [0.3, -0.7], {}, "look normalised"),
        ("Pixels", [300.0, 70.0], {}, None),
        ("Arm", np.full(7, 0.01), {}, "If they are changes, set --control-mode"),
        ("Arm", POSE + 0.01, {}, None),
        ("Arm", POSE + 0.01, {"control_mode": "arm_relative_joint_no_gripper"}, "looks like a target"),
        ("Arm", np.full(7, 0.01), {"control_mode": "arm_relative_joint_no_gripper"}, None),
    ],
)
def test_actions_of_the_wrong_kind(task, actions, options, mend):
    finding = check(answering(actions), task=f"support.flawed_policies:{task}", **options).findings["ranges"]
    assert finding.status == ("fault" if mend else "passed")
    assert (mend or "") in finding.text


def test_tokens_in_place_of_continuous_actions_are_a_warning():
    assert "Return floats" in check(answering([1, 0]), task=TOY).warnings["shapes"]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("noise", [0.01, 3.0])
def test_a_foreign_servers_noise_is_a_warning_and_no_leak(batched, noise):
    rng = np.random.default_rng(0)

    def answer(obs):
        return {"actions": np.clip(obs["offset"] + rng.normal(0, noise, obs["offset"].shape), -1, 1)}

    with stock_server(answer) as url:
        result = check(url, task=TOY, batched=batched)
    assert (result.faults, list(result.warnings)) == ({}, ["seed"])


def test_the_pictures_are_saved_as_they_leave_the_transform():
    policy = Echo(infer=lambda obs: {"actions": obs["../pixels"][:, :2, 0, 0]})
    result = check(policy, obs_transform=SmallFloats, pictures_dir="seen")
    assert result.pictures == [Path("seen/_pixels.png")]
    target_x = np.random.default_rng([robotrial.RunConfig().seed, 0]).uniform(0.3, 1, 2)[0]
    assert Image.open(result.pictures[0]).getpixel((5, 5)) == (int(100 + 100 * target_x), 0, 0)
    assert "side" in result.warnings["cameras"]


def test_a_depth_picture_is_white_where_it_is_furthest():
    metres = np.tile(np.linspace(0, 3, 32), (1, 32, 1))
    (path,) = save_pictures({"__seed__": np.array([0]), "depth": metres}, Path())
    assert Image.open(path).getextrema() == (0, 255)


def test_a_slow_model_has_checks_cut_within_the_budget(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(Sound, "bend", lambda self, obs, actions: now.__setitem__(0, now[0] + 3) or actions)

    result = robotrial.check_policy(policy=Sound, **OPTIONS | {"num_episodes": 100_000})
    assert now[0] <= 50
    assert "memory" in result.with_status("cut")
    assert (result.findings["axes"].status, result.faults) == ("passed", {})
    assert " h," in result.warnings["latency"]


def test_the_command_prints_the_mend_and_leaves_the_runs_folder_alone():
    sound = call(f"check-policy {FLAGS} --policy support.flawed_policies:Sound --output-dir night")
    (folder,) = Path("runs").iterdir()
    assert (sound.status, Path("night").exists()) == (0, False)
    assert f"{folder}: images_top_rgb.png, images_side_rgb.png" in sound.out

    serve = f"{ROBOTRIAL} serve support.flawed_policies:BatchMajor --port {{port}}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(flawed.__file__).parents[1]))
        faulty = call(f'check-policy {FLAGS} --serve "{serve}"')
    assert faulty.status == 1
    assert "swapaxes" in faulty.out


def test_the_policys_notes_are_passed_on():
    with PolicyServer(Sound(), port=0, metadata={"notes": ["Trained on mirrors."]}) as server:
        assert "Trained on mirrors." in check(server.url).notes


@pytest.mark.parametrize("policy", ["zero", "random"])
def test_a_built_in_passes_and_leaves_no_folder(policy):
    result = check(policy)
    assert (result.faults, result.warnings, list(Path("runs").iterdir())) == ({}, {}, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget_s": 0}, "--budget-s"),
        ({"pictures_dir": "file/under"}, "--pictures-dir"),
        ({"policy": "oracl"}, "oracle"),
    ],
)
def test_bad_input_is_no_finding(options, message):
    Path("file").touch()
    with pytest.raises(InputError, match=message):
        robotrial.check_policy(**OPTIONS | {"policy": Sound} | options)
