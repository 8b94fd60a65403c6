// Trees as text: printed, parsed and serialized. docs/trees.md has the grammar.
#include "cofactor/error.h"
#include "cofactor/tree.h"
#include "runtime/tree/Wording.h"

#include <charconv>
#include <fmt/ranges.h>
#include <ostream>
#include <zlib.h>

namespace cofactor {
namespace {

using Kind = TreeDef::Kind;
using trees::quote;

constexpr std::string_view formatName = "cofactor-tree ";

bool isWordCharacter(unsigned char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.' ||
         c == '+' || c == '-';
}

std::string printName(const std::string &name) {
  return !name.empty() && std::ranges::all_of(name, isWordCharacter) ? name : quote(name);
}

template <typename T>
std::string printScalar(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else {
    std::string text = fmt::format("{}", value);
    return std::is_floating_point_v<T> && text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
}

std::string printTensor(const Tensor &tensor) {
  std::string elements;
  visitDType(tensor.dtype(), [&]<typename T>(T) {
    for (T element : std::span(tensor.data<T>(), tensor.size()))
      elements += (elements.empty() ? "" : ", ") + printScalar(element);
  });
  return fmt::format("{}[{}]{{{}}}", nameOf(tensor.dtype()), fmt::join(tensor.shape(), ", "), elements);
}

std::string printTree(const TreeDef &tree, const std::function<std::string(size_t)> &leafText,
                      size_t &nextLeaf) {
  if (tree.kind() == Kind::Leaf)
    return leafText(nextLeaf++);
  if (tree.isMetadata())
    return tree.value().str();
  std::string items;
  for (size_t i = 0; i < tree.children().size(); ++i) {
    items += i > 0 ? ", " : "";
    if (tree.hasKeys())
      items += tree.kind() == Kind::Dict ? quote(tree.keys()[i]) + ": " : printName(tree.keys()[i]) + "=";
    items += printTree(tree.children()[i], leafText, nextLeaf);
  }
  if (tree.kind() == Kind::Record)
    return printName(tree.typeName()) + "(" + items + ")";
  if (tree.kind() == Kind::Tuple)
    return "(" + items + (tree.children().size() == 1 ? ",)" : ")");
  return tree.kind() == Kind::List ? "[" + items + "]" : "{" + items + "}";
}

template <typename T>
std::optional<T> parseScalar(std::string_view word) {
  if constexpr (std::is_same_v<T, bool>) {
    return word == "True" || word == "False" ? std::optional(word == "True") : std::nullopt;
  } else {
    T value{};
    auto [end, fault] = std::from_chars(std::to_address(word.begin()), std::to_address(word.end()), value);
    return fault == std::errc() && end == std::to_address(word.end()) ? std::optional(value) : std::nullopt;
  }
}

/// Throws Error.
class Parser {
public:
  explicit Parser(std::string_view text) : cursor(text) {}

  TreeDef whole() {
    TreeDef parsed = tree(0);
    require(cursor.atEnd());
    return parsed;
  }

private:
  static void require(bool isWellFormed) {
    if (!isWellFormed)
      throw Error::plain("the serialized tree is damaged: its text is not that of a tree");
  }

  static void requireRoom(int depth, int maxDepth) {
    if (depth >= maxDepth)
      throw Error::plain(fmt::format("the serialized tree is nested more than {} deep", maxDepth));
  }

  template <typename T>
  static T required(std::optional<T> value) {
    require(value.has_value());
    return std::move(*value);
  }

  template <typename ReadItem>
  void itemsUpTo(std::string_view closer, ReadItem readItem) {
    for (bool separated = true; !cursor.take(closer); separated = cursor.take(",")) {
      require(separated);
      readItem();
    }
  }

  template <typename T>
  std::vector<T> scalarsUpTo(std::string_view closer) {
    std::vector<T> scalars;
    itemsUpTo(closer,
              [&] { scalars.push_back(required(parseScalar<T>(cursor.takeWhile(isWordCharacter)))); });
    return scalars;
  }

  std::string name() {
    if (cursor.take("\""))
      return required(trees::parseQuoted(cursor));
    std::string_view word = cursor.takeWhile(isWordCharacter);
    require(!word.empty());
    return std::string(word);
  }

  Metadata metadata(int depth) {
    if (cursor.take("\""))
      return required(trees::parseQuoted(cursor));
    std::string_view word = cursor.takeWhile(isWordCharacter);
    if (word == "None")
      return {};
    if (word == "list" || word == "gathered") {
      requireRoom(depth, Metadata::maxDepth);
      require(cursor.take("["));
      std::vector<Metadata> items;
      itemsUpTo("]", [&] { items.push_back(metadata(depth + 1)); });
      return word == "list" ? Metadata::list(std::move(items)) : Metadata::gathered(std::move(items));
    }
    if (std::optional<DType> dtype = parseDType(word))
      return tensor(*dtype);
    if (std::optional<bool> truth = parseScalar<bool>(word))
      return *truth;
    if (word.find_first_not_of("-0123456789") == std::string_view::npos)
      return required(parseScalar<int64_t>(word));
    return required(parseScalar<double>(word));
  }

  Tensor tensor(DType dtype) {
    require(cursor.take("["));
    Extents shape = scalarsUpTo<int64_t>("]");
    require(cursor.take("{"));
    return visitDType(dtype, [&]<typename T>(T) {
      std::vector<T> elements = scalarsUpTo<T>("}");
      require(checkedByteCount(dtype, shape) == elements.size() * sizeof(T));
      return Tensor::of(elements, shape);
    });
  }

  std::vector<TreeDef> children(std::string_view closer, int depth) {
    requireRoom(depth, TreeDef::maxDepth);
    std::vector<TreeDef> read;
    itemsUpTo(closer, [&] { read.push_back(tree(depth + 1)); });
    return read;
  }

  TreeDef::Fields fields(Kind kind, int depth) {
    requireRoom(depth, TreeDef::maxDepth);
    bool isDict = kind == Kind::Dict;
    TreeDef::Fields read;
    itemsUpTo(isDict ? "}" : ")", [&] {
      require(!isDict || TextCursor(cursor).take("\""));
      std::string key = name();
      require(cursor.take(isDict ? ":" : "="));
      read.emplace_back(std::move(key), tree(depth + 1));
    });
    return read;
  }

  TreeDef tree(int depth) {
    if (cursor.take("*"))
      return TreeDef::leaf();
    if (cursor.take("("))
      return TreeDef::tuple(children(")", depth));
    if (cursor.take("["))
      return TreeDef::list(children("]", depth));
    if (cursor.take("{"))
      return TreeDef::dict(fields(Kind::Dict, depth));
    TextCursor start = cursor;
    if (std::string typeName = name(); cursor.take("("))
      return TreeDef::record(std::move(typeName), fields(Kind::Record, depth));
    cursor = start;
    return TreeDef::metadata(metadata(0));
  }

  TextCursor cursor;
};

void refuseHostObjects(const TreePath &path, const Metadata &value) {
  if (value.kind() == Metadata::Kind::Opaque)
    throw Error::plain(
        fmt::format("the tree cannot be serialized: {} holds the host object {}; remove it, or "
                    "change it to plain metadata",
                    trees::describe(path), trees::describe(value)));
  if (value.kind() == Metadata::Kind::List || value.kind() == Metadata::Kind::Gathered)
    for (const Metadata &item : value.items())
      refuseHostObjects(path, item);
}

std::string firstLine(std::string_view body) {
  return fmt::format("{}{} {:08x}\n", formatName, TreeDef::formatVersion,
                     crc32_z(0, reinterpret_cast<const Bytef *>(body.data()), body.size()));
}

} // namespace

std::string Metadata::str() const {
  switch (kind()) {
  case Kind::None:
    return "None";
  case Kind::Bool:
    return printScalar(asBool());
  case Kind::Integer:
    return printScalar(asInteger());
  case Kind::Float:
    return printScalar(asFloat());
  case Kind::String:
    return quote(asString());
  case Kind::Tensor:
    return printTensor(asTensor());
  case Kind::Opaque:
    return "<" + asOpaque().str() + ">";
  case Kind::List:
  case Kind::Gathered:
    break;
  }
  std::string text;
  for (const Metadata &item : items())
    text += (text.empty() ? "" : ", ") + item.str();
  return (kind() == Kind::List ? "list[" : "gathered[") + text + "]";
}

std::string TreeDef::str() const {
  return print([](size_t) { return "*"; });
}

std::string TreeDef::print(const std::function<std::string(size_t)> &leafText) const {
  size_t nextLeaf = 0;
  return printTree(*this, leafText, nextLeaf);
}

std::optional<TreeDef> TreeDef::parse(std::string_view text) {
  try {
    return Parser(text).whole();
  } catch (const Error &) {
    return std::nullopt;
  }
}

std::string TreeDef::serialize() const {
  walk([](const TreePath &path, const TreeDef &node) { refuseHostObjects(path, node.staticValue); });
  std::string body = str() + "\n";
  return firstLine(body) + body;
}

TreeDef TreeDef::deserialize(std::string_view text) {
  if (!text.starts_with(formatName))
    throw Error::plain("this is not a serialized tree: it does not start with `cofactor-tree`");
  std::optional<uint64_t> version =
      parseScalar<uint64_t>(TextCursor(text.substr(formatName.size())).takeWhile(isWordCharacter));
  if (version && *version > formatVersion)
    throw Error::plain(
        fmt::format("the tree was serialized in format version {}, and this Cofactor reads up to "
                    "version {}; use a newer Cofactor",
                    *version, formatVersion));
  std::string_view body = text.substr(std::min(text.find('\n'), text.size() - 1) + 1);
  if (!text.starts_with(firstLine(body)))
    throw Error::plain("the serialized tree is damaged: its text does not match its first line");
  return Parser(body).whole();
}

std::ostream &operator<<(std::ostream &stream, const Metadata &value) { return stream << value.str(); }

std::ostream &operator<<(std::ostream &stream, const TreeDef &tree) { return stream << tree.str(); }

} // namespace cofactor
