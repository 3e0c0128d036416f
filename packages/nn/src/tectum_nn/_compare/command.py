"""``tectum compare``. Every command imports this module, so it imports the rest when it runs."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tectum.cli import (
    AsJson,
    DataOptions,
    Jobs,
    Scheduler,
    figure_for,
    print_json,
    read_split,
    using_workers,
    with_data_options,
)
from tectum_nn._compare.draws import Data, is_built_in


@with_data_options
def compare(
    data: Annotated[
        str, Argument(metavar="DATA", help="A file, a folder, or the name of a data set.")
    ],
    *,
    layer: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A candidate, such as 'gru(8)'. Repeatable.")
    ] = None,
    trainer: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A candidate, such as 'rprop'. Repeatable.")
    ] = None,
    then: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A layer after each candidate. Repeatable.")
    ] = None,
    budget: Annotated[
        str | None,
        Option(metavar="N|reference", help="Resize the layers to at most so many parameters."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, help="Runs of each candidate.")] = 20,
    alpha: Annotated[float, Option(metavar="P", help="The chance of any false verdict.")] = 0.05,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    model: Annotated[
        str | None, Option(metavar="SPEC", help="Such as 'regressor(patience=None)'.")
    ] = None,
    loss: Annotated[str | None, Option(metavar="SPEC", help="What to minimise.")] = None,
    backend: Annotated[
        str | None, Option(metavar="NAME", help="Left out, the fastest that works here.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Left out, the data's own, or else 20% of them.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", min=0, help="The most epochs.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the scores and differences.")
    ] = None,
    as_json: AsJson = False,
    options: DataOptions,
) -> None:
    """Compare layers or trainers with the first, over many seeds."""
    from rich.console import Console
    from rich.progress import Progress

    from tectum_nn._compare import study

    if plot:
        figure_for(plot)  # refuses a bad name before the work is done
    given = {"loss": loss, "backend": backend, "epochs": epochs}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    settings["budget"] = int(budget) if budget and budget.isdecimal() else budget
    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task("training", total=None)
    with contextlib.redirect_stdout(sys.stderr), using_workers(jobs, scheduler), bar:
        comparison = study.compare(
            _source(data, test, options),
            layers=layer,
            trainers=trainer,
            then=then,
            seeds=seeds,
            alpha=alpha,
            jobs=jobs,
            model=model,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
            **settings,
        )
    if as_json:
        print_json(comparison.to_dict())
    else:
        comparison.print()
    if plot:
        comparison.plot(plot)


def _source(data: str, test: str | None, options: DataOptions) -> Data:
    if test is None and not options and is_built_in(data):
        return data
    split = read_split(data, options, test=test, hold_out=False)
    return replace(split.train, test=split.test)
