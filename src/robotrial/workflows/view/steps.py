"""What a policy saw and sent at a step of a recorded trial, as the JSON that the page shows."""

import base64
import io
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from robotrial.core.commands import Command
from robotrial.core.trial import call_steps
from robotrial.helpers import nested
from robotrial.helpers.formats import strict
from robotrial.policies.two_level.choice import high_level_of
from robotrial.policies.two_level.latency import is_delayed
from robotrial.policies.two_level.options import NONE, SERVER
from robotrial.runner.messages import Observe, Report
from robotrial.variations.layout import Layout, camera_of, channels_last
from robotrial.variations.observations import PROMPT
from robotrial.variations.settings import read_settings
from robotrial.workflows.view.errors import NotFoundError
from robotrial.workflows.view.recordings import Recording
from robotrial.workflows.view.workers import Ticket

_MAX_VALUES = 1000
"""An entry of the observation with more numbers is named in a note, and not shown."""


@dataclass(frozen=True)
class Call:
    """The policy's last call at or before a step of a recording."""

    recording: Recording
    step: int
    asked_at: int
    ends_at: int
    """The step up to which its chunk was played."""
    is_recorded: bool
    """If not, the run is too old to say when its policy was asked, and `asked_at` is the step itself."""

    @classmethod
    def before(cls, recording: Recording, step: int) -> "Call":
        """The last call after at most `step` steps. Raises `NotFoundError` if the trial was shorter."""
        length = len(recording.rollout.actions)
        if step > length:
            raise NotFoundError(f"This trial has only {length} steps.")

        record = recording.rollout.record
        steps = call_steps(record)
        if steps is None:
            return cls(recording, step, step, min(step + 1, length), is_recorded=False)
        has_unplayed_call = record.get("invalid_action") and record["policy_steps"] > len(steps)
        if has_unplayed_call:
            steps.append(length)
        place = bisect_right(steps, step)
        ends_at = steps[place] if place < len(steps) else length
        return cls(recording, step, steps[place - 1], ends_at, is_recorded=True)

    def ticket(self) -> Ticket | None:
        """The ticket whose result is a worker's report on this call. `None` for a policy that is sent nothing."""
        recording = self.recording
        metadata = recording.header.policy_metadata
        if metadata is None:
            return None

        own = recording.run_task()
        rollout = recording.rollout
        job = recording.job(read_settings(own.config.vary, own.task))
        order = Observe(
            recording.key, job, rollout.states, rollout.actions, rollout.record, own.config, metadata, self.asked_at
        )
        return Ticket(f"{recording.key}/{self.asked_at}", recording.run_config(), order, lambda report: report)

    def describe(self, report: Report | None) -> dict[str, Any]:
        """The content of the step's JSON file, from the result of `ticket`."""
        record = self.recording.rollout.record
        notes = self._notes_on_actions()
        observation: dict[str, Any] = {}
        if report is None:
            notes.append("This policy is sent no observation: it is built in or scripted, and may read the true state.")
        else:
            observation = report.observation or {}
            notes += report.notes

        shown = _Shown(observation)
        prompt = shown.prompt if shown.prompt is not None else record.get("prompt", "")
        commands = self._commands_so_far()
        if commands:
            notes.append(f"The high level's command was: {commands[-1]}.")
        if self.recording.header.high_level_metadata is not None:
            notes.append("What the high level saw is not shown.")
        if self._gets_commands():
            prompt = self._text_of_last_motion()

        actions = self.recording.rollout.actions[self.asked_at : self.ends_at]
        content = {
            "step": self.step,
            "asked_at": self.asked_at,
            "prompt": prompt,
            "images": shown.images,
            "values": shown.values,
            "actions": actions,
            "action_names": self._action_names(actions.shape[1]),
            "notes": notes + shown.notes,
        }
        return dict(strict(content))

    def _notes_on_actions(self) -> list[str]:
        """In which ways the actions that were played are not those that the policy sent."""
        record = self.recording.rollout.record
        notes = []
        if not self.is_recorded:
            notes.append(
                "This run has not recorded when its policy was asked. "
                "Shown are what the policy would have seen at this step, and the one action that was played from it."
            )
        elif self.ends_at == len(self.recording.rollout.actions):
            ending = record.get("invalid_action") or "Any further actions of this call were not played."
            notes.append(f"The trial ended after step {self.ends_at}. {ending}")

        branch = record["branch"] if self.recording.is_branch else None
        if branch is not None and self.asked_at < branch["step"]:
            notes.append(f"Up to step {branch['step']}, the branch plays the actions of the failed trial.")
        if branch is not None and branch["noise_level"] and self.ends_at > branch["step"]:
            notes.append(f"From step {branch['step']} on, the actions are shown with the noise that was added to them.")
        return notes

    def _commands_so_far(self) -> list[Command]:
        commands = []
        for entry in self.recording.rollout.record.get("commands") or ():
            if entry["step"] <= self.asked_at:
                commands.append(Command.from_json(entry))
        return commands

    def _gets_commands(self) -> bool:
        """Whether the policy is a low level whose prompt is the command of a high level outside its server."""
        metadata = self.recording.header.policy_metadata
        if metadata is None:
            return False
        config = self.recording.run_task().config
        high_level = high_level_of(config, metadata)
        return high_level != NONE and (high_level != SERVER or is_delayed(config))

    def _text_of_last_motion(self) -> str:
        motions = [command for command in self._commands_so_far() if command.is_motion]
        if not motions:
            return ""
        metadata = self.recording.header.policy_metadata or {}
        return motions[-1].task_name(metadata.get("language_mode"))

    def _action_names(self, width: int) -> list[str] | None:
        names = self.recording.run_task().task.columns().names().get("action", [])
        return names[:width] if len(names) >= width > 0 else None


class _Shown:
    """An observation, which is a batch of one, sorted into pictures, values and the prompt."""

    def __init__(self, observation: dict[str, Any]) -> None:
        self.images: list[dict[str, str]] = []
        self.values: dict[str, list[Any]] = {}
        self.prompt: str | None = None
        self.notes: list[str] = []

        layout = Layout.of(observation, size=1)
        for path, batch in nested.paths(observation):
            value = nested.row_of(batch, 0, size=1)
            if path in layout.images:
                self._add_frames(camera_of(path), channels_last(value))
            elif path in layout.depths:
                self._add_depth(camera_of(path), value)
            elif path == (PROMPT,):
                self.prompt = str(value)
            else:
                self._add_value(".".join(map(str, path)), value)

    def _add_frames(self, camera: str, frames: np.ndarray) -> None:
        """Add an image, or each of a stack of images."""
        stack = frames.reshape(-1, *frames.shape[-3:])
        for number, image in enumerate(stack, 1):
            name = camera if len(stack) == 1 else f"{camera}, frame {number} of {len(stack)}"
            self.images.append({"name": name, "src": _data_url(image)})

    def _add_depth(self, camera: str, depth: np.ndarray) -> None:
        """Add a depth image in shades of grey, in which the nearest point is white."""
        depth = np.squeeze(depth).astype(float)
        is_known = np.isfinite(depth) & (depth > 0)
        if depth.ndim != 2 or not is_known.any():
            self.notes.append(f"The depth of {camera} is not shown.")
            return

        nearest = depth[is_known].min()
        nearness = nearest / np.where(is_known, depth, np.inf)
        image = np.round(255 * nearness).astype(np.uint8)[..., None]
        self.images.append({"name": f"{camera}, depth (white is {nearest:.3g} away)", "src": _data_url(image)})

    def _add_value(self, name: str, value: Any) -> None:
        values = np.asarray(value, dtype=object).ravel()
        if len(values) > _MAX_VALUES:
            self.notes.append(f"{name} has {len(values):,} values, and is not shown.")
        else:
            self.values[name] = values.tolist()


def _data_url(image: np.ndarray) -> str:
    """A (height, width, channels) uint8 image as a PNG file in a URL. No pixel is changed."""
    if image.shape[-1] == 1:
        image = image[..., 0]
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(image)).save(file, "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
