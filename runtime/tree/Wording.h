// How the parts of trees are spelt, in their text and in messages.
#pragma once

#include "cofactor/tree.h"
#include "runtime/TextCursor.h"

namespace cofactor::trees {

std::string quote(std::string_view text);
/// Reads on from an opening quote.
std::optional<std::string> parseQuoted(TextCursor &cursor);

/// "`a.0`", or "the root".
std::string describe(const TreePath &path);
/// "a leaf", "a list of 3 items", "the metadata 2.5". Says nothing of a container's children.
std::string describe(const TreeDef &node);
/// str(), cut short if it is long.
std::string describe(const Metadata &value);

/// How two nodes differ, leaving aside what their children hold.
std::optional<std::string> nodeDifference(const TreeDef &a, const TreeDef &b);

} // namespace cofactor::trees
