// Exprs that are functions: builtins, callbacks and composites. And replace(), which is a composite that is
// called once.
#include "compiler/api/Replay.h"
#include "compiler/builder/ControlFlow.h"
#include "compiler/builder/Trees.h"
#include "compiler/frontend/Remedies.h"

#include <mutex>

namespace cofactor {
namespace {

Object builtinNamed(Replay &replay, StringRef name) {
  auto [moduleName, member] = name.split('.');
  Module *module = member.empty() ? nullptr : replay.modules.library(moduleName);
  Object found = module ? replay.modules.member(replay.builder, *module, member)
                        : replay.modules.findBuiltin(replay.builder, name);
  if (found.isUnset())
    replay.builder.error("{}", unknownNameMessage(name, replay.modules.builtinNames()));
  return found;
}

/// A callback, and what it made of each kind of arguments that it was given.
class Recordings {
public:
  explicit Recordings(Expr::Callback callback) : callback(std::move(callback)) {}

  Object call(Replay &replay, const std::shared_ptr<Replay::Frame> &around, Arguments arguments) {
    Builder &builder = replay.builder;
    Sketch all = Sketch::of(builder, Object::tuple(arguments.positional));
    if (all.isOpaque || !arguments.keywords.empty())
      builder.error("a C++ function takes only tensors, trees and constants, by position");
    std::optional<Recording> recording = find(all, replay.purpose != Replay::Purpose::Sketch);
    if (!recording) {
      recording = {all.key(true), all.key(false), {}, {}};
      for (const Object &argument : arguments.positional)
        recording->parameters.push_back(ExprNode::unbound(Sketch::of(builder, argument), Place(nullptr)));
      // Without parameters, this still tells what the callback made from what it captured.
      recording->start = ExprNode::unbound({}, Place(nullptr));
      recording->result = callback(recording->parameters);
      std::scoped_lock lock(mutex);
      recordings.push_back(*recording);
    }
    Replay::Bindings bindings = {{recording->start, Object::none()}};
    for (auto [parameter, argument] : llvm::zip_equal(recording->parameters, arguments.positional))
      bindings.emplace_back(parameter, argument);
    return replay.valueWith(recording->result, bindings, around);
  }

private:
  struct Recording {
    std::string types, ranks;
    std::vector<Expr> parameters;
    Expr start, result;
  };

  std::optional<Recording> find(const Sketch &arguments, bool sizesMayDiffer) {
    std::scoped_lock lock(mutex);
    auto found = llvm::find_if(
        recordings, [key = arguments.key(true)](const Recording &each) { return each.types == key; });
    if (found == recordings.end() && sizesMayDiffer)
      found = llvm::find_if(
          recordings, [key = arguments.key(false)](const Recording &each) { return each.ranks == key; });
    return found == recordings.end() ? std::nullopt : std::optional(*found);
  }

  Expr::Callback callback;
  std::mutex mutex;
  std::vector<Recording> recordings;
};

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
    return ExprNode::of(body->inputs[position]).sketch.rebuilt([](const Sketch::Leaf &leaf) {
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
    return composite(builder, name(), false, given, nullptr, [&] {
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

Expr Expr::function(Callback callback) {
  return ExprNode::make(
      {}, Place(nullptr),
      [recordings = std::make_shared<Recordings>(std::move(callback))](Replay &replay, ArrayRef<Object>) {
        return makeFunction("lambda", {},
                            [recordings, &replay, around = replay.frame()](Builder &builder, ArrayRef<Object>,
                                                                           Arguments arguments) {
                              Builder::Call frame(builder, "lambda", false);
                              return recordings->call(replay, around, std::move(arguments));
                            });
      });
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
