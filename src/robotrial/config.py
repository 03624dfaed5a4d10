"""The configuration of a run: its options, converted and checked."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from robotrial import plugins
from robotrial.errors import InputError, unknown
from robotrial.options import ControlMode as ControlMode
from robotrial.options import (
    EpisodeOptions,
    HighLevelOptions,
    PolicyOptions,
    ReportingOptions,
    Role,
    RunningOptions,
    ScoringOptions,
)
from robotrial.options import ObsMode as ObsMode

MAX_EPISODES = 10_000_000
MAX_EPISODE_SECONDS = 3600
SHORTEST_TIME_LIMIT_S = 0.01
LONGEST_TIME_LIMIT_S = 10**9
MAX_SEED = 2**32 - 1

_RANGES = {
    "num_episodes": (1, MAX_EPISODES),
    "per_object": (1, MAX_EPISODES),
    "expected_episodes": (1, MAX_EPISODES),
    "server_memory_gb": (0.001, 10_000),
    "seed": (0, MAX_SEED),
    "seed_stride": (1, MAX_SEED),
    "action_horizon": (0, 100_000),
    "center_crop_ratio": (0.1, 1),
    "policy_timeout_s": (0.01, 86_400),
    "worker_timeout_s": (2, 604_800),
    "serve_timeout_s": (0.01, 86_400),
    "async_hl_call_scale": (0, 1000),
    "ll_oracle_hl_call_scale": (0, 1000),
    "hl_update_interval_ms": (0, 1000 * MAX_EPISODE_SECONDS),
    "hl_update_interval_jitter_ms": (0, 1000 * MAX_EPISODE_SECONDS),
    "estimated_hl_inference_time_ms": (0, 1000 * MAX_EPISODE_SECONDS),
    "episode_length_s": (SHORTEST_TIME_LIMIT_S, LONGEST_TIME_LIMIT_S),
    "expert_timeout_scale": (0, 100),
    "goal_ori_yaw_tol_deg": (0, 180),
    "num_envs": (1, 65_536),
    "num_workers": (1, 1024),
    "ray_worker_gpus": (0, 1),
    "video_height": (18, 2160),
}
_PLUGINS = ("policy", "high_level", "obs_transform", "metric", "stages", "task")
"""The options that take a class or function in place of its name."""
_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Integral | str, "a whole number"),
    float: (Real | str, "a number"),
    str: (str | PathLike, "text"),
    Path: (str | PathLike, "a path"),
}


@dataclass(frozen=True, kw_only=True)
class RunConfig(ReportingOptions, RunningOptions, ScoringOptions, HighLevelOptions, PolicyOptions, EpisodeOptions):
    """Evaluate a policy on a dataset's episodes, on a PDDL problem or on a task of your own."""

    def __post_init__(self) -> None:
        for name, hint in _hints().items():
            object.__setattr__(self, name, _convert(name, getattr(self, name), hint))
        if self.policy is not None and self.policy.lower() in ("oracle", "zero", "random"):
            object.__setattr__(self, "policy", self.policy.lower())
        self._check_values()
        self._settle_ray()
        if self.replay:
            self._check_replay()
        self._settle_levels()

    def _check_replay(self) -> None:
        if self.dataset_path is None:
            raise InputError("--replay plays the actions that a dataset has recorded. Name one with --dataset-path.")
        unused = {item.name for topic in (PolicyOptions, HighLevelOptions) for item in fields(topic)} - {"replay"}
        unused |= {"init_after_hl_action", "episode_length_s", "expert_timeout_scale", "episode_end"}
        unused |= {"save_first_batch_data"}
        if given := [
            flag(item.name) for item in fields(self) if item.name in unused and getattr(self, item.name) != item.default
        ]:
            raise InputError(f"--replay plays each recording whole, and asks no policy. Leave out {', '.join(given)}.")

    def _settle_ray(self) -> None:
        address = (self.ray_address or "none").strip().lower()
        if not re.fullmatch(r"none|auto|([\w.-]+|\[[\w:]+\]):\d{1,5}", address):
            raise InputError(f"--ray-address is {self.ray_address!r}. Write the head's HOST:PORT, auto or none.")
        object.__setattr__(self, "ray_address", None if address == "none" else address)
        if 0 < (self.ray_worker_gpus or 0) < 0.001:
            raise InputError(f"--ray-worker-gpus is {self.ray_worker_gpus}. It takes 0, or a share from 0.001 to 1.")

    def _settle_levels(self) -> None:
        if self.use_oracle and self.high_level not in (None, "oracle"):
            raise InputError("--use-oracle and --high-level both name the high level. Give one.")
        if self.use_oracle or (self.high_level or "").lower() in ("oracle", "server", "none"):
            object.__setattr__(self, "high_level", (self.high_level or "oracle").lower())
        if self.ll_oracle and self.policy is None and self.serve is None:
            object.__setattr__(self, "policy", "oracle")
        if self.async_hl and (self.hl_update_interval_ms or self.estimated_hl_inference_time_ms):
            raise InputError("--async-hl and the flags for latency both decide when the high level runs. Give one.")
        if self.hl_update_interval_jitter_ms > self.hl_update_interval_ms:
            raise InputError("--hl-update-interval-jitter-ms must not exceed --hl-update-interval-ms.")

    def _check_values(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{flag(name)} is {value}. It must lie between {low} and {high}.")
        seeds = self.policy_seed
        if not seeds or len(set(seeds)) < len(seeds) or not 0 <= min(seeds) <= max(seeds) <= MAX_SEED:
            raise InputError(f"--policy-seed takes distinct seeds from 0 to {MAX_SEED}, as in 1,2,3.")
        if len(set(self.metric)) < len(self.metric):
            raise InputError(f"--metric names one metric twice: {', '.join(self.metric)}. Give each its own name.")
        if self.task in plugins.objects:
            raise InputError(f"The workers cannot import the task {self.task}. Move it to a module of its own.")
        if self.gpus and min(self.gpus) < 0:
            raise InputError("--gpus takes GPU numbers from 0 up, as in 2,3,2,3.")
        if self.image_size is not None:
            parse_size(self.image_size)
        if self.batched and self.unbatched:
            raise InputError("--batched and --unbatched exclude each other. Give one.")
        if self.serve is not None and "{port}" not in self.serve:
            raise InputError("--serve needs {port} in its command, as in 'python serve.py --port {port}'.")
        for name in ("server_per_worker", "server_memory_gb"):
            if getattr(self, name) and self.serve is None:
                raise InputError(f"{flag(name)} is about the servers that --serve starts. Add --serve.")
        for name in ("stop_when_decided", "fail_on_regression"):
            if getattr(self, name) and self.baseline is None:
                raise InputError(f"{flag(name)} needs a run to compare with. Add --baseline RUN.")
        for label in self.label:
            if not re.fullmatch("[^=]+=.+", label):
                raise InputError(f"--label is {label!r}. Write it as KEY=VALUE without spaces, as in steps=30000.")

    @property
    def saves_clips(self) -> bool:
        """Whether the frames of the trials' videos also become the dataset's camera videos."""
        return self.save_lerobot and self.videos == "all"

    def updated(self, options: Mapping[str, Any]) -> "RunConfig":
        for name in options:
            if name not in _hints():
                raise unknown("option", name, _hints())
        return replace(self, **options)

    def changes_from(self, old: "RunConfig") -> dict[str, Any]:
        """The options that turn `old` into this one."""
        return {name: getattr(self, name) for name in _hints() if getattr(self, name) != getattr(old, name)}

    def with_defaults(self) -> "RunConfig":
        """This configuration, with the values that depend on --smoke-test filled in."""
        defaults: dict[str, Any] = {"episode_length_s": 30.0}
        if self.smoke_test:
            defaults = {"episode_length_s": 3.0, "num_episodes": 10, "num_envs": 2, "num_workers": 1}
        if self.replay:
            del defaults["episode_length_s"]
        return replace(self, **{key: value for key, value in defaults.items() if getattr(self, key) is None})

    def to_json(self) -> dict[str, Any]:
        """The arguments that build this configuration again, from any working directory."""
        values = asdict(self)
        if self.problem is not None and Path(self.problem).is_file():
            values["problem"] = Path(self.problem)
        return {k: str(v.absolute()) if isinstance(v, Path) else v for k, v in values.items()}


def parse_size(size: Any) -> tuple[int, int]:
    """A width and a height, from 224x224, 224 or a pair of numbers."""
    found = re.fullmatch(r"\W*(\d{1,4})(?:[ x,*]+(\d{1,4}))?\W*", str(size).lower())
    if not found or not all(8 <= int(side) <= 4096 for side in found.groups() if side):
        raise InputError(f"The image size is {size!r}. Write it as WIDTHxHEIGHT, each from 8 to 4096, as in 224x224.")
    return int(found[1]), int(found[2] or found[1])


def parse_object(name: str, text: str, example: str) -> dict[str, Any]:
    """The value of an option that takes a JSON object."""
    how = f"Write a JSON object, as in '{example}'."
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{flag(name)} is not JSON ({error}). {how}") from error
    if not isinstance(value, dict):
        raise InputError(f"{flag(name)} is {text[:50]!r}. {how}")
    return value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def split_list(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


@cache
def roles() -> dict[str, Role]:
    """The role that each option of a run declares."""
    hints = get_type_hints(RunConfig, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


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
        return str(value).lower()
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    if get_origin(hint) is tuple:
        items = split_list(value) if isinstance(value, str) else value if several else [value]
        return tuple(_convert(name, item, get_args(hint)[0]) for item in items)
    if name == "episode_indices" and (several or isinstance(value, Integral)):
        return ",".join(map(str, value if several else [value]))
    if name == "task_args" and isinstance(value, Mapping):
        with suppress(TypeError, ValueError):
            return json.dumps(dict(value))
    if name in _PLUGINS and callable(value):
        return plugins.name_of(value)
    accepted, expected = _ACCEPTED[hint]
    if isinstance(value, accepted) and isinstance(value, bool) == (hint is bool) and not (hint is Path and value == ""):
        with suppress(ValueError, OverflowError, RuntimeError):  # The last is for ~ with an unknown user.
            return Path(value).expanduser() if hint is Path else hint(value)
    raise InputError(f"{flag(name)} is {value!r}. It takes {expected}.")
