"""The protocol of a table in words, and the check that no column mixes two."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from robotrial.comparison.checks import unlike_protocols
from robotrial.comparison.model import Run
from robotrial.comparison.settings import SUCCESS_RULE, success_rule
from robotrial.comparison.table.parts import Part, benchmark_of
from robotrial.comparison.table.policies import Policy
from robotrial.comparison.table.trials import Episodes
from robotrial.comparison.words import listed, some_of
from robotrial.core.protocol import limit_in_steps, shortcuts
from robotrial.results.averaging import Average, Stratum
from robotrial.results.benchmarks import versioned_name
from robotrial.results.variations import describe_variation

_MOST_VALUES = 6
_LONGEST_DIFFERENCE = 400
_UNKNOWN = "unknown"


def mixed_protocols(policies: Sequence[Policy], episodes: Episodes) -> list[str]:
    """A sentence for each way in which the known protocols of two policies differ in one task."""
    first_parts: dict[Stratum, tuple[str, Part]] = {}
    findings: dict[tuple[int, int], list[str]] = {}
    groups_by_sentence: dict[str, dict[str, None]] = defaultdict(dict)
    for policy in policies:
        for part in policy.parts:
            if part.rules is None:
                continue
            first_name, first = first_parts.setdefault(part.stratum, (policy.name, part))
            if _layout(first.run) == _layout(part.run):
                key = (id(first.run), id(part.run))
                if key not in findings:
                    runs = [replace(first.run, name=first_name), replace(part.run, name=policy.name)]
                    findings[key] = unlike_protocols(runs)
                continue
            runs = [_as_run(first_name, first, part, episodes), _as_run(policy.name, part, first, episodes)]
            if first.is_unplayed_a_bound or part.is_unplayed_a_bound:
                runs = _on_shared_episodes(*runs)
            for sentence in unlike_protocols(runs):
                groups_by_sentence[sentence][part.group] = None

    sentences = [sentence for found in findings.values() for sentence in found]
    for sentence, groups in groups_by_sentence.items():
        sentences.append(f"In {some_of(list(groups))}: {sentence}")
    return [textwrap.shorten(sentence, _LONGEST_DIFFERENCE, placeholder=" ...") for sentence in sentences]


def _layout(run: Run) -> tuple[str | None, list[str]]:
    """Runs that agree in this have protocols that can be compared as they are."""
    return benchmark_of(run).get("name"), list((run.protocol or {}).get("tasks", ()))


def _as_run(name: str, part: Part, other: Part, episodes: Episodes) -> Run:
    """A run of one task. A plain run may stand beside a benchmark's under the same rules, but two variants may not."""
    protocol = {key: value for key, value in (part.rules or {}).items() if key != "origin"}
    if _variant(part) and _variant(other):
        protocol["benchmark"] = _variant(part)
    return replace(episodes.run_of(name, [part], "episodes"), protocol=protocol)


def _on_shared_episodes(a: Run, b: Run) -> list[Run]:
    """Two runs without the unplayed episodes that only one has, as they may belong to another task."""
    shared = set(a.episode_indices) & set(b.episode_indices)
    runs = []
    for run in (a, b):
        kept = shared | {row.episode_index for row in run.rows}
        runs.append(replace(run, episode_indices=tuple(sorted(kept))))
    return runs


def _variant(part: Part) -> str | None:
    """The benchmark that a task was played in, as in `libero@openpi, version 1`."""
    benchmark = benchmark_of(part.run)
    if not _is_of_one_benchmark(part):
        return (part.rules or {}).get("origin")
    name, _, _ = benchmark["name"].partition("/")
    return versioned_name(name, benchmark.get("variant"), benchmark["version"])


def describe(parts: Mapping[str, Sequence[Part]]) -> str:
    """The protocol of these policies' parts. Where it is not the same for all, it says what holds where."""
    known = [(policy, part) for policy, own in parts.items() for part in own if part.rules is not None]
    unknown = [policy for policy, own in parts.items() if any(part.rules is None for part in own)]

    sentences = []
    if known:
        sentences += [f"{title}: {_values(facet, known)}." for title, facet in _FACETS.items()]
    if any(describe_variation(part.rules) for _, part in known):
        sentences.append(f"Variation: {_values(_variation, known)}.")
    names = [benchmark_of(part.run)["name"] for _, part in known if _is_of_one_benchmark(part)]
    if names and all("/" in name for name in names):
        chosen = dict.fromkeys(name.partition("/")[2] for name in names)
        sentences.append(f"Only these parts of the benchmark were run: {some_of(list(chosen))}.")
    if unknown:
        sentences.append(f"The protocol of {some_of(unknown)} is unknown.")
    return " ".join(sentences)


def _is_of_one_benchmark(part: Part) -> bool:
    """Whether a part's run was of a benchmark or a part of one, and neither a plain run nor a mix."""
    return benchmark_of(part.run).get("version") is not None


def describe_average(average: Average, parts: Sequence[Part]) -> str:
    """How the average is taken over these parts."""
    n_groups = len({part.group for part in parts})
    has_suites = any(part.stratum.suite is not None for part in parts)
    if average == "episodes":
        return "Trials are pooled over the tasks."
    if not has_suites:
        return f"The average is the mean of the {n_groups} tasks."
    if n_groups == 1:
        return "A suite's rate is the mean of its tasks."
    if average == "tasks":
        return "A suite's rate is the mean of its tasks, and the average is the mean of all tasks."
    kinds = "suites" if all(part.stratum.suite is not None for part in parts) else "suites and single tasks"
    return f"A suite's rate is the mean of its tasks, and the average is the mean of the {n_groups} {kinds}."


def _values(facet: Callable[[Part], str], parts: Sequence[tuple[str, Part]]) -> str:
    """A facet's value, or each of its values with the suites, tasks or policies that have it."""
    values = [facet(part) for _, part in parts]
    if len(set(values)) == 1:
        return values[0]

    labellings = [
        [part.group for _, part in parts],
        [policy for policy, _ in parts],
        [part.stratum.task or part.group for _, part in parts],
        [f"{policy} on {part.group}" for policy, part in parts],
    ]
    labels = next((labels for labels in labellings if _decides(labels, values)), labellings[-1])
    labels_by_value: dict[str, dict[str, None]] = defaultdict(dict)
    for label, value in zip(labels, values, strict=True):
        labels_by_value[value][label] = None

    phrases = [f"{value} ({some_of(list(own))})" for value, own in labels_by_value.items()]
    if len(phrases) > _MOST_VALUES:
        phrases[_MOST_VALUES - 1 :] = [f"and {len(phrases) - _MOST_VALUES + 1} other values"]
    return "; ".join(phrases)


def _decides(labels: Sequence[str], values: Sequence[str]) -> bool:
    """Whether each label goes with only one value."""
    return len(set(zip(labels, values, strict=True))) == len(set(labels))


def _benchmark(part: Part) -> str:
    text = _variant(part) or "none named"
    changes = benchmark_of(part.run).get("changes")
    if changes:
        text += f", but with {listed(changes)}"
    return text


def _variation(part: Part) -> str:
    return describe_variation(part.rules) or "none"


def _episodes(part: Part) -> str:
    text = f"{part.n_episodes:,} a task"
    if part.is_unplayed_a_bound:
        text = f"{len(part.run.episode_indices):,} a suite"
    n_seeds = part.run.listed_seeds
    if n_seeds > 1:
        text += f", each under {n_seeds} policy seeds"
    return text


def _scoring(part: Part) -> Mapping[str, Any]:
    return (part.rules or {}).get("scoring") or {}


def _step_limit(part: Part) -> str:
    scoring = _scoring(part)
    if "episode_length_s" not in scoring or "control_hz" not in scoring:
        return _UNKNOWN
    if scoring.get("expert_timeout_scale"):
        return f"{scoring['expert_timeout_scale']:g} times the demonstration's"
    steps = limit_in_steps(part.rules or {})
    return f"{math.ceil(steps):,} at {scoring['control_hz']:g} Hz"


def _success(part: Part) -> str:
    scoring = _scoring(part)
    episode_end = scoring.get("episode_end")
    if episode_end is None:
        return _UNKNOWN
    if episode_end == "recording":
        return "the recorded actions reach the goal"

    text = success_rule(episode_end, {})
    if part.run.settings.get("episode_end") == episode_end:  # This one also knows who gave the commands.
        text = part.run.settings[SUCCESS_RULE]
    if "min_goal_steps" in scoring:
        text += f", once it has held after {scoring['min_goal_steps']} steps in all"
    return text


def _simulator(part: Part) -> str:
    world = (part.rules or {}).get("world") or {}
    packages = world.get("packages") or world.get("simulator")
    if isinstance(packages, dict):
        versions = [f"{name} {version}" for name, version in packages.items() if "assets" not in name]
        taken = [shortcut.name for shortcut in shortcuts() if shortcut.is_taken_in(part.rules or {})]
        return ", ".join(versions + taken)
    if "version" in world:
        return f"{world.get('name', 'unnamed')}, version {world['version']}"
    return str(world.get("name", _UNKNOWN))


_FACETS = {
    "Benchmark": _benchmark,
    "Episodes": _episodes,
    "Step limit": _step_limit,
    "Success": _success,
    "Simulator": _simulator,
}
