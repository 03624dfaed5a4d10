"""What a server's metadata says about its levels. ToyBlocks' servers leave some of it unsaid."""

from typing import Any

MAX_TWO_LEVEL_ENVS = 128
"""ToyBlocks' two-level server has this many places for its environments' histories."""


def is_maniflow(metadata: dict[str, Any]) -> bool:
    return "action_mode" in metadata and "obs_keys" in metadata


def has_high_level(metadata: dict[str, Any]) -> bool:
    return bool(metadata.get("hl_policy_class"))


def takes_commands(metadata: dict[str, Any]) -> bool:
    return bool(metadata.get("takes_commands", is_maniflow(metadata) or metadata.get("language_mode")))


def is_exclusive(metadata: dict[str, Any]) -> bool:
    return bool(metadata.get("exclusive", has_high_level(metadata)))


def is_stateful(metadata: dict[str, Any]) -> bool:
    return bool(metadata.get("stateful", has_high_level(metadata)))
