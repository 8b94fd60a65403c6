// The structure of a tree of tensors, without its leaves.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cofactor {

/// An ordinary value. Leaves are numbered from left to right; dicts keep their order.
class TreeDef {
public:
  enum class Kind : uint8_t { Leaf, Tuple, List, Dict, None, String };

  /// A leaf.
  TreeDef() = default;
  static TreeDef leaf() { return {}; }
  static TreeDef tuple(std::vector<TreeDef> children);
  static TreeDef list(std::vector<TreeDef> children);
  static TreeDef dict(std::vector<std::string> keys, std::vector<TreeDef> children);
  static TreeDef none();
  static TreeDef string(std::string text);

  /// Reads what str() writes. Gives nothing for any other text.
  static std::optional<TreeDef> parse(std::string_view text);
  /// The tree whose leafPaths(root) are `paths` in some order: keys 0 to n - 1 make a list, others a dict in
  /// order of appearance. Gives nothing if there are no paths, or if one is both a leaf and a parent.
  static std::optional<TreeDef> fromPaths(std::string_view root, std::span<const std::string> paths);

  Kind kind() const { return nodeKind; }
  const std::vector<TreeDef> &children() const { return childNodes; }
  /// Of a dict: one for each child.
  const std::vector<std::string> &keys() const { return childKeys; }
  /// Of a string.
  const std::string &text() const { return staticText; }

  size_t leafCount() const;
  /// `params.w.0` and so on, for the root `params`.
  std::vector<std::string> leafPaths(std::string_view root) const;

  /// Python syntax with `*` for a leaf: `{"loss": *, "layers": [*, *], "n": None, "s": "abc", "t": (*,)}`.
  std::string str() const;
  /// The same, with `leafText(i)` for leaf i.
  std::string print(const std::function<std::string(size_t)> &leafText) const;

  friend bool operator==(const TreeDef &a, const TreeDef &b);

private:
  Kind nodeKind = Kind::Leaf;
  std::vector<TreeDef> childNodes;
  std::vector<std::string> childKeys;
  std::string staticText;
};

} // namespace cofactor
