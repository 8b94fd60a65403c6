// Tuples, lists and dicts as trees, whose leaves are numbers and tensors. All else in a tree is metadata.
#pragma once

#include "cofactor/tree.h"
#include "compiler/builder/Builder.h"

namespace cofactor {

/// `tree` with `replace(leaf)` for each leaf, from left to right.
Object mapLeaves(Builder &builder, const Object &tree, llvm::function_ref<Object(const Object &)> replace);

/// Goes through two trees together. `visit` gets the parts at which they are not the same kind of node with
/// the same keys or length, and their path from `path` as Python spells it. Gives `a` with what `visit` gave.
using PairVisitor = llvm::function_ref<Object(const Object &a, const Object &b, const std::string &path)>;
Object zipTrees(Builder &builder, const Object &a, const Object &b, const std::string &path,
                PairVisitor visit);

/// Like mapLeaves(), with the part of `prefix` that stands at or above each leaf. `what` names the prefix.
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
