"""What a stress test was asked to do. `stress_request.json` keeps it, and marks the folder from the start."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robotrial.comparison.robustness.ladder import Ladder, count_tests
from robotrial.helpers.documents import read_document, write_document
from robotrial.workflows.stress.axes import SweptAxis

FORMAT_VERSION = 1
FILE_NAME = "stress_request.json"
RESULT_FILE = "stress.json"
PLAIN = "plain"
"""The name of the folder of a policy's plain run."""


@dataclass(frozen=True)
class Request:
    """All that it takes to go on with a stress test, or to read its result from its runs."""

    options: dict[str, Any]
    """The options that all runs share. Their `vary` is the background."""
    checkpoints: list[str]
    """The policies as the user has listed them. Empty if the options name the policy."""
    policies: dict[str, str]
    """The name of each policy, by a key that is the same for all ways to write its checkpoint."""
    axes: list[SweptAxis]
    refine: int
    """The most levels that each axis may add for a policy."""
    search: int | None
    """The trials of each policy's search for failures."""
    working_directory: str

    @property
    def ladders(self) -> list[Ladder]:
        """The levels of each axis."""
        return [replace(axis.ladder, max_added=self.refine) for axis in self.axes]

    @property
    def n_tests(self) -> int:
        """The most levels that each policy can play."""
        return count_tests(self.ladders, len(self.policies))

    def policy_folders(self, folder: Path) -> dict[str, Path]:
        """The folder that holds each policy's runs, by the policy's name. A lone policy has the whole `folder`."""
        if len(self.policies) == 1:
            return dict.fromkeys(self.policies.values(), folder)
        return {name: folder / Path(name).name for name in self.policies.values()}


def is_stress_folder(folder: Path) -> bool:
    """Whether a stress test has been started in this folder."""
    return (folder / FILE_NAME).is_file()


def read_request(folder: Path) -> Request:
    """The request that a stress test's folder holds. Raises `InputError` if it is damaged, or of a newer format."""
    return read_document(folder / FILE_NAME, Request, FORMAT_VERSION, "choose another --output-dir")


def write_request(request: Request, folder: Path) -> None:
    """Keep the request in a stress test's folder."""
    write_document(folder / FILE_NAME, request, FORMAT_VERSION)
