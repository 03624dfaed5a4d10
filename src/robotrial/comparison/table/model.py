"""The data classes of a table of results."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from robotrial.results.statistics import Rate

By = Literal["suite", "task"]
"""What a table has one column for."""


class Column(NamedTuple):
    """One suite, one task, or the average of all."""

    kind: Literal["suite", "task", "average"]
    name: str
    suite: str | None = None
    """The suite that the column is, or belongs to."""


AVERAGE = Column("average", "Average")


@dataclass(frozen=True)
class Cell:
    """One policy's result in one column."""

    success: Rate
    """Its `rate` is `None` unless every task of the column has a scored trial."""
    n_tasks: int
    """The number of tasks in the column."""
    n_scored_tasks: int
    """The number of those in which the policy has a scored trial."""
    n_errors: int
    n_in_doubt: int
    n_unfinished: int
    is_unfinished_a_bound: bool
    """Whether some of the unfinished trials may belong to other columns, as a plain run does not list their tasks."""
    protocol: str
    """The protocol of the cell's trials, in words."""
    bold: bool = False
    """Whether the policy is the best of the column, or is not separated from the best."""
    withheld: bool = False
    """Whether it is bold only because trials without a trustworthy score could undo the separation."""


@dataclass(frozen=True)
class RealRate:
    """A policy's success rate on a real robot."""

    rate: float
    counted: Rate | None = None
    """The same rate with its counts and interval. `None` for a rate that was given without its trials."""


@dataclass(frozen=True)
class Agreement:
    """How well the simulated rates of one column rank the policies that also have real ones."""

    n_policies: int
    mmrv: float
    """The mean maximum rank violation, from 0 (the same order) to 1."""
    mmrv_by_chance: float
    """The mean MMRV if the simulated rates were dealt to the policies at random."""
    spearman: float | None
    """`None` if the simulated rates are all equal, or the real ones are."""
    spearman_p: float | None
    """The chance that rates dealt at random would reach this rank correlation."""
    pearson: float | None


@dataclass(frozen=True, repr=False)
class Table:
    """The result of `robotrial.table`: each policy's success in each suite or task."""

    policies: tuple[str, ...]
    columns: tuple[Column, ...]
    cells: dict[tuple[str, Column], Cell]
    """By policy and column. A policy that did not run a column has no cell there."""
    protocol: str
    """The protocol of all cells and the way of averaging, in words."""
    notes: tuple[str, ...]
    real: dict[tuple[str, Column], RealRate] = field(default_factory=dict)
    """The real results, by policy and column."""
    agreement: dict[Column, Agreement] = field(default_factory=dict)
    """For each column in which two or more policies have both a simulated and a real rate."""

    def __repr__(self) -> str:
        return f"<Table: {len(self.policies)} policies by {len(self.columns)} columns>"

    def column(self, name: str) -> Column:
        """The column with this name. Raises `KeyError` if there is none."""
        by_name = {column.name: column for column in self.columns}
        return by_name[name]

    def cell(self, policy: str, column: str) -> Cell:
        """A policy's cell in the column with this name. Raises `KeyError` if there is none."""
        return self.cells[policy, self.column(column)]
