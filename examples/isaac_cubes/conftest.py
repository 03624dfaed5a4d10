"""Keeps the tests of this example from fetching Isaac Lab's remote assets."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def _no_remote_assets(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ISAACSIM_ASSET_ROOT", "NEWTON_ASSET_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("no_assets")))
        yield
