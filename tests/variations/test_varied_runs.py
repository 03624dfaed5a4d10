"""Varied runs: what is on record, which scenes are left out, and how they compare with plain ones."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from support.toy import SEEKER, ToySource
from support.varied_toy import ORACLE_REACH, VARIED_TOY

import robotrial
from robotrial import InputError

NEAR_SIGHTED = "support.varied_toy:NearSighted"
EPISODES = 30


def run(name, vary=None, **options):
    defaults = {"task": VARIED_TOY, "policy": SEEKER, "num_episodes": EPISODES, "num_workers": 1, "videos": "none"}
    return robotrial.run(
        **defaults | {"episode_length_s": 6, "save_lerobot": False} | options, vary=vary, output_dir=name
    )


def column(result, key):
    return [record[key] for record in result.records()]


def left_out(result):
    return sorted({record["episode_index"] for record in result.records() if record["left_out"]})


def beyond_the_oracle(further):
    source = ToySource(seed=0)
    return [index for index in range(EPISODES) if source.load(index).target[0] + further > ORACLE_REACH + 0.06]


def test_level_0_is_a_plain_run():
    plain = run("plain")
    zero = run("zero", "further=0")
    assert column(zero, "trajectory_sha256") == column(plain, "trajectory_sha256")
    assert zero.protocol_sha256 == plain.protocol_sha256


def test_a_varied_trial_keeps_its_episodes_hash_and_records_what_was_drawn():
    plain = run("plain")
    varied = run("varied", {"further": 0.2})
    assert column(varied, "episode_sha256") == column(plain, "episode_sha256")
    assert column(varied, "trajectory_sha256")[0] != column(plain, "trajectory_sha256")[0]
    drawn = column(varied, "variations")[0]["further"]
    assert drawn["level"] == 0.2
    assert drawn["x_m"] == ToySource(seed=0).load(0).target[0] + 0.2
    assert varied.header.name.endswith("with further 0.2 m")


def test_each_episode_draws_its_level_from_a_span_whatever_the_layout_and_the_policy_seed():
    first = run("first", "further=0.1..0.4", policy_seed=(0, 1), num_envs=1)
    second = run("second", "further=0.1..0.4", policy_seed=(0, 1), num_envs=7, num_workers=2)
    levels = [drawn["further"]["level"] for drawn in column(first, "variations")]
    assert levels[::2] == levels[1::2]
    assert len(set(levels)) == EPISODES
    assert 0.1 <= min(levels) < max(levels) <= 0.4
    assert column(first, "trajectory_sha256") == column(second, "trajectory_sha256")


def test_an_invalid_scene_is_counted_and_is_no_error():
    result = run("varied", "spoil=10,below=1")
    assert left_out(result) == [0, 1, 10, 20]
    assert (result.n_left_out, result.n_errors, result.n_unfinished, result.exit_status) == (4, 0, 0, 0)
    assert result.success.n == 26
    assert result.bounds == (1, 1)
    assert any("4 of the episodes (0-1, 10, 20), which are left out" in note for note in result.notes)
    assert json.loads(Path("varied/summary.json").read_text())["n_left_out"] == 4

    again = robotrial.resume("varied", retry_errors=True)
    assert set(column(again, "attempts")) == {1}


def test_a_run_whose_scenes_are_all_left_out_fails():
    result = run("varied", "spoil=1")
    assert (result.n_left_out, result.exit_status) == (EPISODES, 1)


@pytest.mark.parametrize("policy", [SEEKER, NEAR_SIGHTED, "oracle"])
def test_the_scenes_that_the_oracle_cannot_solve_are_left_out_whatever_the_policy_does_in_them(policy):
    result = run("varied", "further=0.8", policy=policy, policy_seed=(0, 1))
    assert left_out(result) == beyond_the_oracle(0.8)
    assert 0 < result.n_left_out < 2 * EPISODES
    assert "The oracle solves the plain scene" in result.notes[-1]


def test_the_oracle_tries_a_scene_once_for_all_seeds_and_not_under_a_visual_axis():
    run("visual", "spoil=10")
    assert not Path("oracle_trials").exists()
    run("physical", "further=0.1", policy_seed=(0, 1, 2))
    assert sorted(map(int, Path("oracle_trials").read_text().split())) == list(range(EPISODES))


def test_scenes_that_wait_for_the_oracle_end_as_in_any_other_layout():
    one_by_one = run("one", "further=0.1..0.9", num_envs=1)
    in_batches = run("many", "further=0.1..0.9", num_envs=12)
    assert column(in_batches, "trajectory_sha256") == column(one_by_one, "trajectory_sha256")
    assert left_out(in_batches) == left_out(one_by_one) != []


def test_without_the_check_no_scene_is_tried_and_the_protocol_says_so():
    result = run("varied", "further=0.8", check_solvable=False)
    assert (result.n_left_out, result.success.n) == (0, EPISODES)
    assert not Path("oracle_trials").exists()
    assert result.header.protocol["variations"]["further"]["check_solvable"] is False


def test_a_scene_stays_in_if_the_oracle_fails_in_it_unvaried_too():
    result = run("varied", "further=0.1", episode_length_s=0.1)
    assert (result.n_left_out, result.success.n) == (0, EPISODES)


def test_compare_pairs_a_varied_run_with_a_plain_one_on_the_fair_scenes_and_names_the_variation():
    run("plain", policy=NEAR_SIGHTED)
    varied = run("varied", "further=0.8", policy=NEAR_SIGHTED)
    comparison = robotrial.compare(["plain", "varied"])

    (pair,) = comparison.pairs
    assert pair.success.n_scenes == EPISODES - varied.n_left_out
    assert (pair.success.verdict, pair.success.withheld, pair.bounds) == ("a_better", False, None)
    assert comparison.verdict.endswith("plain is not varied; varied is varied by further 0.8 m.")
    assert not any("error" in warning or "differ in" in warning for warning in comparison.warnings)
    entry = comparison.to_json()["runs"][1]
    assert (entry["variation"], entry["n_left_out"], entry["n_errors"]) == ("further 0.8 m", varied.n_left_out, 0)


def test_compare_warns_if_the_policy_differs_too():
    run("plain")
    run("varied", "further=0.3", policy=NEAR_SIGHTED)
    warnings = robotrial.compare(["plain", "varied"]).warnings
    assert any("differ in their policy and in their variation" in warning for warning in warnings)


def test_a_left_out_scene_is_no_error_in_the_exported_files_either():
    run("plain")
    run("varied", "spoil=10")
    Path("copy").mkdir()
    shutil.copy("varied/simulation_results.csv", "copy")
    with Path("copy/simulation_results.csv").open() as file:
        assert sum(row["left_out"] == "1" for row in csv.DictReader(file)) == 3
    copy = robotrial.compare(["plain", "copy"]).runs[1]
    assert (copy.n_left_out, copy.n_errors) == (3, 0)


def test_a_plain_run_can_be_the_baseline_of_a_varied_one_but_cannot_stop_it_early():
    run("plain", policy=NEAR_SIGHTED)
    result = run("varied", "further=0.6", policy=NEAR_SIGHTED, baseline="plain", fail_on_regression=True)
    assert result.exit_status == 3
    with pytest.raises(InputError, match="Leave out --stop-when-decided"):
        run("early", "further=0.6", baseline="plain", stop_when_decided=True)


def test_a_resume_cannot_change_the_variation():
    run("varied", "further=0.2")
    with pytest.raises(InputError, match=r"further\.level was 0\.2"):
        robotrial.resume("varied", vary="further=0.3")


def test_a_table_states_the_variation_and_does_not_mix_it_with_plain_runs():
    run("plain")
    run("varied", "spoil=10")
    table = robotrial.table(["varied"])
    assert "Variation: spoil 10." in table.protocol
    assert {cell.n_errors for cell in table.cells.values()} == {0}
    with pytest.raises(InputError, match="variations"):
        robotrial.table(["plain", "varied"])


def test_a_varied_benchmark_says_so_and_still_pairs_with_the_plain_one():
    Path("pair.toml").write_text(
        'average = "tasks"\nepisodes_per_task = 10\n[tasks]\n'
        f'a = {{ task = "{VARIED_TOY}" }}\nb = {{ task = "{VARIED_TOY}", seed = 1 }}\n'
    )
    run("plain", task="pair.toml", num_episodes=None)
    varied = run("varied", "spoil=5", task="pair.toml", num_episodes=None)
    assert "varied by spoil 5" in varied.benchmark
    assert (varied.n_left_out, varied.bounds) == (4, (1, 1))

    comparison = robotrial.compare(["plain", "varied"])
    assert comparison.pairs[0].success.n_scenes == 16
    assert comparison.runs[1].bounds == (1, 1)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("furter=1", "Did you mean 'further'. Choose from: further, spoil, below"),
        ("camera=0.1", "This world lacks the axis 'camera'. Choose from: further"),
        ("further=9", "a number from 0 to 5, in m"),
        ("further=-1", "a number from 0 to 5, in m"),
        ("further=nan", "a number from 0 to 5, in m"),
        ("further=5cm", "a number from 0 to 5, in m"),
        ("further=0,5", "a number from 0 to 5, in m"),
        ("further=1..9", "a number from 0 to 5, in m"),
        ("further=2..1", "LOW..HIGH"),
        ("spoil=1.5", "a whole number"),
        ("further", "has no level"),
        ("further=1,Further=2", "twice"),
        ("support.toy:Toy=1", "must be a subclass"),
    ],
)
def test_a_bad_variation_is_refused_before_any_trial(vary, message):
    with pytest.raises(InputError, match=message):
        run("varied", vary)
    assert not Path("varied").exists()
