"""Pointing MuJoCo's OpenGL at a worker's GPU.

EGL ignores CUDA_VISIBLE_DEVICES and numbers its devices in an order of its own. Simulators that draw with MuJoCo take
such a number from MUJOCO_EGL_DEVICE_ID. Run as a script, this file prints the UUIDs of EGL's devices, so that the run's
own process loads no graphics driver.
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

_PACKAGES_THAT_CROSS_CHECK = ("robosuite",)
"""The packages that assert on import that the text of CUDA_VISIBLE_DEVICES contains EGL's device number."""
_EGL_DEVICE_UUID_EXT = 0x335C
_UUID_BYTES = 16
_MAX_DEVICES = 64
_QUERY_TIMEOUT_S = 60
_UNIDENTIFIED = "unidentified"


def drawing_variables(placement: Mapping[str, str]) -> dict[str, str]:
    """The environment variables that make a worker draw on the first GPU that it sees.

    The user's own choice of a device holds unless the worker is placed on a GPU.

    Args:
        placement: The variables that the worker gets besides those of this process.
    """
    if DEVICE_ID in os.environ and VISIBLE not in placement:
        return {}

    visible_list = placement.get(VISIBLE, os.environ.get(VISIBLE))
    if not visible_list:
        return {}
    visible_gpus = visible_under(visible_list)
    if not visible_gpus:
        return {}
    device = _device_number(visible_gpus[0])
    if device is None:
        return {}

    variables = {DEVICE_ID: str(device)}
    is_cross_checked = any(find_spec(package) for package in _PACKAGES_THAT_CROSS_CHECK)
    if is_cross_checked and str(device) not in visible_list:
        variables[VISIBLE] = f"{visible_list},-1,{device}"  # CUDA reads nothing after a -1.
    return variables


def _device_number(gpu: Gpu) -> int | None:
    """A GPU's number in EGL's order, or `None` if EGL does not have it.

    Where EGL does not identify its devices, as with an old driver, they are taken to be in `nvidia-smi`'s order.
    """
    if gpu.instance_gb is not None:  # MIG instances have no OpenGL.
        return None

    uuids = _device_uuids()
    if gpu.uuid in uuids:
        return uuids.index(gpu.uuid)

    is_unidentified = gpu.index < len(uuids) and uuids[gpu.index] == _UNIDENTIFIED
    if not uuids or is_unidentified:
        return gpu.index
    return None


@cache
def _device_uuids() -> list[str]:
    """The UUIDs of EGL's devices, from a process of its own. The list is empty if that process fails."""
    command = [sys.executable, "-P", __file__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        query = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_QUERY_TIMEOUT_S, check=True
        )
    except subprocess.SubprocessError:
        return []
    return query.stdout.split()


def _print_device_uuids() -> None:
    egl = ctypes.CDLL("libEGL.so.1")
    egl.eglGetProcAddress.restype = ctypes.c_void_p
    function_at = ctypes.CFUNCTYPE(ctypes.c_uint)

    query_devices = function_at(egl.eglGetProcAddress(b"eglQueryDevicesEXT"))
    devices = (ctypes.c_void_p * _MAX_DEVICES)()
    num_devices = ctypes.c_int()
    query_devices(_MAX_DEVICES, devices, ctypes.byref(num_devices))

    query_address = egl.eglGetProcAddress(b"eglQueryDeviceBinaryEXT")
    for device in devices[: num_devices.value]:
        uuid = ctypes.create_string_buffer(_UUID_BYTES)
        size = ctypes.c_int()
        arguments = (ctypes.c_void_p(device), _EGL_DEVICE_UUID_EXT, len(uuid), uuid, ctypes.byref(size))
        if query_address and function_at(query_address)(*arguments):
            print(f"GPU-{UUID(bytes=uuid.raw)}")
        else:
            print(_UNIDENTIFIED)


if __name__ == "__main__":
    _print_device_uuids()
