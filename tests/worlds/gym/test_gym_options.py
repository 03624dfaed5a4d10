"""The first reset seed and the prompt, and what a machine without a display gets."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.gym_runs import ENVS, SEEKER, planned, records, started

from robotrial import InputError, RunConfig
from robotrial.core.world import Sensors
from robotrial.worlds.gym.episodes import ResetSeeds
from robotrial.worlds.gym.options import SEED_MODULUS
from robotrial.worlds.registry import open_task


def test_the_first_seed_plays_the_trials_of_later_indices_under_another_protocol():
    shifted = records(first_seed=1000)
    later = records(episode_indices="1000-1002")
    assert [record["episode_index"] for record in shifted] == [0, 1, 2]
    for key in ("reset_seed", "trajectory_sha256"):
        assert [record[key] for record in shifted] == [record[key] for record in later]
    assert planned(first_seed=1000).protocol != planned().protocol


@given(st.integers(0, 2**32 - 1), st.integers(1, SEED_MODULUS - 1), st.integers(0, 10**6))
def test_a_first_seed_shifts_any_run_and_shows_in_the_fingerprint(seed, first_seed, index):
    plain = ResetSeeds("Reach-v0", seed)
    shifted = ResetSeeds("Reach-v0", seed, first_seed)
    assert shifted.load(index).reset_seed == plain.load(index + first_seed).reset_seed
    assert shifted.fingerprint() != plain.fingerprint() == f"Reach-v0 {seed}"


def test_a_prompt_reaches_the_policy_and_the_record_and_is_in_the_protocol_only_if_given():
    plan = planned(prompt="Go to the dot.")
    assert started(plan).observe(np.arange(2), Sensors())["prompt"] == ["Go to the dot."] * 2
    assert {record["prompt"] for record in records(prompt="Go to the dot.")} == {"Go to the dot."}
    assert plan.protocol["world"] == planned().protocol["world"] | {"prompt": "Go to the dot."}
    assert "prompt" not in planned().protocol["world"]


@pytest.mark.parametrize("options", [{"first_seed": 1}, {"prompt": "Lift it."}])
def test_isaac_lab_refuses_both(options, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Isaac-Toy-v0", "nowhere:Env", kwargs={"env_cfg_entry_point": "cfg"})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    with pytest.raises(InputError, match="not Isaac Lab's"):
        open_task(RunConfig(task=spec.id, policy="zero", **options))


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display.")
@pytest.mark.parametrize(("display", "driver"), [("", "dummy"), (":0", None)])
def test_sdl_is_set_up_before_the_module_is_imported_unless_there_is_a_display(display, driver, monkeypatch):
    module = f"early_{driver}"
    Path(f"{module}.py").write_text(f"import os, {ENVS}\nDRIVER = os.environ.get('SDL_VIDEODRIVER')")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("DISPLAY", display)
    for name in ("WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    open_task(RunConfig(task=f"{module}:Reach-v0", policy=SEEKER))
    assert driver == sys.modules[module].DRIVER
