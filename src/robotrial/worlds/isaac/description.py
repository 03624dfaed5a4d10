"""What a task's configuration says. It is read in a child process, which keeps Isaac Lab out of the coordinator."""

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
from robotrial.worlds.gym.versions import require_isaac_lab
from robotrial.worlds.isaac.layout import Layout, read_layout
from robotrial.worlds.isaac.options import IsaacOptions

_NOT_SCORED = ("seed", "viewer", "log_dir", "video_recorders")


@dataclass(frozen=True)
class Description:
    control_hz: float
    episode_length_s: float
    max_steps: int
    """The limit in steps, as Isaac Lab rounds it."""
    prompt: str
    pddl_goal: str
    layout: Layout | None
    """Only if there are PDDL goals to grade."""
    cameras: tuple[str, ...]
    has_history: bool
    """Whether an observation manager stacks past observations."""
    varies_by_slot: bool
    physics: str
    sha256: str


def load_cfg(config: IsaacOptions, num_envs: int) -> Any:
    """The task's configuration, with `--task-args` as Isaac Lab's own overrides."""
    task_id, arguments = find_environment(str(config.task)).id, parse_task_args(config.task_args)
    from isaaclab_tasks.utils import parse_env_cfg

    device = "cuda:0" if config.physics == "gpu" else "cpu"
    try:
        cfg = parse_env_cfg(task_id, device, num_envs, overrides=[f"{key}={item}" for key, item in arguments.items()])
        if paths := [key for key in arguments if key.startswith("env.")]:  # Isaac Lab would add a misspelt one.
            presets = [f"{key}={item}" for key, item in arguments.items() if key not in paths]
            plain = parse_env_cfg(task_id, overrides=presets).to_dict()
            for path in paths:
                _check_path(plain, path)
    except (Exception, SystemExit) as error:
        mend = "Check the task's env_cfg_entry_point, and --task-args."
        raise InputError(f"Cannot load the configuration of {task_id} ({describe(error)}). {mend}") from error
    cfg.seed = config.seed
    return cfg


def describe_task(config: IsaacOptions) -> Description:
    require_isaac_lab()
    if "isaaclab" in sys.modules:
        return _read(config)
    if not find_spec("isaaclab"):
        raise InputError(
            f"{config.task} is an Isaac Lab task. Install robotrial where isaaclab 3 is, and run it there."
        )
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
        input=pickle.dumps(config),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if not child.stdout:
        last_words = "\n".join(child.stderr.decode(errors="replace").splitlines()[-10:])
        raise InputError(f"Cannot read the configuration of {config.task}:\n{last_words}")
    if isinstance(answer := pickle.loads(child.stdout), InputError):
        raise answer
    return answer


def main() -> None:
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Isaac Lab prints.
        try:
            pickle.dump(_read(pickle.load(sys.stdin.buffer)), answers)
        except InputError as error:
            pickle.dump(error, answers)


def _read(config: IsaacOptions) -> Description:
    cfg = load_cfg(config, 1)
    from isaaclab.sensors import CameraCfg

    goal, plain = getattr(cfg, "pddl_goal", None) or "", cfg.to_dict()
    groups = _children(plain.get("observations"))
    terms = [term for group in groups for term in _children(group)]
    return Description(
        control_hz=round(1 / (cfg.sim.dt * cfg.decimation), 6),
        episode_length_s=float(cfg.episode_length_s),
        max_steps=math.ceil(cfg.episode_length_s / (cfg.sim.dt * cfg.decimation)),
        prompt=getattr(cfg, "prompt", None) or "",
        pddl_goal=goal,
        layout=read_layout(cfg.scene) if goal or config.dataset_path else None,
        cameras=tuple(
            name for name, item in vars(cfg.scene).items() if isinstance(item, CameraCfg) and "rgb" in item.data_types
        ),
        has_history=any(item.get("history_length") for item in groups + terms),
        varies_by_slot=bool(_children(plain.get("curriculum")))
        or any(event.get("mode") in ("startup", "prestartup") for event in _children(plain.get("events"))),
        physics=type(cfg.sim.physics).__name__,
        sha256=digest(portable({key: value for key, value in plain.items() if key not in _NOT_SCORED})),
    )


def portable(value: Any) -> Any:
    """JSON values that are the same on another machine. A file is known by its content, not by its place."""
    if isinstance(value, dict):
        return {str(key): portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(portable, value))
    if isinstance(value, str) and value.startswith("/") and Path(value).is_file():
        with Path(value).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return re.sub(" at 0x[0-9a-f]+", "", json.dumps(value, default=repr))


def _children(tree: dict[str, Any] | None) -> list[dict[str, Any]]:
    return [item for item in (tree or {}).values() if isinstance(item, dict)]


def _check_path(tree: Any, path: str) -> None:
    for key in path.split(".")[1:]:
        if isinstance(tree, dict) and key not in tree:
            raise InputError(f"it has no {path}")
        tree = tree[key] if isinstance(tree, dict) else None
