"""A server on this machine is reached directly, whatever proxy the environment names."""

import os
import socket
from contextlib import closing

import pytest
from support.commands import call
from support.gr00t_server import Gr00tServer
from support.policy_servers import Echo, client_of, seeded
from support.toy import TOY, Seeker
from websockets.sync.client import connect

from robotrial.policies.gr00t.client import Gr00tClient
from robotrial.policies.proxies import may_use_proxy
from robotrial.policies.server import PolicyServer


@pytest.fixture
def proxy(monkeypatch):
    """A listener that the environment names as every kind of proxy. It never answers."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for name in ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{listener.getsockname()[1]}")
        yield listener


def was_called(proxy):
    try:
        proxy.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_the_library_alone_goes_to_the_proxy(proxy):
    with PolicyServer(Echo(), port=0) as server, pytest.raises(TimeoutError):  # noqa: SIM117
        with connect(f"ws://0.0.0.0:{server.port}", open_timeout=0.2):
            pass
    assert was_called(proxy)


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1", "localhost", "LOCALHOST", "127.1"])
def test_the_websocket_client_goes_around_it(proxy, host):
    with PolicyServer(Echo(), port=0) as server, client_of(f"ws://{host}:{server.port}") as client:
        assert (client.infer(seeded(4))["actions"] == 4).all()
    assert not was_called(proxy)


def test_the_gr00t_client_goes_around_it(proxy):
    with Gr00tServer(None) as server, closing(Gr00tClient(f"gr00t://0.0.0.0:{server.port}")) as client:
        assert client.metadata["policy_class"] == "GR00T"
    assert not was_called(proxy)


def test_a_run_and_its_workers_go_around_it(proxy):
    with PolicyServer(Seeker(), port=0) as server:
        policy = f"--policy ws://0.0.0.0:{server.port} --policy-timeout-s 60"
        ended = call(f"run --task {TOY} {policy} --num-episodes 1 --videos none --output-dir out")
    assert ended.status == 0, ended.err
    assert not was_called(proxy)


@pytest.mark.parametrize(
    ("host", "no_proxy", "may"),
    [
        ("::", "", False),
        ("::1", "", False),
        ("127.0.0.2", "", False),
        ("203.0.113.7", "", True),
        ("203.0.113.7", "localhost, 203.0.113.0/24", False),
        ("203.0.113.7", "203.0.113.128/25", True),
    ],
)
def test_only_another_machine_outside_no_proxy_is_left_to_the_proxy(proxy, monkeypatch, host, no_proxy, may):
    monkeypatch.setenv("no_proxy", no_proxy)
    assert may_use_proxy(host) == may
