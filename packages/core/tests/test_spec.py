import math
import random

import pytest

from tectum import Spec, SpecError

NAMES = ["lstm", "a", "_b2", "größe"]
LITERALS = [None, True, False, 0, -7, 10**30, 0.1, -2.5e-300, math.inf, -math.inf]
TEXTS = ["", "it's", 'a "b"', "\\n\n\x00", "f(x)", "é😀", "inf"]


def random_spec(rng, depth):
    args = tuple(random_value(rng, depth) for _ in range(rng.randrange(3)))
    keys = rng.sample(NAMES, rng.randrange(3))
    return Spec(rng.choice(NAMES), args, {key: random_value(rng, depth) for key in keys})


def random_value(rng, depth):
    kind = rng.randrange(6 if depth else 2)
    if kind < 2:
        return rng.choice([LITERALS, TEXTS][kind])
    if kind == 2:
        return random_spec(rng, depth - 1)
    items = [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return [items, tuple(items), dict(zip(rng.sample(TEXTS, 2), items, strict=False))][kind - 3]


def test_a_spec_is_read_as_python_would_read_the_call():
    assert Spec.parse(" stack([gru(3), relu], rate=-1e-2, name='x', shape=(2,)) ") == Spec(
        "stack",
        ([Spec("gru", (3,)), Spec("relu")],),
        {"rate": -0.01, "name": "x", "shape": (2,)},
    )


def test_any_spec_is_read_back_from_its_text():
    rng = random.Random(0)
    for _ in range(500):
        spec = random_spec(rng, 3)
        assert Spec.parse(str(spec)) == spec


def test_nan_is_a_number_in_a_spec():
    assert math.isnan(Spec.parse(str(Spec("a", (math.nan,)))).args[0])


def test_a_mistyped_spec_is_a_spec_or_a_spec_error():
    rng, refused = random.Random(1), 0
    for _ in range(500):
        text = list(str(random_spec(rng, 2)).replace("\\", ""))
        text[rng.randrange(len(text))] = rng.choice("()[]{},=-*: '")
        try:
            assert isinstance(Spec.parse("".join(text)), Spec)
        except SpecError:
            refused += 1
    assert 100 < refused < 500


@pytest.mark.parametrize(
    "text",
    [
        "", "3", "'lstm'", "[a]", "a(", "a b", "a.b(1)", "a(1)(2)", "a(1 + 1)", "a(b[0])", "a(*b)",
        "a(**b)", "a({**b})", "a(x=1, x=2)", "a(lambda: 0)", "a(f'{b}')", "a(b'')", "a(1j)",
        "a([b for b in c])", "a(-b)", "a({[1]: 2})", "a(\0)",
    ],
)  # fmt: skip
def test_what_is_no_spec_is_refused_with_an_example(text):
    with pytest.raises(SpecError, match="A spec looks like"):
        Spec.parse(text)


def test_nothing_in_a_spec_is_evaluated(tmp_path):
    path = tmp_path / "made"
    assert Spec.parse(f"a(open({str(path)!r}, 'w'))").args[0].name == "open"
    with pytest.raises(SpecError):
        Spec.parse(f"a(open({str(path)!r}, 'w').close())")
    assert not path.exists()


def test_a_spec_may_be_nested_32_deep_and_no_deeper():
    Spec.parse("a(" * 31 + "b" + ")" * 31)
    with pytest.raises(SpecError, match="more than 32 deep"):
        Spec.parse("a(" * 32 + "b" + ")" * 32)


def test_any_nest_beyond_the_limit_is_refused_briefly_with_the_limit():
    rng = random.Random(2)
    wrappers = ["a({})", "a(k={})", "[{}]", "({},)", "{{1: {}}}", "-{}"]
    for depth in [33, 199, 201, 5000, *rng.choices(range(33, 3000), k=40)]:
        for kinds in [*([one] for one in wrappers), wrappers]:
            halves = [rng.choice(kinds).format("|").split("|") for _ in range(depth)]
            opening, closing = zip(*halves, strict=True)
            with pytest.raises(SpecError, match="more than 32 deep") as refusal:
                Spec.parse(f"a({''.join(opening)}1{''.join(reversed(closing))})")
            assert len(str(refusal.value)) < 500


def test_any_run_of_tokens_is_refused_or_is_a_spec_that_survives_its_text():
    rng, read = random.Random(3), 0
    tokens = [*"()[]{},=-:.*\n\0", "b", "k=", "1", "1e999", "'t'", "None", "b()", "\ud800"]
    for _ in range(5000):
        try:
            spec = Spec.parse(f"a({''.join(rng.choices(tokens, k=rng.randrange(1, 6)))})")
        except SpecError:
            continue
        read += 1
        assert Spec.parse(str(spec)) == spec
    assert read > 200


def test_a_number_too_long_to_print_is_refused_with_the_limit():
    with pytest.raises(SpecError, match="300 digits"):
        Spec.parse(f"a(0x{'f' * 9000})")


def test_an_overlong_spec_is_refused_with_the_limit():
    with pytest.raises(SpecError, match="100000 characters"):
        Spec.parse(f"a({'1,' * 50_000})")
