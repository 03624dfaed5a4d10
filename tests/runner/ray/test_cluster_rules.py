from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotrial import InputError, RunConfig
from robotrial.results.store import FILE_NAME
from robotrial.runner import machine
from robotrial.runner.ray import modules as ray_modules
from robotrial.runner.ray.nodes import NodeCheck, Share, choose_share
from robotrial.runner.ray.versions import versions

NODES = st.fixed_dictionaries({"CPU": st.integers(8, 256), "GPU": st.integers(0, 8)})


@given(st.lists(NODES, min_size=1, max_size=4), st.none() | st.floats(0.001, 1), st.booleans())
def test_every_card_gets_a_worker_and_none_is_overbooked(nodes, asked, whole):
    share = choose_share(nodes, asked, whole)
    for node in nodes:
        count = share.fits(node)
        assert count >= node["GPU"]
        assert count * share.cpus <= node["CPU"]
        assert count * share.gpus <= node["GPU"] + 1e-4


@pytest.mark.parametrize(
    ("node", "asked", "whole", "share"),
    [
        ({"CPU": 8}, None, False, Share(1, 0)),
        ({"CPU": 12, "GPU": 2}, None, False, Share(1, 0.1666)),
        ({"CPU": 64, "GPU": 1}, None, False, Share(4, 0.0625)),
        ({"CPU": 12, "GPU": 2}, None, True, Share(6, 1)),
        ({"CPU": 12, "GPU": 2}, 0, False, Share(1, 0)),
    ],
)
def test_shares(node, asked, whole, share):
    assert choose_share([node], asked, whole) == share


def admit(world, **changed):
    node_check = NodeCheck(RunConfig(policy="zero"), world)
    return node_check.admit(
        {"host": "n2", "versions": versions(node_check.packages) | changed, "machine": machine.describe()}
    )


@pytest.mark.parametrize("name", ["robotrial", "mujoco-core"])
def test_another_version_of_the_protocol_is_refused(name):
    world = {"simulator": versions(["mujoco-core"])}
    assert admit(world) == []
    with pytest.raises(InputError, match=f"n2 has {name} 0.0.1"):
        admit(world, **{name: "0.0.1"})


def test_another_numpy_is_noted():
    (note,) = admit({}, numpy="1.0")
    assert "numpy 1.0" in note


def test_code_travels_and_data_stays(monkeypatch):
    sent = ["mine.py", "pack/__init__.py", "pack/scene.xml", "loose/helper.py", "named/deep/policy.py"]
    kept = ["weights.pt", "loose/table.csv", ".venv/a.py", "env/pyvenv.cfg", "env/a.py", "pack/.env", "pack/big.pt"]
    kept += ["pack/set/meta/info.json", f"pack/run/{FILE_NAME}", "pack/run/a.json", "pack/saved/a.npz", "other/b/c.py"]
    for name in sent + kept:
        Path("home", name).parent.mkdir(parents=True, exist_ok=True)
        Path("home", name).write_bytes(bytes(2**21 if "big" in name else 1))
    config = RunConfig(policy="named.deep.policy:Mine", episode_set="home/pack/saved")
    ray_modules.copy_modules(Path("home"), config, Path("out"))
    assert {str(path.relative_to("out")) for path in Path("out").rglob("*.*")} == {*sent, "py.typed"}
    monkeypatch.setattr(ray_modules, "MAX_FILES", 4)
    with pytest.raises(InputError, match="Install them on each node"):
        ray_modules.copy_modules(Path("home"), config, Path("again"))


@pytest.mark.parametrize("address", ["head", "ray://head:10001", "local", "head:port"])
def test_bad_addresses(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        RunConfig(ray_address=address)
