"""Opens networks that PyBrain saved. With this package, ``tectum.load("net.xml")`` works."""

from tectum_pybrain._reader import read_network
from tectum_pybrain._wiring import Wiring

__all__ = ["Wiring", "read_network"]
