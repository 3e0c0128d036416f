"""What a model remembers of its training data, so that further files are read in the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from tectum import DataError, Dataset

Task = Literal["classification", "regression"]

YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}
CHOICES: dict[str, Mapping[str, Any]] = {
    "task": {"classification": "classification", "regression": "regression"},
    "per_step": YES_OR_NO,
    "header": YES_OR_NO,
    "images": {"rows": "rows", "flat": "flat"},
    "decimal": {".": ".", ",": ","},
}


@dataclass(frozen=True)
class Schema:
    """All readers share these keys. None means that the data have yet to decide.

    The user's ``target`` and ``sequence`` are not among them: those must apply to the file at
    hand, whereas the columns of a schema may be absent, or mean nothing to another format.
    """

    input_columns: tuple[str, ...] = ()
    target_columns: tuple[str, ...] = ()
    sequence_column: str | None = None
    input_count: int | None = None
    task: Task | None = None
    per_step: bool | None = None
    label_type: Literal["integer", "text"] | None = None
    text_labels: tuple[str, ...] = ()
    images: Literal["rows", "flat"] | None = None
    header: bool | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Pick the schema out of a reader's options, where the user's own arrive as text."""
        known = {f.name: options[f.name] for f in fields(cls) if options.get(f.name) is not None}
        for name in known.keys() & CHOICES:
            text = str(known[name]).strip().lower()
            if text not in CHOICES[name]:
                choices = " or ".join(repr(choice) for choice in CHOICES[name])
                raise DataError(f"--{name.replace('_', '-')} is {choices}, not {known[name]!r}.")
            known[name] = CHOICES[name][text]
        return cls(**known)

    def dataset(self, x: Any, y: Any, *, ids: Any = None, weights: Any = None) -> Dataset:
        """Examples under this schema. Without ``ids`` they are numbered from 1."""
        settled = asdict(self) | {"input_count": x[0].shape[-1]}
        if self.task == "classification" and y is not None:
            is_text = np.asarray(y[0]).dtype.kind == "U"
            settled["label_type"] = "text" if is_text else "integer"
        return Dataset(
            x,
            y,
            task=self.task,
            per_step=bool(self.per_step),
            weights=weights,
            ids=np.arange(1, len(x) + 1) if ids is None else ids,
            input_names=tuple(self.input_columns),
            target_names=tuple(self.target_columns),
            schema={
                name: list(value) if isinstance(value, tuple) else value
                for name, value in settled.items()
                if value not in (None, ())
            },
        )
