import itertools
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tectum
from tectum import DataError, SpecError
from tectum_ssvm import ChainHinge, Tagger, Template, chunk_scores, read_conll, read_crfsuite
from tectum_ssvm._tagging.features import Features, token_table

DATA = Path(__file__).parents[4] / "shared" / "data"
needs_data = pytest.mark.skipif(not (DATA / "conll2000").exists(), reason="no shared data")

SENTENCES = [["Ann", "ran"], ["see", "Bob", "Lee"], ["we", "ran", "home"]]
TAGS = [["B-PER", "O"], ["O", "B-PER", "I-PER"], ["O", "O", "O"]]


def flat(sentences):
    return token_table(sentences), np.array([len(sentence) for sentence in sentences])


def spelt_out(template, sentences):
    """Each token's features, one token and one pattern at a time."""
    for sentence in sentences:
        for t in range(len(sentence)):
            yield [
                (index, *(f.apply([sentence[t + k][f.column]])[0] for f, k in pattern))
                if all(0 <= t + k < len(sentence) for _, k in pattern)
                else None
                for index, pattern in enumerate(template.patterns)
            ] + ["first" if t == 0 else None, "last" if t == len(sentence) - 1 else None]


@pytest.mark.parametrize("words", [6, 3000])
@pytest.mark.parametrize("name", ["chunking", "names", "w[-9]|w[9] w[0]|w[1]|w[2]|w[3] first last"])
def test_feature_numbers_stand_one_to_one_for_spelt_out_features(name, words):
    rng = random.Random(0)

    def sentence():
        length = rng.randint(0, 8)
        return [
            (f"{rng.choice('aA')}{rng.randrange(words)}", rng.choice("NV")) for _ in range(length)
        ]

    train = [sentence() for _ in range(400)]
    test = [sentence() for _ in range(50)] + [one[::-1] for one in train[:50]] + train[:5]
    template = Template.named(name, 2)
    features, numbers = Features.learn(template, *flat(train))
    names = itertools.chain(*spelt_out(template, train))
    pairs = set(zip(names, numbers.flat, strict=True))
    known = dict(pairs)
    assert len(pairs) == len(known) == len(set(known.values()))
    assert known[None] == -1
    assert numbers.max() < sum(features.sizes)
    again = Features.restore(features.export()).apply(*flat(test))
    trained = set(known.values())
    for feature, number in zip(
        itertools.chain(*spelt_out(template, test)), again.flat, strict=True
    ):
        assert number == known[feature] if feature in known else number not in trained - {-1}


@needs_data
def test_the_chunking_template_gives_the_features_of_crfsuites_example():
    theirs = read_crfsuite(DATA / "ssvm" / "samples" / "conll2000_4_sentences.crfsuite").x
    data = read_conll(DATA / "conll2000" / "train.txt.gz").take([0, 115, 466, 10])
    _, numbers = Features.learn(Template.named("chunking", 2), *flat(data.x))
    ours = [set(row) - {-1} for row in numbers.tolist()]
    tokens = [set(token) for sequence in theirs for token in sequence]
    assert [len(a & b) for a in ours for b in ours] == [len(a & b) for a in tokens for b in tokens]


@pytest.mark.parametrize(
    "text", ["", "w[x]", "word[0]", "suffix(w[0])", "lower3(w[0])", "w[0]|", "print(w[0])", "w[0])"]
)
def test_a_template_that_cannot_be_parsed_is_refused(text):
    with pytest.raises(SpecError, match=r"line 2: cannot read|no pattern"):
        Template.parse(f"# mine\n{text}")


def chunks_of(tags):
    """A token at a time, as the definition reads."""
    found, is_open = [], False
    for t, tag in enumerate(tags):
        if tag[0] in "IE" and is_open and found[-1][0] == tag[2:]:
            found[-1][2] = t
        elif tag != "O":
            found.append([tag[2:], t, t])
        is_open = tag[0] in "BI"
    return set(map(tuple, found))


@pytest.mark.parametrize("places", ["BI", "BIES"])
def test_chunk_scores_match_a_count_of_spans(places):
    rng = random.Random(0)
    tags = ["O", *(f"{place}-{kind}" for place in places for kind in ("NP", "A-B"))]
    truth = [rng.choices(tags, k=rng.randint(0, 7)) for _ in range(200)]
    guess = [[rng.choice([tag, tag, rng.choice(tags)]) for tag in one] for one in truth]
    true, found = (
        {(*chunk, i) for i, one in enumerate(side) for chunk in chunks_of(one)}
        for side in (truth, guess)
    )
    right, total = Counter(c[0] for c in true & found), Counter(c[0] for c in [*true, *found])
    assert chunk_scores(truth, guess) == pytest.approx(
        {
            "f1": 2 * right.total() / total.total(),
            "precision": right.total() / len(found),
            "recall": right.total() / len(true),
            **{f"f1_{kind}": 2 * right[kind] / total[kind] for kind in total},
        }
    )


@pytest.mark.parametrize("steps", [1, 4])
def test_chain_hinge_matches_enumeration_and_finite_differences(steps):
    rng, loss = np.random.default_rng(steps), ChainHinge(margin=2)
    own = {name: rng.normal(size=shape) for name, shape in loss.parameter_shapes(3).items()}
    output, truth = rng.normal(size=(steps, 3)), rng.integers(3, size=steps)
    paths = list(map(np.array, itertools.product(range(3), repeat=steps)))

    def score(y):
        ends = own["start"][y[0]] + own["end"][y[-1]]
        return output[np.arange(steps), y].sum() + own["transitions"][y[:-1], y[1:]].sum() + ends

    def hinge():
        return max(score(y) + 2 * (y != truth).sum() for y in paths) - score(truth)

    value, for_output, for_own = loss.value_and_gradient(own, output, truth[:, None] * 1.0)
    assert value == pytest.approx(hinge())
    assert value > 0
    for array, gradient in (output, for_output), *((own[name], for_own[name]) for name in own):
        expected = tectum.testing.finite_differences(hinge, array)
        np.testing.assert_allclose(gradient, expected, atol=1e-6)
    assert loss.decode(own, [output])[0][:, 0].tolist() == max(paths, key=score).tolist()


def test_a_saved_tagger_needs_no_template_file(tmp_path):
    template = tmp_path / "mine.template"
    template.write_text("# shapes alone\nshape(w[0])\nshape(w[-1]) | shape(w[0])\n")
    Tagger(str(template), C=10).fit(SENTENCES, TAGS).save(tmp_path / "model")
    template.unlink()
    tagger = tectum.load(tmp_path / "model")
    assert str(tagger.template_) == "shape(w[0]) shape(w[-1])|shape(w[0])"
    assert tagger.predict([["ask", "Eve", "Poe"]])[0].tolist() == ["O", "B-PER", "I-PER"]


def test_a_label_that_training_lacked_is_an_error_in_the_score():
    tagger = Tagger(C=10).fit(SENTENCES, TAGS)
    scores = tagger.evaluate(tectum.Dataset(SENTENCES, [["B-LOC", "O"], *TAGS[1:]]))
    assert scores == pytest.approx(
        {
            "accuracy": 7 / 8,
            "f1": 0.5,
            "precision": 0.5,
            "recall": 0.5,
            "f1_LOC": 0,
            "f1_PER": 2 / 3,
        }
    )


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
def test_a_resumed_tagger_equals_an_unbroken_one(tmp_path):
    whole = Tagger(C=10, tol=1e-9, epochs=4).fit(SENTENCES, TAGS)
    Tagger(C=10, tol=1e-9, epochs=2).fit(SENTENCES, TAGS).save(tmp_path / "model")
    resumed = tectum.load(tmp_path / "model").set_params(epochs=4).fit(SENTENCES, TAGS, resume=True)
    np.testing.assert_array_equal(resumed.model_.weights_, whole.model_.weights_)


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, ["a cat"], [["O", "O"]], "list of tokens"),
        ({}, [["a", "cat"]], [["O"]], "2 tokens and 1 labels"),
        ({}, [[("a", "DT"), ("cat",)]], [["O", "B"]], "as many columns"),
        ({"template": "pos[0]"}, SENTENCES, TAGS, "reads pos, and the data have w"),
        ({"template": "chunks"}, SENTENCES, TAGS, "is not chunking, names"),
        ({"template": "names"}, [[{"a": 1}]], [["O"]], "need words"),
        ({"backend": "cpu"}, SENTENCES, TAGS, "only for a tagger with layers"),
    ],
)
def test_a_tagger_says_what_is_wrong_with_its_input(settings, X, y, message):
    with pytest.raises((DataError, SpecError), match=message):
        Tagger(**settings).fit(X, y)
