"""Building pages when they are asked for, and keeping each until its folders change."""

import threading
from collections import OrderedDict
from functools import partial
from typing import NamedTuple

from jinja2 import Template

from robotrial.outputs.report.page import Site
from robotrial.workflows.view.addresses import Addresses
from robotrial.workflows.view.errors import NotYetError
from robotrial.workflows.view.reading import is_written_to, read_undisturbed, version_of
from robotrial.workflows.view.subjects import Subject, describe_runs

_KEPT_PAGES = 8
"""The page of 100,000 trials takes some MB."""
_MEANWHILE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="refresh" content="3">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>robotrial</title>
<body style="font: 16px/1.6 system-ui; margin: 2em">
<p>{{ reason }}</p>
<ul>{% for url, text in links %}<li><a href="{{ url }}report.html">{{ text }}</a></li>{% endfor %}</ul>
"""


class Status(NamedTuple):
    """The content of `status.json`."""

    version: str
    """It changes when the page would."""
    is_running: bool


class _Built(NamedTuple):
    status: Status
    content: bytes


def status_of(subject: Subject) -> Status:
    """Whether a command is writing to the subject's folders, and the version of what they hold."""
    folders = subject.folders()
    is_running = any(map(is_written_to, folders))
    return Status(version_of(folders), is_running)


class Pages:
    """The pages of one viewer. Any thread may ask for one."""

    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses
        self._built: OrderedDict[str, _Built] = OrderedDict()
        self._lock = threading.Lock()  # Requests for one page share its building.

    def content(self, subject: Subject, address: str) -> bytes:
        """The present page of a subject, as it is served at this address."""
        with self._lock:
            status = status_of(subject)  # Before the reading, so that no later change is missed.
            built = self._built.pop(address, None)
            if built is None or built.status != status:
                built = _Built(status, self._build(subject, address, status.version))

            self._built[address] = built
            if len(self._built) > _KEPT_PAGES:
                self._built.popitem(last=False)
            return built.content

    def meanwhile(self, subject: Subject, address: str, reason: NotYetError) -> str:
        """The page that stands in for one which cannot be built yet. It links to the pages of the runs so far."""
        links = []
        for run, description in describe_runs(subject.folders()).items():
            url = self._addresses.url_of(run, address)
            if url is not None:
                links.append((url, description))
        return Template(_MEANWHILE, autoescape=True).render(reason=reason, links=links)

    def _build(self, subject: Subject, address: str, version: str) -> bytes:
        folders = subject.folders()
        self._addresses.admit(folders)
        site = Site(partial(self._addresses.url_of, page=address), is_live=True, version=version)
        text = read_undisturbed(lambda: "".join(subject.page(site)), folders)
        return text.encode(errors="replace")
