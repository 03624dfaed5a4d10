import shutil
from pathlib import Path

import pytest
from support.browser import browser as browser
from support.browser import visit as visit
from support.toy import SEEKER, TOY

import robotrial


@pytest.fixture(scope="session")
def _played_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played") / "run"
    options = {"num_episodes": 4, "policy_seed": [5, 2], "num_workers": 1, "videos": "none", "save_lerobot": False}
    return robotrial.run(task=TOY, policy=SEEKER, output_dir=folder, **options).folder


@pytest.fixture
def run(_played_run):
    """The test's own copy of a run of the toy that has no videos, with the policy seeds 2 and 5."""
    return Path(shutil.copytree(_played_run, "a run #1")).resolve()
