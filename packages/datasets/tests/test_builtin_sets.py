import json
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

import tectum
import tectum_datasets as sets

NAMES = ["adding", "digits", "joint_recall", "reber", "separate_recall", "xor"]
# The walk from node 1 to node 6, with its loops solved by hand.
FROM_NODE_3 = "T*V(PXT*V)*(V|PS)"
EMBEDDED_REBER = re.compile(f"B([TP])B(TS*X(S|X{FROM_NODE_3})|P{FROM_NODE_3})E\\1E")


@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_set_is_seeded_and_described(name):
    data = tectum.read_data(name)
    assert data.fingerprint() == tectum.read_data(name).fingerprint()
    assert data.fingerprint() != tectum.read_data(f"{name}(seed=1)").fingerprint()
    assert data.fingerprint() != data.test.fingerprint()
    assert len(data.input_names) == data.x[0].shape[-1]
    assert json.loads(json.dumps(data.schema)) == data.test.schema
    assert data.schema["task"] == data.task


def test_digits_holds_out_a_fifth_of_each_class():
    data, source = sets.digits(), load_digits()
    for part in data, data.test:
        np.testing.assert_array_equal(part.x, source.images[part.ids - 1])
        np.testing.assert_array_equal(part.y, source.target[part.ids - 1])
    assert sorted([*data.ids, *data.test.ids]) == list(range(1, 1798))
    np.testing.assert_allclose(np.bincount(data.test.y), np.bincount(source.target) / 5, atol=2)


def test_xor_is_true_where_its_inputs_differ():
    data = sets.xor()
    np.testing.assert_array_equal(data.y, (data.x[:, 0] > 0.5) != (data.x[:, 1] > 0.5))


def test_adding_sums_one_value_from_each_half():
    data = sets.adding(11)
    for x, y in zip(data.x[:50], data.y, strict=False):
        early, late = np.flatnonzero(x[:, 1])
        assert early < 5 <= late
        assert y == x[early, 0] + x[late, 0]
    assert np.mean((data.y - 1) ** 2) == pytest.approx(1 / 6, abs=0.02)


def test_recall_shows_its_values_together_or_in_turn():
    joint, separate = sets.joint_recall(3), sets.separate_recall(3)
    np.testing.assert_array_equal(joint.x[7], np.vstack([joint.y[7], np.zeros((7, 3))]))
    expected = np.vstack([np.diag(separate.y[7]), np.zeros((5, 3))])
    np.testing.assert_array_equal(separate.x[7], expected)


def test_reber_labels_are_the_symbols_seen_to_follow():
    data = sets.reber(examples=1000)
    train, test = (
        ["".join(np.array(data.input_names)[x.argmax(1)]) + "E" for x in part.x]
        for part in (data, data.test)
    )
    assert all(map(EMBEDDED_REBER.fullmatch, train + test))
    assert not set(train) & set(test)
    for text, labels in zip(train[:100], data.y, strict=False):
        assert len(labels) == len(text) - 1
        for step, label in enumerate(labels):
            assert text[step + 1] in label
            if step < 6:
                assert {t[step + 1] for t in train if t.startswith(text[: step + 1])} == set(label)


@pytest.mark.parametrize(
    "spec", ["adding(1)", "xor(examples=0)", "separate_recall(9)", "adding(10000000000)"]
)
def test_impossible_sizes_are_refused(spec):
    with pytest.raises(tectum.TectumError, match=r"or more|above 0|limit"):
        tectum.read_data(spec)


def test_the_hooks_import_nothing_heavy():
    code = "import sys, tectum_datasets._hooks; print({'pyarrow', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
