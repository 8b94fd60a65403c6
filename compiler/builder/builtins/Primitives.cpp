// The builtins that are one op each, and the intrinsics on which the standard library builds the others.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Elementwise.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/builtins/Natives.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = NativeTable::Args;

/// The axes that `axes` names, in its order. None names them all.
SmallVector<int64_t> toAxes(Builder &builder, const Object &axes, int64_t rank) {
  if (axes.is(Kind::None))
    return llvm::to_vector(llvm::seq(rank));
  SmallVector<int64_t> result;
  for (const Object &item :
       axes.isSequence() || axes.is(Kind::Range) ? unrolledItems(builder, axes) : std::vector{axes}) {
    int64_t axis = toAxis(builder, item, rank);
    if (llvm::is_contained(result, axis))
      builder.error("axis {} is given twice", axis);
    result.push_back(axis);
  }
  return result;
}

SmallVector<int64_t> sortedAxes(Builder &builder, const Object &axes, int64_t rank) {
  SmallVector<int64_t> result = toAxes(builder, axes, rank);
  llvm::sort(result);
  return result;
}

cof::Combiner toCombiner(const Object &name) { return *cof::symbolizeCombiner(name.text()); }

void defineElementwise(NativeTable &table) {
  auto define = [&](StringRef name, StringRef parameters, StringRef op) {
    table.defineMethod(name, parameters, [op](Builder &b, Args a) { return elementwise(b, op, a); });
  };
  for (const FloatFunction &function : floatFunctions())
    define(function.name == "round"     ? "_round"
           : function.name == "gammaln" ? "_gammaln"
                                        : function.name,
           "x", function.name);
  define("abs", "x", "abs");
  for (StringRef name : {"minimum", "maximum", "arctan2"})
    define(name, "x1, x2", name);
  define("_scale", "tangent, slope", "scale");
  define("_select", "condition, x, y", "select");
  table.define("_polynomial", "coefficients, x", [](Builder &b, Args a) {
    auto coefficients = llvm::map_to_vector(a[0].items(), [](const Object &item) { return item.real(); });
    return Object(b.polynomial(a[1].tensor(), coefficients), a[1].isWeak());
  });
}

void defineQuestions(NativeTable &table) {
  table.define("_is_numeric", "x", [](Builder &, Args a) { return Object::boolean(a[0].isNumeric()); });
  table.define("_is_constant", "x", [](Builder &, Args a) { return Object::boolean(a[0].isConstant()); });
  table.define("_is_weak", "x", [](Builder &, Args a) { return Object::boolean(a[0].isWeak()); });
  // NumPy's `dtype.kind`.
  table.define("_kind", "x", [](Builder &b, Args a) {
    DType dtype = a[0].isNumeric() ? a[0].dtype() : toDType(b, a[0]);
    return Object::string(isFloat(dtype) ? "f" : isSigned(dtype) ? "i" : isUnsigned(dtype) ? "u" : "b");
  });
  table.define("_common_dtype", "*numbers",
               [](Builder &, Args a) { return Object::dtype(commonType(a[0].items()).dtype); });
  table.define("_describe", "x", [](Builder &b, Args a) { return Object::string(b.describe(a[0])); });
  table.define("_known", "integer, what",
               [](Builder &b, Args a) { return Object::integer(toInteger(b, a[0], a[1].text())); });
  table.define("_flag", "flag, what",
               [](Builder &b, Args a) { return Object::boolean(toFlag(b, a[0], a[1].text())); });
  table.define("_axis", "axis, rank",
               [](Builder &b, Args a) { return Object::integer(toAxis(b, a[0], a[1].integer())); });
  table.define("_axes", "axes, rank", [](Builder &b, Args a) {
    std::vector<Object> axes;
    for (int64_t axis : toAxes(b, a[0], a[1].integer()))
      axes.push_back(Object::integer(axis));
    return Object::tuple(std::move(axes));
  });
  table.define("_mark", "container, text", [](Builder &, Args a) {
    Object marked = a[0];
    marked.setText(a[1].text());
    return marked;
  });
  table.define("_is_marked", "container", [](Builder &, Args a) {
    return Object::boolean(!a[0].text().empty() && a[0].text() != viewMark && !iteratorNumber(a[0]));
  });
}

/// Whether a weak integer may be so large that sums and products with it wrap around.
bool mayOverflow(Builder &builder, const Object &integer) {
  const ShapeAnalysis &shapes = builder.shapes();
  if (integer.isConstant())
    return !fitsIn(integer.integer(), DType::I32);
  Size size = shapes.sizeOf(integer.tensor());
  return size.constant() ? !fitsIn(size.offset(), DType::I32) : shapes.mayWrap(size);
}

void defineConversions(NativeTable &table) {
  table.define("_number", "x", [](Builder &b, Args a) { return toNumeric(b, a[0]); });
  table.define("_tensor", "x, dtype?", [](Builder &b, Args a) -> Object {
    return toTensor(b, a[0], a[1].isAbsent() ? std::nullopt : std::optional(toDType(b, a[1])));
  });
  // The float that a function such as `exp` makes of x. A weak value stays weak.
  table.define("_float", "x", [](Builder &b, Args a) -> Object {
    return a[0].isWeak() ? castToWeak(b, a[0], DType::F64) : toTensor(b, a[0], floatFor(a[0].dtype()));
  });
  // x with the dtype that the others promote to, and weak if they all are.
  table.define("_like", "x, *others", [](Builder &b, Args a) -> Object {
    NumberType type = commonType(a[1].items());
    return type.weak && a[0].rank() == 0 ? castToWeak(b, a[0], type.dtype) : toTensor(b, a[0], type.dtype);
  });
  table.define("_size", "x, what", [](Builder &b, Args a) {
    return a[0].is(Kind::Int) ? a[0] : Object(toSize(b, a[0], a[1].text()), true);
  });
  // The offset of a diagonal. All values beyond `limit` mean the same, so a huge one is clamped to it.
  table.define("_offset", "k, limit", [](Builder &b, Args a) {
    Object k = a[0].is(Kind::Int) ? a[0] : Object(toSize(b, a[0], "`k`"), true);
    if (!mayOverflow(b, k))
      return k;
    return elementwise(b, "minimum", {elementwise(b, "maximum", {k, unary(b, "-", a[1])}), a[1]});
  });
}

void defineOps(NativeTable &table) {
  auto define = [&](StringRef name, StringRef parameters, Value (*make)(Builder &, Args)) {
    table.define(name, parameters, [make](Builder &b, Args a) { return Object(make(b, a)); });
  };
  define("_iota", "size", [](Builder &b, Args a) { return b.iota(toSize(b, a[0])); });
  define("_broadcast", "x, shape",
         [](Builder &b, Args a) { return b.broadcast(a[0].tensor(), toSizes(b, a[1])); });
  define("_reshape", "x, shape",
         [](Builder &b, Args a) { return b.reshape(a[0].tensor(), toSizes(b, a[1])); });
  define("_insert_axes", "x, axes", [](Builder &b, Args a) {
    return insertAxes(b, a[0].tensor(), sortedAxes(b, a[1], a[0].rank() + static_cast<int64_t>(a[1].size())));
  });
  define("_transpose", "x, axes", [](Builder &b, Args a) {
    SmallVector<int64_t> permutation = toAxes(b, a[1], a[0].rank());
    if (static_cast<int64_t>(permutation.size()) != a[0].rank())
      b.error("{} has {}, but the order names {}", b.describe(a[0]), countOf(a[0].rank(), "dimension"),
              permutation.size());
    return llvm::is_sorted(permutation) ? a[0].tensor() : b.transpose(a[0].tensor(), permutation);
  });
  define("_concat", "tensors, axis", [](Builder &b, Args a) {
    DType dtype = commonType(a[0].items()).dtype;
    return b.concat(llvm::map_to_vector(a[0].items(), [&](const Object &x) { return toTensor(b, x, dtype); }),
                    a[1].integer());
  });
  // The indices are in range, and the axes ascend. The result has the indices' shape, then the other axes.
  define("_gather", "x, indices, axes", [](Builder &b, Args a) {
    auto indices = llvm::map_to_vector(a[1].items(),
                                       [&](const Object &index) { return toTensor(b, index, DType::I64); });
    return b.gather(a[0].tensor(), indices, toAxes(b, a[2], a[0].rank()));
  });
  define("_checked_index", "index, size, axis",
         [](Builder &b, Args a) { return b.index(toPositions(b, a[0]), toSize(b, a[1]), a[2].integer()); });
  define("_add_at", "x, index, value",
         [](Builder &b, Args a) { return writeTensor(b, a[0].tensor(), a[1], a[2], true); });
  define("_reduce", "combiner, x, axes", [](Builder &b, Args a) {
    SmallVector<int64_t> axes = sortedAxes(b, a[2], a[1].rank());
    return axes.empty() ? a[1].tensor() : b.reduce(a[1].tensor(), toCombiner(a[0]), axes);
  });
  define("_arg_reduce", "combiner, x, axis",
         [](Builder &b, Args a) { return b.argReduce(a[1].tensor(), toCombiner(a[0]), a[2].integer()); });
  define("_cumulate", "combiner, x, axis",
         [](Builder &b, Args a) { return b.cumulate(a[1].tensor(), toCombiner(a[0]), a[2].integer()); });
  define("_argsort", "x", [](Builder &b, Args a) { return b.argsort(a[0].tensor()); });
}

} // namespace

void definePrimitives(NativeTable &table) {
  defineElementwise(table);
  defineQuestions(table);
  defineConversions(table);
  defineOps(table);
}

} // namespace cofactor
