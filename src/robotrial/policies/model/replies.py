"""Turning a model's replies into the chunk that the world plays."""

from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.core.actor import Chunk, Turn
from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError
from robotrial.helpers.plugins import is_users
from robotrial.policies.model.group_transforms import GroupTransforms
from robotrial.policies.model.listener import ModelListener
from robotrial.policies.model.modes import PLAY_MODE, with_lasting_stop
from robotrial.policies.model.postprocessing import postprocess
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.model.shapes import as_chunk, shape_error
from robotrial.policies.transforms.base import BaseObsTransform


class ReplyReader:
    """Checks the shape of a model's actions, cuts them at the horizon, and fits them to the world's columns and rate.

    Args:
        settings: How the model is called.
        transforms: The model's transforms, which can give a copy of one.
        action_key: The key of the actions in a reply.
    """

    def __init__(self, settings: ModelSettings, transforms: GroupTransforms, action_key: str) -> None:
        self._settings = settings
        self._transforms = transforms
        self._action_key = action_key
        self._has_mode_column = settings.mode_kind is not None
        self._ends_skills = settings.mode_kind == PLAY_MODE

    def read(
        self, transform: BaseObsTransform, replies: list[Any], turn: Turn, space: ActionSpace, listener: ModelListener
    ) -> Chunk:
        """The chunk in one reply for the whole batch, or in one for each trial. The `listener` is shown its actions."""
        if self._settings.batched:
            return self._read_batch(transform, replies[0], turn, space, listener)
        return self._read_rows(transform, replies, turn, space, listener)

    def array_in(self, transform: BaseObsTransform, reply: Any) -> np.ndarray:
        """The array under a reply's action key, in whatever shape it has."""
        if isinstance(reply, dict):
            reply = transform.unpack_reply(reply)

        advice = f"Return a dict with {self._action_key!r}, or set --action-key."
        if not isinstance(reply, dict):
            raise InputError(f"The policy returned {type(reply).__name__}. {advice}")
        if self._action_key not in reply:
            raise InputError(f"The policy returned the keys {sorted(map(str, reply))}. {advice}")

        try:
            return np.array(reply[self._action_key], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The policy's {self._action_key!r} must be an array of numbers: {error}") from error

    def _read_batch(
        self, transform: BaseObsTransform, reply: Any, turn: Turn, space: ActionSpace, listener: ModelListener
    ) -> Chunk:
        received = self.array_in(transform, reply)
        chunk = self._as_chunk(received, len(turn.slots), space)
        listener.received(chunk.swapaxes(0, 1), received.shape)

        whole = self._whole_chunk(transform, chunk, space, turn)
        actions = self._for_world(transform, chunk, space, received.shape, len(turn.slots))
        if self._settings.resampler is None:
            played = Chunk(actions)
        else:
            played = self._stack_trials(list(actions.swapaxes(0, 1)), turn)

        if whole is None:
            return played
        return self._with_tails(played, list(whole.swapaxes(0, 1)), turn)

    def _read_rows(
        self, transform: BaseObsTransform, replies: list[Any], turn: Turn, space: ActionSpace, listener: ModelListener
    ) -> Chunk:
        arrays = [self.array_in(transform, reply) for reply in replies]
        chunks = [self._as_chunk(received, None, space) for received in arrays]
        listener.received(chunk[:, 0] for chunk in chunks)

        actions_by_trial = []
        whole_by_trial = []
        for chunk, received in zip(chunks, arrays, strict=True):
            whole = self._whole_chunk(transform, chunk, space, turn)
            actions = self._for_world(transform, chunk, space, received.shape, None)
            actions_by_trial.append(actions[:, 0])
            whole_by_trial.append(actions[:, 0] if whole is None else whole[:, 0])

        played = self._stack_trials(actions_by_trial, turn)
        if not turn.needs_tails:
            return played
        return self._with_tails(played, whole_by_trial, turn)

    def _whole_chunk(
        self, transform: BaseObsTransform, chunk: np.ndarray, space: ActionSpace, turn: Turn
    ) -> np.ndarray | None:
        """A (T, B, D) chunk in the world's columns, if it goes beyond the horizon and that part is needed."""
        horizon = self._settings.horizon
        if not turn.needs_tails or horizon is None or len(chunk) <= horizon:
            return None
        if is_users(transform.action_postprocess):  # It may remember its calls, and other trials must not notice.
            transform = self._transforms.copy_of(transform)

        width = self._played_width(space)
        return postprocess(transform, chunk, width)[..., :width]

    def _with_tails(self, played: Chunk, whole_by_trial: list[np.ndarray], turn: Turn) -> Chunk:
        """A chunk with the rest of each trial's whole (T, D) actions, at the world's rate."""
        whole = self._stack_trials(whole_by_trial, turn)
        ends = zip(played.played().tolist(), whole.played().tolist(), strict=True)
        return replace(played, tails=[whole.actions[start:end, row] for row, (start, end) in enumerate(ends)])

    def _stack_trials(self, actions_by_trial: list[np.ndarray], turn: Turn) -> Chunk:
        """One chunk at the world's rate, from each trial's (T, D) actions at the model's rate. T may differ."""
        resampler = self._settings.resampler
        if resampler is not None:
            if self._ends_skills:
                actions_by_trial = [with_lasting_stop(actions) for actions in actions_by_trial]
            actions_by_trial = list(map(resampler.resample, actions_by_trial, turn.steps.tolist()))

        lengths = np.array([len(actions) for actions in actions_by_trial])
        padded = []
        for actions in actions_by_trial:
            missing_steps = lengths.max() - len(actions)
            padded.append(np.pad(actions, ((0, missing_steps), (0, 0))))
        return Chunk(np.stack(padded, axis=1), lengths)

    def _as_chunk(self, received: np.ndarray, size: int | None, space: ActionSpace) -> np.ndarray:
        """A reply's actions as (T, B, D). `size` is B, or `None` for a request without a batch axis."""
        chunk = as_chunk(received, size)
        if chunk is None:
            raise shape_error(received.shape, size, self._least_width(space), space)
        return chunk

    def _for_world(
        self,
        transform: BaseObsTransform,
        chunk: np.ndarray,
        space: ActionSpace,
        shape: tuple[int, ...],
        size: int | None,
    ) -> np.ndarray:
        """The part of a chunk that is played, in the world's columns. It came in this `shape`, for `size` rows."""
        chunk = chunk[: self._settings.horizon]
        world_width = len(space.low)
        actions = postprocess(transform, chunk, self._played_width(space))

        if not self._least_width(space) <= actions.shape[-1] <= world_width + space.optional_columns:
            raise shape_error(shape, size, self._least_width(space), space)
        if not self._has_mode_column:
            return actions[..., :world_width]
        return actions

    def _played_width(self, space: ActionSpace) -> int:
        """How many columns of an action count: the world's, and the mode column if the model has one."""
        if self._has_mode_column:
            return len(space.low) + 1
        return len(space.low)

    def _least_width(self, space: ActionSpace) -> int:
        """How many columns an action must have: the world's, and the mode column if the model ends its skills."""
        if self._ends_skills:
            return len(space.low) + 1
        return len(space.low)
