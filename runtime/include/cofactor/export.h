// Marks what Cofactor's shared libraries export.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
/// Lets only variables of `Type` be assigned to. An assignment to a result, as in `y[i] = v`, would compile
/// and change nothing.
#define COF_ASSIGNS_TO_VARIABLES(Type)                                                                       \
  Type(const Type &) = default;                                                                              \
  Type(Type &&) = default;                                                                                   \
  Type &operator=(const Type &) & = default;                                                                 \
  Type &operator=(Type &&) & = default;                                                                      \
  ~Type() = default
// NOLINTEND(bugprone-macro-parentheses)

#define COF_API __attribute__((visibility("default")))
