"""Isaac Lab tasks: many environments in one scene."""

from robotrial.worlds.gym.registry import find_environment


def is_isaac_id(name: str) -> bool:
    """Every Isaac Lab task registers its configuration under this key, so telling needs no import of Isaac Lab."""
    return "env_cfg_entry_point" in find_environment(name).kwargs
