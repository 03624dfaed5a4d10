"""Finding a checkpoint, loading all of it, and refusing one that would act otherwise than it was trained to."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from support.commands import call
from tiny_checkpoints import AGENT, IMAGE, KEYPOINTS, save_checkpoint

from robotrial import InputError
from robotrial.policies.lerobot import load

REQUEST = {
    "observation.state": np.array([[100, 200]], np.float32),
    "observation.environment_state": np.full((1, 16), 300, np.float32),
    "__seed__": np.array([0]),
}


@pytest.fixture
def folder():
    return save_checkpoint(Path("checkpoint"), "act", KEYPOINTS | AGENT)


def actions_of(name, **settings):
    return load(str(name), **settings).infer(REQUEST)["actions"]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_checkpoint_is_found_in_the_folders_of_lerobot_train(folder):
    shutil.copytree(folder, "job/checkpoints/000100/pretrained_model")
    Path("job/checkpoints/last").symlink_to("000100")
    expected = load(str(folder)).metadata["checkpoint"]
    for name in ("job", "job/checkpoints/last/", "job/checkpoints/000100/pretrained_model/model.safetensors"):
        assert load(name).metadata["checkpoint"] == expected


def test_a_hub_id_is_found_in_the_hubs_cache(folder, monkeypatch):
    commit = "a" * 40
    repository = Path("hub/models--lab--act").absolute()
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/v2").write_text(commit)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    np.testing.assert_array_equal(actions_of("lab/act", revision="v2"), actions_of(folder))
    with pytest.raises(InputError, match="no folder lab/other, and the Hugging Face Hub does not give it"):
        load("lab/other")


def test_settings_replace_those_of_the_checkpoint_and_make_it_another(folder):
    np.testing.assert_array_equal(actions_of(folder, n_action_steps=3), actions_of(folder)[:3], strict=True)
    assert load(str(folder), n_action_steps=3).metadata["checkpoint"] != load(str(folder)).metadata["checkpoint"]
    assert load(str(folder), n_action_steps=1, temporal_ensemble_coeff=0.01).stateful


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_action_step": 3}, "n_action_steps"),
        ({"n_action_steps": 100}, "lerobot refuses these settings"),
        ({"dim_feedforward": 64}, "do not fit its configuration"),
        ({"device": "cuda:99"}, "cuda:99 cannot be used"),
        ({"revision": "v2"}, "only a hub id has revisions"),
    ],
)
def test_bad_settings_are_refused(folder, settings, cause):
    with pytest.raises(InputError, match=cause):
        load(str(folder), **settings)


@pytest.mark.parametrize(
    "damage",
    [
        lambda weights: weights.pop("model.action_head.bias"),
        lambda weights: weights.update({"model.action_head.bias": torch.zeros(3)}),
        lambda weights: weights.update({"model.second_head.bias": torch.zeros(2)}),
    ],
    ids=["missing", "misshapen", "left over"],
)
def test_weights_that_do_not_fit_stop_the_load(folder, damage):
    weights = load_file(folder / "model.safetensors")
    damage(weights)
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"do not fit its configuration .*_head\.bias"):
        load(str(folder))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "policy_preprocessor.json").unlink(), "migrate_policy_normalization"),
        (lambda folder: (folder / "config.json").unlink(), "holds no config.json"),
        (lambda folder: edit_json(folder / "config.json", type="absent"), "plug-in"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_text("version https"), "model.safetensors"),
        (lambda folder: (folder / "policy_preprocessor.json").write_text("{"), "processors"),
        (lambda folder: next(folder.glob("policy_postprocessor*.safetensors")).unlink(), "processors"),
    ],
    ids=["old", "no config", "unknown type", "no weights", "git pointer", "cut processor", "no statistics"],
)
def test_a_damaged_checkpoint_is_refused(folder, damage, cause):
    damage(folder)
    with pytest.raises(InputError, match=cause):
        load(str(folder))


def test_a_peft_adapter_acts_on_its_base(folder):
    from peft import LoraConfig, get_peft_model

    model = load(str(folder))._checkpoint.model
    adapter = LoraConfig(target_modules=["action_head"], init_lora_weights=False)
    adapted = get_peft_model(model, adapter)
    adapted.peft_config["default"].base_model_name_or_path = str(folder.absolute())

    shutil.copytree(folder, "adapter", ignore=shutil.ignore_patterns("model.safetensors"))
    adapted.save_pretrained("adapter")
    edit_json(Path("adapter/config.json"), use_peft=True)
    shutil.copytree(folder, "merged")
    adapted.merge_and_unload().save_pretrained("merged")

    np.testing.assert_allclose(actions_of("adapter"), actions_of("merged"), atol=1e-3)
    assert np.abs(actions_of("adapter") - actions_of(folder)).max() > 1


def test_a_backbone_needs_no_download(monkeypatch):
    folder = save_checkpoint(Path("checkpoint"), "act", IMAGE | AGENT)
    edit_json(folder / "config.json", pretrained_backbone_weights="ResNet18_Weights.IMAGENET1K_V1")
    monkeypatch.delattr("torch.hub.download_url_to_file")
    assert load(str(folder)).metadata["image_size"] == "96x96"


def test_the_image_size_of_a_base_is_not_taken_for_that_of_the_training_data():
    folder = save_checkpoint(Path("checkpoint"), "smolvla", {"observation.images.camera1": (3, 256, 256)} | AGENT)
    metadata = load(str(folder)).metadata
    assert "image_size" not in metadata
    assert metadata["lerobot_inputs"][0]["takes_any_size"]


def test_a_run_stops_with_the_loaders_words(folder):
    ended = call(f"""run --task pusht --policy lerobot:{folder} --policy-args '{{"dim_feedforward": 64}}'""")
    assert ended.status == 2
    assert "do not fit its configuration" in ended.err
    assert "Traceback" not in ended.err
