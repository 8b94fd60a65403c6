#include "compiler/builder/ControlFlow.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/JoinedIntegers.h"
#include "compiler/builder/Trees.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

namespace cofactor {
namespace {

using Kind = Object::Kind;

Object zipOutcomes(Builder &builder, Outcome outcome, const Object &a, const Object &b, PairVisitor visit) {
  if (outcome == Outcome::Tree)
    return zipTrees(builder, a, b, "", visit);
  Object result = a;
  for (auto [i, item] : llvm::enumerate(result.editItems()))
    item = zipTrees(builder, a[i], b[i], a.keys()[i], visit);
  return result;
}

/// Whether `from` can be used as a value of dtype `to`: it has that dtype, or is weak and converts without
/// loss.
bool adapts(const Object &from, DType to) {
  if (!from.isWeak())
    return from.dtype() == to;
  return kindOf(from.dtype()) <= kindOf(to) ||
         (from.isConstant() && isInteger(to) && std::isfinite(from.real()) &&
          from.real() == std::trunc(from.real()));
}

/// Turns the leaves of what a region gives into tensors, and appends them. Its metadata must outlive the
/// region.
Object yieldable(Builder &builder, const Object &tree, SmallVector<Value> &values) {
  if (const Object *part = findNonTree(tree))
    builder.error("the function gives {}, which cannot be stacked", builder.describe(*part));
  return mapLeaves(builder, tree,
                   [&](const Object &leaf) { return values.emplace_back(toTensor(builder, leaf)); });
}

Object withLeaves(Builder &builder, const Object &tree, ArrayRef<Value> values) {
  return mapLeaves(builder, tree, [&](const Object &) { return values.consume_front(); });
}

/// One leaf of a loop's variables.
struct Carried {
  Object start;
  NumberType type;
  std::string name;
  /// Whether the loop also carries its weak flag (see JoinedIntegers.h). The flags follow all the leaves.
  bool hasWeakFlag = false;
};

/// Checks the body's next value for a carried leaf, and promotes the leaf's type if it must. Returns whether
/// it did.
bool widen(Builder &builder, Carried &carried, const Object &next) {
  if (carried.start.rank() != next.rank())
    builder.error(
        "`{}` is {} before the loop and {} after its body, but a loop keeps the shape of what it carries; "
        "start with that shape, as in `zeros(n)`",
        carried.name, builder.describe(carried.start), builder.describe(next));
  NumberType type = carried.type;
  if (carried.start.isWeak())
    type = type.weak && !next.isWeak() && adapts(carried.start, next.dtype())
               ? NumberType::of(next)
               : promote(type, NumberType::of(next));
  else if (!adapts(next, type.dtype))
    builder.error(
        "`{}` is {} before the loop and {} after its body, but a loop keeps the dtype of what it carries; "
        "convert one of them with `astype`",
        carried.name, builder.describe(carried.start), builder.describe(next));
  return std::exchange(carried.type, type) != type;
}

[[noreturn]] void refuseNewStructure(Builder &builder, const Object &before, const Object &after,
                                     StringRef path) {
  builder.error(
      "`{}` is {} before the loop and {} after its body, but a run-time loop can change only numbers and "
      "tensors; {}",
      path, builder.describe(before), builder.describe(after),
      before.is(Kind::List) && after.is(Kind::List)
          ? "collect values with `scan`, write them into a tensor, or loop over `unroll(...)`"
          : "give it a start value of the same structure, or loop over `unroll(...)`");
}

bool isOnSizes(const ShapeAnalysis &shapes, Value flag) {
  std::optional<Condition> condition = shapes.conditionOf(flag);
  auto isData = [&](SymbolId id) { return shapes.symbol(id).kind == ShapeAnalysis::Symbol::Kind::Data; };
  return condition && !condition->anySymbol(isData);
}

/// Recursion under a condition on unknown sizes seldom ends, and each level makes the sizes harder to reason
/// about, so it is stopped long before the limit on nested calls.
void refuseRecursionOnSizes(Builder &builder, cof::CompositeOp call) {
  constexpr int deepest = 12;
  int depth = 0;
  bool isUnderSizes = false;
  for (Operation *op = call->getParentOp(); op; op = op->getParentOp()) {
    if (auto branch = llvm::dyn_cast<cof::IfOp>(op))
      isUnderSizes |= isOnSizes(builder.shapes(), branch.getCondition());
    else if (auto outer = llvm::dyn_cast<cof::CompositeOp>(op); outer && outer.getName() == call.getName())
      depth += std::exchange(isUnderSizes, false);
  }
  if (depth > deepest)
    builder.error(
        "`{}` calls itself under a condition on sizes that are known only at run time, but recursion must "
        "end at compile time; write a loop, or declare the sizes as numbers",
        call.getName());
}

} // namespace

Object composite(Builder &builder, StringRef name, bool isBuiltin, llvm::MutableArrayRef<Object> arguments,
                 llvm::function_ref<Object()> body) {
  SmallVector<Value> inputs;
  for (const Object &argument : arguments)
    mapLeaves(builder, argument, [&](const Object &leaf) {
      return leaf.isTensor() ? inputs.emplace_back(leaf.tensor()) : leaf;
    });
  Operation *op = builder.beginComposite(name, isBuiltin, inputs);
  if (!isBuiltin)
    refuseRecursionOnSizes(builder, llvm::cast<cof::CompositeOp>(op));
  Builder::OpenRegion region(builder, op);
  size_t next = 0;
  for (Object &argument : arguments)
    argument = mapLeaves(builder, argument, [&](const Object &leaf) {
      return leaf.isTensor() ? Object(region.arguments[next++], leaf.isWeak()).withWeakFlag(leaf.weakFlag())
                             : leaf;
    });
  Object result = body();

  Block &block = op->getRegion(0).front();
  llvm::SetVector<Value> made;
  auto collect = [&](Value value) {
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(value))
      return argument.getOwner() == &block ? inputs[argument.getArgNumber()] : value;
    if (value.getParentBlock() == &block)
      made.insert(value);
    return value;
  };
  TensorRewriter(collect).rewrite(result);
  if (block.empty()) {
    region.close();
    builder.abandon(op);
    return result;
  }
  builder.yield(made.getArrayRef());
  region.close();
  mlir::IRMapping outside;
  outside.map(made, builder.finish(op));
  auto leave = [&](Value value) { return outside.lookupOrDefault(value); };
  TensorRewriter(leave).rewrite(result);
  return result;
}

Object branch(Builder &builder, const Object &condition, Outcome outcome, llvm::function_ref<Object()> onTrue,
              llvm::function_ref<Object()> onFalse) {
  if (std::optional<bool> known = knownTruth(builder, condition))
    return *known ? onTrue() : onFalse();
  Location place = builder.currentPlace();
  Operation *op = builder.beginIf(condition.tensor());
  Object sides[2];
  // Only one side runs, so each may read an iterator.
  llvm::DenseSet<uint64_t> readOnOtherSide = builder.iterators.read;
  for (unsigned side : {0, 1}) {
    Builder::OpenRegion region(builder, op, side);
    std::swap(builder.iterators.read, readOnOtherSide);
    sides[side] = side == 0 ? onTrue() : onFalse();
    region.close();
    builder.moveTo(place);
  }
  builder.iterators.read.insert_range(readOnOtherSide);

  std::vector<std::string> names;
  SmallVector<std::array<Object, 2>> pairs;
  auto differs = [](const Object &a, const Object &b) {
    return a.isNumeric() && b.isNumeric() && !a.isIdentical(b);
  };
  auto hasWeakFlag = [](const Object &a, const Object &b) {
    return needsWeakFlag(a, commonType({a, b})) || needsWeakFlag(b, commonType({a, b}));
  };
  zipOutcomes(
      builder, outcome, sides[0], sides[1], [&](const Object &a, const Object &b, const std::string &path) {
        bool agree = a.isUnset() || b.isUnset() || isSameMetadata(a, b);
        if (differs(a, b)) {
          DType dtype = commonType({a, b}).dtype;
          agree = a.rank() == b.rank() && adapts(a, dtype) && adapts(b, dtype);
          pairs.push_back({a, b});
          names.push_back(outcome == Outcome::Variables ? path : "");
        }
        if (!agree)
          builder.error(
              "{} is {} on one side of this run-time condition and {} on the other, but both sides must give "
              "the same tree, dtypes and shapes{}",
              outcome == Outcome::Variables ? fmt::format("`{}`", path) : "the result" + path,
              builder.describe(a), builder.describe(b),
              a.is(Kind::List) && b.is(Kind::List)
                  ? "; a list cannot grow at run time, so use a mask or `scan`"
                  : "");
        return a;
      });
  for (unsigned side : {0, 1}) {
    Builder::OpenRegion region(builder, op, side);
    auto yielded = llvm::map_to_vector(
        pairs, [&](auto &pair) { return toTensor(builder, pair[side], commonType(pair).dtype); });
    for (auto &pair : pairs)
      if (hasWeakFlag(pair[0], pair[1]))
        yielded.push_back(weakFlagOf(builder, pair[side]));
    builder.yield(yielded);
    region.close();
  }
  SmallVector<Value> results = builder.finish(op, names);

  size_t next = 0, nextFlag = pairs.size();
  return zipOutcomes(
      builder, outcome, sides[0], sides[1], [&](const Object &a, const Object &b, const std::string &) {
        if (a.isUnset() != b.isUnset())
          return Object::unset(
              "is set on only one side of a run-time condition; give it a start value before that");
        if (!differs(a, b))
          return a;
        return Object(results[next++], a.isWeak() && b.isWeak())
            .withWeakFlag(hasWeakFlag(a, b) ? results[nextFlag++] : nullptr);
      });
}

LoopStep loop(Builder &builder, const LoopBounds &bounds, const Object &variables,
              llvm::function_ref<LoopStep(const Object &, const Object &)> body) {
  Location place = builder.currentPlace();
  std::vector<Carried> carried;
  zipOutcomes(builder, Outcome::Variables, variables, variables,
              [&](const Object &leaf, const Object &, const std::string &path) {
                if (leaf.isNumeric())
                  carried.push_back({leaf, NumberType::of(leaf), path});
                return leaf;
              });
  auto variablesFrom = [&](ValueRange values) {
    size_t next = 0, nextFlag = carried.size();
    return mapLeaves(builder, variables, [&](const Object &) {
      size_t i = next++;
      return Object(values[i], carried[i].type.weak)
          .withWeakFlag(carried[i].hasWeakFlag ? values[nextFlag++] : nullptr);
    });
  };
  llvm::SaveAndRestore repeats(builder.iterators.firstInLoop, builder.iterators.count);
  Value count = bounds.count.isUnset() ? nullptr : toSize(builder, bounds.count);
  Value condition = bounds.condition.isUnset() ? nullptr : toTensor(builder, bounds.condition);

  // The body is built again whenever the type of a weak variable was promoted. That ends, since types only
  // widen.
  while (true) {
    auto starts = llvm::map_to_vector(
        carried, [&](const Carried &c) { return toTensor(builder, c.start, c.type.dtype); });
    for (const Carried &leaf : carried)
      if (leaf.hasWeakFlag)
        starts.push_back(weakFlagOf(builder, leaf.start));
    Operation *op = builder.beginLoop(count, condition, starts, bounds.isScan);
    Builder::OpenRegion region(builder, op);
    LoopStep step = body(Object(region.arguments[0], true), variablesFrom(region.arguments.drop_front()));
    builder.moveTo(place);

    std::vector<Object> nexts;
    bool widened = false;
    zipOutcomes(builder, Outcome::Variables, variables, step.variables,
                [&](const Object &a, const Object &b, const std::string &path) {
                  if (a.isNumeric() && b.isNumeric()) {
                    Carried &leaf = carried[nexts.size()];
                    widened |= widen(builder, leaf, b);
                    if (needsWeakFlag(a, leaf.type) || needsWeakFlag(b, leaf.type))
                      widened |= !std::exchange(leaf.hasWeakFlag, true);
                    nexts.push_back(b);
                  } else if (!isSameMetadata(a, b)) {
                    refuseNewStructure(builder, a, b, path);
                  }
                  return a;
                });
    if (widened) {
      region.close();
      builder.abandon(op);
      continue;
    }

    SmallVector<Value> yielded;
    if (condition)
      yielded.push_back(toTensor(builder, step.condition));
    std::vector<std::string> names;
    for (auto [leaf, next] : llvm::zip_equal(carried, nexts)) {
      yielded.push_back(toTensor(builder, next, leaf.type.dtype));
      names.push_back(leaf.name);
    }
    for (auto [leaf, next] : llvm::zip_equal(carried, nexts))
      if (leaf.hasWeakFlag)
        yielded.push_back(weakFlagOf(builder, next));
    Object output = yieldable(builder, step.output, yielded);
    builder.yield(yielded);
    region.close();
    SmallVector<Value> results = builder.finish(op, names);
    return {
        variablesFrom(results), {}, withLeaves(builder, output, ArrayRef(results).drop_front(starts.size()))};
  }
}

Object mapOverBatch(Builder &builder, const Object &inputs, ArrayRef<int64_t> batchRanks, bool exact,
                    llvm::function_ref<Object(const Object &)> body) {
  SmallVector<Value> operands, yielded;
  SmallVector<int64_t> ranks;
  mapLeaves(builder, inputs, [&](const Object &leaf) {
    int64_t rank = batchRanks.consume_front();
    if (leaf.isTensor()) {
      operands.push_back(leaf.tensor());
      ranks.push_back(rank);
    }
    return leaf;
  });
  Operation *op = builder.beginMap(operands, ranks, exact);
  Builder::OpenRegion region(builder, op);
  size_t next = 0;
  Object elements = mapLeaves(builder, inputs, [&](const Object &leaf) {
    return leaf.isTensor() ? Object(region.arguments[next++], leaf.isWeak()) : leaf;
  });
  Object result = yieldable(builder, body(elements), yielded);
  builder.yield(yielded);
  region.close();
  return withLeaves(builder, result, builder.finish(op));
}

} // namespace cofactor
