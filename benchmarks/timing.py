"""How contenders are timed, and how the results are shown."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

Contenders = Mapping[str, Callable[[], object]]

_ROUNDS = 5
_TURN_SECONDS = 0.06
_REST_SECONDS = 0.02


class Size(NamedTuple):
    steps: int
    batch: int
    inputs: int
    units: int

    def __str__(self) -> str:
        return ", ".join(map(str, self))


SIZES = (
    Size(8, 32, 4, 5),
    Size(100, 1, 8, 32),
    Size(100, 32, 16, 32),
    Size(100, 32, 64, 128),
    Size(100, 64, 256, 512),
)
ODD_SIZES = (
    Size(23, 7, 3, 11),
    Size(57, 19, 13, 50),
    Size(61, 45, 37, 97),
    Size(40, 27, 100, 300),
    Size(3000, 1, 5, 20),
)


def race(contenders: Contenders, rounds: int = _ROUNDS) -> dict[str, float]:
    """The median seconds of each. They take turns, so a busy spell of the machine hits them all."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for call in contenders.values():
        call()
    for _ in range(rounds):
        for name, call in contenders.items():
            time.sleep(_REST_SECONDS)  # for the last contender's threads to stop spinning
            turn, deadline = [], time.perf_counter() + _TURN_SECONDS
            while (began := time.perf_counter()) < deadline or not turn:
                call()
                turn.append(time.perf_counter() - began)
            times[name].append(statistics.median(turn))
    return {name: statistics.median(turns) for name, turns in times.items()}


def best(times: Mapping[str, float], prefix: str) -> float:
    """A peer may enter in several forms, and its fastest counts."""
    return min(seconds for name, seconds in times.items() if name.startswith(prefix))


def on_host(array: object) -> np.ndarray:
    return array.numpy(force=True) if hasattr(array, "numpy") else np.asarray(array)


def require_same(ours: np.ndarray, theirs: object, tolerance: float = 1e-3) -> None:
    np.testing.assert_allclose(ours, on_host(theirs), atol=tolerance * abs(ours).max())


def milliseconds(seconds: float) -> str:
    return np.format_float_positional(1e3 * seconds, 3, fractional=False, trim="-")


def ratio(value: float, target: float | None = None) -> str:
    if target is None:
        return f"{value:.{1 if value >= 0.1 else 2}f}x"
    return f"{value:.1f}x ({target:g}x{'' if value >= target else ', missed'})"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row at a time."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
