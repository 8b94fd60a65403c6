// Tuples, lists and dicts as trees, whose leaves are numbers and tensors. All else in a tree is metadata.
#pragma once

#include "cofactor/tree.h"
#include "compiler/builder/Builder.h"

namespace cofactor {

/// `tree` with `replace(leaf)` for each leaf, from left to right.
Object mapLeaves(Builder &builder, const Object &tree, llvm::function_ref<Object(const Object &)> replace);

/// Walks two trees together, for as long as both have the same kind of node with the same keys or length.
/// `visit` gets each pair of parts where the walk stops, with its path below `path` in Python's syntax. The
/// result is `a`, with those parts replaced by what `visit` returned.
using PairVisitor = llvm::function_ref<Object(const Object &a, const Object &b, const std::string &path)>;
Object zipTrees(Builder &builder, const Object &a, const Object &b, const std::string &path,
                PairVisitor visit);

/// Like mapLeaves(), but `replace` also gets the part of `prefix` at or above each leaf, as for the `in_axes`
/// of `vmap`. `what` names the prefix in messages.
Object mapWithPrefix(Builder &builder, const Object &tree, const Object &prefix, StringRef what,
                     llvm::function_ref<Object(const Object &leaf, const Object &spec)> replace);

/// The first part of `object` that is neither a container, a leaf nor metadata, or null.
const Object *findNonTree(const Object &object);

/// Whether there is a function anywhere in `object`.
bool holdsFunction(const Object &object);

/// The structure of a function's result. Appends its leaves, as tensors.
TreeDef flattenResult(Builder &builder, const Object &result, SmallVector<Value> &leaves);

/// Whether two pieces of metadata are the same, or the same values stand in the same places.
bool isSameMetadata(const Object &a, const Object &b);

} // namespace cofactor
