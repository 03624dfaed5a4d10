"""Warp and MuJoCo Warp, imported with the garbage collector paused.

They keep the syntax tree of every kernel. Searching those for garbage would take a third of the import.
"""

import gc

__all__ = ["mjw", "wp"]

_was_collecting = gc.isenabled()
gc.collect()  # Garbage that is frozen would stay for good.
gc.disable()
try:
    import mujoco_warp as mjw
    import warp as wp

    gc.freeze()
finally:
    if _was_collecting:
        gc.enable()
