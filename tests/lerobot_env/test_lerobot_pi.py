"""π0 and π0.5, whose loaders only print their errors. Their sizes are fixed in code, so they are shrunk by patches."""

from importlib import import_module
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from described_pusht import STEPS
from lerobot_loop import lerobot_actions, run_actions
from safetensors.torch import load_file, save_file
from tiny_checkpoints import AGENT, IMAGE, LANGUAGE_MODEL, save_checkpoint

import robotrial
from robotrial import InputError
from robotrial.policies.lerobot import load
from robotrial.policies.padding import padded

WIDTH = 32
SETTINGS = {"chunk_size": 12, "n_action_steps": 9, "num_inference_steps": 2, "image_resolution": (28, 28)}


@pytest.fixture(params=["pi0", "pi05"])
def kind(request, monkeypatch):
    modeling = import_module(f"lerobot.policies.{request.param}.modeling_{request.param}")
    build_paligemma = modeling.PaliGemmaForConditionalGenerationWithPiGemma

    def small_paligemma(config):
        sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "projection_dim": WIDTH}
        config.vision_config.update(sizes | {"num_hidden_layers": 1, "num_attention_heads": 2})
        return build_paligemma(config=config)

    small_gemma = modeling.GemmaConfig(width=WIDTH, depth=1, mlp_dim=WIDTH, num_heads=8, num_kv_heads=1, head_dim=4)
    monkeypatch.setattr(modeling, "get_gemma_config", lambda variant: small_gemma)
    monkeypatch.setattr(modeling, "PaliGemmaForConditionalGenerationWithPiGemma", small_paligemma)

    # PaliGemma's tokenizer is gated.
    processing = import_module(f"lerobot.policies.{request.param}.processor_{request.param}")
    tokenizer_step = processing.TokenizerProcessorStep
    open_name = {"tokenizer_name": LANGUAGE_MODEL}
    monkeypatch.setattr(processing, "TokenizerProcessorStep", lambda **options: tokenizer_step(**options | open_name))
    return request.param


def test_the_actions_are_those_of_lerobots_loop_alone_and_in_a_batch(kind, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    folder = save_checkpoint(Path("checkpoint"), kind, IMAGE | AGENT, **SETTINGS)
    played = lerobot_actions(folder, lambda: gymnasium.make("DescribedPushT-v0"), range(3))
    assert any(has_moved for _, has_moved in played)
    expected = np.array([actions for actions, _ in played])
    assert expected.shape == (3, STEPS, 2)

    options = {"task": "described_pusht:DescribedPushT-v0", "num_episodes": 3, "num_workers": 1, "videos": "none"}
    policy = load(str(folder))
    np.testing.assert_array_equal(run_actions(robotrial.run(policy=policy, **options).folder), expected)

    in_batches = np.array(run_actions(robotrial.run(policy=padded(policy, 0), **options).folder))
    np.testing.assert_allclose(in_batches[:, :9] / 512, expected[:, :9] / 512, atol=1e-5, rtol=0)


def test_a_missing_weight_or_file_stops_the_load(kind):
    folder = save_checkpoint(Path("checkpoint"), kind, IMAGE | AGENT, **SETTINGS)
    weights = load_file(folder / "model.safetensors")
    del weights["model.action_out_proj.bias"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"do not fit its configuration .*action_out_proj\.bias"):
        load(str(folder))

    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="has read no weights"):
        load(str(folder))


def test_a_chunk_of_relative_actions_is_added_to_the_state_that_its_row_saw(kind):
    absolute = save_checkpoint(Path("absolute"), kind, IMAGE | AGENT, **SETTINGS)
    relative = save_checkpoint(Path("relative"), kind, IMAGE | AGENT, use_relative_actions=True, **SETTINGS)
    states = np.array([[100, 200], [300, 50]], np.float32)
    request = {
        "observation.state": states,
        "observation.image": np.zeros((2, 96, 96, 3), np.uint8),
        "task": ["Push.", "Push."],
        "__seed__": np.array([0, 1]),
    }
    moves = load(str(absolute)).infer(request)["actions"]
    np.testing.assert_allclose(load(str(relative)).infer(request)["actions"], moves + states, atol=1e-3)
