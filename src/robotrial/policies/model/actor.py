"""The actor for a model: it observes, transforms, sends, and cuts the reply into the chunk that is played."""

import secrets
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from robotrial.config.text import no_effect
from robotrial.core.actor import Actor, Asking, Chunk, Turn, answered
from robotrial.core.policy import RESET, SEED, SLOT, STEP, TRIAL_ID
from robotrial.core.task import Task
from robotrial.core.world import World
from robotrial.helpers import nested
from robotrial.helpers.clock import clock
from robotrial.helpers.errors import InputError
from robotrial.helpers.nested import KeyPath
from robotrial.helpers.plugins import is_users
from robotrial.policies.clients import Client
from robotrial.policies.model.group_transforms import GroupTransforms
from robotrial.policies.model.history import History
from robotrial.policies.model.listener import ModelListener
from robotrial.policies.model.modes import PLAY_MODE, ModeColumn
from robotrial.policies.model.prompts import SentPrompts, prompts_in
from robotrial.policies.model.reading import is_passed_on
from robotrial.policies.model.replies import ReplyReader
from robotrial.policies.model.settings import ModelSettings
from robotrial.policies.options import PolicyOptions
from robotrial.policies.toyblocks import is_stateful
from robotrial.policies.transforms.base import BaseObsTransform
from robotrial.policies.transforms.maniflow import ManiFlowTransform

_TOYBLOCKS_SEED = "__episode_seed__"
"""The key of the one seed that a ToyBlocks server takes, at the start of a trial."""
_SLOT_BITS = 20
_CLIENT_BITS = 42
"""A slot's key is its number under so many random bits, which tell one client's slots from another's."""

Answer = tuple[Chunk, list[dict[str, Any]]]
"""A chunk, and the model's replies: one for the batch, or one for each trial."""


def control_keys(turn: Turn) -> dict[str, np.ndarray]:
    """The keys that go with every request: each trial's seed, whether it starts, its id and its step."""
    return {SEED: turn.seeds, RESET: turn.steps == 0, TRIAL_ID: turn.trial_ids, STEP: turn.steps}


class ModelActor(Actor):
    """An actor that gets its actions from a model.

    Args:
        client: The connection to the model.
        config: The run's options, which override what the model's metadata and its transform ask for.
        task: It gives the world's control rate, and the horizon for a model that states none.

    Attributes:
        ends_skills: Whether the model says, in an extra action column, when it has finished a skill.
        listener: It is told of each exchange with the model.
    """

    metadata: dict[str, Any]

    def __init__(self, client: Client, config: PolicyOptions, task: Task | None = None) -> None:
        self._client = client
        self._prompts = SentPrompts()
        self.metadata = client.metadata
        self._settings = ModelSettings(config, self.metadata, task)
        self.control_mode = self._settings.control_mode
        self.listener = ModelListener()

        self._first_slot_key = secrets.randbits(_CLIENT_BITS) << _SLOT_BITS
        self._transforms = GroupTransforms(self._settings, task)
        self._reader = ReplyReader(self._settings, self._transforms, config.action_key)
        self._task = task

        self._history: History | None = None
        if self._settings.history_steps is not None:
            self._history = History(self._settings.history_steps)
            self.watched_steps = self._settings.history_steps - 1

        self._mode_column: ModeColumn | None = None
        if self._settings.mode_kind is not None:
            has_absolute_targets = self.control_mode in (None, "arm_joint_gripper_binary")
            self._mode_column = ModeColumn(self._settings.mode_kind, has_absolute_targets)

        has_memory = is_stateful(self.metadata) or self._mode_column is not None or self.has_users_transform
        self.is_memoryless = "stateful" in self.metadata and not has_memory  # A foreign server does not say.

        self.ends_skills = self._settings.mode_kind == PLAY_MODE
        self._ends_trials = config.episode_end == "ll_done"
        if self._ends_trials and not self.ends_skills:
            raise InputError("--episode-end ll_done needs a policy that stops: one whose action_dim8 is play_mode.")

    @property
    def is_batched(self) -> bool:
        """Whether the model gets all trials of a turn in one call."""
        return self._settings.batched

    @property
    def has_users_transform(self) -> bool:
        """Whether the transform is not built in, and so may remember a trial by its row."""
        return is_users(type(self._settings.transform))

    @property
    def unpacks_replies(self) -> bool:
        """Whether a user's transform makes the actions out of a reply, for which it may use the last observation."""
        return is_users(self._settings.transform.unpack_reply)

    def act(self, world: World, turn: Turn) -> Chunk:
        """Ask the model for each trial's next chunk. Its stop ends a trial only under `--episode-end ll_done`."""
        return answered(self.acting(world, turn))

    def acting(self, world: World, turn: Turn) -> Asking[Chunk]:
        """As `act`, with a pause while the model is asked."""
        observation = self.observe(world, turn)
        chunk, _ = yield from self.answering(world, turn, observation)
        if self._ends_trials:
            return chunk
        return replace(chunk, done=None)

    def watch(self, world: World, slots: np.ndarray) -> None:
        """Keep the observation of a step at which the model is not asked, for the history of its next call."""
        assert self._history is not None
        with clock.timing("rendering"):
            observation = world.observe(slots, self._settings.sensors)
        transform = self._transforms.of_slot(int(slots[0]))
        self._history.add(slots, transform.transform(observation))

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether the transform passes any of these values on to the model."""
        if self._mode_column is not None:
            agent = observation.get("agent", {}) | {"mode": np.ones((1, 1), dtype=np.float32)}
            observation = observation | {"agent": agent}
        return is_passed_on(lambda: self._transforms.unused(world.action_space), observation, paths)

    def run_notes(self) -> list[str]:
        """The notes of the transform, and one if it does not follow `--center-crop-ratio`."""
        transform = self._settings.transform
        notes = list(transform.run_notes)
        may_crop = isinstance(transform, ManiFlowTransform) or self.has_users_transform
        if transform.config.center_crop_ratio is not None and not may_crop:
            notes.append(no_effect("center_crop_ratio", "only the maniflow transforms crop"))
        return notes

    def held_steps(self, slot: int) -> int:
        """How many steps of a slot's last chunk hold the arm still, because the model has ended a skill."""
        return 0 if self._mode_column is None else self._mode_column.held_steps(slot)

    def observe(self, world: World, turn: Turn) -> dict[str, Any]:
        """The batched observation of a turn's trials, before the transform."""
        observation = turn.observe(world, self._settings.sensors)
        if self._mode_column is not None:
            agent = observation.setdefault("agent", {})
            agent["mode"] = self._mode_column.echoes(turn)
        return observation

    def answer(
        self, world: World, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None = None
    ) -> Answer:
        """Send an observation to the model, and read its actions.

        Args:
            world: The world that will play the actions.
            turn: The trials that are observed.
            observation: Their batched observation.
            further: Keys that are added to the request after the transform.
        """
        return answered(self.answering(world, turn, observation, further))

    def answering(
        self, world: World, turn: Turn, observation: dict[str, Any], further: dict[str, Any] | None = None
    ) -> Asking[Answer]:
        """As `answer`, with a pause while the model is asked."""
        space = world.action_space
        transform = self._transforms.of_turn(turn, space)
        self.listener.observed(turn, observation, further)
        request = self.build_request(turn, observation, further, transform)
        self.listener.sent(request)

        replies = yield lambda: self._send(request)
        if turn.is_overlapped:  # The listener takes a reply to be for the last request that it was told of.
            self.listener.sent(request)

        chunk = self._reader.read(transform, replies, turn, space, self.listener)
        has_extra_column = chunk.actions.shape[-1] > len(space.low)
        if self._mode_column is not None and has_extra_column:
            chunk = self._mode_column.apply(world, turn, chunk)
        return chunk, replies

    def build_request(
        self,
        turn: Turn,
        observation: dict[str, Any],
        further: dict[str, Any] | None,
        transform: BaseObsTransform | None = None,
    ) -> dict[str, Any]:
        """The batched request for an observation, which also becomes the latest step of its slots' history."""
        request = self._transform_observation(transform or self._settings.transform, turn, observation)
        if self._history is not None:
            self._history.restart(turn.slots[turn.steps == 0])
            self._history.add(turn.slots, request)
            request = self._history.stacked(turn.slots, request)

        request |= further or {}
        request |= control_keys(turn)
        if self.metadata.get("stateful"):
            request[SLOT] = self._first_slot_key + turn.slots
        return request

    def ask_aside(self, request: dict[str, Any]) -> np.ndarray:
        """The actions for a request that is no part of a trial, in the shape in which the model returns them."""
        return self._reader.array_in(self._settings.transform, self._ask(request))

    def report(self, slot: int) -> dict[str, Any]:
        """The prompts that a slot's trial was sent, its stops, and a note if its chunks were resampled."""
        report = self._prompts.report(slot)
        if self._mode_column is not None:
            report |= self._mode_column.report(slot)
        if self._settings.resampler is not None:
            report["notes"] = [self._settings.resampler.note]
        return report

    def close(self) -> None:
        """Close the client."""
        self._client.close()

    def _transform_observation(
        self, transform: BaseObsTransform, turn: Turn, observation: dict[str, Any]
    ) -> dict[str, Any]:
        """Apply the transform, and keep any prompt that it has rewritten."""
        # A transform may write into the observation, so these are read first.
        given_prompts = prompts_in(observation, [""] * len(turn.slots))
        is_goal = "command" not in observation

        request = transform.transform(observation)
        if not isinstance(request, dict):
            raise InputError(f"The --obs-transform returned a {type(request).__name__}. Return a dict.")

        sent_prompts = prompts_in(request, given_prompts)
        self._prompts.keep(turn, given_prompts, sent_prompts, is_goal)
        return request

    def _send(self, request: dict[str, Any]) -> list[Any]:
        """Send a batched request, whole or row by row. Returns the replies."""
        if self._settings.batched:
            return [self._ask(request)]

        size = len(request[SEED])
        replies = []
        for row in range(size):
            reply = self._ask(nested.row_of(request, row, size))
            replies.append(deepcopy(reply))  # A model in this process may write its next reply into the same buffers.
        return replies

    def _ask(self, request: dict[str, Any]) -> Any:
        is_starting = np.atleast_1d(request[RESET])
        is_our_server = "reproducible" in self._client.metadata
        if not is_our_server and is_starting.any():
            starting_seeds = np.atleast_1d(request[SEED])[is_starting]
            request[_TOYBLOCKS_SEED] = np.asarray(starting_seeds[0])
        return self._client.infer(request)
