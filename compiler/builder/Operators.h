// Python's operators on objects.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// The mark of the list that a dict's `keys()` or `items()` returns. Two such lists are equal in any order.
inline constexpr char viewMark[] = "view";

/// `op` is spelt as in Python: an arithmetic or bit operator, `@`, a comparison, `in`, `not in`, `is` or `is
/// not`.
Object binary(Builder &builder, StringRef op, const Object &a, const Object &b);
/// `op` is `+`, `-`, `~` or `not`.
Object unary(Builder &builder, StringRef op, const Object &operand);
/// Python's `bool`: a constant, or a bool scalar.
Object truthOf(Builder &builder, const Object &object);
/// The same as a weak value, so that two true ones add up to 2 as they do in Python.
Object pythonBool(Builder &builder, const Object &object);

} // namespace cofactor
