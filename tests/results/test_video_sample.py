"""Which trials `--videos sample` draws."""

from pathlib import Path

from support.commands import call
from support.toy import TOY

import robotrial
from robotrial.results.store import Outcome
from robotrial.results.videos import MAX_CAUSES, choose


def sample(*scenes):
    """The chosen trials of scenes that list each seed's outcome: a cause, "success" or "error"."""
    trials = [(episode, seed, word) for episode, words in enumerate(scenes) for seed, word in enumerate(words)]
    successes = {"success": 1, "error": None}
    outcomes = [
        Outcome(number, episode, seed, successes.get(word, 0)) for number, (episode, seed, word) in enumerate(trials)
    ]
    causes = {number: word for number, (_, _, word) in enumerate(trials)}
    return [trials[outcome.id] for outcome in choose(outcomes, "sample", causes)]


def test_each_cause_gets_a_video_of_another_scene():
    chosen = sample(["dropped", "toppled"], ["dropped", "dropped"], ["dropped", "timed out"], ["error", "dropped"])
    assert chosen == [(0, 1, "toppled"), (1, 0, "dropped"), (2, 1, "timed out")]


def test_one_cause_and_the_successes_each_get_two_scenes():
    chosen = sample(["success"] * 2, ["dropped"] * 2, ["success", "dropped"], ["success", "dropped"])
    assert chosen == [(1, 0, "dropped"), (2, 1, "dropped"), (0, 0, "success"), (2, 0, "success")]


def test_a_scene_comes_twice_if_there_is_no_other():
    chosen = sample(["dropped", "dropped", "toppled", "success", "success", "success"])
    assert [seed for _, seed, _ in chosen] == [0, 2, 3, 4]
    assert sample(["error"]) == []


def test_of_many_causes_the_commonest_are_drawn():
    chosen = sample(*([f"cause {count}"] * count for count in range(1, 13)))
    assert [word for _, _, word in chosen] == [f"cause {count}" for count in range(13 - MAX_CAUSES, 13)]


def test_a_run_has_a_video_of_each_of_its_causes():
    flags = "--num-episodes 6 --policy-seed 0,1 --episode-length-s 0.5 --num-workers 1 --output-dir out"
    assert call(f"run --task {TOY} --policy support.toy:NotANumber {flags}").status == 0
    result = robotrial.load("out")
    drawn = [record for record in result.records() if record["video_path"] and not record["success"]]
    assert len(result.failure_causes) > 2
    assert sorted(record["failure_cause"] for record in drawn) == sorted(result.failure_causes)
    assert len({record["episode_index"] for record in drawn}) == len(drawn)
    assert all(Path("out", record["video_path"]).stat().st_size for record in drawn)
