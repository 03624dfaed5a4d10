"""The registry of model loaders, which lets `PREFIX:REST` name a model wherever a policy is named.

A loader is called as `loader(REST, **policy_args)` and returns a `BasePolicy`. A package adds the prefix `mine:` with
an entry point:

    [project.entry-points."robotrial.model_loaders"]
    mine = "my_package.loading:load_checkpoint"

A name whose first part is no registered prefix stands for `package.module:Class`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from robotrial.helpers import plugins
from robotrial.policies.lerobot import require_lerobot

HUGGING_FACE = "hf:"
"""How the name of a vision-language model begins, which is on the Hugging Face Hub or in a folder."""
LEROBOT = "lerobot:"
"""How the name of a lerobot checkpoint begins. A run loads it once, in a server that all its workers call."""
BUILT_IN = {
    HUGGING_FACE.removesuffix(":"): "robotrial.policies.vlm:VisionLanguageModel",
    LEROBOT.removesuffix(":"): "robotrial.policies.lerobot:load",
}


def check_name(name: str, built_in_names: Iterable[str]) -> None:
    """Raise `InputError` for a policy's name that stands for nothing. Nothing is imported.

    Args:
        name: An entry point, `PREFIX:REST` or `package.module:Class`.
        built_in_names: The further names that the error offers.
    """
    loader = loader_of(name)
    if loader is None:
        plugins.locate("policy", name, dict.fromkeys(built_in_names, ""))
    else:
        plugins.locate("model loader", loader)
    if name.startswith(LEROBOT):
        require_lerobot()


def find_factory(name: str, built_in: Mapping[str, str] | None = None) -> Callable[..., Any]:
    """The class or function that builds the policy of this name from its keyword arguments.

    Args:
        name: A key of `built_in`, an entry point, `PREFIX:REST` or `package.module:Class`.
        built_in: The `package.module:Class` for each short name.
    """
    loader = loader_of(name)
    if loader is None:
        return plugins.load("policy", name, built_in)

    load = plugins.load("model loader", loader)
    _, _, model = name.partition(":")
    return partial(load, model)


def loader_of(name: str) -> str | None:
    """The `package.module:Name` of the loader for a name's prefix, or `None` if it has no registered prefix."""
    prefix, colon, _ = name.partition(":")
    if not colon:
        return None
    return plugins.registered("model loader", BUILT_IN).get(prefix)
