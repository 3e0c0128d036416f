"""How commands read data: the options that they take, and the test split."""

import functools
import inspect
import keyword
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

from tectum._dataset import Dataset, is_built_in, read_data
from tectum._errors import DataError
from tectum._plugins.hooks import hooks

TEST_SHARE = 0.2
COLUMN_OPTIONS = {
    "target": "The column to predict.",
    "sequence": "The column that groups rows into sequences.",
}
OWN_OPTIONS = COLUMN_OPTIONS | {
    "encoding": "The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.",
}

DataOptions = Mapping[str, str]
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, a folder, or the name of a data set.")
]
Command = TypeVar("Command", bound=Callable[..., None])


class Split(NamedTuple):
    train: Dataset
    test: Dataset | None
    """None if there are too few examples to hold any out."""
    origin: str
    """Where the test data come from, in words."""


def with_data_options(command: Command) -> Command:
    """Give a command ``--target``, ``--sequence``, ``--encoding`` and every plugin's data options.

    Those that the user gave arrive together, as the keyword ``options``.
    """
    # Only a mark, since commands are defined while the plugins are still being imported.
    vars(command)["reads_data"] = True
    return command


def spell_out_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with a parameter for each data option."""
    if not getattr(command, "reads_data", False):
        return command
    declared = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter for name, parameter in declared.items() if name != "options"]
    helps, taken = dict(OWN_OPTIONS), {*declared, "json", "help"}
    for name, offer in hooks().components("data_options"):
        if name.isidentifier() and not keyword.iskeyword(name) and name not in taken:
            helps[name] = offer.load()
        else:
            hooks().failures[f"option {name}"] = (
                f"{offer.distribution} has a data option {name!r}, a name that cannot be used."
            )
    for name, text in helps.items():
        flag = typer.Option(f"--{name.replace('_', '-')}", metavar="TEXT", help=text)
        kind, annotation = inspect.Parameter.KEYWORD_ONLY, Annotated[str | None, flag]
        parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))

    @functools.wraps(command)
    def spelt_out(**arguments: Any) -> None:
        given = {name: text for name in helps if (text := arguments.pop(name)) is not None}
        command(**arguments, options=given)

    vars(spelt_out)["__signature__"] = inspect.Signature(parameters)
    spelt_out.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spelt_out


def read_split(
    source: str, options: DataOptions, *, test: str | None = None, seed: int = 0
) -> Split:
    """Read training data. The test data are ``test``, else the set's own, else a seeded 20%."""
    data = read_like({}, source, options)
    if test is not None:
        # The schema has settled the columns. Other options, such as an encoding, still apply.
        shared = {name: text for name, text in options.items() if name not in COLUMN_OPTIONS}
        held = read_like(data.schema, test, {} if is_built_in(test) else shared)
        if held.y is None and data.y is not None:
            raise DataError(f"{test} has no targets, so it cannot serve as test data.")
        return Split(data, held if held.test is None else held.test, test)
    if data.test is not None:
        return Split(data, data.test, "the data's own")
    kept, held = data.split(TEST_SHARE, seed)
    if not len(held):
        return Split(data, None, "too few examples to hold any out")
    return Split(kept, held, f"{TEST_SHARE:.0%} held out with seed {seed}")


def read_like(schema: Mapping[str, Any], source: str, options: DataOptions) -> Dataset:
    """Read data in the way that earlier data were read, but for the user's options."""
    if options and is_built_in(source):
        flag = next(iter(options)).replace("_", "-")
        raise DataError(f"--{flag} is for files, and {source} is a ready-made data set.")
    return read_data(source, **{**schema, **options})
