import csv
import gzip
import json
import os
import pickle
import shutil
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.commands import call

from robotrial.core.selection import first_of_each_object
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.worlds.robosuite.episodes import file_kinds
from robotrial.worlds.robosuite.episodes.episode import compress
from robotrial.worlds.robosuite.episodes.meta import plain_meta
from robotrial.worlds.robosuite.episodes.pickles import load_data
from robotrial.worlds.robosuite.episodes.source import ReplaySet

TASK = "PickPlaceCounterToCabinet"
OBJECTS = {0: "donut/donut_5", 1: "donut/donut_5", 2: "teapot/teapot_6", 10: "teapot/teapot_7", 11: "pickle/pickle_1"}
FOLDERS = ("episode_{:06d}/model.xml.gz", "episode_{:06d}/states.npz", "episode_{:06d}/ep_meta.json")
PICKLED = (*FOLDERS[:2], "episode_{:06d}/ep_meta.pkl")
LAYOUTS = {
    "folders": FOLDERS,
    "flat": ("episode_{:06d}_model.xml.gz", "episode_{:06d}_seed_42_state.npz", "episode_{:06d}_ep_meta.pkl"),
    "by kind": ("model_xml_gz/{}.xml.gz", "state_npz/{}.npz", "ep_meta/{}.json"),
    "extras": tuple(f"extras/{name}" for name in FOLDERS),
    "capitals": ("Demo_{}/MODEL.XML", "Demo_{}/State.NPZ", "Demo_{}/EP_META.JSON"),
}


def meta_of(index):
    model = f"/assets/objects/objaverse/{OBJECTS[index]}/model.xml"
    return {
        "layout_id": np.int64(index + 1),
        "style_id": np.array(4),
        "lang": np.str_(f"Pick the crêpe {index}."),
        "object_cfgs": [OrderedDict(name="obj", info={"mjcf_path": model}, graspable=np.True_, size=(0.5, None))],
        "init_robot_base_pos": np.array([0.1, 0.2, index], np.float32),
        "init_robot_base_ori": [np.float64(1.57), np.float32(0.1)],
    }


def write_set(names=FOLDERS, root="set", protocol=4):
    for index in OBJECTS:
        paths = [Path(root, name.format(index)) for name in names]
        xml, state, meta = paths
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        model = f'<mujoco model="{index}"/>'.encode()
        xml.write_bytes(gzip.compress(model) if xml.suffix == ".gz" else model)
        with state.open("wb") as file:
            np.savez(file, states=np.arange(6.0).reshape(2, 3) + index)
        if meta.suffix == ".pkl":
            meta.write_bytes(pickle.dumps(meta_of(index), protocol))
        else:
            meta.write_text(json.dumps(meta_of(index), default=lambda value: value.tolist()))
    return Path(root)


def rows_of(columns=file_kinds.KINDS, prefix="", number="episode_index"):
    return [
        {number: index, "object": name.split("/")[0], "mjcf_path": f"objects/{name}/model.xml"}
        | {column: prefix + path.format(index) for column, path in zip(columns, FOLDERS, strict=False)}
        for index, name in reversed(OBJECTS.items())
    ]


def write_manifest(path, rows):
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.write("\n".join(map(json.dumps, rows if path.suffix == ".jsonl" else [{"episodes": rows}])))


def hash_of(root):
    return ReplaySet(root, TASK).fingerprint()


@pytest.fixture
def clean_hash():
    return hash_of(write_set(root="clean"))


def test_an_episode_holds_what_its_files_do():
    saved = ReplaySet(write_set(PICKLED))
    loaded = saved.load(10)
    assert saved.indices == list(OBJECTS)
    assert (loaded.xml, loaded.prompt) == ('<mujoco model="10"/>', "Pick the crêpe 10.")
    assert loaded.state.tolist() == [10, 11, 12]
    assert loaded.groups() == {"object": "teapot/teapot_7", "layout": 11, "style": 4}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_has_the_same_hash(layout, clean_hash):
    root = write_set(LAYOUTS[layout])
    (root / "._episode_000077_state.npz").touch()
    assert hash_of(root) == clean_hash


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol_has_the_hash_of_json(protocol, clean_hash):
    assert hash_of(write_set(PICKLED, protocol=protocol)) == clean_hash


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", ">i4", "f4", "f8", "U3"]), arrays.array_shapes(min_dims=0, max_dims=3, max_side=3)
    ),
    st.integers(0, 5),
    st.data(),
)
def test_a_pickled_array_keeps_its_values(array, protocol, data):
    meta = {"array": array.transpose(data.draw(st.permutations(range(array.ndim)))), "scalar": array.flat[0]}
    loaded = load_data(pickle.dumps(meta, protocol))
    assert json.dumps(plain_meta(loaded)) == json.dumps({key: value.tolist() for key, value in meta.items()})


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
@pytest.mark.parametrize(
    "rows",
    [
        rows_of(),
        rows_of(columns=(), number="Episode Index"),
        rows_of(columns=("xml", "state", "ep_meta_path"), prefix="C:\\runs\\7\\"),
        rows_of(number="id", prefix="/another/machine/"),
        [{"actions": "actions.npz"} | row for row in rows_of()],
    ],
    ids=["plain", "numbers only", "other columns", "numbered by name", "another npz"],
)
def test_every_manifest_has_the_same_hash(suffix, rows, clean_hash):
    write_manifest(write_set() / f"manifest.{suffix}", rows)
    assert hash_of(Path("set")) == clean_hash


def test_a_manifest_from_a_spreadsheet_chooses_the_episodes():
    (write_set() / "Manifest.CSV").write_bytes(b"\xef\xbb\xbfMy set;\r\n;\r\nEpisode;Note\r\n10.0;a\r\n;\r\n2;b\r\n")
    assert ReplaySet(Path("set")).indices == [2, 10]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("json", '{"format_version": 2}', "Upgrade robotrial"),
        ("json", "[" * 100_000, "Cannot read"),
        ("json", '[{"id": 2}]', "row 1 has no episode_index"),
        ("jsonl", '{"episode": 2}\n{"episode": 2}', "episode 2 is listed twice"),
        ("jsonl", '{"episode": 2, "start": "a.npz", "end": "b.npz"}', "start and end each name a file"),
        ("csv", "episode\n", "one or more"),
        ("csv", "id\n2\n", "no column named episode_index"),
        ("csv", "episode\n-1\n", "'-1' is no episode number"),
        ("csv", "episode\n7\n", "Episode 7 has no model_xml_gz"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_is_refused(name, text, message):
    (write_set() / f"manifest.{name}").write_text(text)
    with pytest.raises(InputError, match=message):
        hash_of(Path("set"))


def test_ids_written_as_text_or_floats_are_the_same(clean_hash):
    path = write_set() / FOLDERS[2].format(2)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"layout_id": "3", "style_id": 4.0}))
    assert hash_of(Path("set")) == clean_hash


def test_robocasa365_names_the_task():
    root = write_set(LAYOUTS["extras"])
    (root / "extras/dataset_meta.json").write_text(json.dumps({"env_args": {"env_name": TASK}}))
    assert ReplaySet(root).task == TASK
    with pytest.raises(InputError, match="not of Lift"):
        ReplaySet(root, "Lift")


def test_the_hash_follows_each_file(clean_hash):
    loaded = ReplaySet(write_set()).load(2)
    hashes = {clean_hash}
    for change in [{"state": loaded.state + 1e-12}, {"meta": {}}, {"xml_gz": compress("<mujoco/>")}]:
        for name, content in replace(loaded, **change).files().items():
            Path("set", name).write_bytes(content)
        hashes.add(hash_of(Path("set")))
    assert len(hashes) == 4


@pytest.mark.parametrize(("kind", "name"), list(zip(file_kinds.KINDS, PICKLED, strict=True)))
def test_a_missing_or_cut_file_names_its_episode(kind, name):
    path = write_set(PICKLED) / name.format(10)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match=f"Episode 10: cannot read {path}"):
        hash_of(Path("set"))
    path.unlink()
    with pytest.raises(InputError, match=f"Episode 10 has no {kind} file"):
        hash_of(Path("set"))


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        ({"lang": MakesAFolder()}, r"asks for \w+\.mkdir"),
        ({"lang": np.array([MakesAFolder()])}, "array of object"),
        ({"lang": b"bytes"}, "not plain data"),
        ([1], "list in place of a dict"),
        ({"Lang": "Pick."}, "would not read its key 'Lang'"),
        ({"object_cfgs": [1]}, "not as RoboCasa writes them"),
        ({"deep": json.loads("[" * 101 + "]" * 101)}, "limit of 100 levels"),
        ({"repeats": [["x" * 10_000] * 1000] * 1000}, "limit of 16 MB"),
    ],
)
def test_a_pickle_of_anything_but_an_ep_meta_names_its_episode(meta, message):
    (write_set(PICKLED) / PICKLED[2].format(2)).write_bytes(pickle.dumps(meta))
    ended = call("slice set cut")
    assert ended.status == 2
    assert "Episode 2: cannot read" in ended.err
    with pytest.raises(InputError, match=message):
        hash_of(Path("set"))
    assert list(Path().iterdir()) == [Path("set")]


@pytest.mark.parametrize(
    "content", [{"state": [1, 2]}, {"arr_0": [[1, 2]]}, {"state": [3, 4], "initial_state": [1, 2], "actions": [0]}]
)
def test_the_start_state_is_found(content):
    np.savez(write_set() / FOLDERS[1].format(2), **content)
    assert ReplaySet(Path("set")).load(2).state.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"qpos": [1], "qvel": [2]}, "one named states"),
        ({"states": [np.nan]}, "finite"),
        ({"states": [MakesAFolder()]}, "Object arrays"),
        ({"states": [1], "robotrial/ctrl": [1], "format_version": 2}, "a newer robotrial"),
    ],
)
def test_a_bad_state_names_its_episode(content, message):
    np.savez(write_set() / FOLDERS[1].format(2), **content)
    with pytest.raises(InputError, match=f"Episode 2: .*{message}"):
        hash_of(Path("set"))


def test_sizes_are_limited_on_disk_and_unpacked(monkeypatch):
    for kind in file_kinds.KINDS:
        monkeypatch.setitem(file_kinds.LIMITS_MB, kind, 1)
    saved = ReplaySet(write_set())
    Path("set", FOLDERS[0].format(0)).write_bytes(gzip.compress(b" " * 2**21))
    np.savez_compressed(Path("set", FOLDERS[1].format(1)), states=np.zeros(2**18))
    os.truncate(Path("set", FOLDERS[2].format(2)), 2**21)
    for index in range(3):
        with pytest.raises(InputError, match=f"Episode {index}: .*over the limit of 1 MB"):
            saved.load(index)


def test_a_run_refuses_a_set_that_lacks_an_episode():
    shutil.rmtree(write_set() / "episode_000001")
    with pytest.raises(InputError, match="holds 4 episodes, and --expected-episodes is 5"):
        make_plan(RunConfig(task=TASK, replay_state_root=Path("set"), policy="zero", expected_episodes=5))


def test_per_object_keeps_the_first_of_each():
    saved = ReplaySet(write_set())
    assert first_of_each_object(saved, saved.indices, 1) == [0, 2, 10, 11]


@pytest.mark.parametrize(
    ("flags", "indices"),
    [("", list(OBJECTS)), ("--objects teapot", [2, 10]), ("--objects Donut_5,teapot/teapot_7 --per-object 1", [0, 10])],
)
def test_a_slice_keeps_numbers_and_content(flags, indices):
    (write_set(LAYOUTS["flat"]) / "manifest.json").write_text(json.dumps({"task": TASK, "robosuite_args": {"a": 1}}))
    assert call(f"slice set cut {flags}").status == 0
    whole = ReplaySet(Path("set"))
    cut = ReplaySet(Path("cut"))
    assert (cut.indices, cut.task, cut.arguments) == (indices, TASK, {"a": 1})
    assert [cut.load(index).digest() for index in indices] == [whole.load(index).digest() for index in indices]


def test_a_slice_keeps_the_snapshot():
    for name, content in replace(ReplaySet(write_set()).load(2), snapshot={"ctrl": np.ones(2)}).files().items():
        Path("set", name).write_bytes(content)
    assert call("slice set cut").status == 0
    assert ReplaySet(Path("cut")).load(2).snapshot["ctrl"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("set cut --objects steak", "Unknown object 'steak'"),
        ("set set", "not an empty folder"),
        ("set cut --per-object 0", "at least 1"),
        ("absent cut", "not a folder"),
    ],
)
def test_a_bad_slice_writes_nothing(line, message):
    write_set()
    ended = call(f"slice {line}")
    assert (ended.status, list(Path().iterdir())) == (2, [Path("set")])
    assert message in ended.err


@pytest.mark.parametrize("name", [*(name.format(2) for name in FOLDERS), "manifest.json"])
def test_a_git_lfs_pointer_is_named(name):
    root = write_set()
    (root / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n")
    with pytest.raises(InputError, match=f"{name} is a Git LFS pointer"):
        ReplaySet(root, TASK).load(2)
