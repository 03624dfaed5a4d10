"""Three-file episodes that other tools saved, whole and damaged."""

import gzip
import pickle
import re
import shutil

import numpy as np
import pytest
from support.commands import hashes
from support.robocasa_runs import TASK, module, records, succeed, words

pytestmark = pytest.mark.xdist_group("robosuite")

RUN = f"robotrial run {TASK} --policy support.robocasa_policy:Scripted --episode-length-s 0.8 --videos none"


@pytest.fixture(scope="module")
def saved(assets, tmp_path_factory):
    """Episodes 0 and 1 are the same. 2 has too long a state, 3 a missing object and 4 a missing texture."""
    root = tmp_path_factory.mktemp("stock")
    first, *copies = (root / f"episode_{index:06d}" for index in range(5))
    succeed(f"support.robocasa_stock {first}", assets)
    _, long, no_object, no_texture = (shutil.copytree(first, copy) for copy in copies)
    np.savez(long / "state.npz", state=np.append(np.load(first / "state.npz")["state"], 0))
    meta = pickle.loads((first / "ep_meta.pkl").read_bytes())
    meta["object_cfgs"][0]["info"]["mjcf_path"] = "/elsewhere/robocasa/models/assets/objects/a/steak/gone/model.xml"
    (no_object / "ep_meta.pkl").write_bytes(pickle.dumps(meta))
    xml = gzip.decompress((first / "model.xml.gz").read_bytes())
    (no_texture / "model.xml.gz").write_bytes(gzip.compress(re.sub(rb"\w+\.png", b"gone.png", xml, count=1)))
    return root


@pytest.fixture(scope="module")
def stock(saved, assets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, module(f"{RUN} --replay-state-root {saved} --seed 42 --output-dir {folder}", assets)


def test_the_stock_restore_repeats_and_warns_of_the_masses(stock):
    folder, ended = stock
    first, second = records(folder)[:2]
    assert (first["status"], first["restore"], first["layout_id"]) == ("scored", "stock", 2)
    assert first["trajectory_sha256"] == second["trajectory_sha256"]
    assert "compare replays only with replays" in words(ended)
    assert words(ended).count("The saved XML has changed the masses") == 1


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (2, r"its state has \d+ numbers, and its model takes \d+"),
        (3, r"the asset \S+steak/gone/model.xml is missing"),
        (4, r"the asset \S+gone.png is missing"),
    ],
)
def test_a_damaged_episode_is_an_error_that_names_it(stock, index, cause):
    folder, ended = stock
    record = records(folder)[index]
    assert (ended.status, record["status"], record["success"]) == (1, "error", None)
    assert re.search(f"Episode {index} cannot start: {cause}", record["error"])


@pytest.mark.slow
def test_masses_are_repaired_on_request(saved, stock, assets):
    ended = succeed(f"{RUN} --replay-state-root {saved} --num-episodes 1 --repair-masses --output-dir out", assets)
    assert "were repaired" in words(ended)
    assert "has changed the masses" not in words(ended)
    assert hashes("out")[0, 0] != hashes(stock[0])[0, 0]
