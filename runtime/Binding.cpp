#include "runtime/Binding.h"

#include "runtime/SizeFormula.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace cofactor {
namespace {

using SymbolValues = std::map<std::string, int64_t>;

std::string substituted(const std::string &dim, const SymbolValues &values) {
  auto isInWord = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  std::string text;
  for (auto next = dim.begin(); next != dim.end();) {
    auto end = std::max(next + 1, std::find_if_not(next, dim.end(), isInWord));
    std::string word(next, end);
    auto value = values.find(word);
    bool isCalled = end != dim.end() && *end == '(';
    text += value == values.end() || isCalled ? word : std::to_string(value->second);
    next = end;
  }
  std::vector<std::string> symbols;
  std::optional<SizeFormula> size = SizeFormula::parse(text, symbols);
  std::optional<int64_t> constant = size && symbols.empty() ? size->evaluate({}) : std::nullopt;
  return constant ? std::to_string(*constant) : text;
}

void substitute(std::vector<LeafType> &types, const SymbolValues &values) {
  for (LeafType &type : types)
    for (std::string &dim : type.dims)
      dim = substituted(dim, values);
}

/// Adds the value of each symbol that is a whole dimension of `type`.
void addSymbols(SymbolValues &values, const LeafType &type, const Extents &shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::string> symbols;
    std::optional<SizeFormula> size = SizeFormula::parse(type.dims[axis], symbols);
    if (size && size->kind == SizeFormula::Kind::Symbol && symbols[0] != "_")
      values.emplace(symbols[0], shape[axis]);
  }
}

TreeDef withoutLeaf(const TreeDef &tree, size_t position) {
  std::vector<TreePath> paths;
  tree.walk([&](const TreePath &path, const TreeDef &node) {
    if (node.kind() == TreeDef::Kind::Leaf)
      paths.push_back(path);
  });
  return tree.replace(paths[position], TreeDef::none());
}

} // namespace

Signature withoutInput(Signature signature, size_t position, const Extents &shape) {
  auto parameter = signature.parameters.begin();
  for (; position >= parameter->leaves.size(); ++parameter)
    position -= parameter->leaves.size();

  SymbolValues values;
  addSymbols(values, parameter->leaves[position], shape);

  parameter->leaves.erase(parameter->leaves.begin() + static_cast<ptrdiff_t>(position));
  if (parameter->leaves.empty())
    signature.parameters.erase(parameter);
  else
    parameter->tree = withoutLeaf(parameter->tree, position);
  for (Parameter &other : signature.parameters)
    substitute(other.leaves, values);
  substitute(signature.results, values);
  return signature;
}

Signature withShapes(Signature signature, std::span<const Extents> shapes) {
  SymbolValues values;
  auto shape = shapes.begin();
  for (Parameter &parameter : signature.parameters)
    for (LeafType &leaf : parameter.leaves) {
      addSymbols(values, leaf, *shape);
      std::ranges::transform(*shape++, leaf.dims.begin(), [](int64_t size) { return std::to_string(size); });
    }
  substitute(signature.results, values);
  // Every call then fails, with an error at the line that asks for this size.
  for (LeafType &result : signature.results)
    std::ranges::replace_if(result.dims, [](const std::string &dim) { return dim.starts_with('-'); }, "_");
  return signature;
}

} // namespace cofactor
