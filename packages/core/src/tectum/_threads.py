"""How many threads a plugin should use."""

import functools
import os


def thread_limit() -> int:
    """``OMP_NUM_THREADS``, which joblib sets in its workers, or else the usable cores."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return int(limit) if limit.isdecimal() and int(limit) else _cores()


@functools.cache
def _cores() -> int:
    import joblib

    return joblib.cpu_count()
