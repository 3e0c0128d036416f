"""The mistakes that tectum reports. The command line prints these without a traceback."""


class TectumError(Exception):
    """A problem that the message tells the user how to mend."""


class DataError(TectumError, ValueError):
    """An array or a data file is not what was expected."""


class SpecError(TectumError, ValueError):
    """A spec cannot be parsed, or a component refuses its settings."""


class TraceError(TectumError, TypeError):
    """A function of ``ops`` does something that has no meaning as a graph."""


class UnknownNameError(TectumError, KeyError):
    """A registry has no component of this name."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


class PluginError(TectumError):
    """A plugin cannot be used: it is broken, built for another API, or its name is contested."""


class BackendError(TectumError):
    """A backend cannot work on this machine, or cannot hold this job."""


class MemoryLimitError(TectumError, MemoryError):
    """A job needs more memory than is free."""


class ModelFileError(TectumError, ValueError):
    """A model file cannot be written, or is not one that this installation can open."""


class DivergenceError(TectumError, ArithmeticError):
    """Training produced a loss or weights that are not finite."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it met its tolerance."""
