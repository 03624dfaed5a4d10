"""What the loop asks of a simulator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from robotrial.config import ControlMode, RunConfig
from robotrial.episodes.base import Episode, EpisodeSource
from robotrial.errors import InputError
from robotrial.recording.columns import Columns
from robotrial.worlds.verification import Verification

if TYPE_CHECKING:
    from robotrial.policies.actor import Actor
    from robotrial.policies.commands import Command
    from robotrial.policies.two_level.levels import HighOracle, LowLevel


@dataclass(frozen=True)
class ActionSpace:
    low: np.ndarray
    high: np.ndarray
    description: str = ""
    """What the columns mean, for the message about a reply of the wrong shape."""
    optional_columns: int = 0
    """How many columns a policy may add. The world receives them only as a pd_mode."""


@dataclass(frozen=True)
class Sensors:
    """What an observation includes besides the robot's own state."""

    cameras: bool = True
    depth: bool = False
    state: bool = False
    image_size: tuple[int, int] | None = None
    """The width and height of the images. Unset: the world's own."""
    cameras_demanded: bool = False
    """Whether the policy has asked for images itself. `cameras` is also true for one that says nothing."""


@dataclass(frozen=True)
class Evaluation:
    """The present state, judged. Each array has one value per slot; those of empty slots are ignored."""

    success: np.ndarray
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    """Metrics. NaN means that one does not apply."""
    stages: dict[str, np.ndarray] = field(default_factory=dict)
    """Steps on the way to success, in order. A trial has reached a stage if its flag was ever true."""
    disturbed: np.ndarray | None = None
    """How many objects have so far been moved that should have stayed. `None` if this is not tracked."""
    over: np.ndarray | None = None
    """Whether the simulator has ended the episode. Its trial is then scored, and the slot is not stepped again."""
    reward: np.ndarray | None = None
    """The environment's own reward for the last step. `None` if it has none."""


class InvalidAction(str):
    """A reason from `World.step` that blames the policy: the environment has rejected its action.

    The trial is scored as a failure. Any other reason makes it an error.
    """


class World(ABC):
    """`num_envs` slots, each running one episode. Nothing in one slot may affect another, or a later episode."""

    num_envs: int
    action_space: ActionSpace

    @abstractmethod
    def reset(self, slots: np.ndarray, episodes: Sequence[Any]) -> dict[int, str] | None:
        """Start `episodes[i]` in `slots[i]`. May return the reason for each slot whose scene is not as it should be."""

    @abstractmethod
    def step(self, slots: np.ndarray, actions: np.ndarray) -> dict[int, str]:
        """Advance only these slots by one control step. Returns the reason for each slot that broke down.

        Every action is finite. The reason for one that is rejected as outside the space is an `InvalidAction`.
        """

    @abstractmethod
    def observe(self, slots: np.ndarray, sensors: Sensors) -> dict[str, Any]:
        """Nested arrays and lists, with one row per entry of `slots`."""

    @abstractmethod
    def evaluate(self) -> Evaluation:
        """Called after every reset and step. Calling it again must change nothing."""

    @abstractmethod
    def record(self) -> np.ndarray:
        """(num_envs, width): the states that are stored, hashed and drawn. Shorter rows end in NaN."""

    def verify(self, slots: np.ndarray) -> dict[int, Verification]:
        """After a reset: how the scenes compare with their recordings, for the slots whose episode has one."""
        return {}

    def hold(self, slots: np.ndarray) -> np.ndarray:
        """The actions that keep the robots still."""
        return np.zeros((len(slots), len(self.action_space.low)))

    def announce(self, slot: int, command: "Command", anew: bool) -> None:  # noqa: B027
        """Learn what a high level now asks for. Unless `anew`, a repeated command continues the last attempt."""

    def outcome_at_start(self, slot: int) -> bool | None:
        """When a slot's trial ends: its success if that was settled before the policy acted, else `None`.

        Only for what `evaluate` cannot tell. A goal that holds after the reset is noticed without this.
        """
        return None

    def report(self, slot: int) -> dict[str, Any]:
        """Further keys for the record of a slot's trial, when it ends. The texts under `notes` go into the summary."""
        return {}

    def files(self, slot: int) -> dict[str, bytes]:
        """Files to keep with a slot's trial when it ends, by their paths in the run folder."""
        return {}


@dataclass(frozen=True)
class WorldOptions:
    num_envs: int
    threads: int = 1
    """This worker's share of the cores."""
    control_mode: ControlMode | None = None


@dataclass(frozen=True)
class Joints:
    """A trial's joints. Each array is (steps, joints)."""

    names: Sequence[str]
    commanded: np.ndarray
    """The controller's target during each step."""
    reached: np.ndarray
    """The position after each step."""


class Task(ABC):
    """Episodes, and the world that runs them. It is built in every process, so building it must be cheap."""

    control_hz: float
    repeats: bool = True
    """Whether the same episode and actions always give the same trajectory."""
    action_horizon: int | None = None
    """How many actions of a chunk are played if no flag, policy or transform says. Unset: all."""
    has_levels: bool = False
    """Whether it has a high-level and a low-level oracle, in place of `make_oracle`."""
    views: tuple[str, ...] = ()
    """The names of the equally wide pictures that `draw` puts side by side, if each is to get a video of its own."""

    def __init__(self, config: RunConfig) -> None:
        """A task may replace `self.config` with one that has its own defaults filled in."""
        self.config = config

    @abstractmethod
    def source(self) -> EpisodeSource:
        """Only the coordinator calls this. Workers are sent their episodes."""

    @abstractmethod
    def make_world(self, options: WorldOptions) -> World: ...

    def protocol(self) -> dict[str, Any]:
        """The simulator, its version and every rule of this task that affects a score, as JSON values."""
        return {}

    def notes(self, episodes: Sequence[Any]) -> list[str]:
        """What a reader of the results should know, given the first episodes of the run."""
        return []

    def make_oracle(self) -> "Actor":
        raise InputError(f"{type(self).__name__} has no oracle. Choose another --policy.")

    def make_replayer(self) -> "Actor":
        raise InputError(f"{type(self).__name__} has no recorded actions. Leave out --replay.")

    def make_high_oracle(self, mid_skill: bool = False, obeyed: bool = True) -> "HighOracle":
        """With `mid_skill` it is also asked while a skill runs. One that is not `obeyed` never gives up trying."""
        raise InputError(f"{type(self).__name__} knows no commands. Leave out --high-level and --ll-oracle.")

    def make_low_oracle(self) -> "LowLevel":
        raise NotImplementedError

    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        """One (height, width, 3) uint8 frame per recorded state. A task that draws none gets no videos."""
        return iter(())

    def draw_trial(self, episode: Episode, states: np.ndarray, actions: np.ndarray) -> Iterator[np.ndarray]:
        """In place of `draw`, for a simulator that cannot be set to a state and has to play the actions again."""
        return self.draw(episode, states)

    def drawn_cameras(self) -> tuple[str, ...]:
        """The names under which `--videos all` adds the equally wide parts of `draw` to the dataset."""
        return self.views or ("scene",)

    def columns(self) -> Columns:
        """How its rollouts are written as a dataset."""
        return Columns()

    def restore(self, content: Mapping[str, Any]) -> Episode | None:
        """The episode with this `content()`, or `None` if it has to be loaded from the source."""
        return None

    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        """The width and height for `film`, by camera. Unset: the world's own size, and all that a policy sees."""
        raise InputError(f"{type(self).__name__} has no cameras to draw. Run it with --videos all.")

    def film(
        self, episode: Episode, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each recorded state, the images that a policy would get, by camera."""
        raise NotImplementedError

    def annotate(self, frames: Iterator[np.ndarray], record: dict[str, Any]) -> Iterator[np.ndarray]:
        """The frames of `draw` with what the trial's record adds to them, such as its commands."""
        return frames

    def joints(
        self, episode: Episode, states: np.ndarray, actions: np.ndarray, control_mode: ControlMode | None
    ) -> Joints | None:
        """For `--save-diagnostic-plots`, from a trial's recorded states and actions. `None` gives no plot."""
        return None
