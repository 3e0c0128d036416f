"""``tectum convert``."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tectum._cli.notes import Notes
from tectum._cli.outputs import Force, check_output
from tectum._cli.report import tell
from tectum._errors import ModelFileError
from tectum._files import load, save
from tectum._plugins.hooks import hooks


def convert(
    file: Annotated[Path, Argument(metavar="FILE", help="A file that a plugin knows.")],
    out: Annotated[Path, Argument(metavar="OUT", help="The file to write.")],
    *,
    force: Force = False,
) -> None:
    """Convert another program's model, or other file, for tectum."""
    if not file.exists():
        raise ModelFileError(f"There is no file {file}.")
    check_output(out, replace=force)
    if not hooks().call.tectum_convert(source=file, target=out):
        model, notes = load(file), Notes.of(file)
        save(model, out, notes.export() if notes.fingerprint else None)
    tell(f"Wrote {out}.")
