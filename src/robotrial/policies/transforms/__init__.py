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
    "gr00t": "robotrial.policies.transforms.gr00t:Gr00tTransform",
    "gr00t_robocasa365": "robotrial.policies.transforms.gr00t:Gr00tTransform",
    "gr00t_nvidia": "robotrial.policies.transforms.gr00t:NvidiaGr00tTransform",
}


def load_transform(name: str | None, config: PolicyOptions, metadata: dict[str, Any]) -> BaseObsTransform:
    if name is None:
        return BaseObsTransform(config, metadata)
    transform = plugins.load("transform", name, BUILT_IN)
    if not (isinstance(transform, type) and issubclass(transform, BaseObsTransform)):
        raise InputError(f"--obs-transform {name} must name a subclass of robotrial.BaseObsTransform.")
    return transform(config, metadata)
