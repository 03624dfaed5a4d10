"""Pointing MuJoCo's OpenGL at a worker's card.

EGL ignores CUDA_VISIBLE_DEVICES and has an order of its own. MuJoCo and robosuite take a place in that order from
MUJOCO_EGL_DEVICE_ID. Run as a script, this file prints the UUIDs of EGL's devices, so that the run's own process
loads no graphics driver.
"""

import ctypes
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from uuid import UUID

from robotrial.helpers.gpus import VISIBLE, Gpu, visible_under

DEVICE_ID = "MUJOCO_EGL_DEVICE_ID"
_EGL_DEVICE_UUID_EXT = 0x335C
_MAX_DEVICES = 64
_UNIDENTIFIED = "unidentified"


def drawing_variables(placement: Mapping[str, str]) -> dict[str, str]:
    """What a worker with these variables also needs, in order to draw on the first card that it sees.

    The user's own choice of a device holds unless the worker is placed on a card.
    """
    if DEVICE_ID in os.environ and VISIBLE not in placement:
        return {}
    listed = placement.get(VISIBLE, os.environ.get(VISIBLE))
    cards = visible_under(listed) if listed else ()
    device = _device_of(cards[0]) if cards else None
    if device is None:
        return {}
    variables = {DEVICE_ID: str(device)}
    if find_spec("robosuite") and str(device) not in str(listed):
        # robosuite asserts that the number occurs in this text. CUDA reads nothing after a -1.
        variables[VISIBLE] = f"{listed},-1,{device}"
    return variables


def _device_of(card: Gpu) -> int | None:
    """Where EGL does not identify its devices, as with an old driver, they are taken to be in `nvidia-smi`'s order."""
    if card.instance_gb is not None:  # MIG instances have no OpenGL.
        return None
    uuids = _device_uuids()
    if card.uuid in uuids:
        return uuids.index(card.uuid)
    if not uuids or uuids[card.index : card.index + 1] == [_UNIDENTIFIED]:
        return card.index
    return None


@cache
def _device_uuids() -> list[str]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        command = [sys.executable, "-P", __file__]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError:
        return []
    return ended.stdout.split()


def _print_device_uuids() -> None:
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = ctypes.c_void_p
    function = ctypes.CFUNCTYPE(ctypes.c_uint)
    query_devices = function(egl.eglGetProcAddress(b"eglQueryDevicesEXT"))
    devices = (ctypes.c_void_p * _MAX_DEVICES)()
    count = ctypes.c_int()
    query_devices(_MAX_DEVICES, devices, ctypes.byref(count))

    address = egl.eglGetProcAddress(b"eglQueryDeviceBinaryEXT")
    for device in devices[: count.value]:
        uuid = ctypes.create_string_buffer(16)
        size = ctypes.c_int()
        arguments = ctypes.c_void_p(device), _EGL_DEVICE_UUID_EXT, len(uuid), uuid, ctypes.byref(size)
        is_identified = address and function(address)(*arguments)
        print(f"GPU-{UUID(bytes=uuid.raw)}" if is_identified else _UNIDENTIFIED)


if __name__ == "__main__":
    _print_device_uuids()
