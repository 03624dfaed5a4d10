"""What a server's metadata says about its levels. ToyBlocks' servers leave some of it unsaid."""

from typing import Any

MAX_TWO_LEVEL_ENVS = 128
"""ToyBlocks' two-level server has this many places for its environments' histories."""


def is_maniflow(metadata: dict[str, Any]) -> bool:
    """Whether the metadata is that of ToyBlocks' ManiFlow server."""
    return "action_mode" in metadata and "obs_keys" in metadata


def has_high_level(metadata: dict[str, Any]) -> bool:
    """Whether the server has a high level of its own."""
    return bool(metadata.get("hl_policy_class"))


def takes_commands(metadata: dict[str, Any]) -> bool:
    """Whether the model is a low level. Unless it says, it is one if it is ManiFlow or has a `language_mode`."""
    if "takes_commands" in metadata:
        return bool(metadata["takes_commands"])
    return is_maniflow(metadata) or bool(metadata.get("language_mode"))


def is_exclusive(metadata: dict[str, Any]) -> bool:
    """Whether the server takes only one client at a time. Unless it says, a server with a high level does."""
    return bool(metadata.get("exclusive", has_high_level(metadata)))


def is_stateful(metadata: dict[str, Any]) -> bool:
    """Whether the server remembers earlier calls. Unless it says, a server with a high level does."""
    return bool(metadata.get("stateful", has_high_level(metadata)))


def may_remember_rows(metadata: dict[str, Any]) -> bool:
    """Whether the server may keep its memory by row, so that each request must have all of a worker's trials."""
    return is_exclusive(metadata) or has_high_level(metadata)
