"""How tectum finds the readers, and a model for what they read. Every command imports this."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tectum
import tectum_ssvm
from tectum_ssvm._files.formats import FORMATS, format_of, options_for


@tectum.hookimpl
def tectum_read_data(source: str, options: Mapping[str, Any]) -> tectum.Dataset | None:
    name = format_of(Path(source), options) if os.path.isfile(source) else None
    if name is None:
        return None
    for option in ("target", "sequence"):
        if options.get(option) is not None:
            raise tectum.DataError(
                f"--{option} is for tables, and {source} is read as {name}, whose columns have no "
                "names. If it is a table, give --format table."
            )
    return getattr(tectum_ssvm, FORMATS[name].reader)(source, **options_for(name, options))


@tectum.hookimpl
def tectum_data_options() -> Mapping[str, str]:
    return {"format": f"{', '.join(FORMATS)} or table, where a text file's contents mislead."}


@tectum.hookimpl
def tectum_propose_model(data: tectum.Dataset) -> str | None:
    known = FORMATS.get(data.schema.get("format", ""))
    return known.model if known and data.task == "classification" else None
