"""No verdict is given that the trials without a trustworthy score could undo."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.commands import call

from robotrial import compare


def write(name, rows):
    numbered = [{"episode_index": index, **row} for index, row in enumerate(rows)]
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in numbered))
    return name


def outcomes(name, text):
    """1 is a success, 0 a failure and ? an error."""
    return write(name, [{"success": {"1": True, "0": False, "?": None}[mark]} for mark in text])


def test_another_harness_s_time_outs_are_errors():
    timed_out = {"success": False, "failure_reason": "timeout"}
    stalled = write("stalled.jsonl", [{"success": True}] * 22 + [timed_out] * 8)
    comparison = compare([stalled, outcomes("steady.jsonl", "1" * 30)])
    run = comparison.runs[0]
    assert (run.success.count, run.success.n, run.n_errors) == (22, 22, 8)
    assert comparison.pairs[0].success.verdict == "not_separated"


@pytest.mark.parametrize(
    ("baseline", "candidate", "status"),
    [
        ("1" * 40, "1" * 20 + "?" * 20, 1),
        ("1" * 40, "1" * 39 + "?", 0),
        ("1" * 40, "0" * 20 + "?" * 20, 3),
        ("1" * 8 + "?" * 32, "0" * 8 + "1" * 32, 1),
    ],
)
def test_the_gate_passes_or_fails_only_what_is_certain(baseline, candidate, status):
    ended = call(f"compare {outcomes('a.jsonl', baseline)} {outcomes('b.jsonl', candidate)} --fail-on-regression")
    assert ended.status == status
    assert ("could change the verdict" in " ".join(ended.out.split())) == (status == 1)


@given(st.lists(st.sampled_from(["10", "10", "10", "01", "11", "?1", "0?", "??"]), max_size=25), st.randoms())
def test_a_verdict_that_stands_holds_however_the_errors_would_have_ended(scenes, random):
    a, b = ("1" + "".join(scene[side] for scene in scenes) for side in (0, 1))
    effect = compare([outcomes("a.jsonl", a), outcomes("b.jsonl", b)]).pairs[0].success
    a, b = ("".join(random.choice("01") if mark == "?" else mark for mark in text) for text in (a, b))
    complete = compare([outcomes("a.jsonl", a), outcomes("b.jsonl", b)]).pairs[0].success
    assert effect.verdict == ("not_separated" if effect.withheld else complete.verdict)


def test_returns_are_compared_scene_by_scene():
    random = np.random.default_rng(0)
    first = random.normal(1000, 500, 30)
    second = first + random.normal(20, 10, 30)
    runs = [
        write(name, [{"success": True, "env_return": value} for value in returns])
        for name, returns in (("a.jsonl", first), ("b.jsonl", second))
    ]
    effect = compare(runs).to_json()["pairs"][0]["metrics"]["env_return"]
    assert effect["verdict"] == "b_better"
    assert effect["difference"] == pytest.approx(np.mean(second - first))
    assert effect["ci95"] == pytest.approx(tuple(stats.ttest_rel(second, first).confidence_interval()))


def test_breaking_down_wins_no_verdict_on_negative_returns():
    played = [{"success": False, "env_return": -50.0 - index} for index in range(20)]
    broken = [{"success": False, "env_return": 0.0, "failure_cause": "invalid action"}] * 20
    effect = compare([write("a.jsonl", played), write("b.jsonl", broken)]).pairs[0].metrics["env_return"]
    assert (effect.verdict, effect.withheld) == ("not_separated", True)
