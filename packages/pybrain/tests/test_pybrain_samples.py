"""Files that PyBrain wrote, against the outputs that it gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import tectum

FOLDER = Path(__file__).parents[4] / "shared" / "data" / "pybrain-xml"
SIZES = {
    "ff_linear_47_5_8": 288,
    "ff_softmax_py2_long": 52,
    "gen_lstm_peepholes": 89,
    "gen_mdlstm_slices": 87,
    "gen_np_float64": 26,
    "gen_shared_slices": 38,
    "lstm_softmax": 434,
    "lstm_two_layers": 2508,
    "recurrent_no_loop_py2": 57,
    "rnn_sigmoid": 2684,
}

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the sample files are not here")


@pytest.mark.parametrize("name", SIZES)
def test_sample_gives_pybrains_outputs_whole_streamed_and_after_saving(name, tmp_path):
    expected = json.loads((FOLDER / f"{name}.expected.json").read_text())
    x, y = np.array(expected["inputs"]), expected["outputs"]
    net = tectum.load(FOLDER / f"{name}.xml")
    assert net.parameters.size == SIZES[name]
    np.testing.assert_allclose(net([x])[0], y, 0, 1e-10)

    net.save(tmp_path / "net.safetensors")
    stream = tectum.load(tmp_path / "net.safetensors").stream()
    np.testing.assert_allclose([stream(row) for row in x], y, 0, 1e-10)


@pytest.mark.parametrize("name", ["gen_lstm_peepholes", "gen_mdlstm_slices", "gen_shared_slices"])
def test_sample_has_true_gradients(name):
    net = tectum.load(FOLDER / f"{name}.xml")
    tectum.testing.check_gradient(net, np.random.default_rng(0).normal(size=(2, 3, net.inputs)))
