import json
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import pytest

import tectum
from tectum import DataError, Dataset, SpecError, ops
from tectum._cli.app import main
from tectum_nn import SGD, NetworkRegressor, Stack, compare

few_seeds = pytest.mark.filterwarnings("ignore:Too few seeds")
LAYERS = ["identity", "dense(8, tanh)"]
QUICK = {"seeds": 2, "epochs": 3, "jobs": 1}


@dataclass(frozen=True)
class Elman(tectum.Layer):
    units: int

    def step(self, scope, x):
        h = scope.state("h", self.units)
        return scope.update(h, ops.tanh(scope.dense("drive", x, h, units=self.units)))


def parabola(seed, examples=120):
    x = np.random.default_rng(seed).uniform(-1, 1, (examples, 2))
    return Dataset(x, x[:, 0] ** 2, "regression")


def scores(comparison):
    return [one.scores for one in comparison.candidates]


def sizes(comparison):
    return [(one.name, one.parameters) for one in comparison.candidates]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main(["compare", *arguments, "--jobs=1"])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return run


@few_seeds
def test_each_score_is_that_of_an_estimator_fitted_by_hand_on_the_seeds_split():
    data = parabola(0)
    found = compare(data, layers=LAYERS, seeds=[7, 3], epochs=5, jobs=1)
    for layer, candidate in zip(LAYERS, found.candidates, strict=True):
        for seed, score in zip([7, 3], candidate.scores, strict=True):
            train, test = data.split(0.2, seed)
            model = NetworkRegressor([layer], epochs=5, random_state=seed).fit(train.x, train.y)
            assert score == pytest.approx(np.mean((model.predict(test.x) - test.y) ** 2))
    assert sizes(found) == [("identity", 3), ("dense(8, tanh)", 33)]


@few_seeds
def test_neither_training_nor_early_stopping_sees_the_test_data():
    seen = []

    class Observer:
        @tectum.hookimpl
        def tectum_run_progress(self, record):
            seen.append((record["loss"], record["validation_loss"]))

    with tectum.plugged_in(Observer()):
        first, second = (
            compare(replace(parabola(0), test=parabola(seed)), layers=LAYERS, **QUICK)
            for seed in (1, 2)
        )
    assert len(seen) == 24
    assert seen[:12] == seen[12:]
    assert scores(first) != scores(second)


def test_the_same_layer_twice_is_no_measurable_difference_and_a_better_one_is_better(capsys):
    layers = ["identity", "identity()", "dense(8, tanh)"]
    found = compare(parabola, layers=layers, trainers="rprop", seeds=7, epochs=40, jobs=1)
    reference, same, better = found.candidates
    assert same.scores == reference.scores
    assert len(set(same.scores)) == 7
    assert same.difference.verdict == "no measurable difference"
    assert better.difference.verdict == "better"
    assert better.difference.mean == pytest.approx(better.mean - reference.mean)
    found.print()
    assert "is not equivalence" in capsys.readouterr().out


@few_seeds
def test_scores_do_not_depend_on_the_workers_even_for_a_layer_registered_here(monkeypatch):
    @dataclass(frozen=True)
    class Local(tectum.Layer):
        units: int

        def step(self, scope, x):
            h = scope.state("h", self.units)
            return scope.update(h, ops.tanh(scope.dense("drive", x, h, units=self.units)))

    monkeypatch.setattr(tectum.layers, "_added", {})
    tectum.layers.add("local", Local)
    # Large enough to be split among threads, and to reach the workers as a read-only map.
    x = np.random.default_rng(0).normal(size=(2000, 20, 8))
    data = Dataset(x, x[:, -2, 0], "regression")
    options = {"layers": ["local(32)", "local(8)"], "seeds": 2, "epochs": 3}
    options["trainers"] = "adam(batch_size=1000)"  # rprop would hide rounding in the gradient
    assert scores(compare(data, jobs=1, **options)) == scores(compare(data, jobs=2, **options))


@few_seeds
def test_a_seeded_data_set_is_drawn_anew_unless_its_spec_fixes_the_seed(monkeypatch):
    asked = []
    monkeypatch.setattr(tectum.datasets, "_added", {})
    tectum.datasets.add("parabola", lambda seed=0: asked.append(seed) or parabola(seed))
    for spec, seeds in ("parabola", {0, 1}), ("parabola(seed=5)", {5}), ("parabola(6)", {6}):
        asked.clear()
        compare(spec, layers=LAYERS, **QUICK)
        assert set(asked) == seeds


@few_seeds
def test_each_layer_is_tried_with_each_trainer():
    found = compare(parabola, layers=LAYERS, trainers=["sgd", "rprop"], **QUICK)
    assert [one.name for one in found.candidates] == [
        f"{layer} with {trainer}" for layer in LAYERS for trainer in ("sgd", "rprop")
    ]
    assert len({one.mean for one in found.candidates}) == 4


@few_seeds
@pytest.mark.parametrize(("budget", "units"), [(40, 9), (41, 10), (44, 10), (5, 1)])
def test_a_budget_gives_the_most_units_that_fit(budget, units):
    # With two inputs and one output, n units cost 4n + 1.
    layers = ["dense(1, relu)", "stack(dense(activation=tanh), tanh)"]
    assert sizes(compare(parabola, layers=layers, budget=budget, **QUICK)) == [
        (f"dense({units}, relu)", 4 * units + 1),
        (f"stack(dense({units}, activation=tanh), tanh)", 4 * units + 1),
    ]


@few_seeds
def test_the_references_budget_resizes_objects_and_spares_the_layers_that_follow():
    x = np.random.default_rng(0).normal(size=(20, 4, 2))
    data = Dataset(x, x[:, 0, 0], "regression")
    layers = ["dense(10, tanh)", Elman(1), Stack(Elman(99), "tanh")]
    found = compare(data, layers=layers, then="dense(2, tanh)", budget="reference", **QUICK)
    # Elman(n) costs n(n + 3), and the rest 2n + 5.
    assert [one.parameters for one in found.candidates] == [55, 55, 55]
    assert found.candidates[1].name == "Elman(units=5)"


def test_divergence_is_reported_by_seed_and_the_other_seeds_still_count(capsys):
    def data(seed):
        plain = parabola(seed)
        return replace(plain, x=plain.x * 1e3) if seed == 2 else plain

    with pytest.warns(UserWarning, match=r"sgd\(0.1\) diverged on 1 of 8 seeds \(2\)"):
        found = compare(
            data, layers="identity", trainers=["rprop", "sgd(0.1)"], scale=False, seeds=8, jobs=1
        )
    reference, unstable = found.candidates
    assert (reference.diverged, unstable.diverged, unstable.difference.pairs) == ([], [2], 7)
    assert unstable.mean == pytest.approx(np.delete(unstable.scores, 2).mean())
    found.print()
    assert "where both finished; diverged on 1 of 8" in capsys.readouterr().out


def test_a_reference_that_always_diverges_leaves_no_verdict_and_still_plots(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    with pytest.warns(UserWarning, match="diverged on 6 of 6|Too few seeds") as caught:
        found = compare(parabola, trainers=[SGD(1e30), "rprop"], seeds=6, epochs=5, jobs=1)
    assert len(caught) == 2
    found.print()
    assert "too few seeds to tell" in capsys.readouterr().out
    found.plot(tmp_path / "found.png")
    assert (tmp_path / "found.png").read_bytes().startswith(b"\x89PNG")


@few_seeds
def test_seconds_leave_out_what_only_the_first_epoch_does(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    class SlowStart:
        solves = "differentiable"

        def train(self, problem, state, seed, epoch):
            now[0] += 100
            while True:
                now[0] += 2
                yield {"loss": 0.0}

    found = compare(parabola, trainers=["rprop", SlowStart()], **QUICK)
    assert found.candidates[1].seconds == [6, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": ["tanh"]}, "two or more"),
        ({"layers": ["tanh", "tanh"]}, "twice"),
        ({"layers": ["tanh", ["tanh", "relu"]]}, r"stack\(\)"),
        ({"seeds": 0}, "seeds takes"),
        ({"seeds": 10**30}, "seeds takes"),
        ({"seeds": [1, 1]}, "different"),
        ({"alpha": 5}, "alpha"),
        ({"jobs": 0}, "jobs"),
        ({"budget": "same"}, "'reference'"),
        ({"budget": 50}, "identity has neither"),
        ({"layers": ["dense(2, relu)", "dense(2, tanh)"], "budget": 4}, "already needs 5"),
        ({"layers": None, "trainers": ["sgd", "adam"], "budget": 9}, "layer itself"),
        ({"random_state": 1}, "seeds="),
        ({"epoch": 1}, "epoch"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(SpecError, match=message):
        compare(parabola, **{"layers": LAYERS, **QUICK, **options})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (parabola(0, examples=2), "too few to hold any out"),
        (Dataset(np.ones((9, 2))), "no targets"),
        (np.ones((9, 2)), "For arrays"),
    ],
)
def test_data_that_cannot_be_scored_are_refused(data, message):
    with pytest.raises(DataError, match=message):
        compare(data, layers=LAYERS, **QUICK)


@pytest.mark.filterwarnings("always:Too few seeds")
def test_the_command_reads_files_and_prints_strict_json_with_warnings_on_stderr(run, tmp_path):
    pytest.importorskip("tectum_datasets")
    pytest.importorskip("matplotlib")
    for seed, name in enumerate(["train.csv", "test.csv"]):
        data = parabola(seed)
        np.savetxt(name, np.c_[data.y, data.x], delimiter=",", header="y,a,b", comments="")
    command = "train.csv --target y --layer dense(2,tanh) --layer dense(2,relu) --budget 21"
    command += " --seeds 2 --epochs 1 --json"
    out, err = run(*command.split(), "--plot=found.svg")
    found = json.loads(out)
    reference, other = found["candidates"]
    assert (other["name"], other["parameters"], found["metric"]) == ("dense(5, relu)", 21, "mse")
    assert other["difference"]["mean"] == pytest.approx(other["mean"] - reference["mean"])
    assert other["seconds"] == [None, None]
    assert f"Warning: {found['warnings'][0]}" in err
    assert "takes 6" in err
    assert "<svg" in (tmp_path / "found.svg").read_text()
    with_test = json.loads(run(*command.split(), "--test=test.csv").out)
    assert "holds out" in found["data"]
    assert "same training and test data" in with_test["data"]


def test_the_command_prints_a_table_and_refuses_mistakes_plainly(run):
    pytest.importorskip("tectum_datasets")
    command = ["xor", "--layer=identity", "--layer=dense(8,tanh)", "--seeds=6", "--epochs=30"]
    assert run(*command).out.splitlines()[-1].endswith("  better")
    assert "is for files" in run(*command, "--target=a", status=2).err
    assert "Did you mean 'dense'" in run(*command, "--layer=dens(3)", status=2).err


def test_offering_the_command_imports_nothing_heavy():
    code = "import sys, tectum_nn._hooks as h; h.tectum_commands(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tectum_nn._compare.command" in loaded
    assert not {"scipy", "sklearn", "matplotlib", "joblib"} & set(loaded)
