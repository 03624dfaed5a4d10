"""Suites in the makers' layout, and the transform. No simulator is needed."""

import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.commands import call

from robotrial.core.selection import first_of_each_object
from robotrial.helpers.errors import InputError
from robotrial.policies.transforms.libero import axis_angle
from robotrial.runner.config import RunConfig
from robotrial.worlds.registry import open_task
from robotrial.worlds.robosuite.families import family_of, outcome_at_reset
from robotrial.worlds.robosuite.libero import installation, is_libero_name

NAMES = ["open_the_drawer", "KITCHEN_SCENE10_close_it"]
STATES = np.random.default_rng(0).normal(size=(2, 3, 5))


def save_as_torch(path, value):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(value, protocol=2))
        archive.writestr("archive/version", "3\n")


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "LIBERO/libero/libero"
    for folder in ("benchmark", "bddl_files/libero_goal", "init_files/libero_goal"):
        (root / folder).mkdir(parents=True)
    (root / "benchmark/libero_suite_task_map.py").write_text(f"libero_task_map = {{'libero_goal': {NAMES}}}")
    for name, states in zip(NAMES, STATES, strict=True):
        (root / f"bddl_files/libero_goal/{name}.bddl").write_text("(define\n(problem p))\n")
        save_as_torch(root / f"init_files/libero_goal/{name}.pruned_init", states)
    monkeypatch.syspath_prepend(root.parents[1])
    return root


def suite(name="libero_goal"):
    return open_task(RunConfig(task=name)).source()


def test_tasks_take_turns_and_one_alone_keeps_its_episodes(root):
    whole = suite()
    alone = suite("LIBERO-Goal:1")
    assert (whole.indices, alone.indices) == ([0, 1, 2, 3, 4, 5], [1, 3, 5])
    assert first_of_each_object(whole, whole.indices, 2) == [0, 1, 2, 3]
    episode = whole.load(5)
    assert (episode.prompt, episode.seed, episode.digest()) == ("close it", 2, alone.load(5).digest())
    np.testing.assert_array_equal(episode.state, STATES[1, 2])


@pytest.mark.parametrize(
    ("name", "own_name"), [("libero_long", "libero_10"), ("LIBERO-Long", "libero_10"), ("libero-long:1", "libero_10:1")]
)
def test_libero_long_is_libero_10(root, name, own_name):
    (root / "benchmark/libero_suite_task_map.py").write_text(f"libero_task_map = {{'libero_10': {NAMES}}}")
    for folder in ("bddl_files", "init_files"):
        (root / folder / "libero_goal").rename(root / folder / "libero_10")
    assert suite(name).name == own_name
    assert suite(name).load(1).digest() == suite(own_name).load(1).digest()
    assert open_task(RunConfig(task=name)).config.episode_length_s * 20 == 520


def test_the_hash_follows_the_content_and_not_the_files(root):
    before = suite().fingerprint()
    path = installation.states_file("libero_goal", NAMES[0])
    path.unlink()
    np.savez(f"{path}.npz", states=STATES[0])
    installation.goal_file("libero_goal", NAMES[0]).write_bytes(b"\xef\xbb\xbf(define\r\n\r\n(problem p))")
    assert suite().fingerprint() == before
    np.savez(f"{path}.npz", states=np.nextafter(STATES[0], 9))
    assert suite().fingerprint() != before


def test_a_harnesses_loop_has_episodes_of_its_own(root):
    def opened(**options):
        return open_task(RunConfig(task="libero_goal", **options)).source()

    assert opened(libero_loop="openpi", seed=7).load(5).reset_seeds == (7, None, None)
    assert opened(libero_loop="lerobot", seed=2**32 - 2).load(5).reset_seeds == (None, 2**32 - 2, 2**32 - 1, 0)

    sources = [opened(seed=seed, libero_loop=loop) for loop in (None, "openpi", "lerobot") for seed in (0, 7)]
    assert len({source.fingerprint() for source in sources}) == 5  # Without a loop, the seed has no effect.
    assert len({source.load(0).digest() for source in sources}) == 5


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("value", [Trap(), {"a": 1}, np.zeros(3), np.full((2, 2), np.nan)])
def test_a_file_that_holds_no_start_states_is_refused(root, value):
    save_as_torch(installation.states_file("libero_goal", NAMES[1]), value)
    with pytest.raises(InputError, match=r"close_it\.pruned_init"):
        suite()
    assert not Path("sprung").exists()


def test_the_import_needs_the_assets_and_gets_a_configuration_outside_home(root, tmp_path):
    with pytest.raises(InputError, match="assets are not installed"):
        installation.env_wrapper()
    for folder in (root / "assets", root / "envs", tmp_path / "home"):
        folder.mkdir()
    (root / "envs/env_wrapper.py").write_text("import os\nopen(os.environ['LIBERO_CONFIG_PATH'] + '/config.yaml')")
    code = f"import {installation.__name__} as installation; installation.env_wrapper()"
    subprocess.run([sys.executable, "-c", code], env={"HOME": "home", "PYTHONPATH": root.parents[1]}, check=True)
    assert not list(Path("home").iterdir())


def test_a_goal_that_holds_after_settling_is_reported(root, monkeypatch):
    steps = []
    family = family_of("libero_goal:0")
    sim = SimpleNamespace(get_state=lambda: np.zeros(5))
    env = SimpleNamespace(seed=int, reset=int, sim=sim, action_dim=7, step=steps.append)
    env._check_success = lambda: len(steps) == 10
    monkeypatch.setattr(family, "pose", lambda *_: None)
    monkeypatch.setitem(sys.modules, "robosuite.utils.errors", SimpleNamespace(RandomizationError=KeyError))
    assert not outcome_at_reset(env, is_counted=False).success
    family.start(env, suite().load(0))
    family.settle(env)
    assert outcome_at_reset(env, is_counted=False).success


@pytest.mark.parametrize(
    ("name", "steps"), [("spatial", 220), ("object", 280), ("goal", 300), ("10", 520), ("90", 400)]
)
def test_the_step_limit_is_the_suites_whatever_the_chunk(name, steps):
    assert open_task(RunConfig(task=f"libero_{name}", action_horizon=16)).config.episode_length_s * 20 == steps


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --task libero_spacial", "Did you mean 'libero_spatial'"),
        ("run --task libero_goal:2", "from 0 to 1"),
        ("run --task libero_goal:drawer", "by its number"),
        ("collect --task libero_goal --num-episodes 1", "its own start states"),
    ],
)
def test_bad_input_is_refused(root, line, message):
    ended = call(f"{line} --policy zero")
    assert ended.status == 2
    assert message in " ".join(ended.err.split())


def test_a_missing_libero_names_its_environment():
    with pytest.raises(InputError, match="dev env libero"):
        suite()


def test_a_users_module_is_not_taken_for_a_suite():
    assert not any(map(is_libero_name, ["libero_mine:Task", "libero.tasks:Mine", "Libero-v0", "Lift"]))


@given(st.tuples(*[st.floats(-1, 1)] * 3).filter(lambda axis: np.linalg.norm(axis) > 0.1), st.floats(0, 6.2))
def test_the_axis_angle_does_not_flip_past_half_a_turn(axis, angle):
    vector = angle * np.array(axis) / np.linalg.norm(axis)
    np.testing.assert_allclose(axis_angle(Rotation.from_rotvec([vector]).as_quat())[0], vector, atol=1e-9)
