"""What a lerobot checkpoint tells its clients: the inputs that it takes, and what its training data looked like."""

from typing import Any

from lerobot.configs.types import FeatureType, NormalizationMode

from robotrial.core.features import ENVIRONMENT_STATE, STATE
from robotrial.core.prompt_code import PROMPT_CODE_SIZE
from robotrial.policies.lerobot.checkpoint import Checkpoint
from robotrial.policies.lerobot.mapping import Input

ACTION = "action"

_WITHOUT_LANGUAGE = ("act", "diffusion", "vqbet", "tdmpc", "gaussian_actor")
_FINE_TUNED = ("smolvla", "pi0", "pi05", "pi0_fast", "xvla")
"""The types that are trained from a base. They resize their images, and go on without a camera that they have."""
_BASE_SHAPES = ((3, 224, 224), (3, 256, 256))
"""The images of those bases. A fine-tuned checkpoint still lists them, whatever its dataset had."""


def describe_checkpoint(checkpoint: Checkpoint, reads_other_features: bool) -> dict[str, Any]:
    """The metadata by which `LeRobotTransform` feeds a checkpoint.

    Args:
        checkpoint: The checkpoint.
        reads_other_features: Whether its type may read more than cameras, the state and the environment's state.
            A checkpoint lists every column of its dataset, also those that the model never looks at.
    """
    inputs = []
    for name, feature in checkpoint.config.input_features.items():
        is_main = feature.type is FeatureType.VISUAL or name in (STATE, ENVIRONMENT_STATE)
        if is_main or reads_other_features:
            inputs.append(_describe_input(checkpoint, name, feature, is_main))

    action_shape = checkpoint.config.output_features[ACTION].shape
    action = _describe_vector(ACTION, action_shape, _statistics(checkpoint.postprocessor, ACTION))
    return {
        "policy_class": type(checkpoint.model).__name__,
        "checkpoint": checkpoint.identity,
        "loaded_from": checkpoint.name,
        "device": checkpoint.device.type,
        "obs_transform": "lerobot",
        **_sensors(inputs),
        "lerobot_inputs": [vars(described) for described in inputs],
        "lerobot_action": vars(action),
        "reads_prompt": checkpoint.config.type not in _WITHOUT_LANGUAGE,
        "notes": _unnormalised_notes(checkpoint),
    }


def _describe_input(checkpoint: Checkpoint, name: str, feature: Any, is_main: bool) -> Input:
    dataset_name = checkpoint.dataset_names.get(name)
    if feature.type is FeatureType.VISUAL:
        return Input(
            name,
            list(feature.shape),
            is_image=True,
            is_optional=_was_left_empty(checkpoint, name),
            takes_any_size=_resizes_images(checkpoint.config) and tuple(feature.shape) in _BASE_SHAPES,
            dataset_name=dataset_name,
        )

    statistics = _statistics(checkpoint.preprocessor, name)
    return _describe_vector(name, feature.shape, statistics, is_optional=not is_main, dataset_name=dataset_name)


def _describe_vector(name: str, shape: tuple[int, ...], statistics: dict[str, Any], **further: Any) -> Input:
    """A fine-tuned checkpoint keeps the shapes of its base in its configuration. Its statistics have the true ones."""
    for statistic in ("mean", "min", "q01"):
        if statistic in statistics:
            shape = statistics[statistic].shape or shape

    low = None
    high = None
    if "min" in statistics and "max" in statistics:
        low = statistics["min"].flatten().tolist()
        high = statistics["max"].flatten().tolist()
    return Input(name, list(shape), low=low, high=high, **further)


def _resizes_images(config: Any) -> bool:
    return config.type in _FINE_TUNED and getattr(config, "resize_imgs_with_padding", True) is not None


def _was_left_empty(checkpoint: Checkpoint, camera: str) -> bool:
    """Whether the model has a place for this camera that no camera of its dataset took."""
    if checkpoint.config.type not in _FINE_TUNED:
        return False
    renamed_cameras = checkpoint.dataset_names.keys() & checkpoint.config.image_features.keys()
    was_passed_over = bool(renamed_cameras) and camera not in renamed_cameras
    return "empty_camera" in camera or was_passed_over


def _sensors(inputs: list[Input]) -> dict[str, str]:
    """The `obs_mode` and `image_size` under which a world shows these inputs."""
    cameras = [described for described in inputs if described.is_image and not described.is_optional]
    if not cameras:
        return {"obs_mode": "state"}

    sizes = {described.name: described.size for described in inputs}
    reads_objects = sizes.get(ENVIRONMENT_STATE) not in (None, PROMPT_CODE_SIZE)
    sensors = {"obs_mode": "rgb+state" if reads_objects else "rgb"}

    largest = max(cameras, key=lambda camera: camera.size)
    if not largest.takes_any_size:
        _, height, width = largest.shape
        sensors["image_size"] = f"{width}x{height}"
    return sensors


def _normalisers(processor: Any) -> list[Any]:
    return [step for step in processor.steps if hasattr(step, "norm_map") and hasattr(step, "stats")]


def _statistics(processor: Any, name: str) -> dict[str, Any]:
    """The statistics of the training data that a processor holds for a feature, as tensors by name."""
    prefix = f"{name}."
    statistics = {}
    for step in _normalisers(processor):
        for key, values in step.state_dict().items():
            if key.startswith(prefix):
                statistics[key.removeprefix(prefix)] = values
    return statistics


def _unnormalised_notes(checkpoint: Checkpoint) -> list[str]:
    """lerobot passes over a feature without statistics in silence."""
    features = [
        (checkpoint.preprocessor, STATE, checkpoint.config.input_features.get(STATE)),
        (checkpoint.postprocessor, ACTION, checkpoint.config.output_features[ACTION]),
    ]
    notes = []
    for processor, name, feature in features:
        if feature is None or _statistics(processor, name):
            continue
        modes = {step.norm_map.get(feature.type, NormalizationMode.IDENTITY) for step in _normalisers(processor)}
        if modes - {NormalizationMode.IDENTITY}:
            notes.append(
                f"The checkpoint normalises {name}, but has no statistics for it, so the values pass unchanged. "
                "A base model needs fine-tuning first."
            )
    return notes
