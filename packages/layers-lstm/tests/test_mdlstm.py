import functools
import itertools

import numpy as np
import pytest
import torch

import tectum
from benchmarks import peer_cells
from tectum_layers_lstm import MDLSTM


def visit_every_place(layer, weights, x):
    """Sweep by indexing, with no flips and with one product for each neighbour."""
    xp, p = peer_cells.torch_namespace(), peer_cells.first_layer(weights)
    grid = x.shape[1:-1]
    outside = (x.new_zeros(len(x), layer.units),) * 2
    outputs = dict.fromkeys(np.ndindex(grid), 0)
    for strides in itertools.product((1, -1), repeat=len(grid)):
        states = {}
        for place in itertools.product(
            *(range(n)[::s] for n, s in zip(grid, strides, strict=True))
        ):
            drive, cs = x[:, *place] @ p["input.weight0"] + p.get("input.bias", 0), []
            for axis, stride in enumerate(strides):
                before = (*place[:axis], place[axis] - stride, *place[axis + 1 :])
                h, c = states.get(before, outside)
                which = "" if layer.share_axes else axis
                way = "" if layer.share_directions else {1: "_forward", -1: "_backward"}[stride]
                drive = drive + h @ p[f"recurrent{which}{way}.weight0"]
                cs.append(c)
            states[place] = peer_cells.mdlstm(xp, p, drive, cs)
            outputs[place] = outputs[place] + states[place][0]
    return torch.stack(list(outputs.values()), 1).reshape(len(x), *grid, -1)


@pytest.mark.parametrize(
    ("grid", "settings"),
    [
        ((5,), {"peepholes": True, "share_directions": False}),
        ((3, 4), {"bias": False}),
        ((1, 3), {}),
        ((4, 2), {"peepholes": True, "share_axes": False}),
        ((2, 3), {"share_directions": False}),
        ((2, 3, 2), {"peepholes": True, "share_axes": False, "share_directions": False}),
    ],
)
def test_mdlstm_matches_a_loop_over_places(grid, settings, shaken, rng, assert_matches_autograd):
    layer = MDLSTM(2, len(grid), **settings)
    x = rng.normal(size=(2, *grid, 3))
    assert_matches_autograd(shaken(layer), functools.partial(visit_every_place, layer), x)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_mdlstm_keeps_the_layer_contract(dimensions):
    tectum.testing.check_layer(MDLSTM(2, dimensions, peepholes=True), inputs=1)


def test_one_mdlstm_takes_grids_of_any_size_and_survives_saving(shaken, rng, tmp_path):
    net = shaken("mdlstm(2)")
    net.save(tmp_path / "grid.safetensors")
    again = tectum.load(tmp_path / "grid.safetensors")
    for grid in (2, 5), (4, 3):
        x = rng.normal(size=(1, *grid, 3))
        assert net(x).shape == (1, *grid, 2)
        np.testing.assert_array_equal(again(x), net(x))


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_forget_gates_of_a_new_mdlstm_sum_to_that_of_an_lstm(dimensions):
    net = tectum.Network(1, [MDLSTM(1, dimensions)], backend="numpy")
    gates = torch.tensor(net.named_parameters["0.input.bias"][1:-2]).sigmoid()
    assert gates.sum().item() == pytest.approx(1 / (1 + np.exp(-1)))


@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 2, 2, 2, 3)])
def test_mdlstm_refuses_a_grid_of_other_dimensions(shape, shaken):
    with pytest.raises(tectum.DataError, match="grid"):
        shaken("mdlstm(2)")(np.ones(shape))
