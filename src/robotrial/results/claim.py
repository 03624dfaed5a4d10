"""The claim of the one command that may write to a folder, which also holds between the hosts of a file system.

It is a locked file that names its holder's host. Where locks do not reach other hosts, as on NFS with `nolock`, its age
tells them whether the holder lives: the holder touches it every few seconds.
"""

import fcntl
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from robotrial.helpers.errors import InputError, RobotrialError

FILE_NAME = ".writer"
LIFETIME_S = 60
"""A claim from another host is void when it has not been touched for this long."""
_TOUCH_S = 5
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


@dataclass(frozen=True)
class Claim:
    """A command's hold on a folder. `content` is what it wrote to the claim's file."""

    folder: Path
    content: bytes

    def check(self) -> None:
        """Raise an error unless the folder is still in its place, and still this command's."""
        try:
            content = (self.folder / FILE_NAME).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            content = None
        if content != self.content:
            raise lost(self.folder)


def lost(folder: Path) -> RobotrialError:
    """The error for a command whose folder is no longer there, or no longer its own."""
    return RobotrialError(
        f"{folder} was moved, deleted or taken over while this command wrote to it. "
        "If it still exists somewhere, it holds the work until then. Resume it there."
    )


def kernel() -> str:
    """An id of the running kernel. The containers on one host share it, as they share locks and cached files."""
    if _BOOT_ID.exists():
        return _BOOT_ID.read_text().strip()
    return socket.gethostname()


def check_other_hosts(folder: Path) -> bool:
    """Refuse a folder that another host is writing to. Returns whether one has left a claim that is now void."""
    try:
        with (folder / FILE_NAME).open("rb") as file:  # Opening it makes NFS ask the server for its age.
            age_s = time.time() - os.fstat(file.fileno()).st_mtime
            holder = json.load(file)
    except (FileNotFoundError, ValueError):  # An empty file is a claim that was never completed.
        return False
    if holder["kernel"] == kernel():
        return False
    if age_s < LIFETIME_S:
        raise InputError(
            f"Another command is writing to {folder} from the host {holder['host']}, and only that host can safely "
            f"use the folder meanwhile. Use it there, or wait. If that command was killed, wait {LIFETIME_S} s."
        )
    return True


@contextmanager
def locked(folder: Path) -> Iterator[Claim]:
    """Claim the folder. Its locks are released however the process ends."""
    with ExitStack() as stack:
        try:
            claim = _take(folder, stack)
        except BlockingIOError as error:
            raise InputError(f"Another command is writing to {folder}. Wait for it, or stop it.") from error
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder} ({error.strerror}). Use a folder that you may write to, "
                "on a file system with locks and free space, and copy there what this one holds."
            ) from error
        yield claim
        claim.check()


def _take(folder: Path, stack: ExitStack) -> Claim:
    """Lock the folder and write the claim. `stack` gets all that releases them."""
    directory = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, directory)
    fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)  # This holds on one host, also against older releases.
    check_other_hosts(folder)

    descriptor = os.open(folder / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o666)
    stack.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # NFS passes a lock on a regular file to its server.
    holder = {"host": socket.gethostname(), "kernel": kernel(), "token": uuid.uuid4().hex}
    content = json.dumps(holder).encode()
    stack.callback(_release, directory, content)
    os.ftruncate(descriptor, 0)
    os.write(descriptor, content)
    os.fsync(descriptor)

    stack.enter_context(_touching(descriptor))
    return Claim(folder.absolute(), content)


def _release(directory: int, content: bytes) -> None:
    """Remove the file from the open folder, wherever that is now, unless it has become another command's."""
    with suppress(OSError):
        with os.fdopen(os.open(FILE_NAME, os.O_RDONLY, dir_fd=directory), "rb") as file:
            is_own = content.startswith(file.read())  # A full disk leaves only a part of it.
        if is_own:
            os.unlink(FILE_NAME, dir_fd=directory)


@contextmanager
def _touching(descriptor: int) -> Iterator[None]:
    """Keep the claim's file fresh from a thread, so that other hosts see that its holder lives."""
    released = threading.Event()

    def touch() -> None:
        while not released.wait(_TOUCH_S):
            with suppress(OSError):
                os.utime(descriptor)

    thread = threading.Thread(target=touch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        released.set()
        thread.join()
