"""Acting with a model: observe, transform, send, and cut the reply into the chunk that is played."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from robotrial.config import ControlMode, ObsMode, RunConfig, parse_size
from robotrial.errors import InputError, unknown
from robotrial.policies import batching
from robotrial.policies.actor import Actor, Chunk, Turn
from robotrial.policies.base import RESET, SEED, STEP, TRIAL_ID
from robotrial.policies.clients import Client
from robotrial.policies.modes import PD_MODE, PLAY_MODE, ModeColumn
from robotrial.policies.toyblocks import is_maniflow
from robotrial.policies.transforms import load_transform
from robotrial.rollout.clock import clock
from robotrial.worlds.base import ActionSpace, Sensors, World

_TOYBLOCKS_SEED = "__episode_seed__"


def control_keys(turn: Turn) -> dict[str, np.ndarray]:
    return {SEED: turn.seeds, RESET: turn.steps == 0, TRIAL_ID: turn.trial_ids, STEP: turn.steps}


class ModelActor(Actor):
    """Each setting is taken from the flags, else from the model's metadata, else from the transform."""

    metadata: dict[str, Any]

    def __init__(self, client: Client, config: RunConfig) -> None:
        self._client, self._action_key = client, config.action_key
        self.metadata = metadata = client.metadata
        asked_for = metadata.get("obs_transform", "maniflow" if is_maniflow(metadata) else None)
        self._transform = load_transform(config.obs_transform or asked_for, config, metadata)

        def setting(name: str, choices: tuple[str, ...] = ()) -> Any:
            values = (getattr(config, name), metadata.get(name), getattr(self._transform, name))
            value = next((value for value in values if value is not None), None)
            if choices and value not in (None, *choices):
                raise unknown(name, str(value), choices)
            return value

        self.control_mode = setting("control_mode", get_args(ControlMode))
        horizon, mode = setting("action_horizon"), setting("obs_mode", get_args(ObsMode))
        if not isinstance(horizon, int | float | np.integer | None):
            raise InputError(f"The policy's action_horizon is {horizon!r}. Make it a number, or set --action-horizon.")
        self._horizon = None if horizon is None else max(1, int(horizon))  # ToyBlocks' 0 asks at every step.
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
        size, space, request = len(turn.slots), world.action_space, self._transform.transform(observation)
        if not isinstance(request, dict):
            raise InputError(f"The --obs-transform returned a {type(request).__name__}. Return a dict.")
        request |= (further or {}) | control_keys(turn)
        if self._batched:
            replies = [self._ask(request)]
            chunk = Chunk(self._read_chunk(replies[0], size, space))
        else:
            replies = [self._ask(batching.row_of(request, row, size)) for row in range(size)]
            parts = [self._read_chunk(reply, None, space) for reply in replies]
            lengths = np.array([len(part) for part in parts])
            padded = [np.pad(part, ((0, lengths.max() - len(part)), (0, 0), (0, 0))) for part in parts]
            chunk = Chunk(np.concatenate(padded, axis=1), lengths)
        has_modes = chunk.actions.shape[-1] > len(space.low)
        return self._modes.apply(world, turn, chunk) if self._modes and has_modes else chunk, replies

    def report(self, slot: int) -> dict[str, Any]:
        return self._modes.report(slot) if self._modes else {}

    def close(self) -> None:
        self._client.close()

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
            actions = np.asarray(self._transform.action_postprocess(chunk), dtype=float)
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
