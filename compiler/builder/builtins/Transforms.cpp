// `vmap` and `scan`, as in JAX.
#include "compiler/builder/ControlFlow.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Trees.h"
#include "compiler/builder/builtins/Natives.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = NativeTable::Args;

void requireFunction(Builder &builder, const Object &f) {
  if (!f.is(Kind::Function) && !f.is(Kind::DType))
    builder.error("the first argument must be a function, but is {}", builder.describe(f));
}

Object callVmap(Builder &builder, Args captures, Arguments arguments) {
  Builder::Call frame(builder, "vmap", true);
  const Object &function = captures[0], &inAxes = captures[1], &outAxes = captures[2],
               &axisSize = captures[3];
  SmallVector<int64_t> batchRanks;
  auto batchFirst = [&](const Object &leaf, const Object &axis) -> Object {
    batchRanks.push_back(!axis.is(Kind::None));
    if (axis.is(Kind::None))
      return leaf;
    if (leaf.rank() == 0)
      builder.error("cannot map over {}, which has no axes; give it `None` in `in_axes`",
                    builder.describe(leaf));
    return moveAxis(builder, leaf.tensor(), toAxis(builder, axis, leaf.rank()), 0);
  };
  // Keyword arguments are mapped over their first axis, and an explicit size acts as one more argument.
  std::vector<Object> others;
  others.reserve(arguments.keywords.size() + 1);
  for (auto &[keyword, argument] : arguments.keywords)
    others.push_back(argument);
  if (!axisSize.isAbsent())
    others.emplace_back(builder.iota(toSize(builder, axisSize)));
  Object inputs = Object::tuple(
      {mapWithPrefix(builder, Object::tuple(arguments.positional), inAxes, "`in_axes`", batchFirst),
       mapWithPrefix(builder, Object::tuple(others), Object::integer(0), "", batchFirst)});
  if (!llvm::is_contained(batchRanks, 1))
    builder.error("no argument is mapped; give one an axis in `in_axes`, or give `axis_size`");

  // A result without a batch axis must be computed outside the map, so it bypasses the map.
  SmallVector<Object> unbatched;
  Object results = mapOverBatch(builder, inputs, batchRanks, true, [&](const Object &elements) {
    SmallVector<Object> outer;
    mapLeaves(builder, inputs, [&](const Object &leaf) { return outer.emplace_back(leaf); });
    size_t next = 0;
    Object arranged = mapLeaves(builder, elements, [&](const Object &element) {
      size_t i = next++;
      return batchRanks[i] ? element : outer[i];
    });
    arguments.positional = arranged[0].items();
    for (auto [keyword, element] : llvm::zip_first(arguments.keywords, arranged[1].items()))
      keyword.second = element;
    return mapWithPrefix(builder, call(builder, function, std::move(arguments)), outAxes, "`out_axes`",
                         [&](const Object &leaf, const Object &axis) {
                           if (!axis.is(Kind::None))
                             return leaf;
                           if (leaf.isTensor() && builder.isLocal(leaf.tensor()))
                             builder.error(
                                 "a result with `None` in `out_axes` must be computed outside the function");
                           return unbatched.emplace_back(leaf);
                         });
  });
  size_t next = 0;
  return mapWithPrefix(
      builder, results, outAxes, "`out_axes`", [&](const Object &leaf, const Object &axis) -> Object {
        return axis.is(Kind::None) ? unbatched[next++]
                                   : moveAxis(builder, leaf.tensor(), 0, toAxis(builder, axis, leaf.rank()));
      });
}

Object vmap(Builder &builder, Args a) {
  requireFunction(builder, a[0]);
  auto orFirst = [](const Object &axes) { return axes.isUnset() ? Object::integer(0) : axes; };
  return makeFunction("vmap", {a[0], orFirst(a[1]), orFirst(a[2]), a[3]}, callVmap);
}

Object scan(Builder &builder, Args a) {
  const Object &function = a[0], &xs = a[2].isUnset() ? Object::none() : a[2];
  requireFunction(builder, function);
  bool reverse = !a[4].isUnset() && toFlag(builder, a[4], "`reverse`");
  Object count = a[3].isAbsent() ? Object() : Object(toSize(builder, a[3], "`length`"), true);
  if (!count.isUnset())
    builder.check(binary(builder, ">=", count, Object::integer(0)),
                  {Object::string("`length` cannot be negative, but is "), count});
  Object inputs = xs.is(Kind::Range) ? toNumeric(builder, xs) : xs;
  mapLeaves(builder, inputs, [&](const Object &leaf) {
    if (leaf.rank() == 0)
      builder.error("each leaf of `xs` needs an axis to run along, but one is {}; `array(...)` makes a "
                    "tensor of a list",
                    builder.describe(leaf));
    Object length = lengthOf(builder, leaf);
    if (count.isUnset())
      count = length;
    else
      builder.check(binary(builder, "==", count, length), {Object::string("the numbers of steps differ: "),
                                                           count, Object::string(" and "), length});
    return leaf;
  });
  if (count.isUnset())
    builder.error("`scan` needs a tensor in `xs`, or a `length`");

  Object variables = Object::dict();
  variables.set("carry", a[1]);
  Object last = reverse ? binary(builder, "-", count, Object::integer(1)) : Object();
  LoopStep result = loop(builder, {count, {}, true}, variables, [&](const Object &iteration, Object state) {
    Object position = reverse ? binary(builder, "-", last, iteration) : iteration;
    Object x =
        mapLeaves(builder, inputs, [&](const Object &leaf) { return itemAt(builder, leaf, position); });
    Object pair = call(builder, function, {{state[0], x}});
    if (!pair.isSequence() || pair.size() != 2)
      builder.error("the function must return the pair `(carry, y)`, but returns {}", builder.describe(pair));
    state.set("carry", pair[0]);
    return LoopStep{state, {}, pair[1]};
  });
  if (reverse)
    result.output = mapLeaves(builder, result.output, [&](const Object &y) {
      return builder.callBuiltin("flip", {y, Object::integer(0)});
    });
  return Object::tuple({result.variables[0], result.output});
}

} // namespace

void defineTransforms(NativeTable &table) {
  table.define("vmap", "fun, in_axes?, out_axes?, axis_size?", vmap);
  // `unroll` is accepted and ignored, since in JAX it only affects speed.
  table.define("scan", "f, init, xs?, length?, reverse?, unroll?", scan);
}

} // namespace cofactor
