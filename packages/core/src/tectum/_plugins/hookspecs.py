"""The hooks that a plugin may implement, in a module named in the entry-point group ``tectum``.

Such a module is imported by every command, so it should import nothing heavy at the top.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from pathlib import Path

    from tectum._dataset import Dataset
    from tectum._fit import Run

hookspec = pluggy.HookspecMarker("tectum")
hookimpl = pluggy.HookimplMarker("tectum")
"""The decorator that marks a function or method as one of tectum's hooks."""

Components = Mapping[str, Callable[..., Any]] | None


@hookspec
def tectum_layers() -> Components:
    """Return layers by name, where the names are only known at run time."""


@hookspec
def tectum_trainers() -> Components:
    """Return trainers by name."""


@hookspec
def tectum_environments() -> Components:
    """Return environments by name."""


@hookspec
def tectum_losses() -> Components:
    """Return losses by name."""


@hookspec
def tectum_backends() -> Components:
    """Return backends by name."""


@hookspec
def tectum_models() -> Components:
    """Return models by name."""


@hookspec
def tectum_datasets() -> Components:
    """Return data sets by name."""


@hookspec(firstresult=True)
def tectum_read_data(source: str, options: Mapping[str, Any]) -> Dataset | None:
    """Read a file, folder or name, or return None if it is not of a kind that you know.

    ``options`` holds the user's data options, laid over the ``schema`` of the training data when
    these are further data for the same model. Targets may then be absent. For a model that was
    saved without a schema, ``input_count`` and, if known, ``input_columns`` stand in for it.

    Look up only the options that you understand: one of the user's that no reader looks up is
    refused as not applying.
    """


@hookspec
def tectum_data_options() -> Mapping[str, str] | None:
    """Return options, with their help texts, for the commands that read data."""


@hookspec(firstresult=True)
def tectum_open_model(path: Path) -> object | None:
    """Open a model file of another program, or return None if it is not of a kind that you know."""


@hookspec(firstresult=True)
def tectum_convert(source: Path, target: Path) -> bool | None:
    """Convert a file that is no model and return True, or return None to leave it to others."""


@hookspec(firstresult=True)
def tectum_propose_model(data: Dataset) -> str | None:
    """Return the spec of a model that suits these data, or None."""


@hookspec
def tectum_commands() -> Mapping[str, Callable[..., None]] | None:
    """Return commands by name, each a function annotated for Typer."""


@hookspec
def tectum_run_start(run: Run, epochs: int) -> None:
    """Training starts, or resumes after ``run.epoch``, and will end by ``epochs``."""


@hookspec
def tectum_run_progress(run: Run, record: Mapping[str, float]) -> None:
    """An epoch has ended with these scores."""


@hookspec
def tectum_run_end(run: Run) -> None:
    """Training has ended, for the reason in ``run.stopped``."""
