import gzip
import random
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import tectum
from tectum import DataError
from tectum_ssvm import read_conll, read_crfsuite, read_svmhmm, read_svmlight
from tectum_ssvm._files.formats import format_of

DATA = Path(__file__).parents[4] / "shared" / "data"
SAMPLES = DATA / "ssvm" / "samples"
needs_data = pytest.mark.skipif(not SAMPLES.exists(), reason="the shared data are absent")

CONLL = "The DT B-NP\n# # I-NP\nfell VBD B-VP\n\nZoë NNP B-NP\n10\u00a0000 CD O\n\n"
WORDS = [[["The", "DT"], ["#", "#"], ["fell", "VBD"]], [["Zoë", "NNP"], ["10\u00a0000", "CD"]]]
TAGS = [["B-NP", "I-NP", "B-VP"], ["B-NP", "O"]]
SVMLIGHT = "1 1:0.5 3:2\n-1 2:1\n"
SVMHMM = "1 qid:1 1:1\n2 qid:1 2:1 # b\n2 qid:4 3:0.5\n"
CRFSUITE = "B-NP\tw=a b\tn:0.5\nO\tw=\\:\n\nO\tw=1\\\\2\tn\tn:2\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.txt"):
        contents = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(gzip.compress(contents) if ".gz" in name else contents)
        return tmp_path / name

    return write


def listed(arrays):
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize("name", ["data.txt", "DATA.TXT.gz", "eng.testa", "data.csv"])
@pytest.mark.parametrize(
    "text",
    [
        CONLL,
        CONLL.rstrip(),
        "\ufeff" + CONLL.replace("\n", "\r\n"),
        CONLL.replace("\n", "\r"),
        CONLL.replace(" ", "\t").replace("\n\n", "\n\t\t\n"),
        "\n\n" + CONLL.replace(" ", "   ").replace("\n\n", " \n \n\n"),
        CONLL.replace("ë", "e\u0308"),
        CONLL.replace(" ", ";").replace("\n\n", "\n;;\n"),
        re.sub(r"[^ \n]+", r'"\g<0>"', CONLL).replace(" ", ","),
        re.sub(r"[^ \n]+", r'"\g<0>"', CONLL).replace(" ", "\t"),
        "-DOCSTART- -X- -X- O\n\n" + CONLL,
    ],
)
def test_conll_files_read_alike_however_they_were_saved(write, text, name):
    data = tectum.read_data(write(text, name))
    assert (listed(data.x), listed(data.y)) == (WORDS, TAGS)


def test_conll_words_between_tabs_may_hold_spaces(write):
    data = tectum.read_data(write("New York\tB-LOC\nsleeps\tO\n"))
    assert listed(data.tokens) == [["New York", "sleeps"]]


def test_a_lone_quote_is_a_word_and_shows_that_others_are_text_too(write):
    data = read_conll(write('" O\n"no" O\n'))
    assert listed(data.tokens) == [['"', '"no"']]


def test_a_further_conll_file_may_lack_its_labels(write):
    schema = read_conll(write(CONLL)).schema
    data = tectum.read_data(write("A DT\ncat NN\n"), **schema)
    assert (listed(data.x), data.y) == ([[["A", "DT"], ["cat", "NN"]]], None)
    with pytest.raises(DataError, match=r"line 1: the model takes 2 columns \(w, pos\)"):
        tectum.read_data(write("A\ncat\n"), **schema)


@pytest.mark.parametrize("line", ["DT The B-NP\n", "The B-NP\n"])
def test_conll_columns_that_are_swapped_or_missing_are_noticed(write, line):
    schema = read_conll(write(CONLL * 20)).schema
    with pytest.raises(DataError, match=r"line 1: column 2 has .* same order"):
        read_conll(write(line * 5), **schema)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONLL, "conll"),
        ("the DT\ncat NN\n\nit PRP\n", "conll"),
        ("the 0.5 B-NP\ncat 0.1 I-NP\n", "conll"),
        (CRFSUITE, "crfsuite"),
        ("DT\tw=the\nNN\tw=cat\n\nPRP\tw=it\n", "crfsuite"),
        ("# header\n" + SVMLIGHT, "svmlight"),
        ("1,2 1:1\n 2:1\n", "svmlight"),
        (SVMHMM, "svmhmm"),
        ("a\tb\tkind\n1\t2\tB\n3\t4\tS\n\n5\t6\tB\n", None),
        ("Title\n\nid\tsize\tkind\nx\t1,5\tbig one\ny\t2\tsmall\nz\t3\tsmall\n", None),
        ("size, kind\n1.5, big\n\n2.5, small\n3, small\n", None),
        ("kind;time;size\n1;10:30;4\n2;11:00;5\n", None),
        ("colour\tkind\nred\tapple\n", None),
        ("", None),
    ],
)
def test_a_text_file_is_claimed_only_if_it_is_no_table(write, text, expected):
    assert format_of(write(text), {}) == expected


def test_format_settles_what_is_ambiguous(write):
    path = write("A\tx\ty\nB\tx\n\nA\tx\ty\tz\n")
    with pytest.raises(DataError, match="--format crfsuite"):
        tectum.read_data(path)
    assert listed(tectum.read_data(path, format="CRFsuite").y) == [["A", "B"], ["A"]]
    assert tectum.read_data(write(SVMHMM), format="svm-light").y.tolist() == [1, 2, 2]
    assert format_of(write(CONLL), {"format": "table"}) is None
    with pytest.raises(DataError, match="--format is conll"):
        tectum.read_data(path, format="xml")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_conll, CONLL + "late NN\n", "line 8: 'late NN' has 2 columns, where most .* 3"),
        (read_conll, "a\tDT\tO\nb\t\tO\nc\tDT\tO\n", "line 2"),
        (read_conll, "word pos tag\n" + CONLL * 3, "line 1: the label 'tag'"),
        (read_conll, "\nonly\nwords\n", "line 2: a word and a label"),
        (read_conll, b"a O\n\xe9 O\n", "line 2: this is not utf-8"),
        (read_conll, "B-NP the\nI-NP cat\n", "line 1: the label comes first"),
        (read_conll, " \n", "is empty"),
        (read_svmlight, "1 1:1\n\n1 2:1 2:1\n", "line 3: the index 2 does not exceed"),
        (read_svmlight, "1 1:1\n1 2:nan\n", "line 2: '2:nan' is no index:value"),
        (read_svmlight, "1 1:1\n1 2:0,5\n", "line 2: '2:0,5'"),
        (read_svmlight, "1 1:1\n1 2:1e999\n", "line 2: .* too large"),
        (read_svmlight, "1\n1 4000000000:1\n", "line 2: .* limit of 67,108,864"),
        (read_svmlight, "1 1:1\n2 1:1\nx 1:1\n", "line 3: the label 'x'"),
        (read_svmlight, "1 1:1\n" * 20 + "1.5 1:1\n", "line 21: the label '1.5'"),
        (read_svmlight, "1 1:1\n1:1\n", "line 2: the label is missing"),
        (read_svmlight, "1 cost:-1 1:1\n", "line 1: a cost"),
        (read_svmlight, "".join(f"{k} 60000000:1\n" for k in range(40)), "40 labels .* limit"),
        (read_svmhmm, "1 qid:2 1:1\n1 qid:1 1:1\n", "line 2: the qid falls"),
        (read_svmhmm, "1 qid:2 1:1\n1 1:1\n", "line 2: qid: is missing"),
        (read_crfsuite, "O\ta\n@size:2\n", "line 2: only @weight"),
        (read_crfsuite, "@weight:much\nO\ta\n", "line 1: a weight"),
        (read_crfsuite, "O\ta\n\tb\n", "line 2: the label is missing"),
        (read_crfsuite, "O a b\n", "only tabs"),
    ],
)
def test_a_bad_line_is_reported_by_number(write, read, text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("multilabel", [False, True])
def test_svmlight_reads_what_scikit_learn_wrote(tmp_path, zero_based, multilabel):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 20)) * (rng.random((60, 20)) < 0.15)
    x[:, 0] = 1
    y = rng.integers(2, size=(60, 3)) if multilabel else rng.integers(3, size=60)
    path = str(tmp_path / "rows")
    dump_svmlight_file(x, y, path, zero_based=zero_based, multilabel=multilabel, comment="hi")
    data = tectum.read_data(path)
    np.testing.assert_allclose(data.x.toarray(), x)
    np.testing.assert_array_equal(data.y, y)
    kept, held = data.split(0.25, seed=0)
    assert (len(kept), len(held)) == (45, 15)
    assert kept.fingerprint() != data.fingerprint() == tectum.read_data(path).fingerprint()


def test_further_svmlight_files_take_the_training_width(write):
    schema = read_svmlight(write(SVMLIGHT)).schema
    assert read_svmlight(write("1 1:7\n"), **schema).x.tolist() == [[7, 0, 0]]
    wider = read_svmlight(write("0:1 2:7 9:1\n"), **schema)
    assert (wider.x.tolist(), wider.y) == ([[0, 7, 0]], None)


def test_real_svmlight_labels_pose_a_regression(write):
    data = read_svmlight(write("0.5 1:1\n2 9:1\n"))
    assert (data.task, data.y.tolist(), data.x.shape) == ("regression", [0.5, 2], (2, 9))


def test_a_rise_in_qid_starts_a_sequence(write):
    data = tectum.read_data(write(SVMHMM.replace("\n", "\r\n")))
    assert listed(one.toarray() for one in data.x) == [[[1, 0, 0], [0, 1, 0]], [[0, 0, 0.5]]]
    assert (listed(data.y), data.ids.tolist()) == ([[1, 2], [2]], [1, 4])


def test_crfsuite_escapes_values_and_weights_are_read(write):
    data = tectum.read_data(write("@weight:2\r\n" + CRFSUITE.replace("\n", "\r\n")))
    assert data.x == [[{"w=a b": 1, "n": 0.5}, {"w=:": 1}], [{"w=1\\2": 1, "n": 3}]]
    assert (listed(data.y), data.weights.tolist()) == ([["B-NP", "O"], ["O"]], [2, 1])
    bare = read_crfsuite(write("w=a\tn:2\n"), **data.schema)
    assert (bare.x, bare.y) == ([[{"w=a": 1, "n": 2}]], None)


@needs_data
def test_the_sample_files_read_as_their_sources_describe():
    for name in "heart_scale.svmlight", "iris.svm_multiclass":
        data, (x, y) = tectum.read_data(SAMPLES / name), load_svmlight_file(SAMPLES / name)
        np.testing.assert_array_equal(data.x, x.toarray())
        np.testing.assert_array_equal(data.y, y)
    quirks = tectum.read_data(SAMPLES / "quirks.svmlight")
    assert (quirks.y.tolist(), quirks.weights.tolist()) == ([1, -1, 1, -1], [1, 1, 1, 2.5])
    words = tectum.read_data(SAMPLES / "ocr_10_words.svmhmm")
    assert (len(words), sum(map(len, words.y)), sparse.vstack(words.x).nnz) == (10, 83, 2264)
    assert tectum.read_data(SAMPLES / "quirks.crfsuite").x[1] == [{}, {"w=10:30": 2}]
    with pytest.warns(UserWarning, match="line 10: .* counts as 0"):
        toy = tectum.read_data(SAMPLES / "jcrfsuite_test.crfsuite")
    assert toy.x[1:] == [[{"test": 3}], [{"test": 3}], [{"test": 1}], [{"something": 0}]]
    test = tectum.read_data(DATA / "conll2000" / "test.txt.gz")
    assert (len(test), sum(map(len, test.y))) == (2012, 47377)


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_conll, CONLL),
        (read_svmlight, SVMLIGHT),
        (read_svmhmm, SVMHMM),
        (read_crfsuite, "@weight:2\n" + CRFSUITE),
    ],
)
def test_a_mangled_file_is_read_or_refused_and_never_crashes(write, read, text):
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        characters = list(text)
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(characters))
            characters[place : place + rng.randint(0, 2)] = rng.choice(" \t\n\r\f:,#@\\-.e09é")
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outcomes.add(len(read(write("".join(characters)))) > 0)
        except DataError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_every_spelling_of_a_number_has_the_bits_that_python_gives_it(write):
    rng = random.Random(0)

    def digits():
        return "".join(rng.choices("0123456789", k=rng.choice([1, 1, 3, 8, 16, 25])))

    def number():
        body = rng.choice([digits(), f"{digits()}.", f".{digits()}", f"{digits()}.{digits()}"])
        exponent = rng.choice(["", "", f"e{rng.randint(-30, 30)}", "E+22", "e-23", "e-320"])
        return rng.choice(["", "+", "-"]) + body + exponent

    texts = [number() for _ in range(3000)]
    line = " ".join(f"{index}:{text}" for index, text in enumerate(texts, 1))
    assert read_svmlight(write(f"1 {line}")).x[0].tolist() == list(map(float, texts))
