"""Indices, bounds and sizes at the ends of their ranges select what Python's integers do, or are refused."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cofactor as cf

LEAST, MOST = -(2**63), 2**63 - 1
EXTREMES = [LEAST, LEAST + 1, -(2**62), -(2**32), -6, -5, -1, 0, 1, 2, 4, 5, 2**32, 2**62, MOST - 1, MOST]
X = np.arange(1.0, 6.0)


@pytest.fixture(
    params=[{}, {"generic": True}, {"optimize": False}, {"target": "cuda-sim"}],
    ids=["specialized", "generic", "O0", "cuda-sim"],
)
def compiled(request):
    return lambda parameters, body: cf.loads(f"def main(x: f64[n], {parameters}):\n    {body}\n", **request.param).main


def wrapped(integer):
    return (integer - LEAST) % 2**64 + LEAST


def expect(f, arguments, reference):
    """`reference` works on lists, and raises IndexError where `f` must refuse."""
    try:
        want = reference(*arguments)
    except IndexError:
        with pytest.raises(cf.Error):
            f(X, *arguments)
    else:
        assert_array_equal(f(X, *arguments), want, err_msg=str(arguments))


@pytest.mark.parametrize(
    "index", ["k", "k - 1", "2 * k", "-k", "abs(k)", "k // -1", "k // -3", "k % -4", "max(k, 1) - 1"]
)
def test_an_index_is_checked(compiled, index):
    f = compiled("k: i64", f"return x[{index}]")
    for k in EXTREMES:
        expect(f, [k], lambda k: X.tolist()[wrapped(eval(index, {"k": k}))])


@pytest.mark.parametrize(
    "body", ["x[k] = 0.0\n    return sum(x)", "return sum(add_at(x, k, -x[0]))", "return sum(x) - x[array([k])][0]"]
)
def test_a_write_and_a_gather_are_checked(compiled, body):
    f = compiled("k: i64", body)
    assert f(X, 0) == f(X, -5) == 14
    for k in LEAST, -6, 5, MOST:
        with pytest.raises(cf.Error, match="out of range"):
            f(X, k)


def test_a_check_that_passes_by_wrapping_around_excuses_no_other(compiled):
    f = compiled("k: i64", "return x[4 * k] + x[k]")
    assert f(X, 1) == 7
    with pytest.raises(cf.Error, match="out of range"):
        f(X, 2**62)


def test_slices_take_any_bounds_and_steps(compiled):
    f = compiled("a: i64, b: i64, c: i64", "y = x[a:b:c]\n    x[a:b:c] = 0.0\n    return y, x")
    for a, b, c in itertools.product([LEAST, -2, 1, MOST], [LEAST, -1, 3, MOST], [LEAST, -2, 1, MOST]):
        written = X.copy()
        written[a:b:c] = 0
        for got, want in zip(f(X, a, b, c), (X[a:b:c], written)):
            assert_array_equal(got, want, err_msg=f"{a}:{b}:{c}")


@pytest.mark.parametrize("text", ["x[k:][1:]", "x[:k][::-1]", "x[min(k, n):]", "x[::k or 1][::k or 1][::k or 1]"])
def test_slices_of_slices(compiled, text):
    f = compiled("k: i64", f"return {text}")
    for k in EXTREMES:
        expect(f, [k], lambda k: eval(text, {"x": X.tolist(), "k": k, "n": 5}))


def test_a_u64_beyond_i64_is_not_negative(compiled):
    k = np.uint64(2**64 - 1)
    got = compiled("k: u64", "return x[:k], x[k:], x[::k], roll(x, k - 1)")(X, k)
    for each, want in zip(got, (X, [], X[:1], np.roll(X, (2**64 - 2) % 5))):
        assert_array_equal(each, want)
    for body in "x[k]", "x[array([k])]", "take_along_axis(x, array([k]))", "x.reshape(k)", "len(range(k))":
        with pytest.raises(cf.Error):
            compiled("k: u64", f"return {body}")(X, k)


def test_diagonals_and_shifts_take_any_offset(compiled):
    texts = "tril(a, k)", "triu(a, k)", "eye(3, 4, k)", "stack(tril_indices(3, k, 4))", "stack(triu_indices(3, k))"
    f = compiled("k: i64", f"a = outer(x, x)\n    return roll(x, k), {', '.join(texts)}")
    for k in EXTREMES:
        rolled, *others = f(X, k)
        assert_array_equal(rolled, np.roll(X, k % 5))
        for got, text in zip(others, texts):
            assert_array_equal(
                got, eval(text, vars(np) | {"a": np.outer(X, X), "k": max(-9, min(k, 9))}), f"{text} {k}"
            )


def test_the_length_of_a_range_does_not_wrap_around(compiled):
    f = compiled("a: i64, b: i64, c: i64", "return len(range(a, b, c)), len(arange(min(a, 3))[1:])")
    for a, b, c in itertools.product([LEAST, -1, 2, MOST], [LEAST, 0, 7, MOST], [LEAST, -2, 1, 3, MOST]):
        length = max(-((a - b) // c), 0)
        assert f(X, a, b, c) == (min(length, MOST), len(range(min(a, 3))[1:])), (a, b, c)


@pytest.mark.parametrize(
    "body, k",
    [
        ("x[:0].reshape(k, k)[1, 1]", 2**32),
        ("x[:4].reshape(k, 4)[7, 1]", 2**62 + 1),
        ("x[:4].reshape(-1, k, 4)[0, 7, 1]", 2**62 + 1),
        ("x[:0].reshape(4, k)[1, 1]", 2**62),
        ("sum(ones(k)[::2])", MOST),
        ("pad(x, k, 'edge')", MOST),
        ("pad(x, k)", MOST),
        ("tile(x[:4], k)", 2**62 + 1),
        ("repeat(x[:4], k)", 2**62 + 1),
        ("repeat(x[:3], array([k, k, 4]))", MOST),
    ],
)
def test_a_size_that_would_wrap_around_is_refused(compiled, body, k):
    with pytest.raises(cf.Error, match="reshape|too large"):
        compiled("k: i64", f"return {body}")(X, k)


def test_traced_and_eager_calls_check_too():
    with pytest.raises(cf.Error, match="out of range"):
        cf.jit(lambda x, k: x[k])(X, MOST)
    with pytest.raises(cf.Error, match="out of range"):
        cf.add_at(X, MOST, 1.0)
    assert_array_equal(cf.jit(lambda x, k: x[::k])(X, LEAST), [5])
