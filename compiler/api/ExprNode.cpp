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

Summary Summary::of(const Builder &builder, const Object &value) {
  const ShapeAnalysis &shapes = builder.shapes();
  Summary summary;
  auto visit = [&](auto &self, Object part) -> Object {
    if (part.is(Kind::Function) || part.is(Kind::Module)) {
      summary.holdsFunction = true;
      return Object::none();
    }
    if (part.hasItems())
      for (Object &item : part.editItems())
        item = self(self, item);
    if (!part.isTensor())
      return part;
    Leaf &leaf = summary.leaves.emplace_back(Leaf{{part.dtype(), {}}, part.isWeak()});
    for (const Size &size : shapes.shapeOf(part.tensor()))
      leaf.type.dims.push_back(shapes.str(size));
    if (isSizeLike(part.tensor()))
      leaf.size = shapes.str(shapes.sizeOf(part.tensor()));
    if (Truth truth = shapes.decide(part.tensor()); truth != Truth::Unknown)
      leaf.truth = truth == Truth::True;
    return {};
  };
  summary.tree = visit(visit, value);
  return summary;
}

Object Summary::rebuilt(llvm::function_ref<Object(const Leaf &)> tensor) const {
  ArrayRef<Leaf> next = leaves;
  auto visit = [&](auto &self, Object part) -> Object {
    if (part.hasItems())
      for (Object &item : part.editItems())
        item = self(self, item);
    return part.isUnset() ? tensor(next.consume_front()) : part;
  };
  return visit(visit, tree);
}

std::vector<Summary> Summary::items() const {
  std::vector<Summary> all;
  ArrayRef<Leaf> next = leaves;
  auto takeLeaves = [&](auto &self, const Object &part) -> void {
    if (part.isUnset())
      all.back().leaves.push_back(next.consume_front());
    else if (part.hasItems())
      for (const Object &item : part.items())
        self(self, item);
  };
  for (const Object &item : tree.items()) {
    all.push_back({item, {}});
    takeLeaves(takeLeaves, item);
  }
  return all;
}

std::string Summary::structure() const {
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

std::string Summary::outline() const {
  std::string text = structure();
  for (const Leaf &leaf : leaves)
    text += fmt::format("{} {} {};", nameOf(leaf.type.dtype), leaf.type.dims.size(), leaf.isWeak);
  return text;
}

std::vector<std::string> Summary::sizes() const {
  std::vector<std::string> all;
  for (const Leaf &leaf : leaves) {
    llvm::append_range(all, leaf.type.dims);
    all.push_back(leaf.truth ? std::to_string(*leaf.truth) : leaf.size);
  }
  return all;
}

namespace {

/// The module in which this thread runs recipes to infer their types. It keeps the standard library and each
/// Source parsed.
class ScratchModule {
public:
  /// An MLIR context never frees a constant or a type, so the module is replaced after a number of uses.
  static std::shared_ptr<ScratchModule> borrow() {
    constexpr int mostUses = 2000;
    auto &scratch = perThread<std::shared_ptr<ScratchModule>>();
    if (!scratch || ++scratch->uses > mostUses)
      scratch = std::make_shared<ScratchModule>();
    return scratch;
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

uint64_t &ExprNode::inspectionCount() {
  static thread_local uint64_t count = 0;
  return count;
}

Expr ExprNode::make(std::vector<Expr> operands, Place place, Recipe recipe, bool isReplacement) {
  auto node = std::make_shared<ExprNode>(place);
  node->recipe = std::move(recipe);
  node->operandCount = operands.size();
  node->sources = std::move(operands);

  std::shared_ptr<ScratchModule> scratch = ScratchModule::borrow();
  Builder builder(*scratch->module, scratch->modules);
  builder.beginFunction("", {}, {});
  llvm::scope_exit erase([function = &scratch->module->getBody()->back()] { function->erase(); });
  Replay replay(builder, scratch->modules, scratch->programs,
                isReplacement ? Replay::Purpose::Reinference : Replay::Purpose::Inference);
  replay.making = node->serial;
  node->summary = Summary::of(builder, replay.run(*node));
  llvm::SmallPtrSet<const ExprNode *, 8> operandNodes;
  for (const Expr &operand : node->sources)
    operandNodes.insert(&of(operand));
  for (const Expr &used : replay.placeholders())
    if (of(used).serial < node->serial && !operandNodes.contains(&of(used)))
      node->sources.push_back(used);
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

Expr ExprNode::withSummary(const Expr &operand, Summary summary, Recipe recipe) {
  auto node = std::make_shared<ExprNode>(Place(nullptr));
  node->recipe = std::move(recipe);
  node->sources = {operand};
  node->operandCount = 1;
  node->summary = std::move(summary);
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

Expr ExprNode::unbound(Summary summary, Place place, std::string name) {
  auto node = std::make_shared<ExprNode>(place);
  node->summary = std::move(summary);
  node->name = std::move(name);
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

Expr ExprNode::constant(const Object &value) {
  auto node = std::make_shared<ExprNode>(Place(nullptr));
  node->summary.tree = value;
  node->recipe = [value](Replay &, ArrayRef<Object>) { return value; };
  return Expr(std::shared_ptr<const ExprNode>(std::move(node)));
}

/// Releases the operands in a loop, since recursion would overflow the stack on a long chain of nodes.
ExprNode::~ExprNode() {
  static thread_local std::vector<Expr> *toRelease = nullptr;
  if (toRelease) {
    std::ranges::move(sources, std::back_inserter(*toRelease));
    return;
  }
  for (toRelease = &sources; !sources.empty();) {
    Expr last = std::move(sources.back());
    sources.pop_back();
  }
  toRelease = nullptr;
}

} // namespace cofactor
