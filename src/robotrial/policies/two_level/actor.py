"""The actor that runs a high level, which says what to do next, over a low level, which moves the robot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robotrial.config.text import no_effect
from robotrial.core.actor import Actor, Asking, Chunk, Turn, answered
from robotrial.core.capabilities import TracksCommands
from robotrial.core.commands import DONE, UNPARSED, WAIT, Command
from robotrial.core.levels import ORACLE_SUCCESS_STEPS, HighLevel, HighOracle, LowLevel, count_new_answers
from robotrial.core.world import World
from robotrial.helpers.nested import KeyPath
from robotrial.policies.two_level.latency import Latency
from robotrial.policies.two_level.learned import LearnedLowLevel
from robotrial.policies.two_level.options import HighLevelOptions
from robotrial.policies.two_level.retreats import Retreats

_PATIENCE_STEPS = 25
"""How long --episode-end ll_done waits for the low level after the last command."""
_OF_A_LEARNED_HIGH_LEVEL = ("hl_prompt", "async_hl_call_scale", "ll_oracle_hl_call_scale")


@dataclass
class _TrialState:
    """What has passed between the levels in one trial."""

    latency: Latency
    max_calls: float
    """How often the high level may be asked."""
    command: Command = field(default_factory=lambda: Command(UNPARSED))
    """The last command that reached the low level."""
    motion: Command = field(default_factory=lambda: Command(UNPARSED))
    """The last command that asked for motion. A learned low level keeps to it when there is no other."""
    is_idle: bool = True
    """Whether the low level has ended its skill."""
    done_step: int | None = None
    """The step at which `done` arrived, unless a motion has followed it."""
    is_capped: bool = False
    """Whether the high level was due again after its last allowed call."""
    answers: list[dict[str, Any]] = field(default_factory=list)
    """Each answer of the high level, as the record holds it."""
    delivered: list[dict[str, Any]] = field(default_factory=list)
    """Each new command that reached the low level, as the record holds it."""
    arrivals: list[tuple[int, int]] = field(default_factory=list)
    """For each answer that asked for motion and reached the low level: when it was asked for, and when it came."""


class TwoLevelActor(Actor):
    """An actor with two levels. The high level is asked before every chunk, or only when a skill has ended.

    Args:
        high: The high level, or `None` if the low level's server has one of its own.
        low: The low level.
        config: The run's options.
        control_hz: How many of the world's steps make a second.
        referee: An oracle that is never obeyed. It sets the cap on calls, and answers --oracle-comparison.
        retreats: What moves the arm after the skills of a learned low level. Unset: nothing does.
    """

    def __init__(
        self,
        high: HighLevel | None,
        low: LowLevel,
        config: HighLevelOptions,
        control_hz: float,
        referee: HighOracle,
        retreats: Retreats | None = None,
    ) -> None:
        self._high = high
        self._low = low
        self._config = config
        self._reference_oracle = referee
        self._retreats = retreats
        self._step_ms = 1000 / control_hz
        self._asks_between_skills = low.paces or config.async_hl
        self._trials: dict[int, _TrialState] = {}

        self.control_mode = low.control_mode
        self.metadata = low.metadata
        if high is not None:
            self.high_level_metadata = high.metadata
        self.has_high_oracle = isinstance(high, HighOracle)
        self.success_steps = ORACLE_SUCCESS_STEPS if self.has_high_oracle else None

    @property
    def low(self) -> LowLevel:
        """The low level."""
        return self._low

    def act(self, world: World, turn: Turn) -> Chunk:
        """Ask the high level for the trials where it is due, and the low level for all."""
        return answered(self.acting(world, turn))

    def acting(self, world: World, turn: Turn) -> Asking[Chunk]:
        """As `act`, with a pause at each call to a model, unless one server runs both levels."""
        if self._retreats is None:
            return (yield from self._ask_levels(world, turn))

        is_retreating = self._retreats.under_way(world, turn)
        chunk = None
        if not is_retreating.all():
            chunk = yield from self._ask_levels(world, turn[~is_retreating])
            self._begin_retreats(self._retreats, turn[~is_retreating], chunk)
        return self._retreats.joined(turn, is_retreating, chunk)

    def run_notes(self) -> list[str]:
        """The notes of a learned low level, and those on the options that these levels cannot use."""
        notes = self._low.model.run_notes() if isinstance(self._low, LearnedLowLevel) else []
        idle = {}
        if self.has_high_oracle:
            idle = dict.fromkeys(_OF_A_LEARNED_HIGH_LEVEL, "the high level is the oracle")
        elif not self._low.paces:
            idle = {"ll_oracle_hl_call_scale": "it needs --ll-oracle"}
        return notes + [no_effect(name, reason) for name, reason in idle.items() if self._config.is_given(name)]

    def reads(self, world: World, observation: dict[str, Any], paths: Sequence[KeyPath]) -> bool:
        """Whether either level may get any of these values."""
        if self._high is None:
            assert isinstance(self._low, LearnedLowLevel)
            return self._low.server_reads(world, observation, paths)
        if self._high.reads(world, observation, paths):
            return True
        return not self._config.ll_oracle and self._low.reads(world, observation, paths)

    def report(self, slot: int) -> dict[str, Any]:
        """The commands of a slot's trial, after the keys that its levels report. Their notes are joined."""
        reports = []
        if self._high is not None:
            reports.append(self._high.report(slot))
        reports.append(self._low.report(slot))
        reports.append(self._report_commands(self._trials[slot]))

        merged: dict[str, Any] = {}
        notes: list[str] = []
        for report in reports:
            merged.update(report)
            notes.extend(report.get("notes", ()))
        if notes:
            merged["notes"] = notes
        return merged

    def close(self) -> None:
        """Close both levels."""
        if self._high is not None:
            self._high.close()
        self._low.close()

    def _ask_levels(self, world: World, turn: Turn) -> Asking[Chunk]:
        for slot in turn.slots[turn.steps == 0].tolist():
            self._trials[slot] = _TrialState(Latency(self._config), self._max_calls(world, slot))
        trials = [self._trials[slot] for slot in turn.slots.tolist()]
        is_due = np.array(list(map(self._check_due, trials, turn.steps.tolist())))

        if self._high is None:
            chunk = self._run_both_in_server(world, turn, is_due)
        else:
            if is_due.any():
                commands = yield from self._high.commanding(world, turn[is_due])
                self._send_commands(world, turn[is_due], commands)
            is_new = self._deliver_commands(world, turn)
            commands = [self._command_in_force(trial) for trial in trials]
            chunk = yield from self._low.executing(world, turn, commands, is_new)
        return self._mark_endings(trials, turn, chunk)

    def _begin_retreats(self, retreats: Retreats, turn: Turn, chunk: Chunk) -> None:
        """Start the retreats of the trials that end a skill in this chunk, and go on after it."""
        assert isinstance(self._low, LearnedLowLevel)
        assert chunk.done is not None
        for row, (slot, length) in enumerate(zip(turn.slots.tolist(), chunk.played().tolist(), strict=True)):
            held_steps = self._low.model.held_steps(slot)
            if held_steps and not chunk.done[row]:
                retreats.begin(slot, self._trials[slot].motion, chunk.actions[:length, row], held_steps)

    def _max_calls(self, world: World, slot: int) -> float:
        """How often the high level may be asked in the trial that has just begun in a slot."""
        scale = 0.0
        if self._low.paces:
            scale = self._config.ll_oracle_hl_call_scale
        elif self._config.async_hl:
            scale = self._config.async_hl_call_scale
        if self.has_high_oracle or scale == 0:
            return math.inf

        max_calls = math.ceil(scale * self._reference_oracle.expected_calls(world, slot))
        return max_calls or math.inf

    def _check_due(self, trial: _TrialState, step: int) -> bool:
        """Whether the high level is to be asked now. A trial that has no calls left is marked as capped instead."""
        needs_command = self._needs_command(trial, step)
        if needs_command and len(trial.answers) >= trial.max_calls:
            trial.is_capped = True
        return needs_command and not trial.is_capped

    def _needs_command(self, trial: _TrialState, step: int) -> bool:
        if self._asks_between_skills:
            return trial.is_idle
        return trial.latency.is_due(step * self._step_ms)

    def _run_both_in_server(self, world: World, turn: Turn, is_due: np.ndarray) -> Chunk:
        """Get the chunk from a server that has both levels, and record the commands that it followed."""
        assert isinstance(self._low, LearnedLowLevel)
        refresh = is_due if self._asks_between_skills else None
        chunk, commands = self._low.execute_own(world, turn, refresh)

        due_commands = [commands[row] for row in np.flatnonzero(is_due)]
        self._send_commands(world, turn[is_due], due_commands)
        self._deliver_commands(world, turn)
        return chunk

    def _send_commands(self, world: World, turn: Turn, commands: Sequence[Command]) -> None:
        """Record the high level's answers, and start them on their way to the low level."""
        commands = [command.checked() for command in commands]
        oracle_commands = None
        if self._config.oracle_comparison:
            oracle_commands = self._reference_oracle.command(world, turn)

        rows = zip(turn.slots.tolist(), turn.steps.tolist(), turn.seeds.tolist(), commands, strict=True)
        for row, (slot, step, seed, command) in enumerate(rows):
            answer = {"step": step, **command.to_json()}
            if oracle_commands is not None:
                answer["oracle"] = str(oracle_commands[row])
                answer["agrees"] = command.matches(oracle_commands[row])

            trial = self._trials[slot]
            trial.answers.append(answer)
            trial.latency.send(replace(command, step=step), step * self._step_ms, seed)

    def _deliver_commands(self, world: World, turn: Turn) -> np.ndarray:
        """Put the commands that have arrived in force. Returns which trials got one."""
        is_new = np.zeros(len(turn.slots), dtype=bool)
        for row, (slot, step) in enumerate(zip(turn.slots.tolist(), turn.steps.tolist(), strict=True)):
            command = self._trials[slot].latency.receive(step * self._step_ms)
            if command is not None:
                self._deliver(world, slot, step, command)
                is_new[row] = True
        return is_new

    def _deliver(self, world: World, slot: int, step: int, command: Command) -> None:
        trial = self._trials[slot]
        is_first = not trial.delivered
        starts_skill = self._asks_between_skills and command.is_motion
        if is_first or command != trial.command or starts_skill:
            bare_command = Command(command.skill, command.point, target=command.target)
            trial.delivered.append({"step": step, **bare_command.to_json()})
        trial.command = command

        if command.is_motion:
            if isinstance(world, TracksCommands):
                world.announce(slot, command, anew=self._asks_between_skills)
            trial.motion = command
            trial.arrivals.append((command.step, step))
            trial.done_step = None
        elif command.skill == DONE and trial.done_step is None:
            trial.done_step = step

    def _command_in_force(self, trial: _TrialState) -> Command:
        """The command that the low level gets. A learned one knows only motions."""
        if self._low.paces:
            return trial.command
        return trial.motion

    def _mark_endings(self, trials: list[_TrialState], turn: Turn, chunk: Chunk) -> Chunk:
        """Say which trials end with this chunk, and cut it short for those that need not play it."""
        lengths = chunk.played().copy()
        has_ended = np.zeros(len(trials), dtype=bool)
        for row, trial in enumerate(trials):
            has_ended_skill = chunk.done is not None and bool(chunk.done[row])
            is_waiting = trial.command.skill == WAIT and not self._low.paces  # A model is not told to wait.
            trial.is_idle = has_ended_skill or is_waiting
            has_ended[row], lengths[row] = self._ending(trial, turn.steps[row], lengths[row])
        return replace(chunk, lengths=lengths, done=has_ended)

    def _ending(self, trial: _TrialState, step: int, length: int) -> tuple[bool, int]:
        """Whether a trial ends with its chunk of `length` steps, and how many of them it plays."""
        if self._config.episode_end == "horizon":
            if trial.is_capped:  # No command will come, and yet the clock must reach the time limit.
                return False, max(1, length)
            return False, length
        if trial.is_capped:
            return True, 0
        if trial.done_step is None:
            return False, length

        if self._config.episode_end == "ll_done":
            steps_left = trial.done_step + _PATIENCE_STEPS - step
            is_out_of_time = length >= steps_left
            return trial.is_idle or is_out_of_time, min(length, steps_left)
        if self.has_high_oracle or self._low.paces:
            return True, length
        return True, 1

    def _report_commands(self, trial: _TrialState) -> dict[str, Any]:
        """The record's keys for what the high level said in a trial."""
        num_queries = len(trial.answers)
        report: dict[str, Any] = {"commands": trial.delivered, "hl_calls": num_queries, "hl_queries": num_queries}
        if not (self.has_high_oracle or self._asks_between_skills):
            report["hl_calls"] = count_new_answers(trial.answers)
        if self._high is not None and not self._low.paces:  # A server with both levels times its commands itself.
            report["hl_arrivals"] = trial.arrivals
        said_done = trial.command.skill == DONE

        if self.has_high_oracle:
            stuck_reason = trial.command.reason
            report["oracle_done"] = said_done and not stuck_reason
            report["oracle_stuck"] = bool(stuck_reason)
            if stuck_reason:
                report["notes"] = [f"The high-level oracle gave up: {stuck_reason}"]
        else:
            skills = [answer["skill"] for answer in trial.answers]
            report["hl_done"] = said_done
            report["hl_capped"] = trial.is_capped
            report["hl_unparsed"] = skills.count(UNPARSED)
            report["hl_answers"] = trial.answers
            if UNPARSED in skills:
                report["notes"] = ["The high level gave an answer that is no command."]

        if self._config.oracle_comparison:
            agreements = [answer["agrees"] for answer in trial.answers]
            report["hl_oracle_agreement"] = float(np.mean(agreements))
        return report
