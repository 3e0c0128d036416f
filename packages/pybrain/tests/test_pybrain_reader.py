"""Small files of our own, against NumPy, and files that must be refused."""

import subprocess
import sys

import numpy as np
import pytest

import tectum
from tectum_nn import Huber, SupervisedProblem
from tectum_pybrain import read_network

IN, OUT, RECURRENT = 'inmodule="True"', 'outmodule="True"', 'recurrent="True"'


def part(kind, name, marks="", weights=None, **arguments):
    body = "".join(f'<{key} val="{value}"/>' for key, value in arguments.items())
    if weights is not None:
        body += f"<Parameters>{np.ravel(weights).tolist()}</Parameters>"
    return f'<{kind} name="{name}" class="pybrain.structure.{kind}" {marks}>{body}</{kind}>\n'


def link(kind, source, target, weights=None, marks="", name="c", **arguments):
    return part(f"{kind}Connection", name, marks, weights, inmod=source, outmod=target, **arguments)


def network(modules, connections, mothers=(), kind="RecurrentNetwork", name="net", marks=""):
    groups = {"Modules": modules, "MotherConnections": mothers, "Connections": connections}
    body = "".join(f"<{tag}>\n{''.join(parts)}</{tag}>\n" for tag, parts in groups.items())
    return f'<Network name="{name}" class="pybrain.{kind}" {marks}>\n{body}</Network>\n'


def document(*networks):
    return f'<?xml version="1.0" ?>\n<PyBrain>\n{"".join(networks)}</PyBrain>\n'


def ends(inputs, outputs):
    return [part("LinearLayer", "in", IN, dim=inputs), part("LinearLayer", "out", OUT, dim=outputs)]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


SMALL = document(network(ends(2, 1), [link("Full", "in", "out", [0.5, -2.0])]))


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "net.xml").write_bytes(text.encode(encoding))
        return tectum.load(tmp_path / "net.xml")

    return write_and_load


@pytest.fixture
def draw():
    rng = np.random.default_rng(3)
    return lambda *shape: rng.normal(size=shape)


@pytest.mark.parametrize(
    ("kind", "blocks", "function"),
    [
        ("SigmoidLayer", 1, sigmoid),
        ("TanhLayer", 1, np.tanh),
        ("ReluLayer", 1, lambda a: a * (a > 0)),
        ("SoftSignLayer", 1, lambda a: a / (1 + abs(a))),
        ("SoftmaxLayer", 1, lambda a: np.exp(a) / np.exp(a).sum(1, keepdims=True)),
        ("MultiplicationLayer", 2, np.multiply),
        ("GateLayer", 2, lambda a, b: sigmoid(a) * b),
        ("DoubleGateLayer", 2, lambda a, b: np.hstack([sigmoid(a) * b, b - sigmoid(a) * b])),
        ("SwitchLayer", 1, lambda a: np.hstack([sigmoid(a), 1 - sigmoid(a)])),
    ],
)
def test_module_computes_pybrains_function(kind, blocks, function, load, draw):
    net = load(document(network([part(kind, "only", f"{IN} {OUT}", dim=3)], [])))
    x = draw(4, 3 * blocks)
    np.testing.assert_allclose(net(x), function(*np.hsplit(x, blocks)), atol=1e-14)


def test_softmax_clips_its_exponents_as_pybrain_does(load):
    net = load(document(network([part("SoftmaxLayer", "only", f"{IN} {OUT}", dim=2)], [])))
    np.testing.assert_allclose(net([[600.0, 900.0]]), [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("kind", "shape", "function"),
    [
        ("Full", (3, 3), lambda x, w: x @ w.T),
        ("FullNotSelf", (3, 3), lambda x, w: x @ w.T - x * np.diag(w)),
        ("Identity", (0,), lambda x, w: x),
        ("Linear", (3,), np.multiply),
        ("Subsampling", (3,), lambda x, w: np.outer(x.mean(1), w)),
    ],
)
def test_connection_adds_its_function_to_its_slice(kind, shape, function, load, draw):
    w, x = draw(*shape), draw(4, 5)
    sliced = link(kind, "in", "out", w, inSliceFrom=2, outSliceFrom=1, outSliceTo=4)
    beside = link("Identity", "in", "out", inSliceTo=2, outSliceFrom=3, outSliceTo=5)
    net = load(document(network(ends(5, 6), [sliced, beside])))
    expected = np.zeros((4, 6))
    expected[:, 1:4] += function(x[:, 2:], w)
    expected[:, 3:5] += x[:, :2]
    np.testing.assert_allclose(net(x), expected, atol=1e-14)
    tectum.testing.check_gradient(net, x)


def test_shared_connections_each_shape_their_mothers_weights(load, draw):
    w, x = draw(6), draw(4, 3)
    connections = [
        link("SharedFull", "in", "out", mother="m", outSliceTo=2),
        link("SharedFull", "in", "out", mother="m", inSliceTo=2, outSliceFrom=3),
        link("SharedSubsampling", "in", "out", mother="m"),
    ]
    mothers = [part("MotherConnection", "m", weights=w, nbparams=6)]
    net = load(document(network(ends(3, 6), connections, mothers)))
    full = np.hstack([x @ w.reshape(2, 3).T, np.zeros((4, 1)), x[:, :2] @ w.reshape(3, 2).T])
    np.testing.assert_allclose(net(x), full + np.outer(x.mean(1), w), atol=1e-14)
    assert list(net.named_parameters) == ["0.m.weight"]
    tectum.testing.check_gradient(net, x)


def test_recurrent_connections_deliver_nothing_at_first_even_from_a_bias(load):
    connections = [
        link("Identity", "in", "out"),
        link("Full", "bias", "out", [10.0], RECURRENT),
        link("Full", "out", "in", [0.5], RECURRENT),
    ]
    net = load(document(network([*ends(1, 1), part("BiasUnit", "bias")], connections)))
    assert net(np.ones((1, 3, 1))).ravel().tolist() == [1, 11.5, 16.75]


@pytest.mark.parametrize("kind", ["RecurrentNetwork", "FeedForwardNetwork"])
def test_lstm_keeps_its_cells_in_a_recurrent_network_alone(kind, load, draw):
    p, x, c, expected = draw(3, 2), draw(5, 8), 0, []
    lstm = part("LSTMLayer", "lstm", f"{IN} {OUT}", p, dim=2, peepholes=True)
    for i, f, g, o in x.reshape(5, 4, 2):
        c *= kind == "RecurrentNetwork"
        c = sigmoid(f + p[1] * c) * c + sigmoid(i + p[0] * c) * np.tanh(g)
        expected.append(sigmoid(o + p[2] * c) * np.tanh(c))
    net = load(document(network([lstm], [], kind=kind)))
    np.testing.assert_allclose(net([x])[0], expected, atol=1e-14)


def test_mdlstm_of_two_dimensions_orders_inputs_and_peepholes_as_pybrain(load, draw):
    p, x = draw(4, 2), draw(5, 14)
    cell = part("MDLSTMLayer", "cell", f"{IN} {OUT}", p, dim=2, peepholes=True, dimensions=2)
    i, f0, f1, g, o, c0, c1 = np.hsplit(x, 7)
    c = sigmoid(i + p[0] * (c0 + c1)) * np.tanh(g)
    c += sigmoid(f0 + p[1] * c0) * c0 + sigmoid(f1 + p[2] * c1) * c1
    expected = np.hstack([sigmoid(o + p[3] * c) * np.tanh(c), c])
    np.testing.assert_allclose(load(document(network([cell], [])))(x), expected, atol=1e-14)


def nested(depth):
    """Each level adds up what passes through it over time, and the innermost doubles it."""
    text = network(ends(1, 1), [link("Full", "in", "out", [2.0])], name="in.ner")
    for _ in range(depth):
        through = [link("Identity", "in", "in.ner"), link("Full", "in.ner", "out", [1.0])]
        loop = link("Identity", "out", "out", marks=RECURRENT)
        text = network([*ends(1, 1), text], [*through, loop], name="in.ner")
    return document(text)


def test_nested_networks_run_and_survive_saving(load, tmp_path):
    load(nested(5)).save(tmp_path / "net.safetensors")
    net = tectum.load(tmp_path / "net.safetensors")
    assert net(np.ones((1, 3, 1))).ravel().tolist() == [2, 12, 42]


def test_loaded_network_learns_and_keeps_what_it_learnt(load, draw, tmp_path):
    net, x = load(SMALL.replace('name="c"', 'name="&lt;PyBrain&gt;"')), draw(20, 2)
    tectum.fit(SupervisedProblem(net, (x, x @ [[3.0], [1.0]])), "rprop", epochs=80)
    net.save(tmp_path / "net.safetensors")
    np.testing.assert_allclose(tectum.load(tmp_path / "net.safetensors").parameters, [3, 1], 1e-4)


@pytest.mark.parametrize(("kind", "lr"), [("SoftmaxLayer", 0.1), ("LinearLayer", 0.1 * 3 / 2)])
def test_default_loss_gives_pybrains_backprop_step(kind, lr, load, draw, tmp_path):
    w, x, target = draw(3, 2), draw(1, 2), np.array([[0.0, 1.0, 0.0]])
    modules = [part("LinearLayer", "in", IN, dim=2), part(kind, "out", OUT, dim=3)]
    load(document(network(modules, [link("Full", "in", "out", w)]))).save(tmp_path / "saved")
    net = tectum.load(tmp_path / "saved")
    expected = w + 0.1 * np.outer(target - net(x), x)
    tectum.fit(SupervisedProblem(net, (x, target)), f"sgd({lr})", epochs=1)
    np.testing.assert_allclose(net.parameters, expected.ravel(), atol=1e-12)
    assert read_network(tmp_path / "net.xml", loss="huber").loss == Huber()


def test_network_is_chosen_by_place_or_name(load, tmp_path):
    both = [network(ends(1, 1), [link("Full", "in", "out", [w])], name=f"n{w}") for w in (1, 2)]
    assert load(document(*both)).parameters == [1]
    for which in 1, -1, "n2":
        assert read_network(tmp_path / "net.xml", which).parameters == [2]
    with pytest.raises(tectum.ModelFileError, match="no network 'n3'; it has 'n1', 'n2'"):
        read_network(tmp_path / "net.xml", "n3")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"2"', '"2L"'),
        ('"2"', '"2.0"'),
        ('"2"', '"np.int64(2)"'),
        ("<Modules>", '<name val="u\'net\'"/><shape val="(3, 3)"/><Modules>'),
        ("<dim", "<name val=\"u'other'\"/><dim"),
        ("[0.5, -2.0]", "\n\t[np.float64(0.5),\n np.float64(-2.0)] "),
        ("[0.5, -2.0]", "[5e-01,-2]"),
        ('inmodule="True"', 'inmodule=""'),
        ("\n", "\r\n"),
        ("<?xml", "\n<?xml"),
    ],
)
def test_other_spelling_gives_the_same_network(old, new, load):
    assert old in SMALL
    assert load(SMALL.replace(old, new))([[4.0, 3.0]]) == [[-4]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_again_by_a_windows_editor_opens(encoding, load):
    assert load(SMALL, encoding)([[4.0, 3.0]]) == [[-4]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LinearLayer", "GRULayer", "the GRULayer 'in' is of an unknown class"),
        ("RecurrentNetwork", "MyNetwork", "the MyNetwork 'net' is of an unknown class"),
        ("FullConnection", "PermutationConnection", "does not save its permutation"),
        ("LinearLayer", "PartialSoftmaxLayer", "does not save its slice length"),
        ("LinearLayer", "MixtureDensityLayer", "number of components"),
        ("LinearLayer", "GaussianLayer", "its output is random"),
        (
            "RecurrentNetwork",
            "BidirectionalNetwork",
            "BidirectionalNetwork 'net' cannot be rebuilt",
        ),
        ("<dim", '<slope val="2"/><dim', "unknown argument 'slope'"),
        ('<dim val="2"/>', "", "lacks the argument 'dim'"),
        ('"2"', '"2.5"', "not a whole number"),
        ('"2"', '"0"', "must be above 0"),
        ('"2"', '"10000000000000"', "needs 10000000000000 parameters, and has 2"),
        ("</Modules>", part("TanhLayer", "x", dim=10**12) + "</Modules>", "1000000 units"),
        ("</Modules>", part("MDLSTMLayer", "x", dim=1, dimensions=10**9) + "</Modules>", "1 to 16"),
        ("</Modules>", part("LSTMLayer", "x", dim=1, peepholes="no") + "</Modules>", "True nor"),
        ("</Modules>", part("LSTMLayer", "x", dim=1, peepholes=1) + "</Modules>", "needs 3 param"),
        ("-2.0", "nan", "'nan', which is not a finite number"),
        ("0.5, ", "0,5, ", "the FullConnection 'c' needs 2 parameters, and has 3"),
        ("[0.5, -2.0]", "0.5 -2.0", "not a list in brackets"),
        ('val="in"', 'val="gone"', "inmod 'gone', which is not there"),
        ('name="out"', 'name="in"', "same name as another"),
        (OUT, "", "needs an input module and an output module"),
        ("<inmod", '<inSliceTo val="3"/><inmod', "slice 0:3 of 'in', which has 2 columns"),
        ("FullConnection", "LinearConnection", "cannot turn 2 columns into 1"),
        ("</Connections>", link("Identity", "out", "out") + "</Connections>", "loop out -> out"),
        ("</PyBrain>", "", "cut short"),
        ('"1.0" ', '"1.0" encoding="none"', "not well-formed"),
        ("<PyBrain>", '<!DOCTYPE PyBrain [<!ENTITY a "2">]><PyBrain>', "DOCTYPE"),
        ("<PyBrain>", '<!DOCTYPE a [<!ENTITY a SYSTEM "net.xml">]><PyBrain>&a;', "DOCTYPE"),
        ("<Modules>", "<a>" * 50_000, "nested more than 16 deep"),
        ("<Modules>", "<a/>" * 50_000, "more than 20000 elements"),
        ('name="c"', f'name="{"c" * 100_000}"', "too many modules and connections"),
    ],
    ids=lambda text: text[:30],
)
def test_file_that_cannot_be_used_is_refused_with_the_cause(old, new, message, load):
    assert old in SMALL
    with pytest.raises(tectum.ModelFileError, match=rf"net\.xml: .*{message}"):
        load(SMALL.replace(old, new))


def test_recurrent_connection_in_a_feed_forward_network_is_refused(load):
    with pytest.raises(tectum.ModelFileError, match="the network is feed-forward"):
        load(nested(1).replace("RecurrentNetwork", "FeedForwardNetwork", 1))


def test_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "net.xml").open("w") as file:
        file.write(SMALL)
        file.truncate(129 * 2**20)
    with pytest.raises(tectum.ModelFileError, match="larger than 128 MiB"):
        tectum.load(tmp_path / "net.xml")


def test_flood_of_attributes_is_refused_before_parsing(load):
    attributes = " ".join(f'a{number}=""' for number in range(200_001))
    with pytest.raises(tectum.ModelFileError, match="more than 200000 attributes"):
        load(f"<PyBrain {attributes}/>")


def test_mangled_xml_opens_or_is_refused_and_never_crashes(load):
    rng, refusals = np.random.default_rng(0), 0
    for place in rng.integers(len(SMALL), size=150):
        piece = rng.choice([*'<>"/=&,.-09e', "", "9" * 20])
        try:
            net = load(SMALL[:place] + piece + SMALL[place + rng.integers(3) :])
        except tectum.ModelFileError:
            refusals += 1
        else:
            assert np.isfinite(net.parameters).all()
    assert 0 < refusals < 150


@pytest.mark.parametrize("old", ["pybrain.structure.LinearLayer", 'val="2', "0.5"])
def test_python_in_a_file_is_never_run(old, load, tmp_path):
    marker = tmp_path / "ran"
    code = f"__import__('pathlib').Path('{marker}').touch() or 2"
    with pytest.raises(tectum.ModelFileError):
        load(SMALL.replace(old, f'val="{code}' if old.startswith("val") else code))
    assert not marker.exists()


def test_other_xml_is_left_to_other_plugins(load):
    with pytest.raises(tectum.ModelFileError, match="no model file"):
        load("<xode><world/></xode>")


def test_hook_module_imports_neither_layers_nor_the_parser():
    code = "import sys, tectum_pybrain._hooks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tectum_nn", "tectum_layers_lstm", "defusedxml"} & set(loaded)
