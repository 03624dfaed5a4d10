"""What the installed robotrial reads, plans and answers, as JSON. It works in a release's environment and in ours."""

import hashlib
import json
import platform
import re
import shlex
import shutil
from importlib.metadata import version
from pathlib import Path

from support.commands import call

import robotrial
from robotrial.results.store import open_store

_NUMERIC_PACKAGES = ["mujoco-core", "mujoco-warp", "numpy", "pillow", "scipy", "warp-lang"]


def as_json(value):
    """The value as it comes back from a JSON file."""
    return json.loads(json.dumps(value))


def read_run(folder):
    """All that the Python API reads from a run folder."""
    result = robotrial.load(folder)
    rollouts = [_describe_rollout(rollout) for rollout in read_rollouts(folder)]
    return as_json({"summary": result.to_json(), "records": list(result.records()), "rollouts": rollouts})


def read_rollouts(folder):
    with open_store(Path(folder)) as store:
        return list(store.rollouts())


def _describe_rollout(rollout):
    return {
        "episode_index": rollout.record["episode_index"],
        "policy_seed": rollout.record["policy_seed"],
        "episode": rollout.episode,
        "states": describe_array(rollout.states),
        "actions": describe_array(rollout.actions),
    }


def describe_array(array):
    return {"shape": array.shape, "dtype": str(array.dtype), "sha256": hashlib.sha256(array.tobytes()).hexdigest()}


def printed_json(line):
    """What a command prints, with paths that start at the working directory."""
    ended = call(line)
    assert ended.status == 0, ended.err
    return json.loads(ended.out.replace(f"{Path.cwd()}/", ""))


def as_toml(options):
    """Writes a configuration file, and returns the flag that reads it."""
    lines = [f"{name.replace('_', '-')} = {json.dumps(value)}\n" for name, value in options.items()]
    Path("options.toml").write_text("".join(lines))
    return "--config options.toml"


def as_flags(options):
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, list):
            words += [f"--{flag}", ",".join(map(str, value))]
        else:
            words += [f"--{flag}", str(value)]
    return shlex.join(words)


def describe_machine():
    """What the last bits of the physics and of the pictures depend on."""
    cpu_info = Path("/proc/cpuinfo")
    text = cpu_info.read_text() if cpu_info.exists() else ""
    models = re.findall(r"^(?:model name|cpu family|model)\s*: (.*)", text, re.MULTILINE)
    return {
        "processor": [platform.machine(), *sorted(set(models))],
        "vector_instructions": sorted(set(re.findall(r"\b(?:avx|fma|sse)\w*", text))),
        "libc": list(platform.libc_ver()),
        "has_gpu": shutil.which("nvidia-smi") is not None,
        "packages": {name: version(name) for name in _NUMERIC_PACKAGES},
    }
