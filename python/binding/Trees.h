// Python's containers as a TreeDef with leaves, and back.
#pragma once

#include "python/binding/Binding.h"

namespace cofactor::python {

/// Lists and tuples of other classes, and dicts with other keys than strings, are left to
/// `cofactor._records`.
TreeDef flatten(nb::handle tree, nb::list &leaves, nb::handle isLeaf);
nb::object unflatten(const TreeDef &tree, const std::vector<nb::object> &leaves);

/// Throws Error for a node that lies deeper than any tree may be.
void requireShallow(int depth);

Metadata toMetadata(nb::handle value);
nb::object toPython(const Metadata &value);

/// The module `cofactor._records`, which knows the registered classes.
nb::handle records();

} // namespace cofactor::python
