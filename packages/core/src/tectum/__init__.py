"""Write a model's mathematics once; tectum derives its gradients and compiles it."""

from tectum import init, ops, testing
from tectum._architecture import Architecture, Trace
from tectum._backend import Backend
from tectum._compile import Compiled, compile
from tectum._dataset import Dataset, read_data
from tectum._errors import (
    BackendError,
    ConvergenceWarning,
    DataError,
    DivergenceError,
    MemoryLimitError,
    ModelFileError,
    PluginError,
    SpecError,
    TectumError,
    TraceError,
    UnknownNameError,
)
from tectum._files import load, replacing, save
from tectum._fit import Run, fit
from tectum._graph.value import Array, Value
from tectum._layer import HostLoss, Layer, Loss
from tectum._layout import Layout, Sequences
from tectum._memory import require_memory
from tectum._network import Network, Pullback
from tectum._plugins.discovery import PLUGIN_API
from tectum._plugins.hooks import plugged_in
from tectum._plugins.hookspecs import hookimpl
from tectum._plugins.lazy import lazy_exports
from tectum._plugins.registries import (
    backends,
    datasets,
    environments,
    layers,
    losses,
    models,
    trainers,
)
from tectum._plugins.spec import Spec
from tectum._scope import Scope
from tectum._split import split_rows
from tectum._stream import Stream
from tectum._threads import thread_limit
from tectum._time_step import TimeStep
from tectum._training import BlackBox, Differentiable, Model, Problem, Scores, Trainer, UpdateRule
from tectum._workers import Workers

__all__ = [
    "PLUGIN_API", "Architecture", "Array", "Backend", "BackendError", "BlackBox", "Compiled",
    "ConvergenceWarning", "DataError", "Dataset", "Differentiable", "DivergenceError", "HostLoss",
    "Layer", "Layout", "Loss", "MemoryLimitError", "Model", "ModelFileError", "Network",
    "PluginError", "Problem", "Pullback", "Run", "Scope", "Scores", "Sequences", "Spec",
    "SpecError", "Stream", "TectumError", "TimeStep", "Trace", "TraceError", "Trainer",
    "UnknownNameError", "UpdateRule", "Value", "Workers", "backends", "compile", "datasets",
    "environments", "fit", "hookimpl", "init", "layers", "lazy_exports", "load", "losses", "models",
    "ops", "plugged_in", "read_data", "replacing", "require_memory", "save", "split_rows",
    "testing", "thread_limit", "trainers",
]  # fmt: skip
