"""Saving and restoring what MuJoCo's flattened state leaves out.

A replay needs this to equal the run that it was saved from. A snapshot is a dict of arrays:

- `integration`: all inputs of MuJoCo's next step, such as the solver's warm start.
- `model/FIELD`: the poses of the model's bodies.
- `robotN/controller/PART/NAME` and `robotN/gripper/ARM/NAME`: the attributes of the controllers and grippers.
- `masses` and `body positions`: not restored, but compared after a restore.
"""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.families import SceneError

_INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION
_MODEL_FIELDS = ("body_pos", "body_quat")
"""Some tasks place things by changing the compiled model."""
_SAVED_TEXT_ATTRIBUTE = "_goal_update_mode"
"""The only attribute of a controller that is saved although it is no number."""


def integration_state(env: Any) -> np.ndarray:
    """All inputs of MuJoCo's next step, as one vector."""
    model = env.sim.model._model
    data = env.sim.data._data
    state = np.empty(mujoco.mj_stateSize(model, _INTEGRATION))
    mujoco.mj_getState(model, data, state, _INTEGRATION)
    return state


def set_integration_state(env: Any, state: np.ndarray) -> None:
    """Set MuJoCo to an integration state, and derive all else from it."""
    model = env.sim.model._model
    data = env.sim.data._data
    mujoco.mj_setState(model, data, state, _INTEGRATION)
    mujoco.mj_forward(model, data)
    mujoco.mj_setState(model, data, state, _INTEGRATION)  # The forward pass has overwritten the warm start.


def take(env: Any) -> dict[str, np.ndarray]:
    """A snapshot of the environment as it is now."""
    snapshot = {"integration": integration_state(env), **_derived_values(env)}
    for name in _MODEL_FIELDS:
        snapshot[f"model/{name}"] = np.array(getattr(env.sim.model, name))

    for prefix, part in _robot_parts(env).items():
        for name, value in vars(part).items():
            if name == _SAVED_TEXT_ATTRIBUTE or _is_numeric(value):
                snapshot[f"{prefix}/{name}"] = np.array(value)
    return snapshot


def restore(env: Any, snapshot: Mapping[str, np.ndarray]) -> None:
    """Set the environment to a snapshot. Raises `SceneError` if that is of another model or controller."""
    if len(snapshot["integration"]) != len(integration_state(env)):
        raise SceneError("its saved simulator state does not fit its XML. Check that both files are of one episode.")

    for name in _MODEL_FIELDS:
        model_field = getattr(env.sim.model, name)
        model_field[:] = snapshot[f"model/{name}"]
    _restore_robot_parts(env, snapshot)
    set_integration_state(env, snapshot["integration"].astype(np.float64))

    for name, restored in _derived_values(env).items():
        saved = snapshot[name]
        if restored.shape != saved.shape or not np.allclose(restored, saved, rtol=1e-6, atol=1e-9):
            raise SceneError(f"its {name} are not those that were saved. Check that its files and assets are the same.")


def _restore_robot_parts(env: Any, snapshot: Mapping[str, np.ndarray]) -> None:
    parts = _robot_parts(env)
    for key, value in snapshot.items():
        prefix, _, name = key.rpartition("/")
        if not prefix.startswith("robot"):
            continue
        if prefix not in parts or name.startswith("__"):
            raise SceneError(f"it was saved with another controller, which had {key}. Check --robosuite-args.")

        if value.ndim == 0:
            setattr(parts[prefix], name, value.item())
        else:
            setattr(parts[prefix], name, value.copy())


def _derived_values(env: Any) -> dict[str, np.ndarray]:
    """Values that are never restored. They follow from the rest of a snapshot, and so show whether that is right."""
    return {"masses": np.array(env.sim.model.body_mass), "body positions": np.array(env.sim.data.body_xpos)}


def _robot_parts(env: Any) -> dict[str, Any]:
    """The controllers and grippers of all robots, by the prefix of their keys in a snapshot."""
    parts = {}
    for number, robot in enumerate(env.robots):
        for name, controller in robot.composite_controller.part_controllers.items():
            parts[f"robot{number}/controller/{name}"] = controller
        for arm, gripper in robot.gripper.items():
            if gripper is not None:
                parts[f"robot{number}/gripper/{arm}"] = gripper
    return parts


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray | float | bool) and np.asarray(value).dtype != object
