#include "compiler/api/Replay.h"

#include "compiler/builder/Conversions.h"
#include "compiler/syntax/Source.h"
#include "dialects/cof/Diagnostics.h"
#include "dialects/cof/SizeSyntax.h"

namespace cofactor {

Object ParsedPrograms::member(Builder &builder, const std::string &path,
                              const std::shared_ptr<const Modules::Files> &files, StringRef name) {
  Parsed &program = programs[files];
  if (!program.entry) {
    program.modules = std::make_unique<Modules>(builder.module(), *files, false);
    program.entry = &program.modules->load(path, files->at(path));
  } else if (quoted != &program) {
    // Messages quote a file by its path, which another program may have used for another text.
    for (const auto &[file, bytes] : *files)
      addSource(builder.module(), file, normalizeSource(bytes));
  }
  quoted = &program;
  return program.modules->member(builder, *program.entry, name);
}

/// The values of the nodes within one call of a function or one replace().
struct Replay::Frame {
  std::shared_ptr<Frame> parent;
  /// The lowest serial number of the nodes that are bound here. An older node cannot depend on any of them,
  /// so it has the same value as in the parent frame.
  uint64_t oldest = 0;
  llvm::DenseMap<const ExprNode *, Object> bound, computed;
};

Replay::Replay(Builder &builder, Modules &modules, ParsedPrograms &programs, Purpose purpose)
    : builder(builder), modules(modules), programs(programs), purpose(purpose),
      current(std::make_shared<Frame>()), frames{current} {
  current->oldest = UINT64_MAX;
}

Replay::~Replay() {
  for (const std::shared_ptr<Frame> &frame : frames) {
    frame->bound.clear();
    frame->computed.clear();
  }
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

Object Replay::placeholderFor(const Summary &summary) {
  return summary.rebuilt([&](const Summary::Leaf &leaf) {
    if (leaf.truth) {
      // Only a weak bool counts as an integer, so a tensor must not turn into a Python bool.
      Object truth = Object::boolean(*leaf.truth);
      return leaf.isWeak ? truth : Object(toTensor(builder, truth));
    }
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
  if (purpose == Purpose::Graph || node.summary.holdsFunction ||
      (node.recipe && (!isUnaffected || node.summary.leaves.empty())))
    return std::nullopt;
  if (!placeholderValues.contains(&node)) {
    placeholderValues[&node] = placeholderFor(node.summary);
    withPlaceholders.push_back(expr);
  }
  return placeholderValues.at(&node);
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

/// This keeps a stack of its own, since a chain of expressions may be too long for recursion.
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
