"""A high level that says what to do next, over a low level that moves the robot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotrial.core.actor import Actor, Chunk, Turn
from robotrial.core.commands import DONE, UNPARSED, WAIT, Command
from robotrial.core.levels import HighLevel, HighOracle, LowLevel
from robotrial.core.world import World
from robotrial.policies.two_level.latency import Latency
from robotrial.policies.two_level.learned import LearnedLowLevel
from robotrial.policies.two_level.options import HighLevelOptions

_ORACLE_SUCCESS_STEPS = 10
"""A goal can hold in passing, in the middle of a plan."""
_PATIENCE_STEPS = 25
"""How long --episode-end ll_done waits for the low level after the last command."""


@dataclass
class _Dialogue:
    """What has passed between the levels in one trial."""

    latency: Latency
    cap: float
    command: Command = field(default_factory=lambda: Command(UNPARSED))
    """The last one that reached the low level."""
    motion: Command = field(default_factory=lambda: Command(UNPARSED))
    """The last one that asked for motion. A learned low level keeps to it when there is no other."""
    idle: bool = True
    """Whether the low level has ended its skill."""
    done_at: int | None = None
    capped: bool = False
    answers: list[dict[str, Any]] = field(default_factory=list)
    obeyed: list[dict[str, Any]] = field(default_factory=list)


class TwoLevelActor(Actor):
    """The high level is asked before every chunk, or else only when the low level has ended a skill.

    Args:
        high: `None` if the low level's server has a high level of its own.
        referee: An oracle that is never obeyed. It sets the cap on calls, and answers --oracle-comparison.
    """

    def __init__(
        self, high: HighLevel | None, low: LowLevel, config: HighLevelOptions, control_hz: float, referee: HighOracle
    ) -> None:
        self._high, self._low, self._config, self._referee = high, low, config, referee
        self._step_ms, self.has_high_oracle = 1000 / control_hz, isinstance(high, HighOracle)
        self._paced = low.paces or config.async_hl
        scale = config.ll_oracle_hl_call_scale if low.paces else config.async_hl_call_scale * config.async_hl
        self._call_scale = 0 if self.has_high_oracle else scale
        self.control_mode, self.metadata = low.control_mode, low.metadata
        self.high_level_metadata = high.metadata if high else None
        self.success_steps = _ORACLE_SUCCESS_STEPS if self.has_high_oracle else None
        self._dialogues: dict[int, _Dialogue] = {}

    def act(self, world: World, turn: Turn) -> Chunk:
        for slot in turn.slots[turn.steps == 0].tolist():
            cap = self._call_scale and math.ceil(self._call_scale * self._referee.expected_calls(world, slot))
            self._dialogues[slot] = _Dialogue(Latency(self._config), cap or math.inf)
        dialogues = [self._dialogues[slot] for slot in turn.slots.tolist()]
        due = np.array([self._is_due(*pair) for pair in zip(dialogues, turn.steps.tolist(), strict=True)])
        if self._high is None:
            assert isinstance(self._low, LearnedLowLevel)
            chunk, answers = self._low.execute_own(world, turn, due if self._paced else None)
            self._hear(world, turn[due], [answers[row] for row in np.flatnonzero(due)])
            self._deliver(world, turn)
        else:
            if due.any():
                self._hear(world, turn[due], self._high.command(world, turn[due]))
            new = self._deliver(world, turn)
            commands = [dialogue.command if self._low.paces else dialogue.motion for dialogue in dialogues]
            chunk = self._low.execute(world, turn, commands, new)
        return self._conclude(dialogues, turn, chunk)

    def report(self, slot: int) -> dict[str, Any]:
        dialogue = self._dialogues[slot]
        done = dialogue.command.skill == DONE
        record: dict[str, Any] = {"commands": dialogue.obeyed, "hl_calls": len(dialogue.answers)}
        if self.has_high_oracle:
            reason = dialogue.command.reason
            record |= {"oracle_done": done and not reason, "oracle_stuck": bool(reason)}
            record |= {"notes": [f"The high-level oracle gave up: {reason}"]} if reason else {}
        else:
            unparsed = sum(answer["skill"] == UNPARSED for answer in dialogue.answers)
            record |= {"hl_done": done, "hl_capped": dialogue.capped, "hl_unparsed": unparsed}
            record["hl_answers"] = dialogue.answers
            record |= {"notes": ["The high level gave an answer that is no command."]} if unparsed else {}
        if self._config.oracle_comparison:
            record["hl_oracle_agreement"] = float(np.mean([answer["agrees"] for answer in dialogue.answers]))
        reports = [self._high.report(slot) if self._high else {}, self._low.report(slot), record]
        merged = {key: value for report in reports for key, value in report.items()}
        notes = [note for report in reports for note in report.get("notes", ())]
        return merged | {"notes": notes} if notes else merged

    def close(self) -> None:
        for level in filter(None, (self._high, self._low)):
            level.close()

    def _is_due(self, dialogue: _Dialogue, step: int) -> bool:
        wanted = dialogue.idle if self._paced else dialogue.latency.is_due(step * self._step_ms)
        dialogue.capped |= wanted and len(dialogue.answers) >= dialogue.cap
        return wanted and not dialogue.capped

    def _hear(self, world: World, turn: Turn, commands: Sequence[Command]) -> None:
        commands = [command.checked() for command in commands]
        advice = self._referee.command(world, turn) if self._config.oracle_comparison else None
        rows = zip(turn.slots.tolist(), turn.steps.tolist(), turn.seeds.tolist(), commands, strict=True)
        for row, (slot, step, seed, command) in enumerate(rows):
            answer = {"step": step, **command.to_json()}
            if advice is not None:
                answer |= {"oracle": str(advice[row]), "agrees": command.matches(advice[row])}
            self._dialogues[slot].answers.append(answer)
            self._dialogues[slot].latency.send(replace(command, step=step), step * self._step_ms, seed)

    def _deliver(self, world: World, turn: Turn) -> np.ndarray:
        """Pass on the commands that have arrived. Returns which trials got one."""
        new = np.zeros(len(turn.slots), dtype=bool)
        for row, (slot, step) in enumerate(zip(turn.slots.tolist(), turn.steps.tolist(), strict=True)):
            dialogue = self._dialogues[slot]
            if (command := dialogue.latency.receive(step * self._step_ms)) is None:
                continue
            if not dialogue.obeyed or command != dialogue.command or (self._paced and command.is_motion):
                dialogue.obeyed.append({"step": step, **Command(command.skill, command.point).to_json()})
            new[row], dialogue.command = True, command
            if command.is_motion:
                world.announce(slot, command, anew=self._paced)
                dialogue.motion, dialogue.done_at = command, None
            elif command.skill == DONE and dialogue.done_at is None:
                dialogue.done_at = step
        return new

    def _conclude(self, dialogues: list[_Dialogue], turn: Turn, chunk: Chunk) -> Chunk:
        """Say which trials end with this chunk, and cut it short for those that need not play it."""
        lengths, ended = chunk.played().copy(), np.zeros(len(dialogues), dtype=bool)
        for row, dialogue in enumerate(dialogues):
            dialogue.idle = chunk.done is not None and bool(chunk.done[row])
            dialogue.idle |= dialogue.command.skill == WAIT and not self._low.paces  # A model is not told to wait.
            if self._config.episode_end == "horizon":
                lengths[row] = max(1, lengths[row]) if dialogue.capped else lengths[row]
            elif dialogue.capped:
                ended[row], lengths[row] = True, 0
            elif dialogue.done_at is not None:
                ended[row] = True
                if self._config.episode_end == "ll_done":
                    left = dialogue.done_at + _PATIENCE_STEPS - turn.steps[row]
                    ended[row], lengths[row] = dialogue.idle or lengths[row] >= left, min(lengths[row], left)
                elif not (self.has_high_oracle or self._low.paces):
                    lengths[row] = 1
        return Chunk(chunk.actions, lengths, ended)
