"""Runs of several tasks: each trial is what it is alone, and the run resumes, draws and averages as one."""

import json
import signal
from pathlib import Path

import pytest
from support.commands import ROBOTRIAL, call, hashes, read_json, started
from support.mixed_toys import ANY_WIDTH, SLIPPERY, SUITE, WIDE
from support.toy import TOY

import robotrial
from robotrial import InputError, RunConfig
from robotrial.core.protocol import protocol_changes
from robotrial.runner.plan import make_plan

OUTCOME = ("episode_sha256", "trajectory_sha256", "success", "episode_len", "stages", "step_dt_s")


def run(task, folder, **options):
    options = {"policy": ANY_WIDTH, "episode_length_s": 0.8, "videos": "none", "num_workers": 1} | options
    return robotrial.run(task=task, output_dir=folder, **options)


def outcomes(records):
    return [[record[key] for key in OUTCOME] for record in records]


@pytest.mark.parametrize(("num_workers", "num_envs"), [(1, 1), (2, 4)])
def test_a_trial_is_the_same_as_when_its_task_runs_alone(num_workers, num_envs):
    mixed = run(
        [TOY, WIDE], "mixed", episodes_per_task=9, policy_seed=(1, 2), num_workers=num_workers, num_envs=num_envs
    )
    assert 0 < mixed.success.count < mixed.success.n == 36

    for place, task in enumerate((TOY, WIDE)):
        alone = list(run(task, f"alone_{place}", num_episodes=9, policy_seed=(1, 2)).records())
        within = [record for record in mixed.records() if record["groups"] == {"task": task}]
        assert outcomes(within) == outcomes(alone)
        assert [record["task_episode_index"] for record in within] == [record["episode_index"] for record in alone]
        assert [record["episode_index"] for record in within] == [
            2 * record["episode_index"] + place for record in alone
        ]


def test_a_worker_loads_the_model_once_and_closes_each_world():
    run(f"{WIDE},{TOY}", "out", episodes_per_task=3, num_envs=1)
    assert len(Path("built").read_text().split()) == 1
    assert Path("closed").exists()


def test_one_server_serves_all_tasks(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    command = f"{ROBOTRIAL} serve {ANY_WIDTH} --port {{port}}"
    served = run([TOY, WIDE], "served", episodes_per_task=4, num_workers=2, policy=None, serve=command)
    assert len(Path("built").read_text().split()) == 1
    assert outcomes(served.records()) == outcomes(run([TOY, WIDE], "local", episodes_per_task=4).records())


def test_a_killed_run_resumes_to_the_same_trials():
    flags = f"--task {TOY} --task {WIDE} --policy {ANY_WIDTH} --episodes-per-task 12 --num-envs 1 --num-workers 1"
    assert call(f"run {flags} --output-dir whole").status == 0

    Path("hold").touch()
    with started(f"run {flags} --output-dir killed") as command:
        command.wait_for(lambda: any(Path().glob("held_*")))
        command.signal(signal.SIGKILL)
        command.end()
    Path("hold").unlink()
    stopped = robotrial.load("killed")
    assert 0 < stopped.success.n < 24
    assert stopped.breakdown["task"].keys() == {TOY, WIDE}

    assert call("resume killed --num-workers 2").status == 0
    assert hashes("killed") == hashes("whole")


def test_a_suite_is_broken_down_by_its_own_tasks():
    result = run([SUITE, TOY], "out", episodes_per_task=2)
    assert list(result.breakdown["task"]) == [f"{SUITE} {number}: go" for number in range(3)] + [TOY]
    assert {rate.n for rate in result.breakdown["task"].values()} == {2}
    assert result.breakdown["suite"][SUITE].n == 6


def test_each_trial_has_its_own_files_and_video():
    result = run([TOY, WIDE], "out", episodes_per_task=3, videos="all", save_step_metrics=True)
    assert len(result.videos) == 6
    assert len(list(Path("out/step_metrics").iterdir())) == 6
    kept = {path.parent.name: path.read_text() for path in Path("out").glob("rollouts/*/own_index")}
    assert kept == {"episode_000001": "0", "episode_000003": "1", "episode_000005": "2"}
    assert Path("out/tasks/support_mixed_toys_Wide/shared.txt").read_text() == "wide"


def test_tasks_of_one_rate_share_a_dataset_and_others_get_a_note():
    run([TOY, SUITE], "alike", episodes_per_task=1)
    assert read_json("alike/lerobot_dataset/meta/info.json")["total_episodes"] == 4

    unlike = run([TOY, WIDE], "unlike", episodes_per_task=1)
    assert not Path("unlike/lerobot_dataset").exists()
    assert any("No dataset is written" in note for note in unlike.notes)
    assert {record["output_lerobot_episode_index"] for record in unlike.records()} == {None}


def test_the_funnel_has_each_stage_in_its_place_among_the_trials_that_have_it():
    result = run([TOY, WIDE], "out", episodes_per_task=3)
    assert {stage: rate.n for stage, rate in result.stages.items()} == {"moved": 6, "halfway": 3, "near": 6}
    assert list(result.stages) == ["moved", "halfway", "near"]


def test_errors_leave_the_tasks_their_equal_weights():
    Path("uneven.toml").write_text(
        f"""
        [tasks]
        easy = {{ task = "{TOY}", max_steps = 50, episodes_per_task = 2 }}
        hard = {{ task = "support.toy:Unstable", max_steps = 1, episodes_per_task = 8 }}
        """
    )
    result = run("uneven.toml", "out", episode_length_s=None)
    assert (result.success.count, result.success.n, result.n_errors) == (2, 9, 1)
    assert result.success.rate == 0.5
    assert result.bounds == (0.5, 0.5 + 0.5 / 8)
    assert read_json("out/summary.json")["success_rate"] == read_json("out/eval_results.json")["success_rate"] == 0.5


def test_a_task_without_a_score_is_not_left_out_in_silence():
    result = run([TOY, WIDE], "out", episodes_per_task=2)
    assert not any("No trial was scored" in note for note in result.notes)

    result = run([TOY, "support.toy:Unstable"], "lacking", episode_indices="0,2,7", episode_length_s=5)
    assert "No trial was scored in 1 of the 2 tasks. The rate lacks them." in result.notes
    assert (result.success.rate, result.bounds) == (1, (0.5, 1))


def test_the_first_episodes_cover_the_tasks_evenly():
    def indices(**options):
        return make_plan(RunConfig(task=[SUITE, TOY], policy="zero", **options)).episode_indices

    assert indices(num_episodes=5) == [0, 1, 2, 3, 4]
    assert indices(episodes_per_task=1) == indices(per_object=1) == [0, 1, 2, 4]
    assert len(indices()) == 12 + 100
    assert len(indices(num_episodes=300)) == 300
    assert indices(episode_indices="0-9", episodes_per_task=1) == [0, 1, 2, 4]
    with pytest.raises(InputError, match="Suite: Episode index 12 is out of range"):
        indices(episode_indices="24")


def test_episodes_per_task_also_cuts_a_plain_task():
    assert make_plan(RunConfig(task=SUITE, policy="zero", episodes_per_task=2)).episode_indices == list(range(6))
    assert make_plan(RunConfig(task=TOY, policy="zero", episodes_per_task=120)).episode_indices == list(range(120))


def test_a_task_that_is_named_twice_counts_once():
    plan = make_plan(RunConfig(task=f"{TOY}, {TOY},", policy="zero"))
    assert "benchmark" not in plan.protocol

    Path("twins.toml").write_text(f'[tasks]\na.task = "{TOY}"\nb.task = "{TOY}"')
    with pytest.raises(InputError, match="a and b have the same episodes"):
        make_plan(RunConfig(task="twins.toml", policy="zero"))


def test_a_users_task_keeps_its_own_flags():
    ended = call(f"run --task {SLIPPERY},{WIDE} --friction 0.25 --policy zero --dry-run")
    assert json.loads(ended.out)["protocol"]["tasks"][SLIPPERY]["options"]["friction"] == 0.25


def test_a_change_to_one_task_stops_a_resume_and_a_comparison():
    run([TOY, WIDE], "before", episodes_per_task=2)
    Path("other_world").touch()
    with pytest.raises(InputError, match=r"tasks\.support\.toy:Toy\.world\.version was 1 and is now 2"):
        robotrial.resume("before")
    run([TOY, WIDE], "after", episodes_per_task=2)
    assert call("compare before after").status == 2


def test_a_corrected_rule_locks_no_mixed_run_out():
    new = make_plan(RunConfig(task="support.gym_envs:Reach-v0,support.gym_envs:toy/Judged-v1", policy="zero")).protocol
    old = json.loads(json.dumps(new))
    for task in old["tasks"].values():
        task["world"]["version"] -= 1
    assert protocol_changes(old, new) == []


def test_a_run_against_a_baseline_stops_early_on_all_tasks():
    run([TOY, WIDE], "baseline", episodes_per_task=100, policy="zero", episode_length_s=2)
    result = run(
        [TOY, WIDE], "new", episodes_per_task=100, episode_length_s=2, baseline="baseline", stop_when_decided=True
    )
    assert result.verdict == "b_better"
    assert result.stopped_early
    assert result.breakdown["task"].keys() == {TOY, WIDE}


def test_check_policy_says_which_task_it_has_checked():
    check = robotrial.check_policy(task=[WIDE, TOY], policy=ANY_WIDTH, budget_s=10)
    assert check.faults == {}
    assert any(f"only the first, {WIDE}, was checked" in note for note in check.notes)


def test_render_draws_each_trial_in_its_own_task():
    Path("blocks.toml").write_text('[tasks]\ntwo.problem = "stack2"\nthree.problem = "stack3"')
    run("blocks.toml", "out", episodes_per_task=1, policy="zero", episode_length_s=0.2)
    clips = robotrial.render("out", image_size="32x32").videos
    assert len({clip.read_bytes() for clip in clips}) == len(clips) >= 2
