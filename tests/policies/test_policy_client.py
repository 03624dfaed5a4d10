import socket
import threading
import time

import numpy as np
import pytest
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded, stock_server
from websockets.sync.client import connect

from robotrial.core.policy import SEED
from robotrial.helpers.errors import InputError, PolicyCallError, PolicyUnavailableError
from robotrial.policies import codec
from robotrial.policies.server import PolicyServer

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")


def test_a_long_inference_on_a_stock_server_keeps_its_connection(monkeypatch):
    for name in ("ping_interval", "ping_timeout"):  # The library's 20 s, should the client leave them on.
        monkeypatch.setitem(connect.__kwdefaults__, name, 0.02)
    calls = []

    def answer(obs):
        calls.append(obs)
        time.sleep(0.4)
        return {"call": len(calls)}

    with stock_server(answer) as url, client_of(url) as client:
        assert client.infer({}) == {"call": 1}


def test_a_call_has_a_deadline_and_its_late_reply_is_not_taken_for_the_next():
    policy = Echo()
    policy.gate.clear()
    with PolicyServer(policy, port=0) as server, client_of(server.url) as client:
        client.timeout_s = 0.2
        with pytest.raises(PolicyCallError, match=r"within 0.2 s.*--policy-timeout-s"):
            client.infer(seeded(1))
        policy.gate.set()
        client.timeout_s = PATIENCE_S
        assert (client.infer(seeded(2))["actions"] == 2).all()


def test_the_deadline_covers_sending_to_a_server_that_does_not_read():
    blocked, release = threading.Event(), threading.Event()

    def answer(obs):
        blocked.set()
        release.wait(PATIENCE_S)
        return {}

    with stock_server(answer) as url, client_of(url) as client, connect(url, proxy=None) as other:
        other.send(codec.encode({}))
        assert blocked.wait(PATIENCE_S)
        client.timeout_s = 0.2
        with pytest.raises(PolicyCallError, match="did not answer"):
            client.infer({"image": np.zeros(32_000_000, np.uint8)})
        release.set()


def test_a_request_is_sent_again_after_a_lost_connection():
    replies = iter([None, None, {"ok": True}])
    with stock_server(lambda obs: next(replies)) as url, client_of(url) as client:
        assert client.infer({}) == {"ok": True}


@pytest.mark.parametrize(("stateful", "sends"), [(False, 3), (True, 1)])
def test_sending_again_is_bounded_and_never_done_to_a_stateful_server(stateful, sends):
    calls = []
    server = stock_server(calls.append, {"stateful": stateful})
    with server as url, client_of(url) as client, pytest.raises(PolicyCallError, match="dropped the connection"):
        client.infer({})
    assert len(calls) == sends


def test_a_restarted_server_is_found_again():
    with PolicyServer(Echo(), port=0) as first, client_of(first.url) as client:
        first.shutdown()
        with PolicyServer(Echo(), port=first.port):
            assert (client.infer(seeded(5))["actions"] == 5).all()


def test_reconnecting_is_bounded():
    attempts = []

    def refuse(connection, request):
        attempts.append(request)
        return connection.respond(503, "loading")

    with stock_server(None, process_request=refuse) as url, pytest.raises(PolicyUnavailableError, match="503"):
        client_of(url, waits=(0, 0, 0))
    assert len(attempts) == 4


@pytest.mark.parametrize(("listens", "cause"), [(False, "ConnectionRefusedError"), (True, "TimeoutError")])
def test_a_closed_or_silent_port_is_unavailable(listens, cause):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        with pytest.raises(PolicyUnavailableError, match=f"Cannot reach.*{cause}"):
            client_of(f"ws://127.0.0.1:{held.getsockname()[1]}", 0.2 if listens else PATIENCE_S)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ("Traceback (most recent call last):\n  ...\nKeyError: 'state'\n", "reported KeyError: 'state'.*--batched"),
        (b"\xc1 garbage", "cannot be read"),
        (b"\x92\x01\x02", "a list, not a map"),
    ],
)
def test_an_error_frame_or_garbage_fails_that_call_only(frame, message):
    replies = iter([frame, {"ok": True}])
    with stock_server(lambda obs: next(replies)) as url, client_of(url) as client:
        with pytest.raises(PolicyCallError, match=message):
            client.infer({})
        assert client.infer({}) == {"ok": True}


def test_a_server_of_another_protocol_is_unavailable():
    with stock_server(None, b"hello") as url, pytest.raises(PolicyUnavailableError, match="not openpi's msgpack"):
        client_of(url)


def test_the_api_key_is_sent_and_a_refusal_names_its_variable(monkeypatch):
    def check(connection, request):
        return None if request.headers.get("Authorization") == "Api-Key sesame" else connection.respond(401, "")

    monkeypatch.delenv("ROBOTRIAL_API_KEY", raising=False)
    with stock_server(lambda obs: {"ok": True}, process_request=check) as url:
        with pytest.raises(InputError, match="ROBOTRIAL_API_KEY"):
            client_of(url)
        monkeypatch.setenv("ROBOTRIAL_API_KEY", "sesame\r\n")
        with client_of(url) as client:
            assert client.infer({}) == {"ok": True}


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "ws://", "ws://127.0.0.1:port"])
def test_a_malformed_address_is_refused(url):
    with pytest.raises(InputError, match="ws://HOST:PORT"):
        client_of(url)


def test_an_observation_that_is_too_large_or_not_data_is_refused_before_it_is_sent(monkeypatch):
    monkeypatch.setattr(codec, "MAX_MESSAGE_BYTES", 1000)
    policy = Echo()
    with PolicyServer(policy, port=0) as server, client_of(server.url) as client:
        with pytest.raises(InputError, match="Lower --num-envs"):
            client.infer(seeded(*range(200)))
        with pytest.raises(InputError, match="cannot be sent"):
            client.infer({SEED: object()})
    assert not policy.calls
