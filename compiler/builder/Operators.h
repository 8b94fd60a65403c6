// Python's operators on objects.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// On the list that a dict's `keys()` or `items()` gives. Two such lists are equal in any order.
inline constexpr char viewMark[] = "view";

/// `op` is spelt as in Python: an arithmetic or bit operator, `@`, a comparison, `in`, `not in`, `is` or `is
/// not`.
Object binary(Builder &builder, StringRef op, const Object &a, const Object &b);
/// `op` is `+`, `-`, `~` or `not`.
Object unary(Builder &builder, StringRef op, const Object &operand);
/// Python's `bool`: a constant, or a bool scalar.
Object truthOf(Builder &builder, const Object &object);
/// The same, and weak, so that two of them add up to 2.
Object pythonBool(Builder &builder, const Object &object);

} // namespace cofactor
