"""Results that are counted, such as 14 successes in 20 trials, and not listed trial by trial."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from robotrial.comparison import columns
from robotrial.comparison.records import MAX_TRIALS
from robotrial.comparison.rows import bad_value, cell_text, is_yes_or_no, whole
from robotrial.helpers.errors import InputError

_FRACTION = re.compile(r"([0-9]{1,12}) *(?:/|of|out of) *([0-9]{1,12})(?: *\([0-9.,]+ *%\))?", re.IGNORECASE)
_RATE = re.compile(r"([0-9]{0,3})(?:[.,]([0-9]{1,20}))? *(%?)")


class Count(NamedTuple):
    """Some successes in some trials."""

    successes: int
    trials: int

    def checked(self) -> "Count":
        """The count itself. Raises `InputError` if it is impossible, or too large."""
        if self.successes > self.trials:
            raise InputError(f"{self.successes} successes are more than {self.trials} trials. Write it as in 14/20.")
        if self.trials > MAX_TRIALS:
            raise InputError(f"{self.trials:,} trials are over the limit of {MAX_TRIALS:,}. Check the number.")
        return self


def parse_fraction(value: Any) -> Count | None:
    """The count in a text such as `14/20`, `14 of 20` or `14/20 (70%)`. `None` for any other value."""
    match = _FRACTION.fullmatch(" ".join(str(value).split()))
    if match is None:
        return None
    return Count(int(match[1]), int(match[2]))


class CountColumns(NamedTuple):
    """The keys of the columns that give a table's counts."""

    successes: str
    """Its cells are numbers, fractions or rates."""
    trials: str | None = None
    failures: str | None = None
    is_rate: bool = False
    in_percent: bool = False

    @classmethod
    def of(cls, keys: Sequence[str], records: Sequence[Mapping[str, Any]]) -> "CountColumns | None":
        """The columns of counts, or `None` if each record is one trial.

        Raises:
            InputError: If the table could be either.
        """
        sizes = columns.find(keys, (*columns.TRIALS, *columns.MAYBE_TRIALS))
        failures = columns.find(keys, columns.FAILURES)
        names = [*columns.SUCCESS, *columns.SUCCESSES, *columns.RATE, *columns.OUTCOME]
        if sizes or failures:
            names = [*columns.SUCCESSES, *names]
        key = next(iter(columns.find(keys, names)), None)
        if key is None:
            return None
        cells = [text for text in (cell_text(record.get(key)) for record in records) if text is not None]
        if any(map(parse_fraction, cells)):
            return cls(key)

        names_percent = "%" in key or key.startswith("pc_")
        is_rate = names_percent or columns.plain(key) in columns.RATE or any("%" in cell for cell in cells)
        if is_rate or columns.plain(key) in columns.SUCCESSES:
            sizes += columns.find(keys, ["attempts"])
        elif not (sizes or failures) or _lists_trials(keys, records, key, cells, sizes):
            return None

        in_percent = is_rate and (names_percent or any(map(_is_above_one, cells)))
        return cls(key, next(iter(sizes), None), next(iter(failures), None), is_rate, in_percent)

    def read(self, record: Mapping[str, Any]) -> Count | None:
        """The count in one record, or `None` if its cells are blank. Raises `InputError` if it is unclear."""
        text = cell_text(record.get(self.successes))
        trials = whole(record, self.trials) if self.trials else None
        failures = whole(record, self.failures) if self.failures else None
        if text is None and trials is None and failures is None:
            return None
        if text is None:
            raise InputError(f"{self.successes} is blank. Write the number, or 0.")

        fraction = parse_fraction(text)
        if fraction is not None:
            return fraction.checked()
        if self.is_rate and trials is not None:
            return self._count_of_rate(text, trials).checked()
        if self.is_rate or (trials is None and failures is None):
            raise bad_value(self.successes, text, "a count as in 14/20, or a column named trials beside it")

        successes = whole(record, self.successes) or 0
        if trials is None:
            trials = successes + (failures or 0)
        if failures is not None and successes + failures != trials:
            raise InputError(f"{successes} successes and {failures} failures are not {trials} trials. Mend one.")
        return Count(successes, trials).checked()

    def _count_of_rate(self, text: str, trials: int) -> Count:
        """The count that gives a rate, as far as the rate's digits go."""
        match = _RATE.fullmatch(text)
        if match is None or not (match[1] or match[2]):
            raise bad_value(self.successes, text, "a rate, as in 0.7 or 70%")
        decimals = match[2] or ""
        scale = 100 if self.in_percent or match[3] else 1
        rate = float(f"{match[1] or 0}.{decimals or 0}") / scale
        # A spreadsheet writes 0.70 as 0.7, so a rate is taken to hold to a point at least.
        precision = min(0.005, 0.5 / 10 ** len(decimals) / scale)

        successes = round(rate * trials)
        if abs(successes - rate * trials) > (precision + 1e-9) * trials:
            raise InputError(f"no count in {trials} trials gives {text}. Write the number of successes.")
        return Count(successes, trials)


def _is_above_one(text: str) -> bool:
    match = _RATE.fullmatch(text)
    return match is not None and not match[3] and float(f"{match[1] or 0}.{match[2] or 0}") > 1


def _lists_trials(
    keys: Sequence[str], records: Sequence[Mapping[str, Any]], key: str, cells: Sequence[str], sizes: Sequence[str]
) -> bool:
    """Whether the `cells` of a column such as `success` are outcomes, though a column beside it may count trials."""
    numbers = [cell_text(record.get(size)) for size in sizes[:1] for record in records[:3]]
    is_numbered = numbers in (["0", "1", "2"], ["1", "2", "3"]) or columns.find(keys, (*columns.EPISODE, "trial"))
    if is_numbered:
        return True
    if not all(map(is_yes_or_no, cells)):
        return False
    if not sizes or not all(cell.isdigit() for cell in cells):
        return True
    if columns.plain(sizes[0]) in columns.TRIALS:
        return False
    raise InputError(
        f"{key} and {sizes[0]} may be counts, or the outcome and number of one trial. "
        "Name them successes and trials, or success and trial."
    )
