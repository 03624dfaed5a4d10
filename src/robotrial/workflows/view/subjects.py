"""What a page can be about: a run, a comparison, a diagnosis or a stress test. Each is read afresh from its stores."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from robotrial.helpers.errors import InputError, RobotrialError
from robotrial.outputs.commands import resume_command
from robotrial.outputs.report.page import Site
from robotrial.outputs.report.run import run_page
from robotrial.results.store import BRANCHES, open_store
from robotrial.results.summary import load
from robotrial.workflows.diagnose.folder import read_outline
from robotrial.workflows.diagnose.loading import is_diagnosis_folder, load_diagnosis
from robotrial.workflows.stress.request import RESULT_FILE, is_stress_folder
from robotrial.workflows.view.errors import NotFoundError, NotYetError
from robotrial.workflows.view.reading import has_header, is_run, is_written_to, read_header
from robotrial.workflows.view.recordings import first_recording
from robotrial.workflows.view.sweeps import is_sweep_folder, runs_of_sweep


class Subject(ABC):
    """What one page shows."""

    @abstractmethod
    def folders(self) -> list[Path]:
        """The folders whose files decide what the page shows, and which it links to. Not all need exist yet."""

    @abstractmethod
    def page(self, site: Site) -> Iterator[str]:
        """The text of the page. Raises `NotYetError` if it takes trials that have not ended."""


@dataclass(frozen=True)
class RunSubject(Subject):
    """One run, finished or not."""

    folder: Path

    def folders(self) -> list[Path]:
        """The run's folder."""
        return [self.folder]

    def page(self, site: Site) -> Iterator[str]:
        """The run's page."""
        _wait_for_start(self.folders())
        return run_page(load(self.folder), site)

    def against_baseline(self) -> Subject:
        """Its comparison with its `--baseline`. Raises `NotFoundError` if it has none."""
        baseline = read_header(self.folder).args.get("baseline") if has_header(self.folder) else None
        if baseline is None:
            raise NotFoundError("This run has no --baseline. Name two runs to compare: robotrial view RUN_A RUN_B")
        return ComparisonSubject((Path(baseline), self.folder))


@dataclass(frozen=True)
class ComparisonSubject(Subject):
    """Runs that the user has named, with the baseline first. The flags are those of `robotrial compare`."""

    runs: tuple[Path, ...]
    force: bool = False
    unpaired: bool = False

    def folders(self) -> list[Path]:
        """The folders of the runs."""
        return list(self.runs)

    def page(self, site: Site) -> Iterator[str]:
        """The page of their comparison."""
        from robotrial.outputs.report.comparison import comparison_page  # A run's page does without SciPy.
        from robotrial.workflows.compare import compare

        for run in filter(is_run, self.runs):  # A baseline may be a file of another evaluator's results.
            if not _has_scores(run):
                raise NotYetError(f"The comparison waits for the first scored trial of {run.name}.")
        return comparison_page(compare(self.runs, force=self.force, unpaired=self.unpaired), site)


@dataclass(frozen=True)
class SweepSubject(Subject):
    """The runs of a sweep that have a scored trial."""

    folder: Path

    def folders(self) -> list[Path]:
        """The folder of the sweep, and those of its runs."""
        return [self.folder, *runs_of_sweep(self.folder)]

    def page(self, site: Site) -> Iterator[str]:
        """The page of their comparison."""
        runs = [run for run in runs_of_sweep(self.folder) if run.parent != self.folder or _has_scores(run)]
        if len(runs) < 2:
            raise NotYetError("The sweep has no comparison yet, as that takes scored trials of two checkpoints.")
        return ComparisonSubject(tuple(runs)).page(site)


@dataclass(frozen=True)
class DiagnosisSubject(Subject):
    """A diagnosis, finished or not."""

    folder: Path

    def folders(self) -> list[Path]:
        """The folder of the diagnosis, those of its run and its other arms, and that of its branches."""
        return [self.folder, *self._arms(), self.folder / BRANCHES]

    def page(self, site: Site) -> Iterator[str]:
        """The page of the diagnosis."""
        from robotrial.outputs.report.diagnosis import diagnosis_page

        _wait_for_start(self._arms())
        return diagnosis_page(load_diagnosis(self.folder), site)

    def _arms(self) -> list[Path]:
        outline = read_outline(self.folder)
        return [] if outline is None else list(outline.folders.values())


@dataclass(frozen=True)
class StressSubject(Subject):
    """A stress test. Its verdicts take all of its levels, so until then only its runs have pages."""

    folder: Path

    def folders(self) -> list[Path]:
        """The folder of the stress test, and those of its runs."""
        return [self.folder, *runs_within(self.folder)]

    def page(self, site: Site) -> Iterator[str]:
        """The page of the stress test."""
        from robotrial.outputs.stress.page import stress_page
        from robotrial.workflows.stress.course import load_stress

        if is_written_to(self.folder):
            raise NotYetError("The stress test is going on. Its page comes when all of its levels have been played.")
        if not (self.folder / RESULT_FILE).is_file():
            raise NotYetError(f"The stress test is not finished. Finish it with: {resume_command(self.folder)}")
        return stress_page(load_stress(self.folder), site)


def main_subject(folders: Sequence[Path], force: bool, unpaired: bool) -> Subject:
    """What the viewer of these folders opens with. Raises `InputError` if they cannot be viewed."""
    if not folders:
        raise InputError("Name the folder to view, as in: robotrial view RUN")
    if len(folders) > 1:
        for folder in folders:
            if not is_run(folder):
                raise InputError(f"{folder} is no run. View it alone, or compare it with robotrial compare --html.")
        return ComparisonSubject(tuple(folders), force, unpaired)

    if force or unpaired:
        raise InputError("--force and --unpaired are for a comparison. Name two or more runs, or leave them out.")
    subject = subject_in(folders[0])
    if subject is None:
        raise InputError(f"{folders[0]} holds no run, sweep, diagnosis or stress test. Name the --output-dir of one.")
    return subject


def subject_in(folder: Path) -> Subject | None:
    """What `report.html` in a folder is about, or `None` if the folder is of no known kind."""
    if is_run(folder):
        return RunSubject(folder)
    if is_diagnosis_folder(folder):
        return DiagnosisSubject(folder)
    if is_stress_folder(folder):
        return StressSubject(folder)
    if is_sweep_folder(folder):
        return SweepSubject(folder)
    return None


def runs_within(folder: Path) -> list[Path]:
    """The run folders below a folder, without those within runs."""
    runs: list[Path] = []
    for parent, names, _ in os.walk(folder):
        children = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        children = [child for child in children if not child.is_symlink()]
        runs += filter(is_run, children)
        names[:] = [child.name for child in children if not is_run(child)]
    return runs


def describe_runs(folders: Sequence[Path]) -> dict[Path, str]:
    """The name of each run among these folders, and how far it has got."""
    progress = {}
    for run in filter(is_run, folders):
        with suppress(RobotrialError), open_store(run) as store:
            header = store.header()
            progress[run] = f"{header.name}: {len(store.outcomes()):,} of {header.num_trials:,} trials"
    return progress


def _wait_for_start(folders: Sequence[Path]) -> None:
    """Raise `NotYetError` if a command has claimed one of these runs and not yet begun it, as while a model loads."""
    for folder in folders:
        if is_run(folder) and is_written_to(folder) and not has_header(folder):
            raise NotYetError(f"The run {folder.name} is starting.")


def _has_scores(run: Path) -> bool:
    return is_run(run) and first_recording(run) is not None
