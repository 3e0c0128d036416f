"""Every recurrent cell written again without tectum: the tests' oracle and the benchmarks' peers.

The same equations run in a PyTorch loop and in a JAX scan, on a network's ``named_parameters``:

>>> import numpy as np, tectum, torch
>>> net = tectum.Network(3, ["mgu(4)"], backend="numpy")
>>> x = np.ones((2, 5, 3), np.float32)
>>> weights = {name: torch.tensor(array) for name, array in net.named_parameters.items()}
>>> np.allclose(run_torch(CELLS["mgu"], weights, torch.tensor(x)), net(x), atol=1e-6)
True
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

Tensor = Any
Named = Mapping[str, Tensor]
State = tuple[Tensor, ...]
"""The output comes first."""


class Namespace(NamedTuple):
    """All that the equations use besides the arrays' own operators and methods."""

    sigmoid: Callable[[Tensor], Tensor]
    tanh: Callable[[Tensor], Tensor]
    relu: Callable[[Tensor], Tensor]
    exp: Callable[[Tensor], Tensor]
    where: Callable[[Tensor, Tensor, Tensor], Tensor]
    split: Callable[[Tensor, list[int]], tuple[Tensor, ...]]
    """Cut the last axis into parts of these widths."""


def _drives(xp: Namespace, p: Named, fed: Tensor, h: Tensor, parts: int) -> tuple[Tensor, ...]:
    total = fed + h @ p["gates.weight1"]
    return xp.split(total, [total.shape[-1] // parts] * parts)


def _gate(xp: Namespace, p: Named, name: str, drive: Tensor, c: Tensor) -> Tensor:
    peephole = p.get(f"peephole_{name}")
    return xp.sigmoid(drive if peephole is None else drive + peephole * c)


def lstm(xp: Namespace, p: Named, state: State, x: Named, *, forget_gate: bool = True) -> State:
    h, c = state
    if forget_gate:
        i, f, g, o = _drives(xp, p, x["gates"], h, 4)
        kept = _gate(xp, p, "f", f, c) * c
    else:
        (i, g, o), kept = _drives(xp, p, x["gates"], h, 3), c
    c = kept + _gate(xp, p, "i", i, c) * xp.tanh(g)
    return _gate(xp, p, "o", o, c) * xp.tanh(c), c


def multicell_lstm(xp: Namespace, p: Named, state: State, x: Named) -> State:
    h, c = state
    total = x["gates"] + h @ p["gates.weight1"]
    rows, cells = c.shape
    blocks = (total.shape[-1] - cells) // 3
    i, f, g, o = xp.split(total, [blocks, blocks, cells, blocks])

    def gate(name: str, drive: Tensor, c: Tensor) -> Tensor:
        if (peephole := p.get(f"peephole_{name}")) is not None:
            drive = drive + (peephole.reshape(blocks, -1) * c).sum(-1)
        return xp.sigmoid(drive)[..., None]

    c = c.reshape(rows, blocks, -1)
    c = gate("f", f, c) * c + gate("i", i, c) * xp.tanh(g).reshape(c.shape)
    return (gate("o", o, c) * xp.tanh(c)).reshape(rows, cells), c.reshape(rows, cells)


def coupled_lstm(xp: Namespace, p: Named, state: State, x: Named) -> State:
    h, c = state
    i, g, o = _drives(xp, p, x["gates"], h, 3)
    i = _gate(xp, p, "i", i, c)
    c = (1 - i) * c + i * xp.tanh(g)
    return _gate(xp, p, "o", o, c) * xp.tanh(c), c


def zoneout_lstm(
    xp: Namespace, p: Named, state: State, x: Named, *, cell_rate: float = 0.5,
    hidden_rate: float = 0.05,
) -> State:  # fmt: skip
    """The form for prediction, with rates in place of masks."""
    (h, c), (new_h, new_c) = state, lstm(xp, p, state, x)
    return hidden_rate * h + (1 - hidden_rate) * new_h, cell_rate * c + (1 - cell_rate) * new_c


def projected_lstm(xp: Namespace, p: Named, state: State, x: Named) -> State:
    h, c = lstm(xp, p, state, x)
    return h @ p["projection.weight0"], c


def layernorm_lstm(
    xp: Namespace, p: Named, state: State, x: Named, *, epsilon: float = 1e-5
) -> State:
    def norm(name: str, v: Tensor) -> Tensor:
        v = v - v.mean(-1)[:, None]
        scaled = v * ((v * v).mean(-1)[:, None] + epsilon) ** -0.5
        return p[f"gain_{name}"] * scaled + p[f"shift_{name}"]

    h, c = state
    i, f, g, o = map(norm, "ifgo", _drives(xp, p, x["gates"], h, 4))
    c = xp.sigmoid(f) * c + xp.sigmoid(i) * xp.tanh(g)
    return xp.sigmoid(o) * xp.tanh(norm("c", c)), c


def mogrifier_lstm(xp: Namespace, p: Named, state: State, x: Named) -> State:
    (h, c), v = state, x["x"]
    for k in range(1, 1 + sum(name.startswith("round") for name in p)):
        if k % 2 == 1:
            v = 2 * xp.sigmoid(h @ p[f"round{k}.weight0"]) * v
        else:
            h = 2 * xp.sigmoid(v @ p[f"round{k}.weight0"]) * h
    return lstm(xp, p, (h, c), {"gates": v @ p["gates.weight0"] + p["gates.bias"]})


def phased_lstm(
    xp: Namespace, p: Named, state: State, x: Named, *, open_ratio: float = 0.05, leak: float = 0
) -> State:
    """Without a ``leak``, this is the form for prediction."""
    (h, c), (new_h, new_c) = state, lstm(xp, p, state, x)
    period = xp.exp(p["log_period"])
    phase = (x["time"] - p["shift"]) % period / period
    closing = xp.where(phase < open_ratio, 2 - 2 * phase / open_ratio, leak * phase)
    k = xp.where(phase < open_ratio / 2, 2 * phase / open_ratio, closing)
    return k * new_h + (1 - k) * h, k * new_c + (1 - k) * c


def gru(xp: Namespace, p: Named, state: State, x: Named) -> State:
    (h,) = state
    if "gates" in x:
        r, z = map(xp.sigmoid, _drives(xp, p, x["gates"], h, 2))
        n = xp.tanh(x["candidate"] + (r * h) @ p["candidate.weight1"])
    else:  # reset_after
        widths = [h.shape[-1]] * 3
        r_x, z_x, n_x = xp.split(x["input"], widths)
        r_h, z_h, n_h = xp.split(h @ p["recurrent.weight0"] + p["recurrent.bias"], widths)
        z, n = xp.sigmoid(z_x + z_h), xp.tanh(n_x + xp.sigmoid(r_x + r_h) * n_h)
    return (z * h + (1 - z) * n,)


def mgu(xp: Namespace, p: Named, state: State, x: Named) -> State:
    (h,) = state
    f = xp.sigmoid(x["gate"] + h @ p["gate.weight1"])
    return ((1 - f) * h + f * xp.tanh(x["candidate"] + (f * h) @ p["candidate.weight1"]),)


def janet(xp: Namespace, p: Named, state: State, x: Named, *, beta: float = 1) -> State:
    (h,) = state
    u, g = _drives(xp, p, x["gates"], h, 2)
    return (xp.sigmoid(u) * h + (1 - xp.sigmoid(u - beta)) * xp.tanh(g),)


def rnn(xp: Namespace, p: Named, state: State, x: Named, *, activation: str = "tanh") -> State:
    return (getattr(xp, activation)(x["hidden"] + state[0] @ p["hidden.weight1"]),)


def mdlstm(xp: Namespace, p: Named, drive: Tensor, cs: list[Tensor]) -> State:
    """One place of a grid, given all its products summed, and its neighbours' cells."""
    i, *fs, g, o = xp.split(drive, [cs[0].shape[-1]] * (3 + len(cs)))
    kept = sum(_gate(xp, p, f"f{d}", fs[d], cs[d]) * cs[d] for d in range(len(cs)))
    c = _gate(xp, p, "i", i, sum(cs)) * xp.tanh(g) + kept
    return _gate(xp, p, "o", o, c) * xp.tanh(c), c


@dataclass(frozen=True)
class Cell:
    step: Callable[..., State]
    states: int
    reads_x: tuple[str, ...] = ("gates",)
    """The products whose first operand is the input, which a loop may therefore lift out."""

    def using(self, **settings: Any) -> "Cell":
        """This cell with settings that its parameters do not reveal."""
        return dataclasses.replace(self, step=functools.partial(self.step, **settings))

    def feed(self, p: Named, given: Named) -> Named:
        """What ``step`` takes as ``x``, for one step or for all at once."""
        names = [name for name in self.reads_x if f"{name}.bias" in p]
        fed = {name: given["x"] @ p[f"{name}.weight0"] + p[f"{name}.bias"] for name in names}
        return {**{k: v for k, v in given.items() if k != "x" or not fed}, **fed}

    def widths(self, p: Named) -> tuple[int, ...]:
        if "projection.weight0" in p:
            return tuple(p["projection.weight0"].shape)[::-1]
        recurrent = (w for name, w in p.items() if name.endswith(("weight1", "recurrent.weight0")))
        return (len(next(recurrent)),) * self.states


CELLS = {
    "coupled_lstm": Cell(coupled_lstm, 2),
    "gru": Cell(gru, 1, ("gates", "candidate", "input")),
    "janet": Cell(janet, 1),
    "layernorm_lstm": Cell(layernorm_lstm, 2),
    "lstm": Cell(lstm, 2),
    "mgu": Cell(mgu, 1, ("gate", "candidate")),
    "mogrifier_lstm": Cell(mogrifier_lstm, 2, ()),
    "multicell_lstm": Cell(multicell_lstm, 2),
    "phased_lstm": Cell(phased_lstm, 2),
    "projected_lstm": Cell(projected_lstm, 2),
    "rnn": Cell(rnn, 1, ("hidden",)),
    "zoneout_lstm": Cell(zoneout_lstm, 2),
}
"""The cells that run over sequences, by their names in ``tectum.layers``."""


def torch_namespace() -> Namespace:
    import torch

    split = functools.partial(torch.split, dim=-1)
    return Namespace(torch.sigmoid, torch.tanh, torch.relu, torch.exp, torch.where, split)


def jax_namespace() -> Namespace:
    import jax
    import jax.numpy as jnp

    def split(x: Tensor, widths: list[int]) -> tuple[Tensor, ...]:
        return tuple(jax.lax.split(x, widths, x.ndim - 1))

    return Namespace(jax.nn.sigmoid, jnp.tanh, jax.nn.relu, jnp.exp, jnp.where, split)


def first_layer(parameters: Named) -> Named:
    """The parameters of a network's first layer, under the layer's own names."""
    return {name[2:]: array for name, array in parameters.items() if name.startswith("0.")}


def run_torch(
    cell: Cell, parameters: Named, x: Tensor, *, lift: bool = True, **side: Tensor
) -> Tensor:
    """The first layer's outputs for ``x``; it and each side input are (batch, time, width).

    ``lift`` takes the input's products out of the loop. Which way is faster depends on the size.
    """
    import torch

    xp, p, given = torch_namespace(), first_layer(parameters), {"x": x, **side}
    given = {name: array.transpose(0, 1) for name, array in given.items()}
    columns = cell.feed(p, given) if lift else given
    state, outputs = tuple(x.new_zeros(len(x), width) for width in cell.widths(p)), []
    for arrays in zip(*(column.unbind() for column in columns.values()), strict=True):
        step = dict(zip(columns, arrays, strict=True))
        state = cell.step(xp, p, state, step if lift else cell.feed(p, step))
        outputs.append(state[0])
    return torch.stack(outputs, 1)


def run_jax(
    cell: Cell, parameters: Named, x: Tensor, *, lift: bool = True, **side: Tensor
) -> Tensor:
    """``run_torch`` as a scan. Wrap it in ``jax.jit``, with ``cell`` and ``lift`` fixed."""
    import jax
    import jax.numpy as jnp

    xp, p, given = jax_namespace(), first_layer(parameters), {"x": x, **side}
    given = {name: array.swapaxes(0, 1) for name, array in given.items()}

    def advance(state: State, step: Named) -> tuple[State, Tensor]:
        state = cell.step(xp, p, state, step if lift else cell.feed(p, step))
        return state, state[0]

    start = tuple(jnp.zeros((len(x), width), x.dtype) for width in cell.widths(p))
    return jax.lax.scan(advance, start, cell.feed(p, given) if lift else given)[1].swapaxes(0, 1)
