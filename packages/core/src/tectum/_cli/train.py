"""``tectum train``."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from tectum._cli.confusion import WithConfusion, count_confusion, print_confusion, require_labels
from tectum._cli.curves import draw_curves
from tectum._cli.data import Data, DataOptions, with_data_options
from tectum._cli.notes import Recipe
from tectum._cli.outputs import Force, check_output, figure_for
from tectum._cli.report import AsJson, print_facts, print_json, print_scores
from tectum._cli.training import Training, has_epochs
from tectum._cli.workers import Jobs, Scheduler, using_workers
from tectum._errors import TectumError
from tectum._files import replacing
from tectum._fit import Run

_REASONS = {
    "epochs": "the last one asked for",
    "converged": "as the trainer had converged",
    "patience": "as the validation loss had stopped falling",
    "time": "as the time was up",
}


@with_data_options
def train(
    data: Data,
    *,
    model: Annotated[
        str | None, Option(metavar="SPEC", help="Left out, it follows from the data.")
    ] = None,
    layer: Annotated[
        list[str] | None, Option(metavar="SPEC", help="A layer, such as 'lstm(64)'. Repeatable.")
    ] = None,
    trainer: Annotated[str | None, Option(metavar="SPEC", help="Such as 'adam(lr=0.01)'.")] = None,
    loss: Annotated[str | None, Option(metavar="SPEC", help="What to minimise.")] = None,
    backend: Annotated[
        str | None, Option(metavar="NAME", help="Left out, the fastest that works here.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Left out, the data's own, or else 20% of them.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", min=0, help="The most epochs, resumed ones included.")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", min=0, help="For the split and the training.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Where to keep the model, also while it trains.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    force: Force = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the learning curves.")] = None,
    confusion: WithConfusion = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    options: DataOptions,
) -> None:
    """Train a model, and score it on held-out data."""
    if out:
        check_output(out, replace=True)  # whether it may be replaced depends on what it holds
    if out and plot and out.resolve() == plot.resolve():
        raise TectumError("--out and --plot name the same file.")
    figure = figure_for(plot) if plot else None
    recipe = Recipe(model, layer or None, trainer, loss, backend, epochs, seed, test, options)
    if resume:
        training = Training.resume(data, recipe, out)
    else:
        training = Training.start(data, recipe, out, force=force)
    if plot and not has_epochs(training.model):
        raise TectumError("This model is fitted in one go, so --plot has no curves to draw.")
    if confusion:
        require_labels(training.split.test or training.split.train)
    with using_workers(jobs, scheduler):
        began = time.perf_counter()
        training.run()
        _summarise(training, time.perf_counter() - began, confusion=confusion, as_json=as_json)
    if plot and figure:
        draw_curves(figure, training.model.run_)
        with replacing(plot) as draft:
            figure.savefig(draft)


def _summarise(training: Training, seconds: float, *, confusion: bool, as_json: bool) -> None:
    model, split, notes = training.model, training.split, training.notes
    run = model.run_ if has_epochs(model) else None
    parts = {"train": split.train} | ({} if split.test is None else {"test": split.test})
    scores = {name: model.evaluate(part) for name, part in parts.items()}
    baselines = {name: model.baseline(part) for name, part in parts.items()}
    sizes = {name: len(part) for name, part in parts.items()}
    columns = {"input_columns": notes.input_names, "target": notes.target_names}
    out = training.keeper and training.keeper.path
    facts = {"model": notes.recipe.model, **model.describe()}
    counts = {"confusion": count_confusion(model, split.test or split.train)} if confusion else {}
    if as_json:
        fields = {"epochs": "epoch", "best_epoch": "best_epoch", "stopped": "stopped"}
        ending = {key: getattr(run, name, None) for key, name in fields.items()}
        ending |= {"seconds": seconds, "out": out}
        results = {"train": None, "test": None, **scores, "baseline": baselines, **counts}
        print_json(
            {**columns, "split": sizes | {"origin": split.origin}} | facts | ending | results
        )
        return
    sizes_text = f"{sizes['train']} train, {sizes.get('test', 'no')} test ({split.origin})"
    saved = out or "no model was written; --out FILE keeps it"
    ending = {"stopped": _why_it_stopped(run)} if run else {}
    ending |= {"seconds": f"{seconds:.1f}", "saved": saved}
    print_facts({**columns, "split": sizes_text} | facts | ending)
    print_scores(scores, baselines)
    if confusion:
        print_confusion(counts["confusion"])


def _why_it_stopped(run: Run) -> str:
    kept = f"; kept the weights of epoch {run.best_epoch}" if run.best_epoch != run.epoch else ""
    return f"after epoch {run.epoch}, {_REASONS.get(run.stopped, run.stopped)}{kept}"
