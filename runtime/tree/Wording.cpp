#include "runtime/tree/Wording.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>

namespace cofactor::trees {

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

std::optional<std::string> parseQuoted(TextCursor &cursor) {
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

std::string describe(const TreePath &path) { return path.isRoot() ? "the root" : "`" + path.str() + "`"; }

std::string describe(const TreeDef &node) {
  if (node.isMetadata())
    return node.kind() == Kind::None ? "None" : "the metadata " + describe(node.value());
  if (node.kind() == Kind::Leaf)
    return "a leaf";
  if (node.hasKeys())
    return node.kind() == Kind::Dict ? "a dict" : "a record of type `" + node.typeName() + "`";
  size_t count = node.children().size();
  return fmt::format("a {} of {} item{}", node.kind() == Kind::Tuple ? "tuple" : "list", count,
                     count == 1 ? "" : "s");
}

std::string describe(const Metadata &value) {
  std::string text = value.str();
  size_t end = 200;
  // A cut inside a UTF-8 sequence would make the whole message undecodable.
  while (end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80)
    ++end;
  return end < text.size() ? text.substr(0, end) + "..." : text;
}

std::optional<std::string> nodeDifference(const TreeDef &a, const TreeDef &b) {
  if (a.kind() != b.kind() || a.typeName() != b.typeName() || (a.isMetadata() && a.value() != b.value()) ||
      (!a.hasKeys() && a.children().size() != b.children().size()))
    return fmt::format("one has {}, and the other {}", describe(a), describe(b));
  if (a.keys() == b.keys())
    return std::nullopt;
  for (auto [one, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    for (const std::string &key : one->keys())
      if (!other->find(key))
        return fmt::format("only the {} has the key {}", one == &a ? "first" : "second", quote(key));
  auto [first, second] = std::ranges::mismatch(a.keys(), b.keys());
  return fmt::format("the keys stand in different orders: one has {} where the other has {}", quote(*first),
                     quote(*second));
}

} // namespace cofactor::trees
