"""Code does what it would do in Python with NumPy, or gets an error at its line."""

import textwrap

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cofactor as cf

X, BYTES = np.array([-1.0, 2.0, 3.0]), np.array([0, 6, 200], np.uint8)


def source(body):
    return "def main(x, b):\n" + textwrap.indent(body.replace("; ", "\n"), "    ") + "\n"


@pytest.mark.parametrize(
    "body, words",
    [
        ("x[x > 0][0] = 9.0 #; return x", "copy"),
        ("x[[1, 2]][0] += 1.0 #; return x", "copy"),
        ("a = outer(x, x); a[:, array([0])][0][0] = 1.0 #; return a", "copy"),
        ("xs = [1, 2]; xs[:][0] = 3 #; return xs", "copy"),
        ("xs = [1, 2]; xs[1:].append(3) #; return xs", "copy"),
        ("g = (x * i for i in range(3)); a = sum(g); return a + sum(g) #", "read already"),
        ("g = zip(x, x); a = [u for u, _ in g]; return a, [v for _, v in g] #", "read already"),
        ("g = map(abs, [1, -2]); h = g; a, c = g; return list(h) #", "read already"),
        ("g = filter(None, [0, 2]); t = 2 in g; return [*g] #", "read already"),
        ("def f(g):;     a = max(g);     return a - min(g) #; return f(reversed([1, 2]))", "read already"),
        (
            "g, t = enumerate(x), 0.0; for _ in range(2):;     for i, v in g: #;         t += v; return t",
            "each iteration",
        ),
        ("g = (x * i for i in range(3)); x = x + 1; return sum(g) #", "`x` has changed"),
        ("k = 1; g = map(lambda v: v * k, [1, 2]); k = 5; return sum(g) #", "`k` has changed"),
        ("def f(p, v):;     return v, (p - 1) * 1.0 #; return scan(f, 0, b)", "Python integer"),
        ("return 1 if filter(None, [0]) else 2 #", "iterator is true"),
        ("p, t = 0, 0.0; for v in b:;     t += p - 1 #;     p = v; return t", "Python integer"),
        ("p = b[1]; for v in b:;     t = -p #;     x = x + t;     p = 1; return x", "Python integer"),
        ("p = 200 if x[0] < 0 else b[1]; return p + p #", "Python integer"),
        ("p = max(100, b[1]) + 1; return p * 3 #", "Python integer"),
        ("def f(p):;     return ~p #; return f(min(0, b[1]))", "Python integer"),
    ],
)
def test_what_python_would_do_otherwise_is_refused(body, words):
    text = source(body)
    with pytest.raises(cf.Error, match=words) as caught:
        cf.loads(text).main(X, BYTES)
    assert text.splitlines()[caught.value.lineno - 1].endswith("#")


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "body",
    [
        "x[1:][0] = 9.0; x[x > 5] += 1.0; return x",
        "k, v = 1, 0; g = map(lambda v, k=k: v * k, [1, 2]); k, v = 5, 1; return sum(g)",
        "xs = [[1], [2]]; xs[1:][0][0] = 3; return xs",
        "g = (v * 2 for v in x); return sum(g) if x[0] > 0 else max(g)",
        "t = 0.0; for _ in range(2):;     for u, v in zip(x, x):;         t += u * v; return t",
        "g = list(zip(x, x)); return [u for u, _ in g] + [v for _, v in g]",
        "return any(x[b[i]] < 0 for i in range(3))",
        "return all(x[b[i]] > 0 for i in range(3))",
        "h = 7; for v in b:;     h = h * 31 + v; return h * 31",
        "p, t = 0, 0.0; for i in range(3):;     if i > 0:;         t += float(p - 1);     p = b[i]; return t",
        "return max(3, b[2]) * 2",
    ],
)
def test_what_is_accepted_gives_pythons_result(body):
    scope = {}
    exec(source(body), scope)
    assert_array_equal(cf.loads(source(body)).main(X, BYTES), scope["main"](X.copy(), BYTES))


@pytest.mark.parametrize("stage", [cf.jit, lambda f: f], ids=["traced", "eager"])
def test_a_python_integer_does_not_wrap_around_in_a_loop_of_the_host(stage):
    def first_difference(b):
        return cf.for_loop(0, 3, lambda i, s: (cf.asarray(b)[i], s[1] + (s[0] - 1)), (0, 0.0))[1]

    with pytest.raises(cf.Error, match="Python integer"):
        stage(first_difference)(BYTES)


def test_a_method_that_looks_like_a_write_must_not_stand_alone():
    def sorts(x):
        x.sort()

    def sets(x):
        x.at[0].set(5.0)

    def adds(x):
        x.at[0].add(5.0)

    for f in sorts, sets, adds:
        with pytest.raises(TypeError, match="never changes"):
            cf.jit(f)(X)
    assert cf.jit(lambda x: x.at[0].set(5.0).at[1].add(9.0).sort())(np.zeros(3)).tolist() == [0, 5, 9]


def test_an_update_in_place_that_nothing_would_see_is_refused():
    def each(x):
        params = [x, 2 * x]
        for p in params:
            slope = 2 * p
            p *= 0.9
            p -= 0.1 * (slope + p)
        return params

    def helper(x):
        def clear(v):
            v *= 0

        clear(x)
        return x

    def row(x):
        a = cf.outer(x, x)
        first = a[0]
        first += 1
        return a

    for f in each, helper, row:
        with pytest.raises(TypeError, match="not read again"):
            cf.jit(f)(X)


def test_an_update_that_is_read_is_accepted():
    def f(x):
        params, level, total, rows = [x * 1, x * 2], x * 1, x * 0, []
        for i in range(2):
            params[i] -= 1
            rows.append(level * 1)
            level += 1
            total += level
        try:
            total *= 2
            raise KeyError
        except KeyError:
            return [*params, *rows, *[total + k for k in range(2)]]

    assert_array_equal(cf.jit(f)(X), f(X))


def test_an_eager_call_reads_an_iterator_once():
    for weights in [1.0, 2.0], [1.0, 2.0, 4.0], [3.0]:
        items = iter(weights)
        assert cf.grad(lambda x, items=items: x + sum(x * w for w in items))(1.0) == 1 + sum(weights)


def test_sum_of_a_list_is_numpys_when_it_is_given_no_axis_by_name():
    assert cf.sum([X, X], axis=None) == 8
    assert_array_equal(cf.sum([X, X]), 2 * X)
