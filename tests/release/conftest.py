import pytest
from release.pinned import releases


@pytest.fixture(params=releases(), ids=lambda release: release.commit)
def release(request, tmp_path):
    """Each pinned release, with its files in the test's working directory."""
    request.param.unpack(tmp_path)
    return request.param
