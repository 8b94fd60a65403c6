// C++ that looks like a write, or like a lambda's present variables, does that or is refused.
#include "test/api/Host.h"

namespace {

template <typename T>
constexpr bool assignsOnlyToVariables = std::is_assignable_v<T &, T> && !std::is_assignable_v<T, T>;
template <typename T>
constexpr bool addsTo = requires { std::declval<T>() += 1; };

// `y[i] = v` and `tree.at(path) = t` would change a temporary.
static_assert(assignsOnlyToVariables<cf::Expr> && assignsOnlyToVariables<cf::Tensor>);
static_assert(assignsOnlyToVariables<cf::Tree> && assignsOnlyToVariables<cf::TreeDef>);
static_assert(assignsOnlyToVariables<cf::Metadata>);
static_assert(addsTo<cf::Expr &> && !addsTo<cf::Expr>);

struct Lambdas : testing::Test {
  cf::Expr x = cf::input("x", cf::f64, {2}), single = cf::input("single", cf::f32, {2});

  Numbers atOtherType(const cf::Expr &y) const {
    cf::Expr z = cf::astype(cf::replace(y, {{x, single}}), cf::f64);
    return numbersOf(cf::compile({single}, {z})({cf::Tensor::of<float>({1, 2}, {2})})[0]);
  }
};

TEST_F(Lambdas, SeeTheirVariablesAsTheyAreAtEachCall) {
  double scale = 2;
  cf::Expr scaled = cf::vmap([&](const cf::Expr &v) { return scale * v; }), first = scaled(x);
  scale = 3;
  cf::Expr second = scaled(x);
  scale = 100;
  EXPECT_EQ(evaluate(x, first + 10 * second, {1, 2}), (Numbers{32, 64}));
}

TEST_F(Lambdas, DoNotRunAgainForOtherTypes) {
  double scale = 2;
  cf::Expr y = cf::for_loop(0, 2, [&](const cf::Expr &, const cf::Expr &v) { return scale * v; }, x);
  scale = 100;
  EXPECT_EQ(atOtherType(y), (Numbers{4, 8}));
  cf::Expr longer = cf::input("longer", cf::f64, {3});
  EXPECT_EQ(evaluate(longer, cf::Composite({x}, {y})(longer), {1, 2, 3}), (Numbers{4, 8, 12}));
}

TEST_F(Lambdas, ThatAskForATypeRunAgainUnlessTheyCaptureByReference) {
  double scale = 2;
  auto byValue = [scale](const cf::Expr &v) { return v * (v.dtype() == cf::f32 ? scale : 1); };
  auto byReference = [&](const cf::Expr &v) { return v * (v.dtype() == cf::f32 ? scale : 1); };
  EXPECT_EQ(atOtherType(cf::vmap(byValue)(x)), (Numbers{2, 4}));
  EXPECT_TRUE(failsWith([&] { atOtherType(cf::vmap(byReference)(x)); }, "capture by value"));
  // With this many captures, the closure is on the heap.
  double one = 1, zero = 0;
  std::function<cf::Expr(cf::Expr)> hidden = [&](const cf::Expr &v) { return byReference(v) * one + zero; };
  EXPECT_TRUE(failsWith([&] { atOtherType(cf::vmap(hidden)(x)); }, "capture by value"));
}

} // namespace
