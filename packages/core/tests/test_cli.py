"""The commands, on a toy model and a toy file format. The real ones are in /tests."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tectum
from tectum._cli.app import main
from tectum._files import read_file

TOY = '''
    import itertools, json, pathlib
    import numpy as np
    import tectum

    class Descent:
        """Noisy steps towards the mean of the targets.

        More than a summary needs.
        """
        solves = "toy"

        def __init__(self, rate=0.5):
            self.rate = rate

        def train(self, problem, state, seed, epoch):
            for now in itertools.count(epoch):
                error = problem.parameters - problem.mean
                noise = np.random.default_rng((seed, now)).normal(scale=0.01)
                problem.parameters -= self.rate * error + noise
                yield {"loss": error[0] ** 2}

    class Constant:
        """Predicts one number."""
        kinds = ("toy",)

        def __init__(self, **settings):
            self.settings, self.parameters = settings, np.zeros(1)

        def set_params(self, **settings):
            self.settings |= settings

        def validate(self):
            return {}

        def learn(self, data, *, checkpoint=None, resume=False):
            def keep(run):
                self.run_ = run
                if checkpoint:
                    checkpoint()

            print("chatter")
            self.mean, get = data.y.mean(), self.settings.get
            tectum.fit(
                self, get("trainer", "descent"), epochs=get("epochs", 6), checkpoint=keep,
                seed=get("random_state", 0), resume=self.run_ if resume else None,
            )

        def infer(self, data):
            return np.full(len(data), self.parameters[0])

        def infer_multiples(self, data, factor=2):
            return {f"={factor}x": factor * data.x[:, 0], "note": np.full(len(data), "@it")}

        def evaluate(self, data):
            return {"mse": np.mean((data.y - self.parameters) ** 2), "odd": np.nan}

        def baseline(self, data):
            return {"mse": np.mean(data.y**2)}

        def describe(self):
            return {"backend": "abacus", "settings": self.settings, "value": self.parameters[0]}

        def export(self):
            return {"settings": self.settings, "run": self.run_.export()}

        @classmethod
        def restore(cls, saved):
            model = cls(**saved["settings"])
            model.run_ = tectum.Run.restore(saved["run"])
            model.parameters = model.run_.best_parameters.copy()
            return model

    class Twice(tectum.Layer):
        def step(self, scope, x):
            return 2 * x

    def read(fields, options):
        scale = float(options.get("unit_scale", 1))
        return tectum.Dataset(
            list(map(np.array, fields["x"])) if "ragged" in fields else np.array(fields["x"]),
            np.array(fields["y"]) * scale if "y" in fields else None,
            ids=fields.get("ids"),
            input_names=("[bold]in\\x1b[2J",),
            target_names=(options.get("target", "y"),),
            test=read(fields["test"], options) if "test" in fields else None,
            schema=dict(options),
        )

    @tectum.hookimpl
    def tectum_read_data(source, options):
        if source.endswith(".toy"):
            return read(json.loads(pathlib.Path(source).read_text()), options)

    @tectum.hookimpl
    def tectum_data_options():
        return {"unit_scale": "Multiplies [the] targets."}

    @tectum.hookimpl
    def tectum_propose_model(data):
        return "constant" if data.y is not None else None

    @tectum.hookimpl
    def tectum_open_model(path):
        return tectum.Network(1, ["twice"]) if path.suffix == ".old" else None

    @tectum.hookimpl
    def tectum_convert(source, target):
        if source.suffix == ".txt":
            target.write_text(source.read_text().upper())
            return True
'''

COUNT = """
    import tectum
    from tectum.cli import DataOptions, read_split, with_data_options

    @with_data_options
    def count(data: str, *, options: DataOptions) -> None:
        '''Count the examples.'''
        print(__name__, len(read_split(data, options).train), dict(options))

    @tectum.hookimpl
    def tectum_commands():
        return {"count": count}
"""


def run(*arguments, status=0):
    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", err)
        with pytest.raises(SystemExit) as ending:
            main([word for argument in arguments for word in argument.split()])
    assert ending.value.code == status, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def result(*arguments):
    return json.loads(run(*arguments, "--json").out, parse_constant=pytest.fail)


def refusal(*arguments):
    """The one line of a command that is refused before it trains or prints anything."""
    ending = run(*arguments, status=2)
    assert (ending.out, ending.err.count("\n")) == ("", 1)
    return ending.err


def rows(*arguments):
    return list(csv.reader(io.StringIO(run(*arguments).out)))


def write(name, **fields):
    Path(name).write_text(json.dumps(fields))


def ctrl_c_after(epoch):
    class Finger:
        @tectum.hookimpl
        def tectum_run_progress(self, run):
            if run.epoch == epoch:
                raise KeyboardInterrupt

    return tectum.plugged_in(Finger())


@pytest.fixture(autouse=True)
def toy(site, tmp_path, monkeypatch):
    components = {"models": {"constant": "Constant"}, "trainers": {"descent": "Descent"}}
    site.install("toy", TOY, hooks=True, layers={"twice": "Twice"}, **components)
    monkeypatch.chdir(tmp_path)
    write("a.toy", x=[[i] for i in range(10)], y=list(range(10)))
    write("b.toy", x=[[1], [2]], y=[3, 5])
    write("new.toy", x=[[1], [2]])


def test_train_passes_on_the_options_that_were_given_and_no_others():
    assert result("train a.toy")["settings"] == {}
    given = "--layer a(1) --layer b --trainer descent --loss l --backend e --epochs 2 --seed 0"
    assert result("train a.toy --model constant(own=1)", given)["settings"] == {
        "own": 1, "layers": ["a(1)", "b"], "trainer": "descent", "loss": "l", "backend": "e",
        "epochs": 2, "random_state": 0,
    }  # fmt: skip


def test_the_summary_has_the_facts_and_says_that_nothing_was_written():
    before = set(Path().iterdir())
    ending = run("train a.toy --target size")
    for line in [
        r"input columns +\[bold\]in\\x1b\[2J",
        r"target +size",
        r"split +8 train, 2 test \(20% held out with seed 0\)",
        r"backend +abacus",
        r"stopped +after epoch 6, the last one asked for",
        r"saved +no model was written.*",
        r" +mse +baseline.*",
        r"test +[\d.]+ +[\d.]+ .*",
    ]:
        assert re.search(f"^{line}$", ending.out, re.MULTILINE), line
    assert re.fullmatch(r"chatter\nepoch 1/6: loss \S+\nepoch 6/6: loss \S+\n", ending.err)
    assert set(Path().iterdir()) == before


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(SystemExit, match="0"):
        main(["train", "a.toy", "--json"])
    out, err = capsys.readouterr()
    assert re.search("6/6.*━.*loss", err)
    assert json.loads(out)["epochs"] == 6


def test_a_test_file_is_read_like_the_training_data():
    summary = result("train a.toy --test b.toy --unit-scale 10")
    assert summary["split"] == {"train": 10, "test": 2, "origin": "b.toy"}
    assert summary["baseline"]["test"] == {"mse": (30**2 + 50**2) / 2}
    expected = np.mean((np.array([30, 50]) - summary["value"]) ** 2)
    assert summary["test"] == {"mse": pytest.approx(expected), "odd": None}


def test_test_data_are_the_sets_own_or_a_seeded_share_or_none():
    write("own.toy", x=[[0]], y=[1], test={"x": [[0]], "y": [7]})
    assert result("train own.toy")["baseline"] == {"train": {"mse": 1}, "test": {"mse": 49}}
    first, again, other = (result(f"train a.toy --seed {n}")["baseline"] for n in (1, 1, 2))
    assert first == again != other
    assert result("train b.toy")["test"] is None
    assert "2 train, no test" in run("train b.toy").out


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("train nothing", "no file, folder or data set"),
        ("train absent.toy", "No such file.*absent.toy"),
        ("train new.toy", "No installed plugin proposes a model"),
        ("train a.toy --model constnat", "Did you mean 'constant'"),
        ("train a.toy --model network(1,['twice'])", "cannot learn from data"),
        ("train a.toy --test new.toy", "new.toy has no targets"),
        ("train a.toy --out no/m", "Cannot write no/m"),
        ("train a.toy --out . --force", "it is a folder"),
        ("train a.toy --out b.toy", "b.toy exists.*--force"),
        ("train a.toy --plot no/p.png", "Cannot write no/p.png"),
        ("train a.toy --plot b.toy", "must end in one of .*png"),
        ("train a.toy --out p.png --plot ./p.png", "the same file"),
        ("train a.toy --resume", "--resume needs --out"),
        ("train a.toy --resume --out m", "There is no file m"),
        ("predict a.toy a.toy", "no model file"),
        ("predict m a.toy --out b.toy", "b.toy exists.*--force"),
        ("show m", "There is no file m"),
        ("convert a.toy m", "no model file"),
        ("convert a.toy b.toy", "b.toy exists.*--force"),
        ("plugins decent", "Did you mean 'descent'"),
    ],
)
def test_a_mistake_is_one_line_and_touches_no_file(command, complaint):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(complaint, refusal(command))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_data_option_is_not_ignored_for_a_ready_made_set():
    tectum.datasets.add("ones", lambda: tectum.Dataset(np.ones((2, 1)), np.ones(2)))
    assert "--unit-scale is for files" in refusal("train ones --unit-scale 2")


def test_a_missing_matplotlib_is_found_before_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "extra 'plot'" in refusal("train a.toy --plot p.png")


@pytest.mark.parametrize("epochs", [0, 5])
def test_plot_draws_the_learning_curves(epochs):
    pytest.importorskip("matplotlib")
    run(f"train a.toy --epochs {epochs} --plot p.svg")
    drawing = Path("p.svg").read_text()
    assert "<!-- epoch -->" in drawing
    assert ("<!-- training -->" in drawing) == bool(epochs)


def test_out_replaces_another_model_only_by_force():
    run("train a.toy --out m")
    run("train a.toy --out m")
    for other in "a.toy --seed 1", "a.toy --epochs 2", "b.toy":
        assert "--resume" in refusal("train", other, "--out m")
    run("train a.toy --epochs 2 --out m --force")
    assert result("show m")["epochs"] == 2


def test_a_repeated_command_that_is_interrupted_keeps_its_earlier_result():
    run("train a.toy --out m")
    with ctrl_c_after(2):
        run("train a.toy --out m", status=130)
    assert result("show m")["epochs"] == 6


def test_ctrl_c_and_resume_give_the_unbroken_result_with_settings_from_the_file():
    settings = "--seed 3 --epochs 9 --trainer descent(0.2) --unit-scale 2 --test b.toy"
    expected = result("train a.toy", settings)
    with ctrl_c_after(4):
        ending = run("train a.toy --out m", settings, status=130)
    assert re.search("m holds the run up to epoch 4.*--resume", ending.err)
    resumed = result("train a.toy --out m --resume")
    assert resumed | {"seconds": 0, "out": 0} == expected | {"seconds": 0, "out": 0}


def test_ctrl_c_without_out_says_that_nothing_was_kept():
    with ctrl_c_after(1):
        assert "No model was written" in run("train a.toy", status=130).err


def test_a_finished_run_can_be_taken_further():
    run("train a.toy --out m --layer a(1,) --epochs 2")
    resumed = result("train a.toy --out m --layer a(1) --epochs 5 --seed 0 --resume")
    assert resumed["value"] == result("train a.toy --epochs 5")["value"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("b.toy", "other data"),
        ("a.toy --unit-scale 2", "other data"),
        ("a.toy --test b.toy", "other data"),
        ("a.toy --seed 1", "began with --seed 0"),
        ("a.toy --layer a(2)", "began with --layer a(1)"),
        ("a.toy --loss huber", "began without --loss"),
    ],
)
def test_a_run_does_not_resume_as_another(change, complaint):
    run("train a.toy --out m --layer a(1)")
    assert complaint in refusal("train", change, "--out m --resume")


def test_divergence_says_what_to_do_and_what_is_left():
    with np.errstate(over="ignore"):
        ending = run("train a.toy --out m --trainer descent(1e100)", status=2)
    assert re.search("Lower the learning rate.*m holds the run up to epoch 2", ending.err)
    assert result("show m")["stopped"] == "diverged"


def test_evaluate_reads_a_file_as_training_did():
    trained = result("train a.toy --test b.toy --unit-scale 10 --out m")
    scored = result("evaluate m b.toy")
    assert (scored["test"], scored["backend"]) == (trained["test"], "abacus")
    assert scored["baseline"]["test"] == trained["baseline"]["test"]
    assert re.search(r"^test +[\d.]+ +1700 ", run("evaluate m b.toy").out, re.MULTILINE)
    assert "has no targets" in refusal("evaluate m new.toy")


def test_evaluate_warns_of_the_data_that_were_trained_on():
    run("train a.toy --seed 4 --out m")
    assert "trained on these data" in run("evaluate m a.toy").err
    assert run("evaluate m b.toy").err == ""


def test_predict_writes_the_same_csv_to_stdout_or_a_file():
    value = str(result("train a.toy --target size --out m")["value"])
    assert rows("predict m new.toy") == [["size"], [value], [value]]
    assert run("predict m new.toy --out p.csv").out == ""
    assert Path("p.csv").read_text() == run("predict m new.toy").out


def test_text_in_predictions_is_no_formula():
    ids = ["=1+1", "@a", " +A1", "-2", "-2+3", 'a,"é"', "a\r=1"]
    write("odd.toy", x=[[0]] * len(ids), ids=ids)
    run("train a.toy --target =y --out m")
    header, *body = rows("predict m odd.toy")
    assert header == ["id", "'=y"]
    assert [row[0] for row in body] == ["'=1+1", "'@a", "' +A1", "-2", "'-2+3", 'a,"é"', "a\n=1"]


def test_a_model_adds_named_columns_on_request_and_they_stay_text():
    run("train a.toy --out m")
    added = [row[1:] for row in rows("predict m new.toy --add multiples(3)")]
    assert added == [["'=3x", "note"], ["3", "'@it"], ["6", "'@it"]]
    assert "It can add: multiples." in refusal("predict m new.toy --add odds")
    assert "too many" in refusal("predict m new.toy --add multiples(1,2)")
    assert "nothing to plot" in refusal("predict m new.toy --plot p.png")


def test_a_saved_model_runs_on_the_backend_that_is_named_or_not_at_all():
    tectum.Network(1, ["twice"]).save("net")
    assert rows("predict net new.toy --backend numpy")[1:] == [["2.0"], ["4.0"]]
    assert "abacus" in refusal("predict net new.toy --backend abacus")
    run("train a.toy --out m")
    assert "runs on no backend" in refusal("evaluate m a.toy --backend numpy")


def test_a_bare_network_predicts_each_step_and_is_shown_but_not_scored():
    tectum.Network(2, ["twice"]).save("m")
    write("steps.toy", x=[[[1, 2], [3, 4]], [[5, 0.05]]], ids=["p", "q"], ragged=True)
    assert run("predict m steps.toy").out.split() == [
        "id,step,prediction_0,prediction_1", "p,1,2.0,4.0", "p,2,6.0,8.0", "q,1,10.0,0.1",
    ]  # fmt: skip
    write("block.toy", x=[[[1, 2]], [[3, 4]]])
    assert [row[:2] for row in rows("predict m block.toy")] == [
        ["sequence", "step"], ["1", "1"], ["2", "1"],
    ]  # fmt: skip
    assert re.search(r"layers +twice\n", run("show m").out)
    assert "bare Network" in refusal("evaluate m a.toy")
    assert "holds no run" in refusal("train a.toy --out m --resume")


def test_show_works_without_the_plugins_of_the_file(site):
    run("train a.toy --layer a(1) --target size --out m")
    site.uninstall("toy")
    shown = run("show m").out
    for line in "target +size", r"layers +a\(1\)", "unusable .* needs toy", "constant +toy +1.0":
        assert re.search(line, shown), line


def test_convert_saves_a_foreign_model_and_leaves_other_files_to_the_hook():
    Path("net.old").touch()
    Path("scene.txt").write_text("box")
    assert result("show net.old")["layers"] == ["twice"]
    run("convert net.old m")
    run("convert scene.txt scene.out")
    assert read_file("m").contents["layers"] == ["twice"]
    assert Path("scene.out").read_text() == "BOX"


def test_plugins_lists_from_metadata_with_every_kind_of_problem(site):
    needy = "import tectum\ndef make(): raise tectum.BackendError('There is no [GPU].')"
    site.install("needy", needy, backends={"gpu": "make"})
    site.install("rival", "Cell = dict", version="3.1", layers={"twice": "Cell", "own": "Cell"})
    site.install("future", api=[2], losses={"late": "Loss"})
    site.install("faulty", "1 / 0", hooks=True)
    listing = run("plugins").out
    for line in [
        r"layers +own +rival +3.1",
        r"layers +twice +rival +3.1 +rival and toy each have .*",
        r"losses +late +future +1.0 +future was built for plugin API 2.*",
        r"backends +gpu +needy +1.0 +There is no \[GPU\].",
        r"backends +numpy +tectum-core +\S+",
        r"faulty could not load 'hooks'.*",
    ]:
        assert re.search(f"^{line}$", listing, re.MULTILINE), line
    assert "rival" not in sys.modules
    own = {"name": "own", "distribution": "rival", "version": "3.1", "problem": None}
    assert own in result("plugins")["layers"]


def test_plugins_shows_the_signature_and_summary_of_one_name():
    shown = run("plugins descent").out
    assert re.search(r"descent\(rate=0.5\)\nsummary +Noisy steps .* targets\.\n$", shown)


def test_a_plugins_command_gets_the_data_options_of_all_plugins(site):
    site.install("counter", COUNT, hooks=True)
    assert run("count a.toy --unit-scale 2").out == "counter 8 {'unit_scale': '2'}\n"
    assert "Count the examples." in run("--help").out
    for command in "count", "train", "predict", "evaluate":
        assert re.search(r"--unit-scale TEXT +Multiplies \[the\]", run(command, "--help").out)


def test_a_contested_command_names_both_until_one_is_preferred(site, monkeypatch):
    site.install("acme", COUNT, hooks=True)
    site.install("zeta", COUNT, hooks=True)
    assert "acme and zeta each have a command" in refusal("count a.toy --target y")
    monkeypatch.setenv("TECTUM_PREFER", "acme")
    assert run("count a.toy").out.startswith("acme")


@pytest.mark.parametrize(
    ("hook", "offer", "complaint"),
    [
        ("commands", "1 / 0", "could not list its commands"),
        ("commands", "{'train': print}", "cannot replace tectum's own command 'train'"),
        ("commands", "{'odd': 3}", "command 'odd' that is broken"),
        ("data_options", "{'seed': ''}", "data option 'seed'"),
        ("data_options", "{'json': ''}", "data option 'json'"),
        ("data_options", "{'a-b': ''}", "data option 'a-b'"),
    ],
)
def test_a_bad_command_or_option_spoils_no_other(site, hook, offer, complaint):
    source = f"import tectum\n@tectum.hookimpl\ndef tectum_{hook}(): return {offer}"
    site.install("faulty", source, hooks=True)
    assert result("train a.toy --seed 1")["settings"] == {"random_state": 1}
    assert re.search(f"faulty.*{complaint}", run("plugins").out)


def test_the_package_runs_as_a_module():
    ending = subprocess.run([sys.executable, "-m", "tectum", "show", "m"], capture_output=True)
    assert (ending.returncode, ending.stderr.strip()) == (2, b"Error: There is no file m.")
