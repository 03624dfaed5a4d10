"""Models as the high level and the low level of a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robotrial.core.actor import Asking, Chunk, Turn, answered
from robotrial.core.commands import PICK, Command
from robotrial.core.levels import HighLevel, LowLevel
from robotrial.core.world import Sensors, World
from robotrial.helpers import nested
from robotrial.helpers.nested import KeyPath
from robotrial.policies.clients import Client
from robotrial.policies.model.actor import ModelActor, control_keys
from robotrial.policies.transforms.maniflow import PREVIOUS_FRAME, ManiFlowTransform
from robotrial.policies.two_level.messages import HighLevelInputs, read_commands
from robotrial.policies.two_level.options import HighLevelOptions

_NO_POINT = (np.nan, np.nan)


class LearnedHighLevel(HighLevel):
    """A model that returns commands. A two-level server is one too, as it is told to skip its low level.

    Args:
        client: The connection to the model.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
    """

    def __init__(self, client: Client, config: HighLevelOptions, control_hz: float) -> None:
        self._client = client
        self.metadata = client.metadata
        self._inputs = HighLevelInputs(client.metadata, config, control_hz)
        self._previous_answers: dict[int, str] = {}

        obs_mode = client.metadata.get("obs_mode") or "rgb"
        self._sensors = Sensors(cameras="rgb" in obs_mode, state="state" in obs_mode)

        # ToyBlocks' server keeps the frame for its low level, even when it is told to skip that.
        self._maniflow: ManiFlowTransform | None = None
        if _reads_previous_frame(client.metadata):
            self._maniflow = ManiFlowTransform(config, client.metadata)

    def command(self, world: World, turn: Turn) -> Sequence[Command]:
        """Ask the model for each trial's command."""
        return answered(self.commanding(world, turn))

    def commanding(self, world: World, turn: Turn) -> Asking[Sequence[Command]]:
        """As `command`, with a pause while the model is asked."""
        for slot in turn.slots[turn.steps == 0].tolist():
            self._previous_answers[slot] = ""
        request = self._request(world, turn)

        size = len(turn.slots)
        if self._client.metadata.get("supports_batched_obs", True):
            requests = [request]
        else:
            requests = [nested.row_of(request, row, size) for row in range(size)]
        replies = yield lambda: [self._client.infer(request) for request in requests]

        commands = read_commands(replies, size)
        for slot, command in zip(turn.slots.tolist(), commands, strict=True):
            self._previous_answers[slot] = command.answer
        return commands

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether the model may get any of these values."""
        return self._inputs.reads(paths)

    def report(self, slot: int) -> dict[str, Any]:
        """The goals that a slot's trial was sent, where they are not its episode's prompt."""
        return self._inputs.sent_goals.report(slot)

    def close(self) -> None:
        """Close the client."""
        self._client.close()

    def _request(self, world: World, turn: Turn) -> dict[str, Any]:
        observation = turn.observe(world, self._sensors)
        request = {key: value for key, value in observation.items() if key != "images"}
        request |= self._inputs.build(world, turn, observation)
        request |= control_keys(turn)
        if self._maniflow is not None:
            request["front_rgb"] = self._maniflow.picture(observation["images"]["front_camera"]["rgb"])
        request["agent_pos"] = observation["agent"]["joint_pos"][:, None]
        request["hl_only"] = True
        request["hl_prev_action"] = [self._previous_answers[slot] for slot in turn.slots.tolist()]
        return request


class LearnedLowLevel(LowLevel):
    """A model that follows commands. It gets each as its prompt, and under `command` for its transform.

    Args:
        model: The actor that calls the model.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
    """

    paces = False

    def __init__(self, model: ModelActor, config: HighLevelOptions, control_hz: float) -> None:
        self._model = model
        self.metadata = model.metadata
        self.control_mode = model.control_mode
        self._inputs = HighLevelInputs(model.metadata, config, control_hz)
        self._language_mode = model.metadata.get("language_mode")
        self._delay_steps = config.estimated_hl_inference_time_ms * control_hz / 1000
        self._frames: dict[int, dict[int, np.ndarray]] = {}
        """For each slot, earlier images of the front camera, by step."""

    @property
    def model(self) -> ModelActor:
        """The actor that calls the model."""
        return self._model

    def execute(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Chunk:
        """Ask the model for a chunk towards each command."""
        return answered(self.executing(world, turn, commands, new))

    def executing(self, world: World, turn: Turn, commands: Sequence[Command], new: np.ndarray) -> Asking[Chunk]:
        """As `execute`, with a pause while the model is asked."""
        observation = self._model.observe(world, turn)
        points = [command.point or _NO_POINT for command in commands]
        targets = [command.target or _NO_POINT for command in commands]
        observation["command"] = {
            "skill": [command.task_name(None) for command in commands],
            "point": np.array(points, dtype=np.float32),
            "target": np.array(targets, dtype=np.float32),
            "goal": observation["prompt"],
        }
        if _reads_previous_frame(self._model.metadata) and "images" in observation:
            frames = observation["images"]["front_camera"]["rgb"]
            observation["command"]["front_rgb"] = self._frames_when_asked(turn, commands, frames)
        observation["prompt"] = [command.task_name(self._language_mode) for command in commands]

        chunk, _ = yield from self._model.answering(world, turn, observation)
        return chunk

    def execute_own(self, world: World, turn: Turn, refresh: np.ndarray | None) -> tuple[Chunk, list[Command]]:
        """Have a two-level server run both of its levels.

        Args:
            world: The world to observe.
            turn: The trials that need actions.
            refresh: For each trial, whether the server is to run its high level. Unset: the server decides.

        Returns:
            The chunk, and the command that each trial follows.
        """
        observation = self._model.observe(world, turn)
        high_level_inputs = self._inputs.build(world, turn, observation)
        if refresh is not None:
            high_level_inputs["hl_refresh"] = refresh

        chunk, replies = self._model.answer(world, turn, observation, high_level_inputs)
        return chunk, read_commands(replies, len(turn.slots))

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether the model may get any of these values. Its prompt is the command, and the episode's is the goal."""
        pixel = np.zeros((1, 2), dtype=np.float32)
        command = {"skill": [PICK], "point": pixel, "target": pixel, "goal": observation["prompt"]}
        if "front_camera" in observation.get("images", {}):
            command["front_rgb"] = observation["images"]["front_camera"]["rgb"]
        paths = [("command", "goal") if path == ("prompt",) else path for path in paths]
        return self._model.reads(world, observation | {"command": command, "prompt": [PICK]}, paths)

    def server_reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether a server that runs both levels may get any of these values."""
        return self._inputs.reads(paths) or self._model.reads(world, observation, paths)

    def report(self, slot: int) -> dict[str, Any]:
        """The model's own report on a slot's trial, and the goals that its server's high level was sent."""
        return self._model.report(slot) | self._inputs.sent_goals.report(slot)

    def close(self) -> None:
        """Close the model's client."""
        self._model.close()

    def _frames_when_asked(self, turn: Turn, commands: Sequence[Command], frames: np.ndarray) -> np.ndarray:
        """For each trial, the frame that the high level saw when it gave the command. `frames` are the present ones."""
        seen_by_high_level = []
        for slot, now, command, frame in zip(turn.slots.tolist(), turn.steps.tolist(), commands, frames, strict=True):
            if now == 0:
                self._frames[slot] = {}
            kept = self._frames[slot]
            kept[now] = frame.copy()

            for step in list(kept):
                is_in_force = step == command.step
                may_be_on_its_way = step + self._delay_steps >= now
                if not (is_in_force or may_be_on_its_way):
                    del kept[step]
            seen_by_high_level.append(kept[command.step])
        return np.stack(seen_by_high_level)


def _reads_previous_frame(metadata: dict[str, Any]) -> bool:
    """Whether a low level reads the frame from which its command was given."""
    obs_keys = metadata.get("obs_keys") or ()
    return PREVIOUS_FRAME in obs_keys
