"""Standard streams that outlive their readers, so that no command stops for lack of a terminal or a pipe."""

import errno
import io
import os
import sys
from typing import Any

_STDOUT = 1
_STDERR = 2
_READER_HAS_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EIO)
"""The errors of a pipe, a socket and a terminal that nobody reads. From a file, the last is a disk fault."""


class _TolerantStream(io.FileIO):
    """Discards what nobody can read any more. Results that do not fit into their file are still an error."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._holds_results = descriptor != _STDERR
        self._is_file = self.seekable()

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            has_left = error.errno in _READER_HAS_LEFT and not self._is_file
            if self._holds_results and not has_left:
                raise
            return len(data)


def protect_streams() -> None:
    """Replace the standard output and error of this process. Streams that the caller has redirected stay."""
    _fill_closed_descriptors()
    if sys.stdout is sys.__stdout__:
        sys.stdout = _reopened(_STDOUT, sys.__stdout__)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(_STDERR, sys.__stderr__)


def _fill_closed_descriptors() -> None:
    """After `>&-`, the next file that is opened would get that number, and with it all that is printed."""
    descriptor = os.open(os.devnull, os.O_RDWR)
    while descriptor <= _STDERR:
        os.set_inheritable(descriptor, True)
        descriptor = os.open(os.devnull, os.O_RDWR)
    os.close(descriptor)


def _reopened(descriptor: int, original: io.TextIOWrapper | None) -> io.TextIOWrapper:
    """Names and prompts may have characters that the stream's encoding lacks, so those are escaped."""
    buffer = io.BufferedWriter(_TolerantStream(descriptor))
    encoding = original.encoding if original else None
    return io.TextIOWrapper(buffer, encoding, errors="backslashreplace", line_buffering=True)
