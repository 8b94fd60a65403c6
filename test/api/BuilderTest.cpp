#include "test/api/Host.h"

namespace {

std::string lineOf(int line) { return "BuilderTest.cpp:" + std::to_string(line) + ":"; }

struct Builder : testing::Test {
  cf::Expr x = cf::input("x", cf::f64, {"n"});
};

TEST_F(Builder, InfersTypesAsItGoes) {
  EXPECT_EQ(cf::concatenate({x, x, cf::ones(3)}).type().str(), "f64[2*n + 3]");
  EXPECT_EQ(cf::zeros({x.shape(0) * 2, 4}, cf::kw("dtype", cf::f32)).type().str(), "f32[2*n, 4]");
  EXPECT_EQ((cf::astype(x, cf::f32) * 2.5).type().str(), "f32[n]");
  EXPECT_EQ(x[x > 0].type().str(), "f64[_]");
  auto [q, r] = cf::qr(cf::input("a", cf::f64, {"m", 3})).unpack<2>();
  EXPECT_EQ(r.type().str(), "f64[min(m, 3), 3]");
}

TEST_F(Builder, AFaultPointsAtTheHostsLine) {
  cf::Expr a = cf::input("a", cf::f64, {3}), b = cf::input("b", cf::f64, {4});
  EXPECT_TRUE(failsWith([&] { (void)(a + b); }, lineOf(__LINE__)));
  EXPECT_TRUE(failsWith([&] { return cf::matmul(a, b); }, "inner sizes differ"));
  EXPECT_TRUE(failsWith([&] { return cf::input("c", cf::f64, {"n +"}); }, "is not a size"));
  EXPECT_TRUE(failsWith([&] { cf::compile({a}, {cf::sum(a) + b}); }, "`b`, which is not among the inputs"));
  EXPECT_TRUE(failsWith([&] { cf::compile({a + 1}, {a}); }, "does not come from `input()`"));
  EXPECT_TRUE(failsWith([&] { evaluate(x, x[5], {1, 2}); }, lineOf(__LINE__)));
}

TEST_F(Builder, WhatOneExpressionRequiresDoesNotBindAnother) {
  cf::Expr three = x + cf::ones(3), four = x + cf::ones(4);
  EXPECT_EQ(evaluate(x, four, {1, 2, 3, 4}), (Numbers{2, 3, 4, 5}));
  EXPECT_EQ(x.type().str(), "f64[n]");
}

TEST_F(Builder, IndexesAndWrites) {
  cf::Expr grid = cf::reshape(x, {2, -1});
  EXPECT_EQ(evaluate(x, grid[{cf::slice({}, {}, -1), 1}], {1, 2, 3, 4}), (Numbers{4, 2}));
  EXPECT_EQ(evaluate(x, x.with(cf::slice(1), cf::Tensor::of<double>({7, 8}, {2})), {1, 2, 3}),
            (Numbers{1, 7, 8}));
}

TEST_F(Builder, ReplacesAnInnerValueByOneOfAnotherShape) {
  cf::Expr inner = cf::exp(cf::input("a", cf::f64, {5}));
  cf::Expr outer = cf::zeros(inner.shape()) + inner * 2;
  cf::Expr replaced = cf::replace(outer, {{inner, x}});
  EXPECT_EQ(outer.type().str(), "f64[5]");
  EXPECT_EQ(replaced.type().str(), "f64[n]");
  EXPECT_EQ(evaluate(x, replaced, {1, 2}), (Numbers{2, 4}));
  EXPECT_EQ(evaluate(x, cf::replace(replaced, {{x, x + 1}}) + replaced, {1, 2}), (Numbers{6, 10}));
}

TEST_F(Builder, ABrokenPinIsReportedAtThePin) {
  cf::Expr a = cf::input("a", cf::f64, {4});
  int line = __LINE__ + 1;
  cf::Expr pinned = cf::specify_shape(a, {4});
  EXPECT_TRUE(failsWith([&] { return cf::replace(pinned * 2, {{a, cf::ones(6)}}); }, lineOf(line)));
}

TEST_F(Builder, CompositesAreGenericAndBatch) {
  cf::Expr v = cf::input("v", cf::f64, {3});
  cf::Composite centred({v}, {v - cf::mean(v)}, "centred");
  EXPECT_EQ(evaluate(x, centred(x), {1, 3}), (Numbers{-1, 1}));
  EXPECT_EQ(evaluate(x, cf::blockwise(centred)(cf::reshape(x, {2, 2})), {1, 3, 10, 20}),
            (Numbers{-1, 1, -5, 5}));
  EXPECT_TRUE(failsWith([&] { return centred(cf::eye(2)); }, "needs 1 dimension"));
}

TEST_F(Builder, ControlFlow) {
  cf::Expr doubled = x * 2;
  cf::Expr prefixes = cf::for_loop(
      0, x.shape(0),
      [=](cf::Expr i, cf::Expr total) { return total + cf::sum(doubled[cf::slice(0, i + 1)]); }, 0.0);
  EXPECT_EQ(evaluate(x, prefixes, {1, 2, 3}), (Numbers{20}));
  cf::Expr halved =
      cf::while_loop([](cf::Expr v) { return cf::max(v) > 1; }, [](cf::Expr v) { return v / 2; }, x);
  EXPECT_EQ(evaluate(x, halved, {8, 2}), (Numbers{1, 0.25}));
  cf::Expr either = cf::cond(x[0] > 0, [=] { return doubled; }, [x = x] { return x[{cf::array({5, 5})}]; });
  EXPECT_EQ(evaluate(x, either, {1, 2}), (Numbers{2, 4}));
  cf::Expr running = cf::scan([](cf::Expr sum, cf::Expr v) { return cf::tuple({sum + v, sum}); }, 0.0, x)[1];
  EXPECT_EQ(evaluate(x, running, {1, 2, 3}), (Numbers{0, 1, 3}));
  EXPECT_TRUE(failsWith([&] { evaluate(x, cf::checked(x, x[0] > 0, "not positive"), {0}); }, "not positive"));
}

TEST_F(Builder, Derivatives) {
  cf::Expr cubes = [](cf::Expr v) { return cf::sum(cf::pow(v, 3)); };
  EXPECT_EQ(evaluate(x, cf::grad(cubes)(x), {1, 2}), (Numbers{3, 12}));
  EXPECT_EQ(evaluate(x, cf::hessian(cubes)(x), {1, 2}), (Numbers{6, 0, 0, 12}));
  EXPECT_EQ(evaluate(x, cf::vmap(cf::grad(cf::square))(x), {1, 2}), (Numbers{2, 4}));
  EXPECT_EQ(evaluate(x, cf::vjp(cf::square, x)[1](x)[0], {1, 2}), (Numbers{2, 8}));
  cf::Expr inner = x + 1;
  EXPECT_EQ(evaluate(x, cf::gradient(cf::sum(inner * inner * x), inner), {1, 2}), (Numbers{4, 12}));
}

TEST_F(Builder, ACallbackRunsOnceAndWhatItCapturedIsReplaced) {
  int runs = 0;
  cf::Expr scale = cf::input("scale", cf::f64);
  cf::Expr scaled = cf::vmap([&](cf::Expr v) { return ++runs, v * scale; })(x);
  EXPECT_EQ(evaluate(x, cf::replace(scaled, {{scale, cf::sum(x)}, {x, cf::tile(x, 2)}}), {1, 2}),
            (Numbers{3, 6, 3, 6}));
  EXPECT_EQ(runs, 1);
}

TEST_F(Builder, TakesAndGivesTrees) {
  cf::TreeDef pair = cf::TreeDef::dict({"w", "b"}, {{}, {}});
  cf::Expr p = cf::input("p", pair, {{cf::f64, {"n"}}, {cf::f64, {}}});
  cf::Expr slopes = cf::grad([](cf::Expr q) { return cf::sum(q["w"]) * q["b"]; })(p);
  cf::Graph graph({p}, {cf::Builtin("tree.map")([](cf::Expr leaf) { return -leaf; }, slopes)});
  EXPECT_EQ(graph.signature().str(), R"(main(p: {"w": f64[n], "b": f64}) -> {"w": f64[n], "b": f64})");
  std::vector<cf::Tensor> out = graph.compile()({vectorOf({1, 2}), cf::Tensor::scalar(5.0)});
  EXPECT_EQ(numbersOf(out[0]), (Numbers{-5, -5}));
  EXPECT_EQ(numbersOf(out[1]), (Numbers{-3}));
}

TEST_F(Builder, ALongChainNeedsNoDeepStack) {
  cf::Expr total = x;
  for (int i = 0; i < 30000; ++i)
    total += 1;
  EXPECT_EQ(cf::replace(total, {{x, cf::ones(2)}}).type().str(), "f64[2]");
}

} // namespace
