"""Reading HDF5 files of demonstrations, whole and damaged. No simulator is needed."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import call

from robotrial.core.rules import Rules
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task
from robotrial.worlds.robosuite.episodes import hdf5
from robotrial.worlds.robosuite.libero.task import LiberoTask

XML = '<mujoco model="café"><worldbody/></mujoco>'
KWARGS = {"robots": ["Panda"], "control_freq": 20, "has_renderer": True, "camera_names": [], "camera_widths": 84}
FILE = Path("demo.hdf5")
SUITES = {"libero_goal": ["open_it", "turn_on_the_stove"], "libero_10": [], "libero_90": ["KITCHEN_SCENE1_close_it"]}


@pytest.fixture(autouse=True)
def probe(monkeypatch):
    """The check for files on which HDF5 hangs. It takes a process for each, so it is off unless a test restores it."""
    real = hdf5._is_safe_to_read
    monkeypatch.setattr(hdf5, "_is_safe_to_read", lambda *_: True)
    return real


def states(number):
    return np.random.default_rng(number).normal(size=(number % 7 + 2, 5))


def write(path=FILE, numbers=(0, 1), text=str, **storage):
    """A file in robomimic's layout. `text` turns each attribute into the type that is stored."""
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = text(json.dumps({"env_name": "Lift", "type": 1, "env_kwargs": KWARGS}))
        for number in numbers:
            demo = data.create_group(f"demo_{number}")
            demo.attrs["model_file"] = text(XML)
            demo.create_dataset("states", data=states(number), **storage)
            demo["actions"] = np.zeros((len(states(number)), 7))
    return path


def edited():
    return h5py.File(write(), "a")


def source(path=FILE, **options):
    return open_task(RunConfig(replay_state_root=path, **options)).source()


@settings(max_examples=15)
@given(st.sets(st.integers(0, 2000), min_size=1, max_size=4))
def test_each_demonstration_is_the_episode_of_its_number(numbers):
    demos = source(write(numbers=numbers))
    assert demos.indices == sorted(numbers)
    for number in numbers:
        episode = demos.load(number)
        np.testing.assert_array_equal(episode.state, states(number)[0])
        assert (episode.task, episode.xml, episode.expert_seconds) == ("Lift", XML, len(states(number)) / 20)


def test_the_recorded_arguments_hold_unless_the_user_gives_others():
    demos = source(write(), robosuite_args='{"camera_widths": 96}')
    assert demos.load(0).arguments == {"robots": ["Panda"], "control_freq": 20, "camera_widths": 96}


def test_the_time_limit_can_follow_the_demonstration():
    rules = Rules.of(RunConfig(expert_timeout_scale=2), control_hz=20)
    assert rules.step_limit(source(write()).load(1)) == 2 * len(states(1))


def test_the_ep_meta_gives_the_prompt_and_the_groups():
    with edited() as file:
        file["data/demo_1"].attrs["ep_meta"] = json.dumps({"lang": "Lift it.", "layout_id": 3.0, "style_id": 4})
    episode = source().load(1)
    assert (episode.prompt, episode.groups()) == ("Lift it.", {"layout": 3, "style": 4})


def test_the_hash_does_not_depend_on_how_the_file_is_stored():
    def as_bytes(text):
        return np.bytes_(text.encode("utf-8-sig"))

    clean = source(write()).fingerprint()
    assert source(write(Path("A.H5"), text=as_bytes, compression="gzip", dtype=">f8")).fingerprint() == clean
    assert source(Path(shutil.copy(FILE, "blob"))).fingerprint() == clean

    with edited() as file:  # As the collecting scripts write it.
        del file["data"].attrs["env_args"]
        file["data"].attrs.update(env="Lift", env_info=json.dumps(KWARGS | {"env_name": "Lift"}))
    assert source().fingerprint() == clean


def test_the_hash_follows_the_start_the_model_and_the_length():
    hashes = {source(write()).fingerprint()}
    with h5py.File(FILE, "a") as file:
        file["data/demo_1/states"][0, 0] = np.nextafter(states(1)[0, 0], 9)
    hashes.add(source().fingerprint())
    with edited() as file:
        file["data/demo_1"].attrs["model_file"] = "<mujoco/>"
    hashes.add(source().fingerprint())
    with edited() as file:
        replace_dataset(file, "actions", data=np.zeros((9, 7)))
    hashes.add(source().fingerprint())
    assert len(hashes) == 4


def test_a_mask_chooses_demonstrations():
    with h5py.File(write(numbers=(0, 2, 10)), "a") as file:
        file["mask/valid"] = np.array(["demo_10", "demo_2"], dtype="S")
        file["mask/stale"] = ["demo_3"]
    assert source(demo_mask="valid").indices == [2, 10]
    with pytest.raises(InputError, match="Did you mean 'valid'"):
        source(demo_mask="vlaid")
    with pytest.raises(InputError, match="lists 'demo_3', which /data lacks"):
        source(demo_mask="stale")


def replace_dataset(file, name="states", **keywords):
    del file[f"data/demo_1/{name}"]
    return file.create_dataset(f"data/demo_1/{name}", **keywords)


def replace_member(file, name, value):
    del file[name]
    file[name] = value


def set_kwargs(file, **kwargs):
    file["data"].attrs["env_args"] = json.dumps({"env_name": "Lift", "env_kwargs": kwargs})


def with_virtual_states(file):
    layout = h5py.VirtualLayout((3, 5), "f8")
    layout[:] = h5py.VirtualSource("other.hdf5", "data/demo_1/states", (3, 5))
    del file["data/demo_1/states"]
    file["data/demo_1"].create_virtual_dataset("states", layout)


def with_huge_chunk(file):
    huge = replace_dataset(file, shape=(10**8, 5), dtype="f8", chunks=(10**8, 5), compression="gzip")
    huge.id.write_direct_chunk((0, 0), b"small until it is unpacked")


def with_huge_row(file):
    replace_dataset(file, shape=(2, 10**11), dtype="f8", chunks=(1, 5))[0, 0] = 1


def with_detour(file):
    file["outside"] = h5py.ExternalLink("other.hdf5", "/data")
    replace_member(file, "data/demo_1", h5py.SoftLink("/outside/demo_1"))


DAMAGE = [
    (lambda file: file.move("data", "episodes"), "it has no /data"),
    (lambda file: file["data"].clear(), "it holds 0 demonstrations"),
    (lambda file: file.move("data/demo_1", "data/traj_1"), "'traj_1', which is not named like demo_0"),
    (lambda file: file.move("data/demo_1", "data/demo_00"), "have the same number"),
    (lambda file: replace_member(file, "data/demo_1", [1]), "/data/demo_1 is no group"),
    (lambda file: file["data/demo_1"].pop("states"), "it has no /data/demo_1/states"),
    (lambda file: file["data/demo_1"].attrs.pop("model_file"), "/data/demo_1 has no model_file"),
    (lambda file: file["data/demo_1"].attrs.create("model_file", "model_1.xml"), "model_file of /data/demo_1 is dam"),
    (lambda file: file["data/demo_1"].attrs.create("model_file", [1, 2]), "is not a text"),
    (lambda file: file["data/demo_1"].attrs.create("ep_meta", '{"layoutId": 1}'), "ep_meta of /data/demo_1 is dam"),
    (lambda file: file["data"].attrs.create("env_args", "{'a': 1}"), "env_args of /data is no JSON object"),
    (lambda file: file["data"].attrs.create("env_args", "[" * 10**5), "env_args of /data is no JSON object"),
    (lambda file: file["data"].attrs.create("env_args", '{"type": 2}'), "not one of robosuite's"),
    (lambda file: file["data"].attrs.pop("env_args"), "does not name its task"),
    (lambda file: set_kwargs(file, control_freq=0), "control_freq"),
    (lambda file: set_kwargs(file, control_freq=10), "runs at 10 Hz"),
    (lambda file: set_kwargs(file, camera_widths="wide"), "camera_widths"),
    (lambda file: replace_dataset(file, data=np.zeros((0, 5))), "holds no rows"),
    (lambda file: replace_dataset(file, shape=(3, 5), dtype="f8"), "holds no rows"),
    (lambda file: replace_dataset(file, data=np.zeros(5)), "a row of finite numbers for each step"),
    (lambda file: replace_dataset(file, data=[[np.nan]]), "a row of finite numbers for each step"),
    (lambda file: replace_dataset(file, data=[["1"]]), "a row of finite numbers for each step"),
    (with_huge_chunk, "over the limit of 64 MB"),
    (with_huge_row, "over the limit of 64 MB"),
    (lambda file: replace_member(file, "data", h5py.ExternalLink("other.hdf5", "/data")), "/data is a link"),
    (with_detour, "/data/demo_1 is a link"),
    (with_virtual_states, "has its values in another file"),
    (lambda file: replace_dataset(file, shape=(3, 5), dtype="f8", external="other.hdf5"), "values in another file"),
]


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_a_damaged_file_is_refused(damage, message):
    write(Path("other.hdf5"))
    with edited() as file:
        damage(file)
    with pytest.raises(InputError, match=message):
        source()


def test_a_hole_on_which_hdf5_hangs_is_refused(probe, monkeypatch):
    monkeypatch.setattr(hdf5, "_is_safe_to_read", probe)
    monkeypatch.setattr(hdf5, "_PATIENCE_S", 1)
    content = bytearray(write().read_bytes())
    first_text = content.index(b"GCOL") + 16  # After the header of the heap.
    content[first_text : first_text + 512] = bytes(512)
    FILE.write_bytes(content)
    with pytest.raises(InputError, match="HDF5 hangs or crashes"):
        source()


@given(st.floats(0, 0.999))
def test_a_download_that_broke_off_is_refused(share):
    content = write().read_bytes()
    FILE.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"Cannot read \S*demo.hdf5"):
        source()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--replay-state-root demo.hdf5 --task Stack", "holds demonstrations of Lift, not of Stack"),
        ("--replay-state-root demo.hdf5 --task libero_goal:1", "holds demonstrations of Lift, not of libero_goal:1"),
        ("--replay-state-root demo.hdf5 --demo-mask valid", "has no masks"),
        ("--replay-state-root demo.hdf5 --libero-loop openpi", "Leave out --libero-loop"),
        ("--replay-state-root gone.hdf5", "There is no file"),
        ("--replay-state-root pointer.hdf5", "Git LFS pointer"),
        ("--task Lift --demo-mask valid", "is for an HDF5 file"),
        ("--task Lift --libero-loop openpi", "is for LIBERO's suites"),
    ],
)
def test_bad_flags_are_refused(flags, message):
    write()
    Path("pointer.hdf5").write_text("version https://git-lfs.github.com/spec/v1\n")
    ended = call(f"run {flags} --policy zero")
    assert ended.status == 2
    assert message in " ".join(ended.err.split())


def test_a_missing_h5py_names_the_extra(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "hdf5", ("no_such_module",))
    with pytest.raises(InputError, match="the 'hdf5' extra"):
        source(write())


@pytest.fixture
def libero(tmp_path, monkeypatch):
    """The task lists and definitions of an installed LIBERO."""
    root = tmp_path / "LIBERO/libero/libero"
    (root / "benchmark").mkdir(parents=True)
    (root / "benchmark/libero_suite_task_map.py").write_text(f"libero_task_map = {SUITES}")
    for suite, names in SUITES.items():
        (root / "bddl_files" / suite).mkdir(parents=True)
        for name in names:
            (root / f"bddl_files/{suite}/{name}.bddl").write_text("(define)")
    monkeypatch.syspath_prepend(root.parents[1])
    return root


def write_libero(definition="libero/libero/bddl_files/libero_goal/turn_on_the_stove.bddl"):
    with edited() as file:
        set_kwargs(file, **KWARGS, bddl_file_name="chiliocosm/bddl_files/libero_goal/open_it.bddl")
        file["data"].attrs["bddl_file_name"] = definition
    return FILE


@pytest.mark.parametrize("given_task", [None, "libero_goal", "LIBERO-goal:1"])
def test_a_libero_file_has_its_suites_limit_and_prompt(libero, given_task):
    task = open_task(RunConfig(replay_state_root=write_libero(), task=given_task))
    episode = task.source().load(1)
    assert (episode.task, episode.prompt) == ("libero_goal:1", "turn on the stove")
    assert episode.groups() == {"task": "1: turn on the stove"}
    assert episode.arguments == {"robots": ["Panda"], "control_freq": 20}
    assert 20 * task.config.episode_length_s == 300

    FILE.unlink()  # A worker on another machine may not see it.
    assert isinstance(open_task(task.config), LiberoTask)


def test_a_libero_files_hash_follows_the_goal(libero):
    before = source(write_libero()).fingerprint()
    (libero / "bddl_files/libero_goal/turn_on_the_stove.bddl").write_text("(define (:goal))")
    assert source().fingerprint() != before


def test_the_folder_from_before_the_suites_were_divided_is_known(libero):
    assert source(write_libero(r"C:\bddl_files\libero_100\KITCHEN_SCENE1_close_it.bddl")).task == "libero_90:0"


def test_a_definition_in_another_folder_is_not_taken_for_the_suites(libero):
    write_libero("bddl_files/libero_goal_swap/open_it.bddl")
    for given_task in (None, "libero_goal", "libero_goal:2"):
        with pytest.raises(InputError, match="does not name a task of LIBERO's suites"):
            source(task=given_task)
    assert source(task="libero_goal:0").task == "libero_goal:0"


@pytest.mark.parametrize("given_task", ["libero_goal:0", "libero_90", "Lift"])
def test_another_task_than_the_libero_files_is_refused(libero, given_task):
    with pytest.raises(InputError, match=f"not of {given_task}"):
        source(write_libero(), task=given_task)
