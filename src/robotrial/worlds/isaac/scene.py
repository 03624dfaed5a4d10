"""A running Isaac Lab environment whose slots are reset, saved and restored one by one. Only workers import this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from isaaclab.app import launch_simulation
from isaaclab.sensors import CameraCfg

from robotrial.helpers.nested import paths
from robotrial.worlds.gym.evaluating import has_evaluate, watching_evaluate
from robotrial.worlds.gym.generators import GlobalGenerators
from robotrial.worlds.isaac.states import State


class Snapshot(NamedTuple):
    """All slots at one moment, from which any of them can be restored."""

    state: State
    """The poses, joint positions and velocities of the scene's assets."""
    buffers: dict[str, torch.Tensor]
    """The environment's own tensors with a row per slot: targets, counters, the step count."""


class Step(NamedTuple):
    """What the task has said about all slots in one step. Axis 0 of each array is the slot."""

    observations: dict[str, Any]
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    evaluation: Any
    """The result of `evaluate()`, which is empty for a task without one."""


class Scene:
    """An Isaac Lab environment, with NumPy arrays in place of its tensors. Its sub-environments are called slots.

    A process can have only one, and it lasts as long as the process.

    Attributes:
        env: The unwrapped environment.
        num_envs: The number of slots.
        joint_names: The joints of each robot, by its name in the scene.
    """

    def __init__(self, task_id: str, cfg: Any) -> None:
        """Start the simulator, and build the task's environment from its Isaac Lab configuration `cfg`."""
        self._launch = ExitStack()  # It is never closed, which keeps the simulator running.
        self._launch.enter_context(launch_simulation(cfg, {"device": cfg.sim.device}))

        wrapped_env: Any = gymnasium.make(task_id, cfg=cfg, disable_env_checker=True)
        self.env = wrapped_env.unwrapped
        self.env.reset(seed=cfg.seed)
        self.num_envs: int = self.env.num_envs

        robots = self.env.scene.articulations
        sensors = self.env.scene.sensors
        self.joint_names = {name: robot.joint_names for name, robot in robots.items()}
        self._cameras = {name: sensor for name, sensor in sensors.items() if isinstance(sensor.cfg, CameraCfg)}
        self._before_first_trial = self.snapshot()

    def state(self) -> State:
        """The present state of the assets in all slots."""
        nested = self.env.scene.get_state(is_relative=True)
        return {path: values.cpu().numpy() for path, values in paths(nested)}

    def snapshot(self) -> Snapshot:
        """Save all slots as they are now."""
        return Snapshot(self.state(), self._copy_buffers())

    def restore(self, snapshot: Snapshot, slots: Sequence[int]) -> None:
        """Set these slots to their rows of `snapshot`."""
        self.write(snapshot.state, slots)
        self._write_buffers(snapshot.buffers, slots)

    def write(self, state: State, slots: Sequence[int]) -> None:
        """Set the assets in these slots to their rows of `state`."""
        rows = list(slots)
        nested = self._as_nested_tensors(state, rows)
        env_ids = self._env_ids(slots)

        # reset_to makes the joints' velocities their targets, which a task with position control would never clear.
        commands = [robot.actuators.target_command for robot in self.env.scene.articulations.values()]
        velocity_targets = [command.velocity.torch[rows] for command in commands]
        self.env.scene.reset_to(nested, env_ids=env_ids, is_relative=True)
        for command, target in zip(commands, velocity_targets, strict=True):
            command.set_velocity_index(value=target, env_ids=env_ids)
        self._refresh(slots)

    def reset(self, slots: Sequence[int], seeds: Sequence[int]) -> None:
        """Run the task's own reset for one slot at a time, each under its seed.

        What that reset leaves out is as it was before the first trial.
        """
        self.restore(self._before_first_trial, slots)

        # The task seeds the global generators. A policy in this process must not get its noise from that seed.
        with GlobalGenerators(0).in_use(), torch.random.fork_rng(_gpus_in_use()):
            for slot, seed in zip(slots, seeds, strict=True):
                self.env.seed(seed)
                self.env._reset_idx(self._env_ids([slot]))

        self.env.episode_length_buf[list(slots)] = 0  # Some tasks start it at random, to spread their resets.
        self.env.scene.write_data_to_sim()
        self._refresh(slots)

    @contextmanager
    def sparing(self, slots: Sequence[int]) -> Iterator[None]:
        """Keep the buffers of these slots as they are, although the task's code works on all slots at once."""
        buffers = self._copy_buffers()
        yield
        self._write_buffers(buffers, slots)

    def step(self, actions: np.ndarray) -> Step:
        """Advance all slots by one control step under the (slots, action size) `actions`. None of them is reset."""
        env = self.env
        env._reset_idx = lambda _: None  # Isaac Lab has no switch for the reset that it makes within a step.
        try:
            with watching_evaluate(env, to_numpy) as evaluations:
                results = env.step(torch.as_tensor(actions, dtype=torch.float32))
        finally:
            del env._reset_idx
        observations, reward, terminated, truncated = to_numpy(results[:4])

        if evaluations:
            evaluation = evaluations[-1]
        elif has_evaluate(env):
            evaluation = to_numpy(env.evaluate())
        else:
            evaluation = {}
        return Step(observations, reward.reshape(self.num_envs), terminated, truncated, evaluation)

    def observations(self) -> dict[str, Any]:
        """Compute the task's observations of all slots, without a step."""
        manager = getattr(self.env, "observation_manager", None)
        if manager:
            return to_numpy(manager.compute(update_history=True))
        return to_numpy(self.env._compute_observations())

    def flag(self, key: str) -> np.ndarray | None:
        """The termination term named `key`, or else that entry of the last step's `extras`, or `None`."""
        manager = getattr(self.env, "termination_manager", None)
        if manager and key in manager.active_terms:
            return to_numpy(manager.get_term(key))
        return to_numpy(self.env.extras.get(key))

    def pictures(self) -> dict[str, dict[str, np.ndarray]]:
        """The images of all slots, by camera and data type. Only reading them makes the cameras render."""
        return {name: to_numpy(camera.data.output) for name, camera in self._cameras.items()}

    def _refresh(self, slots: Sequence[int]) -> None:
        """Update the links and cameras of slots that have been set. They would show the slots as they were before."""
        self.env.sim.forward()
        if self.env.has_rtx_sensors:
            renders = max(1, self.env.cfg.num_rerenders_on_reset)
            for _ in range(renders):
                self.env.sim.render()
        for camera in self._cameras.values():
            camera.reset(self._env_ids(slots))

    def _env_ids(self, slots: Sequence[int]) -> torch.Tensor:
        return torch.tensor(slots, dtype=torch.int32, device=self.env.device)

    def _as_nested_tensors(self, state: State, rows: list[int]) -> dict[str, Any]:
        """Some rows of a state, in the nested dicts that Isaac Lab's `reset_to` takes."""
        nested: dict[str, Any] = {}
        for path, values in state.items():
            branch = nested
            for key in path[:-1]:
                branch = branch.setdefault(key, {})
            branch[path[-1]] = torch.as_tensor(values[rows], dtype=torch.float32, device=self.env.device)
        return nested

    def _copy_buffers(self) -> dict[str, torch.Tensor]:
        """Copies of the environment's attributes that are tensors with a row per slot."""
        buffers = {}
        for name, value in vars(self.env).items():
            if isinstance(value, torch.Tensor) and value.shape[:1] == (self.num_envs,):
                buffers[name] = value.clone()
        return buffers

    def _write_buffers(self, buffers: Mapping[str, torch.Tensor], slots: Sequence[int]) -> None:
        rows = list(slots)
        for name, saved in buffers.items():
            current = getattr(self.env, name)
            if current.shape == saved.shape and not torch.equal(current[rows], saved[rows]):
                current[rows] = saved[rows].to(current.dtype)


def to_numpy(value: Any) -> Any:
    """Nested dicts and tuples with a NumPy copy of each tensor. Isaac Lab writes the next step into the same ones."""
    if isinstance(value, Mapping):
        return {str(key): to_numpy(child) for key, child in value.items()}
    if isinstance(value, tuple):
        return tuple(to_numpy(child) for child in value)

    value = getattr(value, "torch", value)  # Isaac Lab's own arrays have their tensor under this name.
    if isinstance(value, torch.Tensor):
        return value.detach().cpu().numpy().copy()
    return value


def _gpus_in_use() -> Sequence[int]:
    """The GPUs whose random generators torch may have drawn from: all of them, once it has started CUDA."""
    if not torch.cuda.is_initialized():
        return []
    return range(torch.cuda.device_count())
