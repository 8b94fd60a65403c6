// Trees whose leaves stay in step with their TreeDef.
#include "cofactor/error.h"
#include "cofactor/tensor_tree.h"
#include "runtime/tree/Wording.h"

#include <fmt/format.h>
#include <ostream>

namespace cofactor {
namespace {

using trees::describe;

std::vector<TreeDef> split(const std::vector<Tree> &children, std::vector<Tensor> &leaves) {
  std::vector<TreeDef> defs;
  for (const Tree &child : children) {
    defs.push_back(child.def());
    leaves.insert(leaves.end(), child.leaves().begin(), child.leaves().end());
  }
  return defs;
}

TreeDef::Fields split(const Tree::Fields &fields, std::vector<Tensor> &leaves) {
  TreeDef::Fields defs;
  for (const auto &[key, child] : fields) {
    defs.emplace_back(key, child.def());
    leaves.insert(leaves.end(), child.leaves().begin(), child.leaves().end());
  }
  return defs;
}

std::vector<Tensor> spliced(std::vector<Tensor> leaves, size_t first, size_t removed,
                            const std::vector<Tensor> &added) {
  leaves.insert(leaves.erase(leaves.begin() + first, leaves.begin() + first + removed), added.begin(),
                added.end());
  return leaves;
}

std::optional<Tensor> tensorOf(const Metadata &value) {
  switch (value.kind()) {
  case Metadata::Kind::Bool:
    return Tensor::scalar(value.asBool());
  case Metadata::Kind::Integer:
    return Tensor::scalar(value.asInteger());
  case Metadata::Kind::Float:
    return Tensor::scalar(value.asFloat());
  case Metadata::Kind::Tensor:
    // A leaf may be written, and metadata may not.
    return Tensor::copyOf(value.asTensor().ref());
  default:
    return std::nullopt;
  }
}

} // namespace

Tree::Tree(Tensor leaf) : structure(TreeDef::leaf()), tensors{std::move(leaf)} {}

Tree Tree::tuple(const std::vector<Tree> &children) {
  Tree tree;
  tree.structure = TreeDef::tuple(split(children, tree.tensors));
  return tree;
}

Tree Tree::list(const std::vector<Tree> &children) {
  Tree tree;
  tree.structure = TreeDef::list(split(children, tree.tensors));
  return tree;
}

Tree Tree::dict(const Fields &items) {
  Tree tree;
  tree.structure = TreeDef::dict(split(items, tree.tensors));
  return tree;
}

Tree Tree::record(std::string typeName, const Fields &fields, const NamedMetadata &metadata) {
  Tree tree;
  tree.structure = TreeDef::record(std::move(typeName), split(fields, tree.tensors), metadata);
  return tree;
}

Tree Tree::metadata(Metadata value) { return unflatten(TreeDef::metadata(std::move(value)), {}); }

Tree Tree::unflatten(TreeDef def, std::vector<Tensor> leaves) {
  if (def.leafCount() != leaves.size())
    throw Error::plain(fmt::format("the tree has {} {}, but was given {}", def.leafCount(),
                                   def.leafCount() == 1 ? "leaf" : "leaves", leaves.size()));
  Tree tree;
  tree.structure = std::move(def);
  tree.tensors = std::move(leaves);
  return tree;
}

Tree Tree::at(const TreePath &path) const {
  TreeDef node = structure.at(path);
  std::span leaves = std::span(tensors).subspan(structure.leavesBefore(path), node.leafCount());
  return unflatten(std::move(node), {leaves.begin(), leaves.end()});
}

Tensor Tree::tensor(const TreePath &path) const {
  if (TreeDef node = structure.at(path); node.kind() != TreeDef::Kind::Leaf)
    throw Error::plain(fmt::format("{} is {}, not a leaf", describe(path), describe(node)));
  return tensors[structure.leavesBefore(path)];
}

Metadata Tree::metadataAt(const TreePath &path) const {
  TreeDef node = structure.at(path);
  if (!node.isMetadata())
    throw Error::plain(fmt::format("{} is {}, not metadata", describe(path), describe(node)));
  return node.value();
}

Tree Tree::insert(const TreePath &path, const Tree &node) const {
  TreeDef edited = structure.insert(path, node.structure);
  size_t first = edited.leavesBefore(path);
  return unflatten(std::move(edited), spliced(tensors, first, 0, node.tensors));
}

Tree Tree::remove(const TreePath &path) const {
  TreeDef edited = structure.remove(path);
  size_t removed = structure.leafCount() - edited.leafCount();
  return unflatten(std::move(edited), spliced(tensors, structure.leavesBefore(path), removed, {}));
}

Tree Tree::replace(const TreePath &path, const Tree &node) const {
  TreeDef edited = structure.replace(path, node.structure);
  size_t removed = structure.leafCount() + node.tensors.size() - edited.leafCount();
  return unflatten(std::move(edited), spliced(tensors, structure.leavesBefore(path), removed, node.tensors));
}

Tree Tree::rename(const TreePath &path, std::string key) const {
  return unflatten(structure.rename(path, std::move(key)), tensors);
}

Tree Tree::withTypeName(const TreePath &path, std::string typeName) const {
  return unflatten(structure.withTypeName(path, std::move(typeName)), tensors);
}

Tree Tree::withMetadata(const TreePath &path, Metadata value) const {
  return unflatten(structure.withMetadata(path, std::move(value)), tensors);
}

Tree Tree::leafToMetadata(const TreePath &path) const { return replace(path, metadata(tensor(path))); }

Tree Tree::metadataToLeaf(const TreePath &path) const {
  Metadata value = metadataAt(path);
  std::optional<Tensor> leaf = tensorOf(value);
  if (!leaf)
    throw Error::plain(fmt::format("{} cannot become a leaf: {} is neither a number nor a tensor",
                                   describe(path), describe(value)));
  return replace(path, *leaf);
}

Tree Tree::map(const std::function<Tensor(const Tensor &)> &change) const {
  Tree tree = *this;
  for (Tensor &leaf : tree.tensors)
    leaf = change(leaf);
  return tree;
}

std::string Tree::str() const {
  return structure.print([&](size_t i) { return tensors[i].typeText(); });
}

std::ostream &operator<<(std::ostream &stream, const Tree &tree) { return stream << tree.str(); }

} // namespace cofactor
