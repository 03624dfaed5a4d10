"""An instance of the transform for each request that is under way."""

from collections.abc import Iterator
from contextlib import contextmanager

from robotrial.core.task import Task
from robotrial.core.world import ActionSpace
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.transforms.base import BaseObsTransform


class TransformPool:
    """Lends a transform from an observation until its reply is read, as it may keep the one for the other.

    The first is that of the settings. Another is built only when all are lent.
    """

    def __init__(self, settings: ModelSettings, task: Task | None) -> None:
        self._settings = settings
        self._task = task
        self._unbound = [settings.transform]
        self._idle: list[BaseObsTransform] = []

    @contextmanager
    def borrowed(self, space: ActionSpace) -> Iterator[BaseObsTransform]:
        """A transform that knows the world with this action space, and is nobody else's during the block."""
        transform = self._idle.pop() if self._idle else self._bind_another(space)
        try:
            yield transform
        finally:
            self._idle.append(transform)

    def _bind_another(self, space: ActionSpace) -> BaseObsTransform:
        transform = self._unbound.pop() if self._unbound else self._settings.new_transform()
        transform.bind_world(self._task, space)
        return transform
