"""PyTorch's recurrent layers as networks."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tectum import Backend, Layer, Network, Spec, SpecError
from tectum_layers_lstm import GRU, LSTM, RNN, ProjectedLSTM
from tectum_nn import Bidirectional, Dropout

_LSTM_NAMES = {
    "weight_ih": "gates.weight0",
    "weight_hh": "gates.weight1",
    "bias_ih": "gates.bias",
    "bias_hh": "gates.bias",
    "weight_hr": "projection.weight0",
}
_GRU_NAMES = {
    "weight_ih": "input.weight0",
    "weight_hh": "recurrent.weight0",
    "bias_ih": "input.bias",
    "bias_hh": "recurrent.bias",
}
_RNN_NAMES = {
    "weight_ih": "hidden.weight0",
    "weight_hh": "hidden.weight1",
    "bias_ih": "hidden.bias",
    "bias_hh": "hidden.bias",
}


def from_module(module: nn.Module, *, backend: Backend | Spec | str = "auto") -> Network:
    """A network that computes what an ``nn.LSTM``, ``nn.GRU`` or ``nn.RNN`` does.

    It has a copy of the weights, and like every network takes the batch axis first. Two biases
    that torch only ever adds become one. A module with ``bias=False`` gets biases of zero.

    >>> from_module(nn.GRU(3, 8, num_layers=2)).layers
    (GRU(units=8, reset_after=True), GRU(units=8, reset_after=True))
    """
    if not isinstance(module, nn.LSTM | nn.GRU | nn.RNN):
        raise SpecError(
            f"from_module takes an nn.LSTM, nn.GRU or nn.RNN, not {type(module).__name__}. "
            "A tectum module has to_network()."
        )
    cell, names = _cell(module)
    layer = Bidirectional(cell) if module.bidirectional else cell
    between = [Dropout(module.dropout)] if module.dropout else []
    layers = [layer, *[*between, layer] * (module.num_layers - 1)]
    dtype = "float64" if next(module.parameters()).dtype == torch.float64 else "float32"
    network = Network(module.input_size, layers, backend=backend, dtype=dtype)

    network.parameters[...] = 0
    views = network.named_parameters
    directions = {"": "forward.", "_reverse": "backward."} if module.bidirectional else {"": ""}
    for depth in range(module.num_layers):
        position = depth * (1 + len(between))
        for suffix, direction in directions.items():
            for theirs, ours in names.items():
                weight: Tensor | None = getattr(module, f"{theirs}_l{depth}{suffix}", None)
                if weight is not None:
                    values = weight.detach().cpu().double().numpy()
                    views[f"{position}.{direction}{ours}"] += values.T
    return network


def _cell(module: nn.LSTM | nn.GRU | nn.RNN) -> tuple[Layer, Mapping[str, str]]:
    units = module.hidden_size
    if isinstance(module, nn.GRU):
        return GRU(units, reset_after=True), _GRU_NAMES
    if isinstance(module, nn.RNN):
        return RNN(units, module.nonlinearity), _RNN_NAMES
    return ProjectedLSTM(units, module.proj_size) if module.proj_size else LSTM(units), _LSTM_NAMES
