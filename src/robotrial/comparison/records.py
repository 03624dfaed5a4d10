"""Reading the trials' records from a CSV, JSONL or JSON file of results."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from robotrial.comparison import columns
from robotrial.comparison.columns import SUCCESS as SUCCESS
from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

LIMIT_MB = 1000
"""The size of the largest file that is read."""
MAX_TRIALS = 1_000_000
"""The most trials that a file may stand for without listing them."""
TABLE_SUFFIXES = (".csv", ".tsv")

_HEADER_SEARCH_LINES = 20
"""A table's header must be among its first lines. Those before it may hold a title."""
_DELIMITERS = ",;\t|"
_PLAIN_OUTCOME = re.compile(r"\W*([01]|true|false|yes|no)\b", re.IGNORECASE)

Records = Iterator[tuple[str, dict[str, Any]]]
"""Each record after its place in the file, as in `results.csv, line 3`, which error messages quote."""


def read_records(path: Path) -> Records:
    """The records of a file, with their keys in snake case.

    Raises:
        InputError: If the file has an unknown suffix, or does not hold records in its format.
    """
    readers = {".csv": _read_table, ".tsv": _read_table, ".jsonl": _read_json_lines, ".json": _read_json_list}
    reader = readers.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path} is not a file of results. Name a run's folder, or a .csv, .jsonl or .json file.")
    return reader(path, read_text(path, LIMIT_MB))


def read_headings(path: Path) -> dict[str, str]:
    """The headings of a table as they are written, by the keys that its records have for them."""
    lines = io.StringIO(read_text(path, LIMIT_MB)).readlines()
    header_line, delimiter = _find_header(path, lines)
    header = next(csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True))
    return {_snake_case(heading): heading for heading in header}


def parse_json(text: str, place: str) -> Any:
    """Parse JSON. Raises `InputError`, which names `place`, if it is invalid or gives one key two values."""
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _to_dict(pairs, place))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON ({error}). Mend it, or copy the file again.") from error


def _snake_case(name: str) -> str:
    """`episode_index` for `Episode Index`, `episodeIndex` and the like."""
    split_at_capitals = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())
    return re.sub(r"[\s_-]+", "_", split_at_capitals).lower()


def _to_dict(pairs: Iterable[tuple[str, Any]], place: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key and key in values and values[key] != value:
            raise InputError(f"{place} gives {key} twice, with different values. Remove one.")
        values[key] = value
    return values


def _to_record(pairs: Iterable[tuple[str, Any]], place: str) -> dict[str, Any]:
    renamed = [(_snake_case(name), value) for name, value in pairs]
    return _to_dict(renamed, place)


def _json_record(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'{place} is not a record. Write one for each trial, as in {{"success": true}}.')
    return _to_record(value.items(), place)


def _read_json_list(path: Path, text: str) -> Records:
    values = parse_json(text, str(path))
    if not isinstance(values, list):
        raise InputError(
            f"{path} is not a list of trials, nor a result of lerobot-eval or vla-eval. "
            "Name the folder of the results, or their eval_episodes.json."
        )
    for number, value in enumerate(values, 1):
        place = f"{path}, record {number}"
        yield place, _json_record(value, place)


def _read_json_lines(path: Path, text: str) -> Records:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield place, _json_record(parse_json(line, place), place)


def _read_table(path: Path, text: str) -> Records:
    """The rows of a table, without blank ones and repeats of the header."""
    lines = io.StringIO(text).readlines()
    try:
        header_line, delimiter = _find_header(path, lines)
        reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header = next(reader)
        repeated_header = header if _may_repeat(header, lines[header_line:]) else None
        for cells in reader:
            place = f"{path}, line {header_line + reader.line_num}"
            if not _are_blank(cells[len(header) :]):
                raise InputError(f"{place} has more cells than the header. Put quotes around text with {delimiter!r}.")
            if _are_blank(cells) or cells == repeated_header:
                continue
            padded = cells + [""] * len(header)
            yield place, _to_record(zip(header, padded, strict=False), place)
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from error


def _are_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The index of the line that names the most known columns, and its delimiter.

    Of several such lines it is the first with more than one cell, as a title may be a column's name.
    """
    scores = {}
    for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            keys = [_snake_case(cell) for cell in cells if cell.strip()]
            n_known = len(columns.find(keys, columns.KNOWN))
            if n_known:
                scores[index, delimiter] = (n_known, len(keys) > 1)
    if not scores:
        raise InputError(f"{path} has no column named success. Give it a header, as in: episode_index,success")
    return max(scores, key=scores.__getitem__)


def _may_repeat(header: list[str], lines: list[str]) -> bool:
    """Whether a line like the header is a repeat of it. In a lone column of words, `success` is an outcome."""
    if sum(1 for cell in header if cell.strip()) > 1:
        return True
    return any(_PLAIN_OUTCOME.match(line) for line in lines)
