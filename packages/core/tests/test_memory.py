import pytest

import tectum
from tectum import _memory

GIB = 2**30


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Files as the kernel's cgroup documentation describes them."""
    monkeypatch.setattr(_memory, "_PROCESS_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(_memory, "_GROUPS", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    "files",
    [
        {
            "cgroup": "0::/job/step",
            "job/step/memory.max": "max",
            "job/memory.max": GIB,
            "job/memory.stat": f"anon {GIB // 2}\nfile {GIB // 2}\nshmem {GIB // 4}",
        },
        {
            "cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/",
            "memory/memory.limit_in_bytes": GIB,
            "memory/memory.stat": f"total_cache {GIB // 4}\ntotal_rss {3 * GIB // 4}",
        },
    ],
    ids=["v2", "v1"],
)
def test_a_containers_limit_counts_and_its_file_cache_does_not(groups, files):
    groups(files)
    tectum.require_memory(GIB // 4, "This", "")
    wording = "This needs 300.0 MiB of memory, and 256.0 MiB is free in this container. Use less."
    with pytest.raises(MemoryError, match=wording):
        tectum.require_memory(300 * 2**20, "This", "Use less.")


def test_the_machines_memory_counts_where_there_are_no_groups(groups):
    with pytest.raises(tectum.TectumError, match=r"needs over 1,000 EiB .* free on this machine"):
        tectum.require_memory(10**400, "This", "")


def test_a_small_size_asks_the_system_nothing(monkeypatch):
    monkeypatch.setattr(_memory, "_headrooms", lambda: pytest.fail("asked"))
    assert tectum.require_memory(2**20, "This", "") is None
