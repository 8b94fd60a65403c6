// A description is a sequence of lines `key length:text`. The length spares the text any escaping.
#include "runtime/library/Description.h"

#include "cofactor/error.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>

namespace cofactor {
namespace {

class Writer {
public:
  /// A NUL, which a site can quote from a source line, would end the C string, so it becomes a blank.
  void field(std::string_view key, std::string_view value) {
    std::string line = fmt::format("{} {}:{}\n", key, value.size(), value);
    std::ranges::replace(line, '\0', ' ');
    text += line;
  }

  void leaves(const std::vector<LeafType> &types) {
    for (const LeafType &type : types) {
      field("leaf", nameOf(type.dtype));
      for (const std::string &dim : type.dims)
        field("dim", dim);
    }
  }

  std::string text;
};

Error damaged(std::string_view reason) {
  return Error::plain(fmt::format("the library's description is damaged: {}", reason));
}

class Reader {
public:
  explicit Reader(std::string_view text) : rest(text) {}

  std::optional<std::string> optional(std::string_view key) {
    if (!rest.starts_with(key) || !rest.substr(key.size()).starts_with(' '))
      return std::nullopt;
    size_t length = 0;
    const char *end = rest.data() + rest.size();
    auto [colon, error] = std::from_chars(rest.data() + key.size() + 1, end, length);
    std::string_view tail(colon, end);
    if (error != std::errc() || !tail.starts_with(':') || length >= tail.size() - 1 ||
        tail[length + 1] != '\n')
      throw damaged(fmt::format("`{}` has a wrong length", key));
    rest = tail.substr(length + 2);
    return std::string(tail.substr(1, length));
  }

  std::string required(std::string_view key) {
    if (std::optional<std::string> value = optional(key))
      return *value;
    throw damaged(fmt::format("expected `{}`", key));
  }

  std::vector<std::string> repeated(std::string_view key) {
    std::vector<std::string> values;
    while (std::optional<std::string> value = optional(key))
      values.push_back(std::move(*value));
    return values;
  }

  TreeDef tree(std::string_view key) {
    if (std::optional<TreeDef> parsed = TreeDef::parse(required(key)))
      return *parsed;
    throw damaged(fmt::format("`{}` is not a tree", key));
  }

  std::vector<LeafType> leavesOf(const TreeDef &tree) {
    std::vector<LeafType> types(tree.leafCount());
    for (LeafType &type : types) {
      std::optional<DType> dtype = parseDType(required("leaf"));
      if (!dtype)
        throw damaged("a leaf has an unknown dtype");
      type = {*dtype, repeated("dim")};
    }
    return types;
  }

  bool atEnd() const { return rest.empty(); }

private:
  std::string_view rest;
};

} // namespace

std::string LibraryDescription::serialize() const {
  Writer writer;
  writer.field("target", target);
  writer.field("cpu", cpu);
  for (const std::string &feature : features)
    writer.field("feature", feature);
  for (const std::string &routine : routines)
    writer.field("routine", routine);
  writer.field("function", signature.name);
  for (const Parameter &parameter : signature.parameters) {
    writer.field("parameter", parameter.name);
    writer.field("site", parameter.site);
    writer.field("tree", parameter.tree.str());
    writer.leaves(parameter.leaves);
  }
  writer.field("result", signature.resultTree.str());
  writer.leaves(signature.results);
  for (const std::string &callback : signature.callbacks)
    writer.field("callback", callback);
  writer.field("end", "");
  return writer.text;
}

LibraryDescription LibraryDescription::parse(std::string_view text) {
  Reader reader(text);
  LibraryDescription description;
  description.target = reader.required("target");
  description.cpu = reader.required("cpu");
  description.features = reader.repeated("feature");
  description.routines = reader.repeated("routine");
  Signature &signature = description.signature;
  signature.name = reader.required("function");
  while (std::optional<std::string> name = reader.optional("parameter")) {
    Parameter &parameter = signature.parameters.emplace_back();
    parameter.name = *name;
    parameter.site = reader.required("site");
    parameter.tree = reader.tree("tree");
    parameter.leaves = reader.leavesOf(parameter.tree);
  }
  signature.resultTree = reader.tree("result");
  signature.results = reader.leavesOf(signature.resultTree);
  signature.callbacks = reader.repeated("callback");
  reader.required("end");
  if (!reader.atEnd())
    throw damaged("text follows its end");
  return description;
}

} // namespace cofactor
