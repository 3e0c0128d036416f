"""Every command imports this module, so it leaves Gymnasium until it is needed."""

import os
from collections.abc import Mapping
from typing import Any

import tectum


@tectum.hookimpl(trylast=True)
def tectum_read_data(source: str, options: Mapping[str, Any]) -> tectum.Dataset | None:
    if os.path.exists(source):
        return None
    from tectum_rl._episodes import Episodes
    from tectum_rl._make import names_environment

    if not names_environment(source):
        return None
    return Episodes.of(source, options.get("episodes"))


@tectum.hookimpl
def tectum_data_options() -> Mapping[str, str]:
    return {"episodes": "For an environment: how many new episodes are scored (100)."}


@tectum.hookimpl
def tectum_propose_model(data: tectum.Dataset) -> str | None:
    return "policy" if hasattr(data, "environment") else None
