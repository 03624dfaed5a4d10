"""Reading a pickle that holds only data. Nothing that it names is imported or called, not even NumPy."""

import io
import pickle
from typing import Any

import numpy as np

_PLAIN_DTYPE_KINDS = "biufU"
"""NumPy's letters for booleans, signed and unsigned integers, floats and text."""


class PickledArray:
    """Stands in for a NumPy array, and holds its values as nested lists.

    A pickle makes an array first and fills it later, so the lists cannot take its place at once.
    """

    def __init__(self, *_: Any) -> None:
        self.values: Any = []

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, data = state[-4:]
        order = "F" if is_fortran else "C"
        self.values = _from_buffer(data, dtype, shape, order)

    def tolist(self) -> Any:
        """The values, as `np.ndarray.tolist` would give them."""
        return self.values


def load_data(content: bytes) -> Any:
    """Unpickle plain data. NumPy's numbers become Python's, and its arrays become lists or `PickledArray`s.

    Raises:
        pickle.UnpicklingError: If the pickle asks for any other class or function.
    """
    return _DataUnpickler(io.BytesIO(content)).load()


class _Dtype:
    """Stands in for a dtype of numbers or text. NumPy would trust what a pickle says about one that holds objects."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in _PLAIN_DTYPE_KINDS:
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, which is not plain data")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        byte_order = state[1]
        self.dtype = self.dtype.newbyteorder(byte_order)


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> Any:
    """Stands in for NumPy's `_frombuffer`, and gives nested lists."""
    values = np.frombuffer(data, dtype.dtype)
    if not values.size:
        return []

    if order != "F":
        order = "C"
    array = values.reshape(shape, order=order)
    if axes:
        array = array.transpose(axes)
    return array.tolist()


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    """Stands in for NumPy's `scalar`, and gives a Python number or text. Only an empty text has no bytes."""
    if not data:
        return ""
    return np.frombuffer(data, dtype.dtype).item()


_STAND_INS: dict[str, Any] = {
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": dict,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": PickledArray,
    "numpy.core.multiarray._reconstruct": PickledArray,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
}
"""All that a pickle may ask for, and what it gets in its place."""


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}"
        numpy_1_name = wanted.replace("numpy._core", "numpy.core")
        if numpy_1_name not in _STAND_INS:
            raise pickle.UnpicklingError(f"it asks for {wanted}, and only plain data is read from a pickle")
        return _STAND_INS[numpy_1_name]
