"""Why a request gets no answer. Each message is a sentence for the user, which the page shows."""

from robotrial.helpers.errors import RobotrialError


class RequestError(RobotrialError):
    """A request fails with the HTTP status `status`."""

    status = 500


class NotFoundError(RequestError):
    """The request names no page, file, trial or step."""

    status = 404


class NotYetError(RequestError):
    """The same request may succeed later."""

    status = 503
