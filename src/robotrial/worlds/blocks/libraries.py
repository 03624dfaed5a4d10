"""Warp and MuJoCo Warp, whose import is slow because they parse every kernel.

Of MuJoCo Warp, only the modules of the ray tracer are imported here. The physics, which takes most of the time and
memory, follows when a name is first looked up in the package itself.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from typing import Any

__all__ = ["compute_ray", "create_render_context", "make_data", "mjw", "put_model", "refit_bvh", "render", "wp"]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The syntax trees of the kernels stay. Searching those for garbage would take a third of the import."""
    was_collecting = gc.isenabled()
    gc.collect()  # Garbage that is frozen would stay for good.
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if was_collecting:
            gc.enable()


def _lazy_package(name: str) -> Any:
    """A package whose `__init__` runs when a name is first missed in it, and not when its modules are imported."""
    if name in sys.modules:
        return sys.modules[name]
    spec: Any = find_spec(name)
    package: Any = module_from_spec(spec)

    def initialize(attribute: str) -> Any:
        del package.__getattr__
        with _collector_paused():
            spec.loader.exec_module(package)
        return getattr(package, attribute)

    package.__getattr__ = initialize
    sys.modules[name] = package
    return package


mjw = _lazy_package("mujoco_warp")

with _collector_paused():
    import warp as wp
    from mujoco_warp._src.bvh import refit_bvh
    from mujoco_warp._src.io import make_data, put_model
    from mujoco_warp._src.render import render
    from mujoco_warp._src.render_util import compute_ray, create_render_context
