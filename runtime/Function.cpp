#include "cofactor/function.h"

#include "runtime/Binding.h"
#include "runtime/PerThread.h"
#include "runtime/device/DeviceCall.h"
#include "runtime/execution/SharingTrials.h"

#include <chrono>
#include <fmt/ranges.h>
#include <utility>

namespace cofactor {
namespace {

TensorRef borrow(const Tensor &tensor) { return tensor.ref(); }

TensorRef borrow(const TensorRef &tensor) {
  tensor.validate();
  return tensor;
}

struct Code {
  Signature signature;
  InputChecker checker;
  cof_entry_t entry;
  std::shared_ptr<const void> keepAlive;
  Target target;
  /// Null for the CPU. It must be destroyed before the code that `keepAlive` owns, and so is declared after
  /// it.
  std::unique_ptr<DeviceCode> onDevices;
  std::unique_ptr<SharingTrials> sharing = std::make_unique<SharingTrials>();
};

/// Finds the one device that the tensors of a call are on.
class DeviceChoice {
public:
  explicit DeviceChoice(const Code &code) : code(code) {}

  /// `nameOf` gives the tensor's name for a message.
  template <typename Name>
  void add(Residence residence, const Name &nameOf) {
    if (residence.isHost() || residence == chosen)
      return;
    if (residence.target != code.target)
      throw Error::plain(
          fmt::format("`{}` is on {}, but `{}` was compiled for another target; copy it to the CPU first",
                      nameOf(), residence.str(), code.signature.name));
    if (chosen)
      throw Error::plain(fmt::format("`{}` is on {}, but another tensor of the call is on {}", nameOf(),
                                     residence.str(), chosen->str()));
    chosen = residence;
  }

  Residence residence() const { return chosen.value_or(Residence{code.target, 0}); }

private:
  const Code &code;
  std::optional<Residence> chosen;
};

} // namespace

struct Function::State {
  std::shared_ptr<const Code> code;
  /// For each input of the code.
  std::vector<std::optional<Tensor>> bound;
  Signature signature;
  size_t inputCount;
  HostFunctions hostFunctions;
};

/// One call. It reuses this thread's context, whose arenas and vectors have kept their memory from the last
/// call. A call from inside another, such as from a callback, gets a fresh context.
class Function::Call {
public:
  template <typename Input>
  Call(const State &state, std::span<const Input> inputs, const Cancellation *cancellation)
      : code(*state.code), context(idle() ? idle().release() : new Context) {
    context->hostFunctions = &state.hostFunctions;
    if (inputs.size() != state.inputCount)
      throw Error::plain(fmt::format("`{}` takes {} tensors, but was given {}", state.signature.name,
                                     state.inputCount, inputs.size()));
    auto next = inputs.begin();
    for (const std::optional<Tensor> &bound : state.bound) {
      context->arguments.push_back(bound ? bound->ref() : borrow(*next++));
      hasDeviceInput |= !bound && !context->arguments.back().residence.isHost();
    }
    if (cancellation) {
      context->cancelled = &cancellation->flag;
      context->progress = &cancellation->reached;
    }
  }

  std::vector<Extents> resultShapes() const { return code.checker.resultShapes(context->arguments); }

  std::vector<Tensor> run(size_t *peakWorkspaceBytes = nullptr) {
    code.checker.check(context->arguments);
    std::vector<Tensor> results(code.signature.results.size());
    context->results = results;
    size_t peak = enter();
    if (peakWorkspaceBytes)
      *peakWorkspaceBytes = peak;
    return results;
  }

  template <typename Result>
  void runInto(std::span<const Result> results) {
    for (const Result &result : results)
      context->buffers.push_back(borrow(result));
    code.checker.check(context->arguments, context->buffers);
    for (size_t i = 0; i < results.size(); ++i)
      checkBuffer(i);
    context->written.assign(results.size(), nullptr);
    enter();
    if (context->shapeMismatch)
      throw badBuffer(context->shapeMismatch->index,
                      fmt::format("is {}, but the result is {}",
                                  typeText(context->buffers[context->shapeMismatch->index].dtype,
                                           context->buffers[context->shapeMismatch->index].shape),
                                  context->shapeMismatch->type));
  }

private:
  struct HandBack {
    void operator()(Context *context) const {
      context->finishCall();
      idle().reset(context);
    }
  };

  Error badBuffer(size_t index, std::string_view words) const {
    return Error::plain(fmt::format("the buffer for `{}` {}", code.signature.resultNames()[index], words));
  }

  void checkBuffer(size_t index) const {
    const TensorRef &buffer = context->buffers[index];
    if (!buffer.isContiguous())
      throw badBuffer(index, "must be contiguous, row-major and aligned to its element size");
    for (size_t i = 0; i < context->arguments.size(); ++i)
      if (buffer.overlaps(context->arguments[i]))
        throw badBuffer(index, fmt::format("overlaps input `{}`", code.signature.inputNames()[i]));
    for (size_t i = 0; i < index; ++i)
      if (buffer.overlaps(context->buffers[i]))
        throw badBuffer(index, fmt::format("overlaps that for `{}`", code.signature.resultNames()[i]));
  }

  const void *packed(const TensorRef &input) {
    if (input.isContiguous())
      return input.data;
    void *copy = context->allocate(nullptr, input.dtype, input.shape);
    if (!copy)
      context->throwFault();
    input.copyTo(copy);
    return copy;
  }

  Residence residence() const {
    DeviceChoice choice(code);
    for (size_t i = 0; i < context->arguments.size(); ++i)
      choice.add(context->arguments[i].residence, [&] { return code.signature.inputNames()[i]; });
    for (size_t i = 0; i < context->buffers.size(); ++i)
      choice.add(context->buffers[i].residence, [&] { return code.signature.resultNames()[i]; });
    return choice.residence();
  }

  void requireCallbacks() const {
    for (const std::string &name : code.signature.callbacks)
      if (!context->hostFunctions->contains(name))
        throw Error::plain(fmt::format(
            "`{}` has the callback `{}`, but no function is bound to it; a file holds only the names of its "
            "callbacks, so the host must bind each after loading it",
            code.signature.name, name));
  }

  /// Runs the code, and returns the peak size of its workspace in bytes.
  size_t enter() {
    requireCallbacks();
    if (context->isCancelled())
      throw Cancelled();
    context->resultTypes = code.signature.results;
    Residence where = residence();
    return where.isHost() ? enterOnHost() : enterOn(OpenDevice::at(where));
  }

  void runEntry() {
    using Clock = std::chrono::steady_clock;
    bool isAlone = code.sharing->staysAlone(), isTimed = code.sharing->wantsTime();
    context->cyclesAlone = isAlone ? mostCyclesAlone : 0;
    auto now = [&] { return isTimed ? Clock::now() : Clock::time_point(); };
    Clock::time_point start = now();
    if (code.entry(context.get(), context->inputs.data()) != 0)
      context->throwFault();
    code.sharing->record(isAlone, context->shareableCycles,
                         std::chrono::duration<double>(now() - start).count());
  }

  size_t enterOnHost() {
    for (const TensorRef &input : context->arguments)
      context->inputs.push_back({packed(input), input.shape.data()});
    runEntry();
    for (size_t i = 0; i < context->buffers.size() && !context->shapeMismatch; ++i)
      if (const TensorRef &buffer = context->buffers[i]; context->written[i] != buffer.data)
        TensorRef{buffer.dtype, buffer.shape, {}, context->written[i]}.copyTo(buffer.data);
    return context->peakWorkspaceBytes();
  }

  size_t enterOn(OpenDevice &device) {
    DeviceCall call(*context, *code.onDevices, device);
    if (!call.run(code.entry))
      context->throwFault();
    call.deliver(hasDeviceInput);
    return call.peakWorkspaceBytes();
  }

  static std::unique_ptr<Context> &idle() { return perThread<std::unique_ptr<Context>>(); }

  const Code &code;
  std::unique_ptr<Context, HandBack> context;
  /// Whether an input that was passed to this call is on a device. Bound tensors do not count.
  bool hasDeviceInput = false;
};

Function::Function(Signature signature, cof_entry_t entry, std::shared_ptr<const void> keepAlive,
                   Target target) {
  if (!entry)
    throw Error::plain(fmt::format("`{}` has no code", signature.name));
  if (size_t leaves = signature.resultTree.leafCount(); leaves != signature.results.size())
    throw Error::plain(
        fmt::format("the result has {} leaves, but {} types", leaves, signature.results.size()));
  auto code =
      std::make_shared<Code>(Code{signature, InputChecker(signature), entry, std::move(keepAlive), target,
                                  target == Target::Cpu ? nullptr : std::make_unique<DeviceCode>()});
  size_t count = signature.inputNames().size();
  state = std::make_shared<State>(
      State{std::move(code), std::vector<std::optional<Tensor>>(count), std::move(signature), count});
}

const Signature &Function::signature() const { return state->signature; }

Target Function::target() const { return state->code->target; }

Function Function::bind(std::string_view name, const Tensor &value) const {
  std::vector<std::string> names = signature().inputNames();
  if (std::ranges::count(names, name) > 1)
    throw Error::plain(fmt::format("several inputs of `{}` are named `{}`; bind one by its position",
                                   signature().name, name));
  if (auto found = std::ranges::find(names, name); found != names.end())
    return bind(static_cast<size_t>(found - names.begin()), value);
  throw Error::plain(fmt::format("`{}` has no input `{}`; it takes {}", signature().name, name,
                                 names.empty() ? "none" : fmt::format("`{}`", fmt::join(names, "`, `"))));
}

Function Function::bind(size_t position, const Tensor &value) const {
  if (position >= state->inputCount)
    throw Error::plain(fmt::format("`{}` takes {} tensors, so none has position {}", signature().name,
                                   state->inputCount, position));
  InputChecker(signature()).checkAlone(position, value.ref());
  DeviceChoice choice(*state->code);
  auto name = [&] { return signature().inputNames()[position]; };
  for (const std::optional<Tensor> &bound : state->bound)
    choice.add(bound ? bound->residence() : Residence::host(), name);
  choice.add(value.residence(), name);
  State next{state->code, state->bound, withoutInput(signature(), position, value.shape()),
             state->inputCount - 1, state->hostFunctions};
  *std::ranges::find_if(next.bound, [&](const auto &slot) { return !slot && position-- == 0; }) =
      value.to(choice.residence()).contiguous();
  Function function = *this;
  function.state = std::make_shared<State>(std::move(next));
  return function;
}

Function Function::bindCallback(std::string_view name, HostFunction function) const {
  const std::vector<std::string> &names = signature().callbacks;
  if (std::ranges::find(names, name) == names.end())
    throw Error::plain(fmt::format("`{}` has no callback `{}`; it has {}", signature().name, name,
                                   names.empty() ? "none" : fmt::format("`{}`", fmt::join(names, "`, `"))));
  if (!function)
    throw Error::plain(fmt::format("the function for the callback `{}` is empty", name));
  auto next = std::make_shared<State>(*state);
  next->hostFunctions.insert_or_assign(std::string(name), std::move(function));
  Function bound = *this;
  bound.state = std::move(next);
  return bound;
}

std::vector<Tensor> Function::call(std::span<const Tensor> inputs, size_t *peakWorkspaceBytes) const {
  return Call(*state, inputs, nullptr).run(peakWorkspaceBytes);
}

std::vector<Tensor> Function::call(std::span<const Tensor> inputs, const Cancellation &cancellation) const {
  return Call(*state, inputs, &cancellation).run();
}

void Function::callInto(std::span<const Tensor> inputs, std::span<const Tensor> results,
                        const Cancellation *cancellation) const {
  Call(*state, inputs, cancellation).runInto(results);
}

std::vector<Extents> Function::resultShapes(std::span<const Tensor> inputs) const {
  return Call(*state, inputs, nullptr).resultShapes();
}

std::vector<Tensor> Function::callBorrowed(std::span<const TensorRef> inputs,
                                           const Cancellation *cancellation) const {
  return Call(*state, inputs, cancellation).run();
}

void Function::callIntoBorrowed(std::span<const TensorRef> inputs, std::span<const TensorRef> results,
                                const Cancellation *cancellation) const {
  Call(*state, inputs, cancellation).runInto(results);
}

std::vector<Extents> Function::resultShapesBorrowed(std::span<const TensorRef> inputs) const {
  return Call(*state, inputs, nullptr).resultShapes();
}

} // namespace cofactor
