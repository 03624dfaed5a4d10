"""The registry of wire formats, which finds the client for a server's address by the address's scheme.

A package adds the scheme `myscheme://` with an entry point that names its subclass of `Client`:

    [project.entry-points."robotrial.wire_formats"]
    myscheme = "my_package.wire:MyClient"
"""

from robotrial.helpers import plugins
from robotrial.helpers.errors import InputError
from robotrial.policies.clients import Client
from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.policies.loaders import loader_of
from robotrial.policies.vla_eval.client import VlaEvalClient
from robotrial.policies.websocket import WebSocketClient

BUILT_IN = {
    "ws": plugins.name_of(WebSocketClient),
    "wss": plugins.name_of(WebSocketClient),
    "gr00t": plugins.name_of(Gr00tClient),
    "vla-eval": plugins.name_of(VlaEvalClient),
}


def is_server(policy: str) -> bool:
    """Whether a policy's name is an address, `SCHEME://...`. `PREFIX:https://...` names a model, and is none."""
    return "://" in policy and loader_of(policy) is None


def client_class(url: str) -> type[Client]:
    """The client that is registered for the scheme of an address, in any letter case.

    Raises:
        InputError: If no client is, or if the entry point names something else.
    """
    registered = plugins.registered("wire format", BUILT_IN)
    by_scheme = {scheme.lower(): target for scheme, target in registered.items()}
    scheme = url.partition("://")[0].strip().lower()
    if scheme not in by_scheme:
        raise InputError(
            f"{url!r} is not a server's address. Write it as ws://HOST:PORT or gr00t://HOST:PORT. "
            f"The installed wire formats are {', '.join(by_scheme)}."
        )

    loaded = plugins.load("wire format", by_scheme[scheme])
    if not (isinstance(loaded, type) and issubclass(loaded, Client)):
        raise InputError(f"The wire format {scheme} ({by_scheme[scheme]}) must be a subclass of robotrial.Client.")
    return loaded


def check_address(url: str) -> None:
    """Raise `InputError` for an address that no client could connect to. No server is reached."""
    client_class(url).check_address(url)


def connect(url: str, timeout_s: float) -> Client:
    """Connect to a policy server.

    Args:
        url: The server's address.
        timeout_s: The deadline for each call.

    Raises:
        InputError: If the address is wrong.
        PolicyUnavailableError: If no server answers there.
    """
    wire_format = client_class(url)
    wire_format.check_address(url)
    client = wire_format(url, timeout_s)  # type: ignore[call-arg]
    if not isinstance(getattr(client, "metadata", None), dict):
        client.close()
        raise InputError(f"{wire_format.__name__} has no metadata. Set self.metadata to a dict in its constructor.")
    return client
