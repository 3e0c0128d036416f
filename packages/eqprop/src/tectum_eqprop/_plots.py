"""Plots. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tectum import DataError
from tectum.settings import (
    Size,
    check,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {
    "error": "error",
    "loss": "cost",
    "energy": "energy",
    "residual": "residual",
    "change_": "relative change in an update",
}


def plot_curves(model: Any) -> Figure:
    """The error, cost, energy, residuals and weight changes of a fitted model, or of a ``Run``."""
    history = getattr(model, "run_", model).history
    if not history:
        raise DataError("This run has finished no epoch, so it has no curves.")
    groups = {title: [n for n in history[-1] if word in n] for word, title in _PANELS.items()}
    groups = {title: names for title, names in groups.items() if names}
    figure = _figure(3.6 * len(groups), 3.2)
    for axes, (title, names) in zip(figure.subplots(1, len(groups)), groups.items(), strict=True):
        for name in names:
            values = [record.get(name, np.nan) for record in history]
            label = name.removeprefix("change_").replace("_", " ")
            axes.plot([record["epoch"] for record in history], values, ".-", ms=3, label=label)
        axes.set(xlabel="epoch", title=title)
        axes.locator_params("x", integer=True)
        if title != "energy" and axes.dataLim.y0 > 0:
            axes.set_yscale("log")
        axes.legend(frameon=False)
    return figure


def plot_settling(model: Any, x: Any, *, steps: int | None = None) -> Figure:
    """One input settling from zero: each layer's units and the energy, step by step.

    ``model`` is an ``EnergyNetwork``, or a fitted estimator, which scales ``x`` first.
    """
    network = getattr(model, "network_", model)
    row = np.reshape(x, (1, -1))
    row = row if network is model else model.clamped(row)
    steps = network.relaxation.steps if steps is None else steps
    check(Size, steps=steps)
    phases = [network.relax(row, steps=1)]
    for _ in range(steps - 1):
        phases.append(network.relax(row, phases[-1], steps=1))
    layers = zip(*(phase.layers for phase in phases), strict=True)
    traces = {f"layer {k}": list(trace) for k, trace in enumerate(layers, 1)}
    if network.equations.readout:
        traces["read-out"] = [phase.output for phase in phases]
    figure = _figure(7, 1.7 * (len(traces) + 1))
    *panels, bottom = figure.subplots(len(traces) + 1, sharex=True)
    for axes, (name, trace) in zip(panels, traces.items(), strict=True):
        units = np.concatenate(trace).T
        extent = 0.5, steps + 0.5, len(units) - 0.5, -0.5
        figure.colorbar(axes.imshow(units, aspect="auto", interpolation="nearest", extent=extent))
        axes.set(ylabel=name)
        axes.locator_params(integer=True)
    bottom.plot(range(1, steps + 1), [phase.energy[0] for phase in phases], ".-")
    bottom.set(xlabel="step", ylabel="energy")
    return figure


def _figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=150, layout="constrained")
