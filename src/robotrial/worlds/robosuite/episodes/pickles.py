"""Reading a pickle that holds only data. Nothing that it names is imported or called, not even NumPy."""

import io
import pickle
from typing import Any

import numpy as np


class _Dtype:
    """Numbers and text only: NumPy trusts what a pickle says about dtypes that hold objects."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufU":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, which is not plain data")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class PickledArray:
    """A pickle makes an array first and fills it later, so its values cannot take its place."""

    def __init__(self, *_: Any) -> None:
        self.values: Any = []

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C")

    def tolist(self) -> Any:
        return self.values


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any, axes: Any = None) -> Any:
    values = np.frombuffer(data, dtype.dtype)
    if not values.size:
        return []
    array = values.reshape(shape, order="F" if order == "F" else "C")
    return (array.transpose(axes) if axes else array).tolist()


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.dtype).item() if data else ""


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


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        wanted = f"{module}.{name}"
        if (found := _STAND_INS.get(wanted.replace("numpy._core", "numpy.core"))) is None:
            raise pickle.UnpicklingError(f"it asks for {wanted}, and only plain data is read from a pickle")
        return found


def load_data(content: bytes) -> Any:
    """NumPy's numbers become Python's, and its arrays lists or `PickledArray`s."""
    return _DataUnpickler(io.BytesIO(content)).load()
