"""A file of paraphrases: reading it in the formats that users have, and finding the paraphrases of a prompt."""

import csv
import io
import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from robotrial.helpers.errors import InputError
from robotrial.helpers.files import read_text
from robotrial.helpers.hashing import digest

ANY_PROMPT = "{prompt}"
"""The key of the paraphrases that name no prompt. In a paraphrase, it stands for the whole prompt."""

_LIMIT_MB = 10
_MAX_PLACEHOLDERS = 8
_TITLE_ROWS = 10
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LINE_SEPARATOR = re.compile(r"\t|=>|->|\|")
_CLAUSE_SEPARATOR = ", then "
_PROMPT_COLUMNS = ("prompt", "original", "original_prompt", "original_instruction", "instruction", "language", "task")
_PARAPHRASE_COLUMN = re.compile(r"paraphras|rephras|rewrit|variant|alternative|replacement|new")
_EXAMPLE = "put the {a} block on the {b} block => stack {a} on {b}"

_Entry = tuple[str, Sequence[Any]]
"""A prompt, which may have placeholders, and paraphrases of it."""


@dataclass(frozen=True, eq=False)
class Paraphrases:
    """What a file of paraphrases holds. It is a level, so it travels to the workers with each job."""

    file_name: str
    by_prompt: Mapping[str, tuple[str, ...]]
    """By the prompt in its plain spelling."""
    by_pattern: Mapping[str, tuple[str, ...]]
    """The same for the prompts with placeholders, in the file's order."""
    for_any: tuple[str, ...]
    sha256: str
    """It covers the prompts and their paraphrases, and not how the file is saved."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Paraphrases) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def choices(self, prompt: str) -> list[list[str]]:
        """The paraphrases of each part of a prompt, or an empty list if a part has none.

        The whole prompt is one part if the file names it. Otherwise each clause between ", then" is one.
        """
        whole = self._named(prompt)
        if whole:
            return [whole]
        by_clause = [self._named(clause) for clause in prompt.split(_CLAUSE_SEPARATOR)]
        if all(by_clause):
            return by_clause
        general = _differing(prompt, self.for_any, {})
        return [general] if general else []

    def _named(self, prompt: str) -> list[str]:
        """The paraphrases under this very prompt, or else under the first pattern that fits it."""
        plain = _plain(prompt)
        if plain.lower() in self.by_prompt:
            return _differing(prompt, self.by_prompt[plain.lower()], {})
        for pattern, paraphrases in self.by_pattern.items():
            match = _expression(pattern).fullmatch(plain)
            if match:
                words = dict(zip(dict.fromkeys(_PLACEHOLDER.findall(pattern)), match.groups(), strict=True))
                return _differing(prompt, paraphrases, words)
        return []


def join_clauses(clauses: Sequence[str]) -> str:
    """One prompt from the paraphrases of its parts."""
    earlier = [clause.rstrip(".") for clause in clauses[:-1]]
    return _CLAUSE_SEPARATOR.join([*earlier, clauses[-1]])


def read_paraphrases(path: Path) -> Paraphrases:
    """Read a JSON, JSON Lines, TOML, CSV, TSV or text file. Raises `InputError` if it holds no paraphrases."""
    text = unicodedata.normalize("NFC", read_text(path, _LIMIT_MB)).replace("\N{NO-BREAK SPACE}", " ")
    table: dict[str, dict[str, None]] = {}
    try:
        for prompt, paraphrases in _entries(text, path.suffix.lower()):
            key = _key_of(prompt)
            table.setdefault(key, {}).update(dict.fromkeys(_checked(key, paraphrases)))
    except (ValueError, RecursionError, csv.Error) as error:
        raise InputError(
            f"{path} is no file of paraphrases: {error}. A text file has lines as in {_EXAMPLE}"
        ) from error

    entries = {key: tuple(paraphrases) for key, paraphrases in table.items() if paraphrases}
    if not entries:
        raise InputError(f"{path} has no paraphrases. A text file has lines as in {_EXAMPLE}")
    for_any = entries.pop(ANY_PROMPT, ())
    by_pattern = {key: paraphrases for key, paraphrases in entries.items() if _PLACEHOLDER.search(key)}
    by_prompt = {key: paraphrases for key, paraphrases in entries.items() if key not in by_pattern}
    sha256 = digest([sorted(by_prompt.items()), list(by_pattern.items()), for_any])
    return Paraphrases(path.name, by_prompt, by_pattern, for_any, sha256)


# Matching prompts.


def _plain(prompt: str) -> str:
    """A prompt without what does not count in a match. The names of LIBERO's tasks have underscores for spaces."""
    return " ".join(prompt.replace("_", " ").split()).rstrip(".! ")


@lru_cache(maxsize=4096)
def _expression(pattern: str) -> re.Pattern[str]:
    """A pattern's regular expression. A placeholder takes words without a comma, and the same ones each time."""
    numbers: dict[str, int] = {}
    expression = ""
    for index, part in enumerate(_PLACEHOLDER.split(pattern)):
        if index % 2 == 0:
            expression += re.escape(part.replace("_", " "))
        elif part in numbers:
            expression += f"(?:\\{numbers[part]})"
        else:
            numbers[part] = len(numbers) + 1
            expression += "([^,]+?)"
    return re.compile(expression, re.IGNORECASE)


def _differing(prompt: str, paraphrases: Sequence[str], words: Mapping[str, str]) -> list[str]:
    """The paraphrases with these words for their placeholders, apart from any that is the prompt itself."""
    words = {"prompt": prompt, **words}
    filled = [_PLACEHOLDER.sub(lambda match: words[match[1].lower()], text) for text in paraphrases]
    return [text for text in filled if text != prompt]


def _key_of(prompt: Any) -> str:
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError(f"the prompt {str(prompt)[:50]!r} is no text")
    key = prompt.lower()
    names = _PLACEHOLDER.findall(key)
    if not names:
        return _plain(key)
    if len(names) > _MAX_PLACEHOLDERS or "}{" in key:
        raise ValueError(f"{prompt[:80]!r} has over {_MAX_PLACEHOLDERS} placeholders, or two that touch")
    return " ".join(key.split()).rstrip(".! ")


def _checked(key: str, paraphrases: Sequence[Any]) -> Iterator[str]:
    names = {"prompt", *_PLACEHOLDER.findall(key)}
    for paraphrase in paraphrases:
        if not isinstance(paraphrase, str):
            raise ValueError(f"the paraphrase {str(paraphrase)[:50]} is no text")
        for name in _PLACEHOLDER.findall(paraphrase):
            if name.lower() not in names:
                raise ValueError(f"{paraphrase[:80]!r} has the placeholder {{{name}}}, which its prompt lacks")
        if paraphrase.strip():
            yield paraphrase.strip()


# The formats.


def _entries(text: str, suffix: str) -> Iterator[_Entry]:
    lines = [line for line in text.split("\n") if line.strip()]
    if suffix == ".json":
        yield from _in_document(json.loads(text))
    elif suffix in (".jsonl", ".ndjson"):
        yield from _in_document([json.loads(line) for line in lines])
    elif suffix == ".toml":
        yield from _in_document(tomllib.loads(text))
    elif suffix in (".yaml", ".yml"):
        raise ValueError("YAML is not read, so save it as JSON")
    elif suffix in (".csv", ".tsv") and lines:
        delimiter = next((mark for mark in "\t;" if mark in lines[0]), "\t" if suffix == ".tsv" else ",")
        yield from _in_rows(list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)))
    else:
        yield from _in_rows([_LINE_SEPARATOR.split(line) for line in lines if not line.lstrip().startswith("#")])


def _in_document(document: Any) -> Iterator[_Entry]:
    """The entries of a table by prompt, of a list of records, or of a list of texts, at any depth."""
    if isinstance(document, str):
        yield ANY_PROMPT, [document]
    elif isinstance(document, list):
        for item in document:
            yield from _in_rows([item]) if isinstance(item, list) else _in_document(item)
    elif not isinstance(document, dict):
        raise ValueError(f"{document} is no text")
    elif _prompt_column(document):
        yield _in_record(document)
    else:
        for key, value in document.items():
            values = _as_list(value)
            is_section = _PARAPHRASE_COLUMN.fullmatch(key.lower().removesuffix("es"))
            if is_section or any(isinstance(inner, dict) for inner in values):
                yield from _in_document(value)
            else:
                yield key, values


def _in_rows(rows: Sequence[Sequence[Any]]) -> Iterator[_Entry]:
    """The entries of rows under a header, or of rows that each have a prompt and then its paraphrases."""
    rows = [row for row in rows if any(str(cell).strip() for cell in row)]
    header_row = next((number for number, row in enumerate(rows[:_TITLE_ROWS]) if _is_header(row)), 0)
    rows = rows[header_row:]
    header = rows[0] if rows else []
    if len(header) > 1 and _prompt_column(header):
        numbered = [f"{name} {number}" if header.count(name) > 1 else name for number, name in enumerate(header)]
        yield from (_in_record(dict(zip(numbered, row, strict=False))) for row in rows[1:])
        return

    is_title = len(header) == 1 and _column_name(header[0]).removesuffix("s") in (*_PROMPT_COLUMNS, "paraphrase")
    has_prompts = any(len(row) > 1 for row in rows)
    for row in rows[1:] if is_title else rows:
        if len(row) > 1:
            yield row[0], row[1:]
        elif has_prompts and ANY_PROMPT not in row[0]:
            raise ValueError(f"the line {row[0][:80]!r} lacks a prompt or a paraphrase, and others have both")
        else:
            yield ANY_PROMPT, row


def _is_header(row: Sequence[Any]) -> bool:
    """Whether a row names a column of prompts and one of paraphrases. A spreadsheet may have titles above it."""
    return bool(_prompt_column(row)) and any(_PARAPHRASE_COLUMN.match(_column_name(name)) for name in row)


def _in_record(record: Mapping[str, Any]) -> _Entry:
    prompt_column = _prompt_column(record)
    columns = [name for name in record if name != prompt_column and _PARAPHRASE_COLUMN.match(_column_name(name))]
    if prompt_column is None or not columns:
        raise ValueError(f"a row has only {', '.join(record)[:80]}, and needs both a prompt and a paraphrase")
    return record[prompt_column], [text for name in columns for text in _as_list(record[name])]


def _prompt_column(names: Sequence[str] | Mapping[str, Any]) -> str | None:
    """The name under which a record has its prompt, if one of these is."""
    by_spelling = {_column_name(name): name for name in names}
    return next((by_spelling[name] for name in _PROMPT_COLUMNS if name in by_spelling), None)


def _column_name(name: Any) -> str:
    return str(name).strip().lower().replace(" ", "_")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
