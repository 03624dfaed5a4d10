"""Listing the benchmarks that `--task` knows by name."""

import logging
from collections.abc import Sequence
from typing import Any

from robotrial.helpers.errors import InputError, unknown
from robotrial.helpers.formats import strict
from robotrial.runner.benchmarks.file import Variant, read_benchmark
from robotrial.runner.benchmarks.names import find_file, missing_modules
from robotrial.worlds.registry import benchmark_names

logger = logging.getLogger(__name__)


def list_benchmarks(names: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe benchmarks as JSON values, as `robotrial tasks --json` does. No simulator is imported.

    Args:
        names: The names or files of the benchmarks. Unset: all that have a name here.

    Raises:
        InputError: If one of the `names` is unknown, or its file is wrong.
    """
    if names:
        return [_describe(name) for name in names]

    described = []
    for name in benchmark_names():
        try:
            described.append(_describe(name))
        except InputError as error:  # One package's broken file must not hide the others.
            logger.warning("The benchmark %s is left out. %s", name, error)
    return described


def _describe(name: str) -> dict[str, Any]:
    path = find_file(name)
    if path is None:
        raise unknown("benchmark", name, benchmark_names())
    file = read_benchmark(path)
    return {
        "task": name,
        "about": file.about,
        "file": str(file.path),
        "installed": not missing_modules(file),
        "install": file.install,
        "variants": [_describe_variant(variant) for variant in file.variants],
    }


def _describe_variant(variant: Variant) -> dict[str, Any]:
    tasks = {entry.name: {"suite": entry.suite, **entry.settings} for entry in variant.entries}
    return {
        "name": variant.name,
        "version": variant.version,
        "about": variant.about,
        "average": variant.average,
        "tasks": strict(tasks),
        "sources": variant.sources,
    }
