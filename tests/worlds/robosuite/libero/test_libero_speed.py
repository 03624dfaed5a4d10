"""What makes LIBERO fast leaves it the benchmark: fast stepping, the kept scene, and its one renderer."""

import json
import shlex
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support.commands import call, hashes, read_json
from support.libero_runs import module, succeed

pytestmark = pytest.mark.xdist_group("libero")

SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
RUN = "--episodes-per-task 1 --episode-length-s 0.5 --videos none --no-save-lerobot --num-workers 1"


def printed(line):
    return [json.loads(row) for row in succeed(line).stdout.splitlines() if row.startswith("{")]


def test_fast_stepping_follows_stock_stepping_from_equal_states():
    """Without the solves that only warm the solver up, a tenth of these steps are over 1e-9 off, and some 1e-4."""
    cases = {
        "plain": {"task": "libero_goal:1"},
        "with the books kept": {"task": "libero_goal:1", "is_watched": True},
        "in a harness's loop": {"task": "libero_10:3", "libero_loop": "openpi"},
        "near a singularity": {"task": "libero_goal:1", "arguments": {"controller": "OSC_POSITION"}},
        "not compiled": {"task": "libero_goal:1", "arguments": {"controller": "JOINT_POSITION"}},
    }
    (gaps,) = printed(f"support.fast_stepping {shlex.quote(json.dumps(cases))} 80")

    for name, gap in gaps.items():
        assert np.quantile(gap["qpos"], 0.9) < 1e-11, name
        assert np.quantile(gap["observation"], 0.95) < 1e-7, name
        assert not any(gap["success"] + gap["reward"]), name
    assert set(gaps["plain"]["stock_controls"]) == {0}
    assert set(gaps["with the books kept"]["stock_controls"]) == {2}
    assert gaps["with the books kept"]["qpos"] == gaps["plain"]["qpos"]
    assert np.quantile(gaps["with the books kept"]["torques"], 0.9) < 1e-6
    assert max(gaps["near a singularity"]["stock_controls"]) > 0
    assert set(gaps["not compiled"]["stock_controls"]) == {25}


@pytest.mark.parametrize(
    ("tasks", "starts", "options"),
    [
        ("libero_goal:7", 3, {"libero_loop": "openpi"}),
        pytest.param(",".join(f"{suite}:{n}" for suite in SUITES for n in (2, 4, 8)), 3, {}, marks=pytest.mark.slow),
        pytest.param("libero_spatial:4,libero_10:2", 3, {"stepping": "stock"}, marks=pytest.mark.slow),
    ],
)
def test_a_trial_among_others_is_the_one_of_a_new_process(tasks, starts, options):
    (trials,) = printed(f"support.trial_orders {tasks} {starts} 16 {shlex.quote(json.dumps(options))}")
    assert trials["shuffled"] == trials["alone"]
    assert len(set(trials["alone"])) == len(trials["alone"]) - 1


@pytest.mark.parametrize(
    ("tasks", "states"),
    [
        ("libero_spatial:0,libero_spatial:4", 2),
        pytest.param(",".join(f"{suite}:{n}" for suite in SUITES for n in (2, 8)), 10, marks=pytest.mark.slow),
    ],
)
def test_the_pictures_are_those_of_the_plain_renderer(tasks, states):
    """The tasks of libero_spatial and of libero_goal share a renderer."""
    (unequal_pixels,) = printed(f"support.stock_pictures {tasks} {states} 96")
    assert list(unequal_pixels.values()) == [[0] * 2 * states] * len(tasks.split(","))


@pytest.mark.parametrize("options", [{}, pytest.param({"libero_loop": "openpi"}, marks=pytest.mark.slow)])
def test_pictures_that_are_drawn_ahead_are_those_drawn_on_demand(options):
    (counts,) = printed(f"support.drawn_ahead libero_spatial:0 61 {shlex.quote(json.dumps(options))}")
    assert counts == {"pictures": 32, "distinct": 28, "drawn_ahead": 12, "unequal": 0}


def test_a_users_code_can_save_the_model_with_its_textures():
    (saved,) = printed("support.saved_model libero_spatial:0")
    assert saved == {"has_textures": True, "has_present_places": True}


def forget_stepping(folder, trials_kept):
    """Make a run with stock stepping what it was before there was an option, with only its first trials."""
    with closing(sqlite3.connect(f"{folder}/run.sqlite")) as store, store:
        store.execute("UPDATE run SET header = json_remove(header, '$.args.stepping')")
        store.execute("DELETE FROM rollouts WHERE id >= ?", [trials_kept])
        store.execute("DELETE FROM trials WHERE id >= ?", [trials_kept])


@pytest.mark.parametrize("task", ["libero/libero_goal", pytest.param("libero_goal", marks=pytest.mark.slow)])
def test_an_older_run_keeps_stock_stepping_and_compares_under_a_note(task):
    flags = f"--task {task} --episode-indices 0,1 --policy random {RUN.removeprefix('--episodes-per-task 1')}"
    succeed(f"robotrial run {flags} --stepping stock --output-dir old")
    succeed(f"robotrial run {flags} --baseline old --output-dir new")
    stock = hashes("old")
    assert not set(stock.values()) & set(hashes("new").values())

    protocols = [json.dumps(read_json(f"{folder}/summary.json")["protocol"]) for folder in ("old", "new")]
    assert "stepping" not in protocols[0]
    assert '"stepping": "fast"' in protocols[1]

    forget_stepping("old", trials_kept=1)
    refused = module("robotrial resume old --stepping fast")
    assert "--stepping was stock and is now fast" in " ".join(refused.stderr.split())
    succeed("robotrial resume old")
    assert hashes("old") == stock

    ended = call("compare old new")
    assert ended.status == 0
    assert "ran with fast stepping, and old without" in " ".join((ended.out + ended.err).split())
    assert "fast stepping" in call("table new").out


@pytest.mark.slow
def test_an_older_sweep_goes_on_with_stock_stepping():
    flags = f"--task libero_goal:0 {RUN} --output-dir out"
    succeed(f"robotrial sweep zero {flags} --stepping stock")
    forget_stepping("out/zero", trials_kept=1)
    succeed(f"robotrial sweep zero random {flags}")
    assert "stepping" not in read_json("out/random/summary.json")["protocol"]["world"]
