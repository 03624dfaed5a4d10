"""The report of one run."""

import shlex
from collections import Counter
from pathlib import Path

from robotrial.report.page import write_page
from robotrial.report.rerun import rerun_command
from robotrial.report.starts import StartMap
from robotrial.report.trials import TrialList
from robotrial.results.causes import failure_cause
from robotrial.results.store import open_store
from robotrial.results.summary import RunResult, load, read_records

FILE_NAME = "report.html"


def write_report(run: RunResult | str | Path) -> Path:
    """Write `report.html` into the folder of a run, finished or not, and return its path."""
    result = run if isinstance(run, RunResult) else load(run)
    trials, starts, causes = TrialList(), StartMap(), Counter[str]()
    with open_store(result.folder) as store:
        for record in read_records(store):
            if cause := failure_cause(record):
                causes[cause] += 1
            outcome = cause or ("success" if record["success"] else "error")
            trials.add(record, outcome)
            starts.add(record, outcome)
    return write_page(
        "run.html",
        result.folder / FILE_NAME,
        result=result,
        header=result.header,
        causes=dict(causes.most_common()),
        trials=trials,
        starts=starts,
        rerun=rerun_command(result.header),
        resume=f"robotrial resume {shlex.quote(str(result.folder.absolute()))}",
    )
