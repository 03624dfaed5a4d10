"""The options that worlds read as well as policies or the runner. All others stand beside the code that reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from robotrial.config.conversion import is_collection
from robotrial.config.options import Options, Role, Topic, option
from robotrial.config.text import parse_size, split_tasks, split_variations
from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError

MAX_EPISODES = 10_000_000
MAX_EPISODE_SECONDS = 3600
SHORTEST_TIME_LIMIT_S = 0.01
LONGEST_TIME_LIMIT_S = 10**9
MAX_SEED = 2**32 - 1

ControlMode = Literal[
    "arm_joint_gripper_binary",
    "arm_relative_joint_gripper_binary",
    "arm_relative_joint_target_gripper_binary",
    "arm_raw_relative_joint_gripper_binary",
    "arm_relative_joint_no_gripper",
]
ObsMode = Literal["rgb", "state", "rgb+state"]

_DEFAULTS: dict[str, Any] = {"episode_length_s": 30.0}
_SMOKE_TEST_DEFAULTS: dict[str, Any] = {"episode_length_s": 3.0, "num_episodes": 10, "num_envs": 2, "num_workers": 1}


def _read_task(value: Any) -> Any:
    """The name of a class, or several names as one text."""
    if is_collection(value):
        value = ",".join(map(str, plugins.as_names(value)))
    if isinstance(value, str) and "," in value:
        return ",".join(split_tasks(value))
    return plugins.as_name(value)


def _read_indices(value: Any) -> Any:
    if isinstance(value, Integral):
        return str(value)
    if is_collection(value):
        return ",".join(map(str, value))
    return value


def _read_variations(value: Any) -> Any:
    """One text, from a list of AXIS=LEVEL or from the levels by axis."""
    if isinstance(value, Mapping):
        value = [f"{plugins.as_name(axis)}={level}" for axis, level in value.items()]
    if is_collection(value):
        value = ",".join(map(str, value))
    return None if value == "" else value


@dataclass(frozen=True, kw_only=True)
class EpisodeOptions(Options):
    """Which episodes are run."""

    topic: ClassVar[str] = Topic.EPISODES

    task: str | None = option(None, Role.EPISODES, read=_read_task, source=True, main=True)
    """A benchmark of robotrial tasks or its file, a task such as Lift or package.module:Task, or several as a,b."""
    num_episodes: int | None = option(None, Role.EPISODES, between=(1, MAX_EPISODES), main=True)
    """How many episodes to run. Unset: all of a benchmark, dataset or set, or 100 that are sampled."""
    episodes_per_task: int | None = option(None, Role.EPISODES, between=(1, MAX_EPISODES), main=True)
    """How many episodes to run of each task of a benchmark, suite or mix."""
    episode_indices: str | None = option(None, Role.EPISODES, read=_read_indices)
    """Which episodes to run, as "0,3,10-19" or @FILE."""
    allow_duplicate_episodes: bool = option(False, Role.EPISODES)
    """Run an episode as often as --episode-indices lists it, as in 0,0,0. Each repeat gets the next policy seed."""
    per_object: int | None = option(None, Role.EPISODES, between=(1, MAX_EPISODES))
    """Run only the first N episodes of each object, or of each task of a suite."""
    expected_episodes: int | None = option(None, Role.MACHINERY, between=(1, MAX_EPISODES))
    """Refuse a dataset or set that holds another number of episodes."""
    seed: int = option(0, Role.EPISODES, between=(0, MAX_SEED))
    """Seeds the scenes that are sampled, and nothing else."""
    override: tuple[str, ...] = option((), Role.EPISODES)
    """The options whose default value wins over a benchmark's setting. A flag such as --seed 0 adds itself."""
    smoke_test: bool = option(False, Role.EPISODES)
    """Default to 10 episodes of 3 seconds, in 1 worker with 2 environments."""

    def check(self) -> None:
        """Refuse a task that only this process has."""
        for name in split_tasks(self.task or ""):
            if name in plugins.objects:
                raise InputError(f"The workers cannot import the task {name}. Move it to a module of its own.")

    @property
    def sources(self) -> frozenset[str]:
        """The names of the given options that say where the episodes come from."""
        candidates = [name for name, declared in self.declared().items() if declared.traits.source]
        given = frozenset(name for name in candidates if self.is_given(name))
        if not self.task:  # A script may pass an empty variable.
            return given - {"task"}
        return given


@dataclass(frozen=True, kw_only=True)
class ActingOptions(Options):
    """What a policy sees of a world, and how its actions are played there."""

    topic: ClassVar[str] = Topic.POLICY

    policy_seed: tuple[int, ...] = option((0,), Role.POLICY, main=True)
    """Each episode is run once under each of these seeds, as in 1,2,3."""
    action_horizon: int | None = option(None, Role.POLICY, between=(0, 100_000))
    """How many actions of a chunk are played. Unset: as the policy or the transform asks, else all."""
    obs_mode: ObsMode | None = option(None, Role.POLICY)
    """What the policy sees besides the robot's joints. Unset: as it asks, else rgb."""
    image_size: str | None = option(None, Role.POLICY)
    """The width and height of the cameras' images, as in 224x224. Unset: as the policy asks, else the world's own."""
    control_mode: ControlMode | None = option(None, Role.POLICY)
    """How actions are read. Unset: as the policy or the transform asks, else absolute joint targets."""
    go_home: bool = option(False, Role.POLICY, topic=Topic.TWO_LEVEL)
    """Under --async-hl or the low-level oracle, the arm goes home after each skill but a pick."""
    replay: bool = option(False, Role.RULES)
    """Play the dataset's recorded actions in place of a policy, and report how far the outcome diverges."""

    def check(self) -> None:
        """Refuse seeds that repeat or are out of range, and a size that cannot be read."""
        seeds = self.policy_seed
        are_distinct = len(set(seeds)) == len(seeds)
        are_in_range = all(0 <= seed <= MAX_SEED for seed in seeds)
        if not (seeds and are_distinct and are_in_range):
            raise InputError(f"--policy-seed takes distinct seeds from 0 to {MAX_SEED}, as in 1,2,3.")
        if self.image_size is not None:
            parse_size(self.image_size)


@dataclass(frozen=True, kw_only=True)
class RuleOptions(Options):
    """How a trial is simulated, and when it ends."""

    topic: ClassVar[str] = Topic.SCORING

    episode_length_s: float | None = option(
        None, Role.RULES, between=(SHORTEST_TIME_LIMIT_S, LONGEST_TIME_LIMIT_S), main=True
    )
    """The time limit, in simulated seconds. Unset: the task's own, else 30."""
    expert_timeout_scale: float = option(0.0, Role.RULES, between=(0, 100))
    """If above 0, each time limit is the length of the episode's demonstration times this."""
    episode_end: Literal["goal", "horizon", "ll_done"] = option("goal", Role.RULES)
    """End a trial when its goal is reached, only at the time limit, or when a play-mode policy stops."""
    min_goal_steps: int = option(1, Role.RULES, between=(1, 10**9))
    """The goal counts only once it has held after this many steps in all."""
    collision: Literal["end", "penalize", "off"] = option("end", Role.RULES)
    """Moving an object that should stay fails the trial at once, fails it at its end, or is allowed."""
    physics: Literal["cpu", "gpu"] = option("cpu", Role.RULES)
    """cpu is exact. gpu is for thousands of environments, and repeats only statistically."""
    # A resume may find a level's file in another place: the protocol covers what it holds.
    vary: str | None = option(None, Role.RULES, read=_read_variations, topic=Topic.EPISODES, free_on_resume=True)
    """Change one thing in every scene, as in camera=0.05, or by a drawn level, as in blur=1..4. It can be repeated."""
    check_solvable: bool = option(True, Role.RULES, topic=Topic.EPISODES)
    """Have the task's oracle try each scene whose physics --vary has changed, and leave out those it cannot solve."""

    def to_json(self) -> dict[str, Any]:
        """The keywords that build these options again. A level that names a file is stored by its absolute path."""
        values = super().to_json()
        if self.vary is not None:
            pairs = split_variations(self.vary)
            values["vary"] = ",".join(f"{axis}={_absolute_if_file(level)}" for axis, level in pairs)
        return values


def _absolute_if_file(level: str) -> str:
    path = Path(level)
    is_file_name = path.suffix[1:].isalpha()
    return str(path.absolute()) if is_file_name and path.is_file() else level


@dataclass(frozen=True, kw_only=True)
class LayoutOptions(Options):
    """How trials are spread over workers and GPUs."""

    topic: ClassVar[str] = Topic.WORKERS

    num_workers: int | None = option(None, Role.MACHINERY, between=(1, 1024), main=True)
    """Worker processes. Unset: one per entry of --gpus, else chosen from the cores."""
    num_envs: int | None = option(None, Role.MACHINERY, between=(1, 65_536))
    """Environments per worker. Unset: chosen from the world and the policy."""
    gpus: tuple[int, ...] = option((), Role.MACHINERY, main=True)
    """The GPUs that workers are placed on in turn, as in 2,3,2,3."""

    def check(self) -> None:
        """Refuse negative GPU numbers."""
        if any(number < 0 for number in self.gpus):
            raise InputError("--gpus takes GPU numbers from 0 up, as in 2,3,2,3.")


@dataclass(frozen=True, kw_only=True)
class CommonOptions(LayoutOptions, RuleOptions, ActingOptions, EpisodeOptions):
    """The options that every layer may read. A package's own options extend these."""

    video_height: int | None = option(None, Role.MACHINERY, between=(18, 2160), topic=Topic.OUTPUT)
    """The height of videos in pixels. Unset: the world's own."""
    toyblocks_results: bool = option(False, Role.MACHINERY, topic=Topic.OUTPUT, free_on_resume=False)
    """Give the ee_ metrics, sub_goals and a dataset's gains the form of ToyBlocks', and write its launch files."""

    def with_defaults(self) -> Self:
        """These options with the unset values filled in, which depend on `--smoke-test`."""
        defaults = dict(_SMOKE_TEST_DEFAULTS if self.smoke_test else _DEFAULTS)
        if self.replay:  # A recording lasts as long as it does.
            del defaults["episode_length_s"]
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)
