"""Programs so long that the compiler outlines them, and compiles them on several threads."""

import numpy as np
import pytest

import cofactor as cf

normal = np.random.default_rng(0).standard_normal


def scalar_filter(xp, p, y):
    level, variance, total = p[0], 1.0, 0.0
    for i in range(len(y)):
        spread, miss = variance + xp.exp(p[1]), y[i] - level
        total = total - xp.log(spread) - miss * miss / spread
        level, variance = level + variance / spread * miss, variance * 0.9 / spread + 0.01 * (i % 3)
    return total


def network(xp, layers, x):
    for w, b in layers:
        x = x + 0.1 * xp.tanh(x @ w + b)
    return (x * x).mean()


def mixed_dtypes(xp, x, k):
    """Floats of both widths, integers and masks all pass between the chunks."""
    for i in range(300):
        mask = x > 0.01 * (i % 11)
        k = (k * 3 + mask.sum() + i) % 101
        x = xp.where(mask, x - x.max() * np.float32(0.001 * i), x + k.astype(np.float32) / np.float32(512))
    return x, k


def without_repeats(xp, x):
    """A random sequence of steps, which has the same kernels in no fixed order."""
    steps = [
        lambda x, c: xp.sin(x) + c * x.mean(),
        lambda x, c: xp.concatenate([x[1:], x[:1] * c]),
        lambda x, c: x / (1 + c * (x * x).sum()) + 0.5,
        lambda x, c: xp.cumsum(x) * c / 8,
    ]
    rng = np.random.default_rng(1)
    for choice, constant in zip(rng.integers(len(steps), size=400), rng.uniform(size=400)):
        x = steps[choice](x, float(constant))
    return x


def layers_of(count, width):
    return [(normal((width, width)) / width, normal(width)) for _ in range(count)]


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        (scalar_filter, (np.array([0.1, 0.2]), normal(300))),
        (network, (layers_of(120, 16), normal((8, 16)))),
        (without_repeats, (normal(7),)),
    ],
)
def test_values(program, arguments, target):
    got = cf.jit(lambda *arguments: program(cf, *arguments), target=target)(*arguments)
    # Each of some hundred steps adds a few roundings, and none magnifies them much.
    np.testing.assert_allclose(got, program(np, *arguments), rtol=1e-11)


def test_values_of_every_width():
    x, k = np.linspace(-1, 1, 5, dtype=np.float32), np.array(3)
    got, want = cf.jit(lambda x, k: mixed_dtypes(cf, x, k))(x, k), mixed_dtypes(np, x, k)
    np.testing.assert_array_equal(got[0], want[0])
    assert got[1] == want[1]


@pytest.mark.parametrize("width", [3, 16, 80])
def test_each_leaf_gets_its_own_gradient(width):
    layers, x = layers_of(100, width), normal((60, width))
    got = cf.jit(cf.grad(lambda layers: network(cf, layers, x)))(layers)
    inputs = [x]
    for w, b in layers:
        inputs.append(inputs[-1] + 0.1 * np.tanh(inputs[-1] @ w + b))
    cotangent = 2 * inputs.pop() / x.size
    for (w, b), h, (of_w, of_b) in reversed(list(zip(layers, inputs, got))):
        inner = 0.1 * cotangent / np.cosh(h @ w + b) ** 2
        np.testing.assert_allclose(of_w, h.T @ inner, rtol=1e-9, atol=1e-15)
        np.testing.assert_allclose(of_b, inner.sum(0), rtol=1e-9, atol=1e-15)
        cotangent = cotangent + inner @ w.T


def test_a_long_body_in_a_loop_and_in_a_map():
    p, ys = np.array([0.1, 0.2]), normal((37, 500))
    want = np.array([scalar_filter(np, p, y) for y in ys])
    mapped = cf.jit(cf.vmap(lambda y: scalar_filter(cf, cf.asarray(p), y)))(ys)
    scanned = cf.jit(lambda p, ys: cf.scan(lambda t, y: (t + scalar_filter(cf, p, y), t), 0.0, ys))(p, ys)
    np.testing.assert_allclose(mapped, want, rtol=1e-11)
    np.testing.assert_allclose(scanned[1], np.cumsum(want) - want, rtol=1e-11)


def test_equal_steps_keep_their_own_lines_and_values_in_messages(tmp_path):
    steps = "".join(f"    s = sin(s) + x[i + {number}]\n" for number in range(400))
    path = tmp_path / "long.cof"
    path.write_text(f"def main(x: f64[n], i: i64):\n    s = 0.0\n{steps}    return s\n")
    with pytest.raises(cf.Error, match="index 250 is out of range") as caught:
        cf.load(path).main(np.ones(250), np.array(0))
    assert caught.value.lineno == 253


def test_a_library_and_the_cache_hold_all_the_parts(tmp_path, monkeypatch):
    monkeypatch.setenv("COFACTOR_CACHE", str(tmp_path / "cache"))
    x = normal(7)
    want = without_repeats(np, x)
    for _ in range(2):
        function = cf.jit(lambda x: without_repeats(cf, x))
        np.testing.assert_allclose(function(x), want, rtol=1e-11)
    function.graph(x).save_library(tmp_path / "long.so")
    np.testing.assert_allclose(cf.load(tmp_path / "long.so")(x)[0], want, rtol=1e-11)
