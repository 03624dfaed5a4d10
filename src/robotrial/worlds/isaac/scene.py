"""An Isaac Lab environment whose slots are reset, saved and restored one by one. Only workers import this."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from isaaclab.app import launch_simulation
from isaaclab.sensors import CameraCfg

from robotrial.worlds.gym.evaluating import has_evaluate, watching_evaluate
from robotrial.worlds.gym.simulation import GlobalGenerators
from robotrial.worlds.isaac.states import State


class Snapshot(NamedTuple):
    state: State
    buffers: dict[str, torch.Tensor]
    """The environment's own tensors with a row per slot: targets, counters, the step count."""


class Step(NamedTuple):
    """What the task has said about all slots in one step."""

    observations: dict[str, Any]
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    evaluation: Any
    """The result of `evaluate()`, which is empty for a task without one."""


class Scene:
    """A process can have only one. It lasts as long as the process."""

    def __init__(self, task_id: str, cfg: Any) -> None:
        self._launch = ExitStack()
        self._launch.enter_context(launch_simulation(cfg, {"device": cfg.sim.device}))
        made: Any = gymnasium.make(task_id, cfg=cfg, disable_env_checker=True)
        self.env = made.unwrapped
        self.env.reset(seed=cfg.seed)
        self.num_envs: int = self.env.num_envs
        self.joint_names = {name: robot.joint_names for name, robot in self.env.scene.articulations.items()}
        self._cameras = {name: item for name, item in self.env.scene.sensors.items() if isinstance(item.cfg, CameraCfg)}
        self._pristine = self.snapshot()

    def state(self) -> State:
        nested = self.env.scene.get_state(is_relative=True)
        return {key: values.cpu().numpy() for key, values in _leaves(nested)}

    def snapshot(self) -> Snapshot:
        return Snapshot(self.state(), self._buffers())

    def restore(self, snapshot: Snapshot, slots: Sequence[int]) -> None:
        self.write(snapshot.state, slots)
        self._write_buffers(snapshot.buffers, slots)

    def write(self, state: State, slots: Sequence[int]) -> None:
        """Set these slots to their rows of `state`."""
        nested: dict[str, Any] = {}
        for (*path, last), values in state.items():
            branch = nested
            for key in path:
                branch = branch.setdefault(key, {})
            branch[last] = torch.as_tensor(values[list(slots)], dtype=torch.float32, device=self.env.device)
        # reset_to makes the joints' velocities their targets, which a task with position control would never clear.
        commands = [robot.actuators.target_command for robot in self.env.scene.articulations.values()]
        ids, targets = self._ids(slots), [command.velocity.torch[list(slots)] for command in commands]
        self.env.scene.reset_to(nested, env_ids=ids, is_relative=True)
        for command, target in zip(commands, targets, strict=True):
            command.set_velocity_index(value=target, env_ids=ids)
        self._refresh(slots)

    def reset(self, slots: Sequence[int], seeds: Sequence[int]) -> None:
        """The task's own reset, for one slot at a time. What it leaves out is as it was before the first trial."""
        self.restore(self._pristine, slots)
        # The task seeds the global generators. A policy in this process must not get its noise from that seed.
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
        with GlobalGenerators(0).in_use(), torch.random.fork_rng(gpus):
            for slot, seed in zip(slots, seeds, strict=True):
                self.env.seed(seed)
                self.env._reset_idx(self._ids([slot]))
        self.env.episode_length_buf[list(slots)] = 0  # Some tasks start it at random, to spread their resets.
        self.env.scene.write_data_to_sim()
        self._refresh(slots)

    @contextmanager
    def sparing(self, slots: Sequence[int]) -> Iterator[None]:
        """Undo what the task's code, which works on all slots at once, does to the buffers of these."""
        buffers = self._buffers()
        yield
        self._write_buffers(buffers, slots)

    def step(self, actions: np.ndarray) -> Step:
        env = self.env
        env._reset_idx = lambda _: None  # Isaac Lab has no switch for the reset that it makes within a step.
        try:
            with watching_evaluate(env, to_numpy) as evaluations:
                results = env.step(torch.as_tensor(actions, dtype=torch.float32))
        finally:
            del env._reset_idx
        observations, reward, terminated, truncated = to_numpy(results[:4])
        if not evaluations:
            evaluations.append(to_numpy(env.evaluate()) if has_evaluate(env) else {})
        return Step(observations, reward.reshape(self.num_envs), terminated, truncated, evaluations[-1])

    def observations(self) -> dict[str, Any]:
        manager = getattr(self.env, "observation_manager", None)
        return to_numpy(manager.compute(update_history=True) if manager else self.env._compute_observations())

    def flag(self, key: str) -> np.ndarray | None:
        """The termination term of this name, or the entry in the last step's `extras`."""
        manager = getattr(self.env, "termination_manager", None)
        return to_numpy(manager.get_term(key) if manager and key in manager.active_terms else self.env.extras.get(key))

    def pictures(self) -> dict[str, dict[str, np.ndarray]]:
        """By camera and data type. Only reading them makes the cameras render."""
        return {name: to_numpy(camera.data.output) for name, camera in self._cameras.items()}

    def _refresh(self, slots: Sequence[int]) -> None:
        """Without this, links and cameras show the slots as they were before."""
        self.env.sim.forward()
        for _ in range(max(1, self.env.cfg.num_rerenders_on_reset) if self.env.has_rtx_sensors else 0):
            self.env.sim.render()
        for camera in self._cameras.values():
            camera.reset(self._ids(slots))

    def _ids(self, slots: Sequence[int]) -> torch.Tensor:
        return torch.tensor(slots, dtype=torch.int32, device=self.env.device)

    def _buffers(self) -> dict[str, torch.Tensor]:
        return {
            name: value.clone()
            for name, value in vars(self.env).items()
            if isinstance(value, torch.Tensor) and value.shape[:1] == (self.num_envs,)
        }

    def _write_buffers(self, buffers: Mapping[str, torch.Tensor], slots: Sequence[int]) -> None:
        rows = list(slots)
        for name, saved in buffers.items():
            now = getattr(self.env, name)
            if now.shape == saved.shape and not torch.equal(now[rows], saved[rows]):
                now[rows] = saved[rows].to(now.dtype)


def to_numpy(value: Any) -> Any:
    """A copy, as Isaac Lab writes the next step into the same tensors."""
    if isinstance(value, Mapping):
        return {str(key): to_numpy(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(to_numpy, value))
    value = getattr(value, "torch", value)
    return value.detach().cpu().numpy().copy() if isinstance(value, torch.Tensor) else value


def _leaves(tree: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, item in tree.items():
        yield from _leaves(item, (*path, key)) if isinstance(item, Mapping) else [((*path, key), item)]
