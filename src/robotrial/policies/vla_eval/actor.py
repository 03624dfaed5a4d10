"""The actor for a vla-eval server, which also tells it each trial's task and outcome."""

from typing import Any

from robotrial.core.actor import Asking, Turn
from robotrial.core.benchmarks import NamesTasks, TakesHandPoses
from robotrial.core.task import Task
from robotrial.core.world import World
from robotrial.policies.clients import Client
from robotrial.policies.model.actor import Answer, ModelActor
from robotrial.policies.model.prompts import prompts_in
from robotrial.policies.options import PolicyOptions
from robotrial.policies.transforms.vla_eval import VlaEvalTransform
from robotrial.policies.vla_eval import parameters
from robotrial.policies.vla_eval.adapters import ABSOLUTE, CONTROLLER_POSE
from robotrial.policies.vla_eval.client import TASK
from robotrial.policies.vla_eval.hello import Hello

_SHARED_MEMORY = {"LeRobotModelServer": "use_select_action", "MmeVlaModelServer": "use_history"}
"""The stock servers that can keep one memory for all connections, with the argument that makes them."""


class VlaEvalActor(ModelActor):
    """A `ModelActor` whose client is a `VlaEvalClient`, or passes its calls on to one."""

    def __init__(self, client: Client, config: PolicyOptions, task: Task | None = None) -> None:
        super().__init__(client, config, task)
        self._config = config
        self._hello = Hello.of(self.metadata)
        self._world: World | None = None
        self._trial_ids: dict[int, int] = {}

    def observe(self, world: World, turn: Turn) -> dict[str, Any]:
        """The world's observation, with the pose that its controller has where there is one."""
        observation = super().observe(world, turn)
        if isinstance(world, TakesHandPoses):
            poses = {CONTROLLER_POSE: world.hand_poses(turn.slots)}
            observation["agent"] |= turn.vary(turn.slots, poses)
        return observation

    def answering(
        self, world: World, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None = None
    ) -> Asking[Answer]:
        """Ask the server as `ModelActor` does, and name the tasks for the episodes that start."""
        if world is not self._world and self._uses_hand_poses(world):
            TakesHandPoses.of(world).use_hand_poses()
        self._world = world
        self._trial_ids.update(zip(turn.slots.tolist(), turn.trial_ids.tolist(), strict=True))

        further = dict(further or {})
        if (turn.steps == 0).any():
            further[TASK] = self._tasks(world, turn, observation)
        return (yield from super().answering(world, turn, observation, further))

    def report(self, slot: int) -> dict[str, Any]:
        """End the episode of a slot's trial on the server, and report as `ModelActor` does."""
        trial_id = self._trial_ids.pop(slot, None)
        if trial_id is not None and self._world is not None:
            success = bool(self._world.evaluate().success[slot])
            self._client.end_trial(trial_id, success)  # type: ignore[attr-defined]
        return super().report(slot)

    def run_notes(self) -> list[str]:
        """What the server gets, and what has become of each parameter that it asks for."""
        notes = super().run_notes()
        transform = self._settings.transform
        adapter = None
        if isinstance(transform, VlaEvalTransform):
            adapter = transform.adapter
        if adapter is None:
            notes += self._own_transform_notes()
        notes += parameters.protocol_notes(self._hello, self._config, self._task, adapter)

        if self._config.action_horizon is not None:
            notes.append("A server with a chunk_size plays its chunks itself, whatever --action-horizon says.")
        argument = _SHARED_MEMORY.get(self._hello.model_server)
        plays_one_at_a_time = self._config.num_workers == 1 and self._config.num_envs == 1
        if argument is not None and not plays_one_at_a_time:
            notes.append(
                f"With {argument}, {self._hello.model_server} keeps one memory for all episodes, and does not say so. "
                "If it was started with that, this result is void: run with --num-workers 1 --num-envs 1."
            )
        return notes

    def _uses_hand_poses(self, world: World | None) -> bool:
        return self._hello.asks(ABSOLUTE) and isinstance(world, TakesHandPoses)

    def _tasks(self, world: World, turn: Turn, observation: dict[str, Any]) -> list[dict[str, Any]]:
        """The task of each trial. Outside a benchmark it has only a name: the prompt, or else the run's task."""
        prompts = prompts_in(observation, [""] * len(turn.slots))
        tasks = []
        for slot, prompt in zip(turn.slots.tolist(), prompts, strict=True):
            own_prompt = turn.own_prompts.get(slot, prompt)
            task: dict[str, Any] = {"name": own_prompt or self._config.task or ""}
            if isinstance(world, NamesTasks):
                task = world.benchmark_task(slot)
            if task.get("name") == own_prompt:  # A server may take the name for the instruction.
                task = task | {"name": prompt}
            tasks.append(task)
        return tasks

    def _own_transform_notes(self) -> list[str]:
        """What the run has applied in spite of a user's transform, and what it leaves to that."""
        asked = parameters.conventions(self._hello)
        notes = []
        if self._uses_hand_poses(self._world):
            del asked[ABSOLUTE]
            notes.append("Actions are read as absolute poses of the hand, as the server asks.")
        if asked:
            notes.append(f"The server asks for {parameters.in_words(asked)}, which is left to the --obs-transform.")
        return notes
