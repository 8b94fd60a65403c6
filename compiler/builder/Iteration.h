// Going through the items of an object, at compile time or in a loop of the graph.
#pragma once

#include "compiler/builder/Builder.h"

namespace cofactor {

/// Whether a `for` over the object is one loop in the graph: a range, a tensor, or a view of those alone.
bool isIteratedAtRunTime(const Object &object);

/// Python's `len`, which views have too: a constant, or a weak size.
Object lengthOf(Builder &builder, const Object &object);

/// The item at `position`, which is in range, of something that isIteratedAtRunTime().
Object itemAt(Builder &builder, const Object &iterable, const Object &position);

/// All items of an iterable. A length that comes from sizes must be known, and is pinned.
std::vector<Object> unrolledItems(Builder &builder, const Object &iterable);
/// The first `count` items, whose existence is the caller's to check.
std::vector<Object> firstItems(Builder &builder, const Object &iterable, size_t count);

/// Refuses a sequence that is too long to exist at compile time.
void checkUnrollLength(Builder &builder, WideInt length);

} // namespace cofactor
