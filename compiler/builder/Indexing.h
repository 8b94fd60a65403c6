// Subscripts: NumPy's for tensors, and Python's for tuples, lists, dicts, strings and ranges.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

Object getItem(Builder &builder, const Object &container, const Object &index);
/// The container after `container[index] = value`.
Object withItem(Builder &builder, Object container, const Object &index, const Object &value);
/// The container after `del container[index]`.
Object withoutItem(Builder &builder, Object container, const Object &index);

Value readTensor(Builder &builder, Value tensor, const Object &index);
/// With `accumulate`, every value is added to the element that it goes to.
Value writeTensor(Builder &builder, Value tensor, const Object &index, const Object &value, bool accumulate);

/// `tensor` with axes of size 1 inserted, so that they stand at `axes` of the result.
Value insertAxes(Builder &builder, Value tensor, ArrayRef<int64_t> axes);
/// `tensor` with its axis `from` moved to `to`.
Value moveAxis(Builder &builder, Value tensor, int64_t from, int64_t to);

} // namespace cofactor
