"""The blocks world's observations under the names that they have in its datasets."""

from typing import Any

import numpy as np

from robotrial.core.features import ENVIRONMENT_STATE, STATE, Feature, camera_features
from robotrial.core.prompt_code import encode_prompts
from robotrial.worlds.blocks.recordings.columns import VIDEO_PREFIX
from robotrial.worlds.blocks.workcell import POSE_SIZE


def lerobot_features(observation: dict[str, Any]) -> dict[str, Feature]:
    """The joints and the prompt's code, and the cameras and the blocks' poses if the observation has them.

    A dataset's environment state is either the poses or the code. Its width tells which a checkpoint wants.
    """
    features = {STATE: Feature(observation["agent"]["joint_pos"], "the 7 joints and the finger")}

    code = encode_prompts(observation["prompt"])
    features["prompt_code"] = Feature(code, "the prompt as numbers", aliases=(ENVIRONMENT_STATE,))

    features |= camera_features(observation, VIDEO_PREFIX)

    if "objects" in observation:
        poses = np.nan_to_num(observation["objects"]["pose"])
        flat_poses = poses.reshape(len(poses), -1)
        features[ENVIRONMENT_STATE] = Feature(flat_poses, "the blocks' poses", object_size=POSE_SIZE)
    return features
