"""From the elements of a NetworkWriter file to a ``Wiring`` and its weights."""

import os
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import tectum
from tectum import Array, DataError, ModelFileError, SpecError
from tectum.reading import read_xml
from tectum_nn import Squared
from tectum_pybrain._connections import CONNECTIONS, Connection
from tectum_pybrain._loss import CrossEntropyOfProbabilities
from tectum_pybrain._modules import MODULES, Module
from tectum_pybrain._node import Node
from tectum_pybrain._wiring import Wiring, as_layer

MAX_BYTES = 128 * 2**20

_NETWORKS = "FeedForwardNetwork", "RecurrentNetwork"
_SHARED = "SharedFullConnection", "SharedSubsamplingConnection"
_SLICES = "inSliceFrom", "inSliceTo", "outSliceFrom", "outSliceTo"
_ARGUMENTS = {
    "BiasUnit": (),
    "LSTMLayer": ("dim", "peepholes"),
    "MDLSTMLayer": ("dim", "peepholes", "dimensions"),
}


def read_network(
    path: str | os.PathLike[str],
    which: int | str = 0,
    *,
    loss: tectum.Loss | tectum.Spec | str | None = None,
) -> tectum.Network:
    """Open a network of a PyBrain file, in float64. ``which`` is its place or its name.

    ``loss`` is for further training. By default it is the one that PyBrain's trainers follow.
    """
    try:
        element = _choose(read_xml(Path(path), MAX_BYTES)[0], which)
        reader = _Reader(element, recurrent=element.kind(_NETWORKS) == "RecurrentNetwork")
        wiring = reader.wiring()
        _require_savable(wiring)
    except (DataError, ModelFileError, SpecError, OSError) as error:
        reason = str(error).rstrip(".")
        raise ModelFileError(f"Cannot open the PyBrain file {path}: {reason}.") from error
    if loss is None:
        loss = CrossEntropyOfProbabilities() if wiring.ends_in_softmax else Squared()
    network = tectum.Network(wiring.indim, [wiring], loss=loss, dtype="float64")
    for name, view in network.named_parameters.items():
        if name.startswith("0."):  # the others are the loss's own
            view[...] = reader.weights[name[2:]]
    return network


def _require_savable(wiring: Wiring) -> None:
    """Refuse now what could be trained and saved, but never loaded again."""
    try:
        tectum.Spec.parse(str(tectum.layers.spec_of(wiring)))
    except SpecError as error:
        raise ModelFileError(f"it has too many modules and connections. {error}") from error


def _choose(root: Element, which: int | str) -> Node:
    networks = root.findall("Network") if root.tag == "PyBrain" else []
    for place, network in enumerate(networks):
        if which in (place, place - len(networks), network.get("name")):
            return Node(network)
    names = ", ".join(repr(network.get("name")) for network in networks)
    raise ModelFileError(f"it has no network {which!r}; it has {names or 'none'}")


class _Reader:
    """Reads one network, and gathers its ``weights`` under the names that ``Wiring`` gives them.

    The outermost network decides what is ``recurrent``: a feed-forward one resets all at each step.
    """

    def __init__(self, network: Node, *, recurrent: bool) -> None:
        self.weights: dict[str, Array] = {}
        self._network, self._recurrent = network, recurrent
        self._modules = network.named("Modules")
        self._mothers = network.named("MotherConnections")
        self._taken: set[str] = set()
        self._names = {node: self._claim(node) for node in self._modules.values()}
        self._names |= {node: self._claim(node) for node in self._mothers.values()}
        self._layers: dict[Node, Module | Wiring] = {}

    def _claim(self, node: Node) -> str:
        """A name that nothing else in the network has. Dots would blur the levels of nesting."""
        name = node.name.replace(".", "_")
        if name in self._taken:
            name = f"{name}#{len(self._taken)}"
        while name in self._taken:
            name += "#"
        self._taken.add(name)
        return name

    def wiring(self) -> Wiring:
        nodes = self._modules.values()
        modules = {self._names[node]: self._module(node) for node in nodes}
        self._layers = {node: as_layer(modules[self._names[node]]) for node in nodes}
        connections = [self._connection(node) for node in self._network.children("Connections")]
        inputs = [self._names[node] for node in nodes if node.is_marked("inmodule")]
        outputs = [self._names[node] for node in nodes if node.is_marked("outmodule")]
        return Wiring(modules, connections, inputs, outputs)

    def _module(self, node: Node) -> tuple[Any, ...] | Wiring:
        kind, name = node.kind((*MODULES, *_NETWORKS)), self._names[node]
        if kind in _NETWORKS:
            inner = _Reader(node, recurrent=self._recurrent)
            wiring = inner.wiring()
            self.weights |= {f"{name}.{key}": values for key, values in inner.weights.items()}
            return wiring
        node.allow(*_ARGUMENTS.get(kind, ["dim"]))
        settings: tuple[Any, ...] = (kind,) if kind == "BiasUnit" else (kind, node.whole("dim"))
        if "LSTM" in kind:
            settings += node.flag("peepholes"), node.whole("dimensions", 1), self._recurrent
        module = Module(*settings)
        peepholes = module.peephole_names
        values = node.parameters(len(peepholes) * module.dim)
        for index, peephole in enumerate(peepholes):
            self.weights[f"{name}.{peephole}"] = values.reshape(len(peepholes), -1)[index]
        return settings

    def _connection(self, node: Node) -> Connection:
        kind = node.kind((*CONNECTIONS, *_SHARED))
        node.allow("inmod", "outmod", *_SLICES, *["mother"] * (kind in _SHARED))
        source, target = node.choice("inmod", self._modules), node.choice("outmod", self._modules)
        owner = node.choice("mother", self._mothers) if kind in _SHARED else node
        outdim, indim = self._layers[source].outdim, self._layers[target].indim
        connection = Connection(
            self._names[owner] if kind in _SHARED else self._claim(node),
            kind.removeprefix("Shared"),
            self._names[source],
            self._names[target],
            reads=(node.whole("inSliceFrom", 0), node.whole("inSliceTo", outdim)),
            writes=(node.whole("outSliceFrom", 0), node.whole("outSliceTo", indim)),
            recurrent=node.is_marked("recurrent"),
        )
        if connection.recurrent and not self._recurrent:
            raise ModelFileError(f"{node} is recurrent, and the network is feed-forward")
        connection.check(outdim, indim)
        self.weights[f"{connection.name}.weight"] = owner.parameters(connection.weights)
        return connection
