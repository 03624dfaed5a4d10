"""Every module of a release, and every public name that it defined, is still found under its old path."""

import importlib
import multiprocessing
import pkgutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from release import interface

import robotrial
from robotrial.old_paths import MOVED

PRESENT = interface.describe_modules(Path(robotrial.__file__).parent)
NEED_OTHER_ENVIRONMENTS = ("isaaclab", "robosuite", "torch", "transformers")


def is_found(module, name):
    try:
        return hasattr(importlib.import_module(module), name)
    except ModuleNotFoundError as error:
        if error.name not in NEED_OTHER_ENVIRONMENTS:
            raise
    old = module.removeprefix("robotrial.")
    new = MOVED.get(f"{old}:{name}", f"{MOVED.get(old, old)}:{name}")
    new_module, _, new_name = new.partition(":")
    return new_name in PRESENT[f"robotrial.{new_module}"]


def lost_names(modules):
    paths = [(module, name) for module, names in modules.items() for name in names]
    assert len(paths) > 900
    return [f"{module}:{name}" for module, name in paths if not is_found(module, name)]


def test_every_released_name_is_found_under_its_old_path(release):
    # This imports Ray, which the process of the tests must not do before it is kept to loopback.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        assert process.submit(lost_names, release.table("modules")).result() == []


def test_an_old_path_gives_the_same_object_as_the_new_one():
    assert pkgutil.resolve_name("robotrial.worlds.base:Task") is robotrial.Task
    assert pkgutil.resolve_name("robotrial.config:RunConfig") is robotrial.RunConfig


def test_every_kind_of_import_works_in_a_new_process():
    program = """
from robotrial.episodes.blocks import setup
import robotrial.results.terminal
from robotrial.worlds.base import *
from robotrial.worlds import open_task
assert setup.CONTROL_HZ and robotrial.results.terminal.print_result and World and Task and robotrial.errors.InputError
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_no_row_of_the_table_hides_a_present_module():
    assert [old for old in MOVED if f"robotrial.{old}" in PRESENT] == []
