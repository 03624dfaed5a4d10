"""The transform for the model servers of vla-eval."""

from typing import Any

import numpy as np

from robotrial.core.task import Task
from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.base import BaseObsTransform
from robotrial.policies.vla_eval import adapters, parameters, specs
from robotrial.policies.vla_eval.hello import Hello

_LARGEST_CAMERA_SIZE = 4096


class VlaEvalTransform(BaseObsTransform):
    """Gives a model what vla-eval's adapter of the benchmark would, and reads its actions as that does.

    Attributes:
        adapter_class: The conventions. Unset: chosen from the world and from what the server declares.
        adapter: The conventions in use, from the first observation on.
    """

    adapter_class: type[adapters.Adapter] | None = None

    def __init__(self, config: PolicyOptions, metadata: dict[str, Any]) -> None:
        super().__init__(config, metadata)
        self._hello = Hello.of(metadata)
        self._is_libero = False
        self._space = ActionSpace(np.zeros(0), np.zeros(0))
        self.adapter: adapters.Adapter | None = None

        size = self._hello.observation_params.get(adapters.CAMERA_SIZE)
        if size is not None:
            if not isinstance(size, int) or not 1 <= size <= _LARGEST_CAMERA_SIZE:
                raise InputError(f"The server asks for a camera_size of {size!r}. Make it a number of pixels.")
            self.image_size = (size, size)

    def bind_world(self, task: Task | None, action_space: ActionSpace) -> None:
        """Learn which benchmark is played, and with which actions."""
        self._is_libero = parameters.is_libero(task)
        self._space = action_space

    def transform(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The `images`, the `task_description` and the states. The first call checks what the server declares."""
        if self.adapter is None:
            self.adapter = self._checked_adapter(obs)
        request = self.adapter.observe(obs)
        request["task_description"] = obs.get("prompt", "")
        return request

    def unpack_reply(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Take `action` for `actions`, as the stock adapters do."""
        if "action" in reply:
            return {"actions": reply["action"]} | reply
        return reply

    def action_postprocess(self, actions: np.ndarray) -> np.ndarray:
        """Read the actions as the benchmark's adapter does."""
        if self.adapter is None:  # A subclass has replaced `transform`.
            return actions
        return self.adapter.read_actions(actions)

    def _checked_adapter(self, obs: dict[str, Any]) -> adapters.Adapter:
        adapter_class = self.adapter_class or self._adapter_class_for(obs)
        adapter = adapter_class(self._hello, self.config, len(self._space.low))
        parameters.check_conventions(self._hello, adapter)
        specs.check_actions(self._hello, adapter, self._space)

        request = adapter.observe(obs)
        specs.check_observation(self._hello, adapter, request)
        self.run_notes = [self._describe(adapter, request)]
        return adapter

    def _adapter_class_for(self, obs: dict[str, Any]) -> type[adapters.Adapter]:
        if self._is_libero:
            return adapters.LiberoAdapter
        is_kitchen = "robot0_agentview_left" in obs.get("images", {})
        if not is_kitchen:
            return adapters.GeneralAdapter
        if "base_motion" in self._hello.action_spec:
            return adapters.RoboCasa365Adapter
        return adapters.RoboCasaAdapter

    def _describe(self, adapter: adapters.Adapter, request: dict[str, Any]) -> str:
        """What the server gets, how its actions are read, and which of its parameters have been applied."""
        sent = [f"{name} ({images.shape[2]}x{images.shape[1]})" for name, images in request["images"].items()]
        for name, state in request.items():
            if name != "images":
                sent.append(_describe_state(name, state))
        sentences = [f"The run follows {adapter.name}.", f"The server gets {', '.join(sent)} and task_description."]

        declared = specs.declared_actions(self._hello) or "no format"
        sentences.append(f"Its actions are read as {adapter.describe_actions()}. It declares {declared}.")

        asked = parameters.conventions(self._hello)
        applied = {name: value for name, value in asked.items() if name in adapter.applied}
        if self.config.image_size is not None:
            applied.pop(adapters.CAMERA_SIZE, None)
        idle = {name: value for name, value in asked.items() if name not in applied}
        if applied:
            sentences.append(f"Applied as it asks: {parameters.in_words(applied)}.")
        if idle:
            sentences.append(f"Without effect here: {parameters.in_words(idle)}.")
        return " ".join(sentences)


class VlaEvalRoboCasa365Transform(VlaEvalTransform):
    """The conventions of RoboCasa365, for a server that does not declare its actions."""

    adapter_class = adapters.RoboCasa365Adapter


def _describe_state(name: str, state: np.ndarray | dict[str, np.ndarray]) -> str:
    if isinstance(state, dict):
        return f"{name} ({len(state)} parts)"
    return f"{name} ({state.shape[1]} numbers)"
