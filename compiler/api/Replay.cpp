#include "compiler/api/Replay.h"

#include "dialects/cof/SizeSyntax.h"

namespace cofactor {

struct Replay::Frame {
  std::shared_ptr<Frame> parent;
  /// What is older than every node that is bound here does not depend on one, and is as in the parent.
  uint64_t oldest = 0;
  llvm::DenseMap<const ExprNode *, Object> bound, computed;
};

Replay::Replay(Builder &builder, Modules &modules, Purpose purpose)
    : builder(builder), modules(modules), purpose(purpose), current(std::make_shared<Frame>()),
      frames{current} {
  current->oldest = UINT64_MAX;
}

Replay::~Replay() {
  for (const std::shared_ptr<Frame> &frame : frames) {
    frame->bound.clear();
    frame->computed.clear();
  }
}

std::pair<Modules *, Module *> Replay::programOf(const std::string &path, const Modules::Files &files) {
  auto &[own, file] = programs[&files];
  if (!file) {
    own = std::make_unique<Modules>(builder.module(), files, false);
    file = &own->load(path, files.at(path));
  }
  return {own.get(), file};
}

std::optional<Size> Replay::sizeOf(StringRef text) {
  if (text == "_")
    return std::nullopt;
  std::optional<Size> size = parseSize(text, [&](StringRef name) {
    auto [symbol, isNew] = symbols.try_emplace(name);
    if (isNew)
      symbol->second = builder.standInSymbol(name);
    return std::optional(symbol->second);
  });
  if (!size)
    builder.error("`{}` is not a size; write a number, a name, or an expression of them such as `m*n`", text);
  return size;
}

Object Replay::standIn(const Sketch &sketch) {
  return sketch.rebuilt([&](const Sketch::Leaf &leaf) {
    if (leaf.truth)
      return Object::boolean(*leaf.truth);
    Shape shape;
    for (const std::string &text : leaf.type.dims) {
      std::optional<Size> size = sizeOf(text);
      if (size && size->constant().value_or(0) < 0)
        builder.error("a size cannot be negative, but this is {}", text);
      shape.push_back(size ? *size : builder.standInSymbol(""));
    }
    return Object(builder.standIn(leaf.type.dtype, shape, sizeOf(leaf.size)), leaf.isWeak);
  });
}

std::optional<Object> Replay::find(const Expr &expr) {
  const ExprNode &node = ExprNode::of(expr);
  bool isUnaffected = true;
  for (const Frame *frame = current.get(); frame; frame = frame->parent.get()) {
    if (auto found = frame->bound.find(&node); found != frame->bound.end())
      return found->second;
    if (auto found = frame->computed.find(&node); isUnaffected && found != frame->computed.end())
      return found->second;
    isUnaffected &= node.serial < frame->oldest;
  }
  if (purpose == Purpose::Graph && !node.recipe) {
    builder.moveTo(locationOf(builder.context(), node.place));
    if (node.name.empty())
      builder.error("a parameter of a function is used outside that function");
    builder.error("the outputs depend on `{}`, which is not among the inputs", node.name);
  }
  if (purpose == Purpose::Graph || node.sketch.isOpaque ||
      (node.recipe && (!isUnaffected || node.sketch.leaves.empty())))
    return std::nullopt;
  if (!standInValues.contains(&node)) {
    standInValues[&node] = standIn(node.sketch);
    stoodIn.push_back(expr);
  }
  return standInValues.at(&node);
}

Object Replay::run(const ExprNode &node) {
  SmallVector<Object, 4> operands;
  for (const Expr &operand : ArrayRef(node.sources).take_front(node.operandCount))
    operands.push_back(valueOf(operand));
  Location around = builder.currentPlace();
  if (node.place.file)
    builder.moveTo(locationOf(builder.context(), node.place));
  llvm::SaveAndRestore inside(running, node.serial);
  Object value = node.recipe(*this, operands);
  builder.moveTo(around);
  return value;
}

/// With a stack of its own, since a chain of expressions may be very long.
Object Replay::valueOf(const Expr &expr) {
  std::vector<std::pair<const Expr *, size_t>> pending;
  if (!find(expr))
    pending.emplace_back(&expr, 0);
  while (!pending.empty()) {
    const ExprNode &node = ExprNode::of(*pending.back().first);
    if (size_t next = pending.back().second++; next < node.sources.size()) {
      if (!find(node.sources[next]))
        pending.emplace_back(&node.sources[next], 0);
      continue;
    }
    Object value = run(node);
    current->computed[&node] = std::move(value);
    pending.pop_back();
  }
  return *find(expr);
}

Object Replay::valueWith(const Expr &root, const Bindings &bindings, std::shared_ptr<Frame> around) {
  auto frame = frames.emplace_back(std::make_shared<Frame>(std::move(around), UINT64_MAX));
  for (const auto &[expr, value] : bindings) {
    frame->bound[&ExprNode::of(expr)] = value;
    frame->oldest = std::min(frame->oldest, ExprNode::of(expr).serial);
  }
  llvm::SaveAndRestore inside(current, frame);
  return valueOf(root);
}

} // namespace cofactor
