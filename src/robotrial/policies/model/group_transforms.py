"""An instance of the transform for each group of a worker's trials."""

from copy import deepcopy

from robotrial.core.actor import Turn
from robotrial.core.task import Task
from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError, describe
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.transforms.base import BaseObsTransform


class GroupTransforms:
    """Keeps each group's transform, which so meets its trials as it would in a worker that had no others.

    It may keep an observation until the reply, or a trial's past from one call to the next.
    """

    def __init__(self, settings: ModelSettings, task: Task | None) -> None:
        self._settings = settings
        self._task = task
        self._by_group: dict[int, BaseObsTransform] = {}
        self._by_slot: dict[int, BaseObsTransform] = {}
        self._spare: BaseObsTransform | None = None

    def of_turn(self, turn: Turn, space: ActionSpace) -> BaseObsTransform:
        """The transform of a turn's group, which knows the world with this action space."""
        group = turn.group or 0
        if group not in self._by_group:
            transform = self._settings.new_transform() if self._by_group else self._settings.transform
            transform.bind_world(self._task, space)
            self._by_group[group] = transform

        transform = self._by_group[group]
        self._by_slot |= dict.fromkeys(turn.slots.tolist(), transform)
        return transform

    def of_slot(self, slot: int) -> BaseObsTransform:
        """The transform of a slot's latest turn."""
        return self._by_slot[slot]

    def unused(self, space: ActionSpace) -> BaseObsTransform:
        """An instance that has never been called. It is a copy, as building one may load a tokenizer."""
        if self._spare is None:
            self._spare = self._settings.new_transform()
            self._spare.bind_world(self._task, space)
        return self.copy_of(self._spare)

    def copy_of(self, transform: BaseObsTransform) -> BaseObsTransform:
        """A copy of a transform with all that it remembers. It shares the task, the options and the metadata."""
        shared = (self._task, transform.config, transform.metadata)
        try:
            return deepcopy(transform, {id(value): value for value in shared})
        except Exception as error:
            raise InputError(
                f"A delay plays actions beyond the horizon, for which the --obs-transform is copied. That failed "
                f"({describe(error)}). Give it a __deepcopy__ method."
            ) from error
