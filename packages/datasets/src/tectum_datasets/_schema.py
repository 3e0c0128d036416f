"""What a model remembers of its training data, so that further files are read in the same way."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from tectum import DataError, Dataset

Task = Literal["classification", "regression"]

YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
FILLS = {name: name for name in ("previous", "linear", "mean", "median", "drop")}
CHOICES: dict[str, Mapping[str, Any]] = {
    "task": {"classification": "classification", "regression": "regression"},
    "per_step": YES_OR_NO,
    "header": YES_OR_NO,
    "exact_names": YES_OR_NO,
    "images": {"rows": "rows", "flat": "flat"},
    "decimal": {".": ".", ",": ","},
    "date_order": {order: order for order in ("dmy", "mdy", "ymd")},
    "missing": FILLS,
    "ucr": YES_OR_NO,
}


def option(options: Mapping[str, Any], name: str) -> Any:
    """An option's value. Those of the user arrive as text."""
    value = options.get(name)
    if name == "horizon" and value is not None:
        if not str(value).isdecimal() or len(str(value)) > 9 or not int(value):
            raise DataError(
                f"--horizon is a whole number of steps above 0 and below 1e9, not {value!r}."
            )
        return int(value)
    if value is None or name not in CHOICES:
        return value
    with contextlib.suppress(ValueError):
        if name == "missing" and math.isfinite(float(value)):
            return float(value)
    if (text := str(value).strip().lower()) not in CHOICES[name]:
        choices = " or ".join(map(repr, CHOICES[name])) + " or a number" * (name == "missing")
        raise DataError(f"--{name.replace('_', '-')} is {choices}, not {value!r}.")
    return CHOICES[name][text]


def numbered(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}{number + 1}" for number in range(count))


@dataclass(frozen=True)
class Schema:
    """All readers share these keys. None means that the data have yet to decide.

    The user's ``target`` and ``sequence`` are not among them: those must apply to the file at
    hand, whereas the columns of a schema may be absent, or mean nothing to another format.
    """

    input_columns: tuple[str, ...] | None = None
    target_columns: tuple[str, ...] = ()
    sequence_column: str | None = None
    time_column: str | None = None
    group_column: str | None = None
    input_count: int | None = None
    task: Task | None = None
    per_step: bool | None = None
    label_type: Literal["integer", "text"] | None = None
    text_labels: tuple[str, ...] = ()
    images: Literal["rows", "flat"] | None = None
    header: bool | None = None
    exact_names: bool | None = None
    known_categories: Mapping[str, Sequence[str]] | None = None
    missing: str | float | None = None
    averages: Mapping[str, Sequence[float]] | None = None
    """Each input's mean or median in the training data, under the name of that method."""
    date_order: str | None = None
    time_zone: str | None = None
    utc: bool | None = None
    """Whether stamps with a zone were turned into UTC."""
    time_step: tuple[Any, ...] | None = None
    """The fields of a ``TimeStep``, in series to forecast."""
    horizon: int | None = None
    ucr: bool | None = None
    has_targets: bool | None = None
    """False for a model that learns without any: no column is then a target unless named."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Pick the schema out of a reader's options."""
        values = {field.name: option(options, field.name) for field in fields(cls)}
        return cls(**{name: value for name, value in values.items() if value is not None})

    def inputs_of(self, column: str) -> list[str]:
        """The names of the inputs that a column becomes."""
        categories = (self.known_categories or {}).get(column)
        return [column] if categories is None else [f"{column}={each}" for each in categories]

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(name for column in self.input_columns or () for name in self.inputs_of(column))

    def dataset(self, x: Any, y: Any, *, ids: Any = None, **more: Any) -> Dataset:
        """Examples under this schema. Without ``ids`` they are numbered from 1."""
        width, target_names = x[0].shape[-1], tuple(self.target_columns)
        settled = asdict(self) | {"input_count": width}
        if y is not None and np.ndim(y[0]) > bool(self.per_step) and len(target_names) == 1:
            target_names = numbered(target_names[0], y[0].shape[-1])
        if self.task == "classification" and y is not None:
            is_text = np.asarray(y[0]).dtype.kind == "U"
            settled["label_type"] = "text" if is_text else "integer"
        return Dataset(
            x,
            y,
            task=self.task,
            per_step=bool(self.per_step),
            ids=np.arange(1, len(x) + 1) if ids is None else ids,
            input_names=self.input_names or numbered("x", width),
            target_names=target_names,
            schema={
                name: list(value) if isinstance(value, tuple) else value
                for name, value in settled.items()
                if value not in (None, ()) or (name, value) == ("input_columns", ())
            },
            **more,
        )


SETTLED = tuple(
    field.name for field in fields(Schema) if field.name not in {*CHOICES, "time_zone", "horizon"}
)
"""The keys of a schema that are no options of the user's."""
