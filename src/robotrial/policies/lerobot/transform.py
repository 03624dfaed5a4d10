"""The transform for lerobot checkpoints, which gives each of their inputs its feature of the world."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from robotrial.core.features import Feature, HasFeatures, camera_features
from robotrial.core.task import Task
from robotrial.core.world import ActionSpace
from robotrial.helpers import nested
from robotrial.helpers.errors import InputError
from robotrial.helpers.images import resize
from robotrial.policies.lerobot.mapping import PROMPT, Input, Sources, match
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.base import BaseObsTransform

_LEAST_MARGIN = 0.05
"""How far a value may lie outside a column that was all but constant in training, before a note says so."""


class LeRobotTransform(BaseObsTransform):
    """Sends a checkpoint the inputs that its metadata lists, under their own names, and the prompt as `task`."""

    batched = True
    reads_features = True
    run_notes: list[str]

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        try:
            self._inputs = msgspec.convert(metadata["lerobot_inputs"], list[Input])
            self._action = msgspec.convert(metadata["lerobot_action"], Input)
        except (KeyError, msgspec.ValidationError) as error:
            raise InputError(
                "The transform lerobot needs a policy that lists its inputs, as robotrial serve lerobot:PATH does. "
                "Leave out --obs-transform."
            ) from error

        self.run_notes = []
        self._task: HasFeatures | None = None
        self._sources: Sources | None = None

    def bind_world(self, task: Task | None, action_space: ActionSpace) -> None:
        """Take the task's names for its observations. Raises `InputError` if the actions are for another robot."""
        if isinstance(task, HasFeatures):
            self._task = task

        width = len(action_space.low)
        if not width <= self._action.size <= width + action_space.optional_columns:
            raise InputError(
                f"The checkpoint's actions have {self._action.size} values, and this world takes {width} "
                f"({action_space.description}). Run it in the world that it was trained for."
            )
        self._note_foreign_actions(action_space)

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The checkpoint's inputs. The first observation settles where each comes from."""
        features = camera_features(obs) if self._task is None else self._task.lerobot_features(obs)
        parts = dict(_parts(obs))
        offered = parts | features
        is_first = self._sources is None
        if self._sources is None:
            self._sources = match(self._inputs, features, parts, self.config.feature_map)

        request: dict[str, Any] = {}
        for described in self._inputs:
            sources = [offered[name] for name in self._sources[described.name]]
            if sources:
                request[described.name] = _fitted(described, sources)

        num_rows = len(next(iter(offered.values())).values)
        request[PROMPT] = list(obs.get("prompt", [""] * num_rows))
        if is_first:
            self.run_notes = [self._mapping_note(offered, request), *self.run_notes, *self._input_notes(request)]
        return request

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """The actions in the world's own order of columns."""
        if self._task is None:
            return actions
        return self._task.from_lerobot_actions(actions)

    def _mapping_note(self, offered: dict[str, Feature], request: dict[str, Any]) -> str:
        assert self._sources is not None
        phrases = []
        for described in self._inputs:
            sources = [offered[name] for name in self._sources[described.name]]
            if sources:
                phrases.append(f"{described.name} = {_origin(described, sources)}")
            elif described.is_image or not described.is_optional:
                phrases.append(f"{described.name} is left out")
        if self.metadata.get("reads_prompt") and any(request[PROMPT]):
            phrases.append(f"{PROMPT} = the prompt")
        return f"The checkpoint's inputs: {'; '.join(phrases)}."

    def _input_notes(self, request: dict[str, Any]) -> Iterator[str]:
        """Warnings about a first request that is unlike the training data."""
        if self.metadata.get("reads_prompt") and not any(request[PROMPT]):
            yield "The checkpoint reads a prompt, and this world gives none. It gets an empty text, as in lerobot-eval."

        for described in self._inputs:
            if described.name not in request or described.low is None:
                continue
            low = np.array(described.low)
            high = np.array(described.high)
            margin = np.maximum(high - low, _LEAST_MARGIN)
            values = request[described.name].reshape(-1, described.size)
            is_far = (values < low - margin) | (values > high + margin)
            if is_far.all(axis=0).any():
                yield (
                    f"The world's {described.name} lies far outside the checkpoint's training data. "
                    "It may have other units, or another order of columns: see --feature-map."
                )

    def _note_foreign_actions(self, space: ActionSpace) -> None:
        if self._action.low is None:
            return
        extremes = np.array([[self._action.low], [self._action.high]])
        low, high = self.action_postprocess(extremes)[:, 0, : len(space.low)]
        least, greatest = space.true_bounds
        columns = np.flatnonzero((high < least) | (low > greatest))
        if len(columns) > 0:
            self.run_notes.append(
                f"In column {columns[0]}, all of the checkpoint's training actions lie outside this world's bounds. "
                f"It was trained on another kind of action than {space.description}, so its score means little."
            )


def _parts(observation: dict[str, Any]) -> Iterator[tuple[str, Feature]]:
    """Each array of numbers in an observation that is no picture, under its keys with dots between."""
    for name, value in nested.leaves(observation, separator="."):
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.ndim < 4:
            yield name, Feature(value, name)


def _fitted(described: Input, sources: list[Feature]) -> np.ndarray:
    """An input's batch, in the shape that the checkpoint was trained on."""
    if described.is_image:
        _, height, width = described.shape
        images = sources[0].values
        if described.takes_any_size or images.shape[1:3] == (height, width):
            return images
        return resize(images, width, height)

    columns = [source.values.reshape(len(source.values), -1) for source in sources]
    joined = np.concatenate(columns, axis=1).astype(np.float32)
    if joined[:, described.size :].any():
        raise InputError(
            f"The checkpoint's {described.name} has room for {described.size} values, and this scene needs more. "
            "Run it on scenes that are no larger than those of its training data."
        )
    return joined[:, : described.size].reshape(-1, *described.shape)


def _origin(described: Input, sources: list[Feature]) -> str:
    """Words for what an input is made of."""
    words = " + ".join(source.source for source in sources)
    if not described.is_image:
        return words

    _, height, width = described.shape
    own_height, own_width = sources[0].values.shape[1:3]
    if described.takes_any_size:
        return f"{words}, {own_width}x{own_height} (give --image-size if it was trained on another size)"
    if (own_height, own_width) == (height, width):
        return f"{words}, {width}x{height}"
    return f"{words}, resized from {own_width}x{own_height} to {width}x{height}"
