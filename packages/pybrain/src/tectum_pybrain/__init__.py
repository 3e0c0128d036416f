"""Opens networks that PyBrain saved. With this package, ``tectum.load("net.xml")`` works."""

from typing import TYPE_CHECKING

from tectum import lazy_exports

if TYPE_CHECKING:
    from tectum_pybrain._reader import read_network
    from tectum_pybrain._wiring import Wiring

__all__ = ["Wiring", "read_network"]

_MODULES = {"Wiring": "_wiring", "read_network": "_reader"}

# Every command imports the hook module, and should not pay for the layers and the XML parser.
__getattr__ = lazy_exports(__name__, _MODULES)
