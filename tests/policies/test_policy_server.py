import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import numpy as np
import pytest
import websockets.asyncio.client
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from robotrial.core.policy import SEED
from robotrial.helpers.errors import InputError, MergedCallError, PolicyCallError, PolicyUnavailableError
from robotrial.policies import codec
from robotrial.policies.server import PolicyServer


def ask_together(policy, requests, **options):
    """The reply or error of each request. The server waits until all have arrived."""
    with ExitStack() as stack:
        server = stack.enter_context(PolicyServer(policy, port=0, batch_wait_ms=PATIENCE_S * 1000, **options))
        clients = [stack.enter_context(client_of(server.url)) for _ in requests]

        def ask(client, request):
            with closing(client):
                return client.infer(request)

        with ThreadPoolExecutor(len(requests)) as pool:
            futures = [pool.submit(ask, client, request) for client, request in zip(clients, requests, strict=True)]
    return [future.exception() or future.result() for future in futures]


def rows_in(reply):
    return reply["actions"][0, :, 0].tolist()


def test_requests_are_merged_into_one_call_and_each_client_gets_its_own_rows():
    policy = Echo()
    replies = ask_together(policy, [seeded(1, 2), seeded(3), seeded(4, 5, 6)])
    assert [rows_in(reply) for reply in replies] == [[1, 2], [3], [4, 5, 6]]
    assert [sorted(call[SEED]) for call in policy.calls] == [[1, 2, 3, 4, 5, 6]]
    assert not policy.calls[0][SEED].flags.writeable


def test_merging_stops_at_the_batch_size_and_a_larger_request_is_not_split():
    policy = Echo()
    replies = ask_together(policy, [seeded(1, 2), seeded(3, 4), seeded(5, 6, 7, 8)], max_batch_size=3)
    assert [rows_in(reply) for reply in replies] == [[1, 2], [3, 4], [5, 6, 7, 8]]
    assert sorted(len(call[SEED]) for call in policy.calls) == [2, 2, 4]


def test_a_full_batch_waits_for_no_other_client():
    server = PolicyServer(Echo(), port=0, max_batch_size=2, batch_wait_ms=PATIENCE_S * 1000)
    with server, client_of(server.url), client_of(server.url, timeout_s=PATIENCE_S / 2) as client:
        assert rows_in(client.infer(seeded(1, 2))) == [1, 2]


@pytest.mark.parametrize(("batched", "extra"), [(True, {"depth": np.zeros((1, 2))}), (False, {})])
def test_unlike_requests_and_those_for_an_unbatched_policy_are_not_merged(batched, extra):
    policy = Echo(batched=batched)
    assert [rows_in(reply) for reply in ask_together(policy, [seeded(1), seeded(2) | extra])] == [[1], [2]]
    assert len(policy.calls) == 2


def test_one_bad_request_does_not_fail_the_others():
    first, bad, last = ask_together(Echo(), [seeded(1), seeded(-1), seeded(2, 3)])
    assert (rows_in(first), rows_in(last)) == ([1], [2, 3])
    assert isinstance(bad, PolicyCallError)
    assert "ValueError: a negative seed" in str(bad)


def test_a_stateful_policy_never_sees_a_request_twice():
    policy = Echo(stateful=True)
    assert [type(reply) for reply in ask_together(policy, [seeded(1), seeded(-1)])] == [MergedCallError] * 2
    assert len(policy.calls) == 1


def test_a_bad_request_to_a_stateful_policy_fails_the_others_only_once():
    def ask(client, seed):
        with closing(client):
            return client.infer(seeded(seed))

    with PolicyServer(Echo(stateful=True), port=0, batch_wait_ms=PATIENCE_S * 1000) as server:
        for is_spared in (False, True):
            with client_of(server.url) as first, client_of(server.url) as second, ThreadPoolExecutor() as pool:
                good, bad = pool.submit(ask, first, 1), pool.submit(ask, second, -1)
                assert isinstance(bad.exception(), PolicyCallError)
                assert (good.exception() is None) == is_spared


def test_a_policy_that_answers_one_row_only_does_not_give_it_to_another_client():
    class FirstRow(Echo):
        def infer(self, obs):
            return {"actions": super().infer(obs)["actions"][:, :1]}

    assert [rows_in(reply) for reply in ask_together(FirstRow(), [seeded(1), seeded(2)])] == [[1], [2]]


def test_a_policy_may_reuse_its_output_buffer():
    class Reusing(Echo):
        def infer(self, obs):
            self.buffer[:] = obs[SEED]
            return {"actions": self.buffer}

    replies = ask_together(Reusing(batched=False, buffer=np.zeros((1, 1, 8))), [seeded(1), seeded(2), seeded(3)])
    assert [rows_in(reply) for reply in replies] == [[1], [2], [3]]


def test_health_checks_and_greetings_are_answered_during_an_inference():
    policy = Echo()
    policy.gate.clear()
    with PolicyServer(policy, port=0) as server, client_of(server.url) as client, ThreadPoolExecutor() as pool:
        reply = pool.submit(client.infer, seeded(7))
        assert policy.entered.wait(PATIENCE_S)
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)) as http:
            http.request("GET", "/healthz")
            response = http.getresponse()
            assert (response.status, response.read()) == (200, b"OK\n")
        with client_of(server.url) as second:
            assert second.metadata["policy_class"] == "Echo"
        assert not reply.done()
        policy.gate.set()
        assert rows_in(reply.result()) == [7]


def test_the_greeting_and_timing_follow_the_protocol():
    with PolicyServer(Echo(), port=0, metadata={"checkpoint": "a"}) as server, client_of(server.url) as client:
        assert server.url.startswith("ws://127.0.0.1:")
        assert (client.metadata["checkpoint"], client.metadata["supports_batched_obs"]) == ("a", True)
        timings = [sorted(client.infer(seeded(1))["server_timing"]) for _ in range(2)]
    assert timings == [["infer_ms"], ["infer_ms", "prev_total_ms"]]


@pytest.mark.parametrize("frame", [b"\xc1", "text", codec.encode(seeded(-1))])
def test_an_error_is_a_text_frame_and_code_1011_and_the_server_goes_on(frame):
    with PolicyServer(Echo(), port=0) as server, client_of(server.url) as other:
        with connect(server.url, proxy=None) as connection:
            connection.recv(PATIENCE_S)
            connection.send(frame)
            assert "ValueError" in connection.recv(PATIENCE_S)
            with pytest.raises(ConnectionClosed, match="1011"):
                connection.recv(PATIENCE_S)
        assert rows_in(other.infer(seeded(2))) == [2]


@pytest.mark.parametrize(
    ("reply", "message"), [(np.zeros(8), "Return a dict"), ({"actions": {1}}, "Cannot send a set")]
)
def test_a_reply_that_cannot_be_sent_is_explained(reply, message):
    server = PolicyServer(Echo(infer=lambda obs: reply), port=0)
    with server, client_of(server.url) as client, pytest.raises(PolicyCallError, match=message):
        client.infer(seeded(1))


def test_an_exclusive_policy_takes_one_client_at_a_time():
    class Exclusive(Echo):
        exclusive = True

    with PolicyServer(Exclusive(), port=0) as server:
        with client_of(server.url) as first:
            with pytest.raises(PolicyUnavailableError, match=r"one client at a time.*--num-workers 1"):
                client_of(server.url)
            assert rows_in(first.infer(seeded(1))) == [1]
        with client_of(server.url, waits=(0.05,) * 600) as second:
            assert rows_in(second.infer(seeded(2))) == [2]


def test_reset_is_called_when_the_last_client_leaves_and_its_failure_is_logged(monkeypatch):
    logged = threading.Event()
    monkeypatch.setattr("robotrial.policies.inference.logger.exception", lambda message: logged.set())
    with PolicyServer(Echo(reset=lambda: 1 / 0), port=0) as server:
        with client_of(server.url) as first:
            with client_of(server.url):
                pass
            first.infer(seeded(1))
            assert not logged.is_set()
        assert logged.wait(PATIENCE_S)
        with client_of(server.url) as later:
            assert rows_in(later.infer(seeded(2))) == [2]


def test_the_server_keeps_a_client_that_answers_no_pings(monkeypatch):
    for name in ("ping_interval", "ping_timeout"):  # The library's 20 s, should the server leave them on.
        monkeypatch.setitem(serve.__kwdefaults__, name, 0.02)

    async def ask_after_blocking(url):
        async with websockets.asyncio.client.connect(url, proxy=None) as connection:
            await connection.recv()
            time.sleep(0.4)
            await connection.send(codec.encode(seeded(4)))
            return codec.decode(await connection.recv())

    with PolicyServer(Echo(), port=0) as server:
        assert rows_in(asyncio.run(ask_after_blocking(server.url))) == [4]


def test_shutdown_does_not_wait_for_an_inference():
    finish, entered, finished = threading.Event(), threading.Event(), []

    def infer(obs):
        entered.set()
        finished.append(finish.wait(PATIENCE_S))
        return {}

    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        with PolicyServer(Echo(infer=infer, stateful=True), port=0) as server:
            reply = pool.submit(stack.enter_context(client_of(server.url)).infer, seeded(1))
            assert entered.wait(PATIENCE_S)
        assert "dropped the connection" in str(reply.exception())
        assert not finished
        finish.set()


def test_a_port_is_refused_while_taken_and_freed_by_a_server_that_never_ran():
    first = PolicyServer(Echo(), port=0)
    with pytest.raises(InputError, match="Choose another --port"):
        PolicyServer(Echo(), port=first.port)
    first.shutdown()
    with PolicyServer(Echo(), port=first.port) as second, client_of(second.url) as client:
        assert rows_in(client.infer(seeded(1))) == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"port": 70_000}, "--port"),
        ({"max_batch_size": 0}, "--max-batch-size"),
        ({"batch_wait_ms": float("inf")}, "--batch-wait-ms"),
        ({"metadata": {"model": object()}}, "metadata cannot be sent"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        PolicyServer(Echo(), **{"port": 0} | options)
