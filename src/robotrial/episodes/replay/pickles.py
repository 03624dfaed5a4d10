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


class _Array(list[Any]):
    def __init__(self, *_: Any) -> None:
        super().__init__()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.extend(_from_buffer(data, dtype, shape or (1,), "F" if fortran else "C"))


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> Any:
    values = np.frombuffer(data, dtype.dtype)
    return values.reshape(shape, order=order).tolist() if values.size else []


def _scalar(dtype: _Dtype, data: bytes) -> Any:
    return np.frombuffer(data, dtype.dtype).item() if data else ""


_STAND_INS: dict[str, Any] = {
    "_codecs.encode": lambda text, _: text.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": dict,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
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
    """NumPy's numbers and arrays become Python's numbers and lists."""
    return _DataUnpickler(io.BytesIO(content)).load()
