#include "test/api/Host.h"

#include <cofactor/c_api.h>

#include <filesystem>
#include <fstream>
#include <malloc.h>
#include <thread>

namespace {

namespace fs = std::filesystem;

const char *const scaledSum =
    "def main(x: f64[n], k: int = 1):\n    return k * sum(sin(x) ** 2 + cos(x) ** 2)\n";

struct Graphs : testing::Test {
  Graphs() { fs::create_directories(folder); }
  ~Graphs() override { fs::remove_all(folder); }

  fs::path folder = fs::temp_directory_path() / ("cofactor-graphs-" + std::to_string(getpid()));
};

TEST_F(Graphs, AreSavedRetypedAndCompiled) {
  cf::Expr a = cf::input("a", cf::f64, {2});
  cf::Graph({a}, {cf::kron(a, a)}).save(folder / "kron.mlir");
  cf::Graph wider = cf::Graph::load(folder / "kron.mlir").retyped({"a: f64[3]"});
  EXPECT_EQ(wider.signature().str(), "main(a: f64[3]) -> f64[9]");
  EXPECT_EQ(numbersOf(wider.compile()({vectorOf({1, 2, 3})})[0]), (Numbers{1, 2, 3, 2, 4, 6, 3, 6, 9}));
}

TEST_F(Graphs, TakeConstantsAndShapes) {
  cf::Function f = cf::Graph::parse(scaledSum, "sum.cof", {.constants = {"k=10"}}).compile({.shapes = {{2}}});
  EXPECT_NEAR(numbersOf(f({vectorOf({1, 2})})[0])[0], 20, 1e-13);
  EXPECT_TRUE(failsWith([&] { f({vectorOf({1})}); }, "sum.cof:1:"));
  EXPECT_TRUE(failsWith([&] { cf::Graph::parse(scaledSum).compile({.shapes = {{2, 2}}}); }, "f64[2, 2]"));
  EXPECT_TRUE(failsWith([&] { cf::Graph::parse("def main(:"); }, "program.cof:1:"));
}

TEST_F(Graphs, BecomeLibrariesThatServeEverySize) {
  cf::Graph::parse(scaledSum).saveLibrary(folder / "sum.so");
  cf::Function f = cf::load(folder / "sum.so");
  for (size_t n : {0, 3, 100})
    EXPECT_NEAR(numbersOf(f({vectorOf(Numbers(n, 0.5))})[0])[0], n, 1e-12);
}

TEST_F(Graphs, OfTheFirstFormatStillOpen) {
  cf::Function f = cf::load(COFACTOR_INPUTS "/format-1.mlir");
  std::vector<cf::Tensor> out = f({vectorOf({1, 2}), cf::Tensor::of<double>({2, 0, 0, 4}, {2, 2})});
  EXPECT_EQ(numbersOf(out[0]), (Numbers{1, 1}));
  EXPECT_EQ(numbersOf(out[1]), (Numbers{3, 6}));
}

TEST_F(Graphs, CompileThroughTheCApi) {
  cof_options_t *options = nullptr;
  cof_function_t *function = nullptr;
  ASSERT_EQ(cof_options_create(&options), nullptr);
  ASSERT_EQ(cof_options_set(options, "constant", "k=10"), nullptr);
  ASSERT_EQ(cof_compile_source(scaledSum, "sum.cof", options, &function), nullptr);
  double x[] = {1, 2}, total = 0;
  int64_t n = 2;
  const void *input = x;
  void *result = &total;
  EXPECT_EQ(cof_function_call_sized(function, &n, 1, &input, 1, &result, 1, nullptr), nullptr);
  EXPECT_NEAR(total, 20, 1e-13);
  cof_function_release(function);

  cof_error_t *error = cof_compile_source("def main(:", "broken.cof", options, &function);
  EXPECT_TRUE(std::string(cof_error_message(error)).starts_with("broken.cof:1:"));
  unsigned line = 0, column = 0;
  EXPECT_EQ(cof_error_kind(error), COF_ERROR_PROGRAM);
  EXPECT_STREQ(cof_error_place(error, &line, &column), "broken.cof");
  EXPECT_EQ(std::pair(line, column), std::pair(1U, 9U));
  cof_error_release(error);
  cof_options_release(options);
}

TEST_F(Graphs, ManyThreadsBuildCompileLinkAndCall) {
  cf::Expr x = cf::input("x", cf::f64, {"n"});
  cf::Function shared = cf::compile({x}, {cf::sum(x * x)});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t)
    threads.emplace_back([&, t] {
      for (int round = 0; round < 5; ++round) {
        double k = 10 * t + round;
        cf::Graph graph({x}, {x + k});
        std::string library = folder / (std::to_string(k) + ".so");
        graph.saveLibrary(library);
        for (const cf::Function &own : {graph.compile({.cache = false}), cf::load(library)})
          EXPECT_EQ(numbersOf(own({vectorOf({1})})[0]), Numbers{k + 1});
        EXPECT_EQ(numbersOf(shared({vectorOf(Numbers(100000, k))})[0]), Numbers{100000 * k * k});
      }
    });
}

TEST_F(Graphs, AnEndlessLoopCanBeCancelled) {
  for (const char *text : {"def main(x: f64[n]):\n    while x[0] > 0:\n        x = x + 1\n    return x\n",
                           "def count(v):\n    for i in range(10**15):\n        v = sin(v)\n    return v\n"
                           "def main(x: f64[n]):\n    return vmap(count)(x)\n"}) {
    cf::Function f = cf::Graph::parse(text).compile();
    cf::Cancellation stop;
    std::jthread later([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      stop.cancel();
    });
    std::vector<cf::Tensor> inputs = {vectorOf(Numbers(64, 1))};
    EXPECT_THROW(f.call(inputs, stop), cf::Cancelled);
  }
}

/// What the process has from malloc, and mapped for code.
size_t bytesHeld() {
  size_t bytes = mallinfo2().uordblks + mallinfo2().hblkhd;
  std::ifstream maps("/proc/self/maps");
  for (std::string range, modes, rest; maps >> range >> modes && std::getline(maps, rest);)
    if (modes[2] == 'x')
      bytes += std::stoull(range.substr(range.find('-') + 1), nullptr, 16) - std::stoull(range, nullptr, 16);
  return bytes;
}

TEST_F(Graphs, DestroyingAFunctionFreesItsCode) {
  auto rounds = [](int first, int count) {
    for (int k = first; k < first + count; ++k) {
      cf::Function f = cf::Graph::parse("def main(x: f64):\n    return x + " + std::to_string(k))
                           .compile({.cache = false});
      ASSERT_EQ(numbersOf(f({cf::Tensor::scalar(1.0)})[0]), Numbers{k + 1.0});
    }
  };
  rounds(0, 50);
  size_t before = bytesHeld();
  rounds(50, 1000);
  EXPECT_LT(bytesHeld(), before + (100 << 10));
}

} // namespace
