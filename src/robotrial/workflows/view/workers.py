"""Ordinary workers that stay warm between requests, and the queue in which the latest request goes first."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import RobotrialError
from robotrial.helpers.hashing import digest
from robotrial.runner.config import RunConfig
from robotrial.runner.local_pool import LocalPool
from robotrial.runner.messages import Died, Draw, DrawOn, Observe, Report
from robotrial.runner.parts import CHOICE_OF_EPISODES
from robotrial.runner.watchdog import Watchdog
from robotrial.workflows.view.errors import NotYetError, RequestError

_POLL_S = 0.1
_SAME_FOR_A_WORKER = (
    *("vary", "label", "output_dir", "baseline", "stop_when_decided", "fail_on_regression"),
    *("policy", "policy_args", "serve", "high_level", "ll_oracle"),
    *CHOICE_OF_EPISODES,
)
"""Runs that differ only in these options share a worker, as those of a sweep, a diagnosis or a stress test do."""


@dataclass(eq=False)
class Ticket:
    """An order, and what has become of it. All requests for the same thing share one."""

    key: str
    config: RunConfig
    """The options of the run that the order is about."""
    order: Draw | Observe
    conclude: Callable[[Report], Any]
    """Turns the worker's last report into the result, before any request sees it."""
    result: Future[Any] = field(default_factory=Future)
    fragments: list[bytes] = field(default_factory=list)
    """What a streamed video has so far."""
    num_requests: int = 0
    """How many requests wait for it."""


class Workers:
    """Has orders carried out by workers that start when they are first needed, each driven by a thread of its own.

    Args:
        size: How many workers there are.
        log_folder: It gets their logs.
    """

    def __init__(self, size: int, log_folder: Path) -> None:
        self.size = size
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._tickets: dict[str, Ticket] = {}
        """Those that wait or are being worked on."""
        self._waiting: list[Ticket] = []  # The next one is the last.
        self._num_idle = 0

        workers = [_Worker(log_folder / str(number), self._closed) for number in range(size)]
        self._threads = [threading.Thread(target=self._drive, args=[worker], daemon=True) for worker in workers]
        for thread in self._threads:
            thread.start()

    def submit(self, ticket: Ticket) -> Ticket:
        """Put a ticket first in the queue. Returns an earlier one in its place, if that has the same key."""
        with self._changed:
            if self._closed.is_set():
                raise _stopping()
            earlier = self._tickets.get(ticket.key)
            if earlier is not None and earlier not in self._waiting:
                return earlier
            if earlier is not None:
                self._waiting.remove(earlier)
                ticket = earlier

            self._tickets[ticket.key] = ticket
            self._waiting.append(ticket)
            self._changed.notify()
            return ticket

    @contextmanager
    def awaited(self, ticket: Ticket) -> Iterator[Ticket]:
        """Submit a ticket for a request, which waits in this block. An order that nobody waits for is not begun."""
        with self._changed:
            ticket = self.submit(ticket)
            ticket.num_requests += 1
        try:
            yield ticket
        finally:
            with self._changed:
                ticket.num_requests -= 1
                if not ticket.num_requests and ticket in self._waiting:
                    self._withdraw(ticket, _given_up())

    def close(self) -> None:
        """Fail all orders, and end the workers."""
        with self._changed:
            self._closed.set()
            for ticket in list(self._waiting):
                self._withdraw(ticket, _stopping())
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _withdraw(self, ticket: Ticket, error: RequestError) -> None:
        self._waiting.remove(ticket)
        del self._tickets[ticket.key]
        ticket.result.set_exception(error)

    def _drive(self, worker: "_Worker") -> None:
        """Give one worker one order after the other, until the end."""
        try:
            ticket = self._next_ticket()
            while ticket is not None:
                ticket = self._carry_out(ticket, worker) or self._next_ticket()
        finally:
            worker.stop()

    def _next_ticket(self) -> Ticket | None:
        with self._changed:
            self._num_idle += 1
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            self._num_idle -= 1
            return self._waiting.pop() if self._waiting else None

    def _carry_out(self, ticket: Ticket, worker: "_Worker") -> Ticket | None:
        """Give a ticket its result or its error. Returns the ticket for which it was given up, if it was."""
        try:
            worker.prepare(ticket.config)
            report = worker.ask(ticket.order)
            ticket.fragments.append(report.fragment)
            while report.is_unfinished:
                successor = self._successor_of(ticket)
                if successor is not None:
                    return successor
                report = worker.ask(DrawOn())
                ticket.fragments.append(report.fragment)
            ticket.result.set_result(ticket.conclude(report))
        except Exception as error:
            ticket.result.set_exception(error)

        with self._changed:
            del self._tickets[ticket.key]
        return None

    def _successor_of(self, ticket: Ticket) -> Ticket | None:
        """Give up a video that nobody waits for any more, if another order has no worker. Returns that order."""
        with self._changed:
            if ticket.num_requests or len(self._waiting) <= self._num_idle:
                return None
            del self._tickets[ticket.key]
            ticket.result.set_exception(_given_up())
            return self._waiting.pop()


class _Worker:
    """One worker's process. It is started again after its death, and for a run with another task."""

    _pool: LocalPool
    _watchdog: Watchdog

    def __init__(self, log_folder: Path, closed: threading.Event) -> None:
        self._log_folder = log_folder
        self._closed = closed
        self._running = ExitStack()
        self._kind: str | None = None

    def prepare(self, config: RunConfig) -> None:
        """Have a process that is ready for the orders of a run with these options."""
        kind = digest(config.to_json() | dict.fromkeys(_SAME_FOR_A_WORKER))
        if kind == self._kind and not list(self._pool.receive(timeout_s=0)):  # An idle worker only reports its death.
            return

        self.stop()
        self._pool = self._running.enter_context(LocalPool(config, size=1, num_envs=1, folder=self._log_folder))
        self._watchdog = Watchdog(self._pool, config)
        self._pool.fill()
        self._next_report()
        self._kind = kind

    def ask(self, order: Draw | DrawOn | Observe) -> Report:
        """Send an order, and wait for its report. Raises `RobotrialError` if the worker fails."""
        self._pool.send(0, order)
        report = self._next_report()
        if report.failure is not None:
            raise RequestError(f"The trial could not be drawn. {report.failure}")
        return report

    def stop(self) -> None:
        """End the process, if there is one."""
        self._kind = None
        self._running.close()

    def _next_report(self) -> Report:
        while not self._closed.is_set():
            for _, message in self._watchdog.receive(_POLL_S):
                if isinstance(message, Report):
                    return message
                if isinstance(message, Died | RobotrialError):
                    self._kind = None
                    reason = message.reason if isinstance(message, Died) else message
                    raise RequestError(f"The trial could not be drawn. {reason}")
        raise _stopping()


def _stopping() -> NotYetError:
    return NotYetError("The viewer is stopping.")


def _given_up() -> NotYetError:
    return NotYetError("Nothing waited for this any more. Ask again.")
