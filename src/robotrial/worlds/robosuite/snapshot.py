"""What the flattened state leaves out, and a replay needs to equal the run that it was saved from."""

from collections.abc import Iterator, Mapping
from typing import Any

import mujoco
import numpy as np

from robotrial.worlds.robosuite.families import SceneError

_INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION
_MODEL_FIELDS = ("body_pos", "body_quat")
"""Some tasks place things by changing the compiled model."""
_KEPT_TEXT = "_goal_update_mode"


def integration_state(env: Any) -> np.ndarray:
    model, data = env.sim.model._model, env.sim.data._data
    state = np.empty(mujoco.mj_stateSize(model, _INTEGRATION))
    mujoco.mj_getState(model, data, state, _INTEGRATION)
    return state


def settle(env: Any, state: np.ndarray) -> None:
    """Derive all else from this integration state. It is set twice, as a forward pass overwrites the warm start."""
    model, data = env.sim.model._model, env.sim.data._data
    mujoco.mj_setState(model, data, state, _INTEGRATION)
    mujoco.mj_forward(model, data)
    mujoco.mj_setState(model, data, state, _INTEGRATION)


def take(env: Any) -> dict[str, np.ndarray]:
    snapshot = {"integration": integration_state(env), **_witnesses(env)}
    snapshot |= {f"model/{name}": np.array(getattr(env.sim.model, name)) for name in _MODEL_FIELDS}
    for prefix, part in _parts(env):
        for name, value in vars(part).items():
            if name == _KEPT_TEXT or (
                isinstance(value, np.ndarray | float | bool) and np.asarray(value).dtype != object
            ):
                snapshot[f"{prefix}/{name}"] = np.array(value)
    return snapshot


def put_back(env: Any, snapshot: Mapping[str, np.ndarray]) -> None:
    if len(snapshot["integration"]) != len(integration_state(env)):
        raise SceneError("its saved simulator state does not fit its XML. Check that both files are of one episode.")
    for name in _MODEL_FIELDS:
        getattr(env.sim.model, name)[:] = snapshot[f"model/{name}"]
    parts = dict(_parts(env))
    for key, value in snapshot.items():
        prefix, _, name = key.rpartition("/")
        if prefix.startswith("robot"):
            if prefix not in parts or name.startswith("__"):
                raise SceneError(f"it was saved with another controller, which had {key}. Check --robosuite-args.")
            setattr(parts[prefix], name, value.copy() if value.ndim else value.item())
    settle(env, snapshot["integration"].astype(np.float64))
    for name, found in _witnesses(env).items():
        if found.shape != snapshot[name].shape or not np.allclose(found, snapshot[name], rtol=1e-6, atol=1e-9):
            raise SceneError(f"its {name} are not those that were saved. Check that its files and assets are the same.")


def _witnesses(env: Any) -> dict[str, np.ndarray]:
    """These are never put back. They follow from the rest, and so show whether that is right."""
    return {"masses": np.array(env.sim.model.body_mass), "body positions": np.array(env.sim.data.body_xpos)}


def _parts(env: Any) -> Iterator[tuple[str, Any]]:
    for number, robot in enumerate(env.robots):
        for name, controller in robot.composite_controller.part_controllers.items():
            yield f"robot{number}/controller/{name}", controller
        for arm, gripper in robot.gripper.items():
            if gripper is not None:
                yield f"robot{number}/gripper/{arm}", gripper
