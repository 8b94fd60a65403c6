// Reaching and changing the nodes of a TreeDef by path.
#include "cofactor/error.h"
#include "cofactor/tree.h"
#include "runtime/tree/Wording.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

using Change = std::function<Metadata(const TreePath &, const Metadata &)>;
using trees::describe;

struct Place {
  const TreeDef *node;
  /// The index of each child on the way.
  std::vector<size_t> route;
};

Place locate(const TreeDef &root, const TreePath &path) {
  Place place{&root, {}};
  for (const std::string &step : path.steps()) {
    std::optional<size_t> index = place.node->find(step);
    if (!index) {
      TreePath reached;
      for (size_t i = 0; i < place.route.size(); ++i)
        reached = reached / path.steps()[i];
      std::string guess = closestName(step, place.node->keys());
      throw Error::plain(fmt::format("the tree has nothing at {}: {} is {}{}{}", describe(path),
                                     describe(reached), describe(*place.node),
                                     place.node->hasKeys() ? " without the key " + trees::quote(step) : "",
                                     guess.empty() ? "" : "; did you mean " + trees::quote(guess) + "?"));
    }
    place.route.push_back(*index);
    place.node = &place.node->children()[*index];
  }
  return place;
}

TreeDef graft(const TreeDef &tree, std::span<const size_t> route, TreeDef node) {
  if (route.empty())
    return node;
  std::vector<TreeDef> children;
  children.reserve(tree.children().size());
  for (size_t i = 0; i < tree.children().size(); ++i)
    children.push_back(i == route[0] ? TreeDef() : tree.children()[i]);
  children[route[0]] = graft(tree.children()[route[0]], route.subspan(1), std::move(node));
  return tree.withChildren(std::move(children));
}

void require(bool isSo, const TreePath &path, const TreeDef &node, std::string_view wanted) {
  if (!isSo)
    throw Error::plain(fmt::format("{} is {}, not {}", describe(path), describe(node), wanted));
}

TreeDef mapMetadataFrom(const TreeDef &tree, const TreePath &path, const Change &change) {
  if (!tree.isContainer())
    return tree.isMetadata() ? TreeDef::metadata(change(path, tree.value())) : tree;
  std::vector<TreeDef> children;
  children.reserve(tree.children().size());
  for (size_t i = 0; i < tree.children().size(); ++i)
    children.push_back(mapMetadataFrom(tree.children()[i], path / tree.stepTo(i), change));
  return tree.withChildren(std::move(children));
}

} // namespace

bool TreeDef::contains(const TreePath &path) const {
  const TreeDef *node = this;
  for (const std::string &step : path.steps()) {
    std::optional<size_t> index = node->find(step);
    if (!index)
      return false;
    node = &node->childNodes[*index];
  }
  return true;
}

TreeDef TreeDef::at(const TreePath &path) const { return *locate(*this, path).node; }

size_t TreeDef::leavesBefore(const TreePath &path) const {
  size_t count = 0;
  const TreeDef *node = this;
  for (size_t index : locate(*this, path).route) {
    for (size_t i = 0; i < index; ++i)
      count += node->childNodes[i].leafTotal;
    node = &node->childNodes[index];
  }
  return count;
}

TreeDef TreeDef::insert(const TreePath &path, TreeDef node) const {
  auto [parent, route] = locate(*this, path.parent());
  require(parent->isContainer(), path.parent(), *parent, "a container");
  const std::string &step = path.steps().back();
  std::vector<std::string> keys = parent->childKeys;
  std::vector<TreeDef> children = parent->childNodes;
  std::optional<size_t> index = parent->find(step);
  if (parent->hasKeys() && index)
    throw Error::plain(fmt::format("the tree already has {}; use `replace` to change it", describe(path)));
  if (parent->hasKeys())
    keys.push_back(step);
  else if (!index && step != std::to_string(children.size()))
    throw Error::plain(fmt::format("cannot insert at {}: {} takes the positions 0 to {}", describe(path),
                                   describe(*parent), children.size()));
  children.insert(children.begin() + index.value_or(children.size()), std::move(node));
  return graft(*this, route,
               container(parent->nodeKind, parent->recordType, std::move(keys), std::move(children)));
}

TreeDef TreeDef::remove(const TreePath &path) const {
  auto [parent, route] = locate(*this, path.parent());
  size_t index = locate(*this, path).route.back();
  std::vector<std::string> keys = parent->childKeys;
  std::vector<TreeDef> children = parent->childNodes;
  if (parent->hasKeys())
    keys.erase(keys.begin() + index);
  children.erase(children.begin() + index);
  return graft(*this, route,
               container(parent->nodeKind, parent->recordType, std::move(keys), std::move(children)));
}

TreeDef TreeDef::replace(const TreePath &path, TreeDef node) const {
  return graft(*this, locate(*this, path).route, std::move(node));
}

TreeDef TreeDef::rename(const TreePath &path, std::string key) const {
  auto [parent, route] = locate(*this, path.parent());
  require(parent->hasKeys(), path.parent(), *parent, "a dict or a record");
  size_t index = locate(*this, path).route.back();
  if (parent->find(key).value_or(index) != index)
    throw Error::plain(fmt::format("cannot rename {}: the tree already has {}", describe(path),
                                   describe(path.parent() / key)));
  std::vector<std::string> keys = parent->childKeys;
  keys[index] = std::move(key);
  return graft(*this, route,
               container(parent->nodeKind, parent->recordType, std::move(keys), parent->childNodes));
}

TreeDef TreeDef::withTypeName(const TreePath &path, std::string typeName) const {
  auto [node, route] = locate(*this, path);
  require(node->nodeKind == Kind::Record, path, *node, "a record");
  return graft(*this, route, container(Kind::Record, std::move(typeName), node->childKeys, node->childNodes));
}

TreeDef TreeDef::withMetadata(const TreePath &path, Metadata value) const {
  auto [node, route] = locate(*this, path);
  require(node->isMetadata(), path, *node, "metadata");
  return graft(*this, route, metadata(std::move(value)));
}

TreeDef TreeDef::leafToMetadata(const TreePath &path, Metadata value) const {
  auto [node, route] = locate(*this, path);
  require(node->nodeKind == Kind::Leaf, path, *node, "a leaf");
  return graft(*this, route, metadata(std::move(value)));
}

TreeDef TreeDef::metadataToLeaf(const TreePath &path) const {
  auto [node, route] = locate(*this, path);
  require(node->isMetadata(), path, *node, "metadata");
  return graft(*this, route, leaf());
}

TreeDef TreeDef::mapMetadata(const Change &change) const { return mapMetadataFrom(*this, {}, change); }

TreeDef TreeDef::withChildren(std::vector<TreeDef> children) const {
  require(isContainer(), {}, *this, "a container");
  if (children.size() != childNodes.size())
    throw Error::plain(fmt::format("the node's children number {}, but it was given {}", childNodes.size(),
                                   children.size()));
  return container(nodeKind, recordType, childKeys, std::move(children));
}

} // namespace cofactor
