"""Listing the benchmarks that `--task` knows by name."""

from collections.abc import Sequence
from typing import Any

from robotrial.helpers.errors import unknown
from robotrial.helpers.formats import strict
from robotrial.runner.benchmarks.file import BenchmarkFile, Variant, read_benchmark
from robotrial.runner.benchmarks.names import benchmark_names, find_file, missing_modules


def list_benchmarks(names: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe benchmarks as JSON values, as `robotrial tasks --json` does. No simulator is imported.

    Args:
        names: The names or files of the benchmarks. Unset: all that have a name here.

    Raises:
        InputError: If a name is unknown, or a file is wrong.
    """
    described = []
    for name in names or benchmark_names():
        path = find_file(name)
        if path is not None:
            described.append(_describe(name, read_benchmark(path)))
        elif names:
            raise unknown("benchmark", name, benchmark_names())
    return described


def _describe(task: str, file: BenchmarkFile) -> dict[str, Any]:
    return {
        "task": task,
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
