"""A saved model, on the backend that a command was asked to run it on."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from tectum._backend import Backend
from tectum._errors import SpecError
from tectum._files import load

BackendName = Annotated[
    str | None, Option(metavar="NAME", help="Left out, the fastest that works here.")
]


def open_model(file: Path, backend: str | None) -> Any:
    model = load(file)
    if backend is not None:
        network = getattr(model, "network_", model)
        if not isinstance(getattr(network, "backend", None), Backend):
            kind = type(model).__name__
            raise SpecError(f"{file} holds a {kind}, which runs on no backend. Drop --backend.")
        network.backend = backend
    return model
