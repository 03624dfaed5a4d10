from collections import Counter
from dataclasses import replace

import pytest
from support.blocks import play, scene
from support.commands import call, read_json

import robotrial
from robotrial.results.store import RunStore, open_store
from robotrial.worlds.blocks.episodes.dataset import DatasetSource
from robotrial.worlds.blocks.episodes.episode_set import FILE_NAME, EpisodeSet, write_set


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Episode 0 runs out of time, and episode 1 drops its block."""
    options = {"num_episodes": 2, "episode_length_s": 3.4, "videos": "none", "num_workers": 1}
    folder = tmp_path_factory.mktemp("run")
    return robotrial.run(problem="stack3", policy="support.faulty_levels:Dropping", output_dir=folder, **options)


@pytest.mark.parametrize(("at", "key"), [("last", "episode_len"), ("DROP", "drop_step"), ("7", None)])
def test_capture_takes_the_recorded_state(run, tmp_path, at, key):
    ended = call(f"capture {run.folder} --output-dir {tmp_path} --at {at}")
    assert ended.status == 0
    steps = {record["episode_index"]: record[key] if key else 7 for record in run.records()}
    source = EpisodeSet(tmp_path)
    assert len(source.indices) == (1 if key == "drop_step" else 2)
    for episode in map(source.load, source.indices):
        origin = episode.provenance["captured_from"]
        with open_store(run.folder) as store:
            state = store.rollout(origin["episode_index"])[0][steps[origin["episode_index"]]].tolist()
        assert [value for block in episode.blocks for value in (*block.position, *block.quaternion)] == state[18:]
        assert [*episode.joints, episode.finger] == state[7:15]
    if key == "drop_step":
        assert "Skipped 1 that had no drop: episode 0 seed 0" in ended.out
        document = read_json(tmp_path / FILE_NAME)
        assert document["skipped"] == [{"episode_index": 0, "policy_seed": 0, "reason": "had no drop"}]
        assert document["states"][0]["reason"] == "dropped"


def test_capture_stops_at_max_states(run, tmp_path):
    assert robotrial.capture(run.folder, tmp_path, max_states=1).num_states == 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--reasons dropped", {"dropped": 1}),
        ("--reasons Timed_Out", {"timed out": 1}),
        ("--reasons 'timed out, dropped'", {"timed out": 1, "dropped": 1}),
        ("--reasons failure timeout", {"timed out": 1, "dropped": 1}),
        ("--reasons dropped --max-states 1", {"dropped": 1}),
    ],
)
def test_capture_takes_the_reasons_that_are_named(run, tmp_path, flags, expected):
    ended = call(f"capture {run.folder} --output-dir {tmp_path} {flags}")
    assert (ended.status, "No trial has" in ended.err) == (0, False)
    assert Counter(state["reason"] for state in read_json(tmp_path / FILE_NAME)["states"]) == expected


def test_a_misspelt_reason_beside_a_good_one_is_named(run, tmp_path, caplog):
    assert robotrial.capture(run.folder, tmp_path, reasons=["dropped", "topled"]).reasons == {"dropped": 1}
    assert "No trial has the reason 'topled'" in caplog.text


@pytest.mark.parametrize("is_set", [True, False])
def test_recover_takes_the_reasons_that_are_named(run, tmp_path, is_set):
    source = robotrial.capture(run.folder, tmp_path / "set").folder if is_set else run.folder
    options = {"cameras": False, "num_workers": 1}
    (state,) = robotrial.recover(source, tmp_path / "data", reasons="dropped", **options).states
    assert (state.failure, state.origin["episode_index"], state.dataset_episode_index) == ("dropped", 1, 0)
    assert read_json(tmp_path / "data/meta/info.json")["total_episodes"] == 1
    with pytest.raises(robotrial.InputError, match="Choose another --output-dir"):
        robotrial.recover(source, tmp_path / "data", max_states=1, **options)


def test_a_trial_that_ends_during_a_capture_does_not_shift_the_others(run, tmp_path, monkeypatch):
    robotrial.capture(run.folder, tmp_path / "after")
    outcomes = RunStore.outcomes
    monkeypatch.setattr(RunStore, "outcomes", lambda store: outcomes(store)[1:])
    capture = robotrial.capture(run.folder, tmp_path / "during")
    assert (capture.num_states, capture.unfinished) == (1, 1)
    assert EpisodeSet(tmp_path / "during").load(0) == replace(EpisodeSet(tmp_path / "after").load(1), index=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("capture {run} --output-dir {new} --at first", "It takes last, drop, topple, collision, lost"),
        ("capture {run} --output-dir {new} --at 999", "2 ended before step 999"),
        ("capture {run} --output-dir {new} --max-states 0", "must lie between"),
        ("capture {run} --output-dir {new} --reasons toppled", "can name timed out (1), dropped (1)"),
        ("capture {run} --output-dir {new} --reasons ,", "names no reason"),
        ("recover {run} --output-dir {new} --reasons failure", "timeout is every failed one"),
        ("recover {run} --output-dir {new} --max-states 0", "must lie between"),
        ("capture {run} --output-dir {run}", "not an empty folder"),
        ("capture {new} --output-dir {new}", "not a run folder"),
        ("recover {run} --output-dir {run}", "not an empty folder"),
        ("recover {run} --output-dir {new} --image-size big", "WIDTHxHEIGHT"),
        ("recover {run}/.. --output-dir {new}", "not an episode set"),
    ],
)
def test_bad_usage_leaves_nothing_behind(run, tmp_path, line, message):
    ended = call(line.format(run=run.folder, new=tmp_path / "new"))
    assert (ended.status, message in ended.err, (tmp_path / "new").exists()) == (2, True, False)


def test_recoveries_of_a_run_replay_exactly(run, tmp_path):
    recovery = robotrial.recover(run.folder, tmp_path, cameras=False, num_workers=1)
    assert [(state.outcome, state.dataset_episode_index) for state in recovery.states] == [
        ("recovered", 0),
        ("recovered", 1),
    ]
    states = EpisodeSet(tmp_path)
    dataset = DatasetSource(tmp_path)
    starts = [dataset.load(index) for index in dataset.indices]
    assert [start.blocks[0].position for start in starts] == [states.load(i).blocks[0].position for i in (0, 1)]
    with open_store(tmp_path / "runs/0") as store:
        hashes = [record["trajectory_sha256"] for record in store.records()]
    assert [trial.record["trajectory_sha256"] for trial in play(starts)] == hashes
    assert robotrial.recover(run.folder, tmp_path, cameras=False, num_workers=1) == recovery
    assert robotrial.capture(tmp_path / "runs/0", tmp_path / "again", successes=True).reasons == {"success": 2}
    assert robotrial.capture(tmp_path / "runs/0", tmp_path / "named", reasons="success").reasons == {"success": 2}
    with pytest.raises(robotrial.InputError, match="No trial failed"):
        robotrial.capture(tmp_path / "runs/0", tmp_path / "none")
    with pytest.raises(robotrial.InputError, match="holds other states"):
        robotrial.recover(tmp_path / "again", tmp_path)


def test_recover_accounts_for_every_state(tmp_path):
    goal = "(on block_red block_blue)"
    blue = (0.5, -0.1)
    starts = [
        scene(goal, red=(0.5, -0.1, 1), blue=blue),
        scene(goal, red=(0.5, 0.5), blue=blue),
        scene(goal, red=(0.5, 0.1), blue=blue, green=(0.5, 0.1, 1), gray=(0.5, -0.1, 1)),
        scene(goal, red=(0.5, 0.1), blue=blue),
    ]
    write_set(tmp_path / "set", {}, [replace(one, index=i, unsettled=True) for i, one in enumerate(starts)], [])
    ended = call(
        f"recover {tmp_path}/set --output-dir {tmp_path}/data --no-cameras --episode-length-s 7 --num-workers 1"
    )
    assert ended.status == 0
    states = read_json(tmp_path / "data/recovery.json")["states"]
    assert [(state["outcome"], state["unreachable"], state["dataset_episode_index"]) for state in states] == [
        ("goal_holds", None, None),
        ("gave_up", "block_red is off the table", None),
        ("timed_out", None, None),
        ("recovered", None, 0),
    ]
    assert all(f"State {state['index']}: {state['reason']}" in ended.out for state in states[:3])
    assert "Recovered 1 of 2 reachable states. Unreachable: 1. Solved by holding still: 1." in ended.out
    assert "Holding still does not solve" not in ended.out
    assert read_json(tmp_path / "data/meta/info.json")["total_episodes"] == 1


def test_recover_tells_a_goal_that_holds_only_at_the_start(tmp_path):
    in_the_air = scene("(not (next_to block_red block_blue))", red=(0.5, -0.04, 1), blue=(0.5, -0.1))
    write_set(tmp_path / "set", {}, [replace(in_the_air, index=0, unsettled=True)], [])
    ended = call(f"recover {tmp_path}/set --output-dir {tmp_path}/data --no-cameras --episode-length-s 1")
    assert "Holding still does not solve 1 of the states whose goal holds at the start, first state 0" in ended.out
    assert "Solved by holding still: 0." in ended.out
