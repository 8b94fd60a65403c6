// The builtins that leave the generated code: for a library routine, and for a function of the host.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Trees.h"
#include "compiler/builder/builtins/Natives.h"
#include "runtime/routines/Routine.h"

namespace cofactor {
namespace {

using Args = NativeTable::Args;

/// Takes the name of a record in Routines.def, its operands and its flags. Several results make a tuple.
Object routine(Builder &builder, Args a) {
  std::optional<Routine> found = routineNamed(a[0].text());
  if (!found || !recordOf(*found).hasGenericOp())
    builder.error("no record in Routines.def has the name `{}` and says GENERIC_OP", a[0].text());
  auto operands = llvm::map_to_vector(a[1].items(), [](const Object &x) { return x.tensor(); });
  auto flags = llvm::map_to_vector(a[2].items(),
                                   [&](const Object &flag) { return toInteger(builder, flag, "a flag"); });
  std::vector<Object> results;
  for (Value result : builder.routine(*found, operands, flags))
    results.emplace_back(result);
  return results.size() == 1 ? results.front() : Object::tuple(std::move(results));
}

SmallVector<Value> leavesOf(Builder &builder, const Object &tree, StringRef what) {
  if (const Object *part = findNonTree(tree))
    builder.error("{} must be numbers, tensors or trees of them, but hold {}", what, builder.describe(*part));
  SmallVector<Value> leaves;
  mapLeaves(builder, tree, [&](const Object &leaf) { return leaves.emplace_back(toTensor(builder, leaf)); });
  return leaves;
}

/// A dtype stands for a scalar.
Object withScalarsForDTypes(Builder &builder, Object tree) {
  if (tree.is(Object::Kind::DType))
    return builder.integer(0, tree.dtype());
  Builder::Nesting nesting(builder);
  if (tree.isContainer())
    for (Object &item : tree.editItems())
      item = withScalarsForDTypes(builder, item);
  return tree;
}

Object callback(Builder &builder, Args a) {
  const std::string &name = toString(builder, a[0], "the name of the host's function");
  if (name.empty() || StringRef(name).contains('\0'))
    builder.error("the name of the host's function must not be empty or hold a NUL");
  Object like = withScalarsForDTypes(builder, a[1]);
  SmallVector<Value> models = leavesOf(builder, like, "the result types");
  if (models.empty())
    builder.error(
        "a callback is called only for its results, but the result types hold no tensor and no dtype");
  ValueRange results = builder.callback(name, leavesOf(builder, a[2], "the arguments"), models);
  size_t next = 0;
  return mapLeaves(builder, like, [&](const Object &) { return Object(results[next++]); });
}

} // namespace

void defineCalls(NativeTable &table) {
  table.define("_routine", "name, operands, *flags", routine);
  table.define("callback", "name, result_types, *args", callback);
}

} // namespace cofactor
