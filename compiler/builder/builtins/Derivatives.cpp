// The intrinsics on which the standard library builds the derivative transforms. Those that only steer a
// derivative add nothing to the graph where none is being taken.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Trees.h"
#include "compiler/builder/builtins/Natives.h"
#include "dialects/cof/ops/Regions.h"
#include "dialects/cof/ops/Zeros.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = NativeTable::Args;

bool isDifferentiated(Builder &builder) { return derivativeOrder(builder.raw().getInsertionBlock()) > 0; }

SmallVector<Value> tensorsOf(Builder &builder, const Object &tree) {
  SmallVector<Value> tensors;
  mapLeaves(builder, tree,
            [&](const Object &leaf) { return leaf.isTensor() ? tensors.emplace_back(leaf.tensor()) : leaf; });
  return tensors;
}

/// Replaces the tensors of `tree` by values that it takes from the front of `values`. Weak tensors stay weak.
Object withTensors(Builder &builder, const Object &tree, ValueRange &values) {
  return mapLeaves(builder, tree, [&](const Object &leaf) {
    if (!leaf.isTensor())
      return leaf;
    Object replaced(values.front(), leaf.isWeak());
    values = values.drop_front();
    return replaced;
  });
}

/// `tree` with a weak tensor for each constant.
Object withoutConstants(Builder &builder, const Object &tree) {
  return mapLeaves(builder, tree,
                   [&](const Object &leaf) { return Object(toTensor(builder, leaf), leaf.isWeak()); });
}

/// Fills the body of `op`, whose operands are the tensors in `arguments`, by calling `function` with them.
/// `adapt` turns the result of the function into the tree that the body yields.
Object fillBody(Builder &builder, Operation *op, const Object &function, const Object &arguments,
                llvm::function_ref<Object(const Object &)> adapt) {
  Builder::OpenRegion region(builder, op);
  ValueRange values = region.arguments;
  Object result = adapt(call(builder, function, {withTensors(builder, arguments, values).items()}));
  if (const Object *part = findNonTree(result))
    builder.error("the function gives {}, but can give only numbers, tensors and trees of them",
                  builder.describe(*part));
  builder.yield(tensorsOf(builder, result));
  region.close();
  return result;
}

Object finish(Builder &builder, Operation *op, const Object &result) {
  SmallVector<Value> results = builder.finish(op);
  ValueRange values = results;
  return withTensors(builder, result, values);
}

/// Takes a function that gives `(output, aux)`. Returns those, a token, and the primals as tensors.
Object linearize(Builder &builder, Args a) {
  Object primals = withoutConstants(builder, a[1]);
  Operation *op = builder.beginLinearize(tensorsOf(builder, primals));
  Object result = finish(builder, op, fillBody(builder, op, a[0], primals, [&](const Object &pair) {
                           return Object::tuple(
                               {withoutConstants(builder, pair[0]), pair[1], builder.integer(0, DType::U8)});
                         }));
  result.editItems().push_back(primals);
  return result;
}

/// Makes a `cof.pull_back` or a `cof.push_forward`. It takes the token from linearize(), a tree like the
/// result, and a list of seeds, which are cotangents or tangents. A seed of None means 0.
Object derivative(Builder &builder, Args a, bool reverse) {
  SmallVector<Value> seeds;
  SmallVector<int64_t> positions;
  for (auto [position, seed] : llvm::enumerate(a[2].items())) {
    if (seed.isTensor()) {
      seeds.push_back(seed.tensor());
      positions.push_back(static_cast<int64_t>(position));
    }
  }
  ValueRange results = builder.derivative(reverse, a[0].tensor(), tensorsOf(builder, a[1]), seeds, positions);
  return withTensors(builder, a[1], results);
}

/// Checks that the tangents or cotangents `given` match the tree `like`. For each leaf of `like` it appends
/// the matching seed in that leaf's dtype, or None where the seed is 0.
void matchSeeds(Builder &builder, const Object &like, const Object &given, const std::string &what,
                std::vector<Object> &seeds) {
  auto differ = [&] {
    builder.error("{} is {}, but stands for {}", what, builder.describe(given), builder.describe(like));
  };
  if (given.is(Kind::None) || (like.isNumeric() && !isFloat(like.dtype()))) {
    mapLeaves(builder, like, [&](const Object &) { return seeds.emplace_back(Object::none()); });
  } else if (like.isContainer()) {
    if (!given.isContainer() || like.is(Kind::Dict) != given.is(Kind::Dict) || like.size() != given.size())
      differ();
    for (auto [i, item] : llvm::enumerate(like.items())) {
      const Object *partner = like.is(Kind::Dict) ? given.find(like.keys()[i]) : &given[i];
      if (!partner)
        differ();
      matchSeeds(builder, item, *partner,
                 like.is(Kind::Dict) ? fmt::format("{}[\"{}\"]", what, like.keys()[i])
                                     : fmt::format("{}[{}]", what, i),
                 seeds);
    }
  } else if (like.isNumeric()) {
    if (!given.isNumeric() || given.rank() != like.rank())
      differ();
    for (int64_t axis = 0; axis < like.rank(); ++axis)
      builder.check(binary(builder, "==", sizeOfAxis(builder, given.tensor(), axis),
                           sizeOfAxis(builder, like.tensor(), axis)),
                    {Object::string(what + " is "), given, Object::string(", but stands for "), like});
    seeds.emplace_back(toTensor(builder, given, like.dtype()));
  }
}

/// Whether `value` may depend on an argument of a derivative that is being taken. It errs on the side of
/// true, since the ops around `value` are not complete yet.
bool mayBeDifferentiated(Value value) {
  llvm::SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    Value next = reached[i];
    if (!isFloat(dtypeOf(next)) || derivativeOrder(next.getParentBlock()) == 0)
      continue;
    if (auto argument = llvm::dyn_cast<mlir::BlockArgument>(next)) {
      Operation *owner = argument.getOwner()->getParentOp();
      if (!llvm::isa<cof::CompositeOp, cof::CheckpointOp, cof::MapOp>(owner))
        return true;
      reached.insert(owner->getOperand(argument.getArgNumber()));
      continue;
    }
    Operation *op = next.getDefiningOp();
    if (llvm::isa<cof::PushForwardOp, cof::PullBackOp>(op))
      return true;
    if (auto stop = llvm::dyn_cast<cof::StopGradientOp>(op); stop && !stop.getRefusal())
      continue;
    if (llvm::isa<cof::CompositeOp, cof::CheckpointOp>(op)) {
      reached.insert(yieldsOf(op->getRegion(0))[llvm::cast<mlir::OpResult>(next).getResultNumber()]);
      continue;
    }
    reached.insert_range(op->getOperands());
    reached.insert_range(cof::capturesOf(op->getRegions()));
  }
  return false;
}

/// Closure conversion. The result is `closed(inputs, replacements, is_repeat)`, which is `function(*inputs)`
/// with the tensors `replacements` in the place of `captured`. A repeat drops the function's prints, which
/// must run only once. A call must be the first thing in its region.
///
/// It edits the ops that the function makes, since the variables of a host's function are out of reach.
Object closureConverted(const Object &function, ArrayRef<Value> captured) {
  auto body = [](Builder &builder, Args captures, Arguments arguments) {
    Args a = arguments.positional;
    Object result = call(builder, captures[0], {a[0].items()});
    mlir::IRMapping replaced;
    replaced.map(tensorsOf(builder, captures[1]), tensorsOf(builder, a[1]));
    builder.raw().getInsertionBlock()->walk([&](Operation *op) {
      if (llvm::isa<cof::PrintOp>(op) && a[2].integer() != 0)
        return op->erase();
      for (mlir::OpOperand &operand : op->getOpOperands())
        operand.set(replaced.lookupOrDefault(operand.get()));
    });
    return mapLeaves(builder, result, [&](const Object &leaf) {
      return leaf.isTensor() ? Object(replaced.lookupOrDefault(leaf.tensor()), leaf.isWeak()) : leaf;
    });
  };
  return makeFunction("closed", {function, Object::tuple({captured.begin(), captured.end()})}, body);
}

/// `f(*inputs)` with the derivative `rule`. If `f` captures differentiated values, the result is instead that
/// of `on_captures(closed, captured)`, where `closed` comes from closureConverted().
Object custom(Builder &builder, Args a) {
  auto isVariable = [](Value value) { return isFloat(dtypeOf(value)); };
  if (!isDifferentiated(builder) || llvm::none_of(tensorsOf(builder, a[2]), isVariable))
    return call(builder, a[0], {a[2].items()});
  bool reverse = a[3].integer() != 0;
  const Object &inputs = a[2];
  Operation *op = builder.beginCustom(tensorsOf(builder, inputs), reverse);
  Object output = fillBody(builder, op, a[0], inputs,
                           [&](const Object &result) { return withoutConstants(builder, result); });
  if (!a[4].isAbsent()) {
    SmallVector<Value> captured = cof::capturesOf(op->getRegion(0));
    llvm::erase_if(captured, [](Value value) { return !mayBeDifferentiated(value); });
    if (!captured.empty()) {
      builder.abandon(op);
      return call(builder, a[4],
                  {{closureConverted(a[0], captured), Object::tuple({captured.begin(), captured.end()})}});
    }
  }

  Builder::OpenRegion region(builder, op, 1);
  ValueRange values = region.arguments;
  Object ownInputs = withTensors(builder, inputs, values), ownOutput = withTensors(builder, output, values);
  Object seeds = withTensors(
      builder,
      reverse ? output
              : mapLeaves(builder, inputs,
                          [](const Object &leaf) { return leaf.isTensor() ? leaf : Object::real(0); }),
      values);
  Object given = call(builder, a[1], {{ownInputs, ownOutput, seeds}});
  if (reverse && inputs.size() == 1 && !inputs[0].isSequence() && !given.isSequence())
    given = Object::tuple({given});
  const Object &targets = reverse ? ownInputs : ownOutput;
  std::vector<Object> terms;
  matchSeeds(builder, targets, given, reverse ? "the rule's cotangents" : "the rule's tangent", terms);
  SmallVector<Value> yields;
  ArrayRef<Object> next = terms;
  mapLeaves(builder, targets, [&](const Object &leaf) {
    const Object &term = next.consume_front();
    if (leaf.isTensor())
      yields.push_back(
          term.isTensor() ? term.tensor()
                          : builder.broadcast(builder.integer(0, leaf.dtype()), builder.dims(leaf.tensor())));
    return leaf;
  });
  builder.yield(yields);
  region.close();
  return finish(builder, op, output);
}

Object checkpoint(Builder &builder, Args a) {
  if (!isDifferentiated(builder))
    return call(builder, a[0], {a[1].items()});
  Operation *op = builder.beginCheckpoint(tensorsOf(builder, a[1]));
  return finish(builder, op, fillBody(builder, op, a[0], a[1], [](const Object &result) { return result; }));
}

Object stopGradient(Builder &builder, Args a) {
  return mapLeaves(builder, a[0], [&](const Object &leaf) {
    if (!leaf.isTensor() || !isFloat(leaf.dtype()) || !isDifferentiated(builder))
      return leaf;
    return Object(builder.stopGradient(leaf.tensor(), a[1].isAbsent() ? "" : a[1].text()), leaf.isWeak());
  });
}

Object withDerivative(Builder &builder, Args a) {
  if (!a[0].isTensor() || !isDifferentiated(builder))
    return a[0];
  Value model = toTensor(builder, call(builder, a[1], {}), a[0].dtype());
  return Object(builder.withDerivative(a[0].tensor(), model), a[0].isWeak());
}

/// A transformed function, which `blockwise` batches as it would the original.
struct Wrapper : Callable {
  Wrapper(Object outer, Object inner) : outer(std::move(outer)), inner(std::move(inner)) {}

  StringRef name() const override { return outer.callable().name(); }
  Object call(Builder &builder, Arguments arguments) override {
    return outer.callable().call(builder, std::move(arguments));
  }
  Object coreRanks(Builder &builder, size_t position, StringRef keyword) override {
    return inner.is(Kind::Function) ? inner.callable().coreRanks(builder, position, keyword) : Object::none();
  }
  void rewriteCaptures(TensorRewriter &rewriter) override {
    rewriter.rewrite(outer);
    rewriter.rewrite(inner);
  }

  Object outer, inner;
};

} // namespace

void defineDerivatives(NativeTable &table) {
  table.define("_linearize", "f, primals", linearize);
  table.define("_pull_back", "token, primals, seeds",
               [](Builder &b, Args a) { return derivative(b, a, true); });
  table.define("_push_forward", "token, output, seeds",
               [](Builder &b, Args a) { return derivative(b, a, false); });
  table.define("_seeds", "like, given, what", [](Builder &b, Args a) {
    std::vector<Object> seeds;
    matchSeeds(b, a[0], a[1], a[2].text(), seeds);
    return Object::list(std::move(seeds));
  });
  table.define("_custom", "f, rule, inputs, reverse, on_captures?", custom);
  table.define("_checkpoint", "f, inputs", checkpoint);
  table.define("_stop_gradient", "tree, refusal?", stopGradient);
  table.define("_with_derivative", "value, model", withDerivative);
  table.define("_derivative_order", "", [](Builder &b, Args) {
    return Object::integer(derivativeOrder(b.raw().getInsertionBlock()));
  });
  table.define("_scale_past_overflow", "tangent, slope", [](Builder &b, Args a) {
    using Rules = cof::ZeroRules;
    Object product = elementwise(b, "scale", a);
    if (auto op = product.isTensor() ? product.tensor().getDefiningOp<cof::ScaleOp>() : nullptr)
      Rules{{Rules::Signed | Rules::Beats, 0}, true}.setOn(op);
    return product;
  });
  table.define("_with_square", "root, square", [](Builder &b, Args a) {
    return isDifferentiated(b) ? Object(b.withSquare(toTensor(b, a[0]), toTensor(b, a[1]))) : a[0];
  });
  table.define("_wrapping", "outer, inner", [](Builder &b, Args a) {
    if (!a[1].is(Kind::Function) && !a[1].is(Kind::DType))
      b.error("this takes a function, but got {}", b.describe(a[1]));
    return Object::function(std::make_shared<Wrapper>(a[0], a[1]));
  });
  table.define("_flat", "tree", [](Builder &b, Args a) {
    std::vector<Object> leaves;
    mapLeaves(b, a[0], [&](const Object &leaf) { return leaves.emplace_back(leaf); });
    return Object::list(std::move(leaves));
  });
  // The items may be trees themselves.
  table.define("_unflat", "tree, items", [](Builder &b, Args a) {
    ArrayRef<Object> items = a[1].items();
    return mapLeaves(b, a[0], [&](const Object &) { return items.consume_front(); });
  });
}

} // namespace cofactor
