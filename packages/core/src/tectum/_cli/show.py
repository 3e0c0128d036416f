"""``tectum show``."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tectum._cli.notes import ModelFile, Notes
from tectum._cli.report import AsJson, print_facts, print_json, print_table
from tectum._errors import ModelFileError, TectumError
from tectum._files import load, read_file


def show(file: ModelFile, *, as_json: AsJson = False) -> None:
    """Describe a saved model, even if its plugins are missing."""
    facts, components = _inspect(file)
    if as_json:
        print_json({**facts, "components": components})
        return
    print_facts(facts)
    if components:
        rows = [
            (name, origin["distribution"] or "not in a package", origin["version"])
            for name, origin in components.items()
        ]
        print()
        print_table(rows, ["component", "distribution", "version"])


def _inspect(file: Path) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    try:
        saved = read_file(file)
    except ModelFileError:
        foreign = load(file)  # which says what is wrong, unless a plugin knows the format
        return {"model": type(foreign).__name__, **_facts_of(foreign)}, {}
    notes = Notes.of(file)
    facts = {"model": saved.model, "input_columns": notes.input_names, "target": notes.target_names}
    try:
        model = load(file)
    except TectumError as error:
        return facts | dict(_settings(saved.contents)) | {"unusable": str(error)}, saved.components
    return facts | _facts_of(model), saved.components


def _facts_of(model: Any) -> dict[str, Any]:
    facts = dict(model.describe()) if hasattr(model, "describe") else {}
    if run := getattr(model, "run_", None):
        stopped = run.stopped or "not yet: this is a checkpoint"
        facts |= {"epochs": run.epoch, "best_epoch": run.best_epoch, "stopped": stopped}
    return facts


def _settings(contents: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The numbers and texts among a file's contents, which need no plugin to make sense."""
    for name, value in contents.items():
        items = value if isinstance(value, list) else [value]
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{name}.")
        elif all(isinstance(item, int | float | str) for item in items):
            yield f"{prefix}{name}", value
