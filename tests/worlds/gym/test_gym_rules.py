"""An environment's own rules hold: its success check, its action space, its reward, its limit and its rate."""

import os
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call, read_json
from support.environments import ROOT, python_of
from support.gym_runs import played

import robotrial
from robotrial import InputError, RunConfig
from robotrial.results.causes import failure_cause
from robotrial.results.store import open_store
from robotrial.runner.plan import make_plan

RAIL = "support.rail"
QUICK = "--num-episodes 4 --num-workers 1 --videos none --no-save-lerobot"


def planned(task="Rail-v0", policy="Driver", **options):
    policy = policy if policy == "zero" else f"{RAIL}:{policy}"
    return make_plan(RunConfig(task=f"{RAIL}:{task}", policy=policy, **{"num_episodes": 4} | options))


def column(key, plan):
    return [trial.record[key] for trial in played(plan, num_envs=3)]


@pytest.mark.parametrize("called_by_step", [True, False])
@pytest.mark.parametrize(("needed", "first_success"), [(6, 6), (7, None)])
def test_evaluate_runs_once_a_step(called_by_step, needed, first_success):
    plan = planned("Held-v0", "zero", task_args={"needed": needed, "called_by_step": called_by_step})
    assert column("first_success_step", plan) == [first_success] * 4
    assert column("stats/held/max", plan) == [6] * 4


def test_an_action_that_the_environment_rejects_is_a_failure():
    plan = planned(policy="Reckless", task_args={"strict": True})
    assert column("success", plan) == [True, False, False, False]
    assert "the motor cannot do that" in column("invalid_action", plan)[1]


def test_an_action_outside_the_space_is_passed_on_to_an_environment_that_takes_it():
    assert column("success", planned(policy="Reckless")) == [True] * 4


def test_an_action_that_overflows_the_spaces_type_is_a_failure():
    assert all("Column 0 of the action is -1e+300" in text for text in column("invalid_action", planned(policy="Huge")))


@pytest.mark.parametrize("policy", ["Driver", "Reckless"])
def test_a_crash_stays_an_error_even_under_an_action_outside_the_space(policy):
    plan = planned(policy=policy, task_args={"breaks_in_step": 2})
    assert column("success", plan) == [True, None, None, None]
    assert "the solver blew up" in column("error", plan)[3]


@pytest.mark.parametrize("policy", ["zero", "Driver"])
@pytest.mark.parametrize(("task", "tells_start"), [("Rail-v0", True), ("Puck-v0", False)])
def test_episodes_that_the_start_decides_are_named(task, tells_start, policy):
    plan = planned(task, policy, task_args={"starts": {"1": 0, "2": 99}, "tells_start": tells_start})
    assert column("outcome_at_start", plan) == [None, True, False, None]


def test_the_summary_names_them_too_and_a_comparison_says_it_once():
    task_args = {"starts": {"1": 0, "2": 99}, "tells_start": True}
    options = {"task": f"{RAIL}:Rail-v0", "task_args": task_args, "num_episodes": 4}
    for name in ("a", "b"):
        robotrial.run(policy="zero", output_dir=name, num_workers=1, videos="none", save_lerobot=False, **options)
    summary = read_json("a/summary.json")
    assert (summary["solved_at_start"], summary["lost_at_start"]) == ([1], [2])

    warnings = robotrial.compare(["a", "b"]).warnings
    solved, lost = (note for note in summary["notes"] if "from the start" in note)
    assert "holds from the start in 1 of the episodes (1)" in solved
    assert "could have succeeded in 1 of the episodes (2)" in lost
    assert [text for text in warnings if "from the start" in text] == [f"a and b: {solved}", f"a and b: {lost}"]


def test_a_first_step_that_the_policy_decides_is_not_put_down_to_the_start():
    assert column("episode_len", planned())[0] == 1
    assert column("outcome_at_start", planned()) == [None] * 4


@pytest.mark.parametrize(("end", "lengths"), [("goal", [1, 2, 3, 4]), ("horizon", [8] * 4)])
def test_the_reward_is_summed_over_the_steps_that_were_played(end, lengths):
    plan = planned(episode_end=end)
    assert column("episode_len", plan) == lengths
    assert column("env_return", plan) == [0, -1, -3, -6]
    assert column("env_max_reward", planned(policy="zero", episode_end=end)) == [-1, -2, -3, -4]


@pytest.mark.parametrize(
    ("attributes", "steps", "step_dt_s"),
    [
        ({"control_freq": 20, "dt": 0.002, "max_episode_steps": 7}, 7, 0.05),
        ({"control_timestep": 0.015, "max_path_length": 400}, 400, 0.015),
        ({"step_dt": 0.25, "max_episode_length": 9}, 9, 0.25),
        ({"dt": 900, "max_steps": 11}, 11, 900),
    ],
)
def test_the_limit_and_the_rate_are_the_environments_own(attributes, steps, step_dt_s):
    [trial] = played(planned("Endless-v0", "zero", num_episodes=1, task_args={"attributes": attributes}))
    assert trial.record["episode_len"] == steps
    assert trial.record["step_dt_s"] == pytest.approx(step_dt_s, rel=1e-3)


def test_a_return_that_is_not_finite_is_left_out_of_the_mean_under_a_note():
    options = {"num_episodes": 3, "num_workers": 1, "task_args": '{"starts": {"1": 1e999}}'}
    result = robotrial.run(task=f"{RAIL}:Rail-v0", policy=f"{RAIL}:Driver", **options)
    assert (result.success.n, result.env_return.n, result.env_return.mean) == (3, 2, -1.5)
    assert "leaves out 1 of the scored trials" in " ".join(result.notes)


def test_an_episode_that_the_environment_truncates_has_timed_out():
    plan = planned("Brief-v0", "zero", task_args={"starts": {"1": 99}}, num_episodes=2)
    assert column("episode_len", plan) == [3, 1]
    assert [failure_cause(trial.record) for trial in played(plan)] == ["timed out", "stopped short"]


def test_a_run_from_before_the_corrections_resumes_and_compares_under_a_note():
    for folder in ("old", "new"):
        assert call(f"run --task {RAIL}:Rail-v0 --policy {RAIL}:Driver {QUICK} --output-dir {folder}").status == 0
    with open_store(Path("old"), write=True) as store:
        header = store.header()
        world = header.protocol["world"] | {"version": 1}
        store.save_header(replace(header, protocol=header.protocol | {"world": world}))
    assert "evaluate() runs once a step" in " ".join(robotrial.resume("old").notes)
    compared = call("compare old new")
    assert compared.status == 0, compared.err
    assert "evaluate() runs once a step" in " ".join((compared.out + compared.err).split())


def test_gymnasium_0_29_runs():
    [packages] = python_of("old-gymnasium").parents[1].glob("lib/*/site-packages")
    line = f"""{ROBOTRIAL} run --task {RAIL}:Rail-v0 --task-args '{{"strict": true}}' --policy {RAIL}:Reckless"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(packages), str(ROOT / "tests")])}
    subprocess.run(shlex.split(f"{line} {QUICK} --output-dir out"), env=environment, check=True)
    assert robotrial.load("out").header.protocol["world"]["packages"] == {"gymnasium": "0.29.1"}
    assert read_json("out/summary.json")["failure_causes"] == {"invalid action": 3}


def install(monkeypatch, package, version):
    """Make this the version that the package's metadata gives."""
    folder = Path(f"site/{package}-{version}.dist-info")
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    monkeypatch.syspath_prepend(folder.parent.resolve())


def test_an_older_gymnasium_is_told_which_versions_run(monkeypatch):
    install(monkeypatch, "gymnasium", "0.28.1")
    with pytest.raises(InputError, match=r"Gymnasium 0\.29 and newer, and 0\.28\.1 is installed"):
        planned()


@pytest.mark.parametrize("version", ["2.3.0", "0.47.2"])
@pytest.mark.parametrize("task", ["needs_isaac_sim:Lift-v0", f"{RAIL}:IsaacRail-v0"])
def test_isaac_lab_2_is_told_which_versions_run(monkeypatch, version, task):
    install(monkeypatch, "isaaclab", version)
    Path("site/needs_isaac_sim.py").write_text("import omni.log")
    with pytest.raises(InputError, match=rf"Isaac Lab 3\.0 and newer, and the installed isaaclab {version}"):
        make_plan(RunConfig(task=task, policy="zero"))
