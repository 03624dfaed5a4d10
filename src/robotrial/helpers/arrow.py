"""Importing pyarrow, with a clear error where that fails.

Each release of pyarrow works with only some releases of NumPy, and does not tell the installer.
"""

import numpy as np

from robotrial.helpers.errors import InputError

__all__ = ["pa", "pc", "pq"]

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError as error:
    _wanted = "pyarrow<26" if np.__version__.startswith("1.") else "pyarrow>=16"
    raise InputError(
        f"Datasets need pyarrow, which cannot be imported beside NumPy {np.__version__} ({error}). "
        f"Install one that can with: pip install '{_wanted}'"
    ) from error
