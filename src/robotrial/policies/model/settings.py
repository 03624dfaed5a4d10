"""How a model is called. Each setting is taken from the flags, else from its metadata, else from its transform."""

import math
from numbers import Integral, Real
from typing import Any, get_args

from robotrial.config.common import ControlMode, ObsMode
from robotrial.config.text import parse_size
from robotrial.core.task import Task
from robotrial.core.world import Sensors
from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.plugins import is_users
from robotrial.policies.model.modes import PD_MODE, PLAY_MODE
from robotrial.policies.model.rates import Resampler, is_same_rate
from robotrial.policies.options import PolicyOptions
from robotrial.policies.toyblocks import is_maniflow
from robotrial.policies.transforms import find_transform, load_transform
from robotrial.policies.transforms.base import BaseObsTransform
from robotrial.policies.transforms.maniflow import ManiFlowTransform

_LOWEST_HZ = 0.1
_HIGHEST_HZ = 10_000
_LONGEST_HISTORY = 1000


class ModelSettings:
    """The settings of one model in one run.

    Args:
        config: The run's options.
        metadata: What the model says about itself.
        task: It gives the world's control rate, and the horizon for a model that states none.

    Attributes:
        transform: The observation transform.
        control_mode: How the world must read the actions. `None` for the world's default.
        horizon: How many actions of a chunk are played. `None` for all.
        resampler: What fits chunks to the world's rate. `None` if each action is played for one step.
        sensors: What the model is shown.
        history_steps: The length of a request's axis of time. `None` if it has none.
        batched: Whether all environments go into one request.
        mode_kind: What the model's extra action column means. `None` if it has none.

    Raises:
        InputError: If the metadata or the transform states a value that cannot be used.
    """

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any], task: Task | None) -> None:
        self._config = config
        self._metadata = metadata

        if config.feature_map and "lerobot_inputs" not in metadata:
            raise InputError("--feature-map is for lerobot checkpoints. Give this policy an --obs-transform instead.")

        self.transform = self.new_transform()
        if config.depth_aug and not isinstance(self.transform, ManiFlowTransform):
            raise InputError("--depth-aug is for the maniflow transforms. Name one, or leave it out.")

        self.control_mode: ControlMode | None = self._stated("control_mode")
        _check_choice("control_mode", self.control_mode, get_args(ControlMode))
        self.horizon = self._read_horizon(task)
        self.resampler = self._make_resampler(task)
        self.sensors = self._read_sensors()

        self.batched = is_batched(config, metadata, self.transform)

        self.mode_kind: str | None = metadata.get("action_dim8")
        _check_choice("action_dim8", self.mode_kind, (PD_MODE, PLAY_MODE))
        self.history_steps = self._read_history_steps()

    def new_transform(self) -> BaseObsTransform:
        """Build an instance of the observation transform."""
        return load_transform(_transform_name(self._config, self._metadata), self._config, self._metadata)

    def _stated(self, name: str) -> Any:
        """The first value that the flags, the metadata or the transform give for a setting, or `None`."""
        from_flags = getattr(self._config, name, None)
        if from_flags is not None:
            return from_flags
        from_metadata = self._metadata.get(name)
        if from_metadata is not None:
            return from_metadata
        return getattr(self.transform, name)

    def _read_horizon(self, task: Task | None) -> int | None:
        horizon = self._stated("action_horizon")
        if horizon is None:
            return None if task is None else task.action_horizon
        if not isinstance(horizon, Real) or not math.isfinite(horizon):
            raise InputError(f"The policy's action_horizon is {horizon!r}. Make it a number, or set --action-horizon.")
        return max(1, int(float(horizon)))  # ToyBlocks' 0 asks at every step.

    def _make_resampler(self, task: Task | None) -> Resampler | None:
        policy_hz = self._stated("control_hz")
        if policy_hz is None or task is None:
            return None

        is_number = isinstance(policy_hz, Real) and not isinstance(policy_hz, bool)
        if not is_number or not _LOWEST_HZ <= policy_hz <= _HIGHEST_HZ:
            raise InputError(
                f"The policy's control_hz is {policy_hz!r}. Make it the number of its actions per second, "
                f"from {_LOWEST_HZ} to {_HIGHEST_HZ}."
            )
        if is_same_rate(policy_hz, task.control_hz):
            return None
        return Resampler(float(policy_hz), float(task.control_hz), self.control_mode)

    def _read_history_steps(self) -> int | None:
        steps = self._stated("history_steps")
        if steps is None:
            return None
        if not isinstance(steps, Integral) or not 1 <= int(steps) <= _LONGEST_HISTORY:
            raise InputError(f"The policy's history_steps is {steps!r}. Make it a number from 1 to {_LONGEST_HISTORY}.")
        if self.resampler is not None or self.mode_kind is not None:
            raise InputError(
                "A policy with history_steps must act at the world's rate, and have no mode column. "
                "Take history_steps out of its metadata, and keep the observations in the policy."
            )
        return int(steps)

    def _read_sensors(self) -> Sensors:
        obs_mode = self._stated("obs_mode")
        _check_choice("obs_mode", obs_mode, get_args(ObsMode))
        has_cameras = "rgb" in obs_mode
        model_asks_for_cameras = "rgb" in str(self._metadata.get("obs_mode"))
        image_size = self._stated("image_size")
        return Sensors(
            cameras=has_cameras,
            depth=self._config.depth or bool(self._metadata.get("depth")) or self.transform.depth,
            state="state" in obs_mode,
            image_size=parse_size(image_size) if image_size else None,
            cameras_demanded=has_cameras and model_asks_for_cameras,
            as_features=self.transform.reads_features,
        )


def is_batched(config: PolicyOptions, metadata: dict[str, Any], transform: BaseObsTransform | None = None) -> bool:
    """Whether all environments go into one request. Without the built `transform`, its class has the last say."""
    stating = transform or find_transform(_transform_name(config, metadata))
    asks_for_batches = bool(metadata.get("supports_batched_obs", stating.batched))
    return config.batched or (asks_for_batches and not config.unbatched)


def has_users_transform(config: PolicyOptions, metadata: dict[str, Any]) -> bool:
    """Whether a model with this metadata is given a transform that is not built in."""
    return is_users(find_transform(_transform_name(config, metadata)))


def _transform_name(config: PolicyOptions, metadata: dict[str, Any]) -> str | None:
    default = "maniflow" if is_maniflow(metadata) else None
    return config.obs_transform or metadata.get("obs_transform", default)


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Refuse a value that is none of the choices. The error names the metadata's key, as the flags are sound."""
    if value is not None and value not in choices:
        raise unknown(name, str(value), choices)
