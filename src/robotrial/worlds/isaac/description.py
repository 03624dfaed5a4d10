"""Reading an Isaac Lab task's configuration. A child process does it, which keeps Isaac Lab out of the coordinator."""

import hashlib
import json
import math
import os
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.hashing import digest
from robotrial.worlds.gym.registry import find_environment, parse_task_args
from robotrial.worlds.isaac.installation import require_isaac_lab
from robotrial.worlds.isaac.layout import Layout, read_layout
from robotrial.worlds.isaac.options import IsaacOptions

_UNSCORED_KEYS = ("seed", "viewer", "log_dir", "video_recorders")
"""The keys of a configuration that are left out of its hash."""
_SHOWN_ERROR_LINES = 10
_STDOUT = 1
_STDERR = 2


@dataclass(frozen=True)
class Description:
    """What robotrial needs to know of a task's configuration, as plain values."""

    control_hz: float
    episode_length_s: float
    """The task's own time limit."""
    max_steps: int
    """That limit in steps, as Isaac Lab rounds it."""
    prompt: str
    """The configuration's `prompt`. Empty if it has none."""
    pddl_goal: str
    """The configuration's `pddl_goal`. Empty if it has none."""
    layout: Layout | None
    """The scene's blocks and table. `None` unless there are PDDL goals to grade."""
    cameras: tuple[str, ...]
    """The names of the cameras that give RGB images."""
    has_history: bool
    """Whether an observation manager stacks past observations."""
    varies_by_slot: bool
    """Whether start-up events or a curriculum make one slot differ from another."""
    physics: str
    """The name of the class that configures the physics engine."""
    sha256: str
    """A hash of the configuration, which is the same on every machine."""


def load_cfg(config: IsaacOptions, num_envs: int) -> Any:
    """The task's Isaac Lab configuration, with `--task-args` as its overrides. This imports Isaac Lab.

    Raises:
        InputError: If it cannot be loaded, or if an override names no part of it.
    """
    task_id = find_environment(str(config.task)).id
    arguments = parse_task_args(config.task_args)
    from isaaclab_tasks.utils import parse_env_cfg

    device = "cuda:0" if config.physics == "gpu" else "cpu"
    paths = [key for key in arguments if key.startswith("env.")]
    presets = {key: value for key, value in arguments.items() if key not in paths}
    try:
        cfg = parse_env_cfg(task_id, device, num_envs, overrides=_as_overrides(arguments))
        if paths:  # Isaac Lab would add a misspelt one.
            tree_without_paths = parse_env_cfg(task_id, overrides=_as_overrides(presets)).to_dict()
            for path in paths:
                _check_path(tree_without_paths, path)
    except (Exception, SystemExit) as error:
        advice = "Check the task's env_cfg_entry_point, and --task-args."
        raise InputError(f"Cannot load the configuration of {task_id} ({describe(error)}). {advice}") from error

    cfg.seed = config.seed
    return cfg


def describe_task(config: IsaacOptions) -> Description:
    """Read a task's configuration, without importing Isaac Lab into a process that does not have it yet.

    Raises:
        InputError: If Isaac Lab is missing or too old, or if the configuration cannot be read.
    """
    require_isaac_lab()
    if "isaaclab" in sys.modules:
        return _describe_here(config)
    if not find_spec("isaaclab"):
        raise InputError(
            f"{config.task} is an Isaac Lab task. Install robotrial where isaaclab 3 is, and run it there."
        )
    return _describe_in_child(config)


def main() -> None:
    """Run the child process: read pickled options, and write a pickled `Description` or `InputError`."""
    with os.fdopen(os.dup(_STDOUT), "wb") as answers:
        os.dup2(_STDERR, _STDOUT)  # Isaac Lab prints, which must not get into the answer.
        try:
            config = pickle.load(sys.stdin.buffer)
            pickle.dump(_describe_here(config), answers)
        except InputError as error:
            pickle.dump(error, answers)


def portable(value: Any) -> Any:
    """A configuration as JSON values that are the same on another machine.

    A file is known by its content and not by its place, and an object's address in memory is left out.
    """
    if isinstance(value, dict):
        return {str(key): portable(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [portable(child) for child in value]
    if isinstance(value, str) and value.startswith("/") and Path(value).is_file():
        with Path(value).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    text = json.dumps(value, default=repr)
    return re.sub(" at 0x[0-9a-f]+", "", text)


def _describe_in_child(config: IsaacOptions) -> Description:
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
        input=pickle.dumps(config),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if not child.stdout:
        error_lines = child.stderr.decode(errors="replace").splitlines()
        last_lines = "\n".join(error_lines[-_SHOWN_ERROR_LINES:])
        raise InputError(f"Cannot read the configuration of {config.task}:\n{last_lines}")

    answer = pickle.loads(child.stdout)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _describe_here(config: IsaacOptions) -> Description:
    cfg = load_cfg(config, 1)
    tree = cfg.to_dict()
    scored_tree = {key: value for key, value in tree.items() if key not in _UNSCORED_KEYS}
    step_seconds = cfg.sim.dt * cfg.decimation

    pddl_goal = getattr(cfg, "pddl_goal", None) or ""
    layout = None
    if pddl_goal or config.dataset_path:
        layout = read_layout(cfg.scene)

    return Description(
        control_hz=round(1 / step_seconds, 6),
        episode_length_s=float(cfg.episode_length_s),
        max_steps=math.ceil(cfg.episode_length_s / step_seconds),
        prompt=getattr(cfg, "prompt", None) or "",
        pddl_goal=pddl_goal,
        layout=layout,
        cameras=_rgb_cameras(cfg.scene),
        has_history=_has_history(tree),
        varies_by_slot=_varies_by_slot(tree),
        physics=type(cfg.sim.physics).__name__,
        sha256=digest(portable(scored_tree)),
    )


def _rgb_cameras(scene_cfg: Any) -> tuple[str, ...]:
    from isaaclab.sensors import CameraCfg

    cameras = {name: entity for name, entity in vars(scene_cfg).items() if isinstance(entity, CameraCfg)}
    return tuple(name for name, camera in cameras.items() if "rgb" in camera.data_types)


def _has_history(tree: dict[str, Any]) -> bool:
    """Whether a group of observations, or one of its terms, has a `history_length`."""
    for group in _children(tree.get("observations")):
        if group.get("history_length"):
            return True
        if any(term.get("history_length") for term in _children(group)):
            return True
    return False


def _varies_by_slot(tree: dict[str, Any]) -> bool:
    if _children(tree.get("curriculum")):
        return True
    events = _children(tree.get("events"))
    return any(event.get("mode") in ("startup", "prestartup") for event in events)


def _children(tree: dict[str, Any] | None) -> list[dict[str, Any]]:
    """The nested configurations directly under a part of the configuration, which may be absent."""
    if not tree:
        return []
    return [child for child in tree.values() if isinstance(child, dict)]


def _as_overrides(arguments: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in arguments.items()]


def _check_path(tree: Any, path: str) -> None:
    """Raise `InputError` if a path such as env.scene.env_spacing names a key that its part of the tree lacks."""
    for key in path.split(".")[1:]:
        if not isinstance(tree, dict):
            return
        if key not in tree:
            raise InputError(f"it has no {path}")
        tree = tree[key]
