"""How commands read data: the options that they take, and the test split."""

import functools
import inspect
import keyword
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
import typer

from tectum._dataset import Dataset, is_built_in, read_with
from tectum._errors import DataError
from tectum._plugins.hooks import hooks
from tectum.reading import Typed

TEST_SHARE = 0.2
COLUMN_OPTIONS = {
    "target": "The column to predict.",
    "sequence": "The column that groups rows into sequences.",
}
OWN_OPTIONS = COLUMN_OPTIONS | {
    "encoding": "The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.",
}

DataOptions = Mapping[str, str]
"""The data options that the user gave, as text by name."""
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, a folder, or the name of a data set.")
]
Command = TypeVar("Command", bound=Callable[..., None])


class Split(NamedTuple):
    """Training and test data, as ``read_split`` gives them."""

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
        given = {name: Typed(text) for name in helps if (text := arguments.pop(name)) is not None}
        command(**arguments, options=given)

    vars(spelt_out)["__signature__"] = inspect.Signature(parameters)
    spelt_out.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spelt_out


def read_split(
    source: str,
    options: DataOptions,
    *,
    test: str | None = None,
    seed: int = 0,
    schema: Mapping[str, Any] | None = None,
    hold_out: bool = True,
) -> Split:
    """Read training data. The test data are ``test``, else the set's own, else a seeded 20%.

    ``schema`` is what the model asks of the reader, such as ``has_targets=False``.
    """
    data = read_like(schema or {}, source, options)
    if test is not None:
        # The schema has settled the columns. Other options, such as an encoding, still apply.
        shared = {name: text for name, text in options.items() if name not in COLUMN_OPTIONS}
        held = read_with(test, {**data.schema, **({} if is_built_in(test) else shared)})
        held = held if held.test is None else held.test
        if held.y is None and data.y is not None:
            raise DataError(f"{test} has no targets, so it cannot serve as test data.")
        return _apart(Split(data, data.as_test(held), test))
    if data.test is not None:
        return _apart(Split(data, data.test, "the data's own"))
    if not hold_out:
        return Split(data, None, "this model keeps every example")
    kept, held = data.split(TEST_SHARE, seed)
    unit = "examples" if data.groups is None else "groups"
    if not len(held):
        return Split(data, None, f"too few {unit} to hold any out")
    return Split(kept, held, data.describe_split(held, TEST_SHARE, seed))


def _apart(split: Split) -> Split:
    """The split, if no group is on both sides."""
    train, test, origin = split
    if train.groups is None or test is None or test.groups is None:
        return split
    folded = ({str(name).casefold() for name in np.unique(part.groups)} for part in (train, test))
    if shared := sorted(set.intersection(*folded)):
        raise DataError(
            f"The test data ({origin}) share groups with the training data, which would flatter "
            f"the scores: {', '.join(shared):.200}. Keep each group on one side, or, to test on "
            "groups that were seen, give --drop in place of --group."
        )
    return split


class _Watched(Mapping[str, Any]):
    """Options that note which of them were looked up."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self.seen: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.seen.add(name)
        return self._options[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._options)

    def __len__(self) -> int:
        return len(self._options)


def read_like(schema: Mapping[str, Any], source: str, options: DataOptions) -> Dataset:
    """Read data in the way that earlier data were read, but for the user's options.

    An option that no reader looks up would have no effect, and is an error.
    """
    flags = {name: f"--{name.replace('_', '-')}" for name in options}
    if options and is_built_in(source):
        flag = next(iter(flags.values()))
        raise DataError(f"{flag} is for files, and {source} is a ready-made data set.")
    watched = _Watched({**schema, **options})
    data = read_with(source, watched)
    if unused := [flag for name, flag in flags.items() if name not in watched.seen]:
        raise DataError(f"{unused[0]} does not apply to {source}. Leave it out.")
    return data
