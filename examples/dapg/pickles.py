"""Reading the tensors in a pickle of torch 1, without torch. Nothing that the pickle names is imported or called."""

import io
import math
import pickle
from typing import Any, BinaryIO

import numpy as np

_EXPECTED = {
    "builtins.getattr",
    "mjrl.policies.gaussian_mlp.MLP",
    "mjrl.utils.fc_network.FCNetwork",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.dtype",
    "numpy.ndarray",
    "torch.FloatStorage",
    "torch._C._VariableFunctions",
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_tensor_v2",
    "torch.nn.backends.thnn._get_thnn_function_backend",
    "torch.nn.modules.container.ModuleList",
    "torch.nn.modules.linear.Linear",
    "torch.storage._load_from_bytes",
}
"""All that a DAPG policy's pickle names. A pickle that names anything else is refused."""
_FLOAT32 = np.dtype("<f4")
_COUNT_BYTES = 8


class Call:
    """Stands for a call that the pickle asks for. It only keeps the arguments, and the state of the result."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _RestrictedUnpickler(pickle.Unpickler):
    """Hands the pickle a subclass of `Call` for each class or function that it names."""

    def find_class(self, module: str, name: str) -> type:
        wanted = f"{module}.{name}"
        if wanted == "collections.OrderedDict":
            return dict
        if wanted not in _EXPECTED:
            raise pickle.UnpicklingError(f"it asks for {wanted}, which is no part of a DAPG policy")
        return type(name, (Call,), {"name": wanted})

    def persistent_load(self, description: Any) -> Any:
        return description


def load(file: BinaryIO) -> Any:
    """Read the next pickle of a file, with a `Call` in place of each object."""
    return _RestrictedUnpickler(file).load()


def read_tensor(call: Call) -> np.ndarray:
    """Return the float32 array that a pickled tensor or parameter stands for."""
    if call.name == "torch._utils._rebuild_parameter":
        call = call.arguments[0]
    storage, offset, shape, strides = call.arguments[:4]
    values = _read_storage(storage.arguments[0])
    if math.prod(shape) * _FLOAT32.itemsize > len(values):
        raise ValueError(f"a tensor of shape {shape} is larger than its storage")

    byte_offset = offset * _FLOAT32.itemsize
    byte_strides = [stride * _FLOAT32.itemsize for stride in strides]
    # This constructor refuses an offset or strides that reach outside the buffer.
    return np.ndarray(shape, _FLOAT32, values, byte_offset, byte_strides).copy()


def _read_storage(content: bytes) -> bytes:
    """Return the bytes of a storage's values. Before them come five pickles and the number of values."""
    file = io.BytesIO(content)
    _magic_number, _version, machine, _description, _keys = (load(file) for _ in range(5))
    if not machine["little_endian"]:
        raise ValueError("its tensors are big-endian")

    count = int.from_bytes(file.read(_COUNT_BYTES), "little")
    values = file.read()
    if len(values) != count * _FLOAT32.itemsize:
        raise ValueError(f"a storage of {count} values has {len(values)} bytes")
    return values
