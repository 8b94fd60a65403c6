#include "compiler/builder/Builder.h"

#include "runtime/Room.h"

#include "cofactor/error.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Text.h"
#include "compiler/builder/ThreadStack.h"
#include "dialects/cof/Diagnostics.h"

#include <atomic>

namespace cofactor {

static constexpr int maxCallDepth = 1000;
static constexpr int maxNesting = 60'000;
static constexpr int64_t maxSteps = 10'000'000;

Object Builder::callBuiltin(StringRef name, std::vector<Object> arguments) {
  return builtins.findBuiltin(*this, name).callable().call(*this, {std::move(arguments)});
}

void Builder::moveTo(Location source) {
  place = source;
  setLocation(reachedThrough(place, calls));
}

Builder::Call::Call(Builder &builder, StringRef name, bool isBuiltin)
    : builder(builder), place(builder.place), calls(builder.calls), builtin(builder.builtin) {
  if (builder.callDepth >= maxCallDepth && !isBuiltin)
    builder.error(
        "calls of `{}` are nested {} deep; recursion must end at compile time, so write a loop if its "
        "depth depends on tensors or sizes",
        name, maxCallDepth);
  builder.callDepth += !isBuiltin;
  if (!isBuiltin) {
    builder.calls = pushCall(calls, name, place);
    builder.builtin = "";
  } else if (builtin.empty()) {
    builder.builtin = name;
  }
}

Builder::Call::~Call() {
  bool wasUsers = std::exchange(builder.calls, calls) != calls;
  builder.callDepth -= wasUsers;
  builder.builtin = builtin;
  if (wasUsers || builder.place != place)
    builder.moveTo(place);
}

/// Whether the stack is nearly used up. A host's expressions are evaluated on its own threads, whose stacks
/// may be small.
static bool isStackShort() {
  constexpr size_t reserve = 128 << 10;
  ThreadStack stack = threadStack();
  uintptr_t limit = stack.lowest + std::min(reserve, stack.bytes / 4);
  // On a fiber we are far outside the thread's stack, and must not mistake that for an overflow.
  constexpr ptrdiff_t margin = 64 << 10;
  auto left = static_cast<ptrdiff_t>(reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - limit);
  return left < 0 && left > -margin;
}

Builder::Nesting::Nesting(Builder &builder) : builder(builder) {
  if (builder.nesting == maxNesting || isStackShort())
    builder.error("the program is nested too deeply here; write a `for` loop over a `range` instead");
  if (++builder.steps > maxSteps)
    builder.error("the program unrolls to more than {} steps; write a `for` loop over a `range` instead",
                  maxSteps);
  if (builder.steps % 8192 == 0)
    requireRoomToCompile();
  ++builder.nesting;
}

uint64_t Builder::newRegion() {
  static std::atomic<uint64_t> count;
  return ++count;
}

Builder::OpenRegion::OpenRegion(Builder &builder, Operation *op, unsigned index)
    : arguments(builder.open(op, index)), builder(builder) {
  builder.regions.push_back({newRegion(), op, index});
}

void Builder::OpenRegion::close() {
  builder.regions.pop_back();
  builder.close();
}

bool Builder::isOpen(uint64_t region) const {
  return llvm::any_of(regions, [&](const RegionEntry &entry) { return entry.id == region; });
}

bool Builder::isConditional() const {
  return llvm::any_of(regions, [](const RegionEntry &entry) {
    return entry.owner && !runsInLine(entry.owner->getRegion(entry.index));
  });
}

std::string Builder::inBuiltin(const std::string &message) const {
  std::string quoted = fmt::format("`{}`", builtin);
  return builtin.empty() || message.find(quoted) != message.npos ? message
                                                                 : fmt::format("in {}: {}", quoted, message);
}

void Builder::failInBuiltin(const std::string &message) const { fail(inBuiltin(message)); }

void Builder::check(const Object &condition, const Object &message) {
  if (condition.isConstant() && condition.real() != 0)
    return;
  FormatString text = toFormatString(message);
  if (condition.isConstant())
    failInBuiltin(fillMessage(text.format, [&](size_t i) {
      Value value = text.values[i];
      return isSizeLike(value) ? shapes().str(shapes().sizeOf(value)) : shapes().typeStr(value);
    }));
  require(condition.tensor(), inBuiltin(text.format), text.values);
}

void Builder::check(const Object &condition, std::initializer_list<Object> pieces) {
  check(condition, joinText(*this, pieces));
}

void Builder::warn(StringRef message) {
  if (warnedAt.insert(place).second)
    rendered.push_back(renderDiagnostic(module(), place, "warning", message));
}

std::string Builder::describe(const Object &object) const {
  using Kind = Object::Kind;
  switch (object.kind()) {
  case Kind::Unset:
    return "no value";
  case Kind::None:
  case Kind::Ellipsis:
  case Kind::Bool:
    return fmt::format("`{}`", reprOf(object));
  case Kind::Int:
    return "the integer " + reprOf(object);
  case Kind::Float:
    return "the float " + reprOf(object);
  case Kind::Tensor:
    return shapes().typeStr(object.tensor());
  case Kind::String:
    return fmt::format("the string \"{}\"", object.text());
  case Kind::DType:
    return "the dtype " + reprOf(object);
  case Kind::Function:
    return fmt::format("the function `{}`", object.callable().name());
  case Kind::Module:
    return "a module";
  case Kind::Tuple:
    return "a tuple of " + countOf(object.size(), "item");
  case Kind::List:
    return "a list of " + countOf(object.size(), "item");
  case Kind::Dict:
    return object.size() ? fmt::format("a dict with the keys \"{}\"", fmt::join(object.keys(), "\", \""))
                         : "an empty dict";
  case Kind::Slice:
    return "a slice";
  case Kind::Range:
    return "a range";
  case Kind::Zip:
  case Kind::Enumerate:
  case Kind::Reversed:
    return "an iterator";
  case Kind::Text:
    break;
  }
  return "a string with run-time values in it";
}

std::string didYouMean(StringRef name, ArrayRef<std::string> candidates) {
  std::string closest = closestName(name, {candidates.data(), candidates.size()});
  return closest.empty() ? "" : fmt::format("; did you mean `{}`?", closest);
}

std::string countOf(size_t count, StringRef noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace cofactor
