// Exprs that are functions: builtins, callbacks and composites. replace() is here too, since it works like a
// composite that is called once.
#include "cofactor/error.h"
#include "compiler/api/Replay.h"
#include "compiler/builder/ControlFlow.h"
#include "compiler/builder/Remedies.h"
#include "compiler/builder/ThreadStack.h"
#include "compiler/builder/Trees.h"

#include <cstring>
#include <mutex>

namespace cofactor {
namespace {

Object builtinNamed(Replay &replay, StringRef name) {
  auto [moduleName, member] = name.split('.');
  Module *module = member.empty() ? nullptr : replay.modules.library(moduleName);
  Object found = module ? replay.modules.member(replay.builder, *module, member)
                        : replay.modules.findBuiltin(replay.builder, name);
  if (found.isUnset())
    replay.builder.error("`{}` is not defined{}", name, remedyForName(name, replay.modules.builtinNames()));
  return found;
}

/// A function of the host, and the Expr that it returned for each kind of arguments. Later replays use those
/// Exprs and do not call the host again, since its variables may have changed.
class Recordings {
public:
  using Callback = std::function<Expr(const std::vector<Operand> &)>;
  enum class Host : uint8_t { Foreign, Lambda, LambdaWithReferences };
  Recordings(Callback callback, Host host) : callback(std::move(callback)), host(host) {}

  Object call(Replay &replay, const std::shared_ptr<Replay::Frame> &around, Arguments arguments) {
    Builder &builder = replay.builder;
    std::vector<Object> &values = arguments.positional;
    std::vector<std::string> keywords(values.size());
    for (auto &[keyword, value] : arguments.keywords) {
      keywords.push_back(keyword);
      values.push_back(value);
    }
    Summary all = Summary::of(builder, Object::tuple(values));
    if (all.holdsFunction)
      builder.error("a function of the host takes only tensors, trees and constants");
    Recording wanted{host == Host::Foreign ? 0 : replay.running, all.structure(),
                     fmt::format("{}{}", all.outline(), keywords), all.sizes()};
    // A call is late if the calling expression was made earlier. The callback's variables may have changed
    // since.
    bool isLate = replay.running != replay.making;
    std::optional<Recording> recording = find(wanted, isLate, replay.purpose != Replay::Purpose::Inference);
    if (!recording) {
      if (isLate && host == Host::LambdaWithReferences)
        builder.error("this lambda would have to run again, for arguments of other types, but it captures by "
                      "reference or is a std::function, and its variables may have changed; pass the lambda "
                      "itself, and capture by value");
      recording = wanted;
      for (auto [keyword, value] : llvm::zip_equal(keywords, values))
        recording->parameters.push_back(
            kw(keyword, ExprNode::unbound(Summary::of(builder, value), Place(nullptr))));
      // This marker separates the nodes that the callback makes from those that it captures, even if it has
      // no parameters.
      recording->start = ExprNode::unbound({}, Place(nullptr));
      uint64_t inspectionCount = ExprNode::inspectionCount();
      recording->result = callback(recording->parameters);
      recording->servesAnyTypes = host != Host::Foreign && ExprNode::inspectionCount() == inspectionCount;
      std::scoped_lock lock(mutex);
      recordings[wanted.caller].push_back(*recording);
    }
    Replay::Bindings bindings = {{recording->start, Object::none()}};
    for (auto [parameter, value] : llvm::zip_equal(recording->parameters, values))
      bindings.emplace_back(parameter.value, value);
    return replay.valueWith(recording->result, bindings, around);
  }

private:
  struct Recording {
    /// The serial number of the calling expression. A C++ lambda is recorded anew for each caller.
    uint64_t caller;
    std::string structure, outline;
    std::vector<std::string> sizes;
    std::vector<Operand> parameters;
    Expr start, result;
    /// Whether the callback never asked about an Expr, and so would do the same for other types.
    bool servesAnyTypes = false;
  };

  /// How well a recording matches a call, from the best match to none.
  enum class Fit : uint8_t { Same, Symbolic, OtherSizes, OtherTypes, None };

  static Fit fitOf(const Recording &each, const Recording &wanted) {
    auto serves = [](StringRef recorded, StringRef size) {
      int64_t number = 0;
      return recorded == size || recorded.getAsInteger(10, number);
    };
    return each.structure != wanted.structure              ? Fit::None
           : each.outline != wanted.outline                ? Fit::OtherTypes
           : each.sizes == wanted.sizes                    ? Fit::Same
           : llvm::equal(each.sizes, wanted.sizes, serves) ? Fit::Symbolic
                                                           : Fit::OtherSizes;
  }

  /// Finds the best recording. The callback may have read constant sizes, so one with the same sizes is
  /// preferred.
  std::optional<Recording> find(const Recording &wanted, bool isLate, bool sizesMayDiffer) {
    std::scoped_lock lock(mutex);
    const Recording *best = nullptr;
    Fit bestFit = Fit::None;
    for (const Recording &each : recordings[wanted.caller]) {
      Fit worst = isLate && each.servesAnyTypes ? Fit::OtherTypes
                  : sizesMayDiffer              ? Fit::OtherSizes
                  : isLate                      ? Fit::Symbolic
                                                : Fit::Same;
      if (Fit fit = fitOf(each, wanted); fit <= worst && fit < bestFit)
        std::tie(best, bestFit) = std::pair(&each, fit);
    }
    return best ? std::optional(*best) : std::nullopt;
  }

  Callback callback;
  Host host;
  std::mutex mutex;
  std::map<uint64_t, std::vector<Recording>> recordings;
};

Expr functionOf(Recordings::Callback callback, Recordings::Host host) {
  return ExprNode::make({}, Place(nullptr),
                        [recordings = std::make_shared<Recordings>(std::move(callback), host)](
                            Replay &replay, ArrayRef<Object>) {
                          return makeFunction("lambda", {},
                                              [recordings, &replay, around = replay.frame()](
                                                  Builder &builder, ArrayRef<Object>, Arguments arguments) {
                                                Builder::Call frame(builder, "lambda", false);
                                                return recordings->call(replay, around, std::move(arguments));
                                              });
                        });
}

struct CompositeBody {
  std::vector<Expr> inputs;
  Expr output;
  std::string name;
};

class CompositeCall : public Callable {
public:
  CompositeCall(std::shared_ptr<const CompositeBody> body, Replay &replay)
      : body(std::move(body)), replay(replay), around(replay.frame()) {}

  StringRef name() const override { return body->name; }

  Object coreRanks(Builder &, size_t position, StringRef keyword) override {
    if (position >= body->inputs.size() || !keyword.empty())
      return Object::none();
    return ExprNode::of(body->inputs[position]).summary.rebuilt([](const Summary::Leaf &leaf) {
      return Object::integer(leaf.type.dims.size());
    });
  }

  Object call(Builder &builder, Arguments arguments) override {
    std::vector<Object> &given = arguments.positional;
    if (given.size() != body->inputs.size() || !arguments.keywords.empty())
      builder.error("`{}` takes {}, by position, but got {}", name(),
                    countOf(body->inputs.size(), "argument"), given.size() + arguments.keywords.size());
    for (auto [i, argument] : llvm::enumerate(given))
      mapWithPrefix(builder, argument, coreRanks(builder, i, ""), "the input",
                    [&, i = i](const Object &leaf, const Object &rank) {
                      if (leaf.rank() != rank.integer())
                        builder.error("argument {} of `{}` needs {}, but is {}", i, name(),
                                      countOf(rank.integer(), "dimension"), builder.describe(leaf));
                      return leaf;
                    });
    Builder::Call frame(builder, name(), false);
    return composite(builder, name(), false, given, [&] {
      Replay::Bindings bindings;
      for (auto [input, argument] : llvm::zip_equal(body->inputs, given))
        bindings.emplace_back(input, argument);
      return replay.valueWith(body->output, bindings, around);
    });
  }

private:
  std::shared_ptr<const CompositeBody> body;
  Replay &replay;
  std::shared_ptr<Replay::Frame> around;
};

Expr compositeOf(CompositeBody body) {
  return ExprNode::make(
      {}, Place(nullptr),
      [shared = std::make_shared<const CompositeBody>(std::move(body))](Replay &replay, ArrayRef<Object>) {
        return Object::function(std::make_shared<CompositeCall>(shared, replay));
      });
}

} // namespace

Expr::Expr(const Builtin &builtin)
    : Expr(ExprNode::make({}, Place(nullptr),
                          [name = std::string(builtin.name)](Replay &replay, ArrayRef<Object>) {
                            return builtinNamed(replay, name);
                          })) {}

bool Expr::refersToLocals(const void *closure, size_t bytes) {
  auto own = reinterpret_cast<uintptr_t>(closure);
  for (size_t offset = 0; offset + sizeof(uintptr_t) <= bytes; offset += sizeof(uintptr_t)) {
    uintptr_t word = 0;
    std::memcpy(&word, static_cast<const char *>(closure) + offset, sizeof word);
    // A pointer into the closure itself does not count, since a short string has one.
    if (word - threadStack().lowest < threadStack().bytes && word - own >= bytes)
      return true;
  }
  return false;
}

Expr Expr::function(Callback callback) { return function(std::move(callback), false); }

Expr Expr::function(Callback callback, bool refersToLocals) {
  auto byPosition = [callback = std::move(callback)](const std::vector<Operand> &arguments) {
    std::vector<Expr> values;
    for (const Operand &argument : arguments) {
      if (!argument.keyword.empty())
        throw Error::plain(
            fmt::format("a C++ function takes its arguments by position, but got `{}=`", argument.keyword),
            ErrorKind::Program);
      values.push_back(argument.value);
    }
    return callback(values);
  };
  return functionOf(byPosition,
                    refersToLocals ? Recordings::Host::LambdaWithReferences : Recordings::Host::Lambda);
}

Expr Expr::functionWithKeywords(std::function<Expr(const std::vector<Operand> &)> callback) {
  return functionOf(std::move(callback), Recordings::Host::Foreign);
}

Composite::Composite(const std::vector<Expr> &inputs, const std::vector<Expr> &outputs,
                     const std::string &name)
    : Expr(compositeOf({inputs, outputs.size() == 1 ? outputs[0] : tuple(outputs), name})) {}

Expr replace(const Expr &output, const Replacements &replacements, Place place) {
  std::vector<Expr> olds, news;
  for (const auto &[old, replacement] : replacements) {
    olds.push_back(old);
    news.push_back(replacement);
  }
  auto recipe = [output, olds](Replay &replay, ArrayRef<Object> values) {
    Replay::Bindings bindings;
    for (auto [old, value] : llvm::zip_equal(olds, values))
      bindings.emplace_back(old, value);
    return replay.valueWith(output, bindings, replay.frame());
  };
  return ExprNode::make(news, place, recipe, /*isReplacement=*/true);
}

Expr gradient(const Expr &cost, const Expr &wrt, Place place) {
  return Builtin("grad")(Operand(Composite({wrt}, {cost}, "gradient"), place))(Operand(wrt, place));
}

} // namespace cofactor
