"""The moment of failure, in worlds whose fatal step is planted."""

import json
import signal

import numpy as np
import pytest
from support import planted_moments as planted
from support.chance_curves import holds
from support.commands import call, read_json, started
from support.planted_moments import ICE, LEDGE, WALKER, ice_step
from support.policy_servers import stock_server

import robotrial
from robotrial.results.branches import has_branches, load_branch, open_branches
from robotrial.results.store import open_store

QUICK = {"num_workers": 1, "videos": "none"}


def diagnose(folder, task=ICE, policy="Walker", num_episodes=6, **options):
    if task == LEDGE:
        options["episode_length_s"] = 12
    policy = f"support.planted_moments:{policy}"
    return robotrial.diagnose(task=task, policy=policy, num_episodes=num_episodes, output_dir=folder, **QUICK | options)


def failures(diagnosis):
    cases = [case for case in diagnosis.trials if case.moment]
    assert len(cases) == diagnosis.runs["as_is"].success.n - diagnosis.runs["as_is"].success.count > 0
    return cases


def share_bracketed(diagnosis):
    return np.mean([holds(case.lost_between, ice_step(case.episode_index)) for case in failures(diagnosis)])


def notes_of(diagnosis):
    return " ".join(diagnosis.warnings)


def test_the_command_brackets_the_fatal_step_in_a_gymnasium_environment(tmp_path):
    robotrial.run(task=ICE, policy=WALKER, policy_args={"chunk": 10}, num_episodes=24, output_dir=tmp_path, **QUICK)
    ended = call(f"diagnose {tmp_path}")
    assert ended.status == 0, ended.err

    found = read_json(tmp_path / "diagnosis/diagnosis.json")
    failed = [trial for trial in found["trials"] if trial["blame"]]
    assert len(failed) >= 10
    assert np.mean([holds(trial["lost_between"], ice_step(trial["episode_index"])) for trial in failed]) >= 0.9
    assert found["moments"]["n_branches"] / len(failed) <= 60
    assert all(trial["moment"]["repeats"] for trial in failed)
    assert all(trial["lost_between"] is None for trial in found["trials"] if not trial["blame"])
    assert "of failures" in found["verdict"]
    assert found["verdict"] in ended.out
    assert found["notes"] == []
    assert not list(tmp_path.rglob("*.mp4"))


@pytest.mark.parametrize("task", [ICE, LEDGE])
def test_a_branch_under_the_trials_own_seed_has_its_hash_also_inside_a_chunk(tmp_path, task):
    diagnosis = diagnose(tmp_path, task, policy_args={"chunk": 7})
    with open_branches(tmp_path) as store:
        own = {
            spec: outcome
            for spec, outcome in store.played.items()
            if spec.seed == spec.origin.policy_seed and not spec.by_oracle
        }
    assert {spec.origin.episode_index for spec in own} == {case.episode_index for case in failures(diagnosis)}
    assert any(spec.asked_at < spec.step for spec in own)
    assert all(outcome.is_identical for outcome in own.values())
    assert share_bracketed(diagnosis) >= 0.8


def test_the_kept_branch_follows_its_trial_up_to_the_moment_and_then_wins(tmp_path):
    diagnosis = diagnose(tmp_path, LEDGE)
    with open_store(tmp_path / "as_is") as store:
        trials = {rollout.record["episode_index"]: rollout for rollout in store.rollouts()}

    for case in failures(diagnosis):
        first, _ = case.lost_between
        trial = trials[case.episode_index]
        branch = load_branch(tmp_path, case.moment.branch_id)
        assert branch.record["success"]
        assert np.array_equal(branch.actions[:first], trial.actions[:first])
        assert np.array_equal(branch.states[: first + 1], trial.states[: first + 1])
        assert not np.array_equal(branch.actions[first], trial.actions[first])


@pytest.mark.parametrize("policy", ["Remembering", "RememberingUndeclared"])
def test_a_policy_with_memory_has_its_history_at_the_branch(tmp_path, policy):
    diagnosis = diagnose(tmp_path, policy=policy, task_args={"needs_cue": True})
    assert share_bracketed(diagnosis) >= 0.8
    assert diagnosis.warnings == []


@pytest.mark.parametrize("policy", ["Steady", "SeededOnce"])
def test_a_policy_that_ignores_its_seed_gets_noise_and_the_result_says_so(tmp_path, policy):
    diagnosis = diagnose(tmp_path, LEDGE, policy)
    assert share_bracketed(diagnosis) >= 0.8
    assert diagnosis.moments.noise_level == 0.2
    assert "ignores its seed" in notes_of(diagnosis)
    assert "8 of 8 reruns of its successes succeed" in notes_of(diagnosis)


def test_without_noise_such_a_policy_has_only_hard_scenes(tmp_path):
    diagnosis = diagnose(tmp_path, policy="Steady", num_episodes=4, branch_noise=0)
    assert {case.moment.kind for case in failures(diagnosis)} == {"hard_scene"}
    assert "every branch repeated the trial" in notes_of(diagnosis)


def test_noise_replaces_discrete_actions(tmp_path):
    diagnosis = diagnose(tmp_path, "support.planted_moments:SteppedIce-v0", "Stomping", 2, branch_noise=0.9)
    assert "as --branch-noise asks" in notes_of(diagnosis)
    assert share_bracketed(diagnosis) >= 0.8


def test_a_policy_with_randomness_of_its_own_is_searched_from_the_recorded_states(tmp_path):
    diagnosis = diagnose(tmp_path, LEDGE, "Unseeded", num_episodes=24, policy_args={"chunk": 10})
    assert share_bracketed(diagnosis) >= 0.5
    assert diagnosis.moments.noise_level is None
    assert "acted otherwise under the trial's own seed" in notes_of(diagnosis)


def test_a_scene_that_no_seed_wins_is_hard_and_has_no_moment(tmp_path):
    diagnosis = diagnose(tmp_path, task_args={"hopeless_share": 0.4}, policy_args={"chunk": 10})
    hard = {case.episode_index for case in failures(diagnosis) if case.moment.kind == "hard_scene"}
    assert hard == {index for index in range(6) if planted.is_hopeless(index, share=0.4)} != set()
    assert all(case.lost_between is None for case in diagnosis.trials if case.episode_index in hard)
    assert "are hard scenes" in diagnosis.verdict


def test_a_world_that_does_not_repeat_gets_no_moment(tmp_path):
    diagnosis = diagnose(tmp_path, task_args={"drifts_at": 5})
    assert {(case.moment.kind, case.lost_between) for case in failures(diagnosis)} == {("not_repeated", None)}
    assert "the same actions gave another state at step 5" in notes_of(diagnosis)
    assert diagnosis.verdict == "No moment of failure has been found."


def test_the_oracle_rescues_until_the_planted_step(tmp_path):
    diagnosis = diagnose(tmp_path, LEDGE)
    assert share_bracketed(diagnosis) >= 0.8
    for case in failures(diagnosis):
        last_chance = ice_step(case.episode_index) + planted.REPAIR_STEPS - 1
        assert last_chance - 5 < case.moment.rescued_until <= last_chance
        assert case.moment.is_recoverable
    assert "the oracle still wins" in diagnosis.verdict


def test_an_invalid_action_is_the_moment(tmp_path):
    diagnosis = diagnose(tmp_path, policy="Breaking")
    assert all(holds(case.lost_between, planted.Breaking.step) for case in failures(diagnosis))


def test_a_budget_is_kept_and_a_resume_in_another_layout_gives_the_same_moments(tmp_path):
    whole = diagnose(tmp_path / "whole", LEDGE, num_episodes=8)
    begun = diagnose(tmp_path / "parts", LEDGE, num_episodes=8, budget=100)
    assert 0 < begun.moments.n_branches <= 100
    assert begun.moments.n_searched < whole.moments.n_searched
    assert "not searched yet" in notes_of(begun)
    assert robotrial.diagnose(tmp_path / "parts").moments.n_branches <= 100

    ended = robotrial.diagnose(tmp_path / "parts", budget=5000, num_workers=2, num_envs=3)
    assert ended.moments.n_branches == whole.moments.n_branches
    for ours, theirs in zip(failures(ended), failures(whole), strict=True):
        assert ours.lost_between == theirs.lost_between
        assert ours.moment.rescued_until == theirs.moment.rescued_until


def test_a_diagnosis_is_read_from_its_file_or_after_a_kill_from_its_branches(tmp_path):
    ended = diagnose(tmp_path, LEDGE)
    content = read_json(tmp_path / "diagnosis.json")
    (tmp_path / "branches").rename(tmp_path / "aside")
    assert robotrial.load_diagnosis(tmp_path).moments == ended.moments

    (tmp_path / "aside").rename(tmp_path / "branches")
    outline = {key: content[key] for key in ("format_version", "folders", "search")}
    (tmp_path / "diagnosis.json").write_text(json.dumps(outline))
    assert robotrial.load_diagnosis(tmp_path).moments == ended.moments


def test_an_interrupted_search_keeps_its_branches_and_goes_on(tmp_path):
    robotrial.run(task=LEDGE, policy=WALKER, episode_length_s=12, num_episodes=40, output_dir="run", **QUICK)
    folder = tmp_path / "run/diagnosis"
    with started("diagnose run") as command:
        command.wait_for(lambda: has_branches(folder) and robotrial.load_diagnosis(folder).moments.n_branches > 50)
        command.signal(signal.SIGINT)
        assert command.end().status == 1
    assert read_json(folder / "diagnosis.json")["moments"]["kinds"]["unsearched"] > 0

    diagnosis = robotrial.diagnose("run")
    assert diagnosis.moments.n_searched == len(failures(diagnosis))
    assert share_bracketed(diagnosis) >= 0.9
    assert "diagnosis/report.html" in (tmp_path / "run/report.html").read_text()


def test_a_served_policy_whose_actions_are_delayed_decides_so_much_earlier(tmp_path):
    options = {"task": LEDGE, "episode_length_s": 12, "num_episodes": 3, "vary": "delay=4", "output_dir": tmp_path}
    diagnosis = robotrial.diagnose(policy=planted.Walker(), **options, **QUICK)
    for case in failures(diagnosis):
        assert case.moment.repeats
        assert holds(case.lost_between, ice_step(case.episode_index) - 4)


def test_a_foreign_server_with_its_own_randomness_is_searched():
    rng = np.random.default_rng(0)
    walker = planted.Walker(chunk=20)
    with stock_server(lambda request: {"actions": walker.weights(rng)}) as url:
        robotrial.run(task=LEDGE, policy=url, episode_length_s=12, num_episodes=12, output_dir="run", **QUICK)
        diagnosis = robotrial.diagnose("run")
    assert share_bracketed(diagnosis) >= 0.6
    assert diagnosis.moments.noise_level is None
    assert robotrial.diagnose("run").moments == diagnosis.moments  # With nothing left to play, it needs no server.


def test_videos_are_drawn_of_failures_and_their_branches_when_asked_for(tmp_path):
    diagnosis = diagnose(tmp_path, num_episodes=2, videos="failures")
    drawn = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("videos/*.mp4")}
    wanted = set()
    for case in failures(diagnosis):
        wanted.add(f"as_is/videos/episode_{case.episode_index:06d}_seed_0.mp4")
        wanted.add(f"videos/branch_{case.moment.branch_id:06d}.mp4")
    assert drawn == wanted


@pytest.mark.parametrize(
    ("flags", "words"), [("--budget -1", "a number of branches"), ("--branch-noise 5", "a share from 0 to 1")]
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, flags, words):
    ended = call(f"diagnose --task {ICE} --policy {WALKER} --output-dir {tmp_path} {flags}")
    assert ended.status == 2
    assert words in ended.err
    assert not any(tmp_path.iterdir())


def test_the_branches_are_no_run(tmp_path):
    diagnose(tmp_path, num_episodes=2, budget=10)
    with pytest.raises(robotrial.InputError, match="branches of a diagnosis"):
        robotrial.load(tmp_path / "branches")
