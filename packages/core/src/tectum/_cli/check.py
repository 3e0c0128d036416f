"""``tectum check``."""

from __future__ import annotations

import contextlib
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import typer

from tectum import testing
from tectum._backend import choose_backend
from tectum._cli.report import AsJson, print_json

_STATUSES = "passed", "failed", "skipped"


def check(
    distribution: Annotated[str, typer.Argument(help="An installed one, such as acme-cells.")],
    *,
    backend: Annotated[
        str, typer.Option(metavar="NAME", help="The one to compare with the reference.")
    ] = "auto",
    as_json: AsJson = False,
) -> None:
    """Run the conformance checks on a plugin.

    The exit status is 1 if a check fails. One that cannot run is skipped, with the reason.
    """
    choose_backend(backend)  # one that cannot work is the user's mistake, and not the plugin's
    reports, results = [], sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # what a plugin prints is no result
        for report in testing.check_distribution(distribution, backend=backend):
            reports.append(report)
            if not as_json:
                print(*_lines(report), sep="\n", file=results, flush=True)
    totals: Counter[str] = Counter(
        outcome.status for report in reports for outcome in report.outcomes
    )
    if as_json:
        components = [
            {"registry": report.registry, "name": report.name}
            | {status: report.reasons(status) for status in _STATUSES}
            for report in reports
        ]
        print_json({status: totals[status] for status in _STATUSES} | {"components": components})
    else:
        print(f"\n{', '.join(f'{totals[status]} {status}' for status in _STATUSES)}")
    if totals["failed"]:
        raise typer.Exit(1)


def _lines(report: testing.Report) -> Iterator[str]:
    counts: Counter[str] = Counter(outcome.status for outcome in report.outcomes)
    tally = ", ".join(f"{counts[status]} {status}" for status in _STATUSES if counts[status])
    yield f"{report.registry} {report.name}: {tally}"
    for check, status, reason, _ in report.outcomes:
        if status != "passed":
            yield f"  {status} {check}: {textwrap.indent(reason, '    ').lstrip()}"
