"""Column names, in both families of estimator that ``tectum_nn.Estimator`` is the base of."""

import numpy as np
import pandas as pd
import pytest

import tectum
from tectum._cli.app import main

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(3), columns=["a", "b"])
LABELS = np.where(FRAME.a > FRAME.b, "over", "under")


@pytest.fixture(params=["classifier", "eqprop"])
def model(request):
    return tectum.models.build(request.param, epochs=30, backend="numpy")


def test_a_model_that_learned_a_dataset_finds_reordered_columns_by_name(model, tmp_path):
    train, swapped, saved, out = (str(tmp_path / name) for name in ("t.csv", "s.csv", "m", "o.csv"))
    FRAME.assign(label=LABELS).to_csv(train, index=False)
    FRAME[["b", "a"]].to_csv(swapped, index=False)
    model.learn(tectum.read_data(train)).save(saved)
    expected = model.predict(FRAME.to_numpy())
    assert (expected != model.predict(FRAME.to_numpy()[:, ::-1])).any()
    with pytest.raises(SystemExit, match="0"):
        main(["predict", saved, swapped, "--out", out])
    assert list(pd.read_csv(out).iloc[:, -1]) == list(expected)


def test_a_model_fitted_on_a_frame_takes_a_dataset_without_a_warning(model):
    model.fit(FRAME, LABELS)
    data = tectum.Dataset(FRAME.to_numpy(), LABELS, input_names=("a", "b"))
    assert list(model.infer(data)) == list(model.predict(FRAME))
    assert model.evaluate(data)["accuracy"] == model.score(FRAME, LABELS)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(data.x)
    with pytest.raises(tectum.DataError, match="takes the columns a, b, in that order"):
        model.infer(tectum.Dataset(data.x, input_names=("b", "a")))


def test_names_made_up_for_a_bare_array_are_not_kept(model, tmp_path):
    np.savez(tmp_path / "data.npz", x=FRAME.to_numpy(), y=LABELS)
    assert not hasattr(model.learn(tectum.read_data(tmp_path / "data.npz")), "feature_names_in_")
