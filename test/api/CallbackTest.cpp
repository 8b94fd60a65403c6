// Callbacks, from C++ and from C.
#include "test/api/Host.h"

#include <cofactor/c_api.h>
#include <numeric>

namespace {

using Arguments = std::span<const cf::Tensor>;
using Results = std::span<cf::Tensor>;

cf::HostFunction adding(double term) {
  return [term](Arguments arguments, Results results) {
    for (int64_t i = 0; i < results[0].size(); ++i)
      results[0].data<double>()[i] = arguments[0].data<double>()[i] + term;
  };
}

TEST(Callbacks, AreBoundWheneverTheirGraphIsCompiled) {
  cf::Expr x = cf::input("x", cf::f64, {"n"});
  cf::Expr first = cf::callback(cf::hostFunction("add", adding(1)), x, x);
  cf::Graph graph({x}, {first * cf::callback(cf::hostFunction("add", adding(2)), x, x)});
  EXPECT_EQ(graph.signature().callbacks, (std::vector<std::string>{"add", "add.2"}));
  for (const cf::Function &f :
       {graph.compile(), graph.compile({.target = "cuda-sim"}), graph.retyped({"x: f64[2]"}).compile()})
    EXPECT_EQ(numbersOf(f({vectorOf({1, 2})})[0]), (Numbers{6, 12}));
  EXPECT_EQ(numbersOf(graph.compile().bind("x", vectorOf({3}))({})[0]), Numbers{20});

  cf::Function loaded = cf::Graph::parse(graph.str(), "saved.mlir").compile().bindCallback("add", adding(0));
  EXPECT_TRUE(failsWith([&] { loaded({vectorOf({1})}); }, "the callback `add.2`, but no function is bound"));
  EXPECT_EQ(numbersOf(loaded.bindCallback("add.2", adding(9))({vectorOf({2})})[0]), Numbers{22});
  EXPECT_TRUE(failsWith([&] { return loaded.bindCallback("add", nullptr); }, "is empty"));
}

TEST(Callbacks, TakeTheirDerivativeFromARule) {
  cf::Expr x = cf::input("x", cf::f64, {2}), host = cf::hostFunction("add", adding(1));
  cf::Expr shifted = [host](const cf::Expr &v) { return cf::callback(host, v, v); };
  cf::Expr f = cf::custom_jvp(
      shifted, [](const cf::Expr &, const cf::Expr &, const cf::Expr &tangents) { return tangents[0]; });
  EXPECT_EQ(evaluate(x, cf::gradient(cf::sum(f(x) * f(x)), x), {1, 2}), (Numbers{4, 6}));
  EXPECT_TRUE(
      failsWith([&] { evaluate(x, cf::gradient(cf::sum(shifted(x)), x), {1, 2}); }, "has no derivative"));
}

const char *const program = "def main(x: f64[n]):\n"
                            "    return 2 * callback(\"total\", f64, x)\n";

TEST(Callbacks, FailAtTheirLineAndKeepTheException) {
  cf::Function f = cf::Graph::parse(program).compile();
  auto run = [&](cf::HostFunction host) { f.bindCallback("total", std::move(host))({vectorOf({1})}); };
  EXPECT_TRUE(failsWith([&] { run([](Arguments arguments, Results results) { results[0] = arguments[0]; }); },
                        "program.cof:2:16: error: the callback `total` gave f64[1] as its result"));
  EXPECT_TRUE(failsWith([&] { run([](Arguments, Results) { throw 7; }); }, "no std::exception"));
  try {
    run([](Arguments, Results) { throw std::range_error("too far"); });
    FAIL();
  } catch (const cf::CallbackError &error) {
    EXPECT_TRUE(std::string(error.what())
                    .starts_with("program.cof:2:16: error: the callback `total` failed: too far"));
    EXPECT_THROW(std::rethrow_exception(error.cause()), std::range_error);
  }
}

const char *total(void *calls, const cof_dl_tensor_t *arguments, size_t, const cof_dl_tensor_t *results,
                  size_t) {
  ++*static_cast<int *>(calls);
  const auto *x = static_cast<const double *>(arguments[0].data);
  *static_cast<double *>(results[0].data) = std::accumulate(x, x + arguments[0].shape[0], 0.0);
  return x[0] < 0 ? "the first is negative" : nullptr;
}

TEST(Callbacks, AreBoundByNameFromC) {
  cof_function_t *unbound = nullptr, *bound = nullptr;
  int calls = 0;
  ASSERT_EQ(cof_compile_source(program, nullptr, nullptr, &unbound), nullptr);
  EXPECT_EQ(cof_function_callback_count(unbound), 1U);
  EXPECT_STREQ(cof_function_callback_name(unbound, 0), "total");
  EXPECT_EQ(cof_function_callback_name(unbound, 1), nullptr);
  ASSERT_EQ(cof_function_bind_callback(unbound, "total", total, &calls, &bound), nullptr);
  cof_function_release(unbound);

  double x[] = {1, 2}, y = 0;
  int64_t length = 2;
  cof_dl_tensor_t input = cof_dl_view(COF_F64, x, 1, &length), result = cof_dl_view(COF_F64, &y, 0, nullptr);
  ASSERT_EQ(cof_function_call_into(bound, &input, 1, &result, 1, nullptr), nullptr);
  EXPECT_EQ(y, 6);
  x[0] = -1;
  cof_error_t *error = cof_function_call_into(bound, &input, 1, &result, 1, nullptr);
  ASSERT_NE(error, nullptr);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "the callback `total` failed: the first is negative",
                      cof_error_message(error));
  EXPECT_EQ(calls, 2);
  cof_error_release(error);
  cof_function_release(bound);
}

} // namespace
