"""``--jobs`` and ``--scheduler``."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

from tectum._errors import TectumError

Jobs = Annotated[
    int | None,
    Option(metavar="N", help="Workers for seeds, populations and rollouts; -1 is one a core."),
]
"""The annotation of a command's ``--jobs``, for ``using_workers``."""
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]
"""The annotation of a command's ``--scheduler``, for ``using_workers``."""


@contextlib.contextmanager
def using_workers(jobs: int | None, scheduler: str | None) -> Iterator[None]:
    """Set joblib, and so ``tectum.Workers`` and scikit-learn, to what the two options ask for."""
    if jobs == 0:
        raise TectumError("--jobs takes a number of workers, or -1 for all cores, not 0.")
    if jobs is None and scheduler is None:
        yield
        return
    import joblib

    if scheduler is None:
        with joblib.parallel_config(n_jobs=jobs):
            yield
    else:
        with (
            _connect(scheduler) as client,
            joblib.parallel_config("dask", client=client, n_jobs=jobs or -1),
        ):
            yield


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise TectumError("--scheduler needs Dask: pip install distributed") from error
    advice = "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
    if not address.strip():  # for which Dask would start a cluster of its own
        raise TectumError(f"--scheduler is empty. {advice}")
    try:
        return Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise TectumError(f"No Dask scheduler answers at {address}: {error}. {advice}") from error
