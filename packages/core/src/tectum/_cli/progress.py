"""Run observers that show progress on stderr: a bar on a terminal, and else a line at times."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from tectum._cli.report import as_text, tell
from tectum._fit import Run
from tectum._plugins.hooks import plugged_in
from tectum._plugins.hookspecs import hookimpl

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 5.0


class Bar:
    def __init__(self, display: Progress) -> None:
        self._display, self._task = display, display.add_task("starting", total=None)

    @hookimpl
    def tectum_run_start(self, run: Run, epochs: int) -> None:
        self._display.reset(self._task, total=epochs, completed=run.epoch)

    @hookimpl
    def tectum_run_progress(self, run: Run, record: Mapping[str, float]) -> None:
        self._display.update(self._task, completed=run.epoch, description=_scores(record))


class Lines:
    """The first and the last epoch, and one every few seconds in between."""

    @hookimpl
    def tectum_run_start(self, run: Run, epochs: int) -> None:
        self._epochs, self._told, self._due = epochs, run.epoch, -math.inf

    @hookimpl
    def tectum_run_progress(self, run: Run) -> None:
        if run.seconds >= self._due:
            self._tell(run)

    @hookimpl
    def tectum_run_end(self, run: Run) -> None:
        if run.epoch > self._told:
            self._tell(run)

    def _tell(self, run: Run) -> None:
        tell(f"epoch {run.epoch}/{self._epochs}: {_scores(run.history[-1])}")
        self._told, self._due = run.epoch, run.seconds + SECONDS_BETWEEN_LINES


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        with plugged_in(Lines()):
            yield
        return
    from rich import console, progress, table

    # On a narrow terminal the scores wrap, and the bar keeps its width.
    display = progress.Progress(
        "epoch",
        progress.MofNCompleteColumn(table_column=table.Column(no_wrap=True)),
        progress.BarColumn(bar_width=20, table_column=table.Column(no_wrap=True)),
        progress.TimeElapsedColumn(table_column=table.Column(no_wrap=True)),
        progress.TextColumn("{task.description}", markup=False, table_column=table.Column()),
        console=console.Console(stderr=True),
    )
    with display, plugged_in(Bar(display)):
        yield


def _scores(record: Mapping[str, float]) -> str:
    shown = [name for name in record if name not in ("epoch", "seconds")]
    return as_text({name.replace("_", " "): record[name] for name in shown})
