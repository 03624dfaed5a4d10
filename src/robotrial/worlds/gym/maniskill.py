"""What every ManiSkill environment needs before it is built: a Vulkan driver, and no way to start a download."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from robotrial.helpers.errors import InputError
from robotrial.helpers.gpus import gpus

_DRIVER_VARIABLES = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES")
_LAVAPIPE = "share/vulkan/icd.d/lvp_icd*.json"
"""Where a conda environment describes Mesa's Vulkan driver for the CPU."""


def prepare_if_maniskill(env_id: str) -> None:
    """Set the process up for the id of a ManiSkill environment, and do nothing for any other.

    Raises:
        InputError: If there is no Vulkan device. SAPIEN needs one even to simulate without pictures.
    """
    registration = sys.modules.get("mani_skill.utils.registration")
    if registration is None or env_id not in registration.REGISTERED_ENVS:
        return

    downloads: Any = import_module("mani_skill.utils.download_asset")
    downloads.prompt_yes_no = _refuse_download
    _use_lavapipe_without_gpu()
    if not _has_vulkan_device():
        raise InputError(
            "ManiSkill finds no Vulkan device that it can use. It needs a GPU's driver, or Mesa's lavapipe 24.3 or "
            f"newer. Install that with: micromamba create -y -p {Path(sys.prefix, 'conda')} -c conda-forge "
            f"mesa-lavapipe. For a driver elsewhere, set {_DRIVER_VARIABLES[0]} to its JSON file."
        )


def _refuse_download(question: str) -> NoReturn:
    """Stands in for ManiSkill's question whether to download missing assets, which a variable can answer with yes."""
    statement = question.partition(" Would you")[0]
    raise InputError(
        f"ManiSkill says: {statement} robotrial downloads nothing. Fetch the files of that task or robot with: "
        "python -m mani_skill.utils.download_asset NAME"
    )


def _use_lavapipe_without_gpu() -> None:
    """Name the lavapipe of this Python's own environment, if it has one. Vulkan finds the system's by itself."""
    if gpus() or any(os.environ.get(variable) for variable in _DRIVER_VARIABLES):
        return
    for prefix in (Path(sys.prefix, "conda"), Path(sys.prefix)):
        for driver in prefix.glob(_LAVAPIPE):
            os.environ[_DRIVER_VARIABLES[0]] = str(driver)
            return


def _has_vulkan_device() -> bool:
    try:
        summary = import_module("sapien").render.get_device_summary()
    except RuntimeError:  # There is no driver at all.
        return False
    return "Supported: 1" in summary
