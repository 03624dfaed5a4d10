"""Holds the manual to the code: its commands run, and its links, flags, names and paths exist.

The blocks of the README, and those of the guide, are run in order in a scratch folder. A block whose first line is
`# NAME.py` or `# NAME.toml` is saved as that file. A block after `<!-- not run: REASON -->` is skipped, but its flags
are checked like those of the reference.
"""

import os
import pkgutil
import re
import shlex
import sys
from functools import cache
from pathlib import Path

import pytest
from support.commands import call, read_json
from support.environments import ROOT
from support.manual import blocks, prose, shell_commands

import robotrial
from robotrial.cli.toyblocks_flags import ADVICE
from robotrial.helpers.plugins import GROUPS

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE = ROOT / "src/robotrial"

# To save time, these flags are added to the commands that are run. Of a repeated flag, the last value counts.
ADDED_FLAGS = {
    "run": "--videos none --num-workers 1",
    "resume": "--videos none",
    "diagnose": "--budget 2",
    "generate": "--no-cameras --num-workers 1 --num-episodes 1",
    "recover": "--no-cameras --num-workers 1",
}
FEWEST_EPISODES_FOR_A_VERDICT = 6

FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9](?![\w-])")
PROGRAMS = ("robotrial", "./dev")
COMMANDS_OF_DEV = ("test", "lint", "docs", "env")


def code_spans(page):
    return re.findall(r"`([^`]+)`", prose(page))


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", prose(page))


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_page(page, episodes):
    """Carry out a page's blocks with at most this many episodes. Returns what the last command printed."""
    printed = ""
    for block in blocks(page):
        file_name = re.match(r"# (\w+\.(?:py|toml))\n", block.text)
        if block.is_skipped:
            continue
        if file_name:
            Path(file_name[1]).write_text(block.text)
        elif block.language == "python":
            exec(block.text, {})
        elif block.language == "sh":
            for words in shell_commands(block):
                printed = run_command(words, episodes)
    return printed


def run_command(words, episodes):
    program, command, *arguments = words
    assert program in PROGRAMS, f"Mark this block as not run: {words}"

    line = f"{command} {shlex.join(arguments)} {ADDED_FLAGS.get(command, '')}"
    if command == "run":
        line += f" --num-episodes {episodes}"
    ended = call(line)
    assert ended.status == 0, (line, ended)
    return ended.out


@cache
def flags_of(command):
    ended = call(f"{command} --help")
    assert ended.status == 0, f"There is no command {command}."
    return set(FLAG.findall(ended.out))


@pytest.fixture(autouse=True)
def _act_as_in_an_activated_environment(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for module in ("my_policy", "puck"):  # Other tests have files of their own under these names.
        sys.modules.pop(module, None)


def test_the_readme_leads_to_a_verdict():
    printed = run_page(README, FEWEST_EPISODES_FOR_A_VERDICT)
    assert "oracle is better than random: 100.0% against 0.0%" in printed


def test_the_guide_runs_in_the_order_of_the_readme():
    in_table = re.findall(r"^\| \[\d\. .*?\]\((.*?)\)", README.read_text(), re.MULTILINE)
    pages = [ROOT / path for path in in_table]
    assert sorted(pages) == sorted((ROOT / "docs/guide").glob("*.md"))

    for page in pages:
        run_page(page, episodes=2)

    assert read_json("recoveries/recovery.json")["counts"]["recovered"] == 2
    puck = read_json("runs/puck/summary.json")
    assert puck["success_rate"] == 1
    assert puck["protocol"]["options"] == {"puck_mass": 2}


def test_the_flags_of_all_commands_exist():
    for page in PAGES:
        is_run = page == README or page.parent.name == "guide"
        commands = [span.split() for span in code_spans(page)]
        for block in blocks(page):
            if block.language == "sh" and (block.is_skipped or not is_run):
                commands += shell_commands(block)

        for program, *arguments in commands:
            if program not in PROGRAMS or not arguments or arguments[0] in (*COMMANDS_OF_DEV, "COMMAND", "--help"):
                continue
            flags = {word for word in arguments if FLAG.fullmatch(word)}
            assert flags <= flags_of(arguments[0]), (page, arguments)


def test_the_flags_in_the_text_exist():
    known = set()
    commands = ("run", "resume", "compare", "table", "stress", "capture", "generate", "serve")
    for command in (*commands, "check-policy", "check-world", "diagnose", "view", "merge"):
        known |= flags_of(command)
    for page in PAGES:
        if page.name != "flags.md":
            spans = [span for span in code_spans(page) if span.startswith("--")]
            refused = FLAG.findall(" ".join(ADVICE)) if page.name == "toyblocks.md" else []
            assert set(FLAG.findall(" ".join(spans))) <= known.union(refused), page


def test_links_and_anchors_resolve_and_reach_every_page():
    linked = {README}
    for page in PAGES:
        for link in links(page):
            if "://" in link:
                continue
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            assert target.is_file(), (page, link)
            assert not anchor or anchor in anchors(target), (page, link)
            linked.add(target)
    assert set(PAGES) <= linked


def test_python_names_import_by_their_present_paths():
    for page in PAGES:
        names = re.findall(r"(?<![\w/])robotrial(?:\.\w+)+(?::\w+)?", page.read_text())
        for name in set(names) - set(GROUPS.values()):
            pkgutil.resolve_name(name)
            assert is_present_path(name), (page, name)


def is_present_path(name):
    """Whether each part of a dotted name is found without the table of old paths."""
    _, *parts = re.split("[.:]", name)
    if parts[0] in robotrial._MODULES:
        return True
    holder = robotrial
    for part in parts:
        holder = vars(holder).get(part)
        is_old_module = getattr(holder, "__spec__", None) and not holder.__spec__.origin
        if holder is None or is_old_module:
            return False
    return True


def test_paths_in_the_repository_exist():
    for page in PAGES:
        paths = re.findall(r"(?<![\w/])(?:src|tests|examples|benchmarks|requirements)/[\w/.-]*\w", page.read_text())
        for path in paths:
            assert "NAME" in path or (ROOT / path).exists(), (page, path)

    spans = code_spans(ROOT / "docs/reference/architecture.md")
    for path in [span for span in spans if re.fullmatch(r"(?!src/)\w+/[\w/.]*", span)]:
        assert (SOURCE / path).exists(), path
