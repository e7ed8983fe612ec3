"""A container's limits, read from a made-up tree of control groups on a machine of 64 cores and 256 GiB."""

import os
import sys

import proclimits
import psutil
import pytest

from maxent._util import threads
from maxent._util.memory import installed_memory, require_memory
from maxent.errors import MaxentError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
GIB, UNLIMITED = 2**30, 2**63 - 4096


def version_1(memory=UNLIMITED, quota=-1):
    memory = {"limit_in_bytes": memory, "usage_in_bytes": 1000, "stat": "total_inactive_file 0"}
    cpu = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 100_000}
    return cpu | {f"memory.{name}": value for name, value in memory.items()}


def version_2(memory="max", quota="max"):
    return {
        "memory.max": memory,
        "memory.current": 1000,
        "memory.stat": "inactive_file 0",
        "cpu.max": f"{quota} 100000",
    }


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def forget():
        proclimits.clear_cache()
        threads._cpu_quota.cache_clear()

    def enter(version, pod, container):
        for group, limits in {"": {}, "pod": pod, "pod/container": container}.items():
            (folder := tmp_path / "cgroup" / group).mkdir()
            for name, value in version(**limits).items():
                (folder / name).write_text(f"{value}\n")
        member, mount = ("0:", "cgroup2 x rw") if version is version_2 else ("1:cpu,memory", "cgroup x rw,cpu,memory")
        system = {
            "_PROC_SELF_CGROUP": f"{member}:/pod/container",
            "_PROC_SELF_MOUNTINFO": f"1 0 0:1 / {tmp_path / 'cgroup'} rw - {mount}",
            "_PROC_MEMINFO": f"MemTotal: {256 * 2**20} kB",
            "_SYS_CPU_ONLINE": "0-63",
        }
        for name, content in system.items():
            (tmp_path / name).write_text(f"{content}\n")
            monkeypatch.setattr(f"proclimits._cgroup.{name}", tmp_path / name)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(48))
        forget()

    yield enter
    forget()


@pytest.mark.parametrize("version", [version_1, version_2])
@pytest.mark.parametrize("nested", [False, True])
def test_the_tightest_limits_hold_at_any_level(enter, version, nested):
    levels = {"memory": 8 * GIB, "quota": 800_000}, {"memory": GIB, "quota": 250_000}
    enter(version, *(reversed(levels) if nested else levels))
    assert (installed_memory(), threads.thread_count(None), threads.thread_count(7)) == (GIB, 3, 7)
    with pytest.raises(MaxentError, match=r"there is 1\.0 GB"):
        require_memory(2 * GIB, "This", "Do less.")


@pytest.mark.parametrize("version", [version_1, version_2])
def test_without_limits_the_machine_and_the_affinity_count(enter, version):
    enter(version, {}, {})
    assert (installed_memory(), threads.thread_count(None)) == (psutil.virtual_memory().total, 48)
