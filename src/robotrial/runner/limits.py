"""The cores and the memory that this job may use, which in a container or under Slurm are fewer than the host's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")
_MIB = 2**20


def cores() -> int:
    """A quota of part of a core counts as a whole one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    bounds: list[float] = [allowed, *_slurm("SLURM_CPUS_ON_NODE")]
    for group in _control_groups("cpu"):
        version_2 = _numbers(group / "cpu.max")
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        for quota_and_period in (version_2, version_1):
            if len(quota_and_period) == 2:
                quota, period = quota_and_period
                bounds.append(quota / period)
    return math.ceil(min(bounds))


def memory_gb() -> float:
    bounds = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    bounds += [mib * _MIB for mib in _slurm("SLURM_MEM_PER_NODE")]
    bounds += [mib * _MIB * cpus for mib in _slurm("SLURM_MEM_PER_CPU") for cpus in _slurm("SLURM_CPUS_ON_NODE")]
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            bounds += _numbers(group / name)
    return min(bounds) / 2**30


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, as the limits of each apply."""
    memberships = [line.split(":", 2) for line in _read(_PROCESS / "cgroup").splitlines()]
    for line in _read(_PROCESS / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind = file_system.split()[0]
        options = file_system.split()[-1].split(",")
        if kind == "cgroup2":
            paths = [path for _, controllers, path in memberships if not controllers]
        elif kind == "cgroup" and controller in options:
            paths = [path for _, controllers, path in memberships if controller in controllers.split(",")]
        else:
            continue
        root, mount_point = mount.split()[3:5]  # A container sees only the part of the tree under this root.
        for path in map(Path, paths):
            if path.is_relative_to(root):
                group = path.relative_to(root)
                yield from (mount_point / level for level in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """The limits in a file. It writes max or -1 where there is none."""
    return [int(word) for word in _read(path).split() if word.isdecimal()]


def _slurm(variable: str) -> list[int]:
    """The job's share, if the variable gives one. Not every cluster enforces it with a cgroup. 0 means all."""
    value = os.environ.get(variable, "")
    return [int(value)] if value.isdecimal() and int(value) else []


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
