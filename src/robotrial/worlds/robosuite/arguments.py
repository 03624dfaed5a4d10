"""Reading `--robosuite-args`, the further arguments of `robosuite.make`."""

from typing import Any

from robotrial.config.text import parse_object
from robotrial.helpers.errors import InputError

CONTROL_HZ = 20
"""robosuite's own default for `control_freq`."""
TARGETS = "target_objects"
"""The one key that is robotrial's and not robosuite's: the objects that the scenes are about, in order."""


def parse_arguments(text: str) -> dict[str, Any]:
    """The JSON object in `text`. Raises `InputError` for a bad value of a key that robotrial reads itself."""
    arguments = parse_object("robosuite_args", text, '{"robots": "Panda"}')

    rate = arguments.get("control_freq", CONTROL_HZ)
    if not isinstance(rate, int | float) or not 1 <= rate <= 500:
        raise InputError(f"control_freq in --robosuite-args is {rate!r}. It must lie between 1 and 500.")

    horizon = arguments.get("horizon", 1)
    if isinstance(horizon, bool) or not isinstance(horizon, int) or horizon < 1:
        raise InputError(f"horizon in --robosuite-args is {horizon!r}. It takes a number of steps from 1 up.")

    targets = arguments.get(TARGETS, [])
    if not isinstance(targets, list) or not all(isinstance(name, str) for name in targets):
        raise InputError(f'{TARGETS} in --robosuite-args must be a list of names, as in ["donut/donut_5"].')
    return arguments


def without_cameras(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments without the `camera_*` ones. robotrial reads those itself, as it renders in robosuite's place."""
    return {name: value for name, value in arguments.items() if not name.startswith("camera_")}
