"""Loading a lerobot model with all of its weights, or not at all.

By default lerobot goes on when weights do not fit. Some of its classes do so even under `strict`, and only print.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lerobot.policies.factory import get_policy_class
from safetensors import SafetensorError

from robotrial.helpers.errors import InputError, describe

_WEIGHTS = "model.safetensors"
_LONGEST_CAUSE = 400


def load_model(folder: Path, config: Any) -> Any:
    """The model of a checkpoint, on its device and in evaluation mode. A PEFT adapter is put on its base.

    Raises:
        InputError: If a weight is missing, is left over, or has another shape.
    """
    if config.use_peft:
        model = _load_adapted(folder, config)
    else:
        model = _load_strictly(folder, config)
    return model.to(config.device).eval()


def _load_adapted(folder: Path, config: Any) -> Any:
    from peft import PeftConfig, PeftModel

    adapter = PeftConfig.from_pretrained(str(folder))
    if not adapter.base_model_name_or_path:
        raise InputError(f"The adapter in {folder} names no base model. Set base_model_name_or_path in its config.")
    model = _load_strictly(adapter.base_model_name_or_path, config, revision=adapter.revision)

    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*missing adapter keys")
        try:
            PeftModel.from_pretrained(model, str(folder), config=adapter)  # It changes the model's layers in place.
        except (RuntimeError, UserWarning) as error:
            raise _misfit(folder, describe(error)) from error
    return model


def _load_strictly(source: Path | str, config: Any, revision: str | None = None) -> Any:
    model_class = get_policy_class(config.type)
    with _watching_loads(model_class) as failures:
        try:
            model = model_class.from_pretrained(str(source), config=config, revision=revision, strict=True)
        except (OSError, SafetensorError) as error:
            raise InputError(
                f"lerobot cannot build the model of {source} ({describe(error)}). Check that its {_WEIGHTS} is there "
                "and whole, and that the Hugging Face Hub gives any model that it is built on."
            ) from error
        except RuntimeError as error:
            if not failures:  # No weights were at hand yet, as when the GPU is full.
                raise
            raise _misfit(source, describe(error)) from error

    if not failures:
        raise InputError(f"lerobot has read no weights from {source}. Check that its {_WEIGHTS} is there and whole.")
    if failures[-1] is not None:
        raise _misfit(source, failures[-1])
    return model


@contextmanager
def _watching_loads(model_class: Any) -> Iterator[list[str | None]]:
    """Yield a list that gets an entry for each call of the class's `load_state_dict`: what went wrong, or `None`."""
    failures: list[str | None] = []
    load_state_dict = model_class.load_state_dict
    was_inherited = "load_state_dict" not in vars(model_class)

    def watched(model: Any, weights: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        try:
            result = load_state_dict(model, weights, *args, **kwargs)
        except Exception as error:
            failures.append(describe(error))
            raise
        failures.append(_unloaded(model, result.missing_keys))
        return result

    model_class.load_state_dict = watched
    try:
        yield failures
    finally:
        if was_inherited:
            del model_class.load_state_dict
        else:
            model_class.load_state_dict = load_state_dict


def _unloaded(model: Any, missing_keys: list[str]) -> str | None:
    """Words for the weights that a load has left as they were, if any. One that is tied to another counts as loaded."""
    storages = {name: tensor.untyped_storage().data_ptr() for name, tensor in model.state_dict().items()}
    missing = set(missing_keys)
    loaded_storages = {storage for name, storage in storages.items() if name not in missing}
    unloaded = [name for name in missing_keys if storages.get(name) not in loaded_storages]
    if not unloaded:
        return None
    return f"missing: {', '.join(unloaded)}"


def _misfit(source: Path | str, cause: str) -> InputError:
    short_cause = " ".join(cause.split())[:_LONGEST_CAUSE]
    return InputError(
        f"The weights of {source} do not fit its configuration ({short_cause}). "
        "Use the lerobot that saved it, and change no size of the model in --policy-args."
    )
