"""from_module and to_recurrent_module, against torch's own recurrent layers."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence
from torch.testing import assert_close

import tectum
from tectum_backend_torch import from_module, to_recurrent_module

KINDS = {
    "lstm": lambda: nn.LSTM(3, 4),
    "deep lstm": lambda: nn.LSTM(3, 4, 2, bidirectional=True, dropout=0.5),
    "projected lstm": lambda: nn.LSTM(3, 4, 2, proj_size=2, bias=False),
    "deep gru": lambda: nn.GRU(3, 4, 2, bidirectional=True),
    "relu rnn": lambda: nn.RNN(3, 4, 3, nonlinearity="relu"),
    "tanh rnn": lambda: nn.RNN(3, 4, bidirectional=True, bias=False),
}
FORMS = {
    "time first": lambda x: x,
    "batch first": lambda x: x.transpose(0, 1),
    "unbatched": lambda x: x[:, 0],
    "packed": lambda x: pack_padded_sequence(x, [2, 6, 1, 4, 2], enforce_sorted=False),
    "packed in order": lambda x: pack_padded_sequence(x, [6, 4, 4, 2, 1]),
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def leaves(nest):
    if isinstance(nest, PackedSequence):
        return [nest.data]
    return [leaf for one in nest for leaf in leaves(one)] if isinstance(nest, tuple) else [nest]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_imported_layer_stands_in_for_torchs(kind, form):
    theirs = KINDS[kind]().double().eval()
    theirs.batch_first = form == "batch first"
    ours = to_recurrent_module(from_module(theirs), batch_first=theirs.batch_first).eval()
    x = torch.randn(6, 5, 3, dtype=torch.float64, requires_grad=True)
    with torch.no_grad():
        _, state = expected = theirs(FORMS[form](x))
        assert_close(ours(FORMS[form](x)), expected)

    arguments = [x, *(one.requires_grad_() for one in leaves(state))]
    found, expected = ours(FORMS[form](x), state), theirs(FORMS[form](x), state)
    assert_close(found, expected)
    assert all(one.is_contiguous() for one in leaves(found))
    upstream = [torch.randn_like(one) for one in leaves(expected)]
    assert_close(*(torch.autograd.grad(leaves(y), arguments, upstream) for y in (found, expected)))


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_an_imported_gru_trains_step_for_step_with_torchs(backend):
    theirs, x = nn.GRU(3, 4, 2, bidirectional=True), torch.randn(6, 5, 3)
    ours, before = to_recurrent_module(from_module(theirs, backend=backend)), theirs(x)[0]
    for module in ours, theirs:
        optimiser = torch.optim.SGD(module.parameters(), 0.5, momentum=0.9)
        for _ in range(3):
            optimiser.zero_grad()
            (module(x)[0] - 1).square().mean().backward()
            optimiser.step()
    assert (theirs(x)[0] - before).abs().mean() > 0.1
    assert_close(ours(x), theirs(x))


def test_imported_dropout_lies_between_the_layers():
    layers = from_module(nn.LSTM(3, 4, 3, dropout=0.25)).layers
    assert [getattr(layer, "rate", None) for layer in layers] == [None, 0.25, None, 0.25, None]


def test_a_mixed_stack_groups_its_states_by_name_and_width():
    module = to_recurrent_module(tectum.Network(3, ["lstm(4)", "gru(2)", "gru(4)"]))
    x = torch.randn(6, 5, 3)
    head, state = module(x[:2])
    assert [one.shape for one in state] == [(2, 5, 4), (1, 5, 4), (1, 5, 2)]
    assert_close(torch.cat([head, module(x[2:], state)[0]]), module(x)[0])


def test_a_side_input_has_time_first_when_the_input_does():
    network = tectum.Network(3, ["phased_lstm(4, open_ratio=0.9)"])
    x, time = torch.randn(5, 5, 3), torch.rand(5, 5).cumsum(0)
    y, _ = to_recurrent_module(network).eval()(x, side={"time": time})
    expected = network(x.numpy().swapaxes(0, 1), side={"time": time.numpy().T})
    np.testing.assert_allclose(y.detach().numpy().swapaxes(0, 1), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "state", "reason"),
    [
        ((6, 5, 3), torch.ones(1, 5, 4), r"h \(1, 5, 4\) and c \(1, 5, 4\), not \(1, 5, 4\)"),
        ((6, 5, 3), (torch.ones(5, 1, 4),) * 2, r"not \(5, 1, 4\)"),
        ((6, 3), (torch.ones(1, 1, 4),) * 2, r"h \(1, 4\)"),
        ((6, 5, 2), None, r"\(6, 5, 3\), not \(6, 5, 2\)"),
        ((6, 5, 1, 3), None, r"\(time, batch, 3\)"),
    ],
)
def test_a_call_that_torchs_lstm_would_refuse_is_refused(shape, state, reason):
    with pytest.raises(tectum.DataError, match=reason):
        to_recurrent_module(tectum.Network(3, ["lstm(4)"]))(torch.ones(shape), state)


@pytest.mark.parametrize("layers", [["dense(2)"], ["lstm(2)", "last"], ["mdlstm(2)"]])
def test_a_network_that_is_unlike_an_lstm_is_sent_to_to_module(layers):
    with pytest.raises(tectum.SpecError, match="Use to_module"):
        to_recurrent_module(tectum.Network(3, layers))


def test_conversions_say_what_they_take():
    with pytest.raises(tectum.SpecError, match="not LSTMCell"):
        from_module(nn.LSTMCell(3, 4))
    with pytest.raises(tectum.SpecError, match="Network, not LSTM"):
        to_recurrent_module(nn.LSTM(3, 4))
