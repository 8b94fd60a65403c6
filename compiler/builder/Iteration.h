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
/// The first `count` items. The caller must check that there are that many.
std::vector<Object> firstItems(Builder &builder, const Object &iterable, size_t count);

/// Python's generators, `zip`, `map` and the like are empty once they have been read. Here they are lists and
/// views, with a mark by which a second reading is refused.
Object asIterator(Builder &builder, Object items);
/// The number that identifies an iterator. Other objects have none.
std::optional<uint64_t> iteratorNumber(const Object &object);
/// Notes that the user's code reads `object`, if it is an iterator.
void readIterator(Builder &builder, const Object &object);

/// Refuses a sequence that is too long to exist at compile time.
void checkUnrollLength(Builder &builder, WideInt length);

} // namespace cofactor
