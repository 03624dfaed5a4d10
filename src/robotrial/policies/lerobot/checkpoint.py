"""Loading a lerobot checkpoint: its configuration, its model, and the processors that normalise for it."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.utils.import_utils import register_third_party_plugins

from robotrial.helpers.errors import InputError, describe, unknown
from robotrial.helpers.hashing import digest
from robotrial.policies.lerobot.folders import CONFIG, PROCESSORS, content_sha256, find_folder
from robotrial.policies.lerobot.weights import load_model

_SHOWN_HASH_DIGITS = 16


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint that is ready to act."""

    name: str
    """The folder or hub id, as the user gave it."""
    identity: str
    """Its type, and a hash of its files and of the settings that were changed."""
    model: Any
    """lerobot's `PreTrainedPolicy`."""
    preprocessor: Any
    postprocessor: Any
    dataset_names: dict[str, str]
    """For each feature that was renamed for training, its name in the dataset."""

    @property
    def config(self) -> Any:
        """lerobot's `PreTrainedConfig`."""
        return self.model.config

    @property
    def device(self) -> Any:
        """The `torch.device` that the model is on."""
        return torch.device(self.config.device)


def load_checkpoint(
    name: str, /, device: str | None = None, revision: str | None = None, **settings: Any
) -> Checkpoint:
    """Load a checkpoint as `lerobot-eval` does.

    Args:
        name: A folder or a hub id.
        device: Where the model runs. Unset: on the accelerator, if there is one.
        revision: A branch, tag or commit of a hub id.
        settings: Values in place of those of the checkpoint's `config.json`, such as `n_action_steps`.

    Raises:
        InputError: If the checkpoint cannot be found, or if its parts do not fit together.
    """
    folder = find_folder(name, revision)
    register_third_party_plugins()
    config = _read_config(folder, settings)
    config.device = _choose_device(device)
    if getattr(config, "pretrained_backbone_weights", None):
        config.pretrained_backbone_weights = None  # They would be downloaded, and then replaced by the checkpoint's.

    # As in lerobot-eval. Its search for the fastest convolutions is left off, as each process would find others.
    torch.backends.cuda.matmul.allow_tf32 = True

    try:
        with redirect_stdout(sys.stderr):
            model = load_model(folder, config)
    except ImportError as error:  # lerobot names the extra that this type needs.
        raise InputError(str(error)) from error

    try:
        steps = _preprocessor_steps(folder)
        preprocessor, postprocessor = _load_processors(folder, config, steps)
    except Exception as error:
        raise InputError(
            f"lerobot cannot load the processors of {name} ({describe(error)}). "
            "Copy the whole checkpoint again. If a tokenizer is missing, run hf auth login."
        ) from error

    dataset_names = {feature: original for original, feature in _saved_renames(steps).items()}
    sha256 = digest([content_sha256(folder), settings])
    identity = f"{config.type} {sha256[:_SHOWN_HASH_DIGITS]}"
    return Checkpoint(name, identity, model, preprocessor, postprocessor, dataset_names)


def _read_config(folder: Path, settings: dict[str, Any]) -> Any:
    try:
        saved = PreTrainedConfig.from_pretrained(folder)
    except Exception as error:
        raise InputError(
            f"lerobot cannot read {folder / CONFIG} ({describe(error)}). "
            "Use the lerobot that saved it, with the package of its type if that is a plug-in."
        ) from error
    if not settings:
        return saved

    known_names = [field.name for field in fields(saved)]
    flags = []
    for name, value in settings.items():
        if name not in known_names:
            raise unknown(f"setting of {saved.type}", name, [*known_names, "revision"])
        flags.append(f"--{name}={json.dumps(value)}")

    try:
        return PreTrainedConfig.from_pretrained(folder, cli_overrides=flags)
    except Exception as error:
        cause = describe(error.__cause__ or error)
        raise InputError(f"lerobot refuses these settings ({cause}). Correct --policy-args.") from error


def _choose_device(wanted: str | None) -> str:
    if wanted is None:
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        return "cpu" if accelerator is None else accelerator.type

    try:
        torch.zeros(1, device=wanted)
    except Exception as error:  # lerobot would go on with another device.
        cause = describe(error).splitlines()[0]
        raise InputError(f"The device {wanted} cannot be used ({cause}). Name another in --policy-args.") from error
    return wanted


def _preprocessor_steps(folder: Path) -> dict[str, dict[str, Any]]:
    """The saved settings of each step of the preprocessor, by the step's name."""
    pipeline = json.loads((folder / PROCESSORS[0]).read_bytes())
    return {step.get("registry_name"): step.get("config", {}) for step in pipeline["steps"]}


def _saved_renames(steps: dict[str, dict[str, Any]]) -> dict[str, str]:
    renaming = steps.get("rename_observations_processor", {})
    return renaming.get("rename_map") or {}


def _load_processors(folder: Path, config: Any, steps: dict[str, dict[str, Any]]) -> tuple[Any, Any]:
    """The checkpoint's processors. They rename nothing, as requests come under the model's own names."""
    overrides = {
        "device_processor": {"device": config.device},
        "rename_observations_processor": {"rename_map": {}},
    }
    present_overrides = {name: settings for name, settings in overrides.items() if name in steps}
    return make_pre_post_processors(config, pretrained_path=str(folder), preprocessor_overrides=present_overrides)
