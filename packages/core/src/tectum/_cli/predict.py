"""``tectum predict``."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from tectum._cli.confusion import end_to_end
from tectum._cli.data import Data, DataOptions, read_like, with_data_options
from tectum._cli.notes import ModelFile, Notes
from tectum._cli.opening import BackendName, open_model
from tectum._cli.outputs import Force, check_output, figure_for
from tectum._cli.report import tell
from tectum._cli.writing import Columns, as_csv
from tectum._dataset import Dataset
from tectum._errors import ModelFileError, SpecError, TectumError
from tectum._files import replacing
from tectum._network import Network
from tectum._plugins.spec import Spec


@with_data_options
def predict(
    file: ModelFile,
    data: Data,
    *,
    add: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Further columns, such as probabilities. Repeatable."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Left out, standard output.")] = None,
    force: Force = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw a forecast.")] = None,
    backend: BackendName = None,
    options: DataOptions,
) -> None:
    """Write a saved model's predictions as CSV.

    Of data that come with a test part, that part is predicted.
    """
    if out:
        check_output(out, replace=force)
    if out and plot and out.resolve() == plot.resolve():
        raise TectumError("--out and --plot name the same file.")
    figure = figure_for(plot) if plot else None
    model, notes = open_model(file, backend), Notes.of(file)
    if not isinstance(model, Network) and not hasattr(model, "infer"):
        raise ModelFileError(f"{file} holds a {type(model).__name__}, which cannot predict.")
    if plot and not hasattr(model, "draw"):
        raise ModelFileError(f"{file} holds a {type(model).__name__}, which has nothing to plot.")
    additions = [_addition(model, Spec.parse(text)) for text in add or ()]
    examples = read_like(notes.schema_for(model), data, options)
    if examples.test is not None:
        examples = examples.test
        tell(f"Predicting the {len(examples)} test examples of {data}.")
    columns = _predictions(model, examples, notes)
    added = {name: one for addition in additions for name, one in addition(examples).items()}
    columns += [(name, end_to_end(values)) for name, values in added.items()]
    if plot and figure:
        model.draw(figure, examples, added)
        with replacing(plot) as draft:
            figure.savefig(draft)
    if out is None:
        sys.stdout.writelines(as_csv(columns))
        sys.stdout.flush()  # here, where a closed pipe is still handled quietly
        return
    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(as_csv(columns))


def _addition(model: Any, spec: Spec) -> Callable[[Dataset], Mapping[str, Any]]:
    """The model's method ``infer_NAME``, with the spec's arguments."""
    offered = {
        name.removeprefix("infer_"): getattr(model, name)
        for name in dir(model)
        if name.startswith("infer_") and hasattr(model, name)
    }
    if spec.name not in offered:
        raise SpecError(
            f"This {type(model).__name__} cannot add {spec.name}. "
            f"It can add: {', '.join(offered) or 'nothing'}."
        )
    try:
        inspect.signature(offered[spec.name]).bind(None, *spec.args, **spec.kwargs)
    except TypeError as error:
        raise SpecError(f"Cannot add {spec}: {error}.") from error
    return lambda data: offered[spec.name](data, *spec.args, **spec.kwargs)


def _predictions(model: Any, data: Dataset, notes: Notes) -> Columns:
    """What names each example or each step, and then what is predicted for it."""
    outputs = model(data.x, decode=True) if isinstance(model, Network) else model.infer(data)
    if isinstance(outputs, Mapping):
        return list(outputs.items())
    keys = {} if data.ids is None else {"id": np.asarray(data.ids)}
    if notes.per_step or data.per_step or isinstance(outputs, list) or outputs.ndim > 2:
        lengths = [len(sequence) for sequence in outputs]
        keys = {name: np.repeat(ids, lengths) for name, ids in keys.items()}
        keys = keys or {"sequence": np.repeat(np.arange(len(lengths)) + 1, lengths)}
        keys["step"] = np.concatenate([np.arange(length) + 1 for length in lengths])
        if data.tokens is not None:
            keys["token"] = np.concatenate(data.tokens)
        outputs = np.concatenate(outputs)
    values = outputs.reshape(len(outputs), -1).T
    names = notes.target_names
    if len(names) != len(values):
        names = (
            [f"prediction_{i}" for i in range(len(values))] if len(values) > 1 else ["prediction"]
        )
    return [*keys.items(), *zip(names, values, strict=True)]
