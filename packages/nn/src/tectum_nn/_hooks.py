"""Every command imports this module, so it names the estimators and does not import them."""

from collections.abc import Callable

import tectum

_MODELS = {"classification": "classifier", "regression": "regressor"}


@tectum.hookimpl(trylast=True)  # a plugin for a special kind of data knows better
def tectum_propose_model(data: tectum.Dataset) -> str | None:
    return None if data.task is None else _MODELS[data.task]


@tectum.hookimpl
def tectum_commands() -> dict[str, Callable[..., None]]:
    from tectum_nn._compare.command import compare

    return {"compare": compare}
