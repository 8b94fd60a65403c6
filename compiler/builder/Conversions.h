// From objects to what an op or a builtin needs: tensors, sizes, and values known at compile time.
// Each fails with a message in which `what` names the role of the object.
#pragma once

#include "compiler/builder/Builder.h"
#include "compiler/builder/Promotion.h"

namespace cofactor {

/// Leaves a number or a tensor as it is. Nested sequences and ranges become a tensor.
Object toNumeric(Builder &builder, const Object &object);
/// NumPy's `asarray`. A weak integer must fit the dtype.
Value toTensor(Builder &builder, const Object &object, std::optional<DType> dtype = {});
/// Casts to i64. A u64 wraps around unless it `saturates`. A scalar from outside a map or a loop is cast
/// outside too, so that a size that comes from it is known to be the same in every iteration.
Value asI64(Builder &builder, Value tensor, bool saturates);
/// An i64 scalar from an integer of any dtype.
Value toSize(Builder &builder, const Object &object, StringRef what = "a size");
/// Indices or the bound of a slice as i64. A u64 that does not fit stays beyond the end of every axis.
Value toPositions(Builder &builder, const Object &integers);
/// The sizes of a shape, which is an integer or a sequence of them.
SmallVector<Value> toSizes(Builder &builder, const Object &shape);
Object sizeOfAxis(Builder &builder, Value tensor, int64_t axis);

/// The value of an integer, if it is known. If it follows from sizes, this pins them: the graph then checks
/// that they keep their values.
std::optional<int64_t> knownInteger(Builder &builder, const Object &object);
int64_t toInteger(Builder &builder, const Object &object, StringRef what);
/// The same for a bool scalar.
std::optional<bool> knownTruth(Builder &builder, const Object &truth);
bool toFlag(Builder &builder, const Object &object, StringRef what);
/// An axis of a tensor of that rank, counted from the front.
int64_t toAxis(Builder &builder, const Object &axis, int64_t rank);
const std::string &toString(Builder &builder, const Object &object, StringRef what);
/// A dtype, `int`, `float`, or a name such as "float32".
DType toDType(Builder &builder, const Object &object);

} // namespace cofactor
