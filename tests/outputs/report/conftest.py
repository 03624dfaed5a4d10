"""One real run, comparison, diagnosis and stress test, which the tests of the pages share and must not change."""

import pytest
from support.browser import browser, visit  # noqa: F401
from support.planted_moments import ICE, WALKER
from support.planted_toy import BRITTLE
from support.report_runs import STRESS_OPTIONS, toy_run
from support.toy import SEEKER

import robotrial
from robotrial.outputs.report import write_comparison
from robotrial.workflows.compare import compare


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "it's $HOME #1 100%"
    folder.mkdir()
    return folder


@pytest.fixture(scope="session")
def run(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        return toy_run(home / "seeker", SEEKER, videos="all", label="steps=2000")


@pytest.fixture(scope="session")
def still(home):
    return toy_run(home / "still", "zero", videos="failures", label="steps=1000")


@pytest.fixture(scope="session")
def comparison(home, still, run):
    result = compare([still.folder, run.folder], names=["still", "seeker"])
    write_comparison(result, home / "comparison/report.html")
    return result


@pytest.fixture(scope="session")
def diagnosis(home):
    options = {"task_args": {"hopeless_share": 0.3}, "num_episodes": 6, "num_workers": 1, "videos": "failures"}
    return robotrial.diagnose(task=ICE, policy=WALKER, output_dir=home / "diagnosis", **options)


@pytest.fixture(scope="session")
def stress(home):
    return robotrial.stress(policy=BRITTLE, axes="calm,crowd,wind", output_dir=home / "stress", **STRESS_OPTIONS)
