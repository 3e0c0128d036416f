"""``Network`` and the PyTorch module."""

import torch
from torch.nn.utils.rnn import pack_sequence, pad_sequence

import tectum
from benchmarks.awkward.data import FOLDER, normal, short_sequences
from benchmarks.timing import Contenders
from tectum_backend_torch import from_module, to_recurrent_module


def backwards(module, x):
    module.zero_grad()
    y = module(x)[0]
    y = y if isinstance(y, torch.Tensor) else y.data
    y.backward(y.detach())


def there_and_back(network, x):
    y, pullback = network.vjp(x)
    return pullback(y)


def network_gradient(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), normal(batch, steps, inputs)
    network, tensor = from_module(lstm), torch.tensor(x).transpose(0, 1).contiguous()
    return {
        "tectum": lambda: there_and_back(network, x),
        "nn.LSTM": lambda: backwards(lstm, tensor),
    }


def network_output(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), normal(batch, steps, inputs)
    network, tensor = from_module(lstm), torch.tensor(x).transpose(0, 1).contiguous()
    return {"tectum": lambda: network(x), "nn.LSTM": torch.no_grad()(lambda: lstm(tensor))}


def module_gradient(steps, batch, inputs, units) -> Contenders:
    lstm, x = torch.nn.LSTM(inputs, units), torch.tensor(normal(steps, batch, inputs))
    ours = to_recurrent_module(from_module(lstm))
    return {"tectum": lambda: backwards(ours, x), "nn.LSTM": lambda: backwards(lstm, x)}


def network_ragged(count) -> Contenders:
    """The peer's sequences are packed or padded already; tectum's are a list."""
    lstm, x = torch.nn.LSTM(6, 21), short_sequences(count)
    network, tensors = from_module(lstm), list(map(torch.tensor, x))
    packed, padded = pack_sequence(tensors, enforce_sorted=False), pad_sequence(tensors)
    return {
        "tectum": lambda: there_and_back(network, x),
        "nn.LSTM, packed": lambda: backwards(lstm, packed),
        "nn.LSTM, padded": lambda: backwards(lstm, padded),
    }


def module_ragged(count) -> Contenders:
    lstm, tensors = torch.nn.LSTM(6, 21), list(map(torch.tensor, short_sequences(count)))
    ours, packed = to_recurrent_module(from_module(lstm)), pack_sequence(tensors, False)
    return {"tectum": lambda: backwards(ours, packed), "nn.LSTM": lambda: backwards(lstm, packed)}


def save_and_load(words) -> Contenders:
    network, path = tectum.Network(1, [f"embedding({words}, 48)", "lstm(40)"]), FOLDER / "model"

    def module():
        return torch.nn.Sequential(torch.nn.Embedding(words, 48), torch.nn.LSTM(48, 40))

    theirs = module()
    return {
        "tectum": lambda: (network.save(path), tectum.load(path)),
        "PyTorch": lambda: (
            torch.save(theirs.state_dict(), path),
            module().load_state_dict(torch.load(path, weights_only=True)),
        ),
    }
