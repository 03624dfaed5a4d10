import shlex
import time
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from support.commands import ROBOTRIAL, call, read_json
from support.policy_servers import PATIENCE_S, Echo, client_of, seeded, stock_server
from support.toy import BAD, SEEKER, TOY, Faulty, Seeker
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import robotrial
from robotrial import InputError, PolicyServer
from robotrial.helpers.errors import PolicyCallError, PolicyUnavailableError
from robotrial.policies import codec

KEY = "ROBOTRIAL_API_KEY"
OPTIONS = {"task": TOY, "num_episodes": BAD + 1, "videos": "none", "output_dir": "out", "num_workers": 1}


def test_a_server_with_a_key_admits_only_that_key_and_answers_health_checks(monkeypatch):
    monkeypatch.setenv(KEY, "sesame\n")
    with PolicyServer(Echo(), port=0) as server, client_of(server.url) as client:
        for values in ([], ["Api-Key sesam"], ["sesame"], ["Api-Key a", "Api-Key b"]):
            headers = [("Authorization", value) for value in values]
            with pytest.raises(InvalidStatus, match="401"), connect(server.url, additional_headers=headers, proxy=None):
                pass
        health = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_S)
        health.request("GET", "/healthz")
        assert health.getresponse().status == 200
        assert (client.infer(seeded(4))["actions"] == 4).all()


def test_the_key_is_in_no_result_and_no_error(monkeypatch):
    monkeypatch.setenv(KEY, "sesame")
    assert robotrial.run(**OPTIONS, policy=Seeker()).complete
    assert not [path for path in Path("out").rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]
    monkeypatch.setenv(KEY, "open\nsesame")
    with pytest.raises(InputError, match=KEY) as caught:
        PolicyServer(Echo(), port=0)
    assert "sesame" not in str(caught.value)


def test_oversized_and_malformed_requests_cost_only_their_own_connection():
    with PolicyServer(Echo(), port=0, max_request_mb=0.5) as server, client_of(server.url) as steady:
        connection = steady._connection
        with client_of(server.url) as large, pytest.raises(InputError, match="--max-request-mb"):
            large.infer(seeded(1) | {"image": np.zeros(8_000_000, np.uint8)})
        for frame in (b"\xc1", b"\x81\xa1a" * 5000, "text", codec.encode({}), codec.encode(seeded(-1))):
            with connect(server.url, proxy=None) as other:
                other.recv()
                other.send(frame)
                assert "Traceback" in other.recv()
                with pytest.raises(ConnectionClosed):
                    other.recv()
            assert (steady.infer(seeded(7))["actions"] == 7).all()
        assert steady._connection is connection
    with pytest.raises(InputError, match="--max-request-mb"):
        PolicyServer(Echo(), port=0, max_request_mb=0)


def test_another_policy_on_the_port_is_never_asked():
    other = Echo()
    with PolicyServer(Echo(), port=0, metadata={"checkpoint": "a"}) as first, client_of(first.url) as client:
        first.shutdown()
        with PolicyServer(other, port=first.port, metadata={"checkpoint": "b"}):
            for _ in range(2):
                with pytest.raises(PolicyUnavailableError, match="checkpoint was a and is now b"):
                    client.infer(seeded(1))
    assert not other.calls


def test_a_message_that_answers_no_request_is_not_taken_for_a_reply():
    with stock_server(lambda obs: obs) as url, client_of(url) as client:
        connection = client._connection
        deadline = time.monotonic() + PATIENCE_S
        connection.send(codec.encode({"call": 0}))
        while connection.recv_messages.frames.empty() and time.monotonic() < deadline:
            time.sleep(0.01)
        with pytest.raises(PolicyCallError, match="answers no request"):
            client.infer({"call": 1})
        assert client.infer({"call": 2}) == {"call": 2}


def test_a_resume_stores_its_new_command_only_once_the_server_is_admitted(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    robotrial.run(**OPTIONS, policy=Faulty(lambda actions, rows: 1 / 0), num_envs=1)
    before = read_json("out/eval_results.json")["args"]
    other = f"{ROBOTRIAL} serve {SEEKER} --port {{port}}"
    refused = call(f"resume out --retry-errors --serve {shlex.quote(other)}")
    assert (refused.status, "another policy" in refused.err) == (2, True)
    assert read_json("out/eval_results.json")["args"] == before
    same = f"""{ROBOTRIAL} serve support.toy:Faulty --policy-args '{{"fault": 0, "episodes": []}}' --port {{port}}"""
    assert call(f"resume out --serve {shlex.quote(same)}").status == 0
    assert read_json("out/eval_results.json")["args"] == before | {"serve": same, "policy": None}
