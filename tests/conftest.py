"""What holds for every test: the same Hypothesis examples, an empty working directory, and no leftover variables."""

import os
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def _variables_restored():
    """Undo changes to the environment. Importing vla-eval's LIBERO, for one, would make every later child use EGL."""
    environment = os.environ
    before = dict(environment)
    yield
    for name in environment.keys() - before.keys():
        del environment[name]
    environment.update(before.items() - environment.items())


@pytest.fixture(autouse=True, scope="module")
def _restore_variables_after_the_module():
    with _variables_restored():
        yield


@pytest.fixture(autouse=True)
def _restore_variables_after_the_test():
    with _variables_restored():
        yield
