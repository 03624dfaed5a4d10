"""The entries of a sweep: each one's options, and the folder that it keeps from call to call."""

import json
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from robotrial.comparison.steps import steps_in
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied, read_text, replacing, writing_to
from robotrial.runner.config import RunConfig

FORMAT_VERSION = 1
FILE_NAME = "sweep.json"
_PLACE = "{checkpoint}"


@dataclass(frozen=True, kw_only=True)
class SweepConfig(RunConfig):
    """The options of `robotrial run`. They need no --baseline, as the first checkpoint can be that."""

    @property
    def has_baseline(self) -> bool:
        """Always true: the first checkpoint can be the baseline."""
        return True

    def check(self) -> None:
        if self.serve is None and self.policy is not None:
            raise InputError("Without --serve, each entry of a sweep is a policy. List it there, and drop --policy.")
        if self.serve is not None and _PLACE not in self.serve:
            raise InputError("--serve needs {checkpoint}, as in 'python serve.py {checkpoint} --port {port}'.")


@dataclass(frozen=True)
class Checkpoint:
    text: str
    folder: Path
    config: RunConfig


def enrol(checkpoints: Sequence[str | Path], config: RunConfig) -> tuple[Path, list[Checkpoint]]:
    """The sweep's folder and its entries. A checkpoint that is named twice, as through a link, counts once."""
    if isinstance(checkpoints, str | Path) or not checkpoints or not all(map(str, checkpoints)):
        raise InputError("A sweep takes a list of checkpoints, as in: robotrial sweep ckpt/checkpoint-* --serve ...")
    folder = config.output_dir or Path("runs") / f"{datetime.now():%Y%m%d_%H%M%S}_sweep"
    names, entries = _read(folder), dict[str, Checkpoint]()
    for text in map(str, checkpoints):
        key = str(Path(text).resolve()) if config.serve and "://" not in text else text
        if key not in names:
            names[key] = _name(text, names.values())
        own = replace(config, output_dir=folder / names[key], label=_labels(text, names[key], config.label))
        own = replace(own, serve=_command(own.serve, text)) if own.serve else replace(own, policy=text)
        entries.setdefault(key, Checkpoint(text, folder / names[key], own))
    with writing_to(folder), replacing(folder / FILE_NAME) as file:
        file.write(json.dumps({"format_version": FORMAT_VERSION, "runs": names}, indent=2) + "\n")
    return folder, list(entries.values())


def _read(folder: Path) -> dict[str, str]:
    path = folder / FILE_NAME
    if not path.is_file():
        if is_occupied(folder):
            raise InputError(f"{folder} is neither empty nor a sweep's folder. Choose another --output-dir.")
        return {}
    try:
        content = json.loads(read_text(path, limit_mb=10))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer robotrial. Upgrade to read it.")
        return {key: _slug(name) for key, name in content["runs"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged. Copy it again, or choose another --output-dir.") from error


def _name(text: str, taken: Collection[str]) -> str:
    """The shortest end of the path that is free, and that holds the training steps if the path does."""
    parts, used = Path(text).parts, {name.lower() for name in taken}
    ends = ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]
    names = [_slug(end) for end in ends if _steps(end) == _steps(text)]
    names += [f"{_slug(text)[-70:]}_{number}" for number in range(2, len(used) + 3)]
    return next(name for name in names if name.lower() not in used)


def _slug(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text)[-80:].strip("_-") or "run"


def _steps(text: str) -> int | None:
    """openpi and LeRobot name a checkpoint's folder by its bare number."""
    bare = re.findall(r"(?:^|/)([0-9]{1,12})(?=/*$|/pretrained_model/*$)", text)
    return int(bare[-1]) if bare else steps_in([text])


def _labels(text: str, name: str, given: Sequence[str]) -> tuple[str, ...]:
    own = {"name": name} | ({} if _steps(text) is None else {"steps": _steps(text)})
    kept = [label for label in given if label.partition("=")[0].lower() not in own]
    return (*kept, *(f"{key}={value}" for key, value in own.items()))


def _command(template: str, text: str) -> str:
    quoted = shlex.quote(text).replace("{port}", "{po''rt}")
    if quoted != text:
        for match in re.finditer(_PLACE, template):
            try:
                shlex.split(template[: match.start()])
            except ValueError:
                raise InputError(
                    f"{text} needs quoting, but {_PLACE} stands inside quotes in --serve. Remove those, or rename it."
                ) from None
    return template.replace(_PLACE, quoted)
