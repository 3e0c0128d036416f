import numpy as np
import pytest

import tectum
from tectum import DataError, SpecError
from tectum_nn import NetworkClassifier, NetworkRegressor


def subjects():
    """Each subject has a signature and a label, and the one says nothing of the other."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    x = rng.normal(size=(40, 1, 12))[groups] + rng.normal(0, 0.05, (320, 3, 12))
    return x, groups % 2, np.array([f"s{group}" for group in groups])


def test_validation_on_whole_groups_is_not_fooled_by_a_signature():
    x, y, groups = subjects()
    model = NetworkClassifier(["gru(16)"], epochs=25, validation_fraction=0.4, patience=None)
    assert model.fit(x, y).run_.history[-1]["validation_accuracy"] > 0.95
    history = model.fit(x, y, groups=groups).run_.history
    assert history[-1]["validation_accuracy"] < 0.8
    model.learn(tectum.Dataset(x, y, "classification", groups=groups))
    assert model.run_.history[-1]["validation_loss"] == history[-1]["validation_loss"]


@pytest.mark.parametrize(
    ("groups", "message"), [([1, 2], r"shape \(320,\)"), ([1.0] * 319 + [np.nan], "example 319")]
)
def test_groups_need_a_value_for_each_example(groups, message):
    x, y, _ = subjects()
    with pytest.raises(DataError, match=message):
        NetworkRegressor().fit(x, y, groups=groups)


@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize(
    ("class_weight", "rare"), [(None, 0.1), ("balanced", 0.5), ({"rare": 3}, 3 / 12)]
)
def test_class_weights_move_the_probabilities_and_not_the_scores(class_weight, rare, per_step):
    x, y = np.zeros((20, 1)), np.array(["common"] * 18 + ["rare"] * 2)
    x, y = (x.reshape(2, 10, 1), y.reshape(2, 10)) if per_step else (x, y)
    model = NetworkClassifier([], class_weight=class_weight, trainer="rprop", epochs=60).fit(x, y)
    assert model.predict_proba(x)[..., 1] == pytest.approx(rare, abs=1e-3)
    assert model.score(x, y) in (0.9, 0.1)


@pytest.mark.parametrize("class_weight", ["even", {"c": 1}, {"a": -1}, {"a": 0, "b": 0}])
def test_class_weights_that_make_no_sense_are_refused(class_weight):
    with pytest.raises((SpecError, DataError), match="class_weight"):
        NetworkClassifier(class_weight=class_weight).fit([[0], [1]], ["a", "b"])


def test_the_default_reads_a_recording_both_ways_unless_the_trainer_truncates():
    x, y, _ = subjects()
    for trainer, can_stream in (None, False), ("adam(truncate=2)", True):
        first = NetworkClassifier(trainer=trainer, epochs=1).fit(x, y).network_.layers[0]
        assert tectum.Network(12, [first]).can_stream == can_stream


def test_the_confusion_matrix_has_a_row_for_each_true_label_even_a_new_one():
    model = NetworkClassifier([], epochs=50, trainer="rprop").fit([[0], [1]], ["a", "b"])
    labels, counts = model.confusion([[0], [1], [1], [0]], ["a", "a", "b", "c"])
    assert (labels.tolist(), counts.tolist()) == (list("abc"), [[1, 1, 0], [0, 1, 0], [1, 0, 0]])
