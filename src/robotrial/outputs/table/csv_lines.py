"""A table of results as CSV, with one line for each cell. Every line carries its own protocol."""

import csv
import io
from dataclasses import asdict, fields
from typing import Any

from robotrial.comparison.table.model import Agreement, Column, Table
from robotrial.helpers.formats import csv_cells
from robotrial.results.statistics import Rate

_KEYS = (
    *("policy", "kind", "suite", "task", "success_rate", "ci95_low", "ci95_high", "n", "n_success"),
    *("n_errors", "n_unfinished", "n_in_doubt", "n_tasks", "n_scored_tasks", "bold", "undecided"),
)
_REAL_KEYS = (
    *("real_success_rate", "real_ci95_low", "real_ci95_high", "real_n", "real_n_success"),
    *(field.name for field in fields(Agreement)),
)
_TEXT_KEYS = ("protocol", "notes")


def as_csv(table: Table) -> str:
    """A header, and a line for each policy and column. What is unknown or was not run is blank."""
    keys = [*_KEYS, *_TEXT_KEYS]
    if table.real:
        keys = [*_KEYS, *_REAL_KEYS, *_TEXT_KEYS]

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(keys)
    for policy in table.policies:
        for column in table.columns:
            values = _cell_values(table, policy, column) | _real_values(table, policy, column)
            writer.writerow(csv_cells(values.get(key) for key in keys))
    return text.getvalue()


def _cell_values(table: Table, policy: str, column: Column) -> dict[str, Any]:
    values = {
        "policy": policy,
        "kind": column.kind,
        "suite": column.suite,
        "task": column.name if column.kind == "task" else None,
        "notes": " ".join(table.notes),
    }
    cell = table.cells.get((policy, column))
    if cell is None:
        return values | {"n": 0}
    return values | asdict(cell) | _rate_values(cell.success) | {"undecided": cell.withheld}


def _real_values(table: Table, policy: str, column: Column) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if column in table.agreement:
        values |= asdict(table.agreement[column])

    real = table.real.get((policy, column))
    if real is None:
        return values
    if real.counted is not None:
        values |= {f"real_{key}": value for key, value in _rate_values(real.counted).items()}
    return values | {"real_success_rate": real.rate}


def _rate_values(success: Rate) -> dict[str, Any]:
    low, high = success.ci95 or (None, None)
    return {
        "success_rate": success.rate,
        "ci95_low": low,
        "ci95_high": high,
        "n": success.n,
        "n_success": success.count,
    }
