"""Playing a case with robotrial under a random layout, and holding the result to the plain loop's.

Both checks work in the current folder, and return counts of what the case has exercised.
"""

import json
import random
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import pytest

import robotrial
from robotrial.results.store import open_store
from robotrial.runner.plan import make_plan
from robotrial.runner.queue import TRIES
from support.commands import read_json
from support.differential.cases import Case
from support.differential.plain import play_all
from support.differential.policy import TRAITS_FILE, Generated
from support.gym_runs import played

_POLICY = f"{Generated.__module__}:Generated"
_OUT = Path("out")
_EXPECTED_STOPS = ("returned actions of shape", "No trial gets through")
_MAX_RESUMES = 40


def check_loop(seed):
    """Check the loop alone, in this process. That is quick, but there is nobody to restart a trial."""
    case = Case.draw(seed, raises=False)
    TRAITS_FILE.write_text(json.dumps(asdict(case.traits)))
    plan = make_plan(robotrial.RunConfig().updated(case.options() | {"policy": _POLICY}))
    trials = played(plan, num_envs=random.Random(f"layout {seed}").randint(1, 7))
    expected = play_all(case)
    assert [_key(trial.record) for trial in trials] == list(expected)
    for trial, plain in zip(trials, expected.values(), strict=True):
        _check_trial(trial.record, trial.actions, plain)
    return Counter(plain.ending for plain in expected.values())


def check_run(seed):
    """Check a whole run with its workers, store and files. Where it stops, it is resumed under another layout."""
    case = Case.draw(seed)
    TRAITS_FILE.write_text(json.dumps(asdict(case.traits)))
    seen = _run_to_the_end(case, random.Random(f"layout {seed}"))
    records = read_json(_OUT / "eval_episodes.json")
    with open_store(_OUT) as store:
        actions = {_key(rollout.record): rollout.actions for rollout in store.rollouts()}
    expected = play_all(case)
    assert [_key(record) for record in records] == list(expected)

    for record, plain in zip(records, expected.values(), strict=True):
        is_unlucky = record["error"] and plain.ending != "error" and plain.has_mishap and record["attempts"] >= TRIES
        if is_unlucky:  # Its own mishap came when it had used up its other tries.
            plain.ending = "error"
            seen["given up"] += 1
        _check_trial(record, actions.get(_key(record)), plain)
        seen[plain.ending] += 1
        if record["attempts"] > 1:
            seen["restarted"] += 1
    _check_summary(read_json(_OUT / "summary.json"), expected)
    return seen


def _run_to_the_end(case, rng):
    """Run a case, and resume it until it is finished. Return where its policy ran, and the count of resumes."""
    is_served = rng.random() < 0.5
    seen = Counter(["served" if is_served else "in workers"])
    outputs = {
        "videos": rng.choice(["none", "none", "sample"]),
        "save_lerobot": rng.random() < 0.5,
        "save_step_metrics": rng.random() < 0.3,
    }
    for resumes in range(_MAX_RESUMES):
        layout = {"num_envs": rng.randint(1, 7), "num_workers": rng.choice([1, 1, 2, 3])}
        if is_served:
            layout["policy"] = Generated(may_exit=False)
        try:
            if resumes:
                robotrial.resume(_OUT, **layout)
            else:
                options = {"policy": _POLICY} | case.options() | outputs | layout
                robotrial.run(**options, output_dir=_OUT)
        except robotrial.RobotrialError as error:
            if not any(words in str(error) for words in _EXPECTED_STOPS):
                raise
            seen["resumes"] += 1
        else:
            return seen
    raise AssertionError(f"The run is unfinished after {_MAX_RESUMES} resumes.")


def _key(record):
    return record["episode_index"], record["policy_seed"]


def _check_trial(record, actions, plain):
    """Compare one trial's record and actions with what the plain loop played."""
    context = f"robotrial: {dict(record)}\nThe plain loop: {plain}"
    if plain.ending == "error":
        assert record["success"] is None, context
        return
    steps = len(plain.actions)
    first_success = None
    if any(plain.successes):
        first_success = plain.successes.index(True) + 1
    expected = {
        "success": plain.ending == "success",
        "success_once": any(plain.successes),
        "first_success_step": first_success,
        "return": sum(plain.successes),
        "episode_len": steps,
        "env_return": pytest.approx(sum(plain.rewards), rel=1e-12, abs=1e-12),
        "env_max_reward": max(plain.rewards, default=None),
    }
    if plain.last_gap is not None:
        expected["stats/gap/final"] = plain.last_gap
    assert {key: record.get(key) for key in expected} == expected, context
    assert (record["invalid_action"] is not None) == (plain.ending == "invalid action"), context
    assert actions.tolist() == plain.actions, context
    if plain.starts_solved:
        assert record["outcome_at_start"] is True, context
    elif steps and record["outcome_at_start"] is not None:
        assert plain.successes[0] == record["outcome_at_start"], context
        assert plain.successes[0] or steps == 1, context


def _check_summary(summary, trials):
    """Compare summary.json with the counts and returns of the plain loop's trials."""
    scored = {key: trial for key, trial in trials.items() if trial.ending != "error"}
    successes = sum(trial.ending == "success" for trial in scored.values())
    errors = len(trials) - len(scored)
    assert (summary["n_success"], summary["n_episodes"], summary["n_errors"]) == (successes, len(scored), errors)
    low, high = summary["success_rate_bounds"]
    assert low <= successes / len(trials), summary
    assert high >= (successes + errors) / len(trials), summary
    returns = defaultdict(list)
    for (episode, _), trial in scored.items():
        returns[episode].append(sum(trial.rewards))
    if returns:  # Each episode counts the same, however many of its seeds were scored.
        assert summary["env_return"]["mean"] == pytest.approx(fmean(map(fmean, returns.values()))), summary
