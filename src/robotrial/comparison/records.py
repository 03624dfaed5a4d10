"""The records of a CSV, JSONL or JSON file of results, each with its place in the file."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text

LIMIT_MB = 1000
SUCCESS = ("success", "success_at_end")
_TITLE_LINES = 20

Records = Iterator[tuple[str, dict[str, Any]]]


def read_records(path: Path) -> Records:
    readers = {".csv": _table, ".tsv": _table, ".jsonl": _lines, ".json": _list}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} is not a file of results. Name a run's folder, or a .csv, .jsonl or .json file.")
    return readers[path.suffix.lower()](path, read_text(path, LIMIT_MB))


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _record(pairs, place, rename=False))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place} is not valid JSON ({error}). Mend it, or copy the file again.") from error


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())).lower()


def _record(pairs: Iterable[tuple[str, Any]], place: str, rename: bool = True) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        key = _key(name) if rename else name
        if key and key in record and record[key] != value:
            raise InputError(f"{place} gives {key} twice, with different values. Remove one.")
        record[key] = value
    return record


def _object(value: Any, place: str) -> tuple[str, dict[str, Any]]:
    if not isinstance(value, dict):
        raise InputError(f'{place} is not a record. Write one for each trial, as in {{"success": true}}.')
    return place, _record(value.items(), place)


def _list(path: Path, text: str) -> Records:
    values = parse_json(text, str(path))
    if not isinstance(values, list):
        raise InputError(f"{path} is not a list of trials. Name eval_episodes.json, or the folder that holds it.")
    for number, value in enumerate(values, 1):
        yield _object(value, f"{path}, record {number}")


def _lines(path: Path, text: str) -> Records:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield _object(parse_json(line, place), place)


def _table(path: Path, text: str) -> Records:
    lines = io.StringIO(text).readlines()
    try:
        start, delimiter = _find_header(path, lines)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header = next(reader)
        for cells in reader:
            place = f"{path}, line {start + reader.line_num}"
            if "".join(cells[len(header) :]).strip():
                raise InputError(f"{place} has more cells than the header. Put quotes around text with {delimiter!r}.")
            if "".join(cells).strip() and cells != header:
                yield place, _record(zip(header, cells + [""] * len(header), strict=False), place)
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from error


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            if any(
                _key(cell) in SUCCESS for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            ):
                return number, delimiter
    raise InputError(f"{path} has no column named success. Give it a header, as in: episode_index,success")
