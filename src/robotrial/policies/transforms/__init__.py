"""Observation transforms: from what the world shows to what a model expects, and back for its actions."""

from typing import Any

from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.base import BaseObsTransform

BUILT_IN = {
    "maniflow": "robotrial.policies.transforms.maniflow:ManiFlowTransform",
    "maniflow_blocks_table": "robotrial.policies.transforms.maniflow:ManiFlowTransform",
    "droid": "robotrial.policies.transforms.droid:DroidTransform",
    "droid_jointpos": "robotrial.policies.transforms.droid:DroidJointPositionTransform",
    "libero": "robotrial.policies.transforms.libero:LiberoTransform",
    "lerobot": "robotrial.policies.lerobot.transform:LeRobotTransform",
    "gr00t": "robotrial.policies.transforms.gr00t:Gr00tTransform",
    "gr00t_robocasa365": "robotrial.policies.transforms.gr00t:Gr00tTransform",
    "gr00t_nvidia": "robotrial.policies.transforms.gr00t:NvidiaGr00tTransform",
    "vla_eval": "robotrial.policies.transforms.vla_eval:VlaEvalTransform",
    "vla_eval_robocasa365": "robotrial.policies.transforms.vla_eval:VlaEvalRoboCasa365Transform",
}


def load_transform(name: str | None, config: PolicyOptions, metadata: dict[str, Any]) -> BaseObsTransform:
    """Build an observation transform for a model.

    Args:
        name: A key of `BUILT_IN`, an entry point or `package.module:Name`. `None` gives one that changes nothing.
        config: The run's options.
        metadata: What the model says about itself.
    """
    return find_transform(name)(config, metadata)


def find_transform(name: str | None) -> type[BaseObsTransform]:
    """The class that `load_transform` builds for this name."""
    if name is None:
        return BaseObsTransform

    transform_class = plugins.load("transform", name, BUILT_IN)
    if not (isinstance(transform_class, type) and issubclass(transform_class, BaseObsTransform)):
        raise InputError(f"--obs-transform {name} must name a subclass of robotrial.BaseObsTransform.")
    return transform_class
