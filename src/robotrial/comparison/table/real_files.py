"""Reading a real robot's results: trials or counts as in a comparison, or published rates without their trials."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from robotrial.comparison import columns
from robotrial.comparison.counts import parse_fraction
from robotrial.comparison.loading import load_runs
from robotrial.comparison.model import Row, Run
from robotrial.comparison.records import TABLE_SUFFIXES, read_headings, read_records
from robotrial.comparison.rows import bad_value, cell_text
from robotrial.helpers.errors import InputError
from robotrial.results.averaging import Stratum

_RATE = re.compile(
    r"(?P<number>(?:[0-9]{1,3}(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20})(?:[eE][+-]?[0-9]{1,2})?)\s*(?P<percent>%?)"
)
_NO_OUTCOME = re.compile(r"%|[.,]0*[1-9]")
"""Finds what shows a cell to be a rate, and not one trial's 0 or 1."""
_OF_COUNTS = (*columns.SUCCESSES, *columns.TRIALS, *columns.MAYBE_TRIALS)
"""The columns that only a table of counts has."""
_DASHES = ("\N{EN DASH}", "\N{EM DASH}")

_Line = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class RealResult:
    """One policy's result in one task or suite, under the names that its file gives them."""

    policy: str
    place: Stratum
    rate: float
    outcomes: tuple[tuple[int, bool], ...] = ()
    """The scene and the success of each scored trial. It is empty for a rate without its trials."""
    n_errors: int = 0

    @property
    def title(self) -> str:
        """The name of the task or suite. It is empty if the file names neither."""
        return self.place.task or self.place.suite or ""


class _WrittenRate(NamedTuple):
    """A cell with a rate, whose unit may depend on the other cells."""

    line: str
    policy: str
    place: Stratum
    number: float
    is_marked_percent: bool


def read_real_results(path: Path) -> list[RealResult]:
    """The results in a file or folder. Raises `InputError` if they cannot be read without a guess."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        lines = list(read_records(path))
        if _has_only_rates(lines):
            return _with_unit(path, list(_written_rates(path, lines)))
    return [result for run in load_runs(path) for result in _results_of(run)]


def _results_of(run: Run) -> Iterator[RealResult]:
    rows_by_place: dict[Stratum, list[Row]] = defaultdict(list)
    for row in run.rows:
        rows_by_place[Stratum.of(row.groups)].append(row)

    for place, rows in rows_by_place.items():
        outcomes = tuple((row.episode_index, row.success) for row in rows if row.success is not None)
        if not outcomes:
            raise InputError(f"No real trial of {run.name} in {place.task or run.folder} has a score. Leave them out.")
        rate = fmean(success for _, success in outcomes)
        yield RealResult(run.name, place, rate, outcomes, n_errors=len(rows) - len(outcomes))


def _has_only_rates(lines: Sequence[_Line]) -> bool:
    if not lines:
        return False
    _, first_record = lines[0]
    has_fractions = any(parse_fraction(value) for _, record in lines for value in record.values())
    if has_fractions or columns.find(first_record, _OF_COUNTS):
        return False
    if not columns.find(first_record, columns.OUTCOME):
        return True
    success_keys = columns.find(first_record, columns.SUCCESS)
    return any(_NO_OUTCOME.search(record[key]) for key in success_keys for _, record in lines)


def _written_rates(path: Path, lines: Sequence[_Line]) -> Iterator[_WrittenRate]:
    """The rates of a table with a line for each, or of a grid with policies on one side and tasks on the other."""
    headings = read_headings(path)
    policy_key, suite_key, task_key = (
        next(iter(columns.find(headings, names)), None) for names in (columns.POLICY, columns.SUITE, columns.TASK)
    )
    rate_keys = columns.find(headings, (*columns.RATE, *columns.SUCCESS))[:1]
    is_grid = not rate_keys
    if is_grid:
        other_keys = [key for key in headings if key and key not in (policy_key, suite_key, task_key)]
        rate_keys = [key for key in other_keys if any(_RATE.match(record[key].strip()) for _, record in lines)]
    if not rate_keys or (policy_key is None and not is_grid):
        raise InputError(f"{path} has no rates by policy. Give it the header policy,task,success_rate.")
    if policy_key and task_key and len(rate_keys) > 1:
        raise InputError(f"{path} has numbers under {rate_keys[0]} and {rate_keys[1]}. Name one success_rate.")

    for line, record in lines:
        for key in rate_keys:
            heading = re.sub(r"[([]?%[])]?", "", headings[key]).strip()
            policy = _name(record, policy_key) if policy_key else heading
            task = _name(record, task_key)
            if is_grid and policy_key and not task_key:
                task = heading

            text = cell_text(record[key])
            if text is None or text in _DASHES:
                continue
            if not policy:
                raise InputError(f"{line}: {policy_key} is blank. Give it on every line.")
            match = _RATE.fullmatch(text)
            if match is None:
                raise InputError(f"{line}: {bad_value(key, text, 'a rate, as in 0.7 or 70%')}")
            number = float(match["number"].replace(",", "."))
            is_marked_percent = bool(match["percent"]) or "%" in key or key.startswith("pc_")
            yield _WrittenRate(line, policy, Stratum(_name(record, suite_key), task), number, is_marked_percent)


def _name(record: dict[str, Any], key: str | None) -> str | None:
    if key is None:
        return None
    return " ".join(record[key].split()) or None


def _with_unit(path: Path, rates: Sequence[_WrittenRate]) -> list[RealResult]:
    """Numbers without a % are in percent if one of them is above 1."""
    if not rates:
        raise InputError(f"{path} holds no rates. Check that it is the right file.")
    unmarked = [rate for rate in rates if not rate.is_marked_percent]
    large = next((rate for rate in unmarked if rate.number > 1), None)
    small = next((rate for rate in unmarked if 0 < rate.number < 1), None)
    if large is not None and small is not None:
        raise InputError(
            f"{small.line}: {small.number:g} may be a share or in percent, as the file also has {large.number:g}. "
            "Write % after each number that is in percent, or in its heading."
        )

    results = []
    for rate in rates:
        scale = 100 if rate.is_marked_percent or large is not None else 1
        if rate.number > scale:
            raise InputError(f"{rate.line}: {rate.number:g} is more than 100%. Write a rate, as in 0.7 or 70%.")
        results.append(RealResult(rate.policy, rate.place, rate.number / scale))
    return results
