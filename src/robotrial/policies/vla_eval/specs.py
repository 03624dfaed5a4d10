"""Holding what a vla-eval server declares against what the world takes and shows. vla-eval itself only warns."""

from typing import Any

from robotrial.core.world import ActionSpace
from robotrial.helpers.errors import InputError
from robotrial.policies.vla_eval.adapters import ABSOLUTE, Adapter
from robotrial.policies.vla_eval.hello import RAW, Hello

_ANY_CAMERA = ("image", "images", "wrist_image", "wrist")
"""The names under which servers declare the cameras that they pick by their order."""
_GENERAL_MEND = "Serve a model that was made for this world, or write an --obs-transform that converts."
_MENDS = {
    "absolute_xyz": f"On LIBERO, add {ABSOLUTE} to its observation_params. Elsewhere, write an --obs-transform.",
    "continuous_01": "Start a GR00T server with invert_gripper, or write an --obs-transform that converts.",
}


def check_actions(hello: Hello, adapter: Adapter, space: ActionSpace) -> None:
    """Raise `InputError` if the world would misread the actions that a server declares."""
    formats = adapter.action_formats()
    for name, component in hello.action_spec.items():
        if component.format == RAW:
            continue
        if formats is None:
            is_readable = not (component.format.endswith("_xyz") and "joint" in space.description)
            taken = space.description
        else:
            is_readable = component.format in formats.get(name, ())
            taken = ", ".join(f"{part} as {' or '.join(choices)}" for part, choices in formats.items())
        if not is_readable:
            mend = _MENDS.get(component.format, _GENERAL_MEND)
            raise InputError(f"The server gives its {name} as {component.format}, and this world takes {taken}. {mend}")

    sizes = [component.dims for component in hello.action_spec.values()]
    is_complete = bool(sizes) and all(sizes) and list(hello.action_spec) != ["gripper"]
    least = adapter.action_width()
    if is_complete and not least <= sum(sizes) <= least + space.optional_columns:
        raise InputError(
            f"The server's actions have {sum(sizes)} numbers, and this world takes {least}. {_GENERAL_MEND}"
        )


def check_observation(hello: Hello, adapter: Adapter, request: dict[str, Any]) -> None:
    """Raise `InputError` if a request lacks what the server declares. Servers silently put zeros in its place."""
    sent = list(request["images"])
    unknown = [name for name in hello.cameras if name not in (*sent, *_ANY_CAMERA)]
    if unknown or len(hello.cameras) > len(sent):
        raise InputError(
            f"The server declares the cameras {', '.join(hello.cameras)}, and would get: {', '.join(sent) or 'none'}. "
            f"Have it ask for a missing wrist camera with send_wrist_image. {_GENERAL_MEND}"
        )

    state = hello.observation_spec.get("state")
    if state is None or state.format == RAW or adapter.state_formats is None:
        return
    if state.format not in adapter.state_formats:
        raise InputError(f"The server takes its state as {state.format}, unlike {adapter.name}. {_GENERAL_MEND}")


def declared_actions(hello: Hello) -> str:
    """The declared formats of the actions, in words. Empty if the server states none."""
    stated = {name: part.format for name, part in hello.action_spec.items() if part.format != RAW}
    return ", ".join(f"{name} as {action_format}" for name, action_format in stated.items())
