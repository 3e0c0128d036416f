"""Checks on the files that a command will write, made before it starts its work."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tectum._errors import TectumError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]


def check_output(path: Path, *, replace: bool = False) -> None:
    """Refuse a path that cannot be written, or that is taken unless it may be replaced."""
    if path.exists():
        if not path.is_file():
            raise TectumError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        if not replace:
            raise TectumError(f"{path} exists. Choose another name, or replace it with --force.")
        if not os.access(path, os.W_OK):
            raise TectumError(f"Cannot write {path}: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise TectumError(f"Cannot write {path}: {error.strerror}.") from error


def figure_for(path: Path) -> Figure:
    """An empty matplotlib figure, once it is known that it can be saved at ``path``."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise TectumError(
            "Plots need matplotlib, which is in tectum's extra 'plot': pip install matplotlib"
        ) from error
    figure = Figure(layout="constrained", dpi=150)
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise TectumError(f"The name of the plot {path} must end in one of {', '.join(formats)}.")
    check_output(path, replace=True)
    return figure
