"""Acting with a model: observe, transform, send, and cut the reply into the chunk that is played."""

from typing import Any, get_args

import numpy as np

from robotrial.config import ControlMode, ObsMode, RunConfig
from robotrial.errors import InputError, unknown
from robotrial.policies import batching
from robotrial.policies.actor import Actor, Chunk, Turn
from robotrial.policies.base import RESET, SEED, STEP, TRIAL_ID
from robotrial.policies.clients import Client
from robotrial.policies.transforms import load_transform
from robotrial.worlds.base import ActionSpace, Sensors, World

_TOYBLOCKS_SEED = "__episode_seed__"


class ModelActor(Actor):
    """Each setting is taken from the flags, else from the model's metadata, else from the transform."""

    def __init__(self, client: Client, config: RunConfig) -> None:
        self._client, self._action_key = client, config.action_key
        self.metadata = metadata = client.metadata
        self._transform = load_transform(config.obs_transform or metadata.get("obs_transform"), config, metadata)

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
        depth = config.depth or bool(metadata.get("depth")) or self._transform.depth
        self._sensors = Sensors(
            cameras="rgb" in mode, depth=depth, state="state" in mode, image_size=self._transform.image_size
        )
        asked = metadata.get("supports_batched_obs", self._transform.batched)
        self._batched = config.batched or (bool(asked) and not config.unbatched)

    def act(self, world: World, turn: Turn) -> Chunk:
        size, space = len(turn.slots), world.action_space
        observation = self._transform.transform(world.observe(turn.slots, self._sensors))
        if not isinstance(observation, dict):
            raise InputError(f"The --obs-transform returned a {type(observation).__name__}. Return a dict.")
        observation |= {SEED: turn.seeds, RESET: turn.steps == 0, TRIAL_ID: turn.trial_ids, STEP: turn.steps}
        if self._batched:
            return Chunk(self._ask(observation, size, space))
        chunks = [self._ask(batching.row_of(observation, row, size), None, space) for row in range(size)]
        lengths = np.array([len(chunk) for chunk in chunks])
        padded = [np.pad(chunk, ((0, lengths.max() - len(chunk)), (0, 0), (0, 0))) for chunk in chunks]
        return Chunk(np.concatenate(padded, axis=1), lengths)

    def close(self) -> None:
        self._client.close()

    def _ask(self, observation: dict[str, Any], size: int | None, space: ActionSpace) -> np.ndarray:
        """(T, B, D) actions. `size` is B, or `None` for an observation without a batch axis."""
        starting = np.atleast_1d(observation[RESET])
        if "reproducible" not in self._client.metadata and starting.any():  # Not one of our servers.
            observation[_TOYBLOCKS_SEED] = np.asarray(np.atleast_1d(observation[SEED])[starting][0])
        received = self._actions_in(self._client.infer(observation))
        batch = () if size is None else (size,)
        if received.size and received.ndim > len(batch) and batch in (received.shape[:-1], received.shape[1:-1]):
            chunk = received.reshape(-1, size or 1, received.shape[-1])[: self._horizon]
            actions = np.asarray(self._transform.action_postprocess(chunk), dtype=float)
            if 0 <= actions.shape[-1] - len(space.low) <= space.optional_columns:
                return actions[..., : len(space.low)]
        step = (*batch, len(space.low))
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
