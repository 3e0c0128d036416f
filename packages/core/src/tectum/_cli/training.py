"""The model that ``train`` starts or resumes, and the file that it is kept in."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tectum._cli.data import Split, read_split
from tectum._cli.keeping import Keeper
from tectum._cli.notes import ADJUSTABLE, Notes, Recipe
from tectum._cli.progress import showing_progress
from tectum._cli.report import tell
from tectum._dataset import is_built_in
from tectum._errors import DataError, DivergenceError, MemoryLimitError, ModelFileError, SpecError
from tectum._files import load
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import models
from tectum._training import Model


def has_epochs(model: Model) -> bool:
    """A model without them is fitted in one go, so it has no ``run_`` to draw or to resume."""
    settings = inspect.signature(type(model)).parameters.values()
    return any(one.name == "epochs" or one.kind is one.VAR_KEYWORD for one in settings)


@dataclass
class Training:
    model: Model
    split: Split
    notes: Notes
    keeper: Keeper | None
    is_resumed: bool = False

    @classmethod
    def start(cls, source: str, recipe: Recipe, out: Path | None, *, force: bool) -> Training:
        named: Any = models.build(recipe.model, **recipe.keywords()) if recipe.model else None
        split = _read_for(named, source, recipe)
        data = split.train
        spec = recipe.model or hooks().call.tectum_propose_model(data=data)
        if spec is None:
            raise SpecError(
                f"No installed plugin proposes a model for {source}. Name one with --model: "
                f"{', '.join(models)}.{hooks().failure_note()}"
            )
        model = named if recipe.model else models.build(spec, **recipe.keywords())
        if not hasattr(model, "learn"):
            raise SpecError(f"The model {spec} cannot learn from data. Choose another --model.")
        data.require_suitable(model)
        notes = Notes(
            replace(recipe, model=spec),
            data.fingerprint(),
            data.schema,
            list(data.input_names),
            list(data.target_names),
            has_targets=data.y is not None,
            per_step=data.per_step,
        )
        if out is None or force or not out.exists():
            return cls(model, split, notes, Keeper(out) if out else None)
        earlier = Notes.of(out)
        if (earlier.recipe, earlier.fingerprint) != (notes.recipe, notes.fingerprint):
            can_resume = earlier.fingerprint and has_epochs(model)
            advice = "Continue it with --resume, choose" if can_resume else "Choose"
            raise ModelFileError(
                f"{out} exists, and this command did not write it. "
                f"{advice} another name, or replace it with --force."
            )
        return cls(model, split, notes, Keeper(out, earlier.epoch))

    @classmethod
    def resume(cls, source: str, given: Recipe, out: Path | None) -> Training:
        if out is None:
            raise SpecError("--resume needs --out, the file of the run to continue.")
        model, notes = load(out), Notes.of(out)
        if notes.fingerprint is None or not has_epochs(model):
            raise ModelFileError(f"{out} holds no run of `tectum train` to resume.")
        recipe = notes.recipe.continued_by(given)
        # Any other source, such as an environment's id, may name a module to import.
        if recipe.test != given.test and not _is_plain_data(recipe.test or ""):
            raise DataError(
                f"{out} was tested on {recipe.test}, which is no file or data set here. "
                "Give --test again."
            )
        split = _read_for(model, source, recipe)
        if split.train.fingerprint() != notes.fingerprint:
            raise DataError(
                f"{out} was trained on other data than these. Resume with the same data, "
                "data options and --test, or train anew without --resume."
            )
        model.set_params(**{k: v for k, v in recipe.keywords().items() if k in ADJUSTABLE})
        notes = replace(notes, recipe=recipe)
        return cls(model, split, notes, Keeper(out, notes.epoch), is_resumed=True)

    def run(self) -> None:
        keeper = self.keeper
        checkpoint = self._checkpoint if keeper and has_epochs(self.model) else None
        try:
            # Whatever a plugin prints must stay out of the summary, which may be JSON.
            with contextlib.redirect_stdout(sys.stderr), showing_progress():
                self.model.learn(self.split.train, checkpoint=checkpoint, resume=self.is_resumed)
        except KeyboardInterrupt:
            can_resume = keeper and keeper.epoch
            advice = " To continue, run the same command with --resume." if can_resume else ""
            tell(f"Interrupted. {self._what_is_kept()}{advice}")
            raise
        except (DivergenceError, MemoryLimitError) as error:
            raise type(error)(f"{error} {self._what_is_kept()}") from error
        if keeper:
            keeper.finish(self.model, self._notes_now())

    def _checkpoint(self) -> None:
        if self.keeper:
            self.keeper.checkpoint(self.model, self._notes_now())

    def _notes_now(self) -> Notes:
        run = getattr(self.model, "run_", None)
        return replace(self.notes, epoch=run.epoch if run else 0)

    def _what_is_kept(self) -> str:
        if self.keeper:
            return self.keeper.after_break(self.model, self._notes_now())
        return "No model was written, as there is no --out."


def _read_for(model: object, source: str, recipe: Recipe) -> Split:
    """A model may do without targets, or, like an index, have to keep every example."""
    takes_every_column = os.path.exists(source) and not getattr(model, "needs_targets", True)
    return read_split(
        source,
        recipe.options,
        test=recipe.test,
        seed=recipe.seed or 0,
        schema={"has_targets": False} if takes_every_column else {},
        hold_out=getattr(model, "holds_out", True),
    )


def _is_plain_data(source: str) -> bool:
    return os.path.exists(source) or is_built_in(source)
