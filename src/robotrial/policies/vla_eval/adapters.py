"""What vla-eval's adapter of each benchmark sends to a model, and how it reads the actions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.spatial.transform import Rotation

from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.rotations import axis_angle
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.gr00t import Gr00tTransform
from robotrial.policies.vla_eval.hello import Hello

SEND_WRIST = "send_wrist_image"
SEND_STATE = "send_state"
ABSOLUTE = "absolute_action"
UNFOLDED = "quat_no_antipodal"
CAMERA_SIZE = "camera_size"
CONTROLLER_POSE = "controller_pose"
"""Under `agent`: the hand's position and rotation vector, as its controller has them."""

_ARM_WIDTH = 7
_WRIST_WORDS = ("wrist", "hand", "gripper")
_ARM_FORMATS = {
    "position": ("delta_xyz",),
    # Checkpoints for robosuite's controller call its small rotations by either name.
    "rotation": ("axis_angle", "euler_xyz"),
    "gripper": ("binary_close_positive",),
}


class Adapter(ABC):
    """One benchmark's conventions, as a server's `hello` sets them.

    Args:
        hello: What the server declares.
        config: The run's options.
        width: The number of columns in the world's actions.
    """

    name: ClassVar[str]
    """What the conventions are called in the run's notes."""
    applied: ClassVar[tuple[str, ...]] = (SEND_WRIST, SEND_STATE, CAMERA_SIZE)
    """The parameters that it follows."""
    stock_parameters: ClassVar[tuple[str, ...] | None] = None
    """The parameters of the protocol that the stock adapter takes. `None` where there is no stock adapter."""
    state_formats: ClassVar[tuple[str, ...] | None] = None
    """The formats of the state that its observations serve. `None` if it cannot tell."""

    def __init__(self, hello: Hello, config: PolicyOptions, width: int) -> None:
        self._hello = hello
        self._config = config
        self._width = width

    @abstractmethod
    def observe(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The `images` and the states for a batched observation."""

    @abstractmethod
    def describe_actions(self) -> str:
        """How the actions are read, for the run's notes."""

    def read_actions(self, actions: np.ndarray) -> np.ndarray:
        """Turn the model's (T, B, D) actions into the world's."""
        return actions

    def action_formats(self) -> Mapping[str, tuple[str, ...]] | None:
        """The formats that each part of an action may have. `None` if the world does not say."""
        return None

    def action_width(self) -> int:
        """How many numbers the model's actions have."""
        return self._width


class LiberoAdapter(Adapter):
    """LIBERO: mirrored images, a state of 8 numbers, and a gripper that opens below 0 and else closes."""

    name = "vla-eval's conventions for LIBERO"
    applied = (*Adapter.applied, ABSOLUTE, UNFOLDED)
    stock_parameters = ("suite", "seed", "env_seed", "num_steps_wait", "max_steps")
    # X-VLA declares the state of its model, which its server builds from this one.
    state_formats = ("eef_pos3_axisangle3_gripper2", "rot6d_interleaved_proprio_20d")

    def observe(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The scene, and as asked the wrist and the states. OpenGL's frame, turned by half, is ours in a mirror."""
        images = {"agentview": _camera(obs, "agentview")[:, :, ::-1]}
        if self._hello.asks(SEND_WRIST):
            images["wrist"] = _camera(obs, "robot0_eye_in_hand")[:, :, ::-1]
        request: dict[str, Any] = {"images": images}
        if not self._hello.asks(SEND_STATE):
            return request

        agent = obs["agent"]
        if self._hello.asks(UNFOLDED):
            rotation = axis_angle(agent["eef_quat"])
        else:
            rotation = Rotation.from_quat(agent["eef_quat"]).as_rotvec()
        request["states"] = np.hstack([agent["eef_pos"], rotation, agent["gripper_qpos"]])
        if CONTROLLER_POSE in agent:
            request["controller_states"] = np.hstack([agent[CONTROLLER_POSE], agent["gripper_qpos"]], dtype=np.float32)
        return request

    def describe_actions(self) -> str:
        """Whether the actions are poses or moves, and how the gripper is read."""
        kind = "absolute poses" if self._hello.asks(ABSOLUTE) else "moves"
        return f"{kind} of the hand, with a gripper that opens below 0 and else closes"

    def read_actions(self, actions: np.ndarray) -> np.ndarray:
        """Set the gripper to -1 or 1."""
        gripper = np.where(actions[..., -1:] < 0, -1.0, 1.0)
        return np.concatenate([actions[..., :-1], gripper], axis=-1)

    def action_formats(self) -> Mapping[str, tuple[str, ...]]:
        """Those of an arm. X-VLA declares differences although it asks for absolute actions, and gives those."""
        if self._hello.asks(ABSOLUTE):
            return _ARM_FORMATS | {"position": ("absolute_xyz", "delta_xyz"), "rotation": ("axis_angle",)}
        return _ARM_FORMATS


class RoboCasaAdapter(Adapter):
    """RoboCasa with the arm alone: two upright cameras, a state of 9 numbers, and 7 actions."""

    name = "vla-eval's conventions for RoboCasa"
    stock_parameters = ("tasks", "robot", "max_steps", "obj_instance_split", "eval_scenes", "seed")
    state_formats = ("base_frame_eef_pos3_quat4_gripper2",)

    def observe(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Both cameras, and as asked the hand's pose in the base's frame with the fingers."""
        images = {name: _camera(obs, name) for name in ("robot0_agentview_left", "robot0_eye_in_hand")}
        request: dict[str, Any] = {"images": images}
        if self._hello.asks(SEND_STATE):
            agent = obs["agent"]
            request["states"] = np.hstack([agent["base_to_eef_pos"], agent["base_to_eef_quat"], agent["gripper_qpos"]])
        return request

    def describe_actions(self) -> str:
        """That only the arm moves."""
        return "moves of the hand and the gripper, with the base and the torso still"

    def read_actions(self, actions: np.ndarray) -> np.ndarray:
        """Add zeros for the base and the torso."""
        if actions.shape[-1] != _ARM_WIDTH:
            raise InputError(
                f"The server's actions have {actions.shape[-1]} numbers, and {self.name} have {_ARM_WIDTH}. "
                "For a model of RoboCasa365, add --obs-transform vla_eval_robocasa365."
            )
        still = np.zeros((*actions.shape[:-1], self._width - _ARM_WIDTH))
        return np.concatenate([actions, still], axis=-1)

    def action_formats(self) -> Mapping[str, tuple[str, ...]]:
        """Those of an arm."""
        return _ARM_FORMATS

    def action_width(self) -> int:
        """That of an arm."""
        return _ARM_WIDTH


class RoboCasa365Adapter(Adapter):
    """RoboCasa365: the keys and actions of its Gymnasium wrapper, which are also GR00T's."""

    name = "vla-eval's conventions for RoboCasa365"
    stock_parameters = ("tasks", "max_steps", "split", "seed", "success_check_interval")
    state_formats = ()

    def __init__(self, hello: Hello, config: PolicyOptions, width: int) -> None:
        super().__init__(hello, config, width)
        self._wrapper = Gr00tTransform(config, {})

    def observe(self, obs: dict[str, Any]) -> dict[str, Any]:
        """Three cameras and five states, by name."""
        with_time_axis = self._wrapper.transform(obs)
        images = {key: value[:, 0] for key, value in with_time_axis.items() if key.startswith("video.")}
        state = {key: value[:, 0] for key, value in with_time_axis.items() if key.startswith("state.")}
        return {"images": images, "state": state}

    def describe_actions(self) -> str:
        """That the base moves too, and how the switches are read."""
        return "moves of the hand, the base and the torso, with a gripper and a mode that switch at 0.5"

    def read_actions(self, actions: np.ndarray) -> np.ndarray:
        """Set the gripper and the control mode to -1 or 1."""
        return self._wrapper.action_postprocess(actions)

    def action_formats(self) -> Mapping[str, tuple[str, ...]]:
        """Those of an arm on a mobile base."""
        return _ARM_FORMATS | {
            "gripper": ("binary_close_01",),
            "base_motion": ("base_velocity3_torso1",),
            "control_mode": ("base_mode_01",),
        }


class GeneralAdapter(Adapter):
    """Any other world: its upright images and its state under vla-eval's keys, and its own actions."""

    name = "the general mapping, as vla-eval has no conventions for this world"

    def observe(self, obs: dict[str, Any]) -> dict[str, Any]:
        """One camera of the scene, then as asked the wrist's and those that the server names, and the state."""
        cameras = _all_cameras(obs)
        on_wrist = [name for name in cameras if any(word in name for word in _WRIST_WORDS)]
        on_scene = [name for name in cameras if name not in on_wrist]

        names = (on_scene or on_wrist)[:1]
        if self._hello.asks(SEND_WRIST):
            if not on_wrist:
                raise InputError(
                    f"The server asks for a wrist camera, and this world has: {', '.join(cameras) or 'none'}. "
                    "Serve the model without one, or write an --obs-transform."
                )
            names.append(on_wrist[0])
        names += [name for name in self._hello.cameras if name in cameras]
        request: dict[str, Any] = {"images": {name: cameras[name] for name in names}}

        is_state_wanted = self._hello.asks(SEND_STATE) or "state" in self._hello.observation_spec
        if is_state_wanted or not cameras:
            state = _state_vector(obs)
            request |= {"states": state, "state": state}  # Servers read one or the other.
        return request

    def describe_actions(self) -> str:
        """That the actions are not changed."""
        return "the world's own"


def _camera(obs: dict[str, Any], name: str) -> np.ndarray:
    """The (B, height, width, 3) images of a camera that a benchmark always has."""
    cameras = obs.get("images", {})
    if name not in cameras:
        raise InputError(
            f"A vla-eval server needs the camera {name}. Leave out --obs-mode, and camera_names in --robosuite-args."
        )
    return cameras[name]["rgb"]


def _all_cameras(obs: dict[str, Any]) -> dict[str, np.ndarray]:
    """The images inside an environment's own observation, and then those that the world has rendered."""
    own = {"observation": obs.get("observation")}
    cameras = {name: array for name, array in _arrays(own) if _is_image(array)}
    for name, camera in obs.get("images", {}).items():
        cameras[name] = camera["rgb"]
    return cameras


def _state_vector(obs: dict[str, Any]) -> np.ndarray:
    """(B, size) float32: a robot's joints and fingers, or else all numbers of the observation but its images."""
    agent = obs.get("agent", {})
    if "joint_pos" in agent:
        parts = [agent[name] for name in ("joint_pos", "gripper_qpos") if name in agent]
    else:
        without_cameras = {key: value for key, value in obs.items() if key != "images"}
        parts = [array for _, array in _arrays(without_cameras) if not _is_image(array)]
    if not parts:
        raise InputError("The server asks for a state, and this world gives none. Write an --obs-transform.")
    return np.hstack([part.reshape(len(part), -1) for part in parts]).astype(np.float32)


def _arrays(observation: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each array of numbers in a nested observation, in order, with its own key."""
    for path, value in nested.paths(observation):
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            yield str(path[-1]), value


def _is_image(array: np.ndarray) -> bool:
    return array.ndim == 4 and array.dtype == np.uint8 and array.shape[-1] == 3
