"""Converts DAPG's pickled policies to .npz files, without running any code that a pickle names.

python -m examples.dapg.convert hand_dapg/dapg/policies --output-dir weights
"""

import argparse
import sys
from pathlib import Path

from examples.dapg import pickles
from examples.dapg.network import Network
from robotrial import InputError


def read_policy(path: Path) -> Network:
    """Read one pickled policy. Raise an `InputError` if the file holds anything else."""
    try:
        with path.open("rb") as file:
            return _as_network(pickles.load(file))
    except Exception as error:  # A pickle of another shape can fail in any way.
        raise InputError(
            f"{path} cannot be read as a DAPG policy ({type(error).__name__}: {error}). "
            "Name the folder dapg/policies of a clone of hand_dapg, or a file in it."
        ) from error


def _as_network(policy: pickles.Call) -> Network:
    """Pick the layers and the normalisation out of a pickled `mjrl` Gaussian MLP."""
    model = policy.state["model"].state
    activation = model["nonlinearity"].arguments[1]
    if activation != "tanh":
        raise ValueError(f"its activation is {activation}, not tanh")

    layers = model["_modules"]["fc_layers"].state["_modules"].values()
    parameters = [layer.state["_parameters"] for layer in layers]
    return Network(
        weights=[pickles.read_tensor(layer["weight"]) for layer in parameters],
        biases=[pickles.read_tensor(layer["bias"]) for layer in parameters],
        in_shift=pickles.read_tensor(model["in_shift"]),
        in_scale=pickles.read_tensor(model["in_scale"]),
        out_shift=pickles.read_tensor(model["out_shift"]),
        out_scale=pickles.read_tensor(model["out_scale"]),
        log_std=pickles.read_tensor(policy.state["log_std"]),
    )


def convert(source: Path, output_dir: Path) -> None:
    """Write an .npz file for a pickle, or for each in a folder. Nothing is written unless all can be read."""
    paths = [source]
    if source.is_dir():
        paths = sorted(source.glob("*.pickle"))
    if not paths:
        raise InputError(f"{source} holds no .pickle file. Name the folder dapg/policies of a clone of hand_dapg.")

    networks = {path.stem: read_policy(path) for path in paths}
    output_dir.mkdir(parents=True, exist_ok=True)
    for name, network in networks.items():
        target = output_dir / f"{name}.npz"
        network.save(target)
        sizes = ", ".join(map(str, network.sizes))
        print(f"{target}: layers of {sizes}")


def main() -> None:
    """Convert what the command line names, and end with a one-line message if that fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="A pickle, or a folder of them.")
    parser.add_argument("--output-dir", type=Path, required=True)
    arguments = parser.parse_args()
    try:
        convert(arguments.source, arguments.output_dir)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
