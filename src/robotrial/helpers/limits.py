"""The cores and the memory that this job may use, which in a container or under Slurm are fewer than the host's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
_MIB = 2**20
_GIB = 2**30
_MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")


def cores() -> int:
    """How many cores this job may use. A quota of part of a core counts as a whole one."""
    limits: list[float] = [_schedulable_cores()]

    slurm_cores = _slurm_share("SLURM_CPUS_ON_NODE")
    if slurm_cores:
        limits.append(slurm_cores)

    for cgroup in _cgroup_folders("cpu"):
        version_2 = _read_limits(cgroup / "cpu.max")
        version_1 = _read_limits(cgroup / "cpu.cfs_quota_us") + _read_limits(cgroup / "cpu.cfs_period_us")
        for quota_and_period in (version_2, version_1):
            if len(quota_and_period) == 2:  # Without a quota there is only the period.
                quota, period = quota_and_period
                limits.append(quota / period)
    return math.ceil(min(limits))


def memory_gb() -> float:
    """How much memory this job may use, in GiB."""
    limits_bytes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]

    mib_per_node = _slurm_share("SLURM_MEM_PER_NODE")
    if mib_per_node:
        limits_bytes.append(mib_per_node * _MIB)
    mib_per_core = _slurm_share("SLURM_MEM_PER_CPU")
    slurm_cores = _slurm_share("SLURM_CPUS_ON_NODE")
    if mib_per_core and slurm_cores:
        limits_bytes.append(mib_per_core * _MIB * slurm_cores)

    for cgroup in _cgroup_folders("memory"):
        for name in _MEMORY_LIMIT_FILES:
            limits_bytes += _read_limits(cgroup / name)
    return min(limits_bytes) / _GIB


def _schedulable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _slurm_share(variable: str) -> int:
    """The job's share as Slurm states it, or 0 for no limit. Not every cluster enforces it with a cgroup."""
    value = os.environ.get(variable, "")
    if not value.isdecimal():
        return 0
    return int(value)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, as the limits of each apply."""
    for mount in _read_text(_PROCESS / "mountinfo").splitlines():
        mount_text, _, file_system_text = mount.partition(" - ")
        file_system_type, *_, mount_options = file_system_text.split()
        if file_system_type == "cgroup2":
            cgroups = _own_cgroups(controller="")  # Version 2 has one tree for all controllers, and names none.
        elif file_system_type == "cgroup" and controller in mount_options.split(","):
            cgroups = _own_cgroups(controller)
        else:
            continue

        root, mount_point = mount_text.split()[3:5]  # A container sees only the part of the tree under this root.
        for cgroup in cgroups:
            if not cgroup.is_relative_to(root):
                continue
            relative = cgroup.relative_to(root)
            for level in (relative, *relative.parents):
                yield mount_point / level


def _own_cgroups(controller: str) -> list[Path]:
    """The paths of the cgroups that this process is in, within the tree of a controller."""
    paths = []
    for membership in _read_text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = membership.split(":", 2)
        if controller in controllers.split(","):
            paths.append(Path(path))
    return paths


def _read_limits(path: Path) -> list[int]:
    """The numbers in a cgroup's file. The kernel writes max or -1 where there is no limit, which are left out."""
    return [int(word) for word in _read_text(path).split() if word.isdecimal()]


def _read_text(path: Path) -> str:
    """A file's text, or an empty one if the file cannot be read."""
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
