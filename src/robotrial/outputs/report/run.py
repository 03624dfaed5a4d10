"""The report of one run."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from robotrial.outputs.report.page import write_page
from robotrial.outputs.report.rerun import rerun_command
from robotrial.outputs.report.starts import StartMap
from robotrial.outputs.report.trials import TrialList
from robotrial.results.causes import failure_cause
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load, read_records

FILE_NAME = "report.html"


def write_report(run: RunResult | str | Path, path: str | Path | None = None) -> Path:
    """Write the page of a run, finished or not, and return its path. The default is the run's `report.html`."""
    result = run if isinstance(run, RunResult) else load(run)
    report = RunReport(result, Path(path).expanduser() if path else None)
    with open_store(report.result.folder) as store:
        for record in read_records(store):
            report.add(record)
    return report.write()


class RunReport:
    """Takes the records while they are exported, as reading them again would cost more than the whole page."""

    def __init__(self, result: RunResult, path: Path | None = None) -> None:
        self.result = result
        self._path = path or result.folder / FILE_NAME
        to_run = os.path.relpath(result.folder, self._path.parent)
        self._trials = TrialList("" if to_run == os.curdir else f"{quote(os.fsencode(to_run))}/")
        self._starts = StartMap()
        self._failure: Exception | None = None

    def add(self, record: Mapping[str, Any]) -> None:
        """Never interrupts the export. What goes wrong here is raised by `write`."""
        try:
            outcome = failure_cause(record) or ("success" if record["success"] else "error")
            self._trials.add(record, outcome)
            self._starts.add(record, outcome)
        except Exception as error:
            self._failure = self._failure or error

    def write(self) -> Path:
        if self._failure is not None:
            raise self._failure
        result = self.result
        return write_page(
            "run.html",
            self._path,
            result=result,
            header=result.header,
            causes=result.failure_causes,
            trials=self._trials,
            starts=self._starts,
            rerun=rerun_command(result.header),
            resume=f"robotrial resume {shlex.quote(str(result.folder.absolute()))}",
        )
