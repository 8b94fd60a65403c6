#include "cofactor/tree.h"

#include "runtime/TextCursor.h"

#include <algorithm>
#include <cassert>
#include <charconv>
#include <fmt/format.h>

namespace cofactor {
namespace {

using Kind = TreeDef::Kind;

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\')
      quoted += '\\';
    quoted += static_cast<unsigned char>(c) < ' ' ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
  }
  return quoted + '"';
}

/// Reads on from an opening quote.
std::optional<std::string> parseString(TextCursor &cursor) {
  std::string text;
  for (int c = cursor.takeCharacter(); c != '"'; c = cursor.takeCharacter()) {
    if (c == '\\' && (c = cursor.takeCharacter()) == 'x') {
      char digits[] = {static_cast<char>(cursor.takeCharacter()), static_cast<char>(cursor.takeCharacter())};
      if (std::from_chars(digits, std::end(digits), c, 16).ptr != std::end(digits))
        return std::nullopt;
    }
    if (c < 0)
      return std::nullopt;
    text += static_cast<char>(c);
  }
  return text;
}

std::optional<TreeDef> parseTree(TextCursor &cursor, int depth) {
  if (cursor.take("*"))
    return TreeDef::leaf();
  if (cursor.take("None"))
    return TreeDef::none();
  if (cursor.take("\"")) {
    std::optional<std::string> text = parseString(cursor);
    return text ? std::optional(TreeDef::string(*text)) : std::nullopt;
  }
  std::string_view closer = cursor.take("(") ? ")" : cursor.take("[") ? "]" : cursor.take("{") ? "}" : "";
  if (closer.empty() || depth > TextCursor::maxDepth)
    return std::nullopt;
  std::vector<std::string> keys;
  std::vector<TreeDef> children;
  for (bool separated = true; !cursor.take(closer); separated = cursor.take(",")) {
    if (closer == "}") {
      std::optional<std::string> key = cursor.take("\"") ? parseString(cursor) : std::nullopt;
      if (!key || !cursor.take(":"))
        return std::nullopt;
      keys.push_back(*key);
    }
    std::optional<TreeDef> child = parseTree(cursor, depth + 1);
    if (!child || !separated)
      return std::nullopt;
    children.push_back(std::move(*child));
  }
  if (closer == "}")
    return TreeDef::dict(std::move(keys), std::move(children));
  return closer == ")" ? TreeDef::tuple(std::move(children)) : TreeDef::list(std::move(children));
}

/// Each of `suffixes` is empty or starts with a dot.
std::optional<TreeDef> fromSuffixes(const std::vector<std::string_view> &suffixes, int depth) {
  if (suffixes.size() == 1 && suffixes[0].empty())
    return TreeDef::leaf();
  std::vector<std::string> keys;
  std::vector<std::vector<std::string_view>> groups;
  for (std::string_view suffix : suffixes) {
    if (!suffix.starts_with('.') || depth > TextCursor::maxDepth)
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
    addPaths(tree.children()[i],
             path + "." + (tree.kind() == Kind::Dict ? tree.keys()[i] : std::to_string(i)), paths);
}

std::string printTree(const TreeDef &tree, const std::function<std::string(size_t)> &leafText,
                      size_t &nextLeaf) {
  if (tree.kind() == Kind::Leaf)
    return leafText(nextLeaf++);
  if (tree.kind() == Kind::None)
    return "None";
  if (tree.kind() == Kind::String)
    return quote(tree.text());
  std::string items;
  for (size_t i = 0; i < tree.children().size(); ++i) {
    items += i > 0 ? ", " : "";
    items += tree.kind() == Kind::Dict ? quote(tree.keys()[i]) + ": " : "";
    items += printTree(tree.children()[i], leafText, nextLeaf);
  }
  if (tree.kind() == Kind::Tuple)
    return "(" + items + (tree.children().size() == 1 ? ",)" : ")");
  return tree.kind() == Kind::List ? "[" + items + "]" : "{" + items + "}";
}

} // namespace

TreeDef TreeDef::tuple(std::vector<TreeDef> children) {
  TreeDef tree;
  tree.nodeKind = Kind::Tuple;
  tree.childNodes = std::move(children);
  return tree;
}

TreeDef TreeDef::list(std::vector<TreeDef> children) {
  TreeDef tree = tuple(std::move(children));
  tree.nodeKind = Kind::List;
  return tree;
}

TreeDef TreeDef::dict(std::vector<std::string> keys, std::vector<TreeDef> children) {
  assert(keys.size() == children.size());
  TreeDef tree = tuple(std::move(children));
  tree.nodeKind = Kind::Dict;
  tree.childKeys = std::move(keys);
  return tree;
}

TreeDef TreeDef::none() {
  TreeDef tree;
  tree.nodeKind = Kind::None;
  return tree;
}

TreeDef TreeDef::string(std::string text) {
  TreeDef tree;
  tree.nodeKind = Kind::String;
  tree.staticText = std::move(text);
  return tree;
}

std::optional<TreeDef> TreeDef::parse(std::string_view text) {
  TextCursor cursor(text);
  std::optional<TreeDef> tree = parseTree(cursor, 0);
  return cursor.atEnd() ? tree : std::nullopt;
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

size_t TreeDef::leafCount() const {
  size_t count = nodeKind == Kind::Leaf;
  for (const TreeDef &child : childNodes)
    count += child.leafCount();
  return count;
}

std::vector<std::string> TreeDef::leafPaths(std::string_view root) const {
  std::vector<std::string> paths;
  addPaths(*this, std::string(root), paths);
  return paths;
}

std::string TreeDef::str() const {
  return print([](size_t) { return "*"; });
}

std::string TreeDef::print(const std::function<std::string(size_t)> &leafText) const {
  size_t nextLeaf = 0;
  return printTree(*this, leafText, nextLeaf);
}

bool operator==(const TreeDef &a, const TreeDef &b) {
  return a.nodeKind == b.nodeKind && a.childNodes == b.childNodes && a.childKeys == b.childKeys &&
         a.staticText == b.staticText;
}

} // namespace cofactor
