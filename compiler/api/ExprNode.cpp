#include "compiler/api/ExprNode.h"

#include "compiler/api/Replay.h"
#include "compiler/builder/Text.h"
#include "compiler/pipeline/Pipeline.h"
#include "dialects/cof/Diagnostics.h"
#include "runtime/PerThread.h"

#include "llvm/ADT/ScopeExit.h"

#include <atomic>

namespace cofactor {

using Kind = Object::Kind;

Sketch Sketch::of(const Builder &builder, const Object &value) {
  const ShapeAnalysis &shapes = builder.shapes();
  Sketch sketch;
  auto visit = [&](auto &self, Object part) -> Object {
    if (part.is(Kind::Function) || part.is(Kind::Module)) {
      sketch.isOpaque = true;
      return Object::none();
    }
    if (part.hasItems())
      for (Object &item : part.editItems())
        item = self(self, item);
    if (!part.isTensor())
      return part;
    Leaf &leaf = sketch.leaves.emplace_back(Leaf{{part.dtype(), {}}, part.isWeak()});
    for (const Size &size : shapes.shapeOf(part.tensor()))
      leaf.type.dims.push_back(shapes.str(size));
    if (isSizeLike(part.tensor()))
      leaf.size = shapes.str(shapes.sizeOf(part.tensor()));
    if (Truth truth = shapes.decide(part.tensor()); truth != Truth::Unknown)
      leaf.truth = truth == Truth::True;
    return {};
  };
  sketch.tree = visit(visit, value);
  return sketch;
}

Object Sketch::rebuilt(llvm::function_ref<Object(const Leaf &)> tensor) const {
  ArrayRef<Leaf> next = leaves;
  auto visit = [&](auto &self, Object part) -> Object {
    if (part.hasItems())
      for (Object &item : part.editItems())
        item = self(self, item);
    return part.isUnset() ? tensor(next.consume_front()) : part;
  };
  return visit(visit, tree);
}

std::string Sketch::structure() const {
  std::string text;
  auto visit = [&](auto &self, const Object &part) -> void {
    if (!part.hasItems()) {
      text += part.isUnset() ? "*" : reprOf(part) + ";";
      return;
    }
    text += fmt::format("{}{}{}(", static_cast<int>(part.kind()), part.keys(), part.text());
    for (const Object &item : part.items())
      self(self, item);
    text += ")";
  };
  visit(visit, tree);
  return text;
}

std::string Sketch::outline() const {
  std::string text = structure();
  for (const Leaf &leaf : leaves)
    text += fmt::format("{} {} {};", nameOf(leaf.type.dtype), leaf.type.dims.size(), leaf.isWeak);
  return text;
}

std::vector<std::string> Sketch::sizes() const {
  std::vector<std::string> all;
  for (const Leaf &leaf : leaves) {
    llvm::append_range(all, leaf.type.dims);
    all.push_back(leaf.truth ? std::to_string(*leaf.truth) : leaf.size);
  }
  return all;
}

namespace {

/// Where this thread runs recipes for their sketches. It keeps the standard library and each Source parsed.
class Sketchpad {
public:
  /// A context never forgets a constant or a type, so a pad is thrown away after a while.
  static std::shared_ptr<Sketchpad> borrow() {
    constexpr int mostUses = 2000;
    auto &pad = perThread<std::shared_ptr<Sketchpad>>();
    if (!pad || ++pad->uses > mostUses)
      pad = std::make_shared<Sketchpad>();
    return pad;
  }

  std::unique_ptr<mlir::MLIRContext> context = makeContext();
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(mlir::UnknownLoc::get(context.get()));
  Modules modules{*module};
  ParsedPrograms programs;

private:
  int uses = 0;
};

} // namespace

Location locationOf(mlir::MLIRContext *context, Place place) {
  return place.file ? sourceLocation(context, place.file, place.line, place.column)
                    : mlir::UnknownLoc::get(context);
}

uint64_t ExprNode::nextSerial() {
  static std::atomic<uint64_t> count;
  return ++count;
}

uint64_t &ExprNode::questions() {
  static thread_local uint64_t count = 0;
  return count;
}

Expr ExprNode::make(std::vector<Expr> operands, Place place, Recipe recipe, bool isReplacement) {
  auto node = std::make_shared<ExprNode>(place);
  node->recipe = std::move(recipe);
  node->operandCount = operands.size();
  node->sources = std::move(operands);

  std::shared_ptr<Sketchpad> pad = Sketchpad::borrow();
  Builder builder(*pad->module, pad->modules);
  builder.beginFunction("", {}, {});
  llvm::scope_exit erase([function = &pad->module->getBody()->back()] { function->erase(); });
  Replay replay(builder, pad->modules, pad->programs,
                isReplacement ? Replay::Purpose::Resketch : Replay::Purpose::Sketch);
  replay.making = node->serial;
  node->sketch = Sketch::of(builder, replay.run(*node));
  llvm::SmallPtrSet<const ExprNode *, 8> operandNodes;
  for (const Expr &operand : node->sources)
    operandNodes.insert(&of(operand));
  for (const Expr &used : replay.standIns())
    if (of(used).serial < node->serial && !operandNodes.contains(&of(used)))
      node->sources.push_back(used);
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

Expr ExprNode::unbound(Sketch sketch, Place place, std::string name) {
  auto node = std::make_shared<ExprNode>(place);
  node->sketch = std::move(sketch);
  node->name = std::move(name);
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

Expr ExprNode::constant(const Object &value) {
  auto node = std::make_shared<ExprNode>(Place(nullptr));
  node->sketch.tree = value;
  node->recipe = [value](Replay &, ArrayRef<Object>) { return value; };
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

/// A long chain of nodes must not be destroyed by recursion.
ExprNode::~ExprNode() {
  static thread_local std::vector<Expr> *doomed = nullptr;
  if (doomed) {
    std::ranges::move(sources, std::back_inserter(*doomed));
    return;
  }
  for (doomed = &sources; !sources.empty();) {
    Expr last = std::move(sources.back());
    sources.pop_back();
  }
  doomed = nullptr;
}

} // namespace cofactor
