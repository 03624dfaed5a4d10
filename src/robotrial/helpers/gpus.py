"""The NVIDIA GPUs that this process may use, and the variable that places another process on some of them."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache

VISIBLE = "CUDA_VISIBLE_DEVICES"
_CARD_LINE = re.compile(r"GPU (?P<index>\d+): (?P<name>.+) \(UUID: ")
_INSTANCE_LINE = re.compile(r"\s+MIG (?P<profile>\S+?\.(?P<gb>\d+)gb\S*)\s.*\(UUID: (?P<uuid>\S+)\)")


@dataclass(frozen=True)
class Gpu:
    """A card, or a MIG instance of one."""

    uuid: str
    name: str
    index: int
    """The number that `nvidia-smi` gives the card."""
    instance_gb: int | None = None
    """The memory of a MIG instance."""


@cache
def gpus() -> tuple[Gpu, ...]:
    """The GPUs of this process, numbered as in CUDA_VISIBLE_DEVICES, or else as by `nvidia-smi`."""
    return visible_under(os.environ.get(VISIBLE))


def visible_under(listed: str | None) -> tuple[Gpu, ...]:
    """The GPUs that this value of CUDA_VISIBLE_DEVICES names.

    As in CUDA, the list ends at the first entry that names no single GPU, and is void if it names one twice.
    """
    if listed is None:
        return _cards()
    visible = []
    for entry in listed.split(","):
        matches = _named_by(entry.strip())
        if len(matches) != 1:
            break
        if matches[0] in visible:
            return ()
        visible.append(matches[0])
    return tuple(visible)


def free_gb() -> dict[str, float]:
    """The free memory of each card, by UUID."""
    return {uuid: int(mib) / 1024 for uuid, mib in _query("uuid,memory.free") if mib.isdigit()}


def placed_on(*numbers: int) -> dict[str, str]:
    """The environment in which a process sees only these of the `gpus()`, or all of them if none is given."""
    if not gpus() and VISIBLE in os.environ:  # A child gets no card that is hidden from this process.
        return {}
    if not numbers:
        return {}
    names = [_name_for_cuda(number) for number in dict.fromkeys(numbers)]
    return {VISIBLE: ",".join(names)}


def choose_opengl_backend() -> None:
    """Set MUJOCO_GL for rendering without a display, unless the user has. MuJoCo reads it when it is imported."""
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", preferred_opengl_backend())


def preferred_opengl_backend() -> str:
    """EGL on a GPU, and else OSMesa. One that PYOPENGL_PLATFORM names comes first, as MuJoCo refuses any other."""
    backend = os.environ.get("PYOPENGL_PLATFORM", "").lower()
    if backend in ("egl", "osmesa"):
        return backend
    return "egl" if gpus() else "osmesa"


def _name_for_cuda(number: int) -> str:
    """A GPU's UUID, or its number where `nvidia-smi` lists none."""
    if not gpus():
        return str(number)
    return gpus()[number].uuid


def _named_by(entry: str) -> list[Gpu]:
    """The GPUs that fit one entry of CUDA_VISIBLE_DEVICES.

    An entry is a card's number, the place of a MIG instance on its card, or the beginning of a UUID.
    """
    number = re.match(r"[0-9]+", entry)
    if number:
        return [card for card in _cards() if card.index == int(number[0])]

    place = re.fullmatch(r"MIG-(?P<card>GPU-[^/]+)/\d+/\d+", entry)
    if place:  # `nvidia-smi -L` does not say which instance lies there, so the smallest stands for it.
        card_indices = [card.index for card in _named_by(place["card"])]
        on_card = [replace(instance, uuid=entry) for instance in _instances() if instance.index in card_indices]
        on_card.sort(key=lambda instance: instance.instance_gb or 0)
        return on_card[:1]

    uuid = re.fullmatch(r"(?P<kind>GPU|MIG)-(?P<beginning>.+)", entry)
    if not uuid:
        return []
    candidates = _cards()
    if uuid["kind"] == "MIG":
        candidates += _instances()
    beginning = uuid["beginning"].lower()
    return [gpu for gpu in candidates if gpu.uuid.partition("-")[2].startswith(beginning)]


@cache
def _cards() -> tuple[Gpu, ...]:
    return tuple(Gpu(uuid, name, int(index)) for index, uuid, name in _query("index,uuid,name"))


@cache
def _instances() -> tuple[Gpu, ...]:
    """The MIG instances, each of which `nvidia-smi -L` lists under its card."""
    instances = []
    card = None
    for line in _nvidia_smi("-L"):
        card = _CARD_LINE.match(line) or card
        instance = _INSTANCE_LINE.match(line)
        if card and instance:
            name = f"{card['name']} MIG {instance['profile']}"
            instances.append(Gpu(instance["uuid"], name, int(card["index"]), int(instance["gb"])))
    return tuple(instances)


def _query(fields: str) -> list[list[str]]:
    """One row for each card. Other lines, such as the driver's warnings, are left out."""
    commas = fields.count(",")
    lines = _nvidia_smi(f"--query-gpu={fields}", "--format=csv,noheader,nounits")
    return [line.split(", ", commas) for line in lines if line.count(", ") >= commas]


def _nvidia_smi(*arguments: str) -> list[str]:
    try:
        ended = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return ended.stdout.splitlines()
