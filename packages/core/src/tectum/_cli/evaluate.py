"""``tectum evaluate``."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from tectum._cli.confusion import WithConfusion, count_confusion, print_confusion, require_labels
from tectum._cli.data import TEST_SHARE, Data, DataOptions, read_like, with_data_options
from tectum._cli.notes import ModelFile, Notes
from tectum._cli.opening import BackendName, open_model
from tectum._cli.outputs import Force, check_output
from tectum._cli.report import AsJson, print_facts, print_json, print_scores, tell
from tectum._dataset import Dataset
from tectum._errors import DataError, ModelFileError


@with_data_options
def evaluate(
    file: ModelFile,
    data: Data,
    *,
    video: Annotated[
        Path | None,
        Option(metavar="FILE", help="Show a model that acts, such as a policy, at work."),
    ] = None,
    force: Force = False,
    confusion: WithConfusion = False,
    backend: BackendName = None,
    as_json: AsJson = False,
    options: DataOptions,
) -> None:
    """Score a saved model, beside a trivial baseline.

    Of data that come with a test part, that part is scored.
    """
    model, notes = open_model(file, backend), Notes.of(file)
    if not hasattr(model, "evaluate"):
        raise ModelFileError(
            f"{file} holds a bare {type(model).__name__}, which has no task to be scored on. "
            "`tectum predict` gives its outputs."
        )
    if video and not hasattr(model, "record"):
        raise ModelFileError(f"{file} holds a {type(model).__name__}, which has no video to show.")
    if video:
        check_output(video, replace=force)
    whole = read_like(notes.schema_for(model), data, options)
    examples = whole if whole.test is None else whole.test
    if examples.y is None and getattr(model, "needs_targets", notes.has_targets):
        raise DataError(f"{data} has no targets to compare with. `tectum predict` needs none.")
    if confusion:
        require_labels(examples)
    if _was_trained_on(examples, notes):
        tell("Warning: the model was trained on these data, so its scores flatter it.")
    if video:
        model.record(examples, video)
    began = time.perf_counter()
    scores, baselines = {"test": model.evaluate(examples)}, {"test": model.baseline(examples)}
    seconds = time.perf_counter() - began
    facts = {"examples": len(examples), "backend": model.describe()["backend"]}
    facts |= {"video": video} if video else {}
    counts = {"confusion": count_confusion(model, examples)} if confusion else {}
    if as_json:
        print_json({**facts, "seconds": seconds, **scores, "baseline": baselines, **counts})
    else:
        print_facts({"data": data if examples is whole else f"the test part of {data}", **facts})
        print_scores(scores, baselines)
        if confusion:
            print_confusion(counts["confusion"])


def _was_trained_on(data: Dataset, notes: Notes) -> bool:
    kept, _ = data.split(TEST_SHARE, notes.recipe.seed or 0)
    return notes.fingerprint in (data.fingerprint(), kept.fingerprint())
