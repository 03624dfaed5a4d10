"""The entries of a sweep: each checkpoint's options, and the folder that it keeps from call to call."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path

from robotrial.comparison.steps import steps_in
from robotrial.core.protocol import shortcuts
from robotrial.helpers.documents import opened_document, write_document
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import is_occupied
from robotrial.results.store import open_store
from robotrial.runner.config import RunConfig
from robotrial.runner.folder import has_begun

FORMAT_VERSION = 1
FILE_NAME = "sweep.json"
"""The file that marks a sweep's folder, and that names the run folder of each checkpoint."""

PLACEHOLDER = "{checkpoint}"
"""What a checkpoint takes the place of in `--serve`."""

_MAX_NAME_LENGTH = 80
_MAX_STEM_LENGTH = 70
"""The length of a name before the number that makes it unique."""
_BARE_STEPS = re.compile(r"(?:^|/)([0-9]{1,12})(?=/*$|/pretrained_model/*$)")
"""openpi and LeRobot name a checkpoint's folder by its bare number of steps."""


@dataclass(frozen=True, kw_only=True)
class SweepConfig(RunConfig):
    """The options of `robotrial run`. They need no --baseline, as the first checkpoint can be that."""

    @property
    def has_baseline(self) -> bool:
        """Always true: the first checkpoint can be the baseline."""
        return True

    def __post_init__(self) -> None:
        """Refuse options that leave no place for the checkpoint."""
        super().__post_init__()
        if self.serve is None and self.policy is not None:
            raise InputError("Without --serve, each entry of a sweep is a policy. List it there, and drop --policy.")
        if self.serve is not None and PLACEHOLDER not in self.serve:
            raise InputError("--serve needs {checkpoint}, as in 'python serve.py {checkpoint} --port {port}'.")


@dataclass(frozen=True)
class Checkpoint:
    """One entry of a sweep."""

    text: str
    """The checkpoint as the user wrote it: a path, an address or the name of a policy."""
    folder: Path
    """The folder of its run."""
    config: RunConfig
    """The options of its run."""


def enrol(checkpoints: Sequence[str | Path], config: RunConfig) -> tuple[Path, list[Checkpoint]]:
    """Give each checkpoint a run folder and its options, and note the folders in `sweep.json`.

    A checkpoint keeps the folder that an earlier call gave it. One that is named twice, as through a link, counts once.

    Returns:
        The sweep's folder, and its entries.
    """
    if isinstance(checkpoints, str | Path) or not checkpoints or not all(map(str, checkpoints)):
        raise InputError("A sweep takes a list of checkpoints, as in: robotrial sweep ckpt/checkpoint-* --serve ...")
    folder = config.output_dir or Path("runs") / f"{datetime.now():%Y%m%d_%H%M%S}_sweep"

    run_names = read_run_names(folder)
    entries = name_entries(checkpoints, config, folder, run_names)
    write_document(folder / FILE_NAME, {"runs": run_names}, FORMAT_VERSION)
    return folder, list(entries.values())


def name_entries(
    checkpoints: Sequence[str | Path], config: RunConfig, folder: Path, run_names: dict[str, str]
) -> dict[str, Checkpoint]:
    """The entry of each distinct checkpoint, by its key. `run_names` gains the folder names of those that are new."""
    entries: dict[str, Checkpoint] = {}
    for text in map(str, checkpoints):
        key = _key_of(text, config)
        if key not in run_names:
            run_names[key] = _new_run_name(text, run_names.values())
        entries.setdefault(key, _make_entry(text, folder / run_names[key], config))
    return entries


def keeping_shortcuts(config: SweepConfig) -> SweepConfig:
    """`config` with the shortcuts, such as fast stepping, as its folder's first run took them, unless it names them."""
    if config.output_dir is None:
        return config
    run_folders = [config.output_dir / name for name in read_run_names(config.output_dir).values()]
    first_run = next(filter(has_begun, run_folders), None)
    if first_run is None:
        return config

    with open_store(first_run) as store:
        stored = store.header().args
    options = {shortcut.option for shortcut in shortcuts()} & stored.keys() & config.declared().keys()
    return replace(config, **{name: stored[name] for name in options if not config.is_given(name)})


def _key_of(text: str, config: RunConfig) -> str:
    """A checkpoint's key in `sweep.json`, which is the same for all paths that lead to it."""
    is_path = config.serve and "://" not in text
    if is_path:
        return str(Path(text).resolve())
    return text


def _make_entry(text: str, run_folder: Path, shared_config: RunConfig) -> Checkpoint:
    config = replace(shared_config, output_dir=run_folder, label=_labels(text, run_folder.name, shared_config.label))
    if config.serve:
        return Checkpoint(text, run_folder, replace(config, serve=_command(config.serve, text)))
    return Checkpoint(text, run_folder, replace(config, policy=text))


def read_run_names(folder: Path) -> dict[str, str]:
    """The names that earlier calls gave to the run folders, by the checkpoints' keys."""
    path = folder / FILE_NAME
    if not path.is_file():
        if is_occupied(folder):
            raise InputError(f"{folder} is neither empty nor a sweep's folder. Choose another --output-dir.")
        return {}

    with opened_document(path, FORMAT_VERSION, "choose another --output-dir") as content:
        return {key: _slug(name) for key, name in content["runs"].items()}


def _new_run_name(text: str, taken: Collection[str]) -> str:
    """The best name for a checkpoint's run folder that differs from all `taken` ones in more than letter case."""
    taken_in_lower_case = {name.lower() for name in taken}
    return next(name for name in _possible_names(text) if name.lower() not in taken_in_lower_case)


def _possible_names(text: str) -> Iterator[str]:
    """Ever longer ends of the path, which hold the training steps if the path does. Then numbered names."""
    parts = Path(text).parts
    for length in range(1, len(parts) + 1):
        end = "/".join(parts[-length:])
        if _training_steps(end) == _training_steps(text):
            yield _slug(end)

    stem = _slug(text)[-_MAX_STEM_LENGTH:]
    for number in count(2):
        yield f"{stem}_{number}"


def _slug(text: str) -> str:
    """The end of a text, as a safe name for a folder."""
    safe = re.sub(r"[^\w-]+", "_", text)
    return safe[-_MAX_NAME_LENGTH:].strip("_-") or "run"


def _training_steps(text: str) -> int | None:
    bare_numbers = _BARE_STEPS.findall(text)
    if bare_numbers:
        return int(bare_numbers[-1])
    return steps_in([text])


def _labels(text: str, run_name: str, given: Sequence[str]) -> tuple[str, ...]:
    """The `given` labels, with the checkpoint's own name and training steps in place of any among them."""
    derived = {"name": run_name}
    steps = _training_steps(text)
    if steps is not None:
        derived["steps"] = str(steps)

    labels = [label for label in given if label.partition("=")[0].lower() not in derived]
    labels += [f"{key}={value}" for key, value in derived.items()]
    return tuple(labels)


def _command(template: str, text: str) -> str:
    """The command of `--serve` for one checkpoint."""
    # The shell drops the empty quotes, which keep a {port} in the checkpoint's name from being filled in.
    quoted = shlex.quote(text).replace("{port}", "{po''rt}")
    if quoted != text and _has_placeholder_in_quotes(template):
        raise InputError(
            f"{text} needs quoting, but {PLACEHOLDER} stands inside quotes in --serve. Remove those, or rename it."
        )
    return template.replace(PLACEHOLDER, quoted)


def _has_placeholder_in_quotes(template: str) -> bool:
    for match in re.finditer(PLACEHOLDER, template):
        try:
            shlex.split(template[: match.start()])
        except ValueError:  # A quote is still open.
            return True
    return False
