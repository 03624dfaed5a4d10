"""A user's package adds a wire format and a model loader through its entry points."""

import sys

import pytest
from support.toy import TOY

import robotrial
from robotrial.helpers.errors import InputError
from robotrial.policies import connecting, loaders
from robotrial.policies.clients import build_policy
from robotrial.policies.websocket import WebSocketClient

PLUGIN = """
from robotrial import InputError
from robotrial.policies.clients import Client
from support.toy import Seeker


class Direct(Client):
    def __init__(self, url, timeout_s):
        self.policy = Seeker()
        self.metadata = {"supports_batched_obs": True, "checkpoint": url, **self.policy.metadata}

    @classmethod
    def check_address(cls, url):
        if url.endswith("://"):
            raise InputError("Name a place.")

    def infer(self, observation):
        return self.policy.infer(observation)


class Mute(Direct):
    def __init__(self, url, timeout_s):
        pass


def load(path, **arguments):
    policy = Seeker()
    policy.loaded_with = (path, arguments)
    return policy
"""
ENTRY_POINTS = """
[robotrial.wire_formats]
direct = added_formats:Direct
mute = added_formats:Mute
function = added_formats:load

[robotrial.model_loaders]
mine = added_formats:load
absent = no_such_package:load
"""


@pytest.fixture(autouse=True)
def installed_package(tmp_path, monkeypatch):
    site = tmp_path / "site"
    distribution = site / "added_formats-1.0.dist-info"
    distribution.mkdir(parents=True)
    (distribution / "METADATA").write_text("Name: added_formats\nVersion: 1.0\n")
    (distribution / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "added_formats.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    yield
    sys.modules.pop("added_formats", None)


@pytest.mark.parametrize("policy", ["direct://first,direct://first", "mine:s3://bucket/step_1"])
def test_a_run_takes_an_added_scheme_or_prefix(policy, tmp_path):
    result = robotrial.run(task=TOY, policy=policy, num_episodes=2, videos="none", output_dir=tmp_path / "run")
    assert [record["success"] for record in result.records()] == [True, True]


def test_a_scheme_is_found_in_any_letter_case():
    assert connecting.client_class("DIRECT://here").__name__ == "Direct"
    assert connecting.client_class("WSS://127.0.0.1") is WebSocketClient


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("direct://", "Name a place"),
        ("driect://here", "ws://HOST:PORT.* direct, "),
        ("function://here", "subclass of robotrial.Client"),
        ("mute://here", "Mute has no metadata"),
    ],
)
def test_a_bad_address_or_wire_format_is_explained(url, message):
    with pytest.raises(InputError, match=message):
        connecting.connect(url, 1)


def test_a_loader_gets_the_rest_of_the_name_and_the_arguments():
    policy = build_policy("mine:runs/a:b", device="cpu")
    assert policy.loaded_with == ("runs/a:b", {"device": "cpu"})


def test_a_name_is_checked_without_importing_its_loader():
    loaders.check_name("mine:anything", ())
    loaders.check_name("hf:some/model", ())
    assert "added_formats" not in sys.modules
    with pytest.raises(InputError, match="module of the model loader"):
        loaders.check_name("absent:anything", ())
    with pytest.raises(InputError, match="module of the policy"):
        loaders.check_name("mien:anything", ())
