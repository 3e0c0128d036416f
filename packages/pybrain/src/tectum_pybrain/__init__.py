"""Opens networks that PyBrain saved. With this package, ``tectum.load("net.xml")`` works."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tectum_pybrain._reader import read_network
    from tectum_pybrain._wiring import Wiring

__all__ = ["Wiring", "read_network"]

_MODULES = {"Wiring": "_wiring", "read_network": "_reader"}


def __getattr__(name: str) -> Any:
    # Every command imports the hook module, and should not pay for the layers and the XML parser.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
