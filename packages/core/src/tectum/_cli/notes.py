"""What ``train`` keeps in a model file's notes, so that other commands can take up its work."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from tectum._errors import ModelFileError, SpecError
from tectum._files import read_file
from tectum._plugins.spec import Spec

ModelFile = Annotated[Path, typer.Argument(metavar="FILE", help="A saved model.")]

ADJUSTABLE = "trainer", "backend", "epochs"
"""The settings that may change when a run resumes."""


@dataclass(frozen=True)
class Recipe:
    """What a user asked of ``train``. None is a setting that was not given."""

    model: str | None = None
    layers: list[str] | None = None
    trainer: str | None = None
    loss: str | None = None
    backend: str | None = None
    epochs: int | None = None
    seed: int | None = None
    test: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    def keywords(self) -> dict[str, Any]:
        """The given settings, as a model's factory takes them."""
        settings = {name: getattr(self, name) for name in ("layers", "loss", *ADJUSTABLE)}
        return _given({**settings, "random_state": self.seed})

    def continued_by(self, given: Recipe) -> Recipe:
        """This recipe with the settings of a command that resumes it."""
        for flag, then, now in (
            ("--model", _spelling(self.model), _spelling(given.model)),
            ("--layer", _spelling(*self.layers or ()), _spelling(*given.layers or ())),
            ("--loss", _spelling(self.loss), _spelling(given.loss)),
            ("--seed", self.seed or 0, given.seed),
        ):
            if now not in (None, then):
                began = f"without {flag}" if then is None else f"with {flag} {then}"
                raise SpecError(f"This run began {began}, so it cannot resume with {flag} {now}.")
        changes = _given({name: getattr(given, name) for name in (*ADJUSTABLE, "test")})
        return replace(self, **changes, options={**self.options, **given.options})


@dataclass(frozen=True)
class Notes:
    """The defaults stand for a model that ``train`` did not write."""

    recipe: Recipe = field(default_factory=Recipe)
    fingerprint: str | None = None
    """Of the examples that were trained on."""
    schema: Mapping[str, Any] = field(default_factory=dict)
    input_names: list[str] = field(default_factory=list)
    target_names: list[str] = field(default_factory=list)
    has_targets: bool = True
    per_step: bool = False
    epoch: int = 0

    def schema_for(self, model: Any) -> Mapping[str, Any]:
        """The saved schema, or else the model's own ``schema_`` or what it knows of its inputs."""
        if schema := self.schema or getattr(model, "schema_", None):
            return schema
        width = getattr(model, "n_features_in_", None) or getattr(model, "inputs", None)
        names = list(getattr(model, "feature_names_in_", ())) or None
        return _given({"input_count": width, "input_columns": names})

    def export(self) -> dict[str, Any]:
        return {**vars(self), "recipe": vars(self.recipe)}

    @classmethod
    def of(cls, path: Path) -> Notes:
        with contextlib.suppress(ModelFileError):  # another program's file has no notes
            saved = read_file(path).notes
            if "fingerprint" in saved and "recipe" in saved:
                recipe = Recipe(**_known(Recipe, saved["recipe"]))
                return cls(**{**_known(cls, saved), "recipe": recipe})
        return cls()


def _known(kind: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    return {known.name: saved[known.name] for known in fields(kind) if known.name in saved}


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _spelling(*specs: str | None) -> str | None:
    return ", ".join(str(Spec.parse(spec)) for spec in specs if spec) or None
