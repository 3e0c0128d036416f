"""Which columns of a table play which part."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Any, Self

from tectum import DataError
from tectum_datasets._arrow import first, is_filled
from tectum_datasets._schema import Schema
from tectum_datasets._sheet import Sheet


@dataclass(frozen=True)
class Columns:
    """Names as the file at hand spells them. All columns without another part are inputs."""

    inputs: list[str]
    targets: list[str]
    sequence: list[str]
    time: list[str]
    group: list[str]
    categories: list[str]
    """The inputs that the user calls categories, whatever they look like."""

    @classmethod
    def of(cls, sheet: Sheet, schema: Schema, options: Mapping[str, Any]) -> Self:
        is_first = schema.input_columns is None
        group = schema.group_column if sheet.has(schema.group_column) else None
        parts = {
            "sequence": sheet.require_all(options.get("sequence") or schema.sequence_column),
            "time": sheet.require_all(options.get("time") or schema.time_column),
            "group": sheet.require_all(options.get("group") or group),
            "drop": sheet.require_all(options.get("drop") if is_first else None),
        }
        taken = {name for names in parts.values() for name in names}
        free = [name for name in sheet.names if name and name not in taken]
        parts["target"] = targets = _targets(sheet, schema, options.get("target"), free)
        parts["categories"] = sheet.require_all(options.get("categories") if is_first else None)
        for one, other in combinations(parts, 2):
            both = set(parts[one]) & set(parts[other])
            if both and (one, other) != ("sequence", "group"):
                raise DataError(f"The column {min(both)!r} cannot be both --{one} and --{other}.")
        if is_first:
            _refuse_nameless(sheet)
            inputs = [name for name in free if name not in targets]
        else:
            inputs = [sheet.require(name) for name in schema.input_columns or ()]
        if both := set(inputs) & set(targets):
            raise DataError(f"The column {min(both)!r} is an input, so it cannot be the target.")
        return cls(
            inputs, targets, parts["sequence"], parts["time"], parts["group"], parts["categories"]
        )

    def noted_in(self, schema: Schema) -> Schema:
        inputs = self.inputs if schema.input_columns is None else schema.input_columns
        return replace(
            schema,
            input_columns=tuple(inputs),
            target_columns=schema.target_columns or tuple(self.targets),
            sequence_column=",".join(self.sequence) or None,
            time_column=",".join(self.time) or None,
            group_column=schema.group_column or ",".join(self.group) or None,
        )


def spelt_columns(schema: Schema, options: Mapping[str, Any]) -> list[str]:
    """The columns that hold names or stamps, as far as is known before the file is read."""
    parts = [options.get(part) for part in ("sequence", "time", "group", "categories")]
    parts += schema.sequence_column, schema.time_column, schema.group_column
    listed = (part.split(",") if isinstance(part, str) else part or () for part in parts)
    return [*chain.from_iterable(listed), *(schema.known_categories or ())]


def _targets(sheet: Sheet, schema: Schema, asked: Any, free: list[str]) -> list[str]:
    if asked:
        return sheet.require_all(asked)
    if any(map(sheet.find, schema.target_columns)) or schema.time_step:
        names = sheet.require_all(schema.target_columns)
        is_empty = all(first(is_filled(sheet.parsed(name))) < 0 for name in names)
        return [] if is_empty and not schema.time_step else names
    has_inputs_only = schema.input_columns is not None or len(free) == schema.input_count
    return [] if has_inputs_only or schema.has_targets is False else free[-1:]


def _refuse_nameless(sheet: Sheet) -> None:
    for index, (name, cells) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        if index and not name and (row := first(is_filled(cells))) >= 0:
            raise DataError(
                f"{sheet.path}, {sheet.locate(row)}: column {index + 1} has a value but no name."
            )
