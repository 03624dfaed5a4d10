import pytest
from support.robocasa_runs import succeed


@pytest.fixture(scope="session")
def assets(tmp_path_factory):
    return succeed(f"support.robocasa_assets {tmp_path_factory.mktemp('assets')}").out.splitlines()[-1]
