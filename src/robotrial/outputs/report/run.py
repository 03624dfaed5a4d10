"""Writing the page of one run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from robotrial.outputs.commands import resume_command, view_command
from robotrial.outputs.report.course import OTHER_CONDITIONS
from robotrial.outputs.report.looks import look_of
from robotrial.outputs.report.page import FILE_NAME as FILE_NAME
from robotrial.outputs.report.page import Site, render, save
from robotrial.outputs.report.page import address_of as address_of
from robotrial.outputs.report.rerun import rerun_command
from robotrial.outputs.report.starts import StartMap
from robotrial.outputs.report.trials import TrialList
from robotrial.results.causes import LEFT_OUT, outcome_of
from robotrial.results.store import DIAGNOSIS_FOLDER, open_store
from robotrial.results.summary import RunResult, load, read_records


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
        self._trials = TrialList(self._site.address_of(result.folder) or "", self._site.is_live)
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

        result = self.result
        header = result.header
        return render(
            "run.html",
            self._site,
            result=result,
            header=header,
            folder=result.folder.resolve(),
            has_notes=bool(result.notes or result.stop_reason or result.restarts or not result.complete),
            causes=result.failure_causes,
            outcome_choices=_outcome_choices(result),
            seed_choices=[(seed, f"seed {seed}") for seed in sorted(header.args["policy_seed"])],
            trials=self._trials,
            starts=self._starts,
            resume=_command_for_unscored(result),
            view_command=view_command(result.folder.absolute()),
            data=self._script_data(),
        )

    def _script_data(self) -> dict[str, Any]:
        """What run.js needs beside the trials."""
        header = self.result.header
        causes = self.result.failure_causes
        n_failures = sum(causes.values())
        return {
            "texts": self._trials.texts,
            "hasProgress": self._trials.has_progress,
            "otherConditions": OTHER_CONDITIONS,
            "looks": {cause: look_of(cause).classes for cause in causes},
            "causeShares": {cause: number / n_failures for cause, number in causes.items()},
            "rerun": rerun_command(header),
            "server": _users_server(header.args),
            "diagnosis": self._diagnosis_address(),
        }

    def _diagnosis_address(self) -> str | None:
        folder = self.result.folder / DIAGNOSIS_FOLDER
        if not folder.is_dir():
            return None
        return self._site.page_of(folder)


def _command_for_unscored(result: RunResult) -> str:
    """The command that runs all trials without a score."""
    command = resume_command(result.folder.absolute())
    if result.stopped_early:
        command += " --no-stop-when-decided"
    if result.errors:
        command += " --retry-errors"
    return command


def _outcome_choices(result: RunResult) -> list[tuple[str, str]]:
    """The value and the label of each choice of the filter by outcome."""
    choices = [("success", "success"), ("failure", "any failure")]
    choices += [(cause, cause) for cause in result.failure_causes]
    if result.errors:
        choices.append(("error", "error"))
    if result.n_left_out:
        choices.append((LEFT_OUT, LEFT_OUT))
    return choices


def _users_server(options: Mapping[str, Any]) -> str | None:
    """The address of the policy's server, if the user must start it before a trial can run again."""
    policy = options["policy"] or ""
    if "://" in policy and not options["serve"]:
        return policy
    return None
