"""How a run with two levels is sized, named and resumed."""

import pytest
from support.toyblocks_server import ManiFlow, TwoLevel

import robotrial
from robotrial.helpers.errors import InputError
from robotrial.results.store import open_store
from robotrial.runner import machine
from robotrial.runner.config import RunConfig
from robotrial.runner.plan import make_plan
from robotrial.runner.pool import choose_size

LOW, HIGH = "ws://127.0.0.1:1", "ws://127.0.0.1:2"
STOCK = TwoLevel(ManiFlow(), []).metadata


class Quitter(robotrial.BasePolicy):
    reproducible = True

    @property
    def metadata(self):
        return {"obs_mode": "state"}

    def infer(self, obs):
        return {"hl_model_text": ["done"] * len(obs["hl_goal"])}


@pytest.mark.parametrize(
    ("options", "policy", "high_level", "size"),
    [
        ({"policy": LOW}, ManiFlow().metadata, None, (8, 200)),
        ({"policy": LOW}, STOCK, None, (1, 128)),
        ({"policy": f"{LOW},{HIGH}"}, STOCK, None, (2, 128)),
        ({"policy": LOW}, STOCK | {"exclusive": False}, None, (8, 200)),
        ({"policy": f"{LOW},{LOW}", "high_level": HIGH}, {}, STOCK, (1, 128)),
        ({"policy": LOW, "high_level": HIGH}, {}, {"exclusive": True}, (1, 200)),
        ({"ll_oracle": True, "high_level": HIGH}, None, {}, (8, 200)),
        ({"ll_oracle": True, "high_level": "hf:some/model"}, None, None, (1, 200)),
        ({"policy": "my:Model", "ll_oracle": True, "high_level": "oracle"}, None, None, (8, 200)),
    ],
)
def test_the_size_of_a_run_suits_both_levels(monkeypatch, options, policy, high_level, size):
    monkeypatch.setattr(machine, "room_for_workers", lambda: 8)
    assert choose_size(RunConfig(num_envs=200, **options), 10_000, policy, high_level) == size


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"policy": "oracle"}, "oracle"),
        ({"policy": "zero", "high_level": "none"}, "zero"),
        ({"policy": LOW, "high_level": "server"}, LOW),
        ({"policy": LOW, "use_oracle": True}, f"oracle over {LOW}"),
        ({"policy": LOW, "ll_oracle": True}, f"{LOW} over oracle"),
        ({"policy": LOW, "ll_oracle": True, "use_oracle": True}, "oracle"),
        ({"policy": LOW, "high_level": HIGH}, f"{HIGH} over {LOW}"),
    ],
)
def test_a_run_is_named_after_both_levels(options, name):
    assert make_plan(RunConfig(problem="stack2", num_episodes=1, **options)).name.startswith(f"{name} on ")


def test_a_high_level_may_move_on_resume_but_not_change():
    with robotrial.PolicyServer(Quitter(), port=0, metadata={"checkpoint": "a"}) as server:
        # Nothing listens at LOW. Neither of its levels is used, so it is not asked, and not described in the results.
        options = {"policy": LOW, "ll_oracle": True, "high_level": server.url}
        folder = robotrial.run(problem="stack2", num_episodes=1, videos="none", output_dir="run", **options).folder
    with (
        robotrial.PolicyServer(Quitter(), port=0, metadata={"checkpoint": "b"}) as other,
        pytest.raises(InputError, match="another high level: its checkpoint was a and is now b"),
    ):
        robotrial.resume(folder, high_level=other.url)
    with pytest.raises(InputError, match="--high-level was"):
        robotrial.resume(folder, high_level="oracle")
    with robotrial.PolicyServer(Quitter(), port=0, metadata={"checkpoint": "a"}) as moved:
        robotrial.resume(folder, high_level=moved.url)
    with open_store(folder) as store:
        header = store.header()
    assert (header.args["high_level"], header.high_level_metadata["checkpoint"]) == (moved.url, "a")
    assert header.policy_metadata is None
    assert not any("reproducible" in note for note in header.notes)
