"""The progress bar."""

from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from robotrial.results.statistics import Rate, Tally
from robotrial.results.store import Entry, Outcome, RunStore

_SECONDS_BETWEEN_LINES = 30
_SPEED_WINDOW_S = 3600
"""The time left is estimated from the speed over this period. It is long because trials end in waves."""


class ProgressBar:
    """Shows how far a command has got, while it is open as a context manager.

    Where the console is no terminal, as in a log file, it prints a line now and then.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(bar_width=16),
            MofNCompleteColumn(),
            TextColumn("{task.fields[detail]}", markup=False),
            TimeRemainingColumn(compact=True),
            console=console,
            transient=True,
            speed_estimate_period=_SPEED_WINDOW_S,
            disable=console.quiet or not console.is_terminal,
        )
        self._task_id = self._bar.add_task("Starting", total=None, detail="")
        self._status = ""
        self._last_line_time = self._bar.get_time()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, what: str, done: int, total: int) -> None:
        """Start to count something new, such as "Trials", of which `done` out of `total` are done already."""
        self._status = ""
        self._bar.reset(self._task_id, description=what, completed=done, total=total, detail="")

    def revise(self, what: str, done: int, total: int, status: str) -> None:
        """Go on counting a job whose `total` is only an estimate, and show its `status` from now on."""
        self._status = status
        self._bar.update(self._task_id, description=what, completed=done, total=total, detail=status)

    def advance(self, count: int, success: Rate | None = None, errors: int = 0, is_fair: bool = True) -> None:
        """Count `count` more as done, and show the success rate and the number of errors so far.

        Unless the trials so far are a fair sample of the run's, the rate gets no interval.
        """
        details = [self._status] if self._status else []
        if success is not None and success.ci95 is not None:
            low, high = success.ci95
            extent = f"[{low:.0%}, {high:.0%}]" if is_fair else "on the tasks so far"
            details.append(f"success {success.rate:.0%} {extent}")
        if errors:
            details.append(f"{errors} errors")
        self._bar.update(self._task_id, advance=count, detail=", ".join(details))

        now = self._bar.get_time()
        if self._bar.disable and now - self._last_line_time > _SECONDS_BETWEEN_LINES:
            self._last_line_time = now
            self._print_line(details)

    def _print_line(self, details: list[str]) -> None:
        task = self._bar.tasks[0]
        parts = [f"{task.description} {task.completed}/{task.total}", *details]
        if task.time_remaining is not None:
            parts.append(f"{task.time_remaining:.0f} s left")
        self._console.out(", ".join(parts), highlight=False)


class TrialCounter:
    """Counts on a progress bar the trials that have ended, beginning with those that the stores hold.

    Args:
        bar: The progress bar.
        stores: One for each run. Several runs have no success rate in common, so none is shown for them.
        total: How many trials the runs list.
        is_fair: Whether the trials that end first are a fair sample.
    """

    def __init__(self, bar: ProgressBar, stores: Sequence[RunStore], total: int, is_fair: bool) -> None:
        self._bar = bar
        self._is_fair = is_fair
        self._shows_rate = len(stores) == 1
        self._successes = Tally()
        self._num_errors = 0

        num_done = 0
        for store in stores:
            left_out_ids = store.left_out_ids()
            for outcome in store.outcomes():
                self._count(outcome, outcome.id in left_out_ids)
                num_done += 1
        bar.begin("Trials", num_done, total)

    def add(self, entries: Sequence[Entry]) -> None:
        """Count these trials as done."""
        for entry in entries:
            self._count(entry.outcome, entry.left_out)
        rate = self._successes.rate() if self._shows_rate else None
        self._bar.advance(len(entries), rate, self._num_errors, self._is_fair)

    def _count(self, outcome: Outcome, is_left_out: bool) -> None:
        if outcome.success is not None:
            self._successes.add(outcome.episode_index, bool(outcome.success))
        elif not is_left_out:
            self._num_errors += 1
