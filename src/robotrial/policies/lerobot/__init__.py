"""lerobot checkpoints as policies. `transform` and `mapping` run beside the world, and need no lerobot."""

import os
from typing import Any

from robotrial.core.policy import BasePolicy
from robotrial.helpers import extras
from robotrial.helpers.errors import InputError


def load(name: str, /, **settings: Any) -> BasePolicy:
    """The model loader of `lerobot:NAME`. The arguments are those of `checkpoint.load_checkpoint`."""
    require_lerobot()
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # torch's idle threads would spin on the workers' cores.
    from robotrial.policies.lerobot.checkpoint import load_checkpoint
    from robotrial.policies.lerobot.policy import policy_for

    return policy_for(load_checkpoint(name, **settings))


def require_lerobot() -> None:
    """Raise `InputError` unless lerobot is installed."""
    try:
        extras.require("lerobot")
    except InputError as error:
        raise InputError(
            f"{error} (under Python 3.12 or newer). Where the simulator's pins forbid that, serve the checkpoint from "
            "lerobot's environment: --serve 'ENVIRONMENT/bin/robotrial serve lerobot:PATH --port {port}'"
        ) from error
