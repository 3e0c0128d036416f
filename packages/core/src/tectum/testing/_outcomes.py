"""What a check found. A check fails by raising, and declines to run by raising ``SkipTest``."""

import traceback
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple
from unittest import SkipTest

Checks = Mapping[str, Callable[[], object]]


class Outcome(NamedTuple):
    """How one check of a component ended."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""
    error: BaseException | None = None
    """What a failed check raised, with its traceback."""


class Report(NamedTuple):
    """The outcome of each check of one component."""

    registry: str
    name: str
    outcomes: list[Outcome]

    def reasons(self, status: str) -> dict[str, str]:
        """The checks that have "passed", "failed" or been "skipped", each with its reason."""
        return {one.check: one.reason for one in self.outcomes if one.status == status}

    def require(self) -> "Report":
        """Raise ``AssertionError`` if a check failed, and ``unittest.SkipTest`` if none ran."""
        if failed := self.reasons("failed"):
            lines = "".join(f"\n{check}: {reason}" for check, reason in failed.items())
            cause = next(one.error for one in self.outcomes if one.status == "failed")
            raise AssertionError(f"{self.name} fails {', '.join(failed)}.{lines}") from cause
        if not self.reasons("passed"):
            raise SkipTest(" ".join(self.reasons("skipped").values()))
        return self


def attempt(name: str, check: Callable[[], object]) -> Outcome:
    try:
        # Runs this short never converge, and a verdict must not hang on the caller's filters.
        with warnings.catch_warnings(action="ignore"):
            check()
    except SkipTest as skip:
        return Outcome(name, "skipped", str(skip))
    except Exception as error:
        is_verdict = isinstance(error, AssertionError) and str(error)
        reason = str(error) if is_verdict else f"{type(error).__name__}: {error}{_place(error)}"
        return Outcome(name, "failed", reason.strip(), error)
    return Outcome(name, "passed")


def _place(error: Exception) -> str:
    """The innermost line outside core, which is the likeliest to be the author's."""
    core = Path(__file__).parents[1]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not Path(frame.filename).is_relative_to(core):
            return f" ({frame.filename}, line {frame.lineno})"
    return ""
