"""Writing the page of one run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.outputs.commands import resume_command
from robotrial.outputs.report.page import write_page
from robotrial.outputs.report.rerun import rerun_command
from robotrial.outputs.report.starts import StartMap
from robotrial.outputs.report.trials import TrialList
from robotrial.results.causes import outcome_of
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load, read_records

FILE_NAME = "report.html"


def write_report(run: RunResult | str | Path, path: str | Path | None = None) -> Path:
    """Write the page of a run, finished or not, and return its path.

    Args:
        run: The run's result, or its folder.
        path: Where the page goes. Unset: `report.html` in the run's folder.
    """
    result = run if isinstance(run, RunResult) else load(run)
    page_path = None
    if path:
        page_path = Path(path).expanduser()

    report = RunReport(result, page_path)
    with open_store(result.folder) as store:
        for record in read_records(store):
            report.add(record)
    return report.write()


class RunReport:
    """Builds the page of a run from its records, one at a time.

    It takes them while the result files are written, as reading them again would cost more than the whole page.
    """

    def __init__(self, result: RunResult, path: Path | None = None) -> None:
        """The page will go to `path`. Unset: `report.html` in the run's folder."""
        self.result = result
        self._path = path or result.folder / FILE_NAME
        self._trials = TrialList(address_of(result.folder, self._path.parent))
        self._starts = StartMap()
        self._first_error: Exception | None = None

    def add(self, record: Mapping[str, Any]) -> None:
        """Take a trial's record. So that the result files are never cut short, an error is kept for `write`."""
        try:
            outcome = outcome_of(record)
            self._trials.add(record, outcome)
            self._starts.add(record, outcome)
        except Exception as error:
            if self._first_error is None:
                self._first_error = error

    def write(self) -> Path:
        """Write the page and return its path, or raise the first error that `add` met."""
        if self._first_error is not None:
            raise self._first_error
        return write_page(
            "run.html",
            self._path,
            result=self.result,
            header=self.result.header,
            causes=self.result.failure_causes,
            trials=self._trials,
            starts=self._starts,
            rerun=rerun_command(self.result.header),
            resume=resume_command(self.result.folder.absolute()),
        )


def address_of(run_folder: Path, page_folder: Path) -> str:
    """The relative URL of the run's folder, with a final slash. It is empty if the page lies in that folder."""
    relative_path = os.path.relpath(run_folder, page_folder)
    if relative_path == os.curdir:
        return ""
    return quote(os.fsencode(relative_path)) + "/"
