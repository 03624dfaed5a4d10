"""Programs for the robotics and maniskill environments. They fail unless a world shows what the simulator itself does.

python adapter_pictures.py aloha|mixed|maniskill
"""

import gc
import sys

import gymnasium
import numpy as np

from robotrial import RunConfig
from robotrial.core.world import Sensors, WorldOptions
from robotrial.worlds.registry import open_task

SLOTS = np.arange(2)
WITH_PICTURES = Sensors(cameras_demanded=True, as_features=True)


def started(name, **options):
    task = open_task(RunConfig(task=name, policy="zero", **options))
    world = task.make_world(WorldOptions(len(SLOTS)))
    world.reset(SLOTS, [task.source().load(index) for index in SLOTS.tolist()])
    return task, world


def features(task, world):
    observed = task.lerobot_features(world.observe(SLOTS, WITH_PICTURES))
    return {name.removeprefix("observation."): feature.values for name, feature in observed.items()}


def aloha():
    """The second slot against gym-aloha's own environment, which draws in every step."""
    task, world = started("aloha-insertion")
    assert set(world.observe(SLOTS, Sensors())["observation"]) == {"agent_pos", "environment_state"}
    plain = gymnasium.make("gym_aloha/AlohaInsertion-v0", obs_type="pixels_agent_pos")
    seen, _ = plain.reset(seed=1)
    for _ in range(3):
        ours = features(task, world)
        assert seen["pixels"]["top"].std() > 10
        np.testing.assert_array_equal(ours["images.top"][1], seen["pixels"]["top"])
        np.testing.assert_array_equal(ours["state"][1], seen["agent_pos"])
        assert not np.array_equal(*ours["images.top"])

        action = (seen["agent_pos"] + 0.1).astype(np.float32)
        world.step(SLOTS, np.stack([action, action]))
        seen, *_ = plain.step(action)


def mixed():
    """dm_control and Gymnasium's renderer in turn, while trials of either start and end."""
    worlds = [
        (*started("aloha-transfer-cube"), "images.top"),
        (*started("gymnasium_robotics:FetchPush-v4", obs_mode="rgb", success_key="is_success"), "image"),
    ]
    first = [features(task, world)[camera] for task, world, camera in worlds]
    for pictures in first:
        assert min(picture.std() for picture in pictures) > 10
        assert not np.array_equal(*pictures)

    for slot, (restarted_task, restarted_world, _) in zip((1, 0, 0, 1), worlds * 2, strict=True):
        restarted_world.reset(SLOTS[[slot]], [restarted_task.source().load(slot)])
        gc.collect()
        for (task, world, camera), pictures in zip(worlds, first, strict=True):
            np.testing.assert_array_equal(features(task, world)[camera], pictures)

    # One environment that draws twice is the last that dm_control knows of, whoever has drawn between.
    (_, aloha_world, _), (fetch_task, fetch_world, _) = worlds
    for _ in range(2):
        [picture] = aloha_world.observe(SLOTS[:1], WITH_PICTURES)["observation"]["pixels"]["top"]
        np.testing.assert_array_equal(picture, first[0][0])
        features(fetch_task, fetch_world)


def maniskill():
    """The second slot against two environments of ManiSkill's own, one for each mode of observation."""
    for env_id in ("PickCube-v1", "PegInsertionSide-v1", "PushT-v1"):
        task, world = started(f"maniskill-{env_id}")
        from mani_skill.utils.wrappers import FlattenRGBDObservationWrapper

        by_state = gymnasium.make(env_id, obs_mode="state", reconfiguration_freq=1)
        by_rgb = gymnasium.make(env_id, obs_mode="rgb", reconfiguration_freq=1)
        by_rgb = FlattenRGBDObservationWrapper(by_rgb, depth=False)
        state, _ = by_state.reset(seed=1)
        seen, _ = by_rgb.reset(seed=1)

        for _ in range(3):
            ours = features(task, world)
            pictures = np.concatenate([values for name, values in ours.items() if "images." in name], axis=-1)
            assert pictures[1].std() > 10
            np.testing.assert_array_equal(pictures[1], seen["rgb"][0])
            np.testing.assert_array_equal(ours["state"][1], seen["state"][0])
            np.testing.assert_array_equal(ours["environment_state"][1], state[0])
            assert not np.array_equal(*pictures)

            action = np.full(by_state.action_space.shape, 0.5, dtype=np.float32)
            world.step(SLOTS, np.stack([action, action]))
            state, *_ = by_state.step(action)
            seen, *_ = by_rgb.step(action)


if __name__ == "__main__":
    {"aloha": aloha, "mixed": mixed, "maniskill": maniskill}[sys.argv[1]]()
