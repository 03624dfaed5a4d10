"""The viewer's web application: which answer each address gets."""

import logging
import mimetypes
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from robotrial.helpers.errors import InputError, RobotrialError, describe
from robotrial.helpers.formats import to_json
from robotrial.outputs.report.page import FILE_NAME as REPORT
from robotrial.workflows.view.addresses import Place, not_served
from robotrial.workflows.view.errors import NotYetError, RequestError
from robotrial.workflows.view.library import COMPARISON, Library
from robotrial.workflows.view.pages import status_of
from robotrial.workflows.view.recordings import NAME, load_recording
from robotrial.workflows.view.steps import Call
from robotrial.workflows.view.workers import Ticket

logger = logging.getLogger(__name__)

_STATUS = "status.json"
_VIDEO = re.compile(rf"(?:.*/)?videos/(?:{NAME})\.mp4")
_STEP = re.compile(rf"(?:.*/)?steps/(?P<name>{NAME})/(?P<step>[0-9]{{1,9}})\.json")
_POLL_S = 0.02
_MP4 = "video/mp4"
_PASSIVE_TYPES = ("application/json", "image/gif", "image/jpeg", "image/png", "image/webp", _MP4)
_STORE_SUFFIXES = (".sqlite", ".sqlite-wal", ".sqlite-shm")
"""A store is not sent: its copy could be torn, and closing its file would release this process's locks on it."""
_ON_EVERY_ANSWER = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}


def make_app(library: Library, allowed_hosts: list[str]) -> Starlette:
    """The application that serves a library to the requests whose Host header has one of these names."""
    routes = [Route("/{address:path}", _Answers(library).answer)]
    host_check = Middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts, www_redirect=False)
    return Starlette(routes=routes, middleware=[host_check])


class _Answers:
    """Answers requests. What reads a store runs on other threads, so that no request holds up the others."""

    def __init__(self, library: Library) -> None:
        self._library = library

    async def answer(self, request: Request) -> Response:
        """The response to any request. An error is one sentence of plain text."""
        if _is_from_another_site(request):
            return PlainTextResponse("Only the viewer's own pages may ask for this.", 403)
        try:
            response = await self._route(request, request.path_params["address"])
        except ClientDisconnect:
            response = Response(status_code=NotYetError.status)
        except Exception as error:
            response = _error_response(error)
        for name, value in _ON_EVERY_ANSWER.items():
            response.headers.setdefault(name, value)
        return response

    async def _route(self, request: Request, address: str) -> Response:
        name = address.rpartition("/")[2]
        if not name:
            await run_in_threadpool(self._library.subject_at, address + REPORT)
            return RedirectResponse(REPORT)
        if name in (REPORT, COMPARISON):
            return await run_in_threadpool(self._page, request, address)
        if name == _STATUS:
            return await run_in_threadpool(self._status, address)

        place = await run_in_threadpool(self._library.place_of, address)
        if _VIDEO.fullmatch(address):
            return await self._video(request, place)
        step = _STEP.fullmatch(address)
        if step:
            return await self._step(request, place.above(3), step["name"], int(step["step"]))
        return await run_in_threadpool(_users_file, place)

    def _page(self, request: Request, address: str) -> Response:
        subject = self._library.subject_at(address)
        try:
            return HTMLResponse(self._library.pages.content(subject, address))
        except NotYetError as reason:
            if "text/html" not in request.headers.get("accept", ""):  # A page's script shows the sentence itself.
                raise
            return HTMLResponse(self._library.pages.meanwhile(subject, address, reason), reason.status)

    def _status(self, address: str) -> Response:
        subject = self._library.subject_at(address.removesuffix(_STATUS) + REPORT)
        return JSONResponse(status_of(subject)._asdict())

    async def _video(self, request: Request, video: Place) -> Response:
        """A video's file. With `?stream`, one that has not been drawn is sent while it is drawn."""
        videos = self._library.videos
        found = await run_in_threadpool(videos.find, video)
        if isinstance(found, Path):
            return FileResponse(found, media_type=_MP4)

        new_ticket = await run_in_threadpool(videos.ticket, video, found)
        is_streamed = "stream" in request.query_params
        with ExitStack() as stack:
            ticket = stack.enter_context(videos.workers.awaited(new_ticket))
            await _wait(request, lambda: ticket.result.done() or (is_streamed and bool(ticket.fragments)))
            if ticket.result.done():
                return FileResponse(ticket.result.result(), media_type=_MP4)
            fragments = _fragments(request, ticket, stack.pop_all())

        headers = {"X-Content-Duration": str(found.duration_s()), "Cache-Control": "no-store"}
        return StreamingResponse(fragments, media_type=_MP4, headers=headers)

    async def _step(self, request: Request, folder: Place, name: str, step: int) -> Response:
        recording = await run_in_threadpool(load_recording, folder.path, name)
        call = Call.before(recording, step)
        new_ticket = await run_in_threadpool(call.ticket)

        report = None
        if new_ticket is not None:
            with self._library.observers.awaited(new_ticket) as ticket:
                await _wait(request, ticket.result.done)
            report = ticket.result.result()
        content = await run_in_threadpool(call.describe, report)
        return Response(to_json(content), media_type="application/json")


def _is_from_another_site(request: Request) -> bool:
    """Whether the browser says that a foreign page asks. Only a link that opens a page may come from there."""
    is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_foreign and request.headers.get("sec-fetch-dest") != "document"


async def _wait(request: Request, is_over: Callable[[], bool]) -> None:
    """Wait for a condition. Raises `ClientDisconnect` if the client stops waiting first."""
    while not is_over():
        if await request.is_disconnected():
            raise ClientDisconnect
        await anyio.sleep(_POLL_S)


async def _fragments(request: Request, ticket: Ticket, waiting: AbstractContextManager[object]) -> AsyncIterator[bytes]:
    """The bytes of a video while it is drawn. `waiting` is left when they end, or when the client has gone."""
    num_sent = 0
    with waiting:
        while not await request.is_disconnected():
            is_done = ticket.result.done()
            fragments = ticket.fragments[num_sent:]
            num_sent += len(fragments)
            if fragments:
                yield b"".join(fragments)
            if is_done:
                ticket.result.result()  # An error breaks the connection, or a part would pass for the whole video.
                return
            await anyio.sleep(_POLL_S)


def _users_file(place: Place) -> Response:
    """A file of the folder. All but pictures, videos and JSON is sent as plain text or as bytes, and so never runs."""
    if place.is_outside_run or not place.stays_inside or not place.path.is_file():
        raise not_served()
    if place.path.resolve().name.endswith(_STORE_SUFFIXES):
        raise not_served()
    place.path.open("rb").close()  # One that may not be read must fail before the answer has begun.

    media_type, _ = mimetypes.guess_type(place.path)
    if media_type not in _PASSIVE_TYPES:
        is_text = place.path.suffix == ".log" or (media_type or "").startswith("text/")
        media_type = "text/plain" if is_text else "application/octet-stream"
    return FileResponse(place.path, media_type=media_type)


def _error_response(error: Exception) -> Response:
    if isinstance(error, RequestError):
        return PlainTextResponse(str(error), error.status)
    if isinstance(error, InputError):
        return PlainTextResponse(str(error), 409)
    if isinstance(error, OSError):
        return PlainTextResponse(f"This cannot be read: {error.strerror}.", 404)
    if not isinstance(error, RobotrialError):
        logger.error("A request failed: %s", describe(error), exc_info=error)
    return PlainTextResponse(describe(error), 500)
