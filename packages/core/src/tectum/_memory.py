"""Refusing work that cannot fit, before it starts.

Linux grants most allocations, and kills the process later, once it touches too much of them. So
catching ``MemoryError`` is not enough.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tectum._errors import MemoryLimitError

_WORTH_ASKING = 64 * 2**20
"""From this size on, asking what is free takes far less time than filling the memory."""

_PROCESS_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_GROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
"""In cgroups v2 and v1: the limit's file, and the entries of memory.stat that are no mere cache."""


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise ``MemoryLimitError`` unless ``size`` more bytes are free. Small sizes cost nothing.

    >>> require_memory(2**60, "This table", "Use fewer rows.")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    tectum._errors.MemoryLimitError: This table needs 1.0 EiB of memory, and ... Use fewer rows.
    """
    if size < _WORTH_ASKING:
        return
    free, where = min(_headrooms())
    if size > free:
        raise MemoryLimitError(
            f"{job} needs {_in_units(size)} of memory, and {_in_units(max(free, 0))} is free "
            f"{where}. {advice}"
        )


def size_of(nest: object) -> int:
    """The bytes of all the arrays in a nest of dicts, lists and tuples."""
    if isinstance(nest, dict | list | tuple):
        return sum(map(size_of, nest.values() if isinstance(nest, dict) else nest))
    return getattr(nest, "nbytes", 0)


def _headrooms() -> Iterator[tuple[int, str]]:
    import psutil

    yield psutil.virtual_memory().available, "on this machine"
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            yield limit - process.memory_info().vms, "under ulimit -v"
    for folder, limit_file, entries in _control_groups():
        with contextlib.suppress(OSError, ValueError):  # without a limit: no file, or "max"
            limit = int((folder / limit_file).read_text())
            usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            yield limit - sum(int(usage.get(name, 0)) for name in entries), "in this container"


def _control_groups() -> Iterator[tuple[Path, str, tuple[str, ...]]]:
    """Docker, Kubernetes and Slurm limit a process's group or one above it; psutil sees neither."""
    for line in _PROCESS_GROUPS.read_text().splitlines() if _PROCESS_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _GROUP_FILES:
            group = Path(name.lstrip("/"))
            for level in group, *group.parents:
                yield _GROUPS / controller / level, *_GROUP_FILES[controller]


def _in_units(size: float) -> str:
    for power, unit in enumerate(("MiB", "GiB", "TiB", "PiB", "EiB"), 2):
        if size < 1024 ** (power + 1):
            return f"{size / 1024**power:.1f} {unit}"
    return "over 1,000 EiB"
