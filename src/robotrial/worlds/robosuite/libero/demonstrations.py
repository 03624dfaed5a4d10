"""The starts of the demonstrations in one of LIBERO's HDF5 files."""

from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.hashing import digest
from robotrial.worlds.robosuite.episodes.demonstrations import Demonstrations, Header
from robotrial.worlds.robosuite.episodes.episode import SavedEpisode
from robotrial.worlds.robosuite.libero import installation
from robotrial.worlds.robosuite.libero.suites import STEP_LIMITS, OfLiberoTask, definition_words, language, parse_name

_KEPT_ARGUMENTS = ("robots", "controller_configs", "control_freq")
"""The recorded arguments that bear on the physics. The cameras stay those of the suites."""
_UNDIVIDED_SUITE = "libero_100"
"""The folder that held libero_10 and libero_90 when their demonstrations were recorded."""


@dataclass(frozen=True, kw_only=True)
class LiberoDemonstration(OfLiberoTask, SavedEpisode):
    """One LIBERO task from the start of a demonstration."""

    @property
    def seed(self) -> int:
        """The demonstration's number, which stands where a suite's episode has that of its start state."""
        return self.index

    def details(self) -> dict[str, Any]:
        """The task and the kind of restore, for the trial's record."""
        return {"libero_task": self.task, "restore": "stock"}


class LiberoDemonstrations(Demonstrations):
    """The first state of each demonstration in one of LIBERO's files, under the installed LIBERO's goal."""

    def load(self, index: int) -> LiberoDemonstration:
        """Read the start of this demonstration. Raises `InputError` if that is missing or damaged."""
        prompt = language(self._task_name)
        meta = {"lang": prompt, "name": self._task_name}
        episode = replace(super().load(index), prompt=prompt, meta=meta)
        return LiberoDemonstration(**vars(episode))

    def fingerprint(self) -> str:
        """A hash of the episodes' content, and of the words of the task's definition."""
        return digest([super().fingerprint(), definition_words(self._suite, self._task_name)])

    def _find_task(self, header: Header, task: str | None) -> str:
        if header.bddl_file is None and header.task and not header.task.lower().startswith("libero"):
            raise InputError(f"{self._root} holds demonstrations of {header.task}, not of {task}. Leave out --task.")

        found = task_of(self._root, header, task)
        self._suite, number = parse_name(found)
        self._task_name = installation.task_names(self._suite)[number or 0]
        return found

    def _recorded_arguments(self, header: Header) -> dict[str, Any]:
        return {name: value for name, value in header.arguments.items() if name in _KEPT_ARGUMENTS}


def task_of(path: Path, header: Header, given: str | None) -> str:
    """The task of a file of LIBERO's, as in libero_spatial:3.

    Args:
        path: The file.
        header: What the file says.
        given: The value of `--task`. It must agree with the file, or name one task if LIBERO does not know the file's.
    """
    recorded = _task_defined_in(header.bddl_file or "")
    if recorded is None:
        return _single_task(path, header, given)

    suite, number = recorded
    if given and parse_name(given) not in (recorded, (suite, None)):
        raise InputError(f"{path} holds demonstrations of {suite}:{number}, not of {given}. Leave out --task.")
    return f"{suite}:{number}"


def _task_defined_in(bddl_file: str) -> tuple[str, int] | None:
    """The suite and number of the task that has this file. One of the same name in another folder is another task."""
    path = PureWindowsPath(bddl_file)  # It splits at either slash.
    folder = path.parent.name
    suites = [suite for suite in STEP_LIMITS if suite == folder]
    if folder.startswith(_UNDIVIDED_SUITE):
        suites = ["libero_10", "libero_90"]

    for suite in suites:
        names = installation.task_names(suite)
        if path.stem in names:
            return suite, names.index(path.stem)
    return None


def _single_task(path: Path, header: Header, given: str | None) -> str:
    """The one task that `--task` names, for a file whose own is not among LIBERO's."""
    if given:
        suite, number = parse_name(given)
        if number is not None and number < len(installation.task_names(suite)):
            return f"{suite}:{number}"

    definition = (header.bddl_file or "no file")[-200:]
    raise InputError(
        f"{path} does not name a task of LIBERO's suites: it gives {definition} as its definition. "
        "If it is one of them, say which, as in --task libero_spatial:3."
    )
