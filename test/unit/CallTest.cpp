// A host's calls: strided inputs, bound inputs, result buffers and cancellation.
#include "cofactor/runtime.h"
#include "test/unit/Allocations.h"
#include "test/unit/ErrorOf.h"
#include "test/unit/SampleFunctions.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

namespace cofactor {
namespace {

/// The positive elements of x, in a result that starts with room for all.
int64_t positives(cof_context_t *context, const cof_input_t *inputs) {
  auto *out =
      static_cast<double *>(context->table->allocate_result(context, "", COF_F64, 1, inputs[0].shape, 0));
  const auto *x = static_cast<const double *>(inputs[0].data);
  int64_t count = std::copy_if(x, x + inputs[0].shape[0], out, [](double item) { return item > 0; }) - out;
  context->table->set_result_shape(context, 0, &count);
  return 0;
}

std::atomic<int64_t> iterations = 0;

/// A parallel loop of k iterations that sleep for a millisecond each, and never look at the cancellation.
int64_t doze(cof_context_t *context, const cof_input_t *inputs) {
  cof_task_t task = [](cof_context_t *, const void *, int64_t begin, int64_t end) -> int64_t {
    for (int64_t i = begin; i < end; ++i, ++iterations)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return 0;
  };
  return context->table->parallel_for(context, task, nullptr, *static_cast<const int64_t *>(inputs[0].data),
                                      1'000'000, 1);
}

class Calls : public testing::Test {
protected:
  Calls() { setThreadCount(4); }
  ~Calls() override { setThreadCount(0); }

  std::string affineOf(const Tensor &matrix) const { return function({matrix, w, b})[0].str(); }

  double values[6] = {1, 2, 3, 4, 5, 6};
  Tensor a = Tensor::view(values, {3, 2}), w = Tensor::of<double>({1, 10}, {2}), b = Tensor::scalar(100.0);
  Function function{affineSignature(), affine};
  Function sleeper{{"doze", {{"k", {}, {{i64, {}}}}}, TreeDef::none(), {}}, doze};
};

TEST_F(Calls, StridedViewsArePackedAndContiguousOnesAreNot) {
  EXPECT_EQ(affineOf(a), "[121. 143. 165.]");
  EXPECT_EQ(affineOf(Tensor::view(values, {3, 2}, {1, 3})), "[141. 152. 163.]");
  EXPECT_EQ(affineOf(Tensor::view(values + 5, {3, 2}, {-2, -1})), "[156. 134. 112.]");
  EXPECT_EQ(affineOf(Tensor::view(values, {3, 2}, {0, 1})), "[121. 121. 121.]");
  EXPECT_EQ(affineOf(Tensor::view<double>(nullptr, {0, 2}, {7, 7})), "[]");
  auto seenAt = [&](const Tensor &matrix) { return function({matrix, w, b})[1].data<uint64_t>()[0]; };
  EXPECT_EQ(seenAt(Tensor::view(values, {3, 2}, {2, 1})), reinterpret_cast<uint64_t>(values));
  EXPECT_EQ(seenAt(Tensor::view(values, {1, 2}, {99, 1})), reinterpret_cast<uint64_t>(values));

  alignas(8) char shifted[sizeof values + 1];
  std::memcpy(shifted + 1, values, sizeof values);
  EXPECT_EQ(affineOf(Tensor::strided(f64, {3, 2}, {1, 3}, shifted + 1)), "[141. 152. 163.]");
}

TEST_F(Calls, StridedViewsPrintAndConvert) {
  Tensor odd = Tensor::view(values + 4, {3}, {-2});
  std::ostringstream text;
  text << odd << odd.convert(i8).value() << function.signature().results[0] << sleeper.signature();
  EXPECT_EQ(text.str(), "[5. 3. 1.][5 3 1]f64[m]doze(k: i64) -> None");
  EXPECT_EQ(a.strides(), (Extents{2, 1}));
}

TEST_F(Calls, MisuseThrows) {
  EXPECT_ERROR(a.data<float>(), "is f64[3, 2], so its elements cannot be read as f32");
  EXPECT_ERROR(Tensor::of<double>({1, 2}, {3}), "f64[3] has 3 elements, but was given 2");
  EXPECT_ERROR(Tensor::view<double>(nullptr, {1}), "the data of f64[1] is null");
  EXPECT_ERROR(Tensor::view(values, {-1}), "negative");
  EXPECT_ERROR(Tensor::view(values, {3, 2}, {1}), "needs 2 strides");
  EXPECT_ERROR(Tensor::view(values, {3}, {INT64_MAX}), "beyond any memory");
  EXPECT_ERROR(std::ignore = Tensor(a).withShape({7}), "cannot be viewed as f64[7]");
  EXPECT_ERROR(function({a}), "`affine` takes 3 tensors, but was given 1");
  EXPECT_ERROR(Function(affineSignature(), nullptr), "has no code");
  EXPECT_ERROR(Function({"f", {{"x", {}, {}}}, TreeDef::none(), {}}, affine),
               "`x` has 1 leaves, but 0 types");
  EXPECT_ERROR(Function({"f", {}, {}, {}}, affine), "the result has 1 leaves, but 0 types");
}

TEST_F(Calls, BindingLeavesAFunctionOfTheRest) {
  Function withData = function.bind("a", a), withBias = function.bind(2, b);
  EXPECT_EQ(withData.signature().str(), R"(affine(p: {"w": f64[2], "b": f64}) -> (f64[3], u64))");
  EXPECT_EQ(withBias.signature().inputNames(), (std::vector<std::string>{"a", "p.w"}));
  EXPECT_EQ(withBias({a, w})[0].str(), "[121. 143. 165.]");
  values[0] = 2;
  EXPECT_EQ(withData.bind(1, b).bind(0, w)({})[0].str(), "[122. 143. 165.]");
  EXPECT_ERROR(std::ignore = function.bind("q", a), "no input `q`; it takes `a`, `p.w`, `p.b`");
  EXPECT_ERROR(std::ignore = function.bind(3, a), "none has position 3");
  EXPECT_ERROR(std::ignore = function.bind("p.w", a), "the rank is 2, not 1");
  EXPECT_ERROR(std::ignore = withData.bind("p.w", Tensor::view(values, {3})), "axis 0 has size 3, not 2");
  EXPECT_ERROR(withData({Tensor::view(values, {3}), b}), "since n = 2 from axis 1 of `a`");
}

TEST_F(Calls, BindingKeepsMetadataThatHasNoText) {
  struct Unit : HostObject {
    bool equals(const HostObject &) const override { return true; }
    size_t hash() const override { return 0; }
    std::string str() const override { return "a unit"; }
  };
  Signature signature = affineSignature();
  TreeDef &tree = signature.parameters[1].tree;
  tree = tree.insert("unit", TreeDef::metadata(Metadata::opaque(std::make_shared<Unit>())));
  Function bound = Function(signature, affine, nullptr).bind("p.b", b);
  EXPECT_EQ(bound.signature().parameters[1].tree.at("unit"), tree.at("unit"));
}

TEST_F(Calls, BuffersAreChecked) {
  double out[6] = {};
  Tensor address = Tensor::allocate(u64, {});
  auto into = [&](const Tensor &first, const Tensor &second) {
    function.callInto({{a, w, b}}, {{first, second}});
  };
  EXPECT_EQ(function.resultShapes({{a, w, b}}), (std::vector<Extents>{{3}, {}}));
  EXPECT_ERROR(into(Tensor::view(out, {2}), address),
               "the buffer for `out.0` is f64[2], but the result is f64[3]");
  EXPECT_ERROR(into(Tensor::allocate(f32, {3}), address), "is f32[3], but the result is f64[3]");
  EXPECT_ERROR(into(Tensor::view(out, {3}, {2}), address), "must be contiguous");
  EXPECT_ERROR(into(Tensor::view(values + 3, {3}), address), "overlaps input `a`");
  EXPECT_ERROR(into(Tensor::view(out, {3}), Tensor::view(u64, {}, out + 2)), "overlaps that for `out.0`");
  EXPECT_ERROR(function.callInto({{a, w, b}}, {}), "gives 2 tensors, but was given 0 buffers");
  Tensor backwards = Tensor::view(out + 5, {1, 2}, {0, -4});
  EXPECT_ERROR(function.callInto({{backwards, w, b}}, {{Tensor::view(out + 1, {1}), address}}),
               "overlaps input");
  into(Tensor::view(out, {3}), Tensor::view(u64, {}, out + 3));
  EXPECT_EQ(out[2], 165);
}

TEST_F(Calls, ABufferIsNotOverrunWhenValuesDecideTheSize) {
  Function filter({"positives", {{"x", {}, {{f64, {"n"}}}}}, {}, {{f64, {"_"}}}}, positives);
  std::vector<Tensor> inputs = {Tensor::of<double>({1, -2, 3}, {3})};
  double out[3] = {};
  EXPECT_EQ(filter.resultShapes(inputs)[0], Extents{-1});
  EXPECT_ERROR(filter.callInto(inputs, {{Tensor::view(out, {1})}}), "is f64[1], but the result is f64[2]");
  EXPECT_EQ(out[1], 0);
  filter.callInto(inputs, {{Tensor::view(out, {2})}});
  EXPECT_EQ(out[1], 3);
}

TEST_F(Calls, AWarmCallIntoBuffersAllocatesNothing) {
  Function sampler = function.bind("a", a);
  std::vector<Tensor> inputs = {Tensor::view(values, {2}, {5}), b}, results = sampler(inputs);
  Cancellation cancellation;
  sampler.callInto(inputs, results);
  EXPECT_EQ(allocationsOf([&] {
              for (int i = 0; i < 100; ++i)
                sampler.callInto(inputs, results, &cancellation);
            }),
            0U);
  EXPECT_EQ(results[0].str(), "[113. 127. 141.]");
  EXPECT_GT(allocationsOf([&] { sampler(inputs); }), 0U);
}

TEST_F(Calls, ACancellationEndsOnlyItsOwnCallsOfMany) {
  Function shared = function.bind("a", Tensor::view(values, {64, 2}, {0, 1}));
  Cancellation cancellation;
  std::atomic<int> calls = 0, wrong = 0;
  std::vector<std::thread> callers(4);
  for (std::thread &caller : callers)
    caller = std::thread([&] {
      std::vector<Tensor> inputs = {w, b}, results = shared(inputs);
      EXPECT_THROW(for (;; ++calls) shared.callInto(inputs, results, &cancellation), Cancelled);
      for (int i = 0; i < 200; ++i)
        wrong += shared({w, Tensor::scalar<double>(i)})[0].data<double>()[63] != 21 + i;
    });
  while (calls < 1000)
    std::this_thread::yield();
  cancellation.cancel();
  for (std::thread &caller : callers)
    caller.join();
  EXPECT_EQ(wrong, 0);
}

TEST_F(Calls, ASignalHandlerCancelsALongLoop) {
  static Cancellation cancellation;
  auto *previous = std::signal(SIGUSR1, [](int) { cancellation.cancel(); });
  for (int threads : {1, 4}) {
    setThreadCount(threads);
    iterations = 0;
    std::thread signaller([] {
      while (iterations < 20)
        std::this_thread::yield();
      std::raise(SIGUSR1);
    });
    // Each of the 32 chunks of 4 threads has 2,000 iterations.
    EXPECT_THROW(sleeper.call({{Tensor::scalar<int64_t>(64000)}}, cancellation), Cancelled);
    signaller.join();
    EXPECT_LT(iterations, 2000);

    cancellation.reset();
    iterations = 0;
    sleeper.call({{Tensor::scalar<int64_t>(10)}}, cancellation);
    EXPECT_EQ(iterations, 10);
  }
  std::signal(SIGUSR1, previous);
}

} // namespace
} // namespace cofactor
