"""A place for the simulators' compiled code where the home folder is read-only or missing, as in many containers."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from robotrial.helpers.files import is_writable

_VARIABLES = {"warp": "WARP_CACHE_PATH", "numba": "NUMBA_CACHE_DIR"}
"""Each library's folder in the user's cache, and the variable that moves it. Both fail without a writable one.

The cache as a whole stays where it is, as a model's weights may be read from it.
"""


def redirect_unwritable() -> None:
    """Move each cache that cannot be written to a temporary folder, unless the user has placed it."""
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user who has no home.)
    home_cache = os.environ.get("XDG_CACHE_HOME") or Path(home, ".cache")
    for name, variable in _VARIABLES.items():
        if variable not in os.environ and not is_writable(Path(home_cache, name)):
            os.environ[variable] = str(_private_folder() / name)


def _private_folder() -> Path:
    """A temporary folder that is kept from run to run. Code is loaded from it, so no other user may write to it."""
    folder = Path(tempfile.gettempdir(), f"robotrial-cache-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)

    status = folder.lstat()
    is_own_folder = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
    is_open_to_others = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    if is_own_folder and not is_open_to_others:
        return folder
    return Path(tempfile.mkdtemp(prefix=f"{folder.name}-"))
