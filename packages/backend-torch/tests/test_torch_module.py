"""to_module, against the network's own results and torch's finite differences."""

import copy
import io
import pickle
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import tectum
from tectum.compiler import Kernel
from tectum_backend_torch import to_module

PEEPHOLES = "lstm(4, peepholes=True)"
every_backend = pytest.mark.parametrize("backend", ["auto", "torch"])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def network(*layers, inputs=3, backend="auto", dtype="float64"):
    net = tectum.Network(inputs, layers or [PEEPHOLES], backend=backend, dtype=dtype)
    net.parameters += np.random.default_rng(0).normal(0, 0.3, net.parameters.shape)
    return net


def draw(*shape, **options):
    return torch.randn(shape, dtype=torch.float64, **options)


def gradient(module, x):
    return torch.autograd.grad(module(x).square().sum(), module.weight)[0]


@pytest.fixture
def calls(monkeypatch):
    """The program, arguments and results of each forward pass, and a weak reference to its call."""
    seen, start = [], Kernel.start

    def record(kernel, inputs, *args, **kwargs):
        call = start(kernel, inputs, *args, **kwargs)
        seen.append((kernel.program, inputs, call.outputs, weakref.ref(call)))
        return call

    monkeypatch.setattr(Kernel, "start", record)
    return seen


@every_backend
@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ([PEEPHOLES], (2, 5, 3)),
        (["dense(4, tanh)"], (5, 3)),
        (["gru(2)", "last"], (2, 5, 3)),
        (["mdlstm(1)"], (2, 2, 3, 3)),
        (["tanh"], (2, 3)),
    ],
)
def test_a_module_gives_the_networks_output_and_true_gradients(backend, layers, shape):
    net, x = network(*layers, backend=backend), draw(*shape, requires_grad=True)
    module = to_module(net)
    assert_close(module(x), torch.tensor(net(x.detach().numpy())))
    assert torch.autograd.gradcheck(lambda x, _: module(x), (x, module.weight), fast_mode=True)


@every_backend
def test_gradients_reach_side_inputs_and_states_of_packed_sequences(backend):
    net = network("phased_lstm(2, open_ratio=0.9)", backend=backend)
    module, lengths = to_module(net), (2, 4, 1)
    xs, times = [draw(n, 3) for n in lengths], [draw(n).abs().cumsum(0) for n in lengths]
    packed, stamps = (pack_sequence(one, enforce_sorted=False) for one in (xs, times))
    state = draw(3, net.state_size)

    def run(x, time, state, _):
        side = {"time": stamps._replace(data=time)}
        y, final = module(packed._replace(data=x), side=side, state=state, return_state=True)
        return *unpack_sequence(y), final

    arguments = [one.requires_grad_() for one in (packed.data, stamps.data, state, module.weight)]
    ys, final = net(
        [x.numpy() for x in xs],
        side={"time": [time.numpy() for time in times]},
        state=state.detach().numpy(),
        return_state=True,
        training=True,
    )
    assert_close(run(*arguments), tuple(map(torch.tensor, (*ys, final))))
    assert torch.autograd.gradcheck(run, arguments, fast_mode=True)


def test_pooling_packed_sequences_keeps_their_first_order():
    module, xs = to_module(network("gru(2)", "last")), [draw(n, 3) for n in (2, 4, 1)]
    expected = torch.cat([module(x[None]) for x in xs])
    assert_close(module(pack_sequence(xs, enforce_sorted=False)), expected)


def test_contiguous_tensors_are_not_copied(calls):
    module, x = to_module(network()), draw(2, 5, 3)
    y = module(x)
    ((_, inputs, outputs, _),) = calls
    addresses = [array.ctypes.data for array in (*inputs, *outputs)]
    assert addresses == [tensor.data_ptr() for tensor in (module.weight, x, y)]


def test_only_the_gradients_that_are_required_are_compiled(calls):
    module, x = to_module(network()), draw(2, 5, 3)
    module(x)
    module(x.requires_grad_())
    with torch.no_grad():
        module(x)
    module.requires_grad_(False)(x)
    widths = [[v.width for part in p.parts[1:] for v in part.outputs] for p, *_ in calls]
    size = len(module.weight)
    assert widths == [[size], [size, 3], [], [3]]


@every_backend
@pytest.mark.parametrize("changed", ["weight", "view", "x"])
def test_a_change_before_the_backward_pass_is_torchs_error(backend, changed):
    module, x = to_module(network(backend=backend)), draw(2, 5, 3)
    loss = module(x).sum()
    with torch.no_grad():
        view = module.name_parameters()["0.gates.bias"]
        {"weight": module.weight, "view": view, "x": x}[changed].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@every_backend
def test_changing_the_output_or_the_network_leaves_the_gradient_right(backend):
    net, x = network(backend=backend), draw(2, 5, 3)
    module = to_module(net)
    expected, y = gradient(module, x), module(x)
    net.parameters += 1
    y.mul_(2).square().sum().backward()
    assert_close(module.weight.grad, 4 * expected)


def test_saved_tensors_that_a_hook_replaced_give_the_right_gradient():
    module, x = to_module(network()), draw(2, 5, 3)
    expected = gradient(module, x)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda tensor: tensor):
        loss = module(x).square().sum()
    x.zero_()
    loss.backward()
    assert_close(module.weight.grad, expected)


@every_backend
def test_working_memory_goes_with_the_backward_pass_or_the_output(backend, calls):
    module, x = to_module(network(backend=backend)), draw(2, 5, 3)
    kept, loss = module(x), module(x).sum()
    loss.backward()
    assert [call() is None for *_, call in calls] == [False, True]
    del kept
    assert calls[0][-1]() is None


def test_masks_are_fresh_follow_the_seed_and_stop_in_evaluation():
    module, x = to_module(network("dropout(0.5)")), draw(8, 5, 3)
    torch.manual_seed(1)
    first, second = module(x), module(x)
    torch.manual_seed(1)
    with torch.no_grad():
        assert torch.equal(module(x), first)
    assert not torch.equal(first, second)
    before = torch.get_rng_state()
    assert torch.equal(module.eval()(x), x)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_every_backward_pass_has_the_masks_of_its_forward_pass(checkpointed):
    module, x = to_module(network("dropout(0.5)")), draw(8, 5, 3, requires_grad=True)
    y = checkpoint(module, x, use_reentrant=False) if checkpointed else module(x)
    for _ in range(2):
        assert_close(torch.autograd.grad(y.sum(), x, retain_graph=True)[0], y.detach() / x)


def test_double_backward_is_refused():
    module, x = to_module(network()), draw(2, 5, 3, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no double backward"):
        torch.autograd.grad(module(x).sum(), x, create_graph=True)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_forward_mode_and_tracing_are_refused_even_with_frozen_weights():
    module, x = to_module(network()).requires_grad_(False), draw(2, 5, 3)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        module(forward_ad.make_dual(x, x))
    with pytest.raises(NotImplementedError, match="cannot be traced"):
        torch.jit.trace(module, x)


def test_a_module_learns_inside_a_torch_model_and_its_weights_come_back(tmp_path):
    ours = to_module(network(PEEPHOLES, "last", dtype="float32"))
    model = nn.Sequential(nn.Linear(1, 3), ours, nn.Linear(4, 1))
    optimiser, x = torch.optim.Adam(model.parameters(), 0.05), torch.randn(64, 4, 1)
    for _ in range(150):
        optimiser.zero_grad()
        loss = nn.functional.mse_loss(model(x), x[:, 0])
        loss.backward()
        optimiser.step()
    assert loss < 0.02
    ours.to_network().save(tmp_path / "trained.safetensors")
    hidden = model[0](x).detach()
    loaded = tectum.load(tmp_path / "trained.safetensors")
    assert_close(torch.tensor(loaded(hidden.numpy())), ours(hidden))


def test_precision_follows_the_module():
    single, x = network(dtype="float32"), draw(2, 5, 3)
    module = to_module(single)
    module(x.float())
    double = module.double().to_network()
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert_close(module(x), torch.tensor(double(x.numpy())), rtol=1e-13, atol=1e-13)
    assert_close(module.to(torch.float32)(x.float()), torch.tensor(single(x.numpy())))
    with pytest.raises(tectum.DataError, match="float32 or float64"):
        module.half()(x.half())


def test_moving_a_module_moves_all_of_its_work():
    """The meta device has no data, and refuses to mix with tensors that were left on the CPU."""
    layers = "bidirectional(zoneout_lstm(2))", "softplus", "layer_norm", "mean"
    module, x = to_module(network(*layers)).to("meta"), draw(2, 5, 3, device="meta")
    module(x).sum().backward()
    assert (module.weight.grad.device.type, module.weight.grad.shape) == (
        "meta",
        module.weight.shape,
    )
    with pytest.raises(tectum.DataError, match="is on cpu, and the module on meta"):
        module(draw(2, 5, 3))


@every_backend
def test_autocast_lowers_only_the_layers_around_a_module(backend):
    module, x = to_module(network(backend=backend, dtype="float32")), torch.randn(2, 5, 3)
    with torch.autocast("cpu"):
        hidden = nn.Linear(3, 3)(x)
        y = module(hidden)
    assert hidden.dtype == torch.bfloat16
    assert torch.equal(y, module(hidden.float()))


def test_a_compiled_torch_model_may_hold_a_module():
    module, x = to_module(network()), draw(2, 5, 3)
    model = torch.compile(nn.Sequential(nn.Tanh(), module), backend="eager")
    model(x).square().sum().backward()
    assert_close(module.weight.grad, gradient(module, x.tanh()))


def through_state_dict(module):
    file, fresh = io.BytesIO(), to_module(tectum.Network(3, [PEEPHOLES], dtype="float64"))
    torch.save(module.state_dict(), file)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return fresh


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one)), through_state_dict]
)
def test_a_copy_of_a_used_module_has_weights_of_its_own(duplicate):
    module, x = to_module(network()), draw(2, 5, 3)
    expected, twin = gradient(module, x), duplicate(module)
    nn.init.zeros_(module.weight)
    assert_close(gradient(twin, x), expected)


def test_an_embedding_takes_integers():
    module, tokens = to_module(network("embedding(5, 2)", inputs=1)), torch.randint(5, (3, 4))
    assert_close(module(tokens[..., None]), module.name_parameters()["0.table"][tokens])


@every_backend
def test_empty_batches_and_nan_pass_through_as_in_torch(backend):
    module, x = to_module(network(backend=backend)), draw(2, 5, 3)
    assert not gradient(module, x[:0]).any()
    x[1, 3, 0] = torch.nan
    assert module(x).isnan().all(-1).nonzero().tolist() == [[1, 3], [1, 4]]


@pytest.mark.parametrize(
    ("x", "options", "reason"),
    [
        (draw(2, 3, 5), {}, r"shape \(2, 3, 3\), not \(2, 3, 5\)"),
        (draw(3), {}, r"\(batch, time, 3\)"),
        (draw(2, 2, 2, 3), {}, r"\(batch, time, 3\)"),
        (draw(5, 3), {}, "no sequences"),
        (draw(2, 0, 3), {}, "empty"),
        (torch.ones(2, 5, 3), {}, "dtype torch.float32 and the module torch.float64"),
        (np.ones((2, 5, 3)), {}, "tensor, not ndarray"),
        (draw(2, 5, 3), {"state": draw(8, 2)}, r"state must have shape \(2, 8\)"),
        (draw(2, 5, 3), {"side": {"time": draw(2, 5)}}, r"side= must hold \[\]"),
    ],
)
def test_a_call_that_does_not_fit_a_module_is_refused(x, options, reason):
    with pytest.raises(tectum.DataError, match=reason):
        to_module(network())(x, **options)


def test_a_side_input_that_is_packed_otherwise_is_refused():
    x = pack_sequence([draw(2, 3), draw(4, 3)], enforce_sorted=False)
    time = pack_sequence([draw(4), draw(2)])
    with pytest.raises(tectum.DataError, match="lengths and order"):
        to_module(network("phased_lstm(2)"))(x, side={"time": time})
