import json
from pathlib import Path

import av
import pytest
from support.commands import call, read_json
from support.toy import SEEKER, TOY

from robotrial.results.summary import next_stage

RUN = f"run --task support.kitchen_toy:Saved --policy {SEEKER} --episode-length-s 0.7 --output-dir out"


def test_a_run_of_a_saved_set_has_its_funnel_breakdown_and_rollout_folders():
    ended = call(f"{RUN} --expected-episodes 12 --num-envs 3 --videos failures")
    summary = read_json("out/summary.json")
    assert (ended.status, summary["errors"]) == (1, {"Episode 5 is not as it was saved.": 1})
    counts = {name: (rate["count"], rate["n"]) for name, rate in summary["breakdown"]["object"].items()}
    assert counts == {"[b]donut": (3, 3), "jar": (4, 4), "teapot": (0, 4)}
    assert summary["lost_before"] == {"moved": 0, "near": 4, "success": 0}
    assert "In 2 of the trials: The masses changed." in summary["notes"]
    assert all(text in ended.out for text in ("Lost before", "[b]donut"))
    assert "Layout" not in ended.out
    assert Path("out/kept/11.txt").read_text() == "start"
    folder = Path("out/rollouts/episode_000008")
    assert "success: false" in (folder / "info.txt").read_text()
    brightness = []
    for view in ("center", "wrist"):
        with av.open(folder / f"{view}.mp4") as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
        assert (len(frames), frames[0].shape) == (8, (32, 32, 3))
        brightness.append(frames[0].mean())
    assert brightness[0] < 50 < 200 < brightness[1]


def test_per_object_picks_the_first_episodes_of_each():
    assert json.loads(call(f"{RUN} --per-object 2 --dry-run").out)["trials"] == 6
    call(f"{RUN} --per-object 1 --videos none")
    assert [record["episode_index"] for record in read_json("out/eval_episodes.json")] == [0, 4, 8]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --expected-episodes 160", "holds 12 episodes, and --expected-episodes is 160"),
        (f"run --task {TOY} --policy zero --expected-episodes 3", "these scenes are sampled"),
        (f"run --task {TOY} --policy zero --per-object 3", "Episode 0 names no object"),
    ],
)
def test_a_choice_that_cannot_be_made_is_refused(line, message):
    ended = call(line)
    assert (ended.status, message in ended.err) == (2, True)


def test_a_trial_is_lost_after_the_furthest_stage_that_it_reached():
    assert next_stage({"grasped": False, "lifted": False}) == "grasped"
    assert next_stage({"grasped": True, "lifted": False}) == "lifted"
    assert next_stage({"grasped": False, "lifted": True}) == "success"
