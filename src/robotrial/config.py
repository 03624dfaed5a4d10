"""Everything that can be set for a run. Each field is a flag of `robotrial run`."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from robotrial.errors import InputError, unknown

ControlMode = Literal[
    "arm_joint_gripper_binary",
    "arm_relative_joint_gripper_binary",
    "arm_relative_joint_target_gripper_binary",
    "arm_raw_relative_joint_gripper_binary",
    "arm_relative_joint_no_gripper",
]
ObsMode = Literal["rgb", "state", "rgb+state"]

MAX_EPISODES = 10_000_000
MAX_EPISODE_SECONDS = 3600
MAX_SEED = 2**32 - 1

_RANGES = {
    "num_episodes": (1, MAX_EPISODES),
    "seed": (0, MAX_SEED),
    "seed_stride": (1, MAX_SEED),
    "action_horizon": (0, 100_000),
    "center_crop_ratio": (0.1, 1),
    "policy_timeout_s": (0.01, 86_400),
    "serve_timeout_s": (0.01, 86_400),
    "episode_length_s": (0.01, MAX_EPISODE_SECONDS),
    "expert_timeout_scale": (0, 100),
    "goal_ori_yaw_tol_deg": (0, 180),
    "num_envs": (1, 65_536),
    "num_workers": (1, 1024),
    "video_height": (18, 2160),
}
_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Integral | str, "a whole number"),
    float: (Real | str, "a number"),
    str: (str | PathLike, "text"),
    Path: (str | PathLike, "a path"),
}


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """Evaluate a policy on a dataset's episodes, on a PDDL problem or on a task of your own."""

    dataset_path: Path | None = None
    """A LeRobot dataset (v3.0 or v2.1) in ToyBlocks' layout. Each trial starts from an episode's first row."""
    problem: str | None = None
    """A .pddl file, or one of stack2, stack3, unstack, spell, spell:WORD and mix."""
    task: str | None = None
    """A Task class of your own, as package.module:Name."""
    num_episodes: int | None = None
    """How many episodes to run. Unset: all of a dataset, or 100 scenes of a problem."""
    episode_indices: str | None = None
    """Which episodes to run, as "0,3,10-19" or @FILE."""
    seed: int = 0
    """Seeds the scenes of a problem, and nothing else."""
    robot_id: str | None = None
    """Use this robot in place of the dataset's."""
    scene_preset: str | None = None
    """Use this scene in place of the dataset's."""

    policy: str | None = None
    """oracle, zero, random, ws://HOST:PORT, wss://HOST:PORT or package.module:Class."""
    serve: str | None = None
    """A shell command that starts your policy server on {port}. It is started, awaited and stopped for you."""
    serve_timeout_s: float = 900.0
    """How long the server of --serve may take to start."""
    policy_seed: tuple[int, ...] = (0,)
    """Each episode is run once under each of these seeds, as in 1,2,3."""
    seed_stride: int | None = None
    """Send policy_seed + episode_index * N + step as the seed, in place of a mix of the three."""
    policy_timeout_s: float = 600.0
    """The deadline for one call to a policy server."""
    action_horizon: int | None = None
    """How many actions of a chunk are played. Unset: as the policy or the transform asks, else all."""
    action_key: str = "actions"
    """The key of the actions in the policy's reply."""
    obs_transform: str | None = None
    """maniflow, maniflow_blocks_table, droid, droid_jointpos or package.module:Name."""
    center_crop_ratio: float | None = None
    """The central share of each image that the maniflow transforms keep. Unset: 0.95."""
    obs_mode: ObsMode | None = None
    """What the policy sees besides the robot's joints. Unset: as it asks, else rgb."""
    depth: bool = False
    """Send depth and intrinsics with each camera's image."""
    batched: bool = False
    """Send all environments in one request, although the server's metadata does not ask for it."""
    unbatched: bool = False
    """Send one request per environment, whatever the server's metadata says."""
    control_mode: ControlMode | None = None
    """How actions are read. Unset: as the policy or the transform asks, else absolute joint targets."""

    episode_length_s: float | None = None
    """The time limit, in simulated seconds. Unset: 30."""
    expert_timeout_scale: float = 0.0
    """If above 0, each time limit is the length of the episode's demonstration times this."""
    episode_end: Literal["goal", "horizon"] = "goal"
    """End a trial when its goal is reached, or only at the time limit."""
    collision: Literal["end", "penalize", "off"] = "end"
    """Moving a block that should stay fails the trial at once, fails it at its end, or is allowed."""
    goal_ori_yaw_tol_deg: float = 40.0
    """The turn that ori_of allows."""
    strict_sides: bool = False
    """Make on_left, on_right, on_front and on_back check the side."""
    metric: tuple[str, ...] = ()
    """Metrics of your own, as package.module:name, separated by commas."""

    physics: Literal["cpu", "gpu"] = "cpu"
    """cpu is exact. gpu is for thousands of environments, and repeats only statistically."""
    num_envs: int | None = None
    """Environments per worker. Unset: 50, or 1024 with GPU physics."""
    num_workers: int | None = None
    """Worker processes. Unset: one per entry of --gpus, else chosen from the cores."""
    gpus: tuple[int, ...] = ()
    """The GPUs that workers are placed on in turn, as in 2,3,2,3."""
    output_dir: Path | None = None
    """The run folder. Unset: a new folder under runs/."""
    videos: Literal["none", "sample", "failures", "all"] = "sample"
    """Which trials get a video. sample is two successes and two failures."""
    video_height: int | None = None
    """The height of videos in pixels. Unset: 360 on a GPU; on the CPU 180, and every third step."""
    save_step_metrics: bool = False
    """Write each trial's metrics, step by step, to a CSV file."""
    smoke_test: bool = False
    """Default to 10 episodes of 3 seconds, in 1 worker with 2 environments."""

    def __post_init__(self) -> None:
        for name, hint in _hints().items():
            object.__setattr__(self, name, _convert(name, getattr(self, name), hint))
        if self.policy is not None and self.policy.lower() in ("oracle", "zero", "random"):
            object.__setattr__(self, "policy", self.policy.lower())
        self._check_values()

    def _check_values(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{flag(name)} is {value}. It must lie between {low} and {high}.")
        seeds = self.policy_seed
        if not seeds or len(set(seeds)) < len(seeds) or not 0 <= min(seeds) <= max(seeds) <= MAX_SEED:
            raise InputError(f"--policy-seed takes distinct seeds from 0 to {MAX_SEED}, as in 1,2,3.")
        if self.gpus and min(self.gpus) < 0:
            raise InputError("--gpus takes GPU numbers from 0 up, as in 2,3,2,3.")
        if self.batched and self.unbatched:
            raise InputError("--batched and --unbatched exclude each other. Give one.")
        if self.serve is not None and "{port}" not in self.serve:
            raise InputError("--serve needs {port} in its command, as in 'python serve.py --port {port}'.")

    def updated(self, options: Mapping[str, Any]) -> "RunConfig":
        for name in options:
            if name not in _hints():
                raise unknown("option", name, _hints())
        return replace(self, **options)

    def with_defaults(self) -> "RunConfig":
        """This configuration, with the values that depend on --smoke-test filled in."""
        defaults: dict[str, Any] = {"episode_length_s": 30.0}
        if self.smoke_test:
            defaults = {"episode_length_s": 3.0, "num_episodes": 10, "num_envs": 2, "num_workers": 1}
        return replace(self, **{key: value for key, value in defaults.items() if getattr(self, key) is None})

    def to_json(self) -> dict[str, Any]:
        """The arguments that build this configuration again, from any working directory."""
        values = asdict(self)
        if self.problem is not None and Path(self.problem).is_file():
            values["problem"] = Path(self.problem)
        return {k: str(v.absolute()) if isinstance(v, Path) else v for k, v in values.items()}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_list(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


@cache
def _hints() -> dict[str, Any]:
    return get_type_hints(RunConfig)


def _convert(name: str, value: Any, hint: Any) -> Any:
    """A value from Python, TOML or a stored run, as the type of its field."""
    if NoneType in get_args(hint):
        return None if value is None else _convert(name, value, get_args(hint)[0])
    if get_origin(hint) is Literal:
        if str(value).lower() not in get_args(hint):
            raise unknown(flag(name), str(value), get_args(hint))
        return value.lower()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    if get_origin(hint) is tuple:
        items = split_list(value) if isinstance(value, str) else value if several else [value]
        return tuple(_convert(name, item, get_args(hint)[0]) for item in items)
    if name == "episode_indices" and (several or isinstance(value, Integral)):
        return ",".join(map(str, value if several else [value]))
    accepted, expected = _ACCEPTED[hint]
    if isinstance(value, accepted) and isinstance(value, bool) == (hint is bool) and not (hint is Path and value == ""):
        with suppress(ValueError, OverflowError, RuntimeError):  # The last is for ~ with an unknown user.
            return Path(value).expanduser() if hint is Path else hint(value)
    raise InputError(f"{flag(name)} is {value!r}. It takes {expected}.")
