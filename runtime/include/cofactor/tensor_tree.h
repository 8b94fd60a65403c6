// Trees with their tensors: building, editing and stacking them, and calling functions on them.
#pragma once

#include "cofactor/function.h"
#include "cofactor/tree.h"

namespace cofactor {

/// A TreeDef with a tensor for each leaf. Copies and edits share the tensors' elements. Misuse throws Error.
class COF_API Tree {
public:
  using Fields = std::vector<std::pair<std::string, Tree>>;

  /// None.
  Tree() = default;
  COF_ASSIGNS_TO_VARIABLES(Tree);
  Tree(Tensor leaf);
  static Tree tuple(const std::vector<Tree> &children);
  static Tree list(const std::vector<Tree> &children);
  static Tree dict(const Fields &items);
  static Tree record(std::string typeName, const Fields &fields, const NamedMetadata &metadata = {});
  static Tree metadata(Metadata value);

  static Tree unflatten(TreeDef def, std::vector<Tensor> leaves);
  std::pair<std::vector<Tensor>, TreeDef> flatten() const { return {tensors, structure}; }
  const TreeDef &def() const { return structure; }
  const std::vector<Tensor> &leaves() const { return tensors; }
  /// The leaves in the order of those of `wanted`. Dicts and records match each other by key, and tuples
  /// match lists. Metadata that `wanted` lacks is passed over. Messages give paths from `root`.
  std::vector<Tensor> leavesAs(const TreeDef &wanted, const TreePath &root = {}) const;

  Tree at(const TreePath &path) const;
  Tensor tensor(const TreePath &path = {}) const;
  Metadata metadataAt(const TreePath &path) const;

  // The edits of TreeDef.
  [[nodiscard]] Tree insert(const TreePath &path, const Tree &node) const;
  [[nodiscard]] Tree remove(const TreePath &path) const;
  [[nodiscard]] Tree replace(const TreePath &path, const Tree &node) const;
  [[nodiscard]] Tree rename(const TreePath &path, std::string key) const;
  [[nodiscard]] Tree withTypeName(const TreePath &path, std::string typeName) const;
  [[nodiscard]] Tree withMetadata(const TreePath &path, Metadata value) const;
  /// The leaf's tensor becomes the value.
  [[nodiscard]] Tree leafToMetadata(const TreePath &path) const;
  /// The value must be a tensor, or a bool or a number, which makes a `bool`, `i64` or `f64` scalar.
  [[nodiscard]] Tree metadataToLeaf(const TreePath &path) const;

  [[nodiscard]] Tree map(const std::function<Tensor(const Tensor &)> &change) const;
  /// Pairs each leaf with that of `other.leavesAs(def())`, whatever the values of the metadata of `other`.
  [[nodiscard]] Tree map(const Tree &other,
                         const std::function<Tensor(const Tensor &, const Tensor &)> &combine) const;

  /// As TreeDef::stack(). Each leaf gains a leading axis.
  static Tree stack(const std::vector<Tree> &trees, const MetadataPolicy &policy = MetadataPolicy::gather());
  /// The members' leaves are views of this tree's, and keep their memory alive.
  std::vector<Tree> unstack(std::optional<size_t> count = std::nullopt) const;

  /// As TreeDef::str(), with the type of each leaf.
  std::string str() const;

private:
  TreeDef structure = TreeDef::none();
  std::vector<Tensor> tensors;
};

COF_API std::ostream &operator<<(std::ostream &stream, const Tree &tree);

/// Takes a tree for each parameter, matched as by Tree::leavesAs().
COF_API Tree call(const Function &function, const std::vector<Tree> &arguments);

} // namespace cofactor
