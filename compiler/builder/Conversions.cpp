#include "compiler/builder/Conversions.h"

#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Text.h"

#include <cmath>

namespace cofactor {

using Kind = Object::Kind;

static mlir::Attribute elementAttr(Builder &builder, const Object &constant, DType dtype) {
  mlir::Type type = elementTypeOf(builder.context(), dtype);
  if (isFloat(dtype))
    return mlir::FloatAttr::get(type, constant.real());
  if (dtype == DType::Bool)
    return mlir::IntegerAttr::get(type, llvm::APInt(1, constant.real() != 0));
  bool isHuge = constant.is(Kind::Float) && !(std::abs(constant.real()) < 1e30);
  WideInt value =
      constant.is(Kind::Float) && !isHuge ? static_cast<WideInt>(constant.real()) : constant.integer();
  if (isHuge || !fitsIn(value, dtype))
    builder.error("{} does not fit {}", builder.describe(constant), nameOf(dtype));
  return mlir::IntegerAttr::get(type,
                                llvm::APInt(64, static_cast<uint64_t>(value)).trunc(8 * byteSize(dtype)));
}

static Value constantTensor(Builder &builder, ArrayRef<Object> constants, ArrayRef<int64_t> shape,
                            DType dtype) {
  auto elements =
      llvm::map_to_vector(constants, [&](const Object &c) { return elementAttr(builder, c, dtype); });
  auto type = mlir::RankedTensorType::get(shape, elementTypeOf(builder.context(), dtype));
  return builder.constant(mlir::DenseElementsAttr::get(type, elements));
}

/// The dtype of a value that nothing else gives one.
static DType defaultDType(const Object &number) {
  bool needsU64 = number.is(Kind::Int) && number.integer() > INT64_MAX;
  return needsU64 ? DType::U64 : number.dtype();
}

namespace {

/// The leaves of nested sequences, in row-major order.
struct NestedSequence {
  SmallVector<int64_t> shape;
  std::vector<Object> leaves;
  /// Whether all leaves are constants at one depth, and all rows at one depth equally long.
  bool isLiteral = true;

  /// Turns the ranges in `object` into tensors.
  void collect(Builder &builder, Object &object, size_t depth) {
    Builder::Nesting nesting(builder);
    if (!object.isSequence()) {
      leaves.push_back(object = toNumeric(builder, object));
      isLiteral &= object.isConstant() && depth == shape.size();
      return;
    }
    if (depth == shape.size() && leaves.empty())
      shape.push_back(static_cast<int64_t>(object.size()));
    isLiteral &= depth < shape.size() && shape[depth] == static_cast<int64_t>(object.size());
    for (Object &item : object.editItems())
      collect(builder, item, depth + 1);
  }
};

} // namespace

static Value stackNest(Builder &builder, const Object &object, DType dtype) {
  if (!object.isSequence())
    return toTensor(builder, object, dtype);
  if (object.size() == 0)
    return constantTensor(builder, {}, {0}, dtype);
  std::vector<Object> rows;
  for (const Object &item : object.items())
    rows.emplace_back(stackNest(builder, item, dtype));
  Builder::Call call(builder, "array", true);
  return builder.callBuiltin("stack", {Object::list(std::move(rows))}).tensor();
}

static Value nestToTensor(Builder &builder, Object object, std::optional<DType> dtype) {
  NestedSequence nest;
  nest.collect(builder, object, 0);
  if (!dtype) {
    dtype = nest.leaves.empty() ? DType::F64 : DType::Bool;
    for (const Object &leaf : nest.leaves)
      dtype = promote(*dtype, defaultDType(leaf));
  }
  return nest.isLiteral ? constantTensor(builder, nest.leaves, nest.shape, *dtype)
                        : stackNest(builder, object, *dtype);
}

Object toNumeric(Builder &builder, const Object &object) {
  if (object.isNumeric())
    return object;
  if (object.is(Kind::Range))
    return builder.callBuiltin("arange", object.items());
  if (!object.isSequence())
    builder.error("expected a number or a tensor, but got {}", builder.describe(object));
  return nestToTensor(builder, object, {});
}

/// As in NumPy, a Python integer that the dtype cannot hold is an error, and does not wrap around.
static void checkFits(Builder &builder, const Object &integer, DType dtype) {
  // The magnitude of the least i64 has wrapped around, but has the right bits for a u64.
  if (dtype == DType::U64 && integer.tensor().getDefiningOp<cof::AbsOp>())
    return;
  auto [least, greatest] = limitsOf(dtype);
  Object fits = binary(builder, "<=", Object::integer(least), integer);
  if (dtype != DType::U64)
    fits = binary(builder, "&", fits, binary(builder, "<=", integer, Object::integer(greatest)));
  builder.check(fits, {Object::string("the integer "), integer, Object::string(" does not fit "),
                       Object::dtype(dtype)});
}

Value toTensor(Builder &builder, const Object &object, std::optional<DType> dtype) {
  if (object.isConstant())
    return constantTensor(builder, object, {}, dtype.value_or(defaultDType(object)));
  if (object.isSequence())
    return nestToTensor(builder, object, dtype);
  Object number = toNumeric(builder, object);
  if (number.isWeak() && number.dtype() == DType::I64 && dtype && isInteger(*dtype) && dtype != DType::I64)
    checkFits(builder, number, *dtype);
  return builder.cast(number.tensor(), dtype.value_or(number.dtype()));
}

static void requireIntegerScalar(Builder &builder, const Object &object, StringRef what) {
  if (object.isNumeric() && object.rank() == 0 && !isFloat(object.dtype()))
    return;
  builder.error("{} must be an integer, but is {}{}", what, builder.describe(object),
                object.isNumeric() && object.rank() == 0 ? "; divide with `//`, or convert with `int(...)`"
                                                         : "");
}

Value asI64(Builder &builder, Value tensor, bool saturates) {
  mlir::OpBuilder::InsertionGuard resume(builder.raw());
  if (rankOf(tensor) == 0 && builder.isConditional() && !builder.isLocal(tensor))
    builder.raw().setInsertionPointAfterValue(tensor);
  if (saturates && dtypeOf(tensor) == DType::U64)
    tensor = builder.elementwise("minimum", {tensor, builder.integer(INT64_MAX, DType::U64)});
  return builder.cast(tensor, DType::I64);
}

Value toSize(Builder &builder, const Object &object, StringRef what) {
  requireIntegerScalar(builder, object, what);
  if (object.isTensor() && object.dtype() == DType::U64)
    builder.check(binary(builder, "<=", object, Object::integer(INT64_MAX)),
                  Object::string(fmt::format("{} does not fit i64", what)));
  return toPositions(builder, object);
}

Value toPositions(Builder &builder, const Object &integers) {
  return integers.isTensor() ? asI64(builder, integers.tensor(), true)
                             : toTensor(builder, integers, DType::I64);
}

SmallVector<Value> toSizes(Builder &builder, const Object &shape) {
  if (!shape.isSequence() && !(shape.isTensor() && shape.rank() == 1))
    return {toSize(builder, shape)};
  return llvm::map_to_vector(unrolledItems(builder, shape),
                             [&](const Object &size) { return toSize(builder, size); });
}

Object sizeOfAxis(Builder &builder, Value tensor, int64_t axis) {
  return Object(builder.dim(tensor, axis), true);
}

std::optional<int64_t> knownInteger(Builder &builder, const Object &object) {
  if (object.isConstant())
    return static_cast<int64_t>(std::clamp<WideInt>(object.integer(), -INT64_MAX, INT64_MAX));
  if (object.dtype() == DType::Bool)
    return knownTruth(builder, object);
  if (!isSizeLike(object.tensor()))
    return std::nullopt;
  std::optional<int64_t> value = builder.shapes().sizeOf(object.tensor()).constant();
  if (value && !object.tensor().getDefiningOp<cof::ConstantOp>())
    builder.check(binary(builder, "==", object, Object::integer(*value)),
                  {Object::string(fmt::format(
                       "a size is used at compile time here, which pins it to {}, but it is ", *value)),
                   object});
  return value;
}

int64_t toInteger(Builder &builder, const Object &object, StringRef what) {
  requireIntegerScalar(builder, object, what);
  if (std::optional<int64_t> value = knownInteger(builder, object))
    return *value;
  builder.error(
      "{} must be known at compile time, but is known only at run time; use a constant, a parameter of "
      "type `int`, or a loop over `unroll(range(...))`",
      what);
}

std::optional<bool> knownTruth(Builder &builder, const Object &truth) {
  if (truth.isConstant())
    return truth.integer() != 0;
  Truth known = builder.shapes().decide(truth.tensor());
  if (known == Truth::Unknown)
    return std::nullopt;
  bool value = known == Truth::True;
  builder.check(
      value ? truth : unary(builder, "~", truth),
      Object::string(fmt::format("this condition on sizes was decided at compile time, which pins it to {}, "
                                 "but the sizes make it {}",
                                 value ? "True" : "False", value ? "False" : "True")));
  return value;
}

bool toFlag(Builder &builder, const Object &object, StringRef what) {
  if (std::optional<bool> value = knownTruth(builder, truthOf(builder, object)))
    return *value;
  builder.error("{} must be known at compile time, but is known only at run time", what);
}

int64_t toAxis(Builder &builder, const Object &axis, int64_t rank) {
  int64_t value = toInteger(builder, axis, "an axis");
  if (value < -rank || value >= rank)
    builder.error("axis {} is out of range for a tensor with {}", value, countOf(rank, "dimension"));
  return value < 0 ? value + rank : value;
}

const std::string &toString(Builder &builder, const Object &object, StringRef what) {
  if (!object.is(Kind::String))
    builder.error("{} must be a string, but is {}", what, builder.describe(object));
  return object.text();
}

DType toDType(Builder &builder, const Object &object) {
  if (object.is(Kind::DType))
    return object.dtype();
  StringRef name = object.is(Kind::Function) ? object.callable().name() : StringRef(object.text());
  if (name == "int" || name == "float")
    return name == "int" ? DType::I64 : DType::F64;
  // NumPy's codes such as "i8" count bytes, so the language's own names are not taken as strings.
  for (StringRef kind : {"float", "uint", "int"})
    if (object.is(Kind::String) && name.starts_with(kind))
      if (std::optional<DType> dtype = parseDType((kind.take_front() + name.drop_front(kind.size())).str()))
        return *dtype;
  if (object.is(Kind::String) && name == "bool")
    return DType::Bool;
  builder.error("expected a dtype such as `f32` or `i64`, but got {}", builder.describe(object));
}

} // namespace cofactor
