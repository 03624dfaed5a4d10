"""`robotrial stress` on the real blocks world, at the smallest size that gives a verdict."""

from support.commands import hashes

import robotrial
from robotrial.runner.plan import make_plan
from robotrial.variations.registry import axes_of

OPTIONS = {"problem": "stack2", "episode_length_s": 6, "num_workers": 1, "videos": "none", "refine": 0}


def test_a_moved_camera_breaks_the_demos_policy():
    demo = {"policy": "robotrial.worlds.blocks.demo:DemoPolicy", "policy_args": {"aim_error": 0}}
    result = robotrial.stress(**OPTIONS, **demo, num_episodes=8, axes="camera=0.1", output_dir="out")
    camera = result.axis("camera")
    assert camera.is_fragile
    assert 0 < camera.breaking_point <= 0.1


def test_no_visual_axis_affects_the_oracle():
    task = make_plan(robotrial.RunConfig(problem="stack2", policy="oracle")).task
    visual = {name: axis.levels[-1] for name, axis in axes_of(task).items() if axis.affects == "images"}
    assert {"camera", "light", "texture", "blur"} <= visual.keys()

    result = robotrial.stress(**OPTIONS, policy="oracle", num_episodes=2, axes=visual, output_dir="out")
    assert result.policies[0].plain.rate == 1
    for axis in result.axes:
        assert axis.verdict == "not_reached", axis.name
        assert hashes(axis.levels[0].folder) == hashes("out/plain")
