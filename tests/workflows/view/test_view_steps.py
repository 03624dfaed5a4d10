"""What the viewer says of a step, held against what the policy itself wrote down."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.toy import BAD, TOY
from support.viewing import DIARIST, get, read_diary

import robotrial

REACH = "support.gym_envs:Reach-v0"
SMALL = {"num_workers": 1, "videos": "none", "save_lerobot": False, "output_dir": "a"}


def step_of(viewer, episode_index, step):
    return get(viewer.url, f"steps/episode_{episode_index:06d}_seed_0/{step}.json").json()


def pixels(image):
    content = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))
    return np.array(Image.open(io.BytesIO(content)))


def assert_shows(shown, seen):
    """Every value of the observation is shown, bit for bit, and no other."""
    assert shown["prompt"] == seen.pop("prompt")
    for image in shown["images"]:
        assert np.array_equal(pixels(image), seen.pop(f"images.{image['name']}.rgb"))
    assert shown["values"].keys() == seen.keys()
    for name, value in seen.items():
        value = np.ravel(value)
        np.testing.assert_array_equal(np.array(shown["values"][name], dtype=value.dtype), value, name)


@pytest.mark.parametrize(
    ("options", "policy_args", "num_images"),
    [
        (
            {"task": REACH, "episode_length_s": 0.4, "vary": "image_noise=0.1,state_noise=0.01,prompt=words.txt"},
            {"width": 2, "obs_mode": "rgb+state"},
            1,
        ),
        (
            {"problem": "stack2", "episode_length_s": 0.32, "image_size": "32x18", "vary": "camera=0.1,mass=1"},
            {"width": 8, "obs_mode": "rgb+state", "control_mode": "arm_relative_joint_gripper_binary"},
            2,
        ),
    ],
    ids=["gymnasium", "blocks"],
)
def test_a_step_shows_what_the_policy_got_and_gave(options, policy_args, num_images):
    Path("words.txt").write_text("would you {prompt}?\nnow {prompt}!")
    robotrial.run(policy=DIARIST, policy_args=policy_args, num_episodes=2, **options, **SMALL)
    with robotrial.view("a", port=0) as viewer:
        for episode_index, step, asked_at in [(1, 4, 3), (1, 6, 6), (1, 2, 0), (0, 3, 3), (0, 8, 6)]:
            shown = step_of(viewer, episode_index, step)
            seen, sent = read_diary(episode_index, asked_at)
            assert (shown["step"], shown["asked_at"], len(shown["images"])) == (step, asked_at, num_images)
            assert_shows(shown, seen)
            assert np.array_equal(shown["actions"], sent[: 8 - asked_at])
            ending = ["The trial ended after step 8. Any further actions of this call were not played."]
            assert shown["notes"] == (ending if asked_at == 6 else [])
        assert get(viewer.url, "steps/episode_000000_seed_0/9.json").text == "This trial has only 8 steps."


def test_a_low_level_is_shown_with_its_command():
    policy_args = {"width": 8, "obs_mode": "state", "takes_commands": True}
    robotrial.run(
        problem="stack2", policy=DIARIST, policy_args=policy_args, num_episodes=1, episode_length_s=0.2, **SMALL
    )
    with robotrial.view("a", port=0) as viewer:
        shown = step_of(viewer, 0, 3)
    seen, _ = read_diary(0, 3)
    assert_shows(shown, {name: value for name, value in seen.items() if not name.startswith("command.")})
    assert any(note.startswith("The high level's command was: pick") for note in shown["notes"])


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"task_args": {"unseeded": True}}, "what the policy saw here cannot be shown"),
        ({"policy": "random", "policy_args": {}}, "is sent no observation"),
    ],
)
def test_no_observation_is_made_up(options, note):
    options = {"policy": DIARIST, "policy_args": {"width": 2}} | options
    robotrial.run(task=REACH, num_episodes=1, **options, **SMALL)
    with robotrial.view("a", port=0) as viewer:
        shown = step_of(viewer, 0, 3)
    assert (shown["images"], shown["values"]) == ([], {})
    assert note in " ".join(shown["notes"])


def test_actions_that_are_not_as_they_were_sent_say_so():
    options = {"vary": "action_noise=0.1", "action_horizon": 2, "num_episodes": 1}
    robotrial.run(task=REACH, policy=DIARIST, policy_args={"width": 2}, **options, **SMALL)
    with robotrial.view("a", port=0) as viewer:
        shown = step_of(viewer, 0, 3)
    assert (shown["asked_at"], len(shown["actions"])) == (2, 2)
    assert shown["notes"] == [
        "Of each chunk, only the first 2 actions were played and kept.",
        "The actions are shown as they were played, after --vary action_noise.",
    ]


def test_the_call_that_gave_an_invalid_action_is_shown():
    options = {"policy_args": {"width": 2, "breaks_at": 6}, "episode_indices": [BAD]}
    robotrial.run(task=TOY, policy=DIARIST, **options, **SMALL)
    with robotrial.view("a", port=0) as viewer:
        shown = step_of(viewer, BAD, 6)
    assert (shown["asked_at"], shown["actions"]) == (6, [])
    assert_shows(shown, read_diary(0, 6)[0] | {"prompt": shown["prompt"]})
    assert "NaN or infinite" in shown["notes"][0]
