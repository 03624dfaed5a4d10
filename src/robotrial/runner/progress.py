"""The progress bar."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from robotrial.results.statistics import Rate

_SECONDS_BETWEEN_LINES = 30


class ProgressBar:
    """Where the console is no terminal, as in a log file, it prints a line now and then."""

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
            speed_estimate_period=3600,  # Trials end in waves.
            disable=console.quiet or not console.is_terminal,
        )
        self._task = self._bar.add_task("Starting", total=None, detail="")
        self._last_line = self._bar.get_time()

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, what: str, done: int, total: int) -> None:
        self._bar.reset(self._task, description=what, completed=done, total=total, detail="")

    def advance(self, count: int, success: Rate | None = None, errors: int = 0) -> None:
        parts = [f"{errors} errors"] if errors else []
        if success is not None and success.ci95 is not None:
            parts.insert(0, f"success {success.rate:.0%} [{success.ci95[0]:.0%}, {success.ci95[1]:.0%}]")
        self._bar.update(self._task, advance=count, detail=", ".join(parts))
        task, now = self._bar.tasks[0], self._bar.get_time()
        if self._bar.disable and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            parts += [] if task.time_remaining is None else [f"{task.time_remaining:.0f} s left"]
            line = ", ".join([f"{task.description} {task.completed}/{task.total}", *parts])
            self._console.out(line, highlight=False)
