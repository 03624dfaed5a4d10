"""Acting with a model: observe, transform, send, and cut the reply into the chunk that is played."""

import math
from copy import deepcopy
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np

from robotrial.config.common import ControlMode, ObsMode
from robotrial.config.text import parse_size
from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.policy import RESET, SEED, STEP, TRIAL_ID
from robotrial.core.task import Task
from robotrial.core.world import ActionSpace, Sensors, World
from robotrial.helpers import nested
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import InputError, unknown
from robotrial.policies.clients import Client
from robotrial.policies.modes import PD_MODE, PLAY_MODE, ModeColumn, with_lasting_stop
from robotrial.policies.options import PolicyOptions
from robotrial.policies.postprocessing import postprocess
from robotrial.policies.prompts import SentPrompts, prompts_in
from robotrial.policies.rates import Resampler, is_same_rate
from robotrial.policies.toyblocks import is_maniflow
from robotrial.policies.transforms import load_transform

_TOYBLOCKS_SEED = "__episode_seed__"
_LOWEST_HZ, _HIGHEST_HZ = 0.1, 10_000


def control_keys(turn: Turn) -> dict[str, np.ndarray]:
    return {SEED: turn.seeds, RESET: turn.steps == 0, TRIAL_ID: turn.trial_ids, STEP: turn.steps}


class ModelActor(Actor):
    """Each setting is taken from the flags, else from the model's metadata, else from the transform.

    Args:
        task: It gives the world's control rate, and the horizon for a policy that states none.
    """

    metadata: dict[str, Any]

    def __init__(self, client: Client, config: PolicyOptions, task: Task | None = None) -> None:
        self._client, self._action_key = client, config.action_key
        self.metadata = metadata = client.metadata
        asked_for = metadata.get("obs_transform", "maniflow" if is_maniflow(metadata) else None)
        self._transform = load_transform(config.obs_transform or asked_for, config, metadata)

        def setting(name: str, choices: tuple[str, ...] = ()) -> Any:
            values = (getattr(config, name, None), metadata.get(name), getattr(self._transform, name))
            value = next((value for value in values if value is not None), None)
            if choices and value not in (None, *choices):
                raise unknown(name, str(value), choices)
            return value

        self.control_mode = setting("control_mode", get_args(ControlMode))
        self._horizon = _read_horizon(setting("action_horizon"), task)
        self._prompts = SentPrompts()
        self._resampler = _resampler_for(setting("control_hz"), task, self.control_mode)
        mode = setting("obs_mode", get_args(ObsMode))
        size = setting("image_size")
        depth = config.depth or bool(metadata.get("depth")) or self._transform.depth
        self._sensors = Sensors(
            cameras="rgb" in mode,
            depth=depth,
            state="state" in mode,
            image_size=size and parse_size(size),
            cameras_demanded="rgb" in mode and "rgb" in str(metadata.get("obs_mode")),
        )
        asked = metadata.get("supports_batched_obs", self._transform.batched)
        self._batched = config.batched or (bool(asked) and not config.unbatched)
        kind = metadata.get("action_dim8")
        if kind not in (None, PD_MODE, PLAY_MODE):
            raise unknown("action_dim8", str(kind), (PD_MODE, PLAY_MODE))
        self._modes = ModeColumn(kind, self.control_mode in (None, "arm_joint_gripper_binary")) if kind else None
        self.ends_skills, self._ends_trials = kind == PLAY_MODE, config.episode_end == "ll_done"
        if self._ends_trials and not self.ends_skills:
            raise InputError("--episode-end ll_done needs a policy that stops: one whose action_dim8 is play_mode.")

    def act(self, world: World, turn: Turn) -> Chunk:
        chunk = self.answer(world, turn, self.observe(world, turn))[0]
        return chunk if self._ends_trials else replace(chunk, done=None)

    @clock.timing("rendering")
    def observe(self, world: World, turn: Turn) -> dict[str, Any]:
        observation = world.observe(turn.slots, self._sensors)
        if self._modes:
            observation.setdefault("agent", {})["mode"] = self._modes.echoes(turn)
        return observation

    def answer(
        self, world: World, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None = None
    ) -> tuple[Chunk, list[dict[str, Any]]]:
        """The chunk, and the replies: one, or one per trial. `further` keys are added after the transform."""
        size = len(turn.slots)
        space = world.action_space
        request = self._transformed(turn, observation)
        request |= (further or {}) | control_keys(turn)
        if self._batched:
            replies = [self._ask(request)]
            chunk = Chunk(self._read_chunk(replies[0], size, space))
            if self._resampler is not None:
                chunk = self._chunk_of(list(chunk.actions.swapaxes(0, 1)), turn)
        else:
            replies = [self._ask(nested.row_of(request, row, size)) for row in range(size)]
            chunk = self._chunk_of([self._read_chunk(reply, None, space)[:, 0] for reply in replies], turn)
        has_modes = chunk.actions.shape[-1] > len(space.low)
        return self._modes.apply(world, turn, chunk) if self._modes and has_modes else chunk, replies

    def report(self, slot: int) -> dict[str, Any]:
        report = self._prompts.report(slot)
        if self._modes:
            report |= self._modes.report(slot)
        if self._resampler is not None:
            report["notes"] = [self._resampler.note]
        return report

    def close(self) -> None:
        self._client.close()

    def _transformed(self, turn: Turn, observation: dict[str, Any]) -> dict[str, Any]:
        # A transform may write into the observation, so these are read first.
        own_prompts = prompts_in(observation, [""] * len(turn.slots))
        is_goal = "command" not in observation
        request = self._transform.transform(observation)
        if not isinstance(request, dict):
            raise InputError(f"The --obs-transform returned a {type(request).__name__}. Return a dict.")
        self._prompts.keep(turn, own_prompts, prompts_in(request, own_prompts), is_goal)
        return request

    def _chunk_of(self, parts: list[np.ndarray], turn: Turn) -> Chunk:
        """From each trial's (T, D) actions, at the policy's rate."""
        if self._resampler is not None:
            if self.ends_skills:
                parts = [with_lasting_stop(part) for part in parts]
            parts = list(map(self._resampler.resample, parts, turn.steps.tolist()))
        lengths = np.array([len(part) for part in parts])
        padded = [np.pad(part, ((0, lengths.max() - len(part)), (0, 0))) for part in parts]
        return Chunk(np.stack(padded, axis=1), lengths)

    def _ask(self, request: dict[str, Any]) -> Any:
        starting = np.atleast_1d(request[RESET])
        if "reproducible" not in self._client.metadata and starting.any():  # Not one of our servers.
            request[_TOYBLOCKS_SEED] = np.asarray(np.atleast_1d(request[SEED])[starting][0])
        reply = self._client.infer(request)
        # A model in this process may write its next reply into the same buffers.
        return reply if self._batched else deepcopy(reply)

    def _read_chunk(self, reply: Any, size: int | None, space: ActionSpace) -> np.ndarray:
        """(T, B, D) actions. `size` is B, or `None` for an observation without a batch axis."""
        received, batch = self._actions_in(reply), () if size is None else (size,)
        if received.size and received.ndim > len(batch) and batch in (received.shape[:-1], received.shape[1:-1]):
            chunk = received.reshape(-1, size or 1, received.shape[-1])[: self._horizon]
            actions = postprocess(self._transform, chunk, len(space.low) + (self._modes is not None))
            if self.ends_skills <= actions.shape[-1] - len(space.low) <= space.optional_columns:
                return actions if self._modes else actions[..., : len(space.low)]
        step = (*batch, len(space.low) + self.ends_skills)
        raise InputError(
            f"The policy returned actions of shape {received.shape}. Return ({', '.join(map(str, ('T', *step)))}) "
            f"for a chunk of T steps, or {step} for one step. The columns are {space.description or 'the actions'}."
        )

    def _actions_in(self, reply: Any) -> np.ndarray:
        if isinstance(reply, dict):
            reply = self._transform.unpack_reply(reply)
        if not isinstance(reply, dict) or self._action_key not in reply:
            found = f"the keys {sorted(map(str, reply))}" if isinstance(reply, dict) else type(reply).__name__
            raise InputError(
                f"The policy returned {found}. Return a dict with {self._action_key!r}, or set --action-key."
            )
        try:
            return np.array(reply[self._action_key], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The policy's {self._action_key!r} must be an array of numbers: {error}") from error


def _read_horizon(stated: Any, task: Task | None) -> int | None:
    if stated is None:
        return None if task is None else task.action_horizon
    if not isinstance(stated, Real) or not math.isfinite(stated):
        raise InputError(f"The policy's action_horizon is {stated!r}. Make it a number, or set --action-horizon.")
    return max(1, int(float(stated)))  # ToyBlocks' 0 asks at every step.


def _resampler_for(stated_hz: Any, task: Task | None, control_mode: ControlMode | None) -> Resampler | None:
    """`None` if each action is played for one step."""
    if stated_hz is None or task is None:
        return None
    is_number = isinstance(stated_hz, Real) and not isinstance(stated_hz, bool)
    if not is_number or not _LOWEST_HZ <= stated_hz <= _HIGHEST_HZ:
        raise InputError(
            f"The policy's control_hz is {stated_hz!r}. Make it the number of its actions per second, "
            f"from {_LOWEST_HZ} to {_HIGHEST_HZ}."
        )
    if is_same_rate(stated_hz, task.control_hz):
        return None
    return Resampler(float(stated_hz), float(task.control_hz), control_mode)
