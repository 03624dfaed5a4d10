"""Bold, missing cells and real results, in tables that are made from hand-kept files."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from support.commands import call

import robotrial


def write_trials(outcomes, name="trials.csv"):
    """Write the outcomes by policy and task, in which every policy has played the same scenes. `None` is an error."""
    lines = ["policy,task,scene,success"]
    for (policy, task), own in outcomes.items():
        lines += [f"{policy},{task},s{scene},{'' if won is None else int(won)}" for scene, won in enumerate(own)]
    Path(name).write_text("\n".join(lines))
    return name


def bold(table, column):
    return {policy for (policy, own), cell in table.cells.items() if own.name == column and cell.bold}


def test_the_correction_covers_all_pairs_and_all_tasks():
    # Six scenes won and none lost give p = 1/32, and seven give 1/64.
    six = {("a", "t"): [1] * 10, ("b", "t"): [0] * 6 + [1] * 4}
    assert bold(robotrial.table(write_trials(six)), "t") == {"a"}
    assert bold(robotrial.table(write_trials(six | {("c", "t"): [1] * 10})), "t") == {"a", "b", "c"}

    with_other_task = robotrial.table(write_trials(six | {("a", "u"): [1] * 10, ("b", "u"): [1] * 10}))
    assert bold(with_other_task, "t") == {"a", "b"}
    assert bold(with_other_task, "Average") == {"a"}


def test_bold_agrees_with_a_comparison():
    rng = np.random.default_rng(0)
    n_beaten = 0
    for _ in range(10):
        outcomes = {(f"p{number}", "t"): rng.random(40) < rng.uniform(0.2, 0.9) for number in range(4)}
        path = write_trials(outcomes)
        comparison = robotrial.compare([path])
        best = max(comparison.runs, key=lambda run: run.assured_rate).name
        separated = [pair for pair in comparison.pairs if pair.success.verdict != "not_separated"]
        beaten = {name for pair in separated if best in (pair.a, pair.b) for name in (pair.a, pair.b)} - {best}
        assert bold(robotrial.table(path), "t") == set(comparison.letters) - beaten
        n_beaten += len(beaten)
    assert n_beaten > 5


def test_equal_policies_seldom_lose_their_bold():
    rng = np.random.default_rng(1)
    n_wrong = 0
    for _ in range(60):
        chances = rng.random(30)
        outcomes = {(f"p{number}", "t"): rng.random(30) < chances for number in range(5)}
        n_wrong += len(bold(robotrial.table(write_trials(outcomes)), "t")) < 5
    assert n_wrong <= 3


def test_errors_are_shown_and_can_undo_a_separation():
    outcomes = {("good", "t"): [1] * 10 + [0] * 10, ("broken", "t"): [0] * 10 + [None] * 10}
    ended = call(f"table {write_trials(outcomes)}")
    assert "**0.0** [0.0, 27.8] (n = 10, 10 errors, undecided)" in ended.out
    assert "No suite or task separates a policy from the best." in ended.out


def test_a_policy_does_not_lead_by_breaking_down():
    outcomes = {("broken", "t"): [1] + [None] * 19, ("good", "t"): [1] * 18 + [0] * 2, ("bad", "t"): [0] * 20}
    assert bold(robotrial.table(write_trials(outcomes)), "t") == {"broken", "good"}


def test_runs_that_scored_no_scene_in_common_are_not_separated():
    outcomes = {("a", "t"): [1] * 10 + [None] * 10, ("b", "t"): [None] * 10 + [0] * 10}
    assert bold(robotrial.table(write_trials(outcomes)), "t") == {"a", "b"}


def test_an_average_over_fewer_tasks_is_not_given():
    outcomes = {("a", "t"): [1, 0], ("a", "u"): [0, 0], ("b", "t"): [1, 1], ("c", "t"): [1, 1], ("c", "u"): [None] * 2}
    path = write_trials(outcomes)
    _, _, _, b, c = call(f"table {path}").out.splitlines()[:5]
    assert "\N{EN DASH} (not run)" in b
    assert "\N{EN DASH} (1 of 2 tasks)" in b
    assert "\N{EN DASH} (n = 0, 2 errors)" in c
    lines = csv.DictReader(io.StringIO(call(f"table {path} --format csv").out))
    assert [line["success_rate"] for line in lines if line["kind"] == "average"] == ["0.25", "", ""]


def test_tasks_count_equally_whatever_their_n():
    Path("counts.csv").write_text("policy,easy,hard\na,90/100,0/10\nb,9/10,0/100\n")
    table = robotrial.table("counts.csv")
    assert [table.cell(policy, "Average").success.rate for policy in "ab"] == pytest.approx([0.45, 0.45])
    assert bold(table, "Average") == {"a", "b"}


def test_files_join_by_their_column_of_policies_and_not_by_their_names():
    for task in ("t", "u"):
        Path(task).mkdir()
        Path(task, "counts.csv").write_text(f"policy,task,success\na,{task},3/4\n")
        Path(task, "mine.csv").write_text(f"task,success\n{task},3/4\n")
    table = robotrial.table(["t/counts.csv", "u/counts.csv", "t/mine.csv", "u/mine.csv"])
    assert table.policies == ("a", "t/mine.csv", "u/mine.csv")


SIMULATED = "policy,pick,place\nrt-1,80/100,60/100\nocto,20/100,30/100\npi0,50/100,90/100\n"
REAL_FILES = {
    "counts": "policy,task,successes,trials\nrt-1,pick,10,20\nocto,pick,2,20\npi0,pick,16,20\n"
    "rt-1,place,10,20\nocto,place,4,20\npi0,place,18,20\n",
    "rates": "policy,task,success_rate\nrt-1,pick,0.5\nocto,pick,0.1\npi0,pick,0.8\n"
    "rt-1,place,0.5\nocto,place,0.2\npi0,place,0.9\n",
    "rates as success": "policy,task,success\nrt-1,pick,5.0E-01\nocto,pick,.1\npi0,pick,80%\n"
    "rt-1,place,0.5\nocto,place,0.2\npi0,place,0.9\n",
    "grid in percent": "Model,Pick,Place,Notes\nRT-1,50,50,x\nOcto,10,20,\nPi0,80,90,\n",
    "turned grid": "\ufeffTable 3\r\nTask;rt_1;octo;pi0\r\n\r\npick;50,0 %;10 %;80 %\r\nplace;0,5;0,2;0,9\r\n",
}


@pytest.mark.parametrize("form", REAL_FILES)
def test_real_results_in_any_form_give_one_agreement(form):
    Path("sim.csv").write_text(SIMULATED)
    Path("real.csv").write_bytes(REAL_FILES[form].encode())
    table = robotrial.table("sim.csv", real="real.csv")
    pick, place, average = (table.agreement[column] for column in table.columns)
    assert (pick.n_policies, pick.mmrv, pick.spearman) == pytest.approx((3, 0.2, 0.5))
    assert (place.mmrv, place.spearman, place.spearman_p) == pytest.approx((0, 1, 1 / 6))
    assert average.mmrv == pytest.approx(0.35 / 3)  # The simulation ties rt-1 and pi0.

    real = table.real["pi0", table.column("Average")]
    assert real.rate == pytest.approx(0.85)
    assert (real.counted is not None) == (form == "counts")


def test_the_agreement_is_printed_with_its_limits():
    Path("sim.csv").write_text(SIMULATED)
    Path("real.csv").write_text("policy,pick,fold\nrt-1,10/20,1/2\nocto,2/20,1/2\npi0,16/20,1/2\nact,1/20,1/2\n")
    ended = call("table sim.csv --real real.csv")
    assert "| pick | 3        | 0.200 | " in ended.out
    assert "| pi0    | 80.0 [58.4, 91.9] (n = 20) |" in ended.out
    assert "The real results of fold and act are left out" in ended.out
    assert "one in 6 random rankings is perfect" in ended.out

    lines = list(csv.DictReader(io.StringIO(call("table sim.csv --real real.csv --format csv").out)))
    assert (lines[0]["real_n"], float(lines[0]["mmrv"]), lines[2]["mmrv"]) == ("20", pytest.approx(0.2), "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("policy,pick\nx,0.5\ny,0.2\n", "--real has x and y in pick"),
        ("policy,pick\nocto,0.5\npi0,80\n", "may be a share or in percent"),
        ("policy,pick\nocto,50\npi0,180\n", "more than 100%"),
        ("policy,pick\nocto,0.5\npi0,good\n", "line 3: pick is 'good'"),
        ("policy,pick\nocto,0.5\npi0,0.1\nOcto,0.6\n", "two results of octo for pick"),
        ("policy,task,success_rate\n,pick,0.5\n", "policy is blank"),
        ("task,success_rate\npick,0.5\n", "no rates by policy"),
        ("policy,task,sim,real\nocto,pick,0.5,0.4\n", "Name one success_rate"),
    ],
)
def test_unclear_real_results_are_refused(text, message):
    Path("sim.csv").write_text(SIMULATED)
    Path("real.csv").write_text(text)
    ended = call("table sim.csv --real real.csv")
    assert ended.status == 2
    assert message in ended.err
