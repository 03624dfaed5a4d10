"""What only some tasks and worlds can do. Each is a small interface, which its users ask for with `isinstance`.

A class has a capability if it derives from it, or if it defines one of its abstract methods.

Example:
    class Rink(DrawsVideos, HasOracle, Task):
        def draw(self, episode, states): ...
        def make_oracle(self): ...
"""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from robotrial.config.common import ControlMode
from robotrial.core.commands import Command
from robotrial.core.episode import Episode
from robotrial.core.verification import Verification
from robotrial.helpers.errors import InputError

if TYPE_CHECKING:
    from robotrial.core.actor import Actor
    from robotrial.core.levels import HighOracle, LowLevel
    from robotrial.core.world import World


class _FoundByMethods(ABCMeta):
    """Makes `isinstance` also true for an object that has one of a capability's methods, without deriving from it."""

    def __instancecheck__(cls: Any, holder: Any) -> bool:
        if cls in type(holder).__mro__:
            return True
        if Capability not in cls.__bases__:  # A task that derives from a capability is no interface itself.
            return super().__instancecheck__(holder)

        namespaces = [getattr(holder, "__dict__", {})]
        namespaces += [vars(ancestor) for ancestor in type(holder).__mro__]
        defining = [namespace for namespace in namespaces if "_holds_stand_ins" not in namespace]
        return any(cls._signs().intersection(namespace) for namespace in defining)


class Capability(metaclass=_FoundByMethods):
    """The base of the interfaces below."""

    lacking: ClassVar[str] = "cannot do this."
    """What the user is told about a class without the capability, after its name."""

    @classmethod
    def of(cls, holder: object) -> Self:
        """The task or world `holder` as this interface. Raises `InputError` if it lacks the capability."""
        if not isinstance(holder, cls):
            raise cls.missing_from(holder)
        return holder

    @classmethod
    def missing_from(cls, holder: object) -> InputError:
        """The error for a task or world that lacks this capability."""
        return InputError(f"{type(holder).__name__} {cls.lacking}")

    @classmethod
    def _signs(cls) -> frozenset[str]:
        """The methods of which any one shows that a class has the capability."""
        return cls.__abstractmethods__


class HasOracle(Capability):
    """A task with a scripted expert, which `--policy oracle` runs."""

    lacking = "has no oracle. Choose another --policy."

    @abstractmethod
    def make_oracle(self) -> "Actor":
        """An actor that solves the task's episodes from the true state."""


class HasLevels(Capability):
    """A task whose expert has two levels, each of which can take the place of a policy's."""

    lacking = "knows no commands. Leave out --high-level and --ll-oracle."
    has_levels: bool = True
    """Whether `--policy oracle` means the two levels together, and not `make_oracle`."""

    @abstractmethod
    def make_high_oracle(self, mid_skill: bool = False, obeyed: bool = True) -> "HighOracle":
        """The level that gives commands.

        Args:
            mid_skill: It is also asked while a skill runs.
            obeyed: Its commands are carried out. If not, it never gives up trying.
        """

    @abstractmethod
    def make_low_oracle(self) -> "LowLevel":
        """The level that carries commands out."""


def oracle_has_levels(task: object) -> bool:
    """Whether a task's oracle is made of a high and a low level."""
    return isinstance(task, HasLevels) and task.has_levels


def has_oracle(task: object) -> bool:
    """Whether `--policy oracle` can play a task, with an oracle of one level or of two."""
    return isinstance(task, HasOracle) or oracle_has_levels(task)


class MovesArmAside(Capability):
    """A task that knows the ways of `--go-home` and `--post-place-lift`, as (steps, action size) actions."""

    lacking = "cannot move its arm between skills. Leave out --go-home and --post-place-lift."

    @abstractmethod
    def way_home(self, action: np.ndarray) -> np.ndarray:
        """The way from where an action holds the arm to its home pose."""

    @abstractmethod
    def way_up(self, action: np.ndarray, height_m: float) -> np.ndarray:
        """The way from there on which the hand rises by a height. It has no steps if the gripper is closed."""

    @abstractmethod
    def has_arrived(self, world: "World", slot: int, action: np.ndarray) -> bool:
        """Whether a slot's arm is where an action sends it."""


class ReplaysActions(Capability):
    """A task whose episodes have recorded actions, which `--replay` plays."""

    lacking = "has no recorded actions. Leave out --replay."

    @abstractmethod
    def make_replayer(self) -> "Actor":
        """An actor that plays each episode's recorded actions."""


class DrawsVideos(Capability):
    """A task that draws videos of its trials, for people to watch."""

    views: tuple[str, ...] = ()
    """The names of the equally wide pictures that `draw` puts side by side, if each is to get a video of its own."""

    @abstractmethod
    def draw(self, episode: Episode, states: np.ndarray) -> Iterator[np.ndarray]:
        """One (height, width, 3) uint8 frame per recorded state."""

    def draw_trial(self, episode: Episode, states: np.ndarray, actions: np.ndarray) -> Iterator[np.ndarray]:
        """The frames of a trial. A simulator that cannot be set to a state plays the `actions` again here."""
        return self.draw(episode, states)

    def drawn_cameras(self) -> tuple[str, ...]:
        """The names under which `--videos all` adds the equally wide parts of a frame to the dataset."""
        return self.views or ("scene",)

    def cameras_in_frame(self, episode: Episode) -> tuple[str, ...]:
        """The same parts, by the names that their cameras have in a policy's observation."""
        return self.drawn_cameras()

    def annotate(self, frames: Iterator[np.ndarray], record: dict[str, Any]) -> Iterator[np.ndarray]:
        """The frames with what the trial's record adds to them, such as its commands."""
        return frames

    @classmethod
    def _signs(cls) -> frozenset[str]:
        return frozenset({"draw", "draw_trial"})


class HasCameras(Capability):
    """A task that draws recorded states as a policy would see them, for training data."""

    lacking = "has no cameras to draw. Run it with --videos all."

    @abstractmethod
    def camera_sizes(self, size: tuple[int, int] | None, names: Sequence[str] = ()) -> dict[str, tuple[int, int]]:
        """The width and height for `film`, by camera. Unset: the world's own size, and all that a policy sees."""

    @abstractmethod
    def film(
        self, episode: Episode, states: np.ndarray, sizes: Mapping[str, tuple[int, int]]
    ) -> Iterator[dict[str, np.ndarray]]:
        """For each recorded state, the images that a policy would get, by camera."""


class RestoresEpisodes(Capability):
    """A task that builds an episode again from what a run has stored, without its source."""

    @abstractmethod
    def restore(self, content: Mapping[str, Any]) -> Episode | None:
        """The episode with this `content()`, or `None` if it has to be loaded from the source."""


class RecordedStates(Protocol):
    """The states that a dataset has recorded, in the layout of `World.record`."""

    indices: list[int]
    """The episodes of the dataset."""

    def load(self, index: int) -> tuple[Any, np.ndarray]:
        """An episode, and its states."""


class ReadsRecordedStates(Capability):
    """A task whose dataset holds every state of each episode, so that its cameras can be drawn later."""

    lacking = "reads no states from a dataset. Render the run that wrote it."

    @abstractmethod
    def recorded_states(self) -> RecordedStates:
        """The states of the task's dataset."""


@dataclass(frozen=True)
class Joints:
    """A trial's joints. Each array is (steps, joints)."""

    names: Sequence[str]
    commanded: np.ndarray
    """The controller's target during each step."""
    reached: np.ndarray
    """The position after each step."""


class HasJoints(Capability):
    """A task whose commanded and reached joints `--save-diagnostic-plots` can draw."""

    @abstractmethod
    def joints(
        self, episode: Episode, states: np.ndarray, actions: np.ndarray, control_mode: ControlMode | None
    ) -> Joints | None:
        """The joints of a trial, from its recorded states and actions. `None` gives no plot."""


class VerifiesScenes(Capability):
    """A world that compares its scenes with the recordings that they were built from."""

    @abstractmethod
    def verify(self, slots: np.ndarray) -> dict[int, Verification]:
        """After a reset: how the scenes compare with their recordings, for the slots whose episode has one."""


class TracksCommands(Capability):
    """A world that scores each command of a high level."""

    @abstractmethod
    def announce(self, slot: int, command: Command, anew: bool) -> None:
        """Learn what a high level now asks for. Unless `anew`, a repeated command continues the last attempt."""


class LabelsObjects(Capability):
    """A world whose objects may show labels that are not their names in the goal."""

    @abstractmethod
    def labelled_goal(self, slot: int) -> str:
        """The PDDL goal of a slot's trial, with each such object named after its label."""


class KnowsOutcomeAtStart(Capability):
    """A world that can tell that no policy could have changed a trial's outcome."""

    @abstractmethod
    def outcome_at_start(self, slot: int) -> bool | None:
        """When a slot's trial ends: its success if that was settled before the policy acted, else `None`.

        This is only for what `evaluate` cannot tell. A goal that holds after the reset is noticed without it.
        """


class TakesSnapshots(Capability):
    """A world that can put a trial back to a step that it has passed, which spares playing it again."""

    @abstractmethod
    def snapshot(self, slot: int) -> Any:
        """A copy of all that a slot's further steps, observations, evaluations and report depend on."""

    @abstractmethod
    def restore_snapshot(self, slot: int, snapshot: Any) -> None:
        """Bring any slot that has just been reset to the same episode to that step, bit for bit.

        The snapshot is left as it is, as it may be restored many times.
        """


class ChangesControlMode(Capability):
    """A world in which an oracle can take over from a policy that has another control mode."""

    @abstractmethod
    def reading_actions_as(self, control_mode: ControlMode | None) -> AbstractContextManager[None]:
        """A context in which `step` reads its actions in this mode."""


class KeepsFiles(Capability):
    """A world that adds files of a trial to the run folder."""

    @abstractmethod
    def files(self, slot: int) -> dict[str, bytes]:
        """The files to keep with a slot's trial when it ends, by their paths in the run folder."""
