"""Finding the folder that a lerobot checkpoint's name stands for, and telling one checkpoint from another."""

import hashlib
from pathlib import Path

from robotrial.helpers.errors import InputError, describe
from robotrial.helpers.hashing import digest

CONFIG = "config.json"
PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")

_WITHIN_TRAINING = ("", "pretrained_model", "checkpoints/last/pretrained_model")
"""Where the checkpoint lies in its own folder, in that of a step of `lerobot-train`, and in that of the whole job."""
_NOT_DOWNLOADED = ("checkpoints/*", "*.mp4", "*.gif")
_OWN_FILES = (CONFIG, "adapter_config.json", "policy_*.json", "*.safetensors")


def find_folder(name: str, revision: str | None = None) -> Path:
    """The folder of a checkpoint. One that is on the Hugging Face Hub is downloaded.

    Raises:
        InputError: If there is none, or if it is from before lerobot kept its processors in files.
    """
    if not name.strip():
        raise InputError("Name the checkpoint's folder or hub id, as in lerobot:outputs/train/act.")

    path = Path(name).expanduser()
    if path.is_file():  # The weights or the configuration.
        path = path.parent
    if not path.is_dir():
        path = _download(name, revision)
    elif revision is not None:
        raise InputError(f"{name} is a folder, and only a hub id has revisions. Take revision out of --policy-args.")

    candidates = [path / inner for inner in _WITHIN_TRAINING if (path / inner / CONFIG).is_file()]
    if not candidates:
        raise InputError(f"{name} holds no {CONFIG}. Name the checkpoint's folder, which is called pretrained_model.")
    folder = candidates[0].resolve()  # A job that still trains moves its link to the last step.

    if not all((folder / processor).is_file() for processor in PROCESSORS):
        raise InputError(
            f"{name} lacks {' or '.join(PROCESSORS)}, which hold its normalisation. Convert a checkpoint of an older "
            f"lerobot with: python -m lerobot.processor.migrate_policy_normalization --pretrained-path {name}"
        )
    return folder


def content_sha256(folder: Path) -> str:
    """A hash of a checkpoint's configuration, weights and processors."""
    hashes = {}
    for pattern in _OWN_FILES:
        for path in folder.glob(pattern):
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(sorted(hashes.items()))


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    owner, _, repository = name.partition("/")
    is_hub_id = owner[:1].isalnum() and repository != "" and "/" not in repository
    if not is_hub_id:
        raise InputError(f"There is no folder {name}. Name a checkpoint's folder, or a hub id such as OWNER/NAME.")

    try:
        return Path(snapshot_download(name, revision=revision, ignore_patterns=list(_NOT_DOWNLOADED)))
    except Exception as error:
        cause = describe(error).splitlines()[0]
        raise InputError(
            f"There is no folder {name}, and the Hugging Face Hub does not give it ({cause}). "
            "Check the name, and run hf auth login for a private one."
        ) from error
