#include "cofactor/signature.h"

#include <fmt/ranges.h>
#include <ostream>

namespace cofactor {

std::string LeafType::str() const {
  return dims.empty() ? std::string(nameOf(dtype))
                      : fmt::format("{}[{}]", nameOf(dtype), fmt::join(dims, ", "));
}

std::vector<std::string> Signature::inputNames() const {
  std::vector<std::string> names;
  for (const Parameter &parameter : parameters)
    std::ranges::move(parameter.tree.leafPaths(parameter.name), std::back_inserter(names));
  return names;
}

std::string Signature::str() const {
  std::vector<std::string> texts;
  texts.reserve(parameters.size());
  for (const Parameter &parameter : parameters)
    texts.push_back(parameter.name + ": " +
                    parameter.tree.print([&](size_t i) { return parameter.leaves[i].str(); }));
  return fmt::format("{}({}) -> {}", name, fmt::join(texts, ", "),
                     resultTree.print([&](size_t i) { return results[i].str(); }));
}

std::ostream &operator<<(std::ostream &stream, const LeafType &type) { return stream << type.str(); }

std::ostream &operator<<(std::ostream &stream, const Signature &signature) {
  return stream << signature.str();
}

} // namespace cofactor
