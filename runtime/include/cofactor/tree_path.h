// The way from the root of a tree to one of its nodes.
#pragma once

#include "cofactor/export.h"

#include <concepts>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

namespace cofactor {

/// Each step is a key, a field's name, or a position in decimal. No steps lead to the root.
class COF_API TreePath {
public:
  struct Step {
    Step(std::string key) : key(std::move(key)) {}
    Step(const char *key) : key(key) {}
    template <std::integral T>
    Step(T position) : key(std::to_string(position)) {}
    std::string key;
  };

  TreePath() = default;
  /// `{"layers", 0, "w"}`. A step may hold any characters.
  TreePath(std::initializer_list<Step> steps);
  /// Reads what str() writes, or throws Error.
  TreePath(const std::string &dotted);
  TreePath(const char *dotted) : TreePath(std::string(dotted)) {}

  const std::vector<std::string> &steps() const { return keys; }
  bool isRoot() const { return keys.empty(); }
  /// Throws Error for the root.
  TreePath parent() const;
  TreePath operator/(Step step) const;

  /// `layers.0.w`. A step that is empty or holds a dot or a quote is quoted: `files."a.txt"`.
  std::string str() const;
  bool operator==(const TreePath &other) const = default;

private:
  std::vector<std::string> keys;
};

COF_API std::ostream &operator<<(std::ostream &stream, const TreePath &path);

} // namespace cofactor
