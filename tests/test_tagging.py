"""From text files to tags on the command line, with the chain SVM and with a network."""

import csv
import gzip
import io
import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import tectum
from tectum._cli.app import main
from tectum_ssvm import Tagger

NETWORK = "--layer", "embedding(8)", "--layer", "bidirectional(lstm(8))", "--loss", "chain_hinge"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main(arguments)
        out, err = capsys.readouterr()
        assert ending.value.code == status, err
        return json.loads(out) if "--json" in arguments else err if status else out

    return run


def sentences(count, seed):
    """Words that hardly ever repeat, in chunks that their tags and neighbours give away."""
    rng = random.Random(seed)
    for _ in range(count):
        nouns = ["NN I-NP"] * rng.randint(0, 2)
        rows = ["DT B-NP", "NN I-NP", "VB B-VP", "NN B-NP", *nouns, ". O"]
        yield [f"w{rng.randrange(10**4)} {row}".split() for row in rows]


def write(name, data, line=" ".join):
    text = "\n\n".join("\n".join(map(line, sentence)) for sentence in data).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)


@pytest.mark.parametrize("model", [(), (*NETWORK, "--epochs", "12")], ids=["chain", "network"])
def test_a_conll_file_trains_a_tagger_that_tags_new_words(run, model):
    test = list(sentences(10, seed=1))
    write("train.txt.gz", sentences(200, seed=0))
    write("test.txt.gz", test)
    write("bare.txt", test, lambda row: " ".join(row[:2]))
    result = run("train", "train.txt.gz", "--test", "test.txt.gz", *model, "--out", "m", "--json")
    assert result["test"]["f1"] == result["test"]["f1_VP"] == 1 > result["baseline"]["test"]["f1"]
    tagged = run("predict", "m", "test.txt.gz")
    assert run("predict", "m", "bare.txt") == tagged
    rows = [(row["token"], row["label"]) for row in csv.DictReader(io.StringIO(tagged))]
    assert rows == [(word, label) for sentence in test for word, _, label in sentence]

    test[0][2][2] = "B-NEW"
    write("new.txt", test)
    scores = dict(line.split()[:2] for line in run("evaluate", "m", "new.txt").splitlines() if line)
    assert (scores["f1"], scores["f1_NEW"], scores["f1_NP"]) == ("0.9667", "0", "1")


def test_a_tagger_saved_from_python_tags_a_file_of_bare_words(run):
    Tagger(C=1).fit([["Ann", "ran"]], [["B-PER", "O"]]).save("m")
    Path("new.txt").write_text("Ann\n=ran\n")
    assert (
        run("predict", "m", "new.txt")
        == "sequence,step,token,prediction\n1,1,Ann,B-PER\n1,2,'=ran,O\n"
    )


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
@pytest.mark.parametrize("model", [(), NETWORK], ids=["chain", "network"])
def test_a_tagger_resumes_to_the_result_of_an_unbroken_run(run, model):
    write("train.txt", sentences(30, seed=0))
    run("train", "train.txt", *model, "--epochs", "3", "--out", "whole")
    run("train", "train.txt", *model, "--epochs", "1", "--out", "parts")
    run("train", "train.txt", "--epochs", "3", "--out", "parts", "--resume")
    whole, parts = tectum.load("whole").run_, tectum.load("parts").run_
    assert parts.epoch == 3
    np.testing.assert_array_equal(parts.parameters, whole.parameters)


@pytest.mark.parametrize(
    ("layers", "embedding"),
    [([], "embedding(units=32, vocabulary=3)"), (["embedding(2, 4)"], "units=4, vocabulary=2")],
)
def test_an_embedding_has_rows_for_the_unknown_and_the_repeated(layers, embedding):
    X, y = [["a", "b", "a"], ["c", "a", "b"]], [["x", "y", "x"], ["y", "x", "y"]]
    tagger = Tagger("w[0]", layers=layers, epochs=1).fit(X, y)
    assert embedding in tagger.model_.layers[0]


def test_crfsuite_and_svmhmm_files_train_a_tagger(run):
    tags = {"DT": 1, "NN": 2, "VB": 3, ".": 4}
    data = list(sentences(60, seed=0))
    write("attributes.txt", data, lambda row: f"{row[2]}\tpos={row[1]}\tw={row[0]}")
    assert run("train", "attributes.txt", "--json")["test"]["f1"] == 1
    lines = (f"{tags[r[1]]} qid:{i} {tags[r[1]]}:1" for i, one in enumerate(data) for r in one)
    Path("hmm.dat").write_text("\n".join(lines))
    assert run("train", "hmm.dat", "--out", "m", "--json")["test"] == {"accuracy": 1}
    assert run("predict", "m", "hmm.dat").startswith("id,step,label\n0,1,1\n0,2,2\n")


@pytest.mark.parametrize("model", ["multiclass_svm", "multilabel_svm"])
def test_svmlight_files_train_a_linear_model(run, model):
    classes = np.arange(200) % 8
    y = classes if model == "multiclass_svm" else np.unpackbits(classes.astype("u1")[:, None], 1)
    dump_svmlight_file(np.eye(8)[classes], y, "rows.txt", multilabel=y.ndim > 1)
    result = run("train", "rows.txt", "--out", "m", "--json")
    assert (result["model"], result["test"]["accuracy"]) == (model, 1)
    second = run("predict", "m", "rows.txt").splitlines()[2]
    assert second == ("1" if y.ndim == 1 else "0,0,1")


def test_a_table_in_a_txt_file_is_still_a_table():
    Path("table.txt").write_text("Fruit\n\nsize\tkind\n1\tB\n\n2\tS\n")
    assert tectum.read_data("table.txt").input_names == ("size",)
