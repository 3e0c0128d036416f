"""Every command imports this module, so it names the estimators and does not import them."""

from collections.abc import Callable, Generator

import tectum

_MODELS = {"classification": "classifier", "regression": "regressor"}


@tectum.hookimpl
def tectum_data_options() -> dict[str, str]:
    return {"horizon": "How many steps to forecast."}


@tectum.hookimpl(wrapper=True)
def tectum_read_data() -> Generator[None, tectum.Dataset | None, tectum.Dataset | None]:
    """Whichever reader found series to forecast, they are split by time from here on."""
    data = yield
    if data is None or "time_step" not in data.schema:
        return data
    from tectum_nn._forecast.timeline import Timeline

    return Timeline.of(data)


@tectum.hookimpl(trylast=True)  # a plugin for a special kind of data knows better
def tectum_propose_model(data: tectum.Dataset) -> str | None:
    if "time_step" in data.schema:
        return "forecaster"
    return None if data.task is None else _MODELS[data.task]


@tectum.hookimpl
def tectum_commands() -> dict[str, Callable[..., None]]:
    from tectum_nn._compare.command import compare

    return {"compare": compare}
