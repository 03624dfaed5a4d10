"""Writing the page of one run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from robotrial.outputs.commands import resume_command
from robotrial.outputs.report.page import Site, render, save
from robotrial.outputs.report.page import address_of as address_of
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
    report.add_stored()
    return report.write()


def run_page(result: RunResult, site: Site) -> Iterator[str]:
    """The text of a run's page, piece by piece."""
    report = RunReport(result, site=site)
    report.add_stored()
    return report.text()


class RunReport:
    """Builds the page of a run from its records, one at a time.

    It takes them while the result files are written, as reading them again would cost more than the whole page.
    """

    def __init__(self, result: RunResult, path: Path | None = None, site: Site | None = None) -> None:
        """The page will go to `path`. Unset: `report.html` in the run's folder."""
        self.result = result
        self._path = path or result.folder / FILE_NAME
        self._site = site or Site.on_disk(self._path.parent)
        self._trials = TrialList(self._site.address_of(result.folder) or "")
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

    def add_stored(self) -> None:
        """Take all records of the run's store."""
        with open_store(self.result.folder) as store:
            for record in read_records(store):
                self.add(record)

    def write(self) -> Path:
        """Write the page and return its path, or raise the first error that `add` met."""
        return save(self.text(), self._path)

    def text(self) -> Iterator[str]:
        """The page's text, piece by piece. Raises the first error that `add` met."""
        if self._first_error is not None:
            raise self._first_error
        return render(
            "run.html",
            self._site,
            result=self.result,
            header=self.result.header,
            causes=self.result.failure_causes,
            trials=self._trials,
            starts=self._starts,
            rerun=rerun_command(self.result.header),
            resume=resume_command(self.result.folder.absolute()),
        )
