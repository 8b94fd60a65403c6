// The structure of a tree of tensors, without its leaves.
#pragma once

#include "cofactor/metadata.h"
#include "cofactor/tree_path.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cofactor {

/// The first place at which two trees differ.
struct COF_API TreeMismatch {
  TreePath path;
  /// `one has a leaf, and the other None`.
  std::string how;

  /// "the trees differ at `a.0`: one has a leaf, and the other None".
  std::string str() const;
};

/// What stacking makes of the values that the trees hold at one metadata node.
class COF_API MetadataPolicy {
public:
  using Combine = std::function<Metadata(const TreePath &, const std::vector<Metadata> &)>;

  /// Keeps a value that all agree on, and gathers the others, so that unstacking gives the originals back.
  static MetadataPolicy gather();
  /// Throws an Error that names the path and two values that differ.
  static MetadataPolicy requireEqual();
  static MetadataPolicy first();
  /// `combine` sees every metadata node, also where the values agree. If it returns a gathered value, that
  /// must have an item for each tree.
  static MetadataPolicy custom(Combine combine);

  /// `mustCount` says that no leaf will tell how many trees there were.
  Metadata apply(const TreePath &path, const std::vector<Metadata> &values, bool mustCount) const;

private:
  enum class Rule : uint8_t { Gather, RequireEqual, First, Custom };
  explicit MetadataPolicy(Rule rule, Combine combine = nullptr) : rule(rule), combine(std::move(combine)) {}

  Rule rule;
  Combine combine;
};

/// An ordinary value. Leaves are numbered from left to right; dicts keep their order. Misuse throws Error.
class COF_API TreeDef {
public:
  /// None, String and Metadata are the metadata nodes: Metadata holds each value that the other two do not.
  enum class Kind : uint8_t { Leaf, Tuple, List, Dict, None, String, Record, Metadata };
  /// The most containers that may stand inside one another.
  static constexpr int maxDepth = 200;
  static constexpr int formatVersion = 1;
  using Fields = std::vector<std::pair<std::string, TreeDef>>;

  /// A leaf.
  TreeDef() = default;
  COF_ASSIGNS_TO_VARIABLES(TreeDef);
  static TreeDef leaf() { return {}; }
  static TreeDef tuple(std::vector<TreeDef> children);
  static TreeDef list(std::vector<TreeDef> children);
  static TreeDef dict(std::vector<std::string> keys, std::vector<TreeDef> children);
  static TreeDef dict(Fields items);
  /// A named tuple, or an object of a host's class. `metadata` becomes metadata nodes after the fields, so
  /// that paths reach both alike.
  static TreeDef record(std::string typeName, Fields fields, const NamedMetadata &metadata = {});
  static TreeDef none();
  static TreeDef string(std::string text);
  static TreeDef metadata(Metadata value);

  /// Reads what str() writes, but for host objects. Gives nothing for any other text.
  static std::optional<TreeDef> parse(std::string_view text);
  /// The tree whose leafPaths(root) are `paths` in some order: keys 0 to n - 1 make a list, others a dict in
  /// order of appearance. Gives nothing if there are no paths, or if one is both a leaf and a parent.
  static std::optional<TreeDef> fromPaths(std::string_view root, std::span<const std::string> paths);

  Kind kind() const { return nodeKind; }
  const std::vector<TreeDef> &children() const { return childNodes; }
  /// Of a dict or a record: one for each child.
  const std::vector<std::string> &keys() const { return childKeys; }
  /// Of a string.
  const std::string &text() const;
  /// Of a record.
  const std::string &typeName() const { return recordType; }
  bool isMetadata() const;
  bool isContainer() const { return nodeKind != Kind::Leaf && !isMetadata(); }
  bool hasKeys() const { return nodeKind == Kind::Dict || nodeKind == Kind::Record; }
  /// Of a metadata node.
  const Metadata &value() const;
  /// The children of a dict or a record that are metadata nodes.
  NamedMetadata namedMetadata() const;
  /// The step that leads to child `index`.
  std::string stepTo(size_t index) const;
  /// The index of the child that `step` leads to.
  std::optional<size_t> find(std::string_view step) const;

  size_t leafCount() const { return leafTotal; }
  /// `params.w.0` and so on, for the root `params`.
  std::vector<std::string> leafPaths(std::string_view root) const;
  /// Visits each node before its children, from left to right.
  void walk(const std::function<void(const TreePath &, const TreeDef &)> &visit) const;

  bool contains(const TreePath &path) const;
  TreeDef at(const TreePath &path) const;
  /// The number of leaves to the left of the node at `path`.
  size_t leavesBefore(const TreePath &path) const;

  /// `node` comes to stand at `path`: a new key, which goes last, or a position up to the length.
  [[nodiscard]] TreeDef insert(const TreePath &path, TreeDef node) const;
  [[nodiscard]] TreeDef remove(const TreePath &path) const;
  [[nodiscard]] TreeDef replace(const TreePath &path, TreeDef node) const;
  /// Gives the node at `path` another key in its dict or record. It keeps its position.
  [[nodiscard]] TreeDef rename(const TreePath &path, std::string key) const;
  [[nodiscard]] TreeDef withTypeName(const TreePath &path, std::string typeName) const;
  /// Changes the value of the metadata node at `path`.
  [[nodiscard]] TreeDef withMetadata(const TreePath &path, Metadata value) const;
  [[nodiscard]] TreeDef leafToMetadata(const TreePath &path, Metadata value) const;
  [[nodiscard]] TreeDef metadataToLeaf(const TreePath &path) const;
  [[nodiscard]] TreeDef
  mapMetadata(const std::function<Metadata(const TreePath &, const Metadata &)> &change) const;
  /// This container's kind, keys and type name over as many other children.
  [[nodiscard]] TreeDef withChildren(std::vector<TreeDef> children) const;

  /// The trees must be equal but for the values of their metadata.
  static TreeDef stack(const std::vector<TreeDef> &trees,
                       const MetadataPolicy &policy = MetadataPolicy::gather());
  /// Tree i has item i of each gathered value. `count` is needed only if nothing in the tree tells it.
  std::vector<TreeDef> unstack(std::optional<size_t> count = std::nullopt) const;

  /// Python syntax with `*` for a leaf: `{"loss": *, "layers": [*, *], "n": None, "s": "abc", "t": (*,)}`.
  std::string str() const;
  /// The same, with `leafText(i)` for leaf i.
  std::string print(const std::function<std::string(size_t)> &leafText) const;

  /// str() under a line with the format's version and a checksum. Throws Error for a host object.
  std::string serialize() const;
  /// Throws Error for damaged text, and for a version above formatVersion.
  static TreeDef deserialize(std::string_view text);

  size_t hash() const;
  friend COF_API bool operator==(const TreeDef &a, const TreeDef &b);

private:
  static TreeDef container(Kind kind, std::string typeName, std::vector<std::string> keys,
                           std::vector<TreeDef> children);

  Kind nodeKind = Kind::Leaf;
  int depth = 0;
  size_t leafTotal = 1;
  std::vector<TreeDef> childNodes;
  std::vector<std::string> childKeys;
  std::string recordType;
  Metadata staticValue;
};

/// Nothing exactly if `a == b`.
COF_API std::optional<TreeMismatch> mismatch(const TreeDef &a, const TreeDef &b);

COF_API std::ostream &operator<<(std::ostream &stream, const TreeDef &tree);

} // namespace cofactor

template <>
struct std::hash<cofactor::TreeDef> {
  size_t operator()(const cofactor::TreeDef &tree) const { return tree.hash(); }
};
