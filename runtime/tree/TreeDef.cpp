// Building, walking and comparing TreeDefs.
#include "cofactor/error.h"
#include "cofactor/tree.h"
#include "runtime/tree/Hash.h"
#include "runtime/tree/Wording.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>

namespace cofactor {
namespace {

using Kind = TreeDef::Kind;

/// Each of `suffixes` is empty or starts with a dot.
std::optional<TreeDef> fromSuffixes(const std::vector<std::string_view> &suffixes, int depth) {
  if (suffixes.size() == 1 && suffixes[0].empty())
    return TreeDef::leaf();
  std::vector<std::string> keys;
  std::vector<std::vector<std::string_view>> groups;
  for (std::string_view suffix : suffixes) {
    if (!suffix.starts_with('.') || depth >= TreeDef::maxDepth)
      return std::nullopt;
    size_t end = std::min(suffix.find('.', 1), suffix.size());
    size_t index = std::ranges::find(keys, suffix.substr(1, end - 1)) - keys.begin();
    if (index == keys.size()) {
      keys.emplace_back(suffix.substr(1, end - 1));
      groups.emplace_back();
    }
    groups[index].push_back(suffix.substr(end));
  }
  std::vector<TreeDef> children;
  for (const auto &group : groups) {
    std::optional<TreeDef> child = fromSuffixes(group, depth + 1);
    if (!child)
      return std::nullopt;
    children.push_back(std::move(*child));
  }
  std::vector<TreeDef> items;
  for (size_t i = 0; i < keys.size(); ++i) {
    auto key = std::ranges::find(keys, std::to_string(i));
    if (key == keys.end())
      return TreeDef::dict(std::move(keys), std::move(children));
    items.push_back(children[key - keys.begin()]);
  }
  return TreeDef::list(std::move(items));
}

void addPaths(const TreeDef &tree, const std::string &path, std::vector<std::string> &paths) {
  if (tree.kind() == Kind::Leaf)
    paths.push_back(path);
  for (size_t i = 0; i < tree.children().size(); ++i)
    addPaths(tree.children()[i], path + "." + tree.stepTo(i), paths);
}

void walkFrom(const TreeDef &tree, const TreePath &path,
              const std::function<void(const TreePath &, const TreeDef &)> &visit) {
  visit(path, tree);
  for (size_t i = 0; i < tree.children().size(); ++i)
    walkFrom(tree.children()[i], path / tree.stepTo(i), visit);
}

std::optional<TreeMismatch> mismatchFrom(const TreeDef &a, const TreeDef &b, const TreePath &path) {
  if (std::optional<std::string> how = trees::nodeDifference(a, b))
    return TreeMismatch{path, *how};
  for (size_t i = 0; i < a.children().size(); ++i)
    if (auto found = mismatchFrom(a.children()[i], b.children()[i], path / a.stepTo(i)))
      return found;
  return std::nullopt;
}

std::pair<std::vector<std::string>, std::vector<TreeDef>> unzip(TreeDef::Fields fields) {
  std::pair<std::vector<std::string>, std::vector<TreeDef>> parts;
  for (auto &[key, child] : fields) {
    parts.first.push_back(std::move(key));
    parts.second.push_back(std::move(child));
  }
  return parts;
}

} // namespace

TreeDef TreeDef::container(Kind kind, std::string typeName, std::vector<std::string> keys,
                           std::vector<TreeDef> children) {
  TreeDef tree;
  tree.nodeKind = kind;
  if (kind == Kind::Record && typeName.empty())
    throw Error::plain("a record needs a type name");
  if (tree.hasKeys() && keys.size() != children.size())
    throw Error::plain(fmt::format("each child needs one key, but the keys number {} and the children {}",
                                   keys.size(), children.size()));
  std::vector<std::string_view> sorted(keys.begin(), keys.end());
  std::ranges::sort(sorted);
  if (auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw Error::plain(fmt::format("the key {} appears twice", trees::quote(*twice)));
  tree.leafTotal = 0;
  tree.depth = 1;
  for (const TreeDef &child : children) {
    tree.leafTotal += child.leafTotal;
    tree.depth = std::max(tree.depth, child.depth + 1);
  }
  if (tree.depth > maxDepth)
    throw Error::plain(fmt::format("a tree cannot be nested more than {} deep", maxDepth));
  tree.recordType = std::move(typeName);
  tree.childKeys = std::move(keys);
  tree.childNodes = std::move(children);
  return tree;
}

TreeDef TreeDef::tuple(std::vector<TreeDef> children) {
  return container(Kind::Tuple, "", {}, std::move(children));
}

TreeDef TreeDef::list(std::vector<TreeDef> children) {
  return container(Kind::List, "", {}, std::move(children));
}

TreeDef TreeDef::dict(std::vector<std::string> keys, std::vector<TreeDef> children) {
  return container(Kind::Dict, "", std::move(keys), std::move(children));
}

TreeDef TreeDef::dict(Fields items) {
  auto [keys, children] = unzip(std::move(items));
  return dict(std::move(keys), std::move(children));
}

TreeDef TreeDef::record(std::string typeName, Fields fields, const NamedMetadata &metadata) {
  for (const auto &[name, value] : metadata)
    fields.emplace_back(name, TreeDef::metadata(value));
  auto [keys, children] = unzip(std::move(fields));
  return container(Kind::Record, std::move(typeName), std::move(keys), std::move(children));
}

TreeDef TreeDef::none() { return metadata({}); }

TreeDef TreeDef::string(std::string text) { return metadata(std::move(text)); }

TreeDef TreeDef::metadata(Metadata value) {
  TreeDef tree;
  tree.nodeKind = value.kind() == Metadata::Kind::None     ? Kind::None
                  : value.kind() == Metadata::Kind::String ? Kind::String
                                                           : Kind::Metadata;
  tree.leafTotal = 0;
  tree.staticValue = std::move(value);
  return tree;
}

std::optional<TreeDef> TreeDef::fromPaths(std::string_view root, std::span<const std::string> paths) {
  std::vector<std::string_view> suffixes;
  for (std::string_view path : paths) {
    if (!path.starts_with(root))
      return std::nullopt;
    suffixes.push_back(path.substr(root.size()));
  }
  return suffixes.empty() ? std::nullopt : fromSuffixes(suffixes, 0);
}

const std::string &TreeDef::text() const {
  static const std::string noText;
  return nodeKind == Kind::String ? staticValue.asString() : noText;
}

bool TreeDef::isMetadata() const {
  return nodeKind == Kind::None || nodeKind == Kind::String || nodeKind == Kind::Metadata;
}

const Metadata &TreeDef::value() const {
  if (!isMetadata())
    throw Error::plain(fmt::format("{} is not metadata, and has no value", trees::describe(*this)));
  return staticValue;
}

NamedMetadata TreeDef::namedMetadata() const {
  NamedMetadata named;
  for (size_t i = 0; i < childKeys.size(); ++i)
    if (childNodes[i].isMetadata())
      named.emplace_back(childKeys[i], childNodes[i].staticValue);
  return named;
}

std::string TreeDef::stepTo(size_t index) const {
  if (index >= childNodes.size())
    throw Error::plain(fmt::format("{} has no child {}", trees::describe(*this), index));
  return hasKeys() ? childKeys[index] : std::to_string(index);
}

std::optional<size_t> TreeDef::find(std::string_view step) const {
  size_t index = childNodes.size();
  if (hasKeys())
    index = std::ranges::find(childKeys, step) - childKeys.begin();
  else
    std::from_chars(std::to_address(step.begin()), std::to_address(step.end()), index);
  return index < childNodes.size() && stepTo(index) == step ? std::optional(index) : std::nullopt;
}

std::vector<std::string> TreeDef::leafPaths(std::string_view root) const {
  std::vector<std::string> paths;
  addPaths(*this, std::string(root), paths);
  return paths;
}

void TreeDef::walk(const std::function<void(const TreePath &, const TreeDef &)> &visit) const {
  walkFrom(*this, {}, visit);
}

size_t TreeDef::hash() const {
  size_t state = trees::mixHash(static_cast<size_t>(nodeKind), staticValue.hash());
  state = trees::mixHash(state, std::hash<std::string>()(recordType));
  for (const std::string &key : childKeys)
    state = trees::mixHash(state, std::hash<std::string>()(key));
  for (const TreeDef &child : childNodes)
    state = trees::mixHash(state, child.hash());
  return state;
}

bool operator==(const TreeDef &a, const TreeDef &b) {
  return a.nodeKind == b.nodeKind && a.recordType == b.recordType && a.childKeys == b.childKeys &&
         a.staticValue == b.staticValue && a.childNodes == b.childNodes;
}

std::optional<TreeMismatch> mismatch(const TreeDef &a, const TreeDef &b) { return mismatchFrom(a, b, {}); }

std::string TreeMismatch::str() const {
  return fmt::format("the trees differ at {}: {}", trees::describe(path), how);
}

} // namespace cofactor
