"""What a job has of its machine: cores, memory and GPUs."""

import os
import time
from pathlib import Path

import pytest
from support.commands import call
from support.toy import Toy

from robotrial import RunConfig
from robotrial.helpers import gpus, limits
from robotrial.runner import egl, machine
from robotrial.worlds.robosuite.task import RobosuiteTask

CARDS = ["GPU-aaaa1111-bb", "GPU-aaaa2222-bb", "GPU-cccc2222-dd", "GPU-eeee3333-ff"]
LISTING = f"""GPU 0: Card (UUID: {CARDS[0]})
GPU 1: Card (UUID: {CARDS[1]})
  MIG 3g.20gb     Device  0: (UUID: MIG-1234-aa)
  MIG 1g.5gb      Device  1: (UUID: MIG-5678-aa)
GPU 2: Card (UUID: {CARDS[2]})
GPU 3: Card (UUID: {CARDS[3]})"""
GIB = 2**30


class Drawing(Toy):
    """Writes down the card and the EGL device that its process is given."""

    def __init__(self, config):
        super().__init__(config)
        Path(f"drawing_{os.getpid()}").write_text(f"{os.environ.get(gpus.VISIBLE)} {os.environ.get(egl.DEVICE_ID)}")

    def on_reset(self, episode):
        while len(list(Path().glob("drawing_*"))) <= self.config.num_workers:  # The run itself writes one too.
            time.sleep(0.02)


def forget_the_machine():
    for function in (gpus.gpus, gpus._cards, gpus._instances):
        function.cache_clear()


@pytest.fixture
def _four_cards(monkeypatch):
    table = "\n".join(f"{index}, {uuid}, Card" for index, uuid in enumerate(CARDS))
    free = "\n".join(f"{uuid}, 81920" for uuid in CARDS)
    script = f"case $1 in -L) echo '{LISTING}';; *free) echo '{free}';; *) echo '{table}';; esac"
    Path("nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv(gpus.VISIBLE, raising=False)
    monkeypatch.delenv(egl.DEVICE_ID, raising=False)
    forget_the_machine()
    yield
    forget_the_machine()


@pytest.mark.usefixtures("_four_cards")
@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (None, CARDS),
        ("3, 0", [CARDS[3], CARDS[0]]),
        ("", []),
        ("NoDevFiles", []),
        ("0,-1,1", [CARDS[0]]),
        ("0,7,1", [CARDS[0]]),
        ("0,0", []),
        ("GPU-cc,GPU-AAAA1", [CARDS[2], CARDS[0]]),
        ("GPU-aaaa", []),
        ("GPU-9", []),
        ("MIG-5678-aa", ["MIG-5678-aa"]),
        ("MIG-9999-aa", []),
        (f"MIG-{CARDS[1]}/2/0", [f"MIG-{CARDS[1]}/2/0"]),
        (f"MIG-{CARDS[0]}/2/0", []),
    ],
)
def test_the_visible_gpus_are_those_that_cuda_would_see(listed, expected):
    assert [card.uuid for card in gpus.visible_under(listed)] == expected


@pytest.mark.usefixtures("_four_cards")
def test_a_mig_instance_has_its_own_name_and_memory(monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE, "MIG-5678-aa")
    monkeypatch.setattr(machine, "cores", lambda: 64)
    monkeypatch.setattr(machine, "memory_gb", lambda: 512)
    assert machine.describe()["gpus"] == ["Card MIG 1g.5gb"]
    assert machine.room_for_workers() == 2


@pytest.mark.usefixtures("_four_cards")
def test_a_job_without_gpus_hands_none_to_its_workers(monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE, "NoDevFiles")
    assert machine.placed_on(0) == {}
    assert "No GPU was found" in call("run --task support.toy:Toy --policy zero --gpus 0 --dry-run").out


@pytest.mark.usefixtures("_four_cards")
def test_each_worker_draws_on_its_own_card(monkeypatch):
    monkeypatch.setattr(egl, "_device_uuids", lambda: CARDS[::-1])
    monkeypatch.setenv(egl.DEVICE_ID, "3")
    task = f"{Path(__file__).stem}:Drawing"
    ended = call(f"run --task {task} --policy zero --num-episodes 2 --videos none --num-workers 2 --gpus 2,3")
    assert ended.status == 0
    seen = sorted(path.read_text() for path in Path().glob("drawing_*"))
    assert seen == [f"{CARDS[2]} 1", f"{CARDS[3]} 0", "None 3"]


@pytest.mark.usefixtures("_four_cards")
@pytest.mark.parametrize(
    ("devices", "expected"),
    [(CARDS[::-1], "1"), (CARDS, "2"), (["unidentified"] * 4, "2"), ([], "2"), (["unidentified"], None)],
)
def test_a_worker_draws_on_the_card_that_its_job_was_given(devices, expected, monkeypatch):
    monkeypatch.setattr(egl, "_device_uuids", lambda: devices)
    monkeypatch.setenv(gpus.VISIBLE, "2")
    Path("robosuite.py").touch()
    monkeypatch.syspath_prepend(Path.cwd())
    variables = os.environ | egl.drawing_variables({})
    assert variables.get(egl.DEVICE_ID) == expected
    assert variables.get(egl.DEVICE_ID, "") in variables[gpus.VISIBLE]  # As robosuite asserts.
    assert gpus.visible_under(variables[gpus.VISIBLE]) == gpus.gpus()
    monkeypatch.setenv(egl.DEVICE_ID, "0")
    assert egl.drawing_variables({}) == {}


@pytest.fixture
def large_host(monkeypatch):
    """64 cores and 512 GiB. Returns a function that lays out the kernel's files."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 512, "SC_PAGE_SIZE": GIB}.get)
    monkeypatch.setattr(limits, "_PROCESS", Path("proc"))
    monkeypatch.setattr(machine, "gpus", tuple)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def lay_out(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(f"{text}\n")

    return lay_out


VERSION_2 = "30 25 0:26 / v2 rw shared:4 - cgroup2 cgroup2 rw\n22 1 8:1 / / rw - ext4 /dev/sda1 rw"
VERSION_1 = "31 25 0:27 {0} cpu rw - cgroup cgroup rw,cpu,cpuacct\n32 25 0:28 {0} memory rw - cgroup cgroup rw,memory"
JOBS = {
    "no cgroups": ({}, 64, 512),
    "Docker, version 2": (
        {"proc/mountinfo": VERSION_2, "proc/cgroup": "0::/", "v2/cpu.max": "250000 100000", "v2/memory.max": 8 * GIB},
        3,
        8,
    ),
    "Slurm, version 2": (
        {
            "proc/mountinfo": VERSION_2,
            "proc/cgroup": "0::/job_7/step_0",
            "v2/job_7/memory.max": 16 * GIB,
            "v2/job_7/step_0/memory.max": "max",
            "v2/job_7/step_0/cpu.max": "max 100000",
            "v2/job_8/memory.max": GIB,
        },
        64,
        16,
    ),
    "Docker, version 1": (
        {
            "proc/mountinfo": VERSION_1.format("/docker/1f"),
            "proc/cgroup": "4:memory:/docker/1f\n3:cpuset:/\n2:cpu,cpuacct:/docker/1f",
            "cpu/cpu.cfs_quota_us": 50000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 4 * GIB,
        },
        1,
        4,
    ),
    "Slurm, version 1": (
        {
            "proc/mountinfo": VERSION_1.format("/"),
            "proc/cgroup": "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/",
            "cpu/cpu.cfs_quota_us": -1,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/slurm/job_7/memory.limit_in_bytes": 24 * GIB,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
        },
        64,
        24,
    ),
}


@pytest.mark.parametrize(("files", "cores", "memory_gb"), JOBS.values(), ids=JOBS)
def test_a_job_has_what_its_cgroups_allow(files, cores, memory_gb, large_host):
    large_host(files)
    assert (machine.cores(), machine.memory_gb()) == (cores, memory_gb)
    assert machine.room_for_workers() == max(1, min(32, cores, memory_gb // 3))


@pytest.mark.usefixtures("large_host")
def test_a_job_has_what_slurm_gave_it_also_without_cgroups(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "0")
    assert (machine.cores(), machine.memory_gb()) == (6, 512)
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "2048")
    assert machine.memory_gb() == 12


@pytest.mark.usefixtures("_four_cards")
@pytest.mark.parametrize(("listed", "backend"), [("2", "egl"), ("NoDevFiles", "osmesa")])
def test_robosuite_draws_in_software_where_the_job_has_no_card(listed, backend, monkeypatch):
    Path("robosuite.py").touch()
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(os, "environ", os.environ | {gpus.VISIBLE: listed})
    os.environ.pop("MUJOCO_GL", None)
    monkeypatch.setattr(RobosuiteTask, "with_budget", lambda _, config: config)  # It would ask the real robosuite.
    RobosuiteTask(RunConfig(task="Lift"))
    assert os.environ["MUJOCO_GL"] == backend


@pytest.mark.usefixtures("_four_cards")
@pytest.mark.parametrize(
    ("listed", "chosen", "backend"),
    [
        ("2", {"PYOPENGL_PLATFORM": "osmesa"}, "osmesa"),
        ("NoDevFiles", {"PYOPENGL_PLATFORM": "EGL"}, "egl"),
        ("NoDevFiles", {"PYOPENGL_PLATFORM": ""}, "osmesa"),
        ("2", {"PYOPENGL_PLATFORM": "egl", "MUJOCO_GL": "glfw"}, "glfw"),
    ],
)
def test_the_backend_is_the_users_choice_for_mujoco_or_else_for_pyopengl(listed, chosen, backend, monkeypatch):
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    for name, value in (chosen | {gpus.VISIBLE: listed}).items():
        monkeypatch.setenv(name, value)
    gpus.choose_opengl_backend()
    assert os.environ["MUJOCO_GL"] == backend
