#include "cofactor/signature.h"

#include "cofactor/error.h"
#include "runtime/SizeFormula.h"

#include <fmt/ranges.h>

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

struct InputChecker::Rules {
  struct Leaf {
    std::string name, site;
    LeafType type;
  };
  struct Place {
    size_t leaf, axis;
  };
  struct Condition {
    Place place;
    SizeFormula size;
  };

  void addDimension(Place place) {
    const Leaf &leaf = leaves[place.leaf];
    const std::string &text = leaf.type.dims[place.axis];
    if (text == "_")
      return;
    std::optional<SizeFormula> size = SizeFormula::parse(text, symbols);
    if (!size)
      throw Error::at(leaf.site, fmt::format("`{}` in the type of `{}` is not a size", text, leaf.name));
    sources.resize(symbols.size());
    if (size->kind == SizeFormula::Kind::Symbol && !sources[size->value])
      sources[size->value] = place;
    else
      conditions.push_back({place, std::move(*size)});
  }

  Error mismatch(size_t index, const Tensor &input, std::string_view detail) const {
    const Leaf &leaf = leaves[index];
    return Error::at(leaf.site, fmt::format("input `{}` is {}, but `{}` takes {}{}", leaf.name,
                                            input.typeText(), function, leaf.type.str(), detail));
  }

  Error violation(const Condition &condition, std::span<const Tensor> inputs,
                  std::span<const int64_t> values) const {
    auto [leaf, axis] = condition.place;
    std::optional<int64_t> wanted = condition.size.evaluate(values);
    std::string detail = fmt::format(": axis {} has size {}, not {}", axis, inputs[leaf].shape()[axis],
                                     wanted ? std::to_string(*wanted) : leaves[leaf].type.dims[axis]);
    const char *separator = ", since";
    for (size_t symbol = 0; symbol < symbols.size(); ++symbol)
      if (const std::optional<Place> &source = sources[symbol];
          source && condition.size.uses(static_cast<int64_t>(symbol))) {
        detail += fmt::format("{} {} = {} from axis {} of `{}`", separator, symbols[symbol], values[symbol],
                              source->axis, leaves[source->leaf].name);
        separator = " and";
      }
    return mismatch(leaf, inputs[leaf], detail);
  }

  std::string function;
  std::vector<Leaf> leaves;
  std::vector<std::string> symbols;
  /// For each symbol, the first place where it stands alone.
  std::vector<std::optional<Place>> sources;
  std::vector<Condition> conditions;
};

InputChecker::InputChecker(const Signature &signature) {
  auto made = std::make_shared<Rules>();
  made->function = signature.name;
  for (const Parameter &parameter : signature.parameters) {
    std::vector<std::string> names = parameter.tree.leafPaths(parameter.name);
    assert(names.size() == parameter.leaves.size());
    for (size_t i = 0; i < names.size(); ++i) {
      made->leaves.push_back({names[i], parameter.site, parameter.leaves[i]});
      for (size_t axis = 0; axis < parameter.leaves[i].dims.size(); ++axis)
        made->addDimension({made->leaves.size() - 1, axis});
    }
  }
  for (const Rules::Condition &condition : made->conditions)
    for (size_t symbol = 0; symbol < made->symbols.size(); ++symbol)
      if (!made->sources[symbol] && condition.size.uses(static_cast<int64_t>(symbol)))
        throw Error::at(
            made->leaves[condition.place.leaf].site,
            fmt::format("size symbol `{}` never stands alone as a dimension, so no input gives its value",
                        made->symbols[symbol]));
  rules = std::move(made);
}

void InputChecker::check(std::span<const Tensor> inputs) const {
  if (inputs.size() != rules->leaves.size())
    throw Error::plain(fmt::format("`{}` takes {} tensors, but was given {}", rules->function,
                                   rules->leaves.size(), inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const LeafType &type = rules->leaves[i].type;
    if (inputs[i].rank() != type.dims.size())
      throw rules->mismatch(i, inputs[i],
                            fmt::format(": the rank is {}, not {}", inputs[i].rank(), type.dims.size()));
    if (inputs[i].dtype() != type.dtype)
      throw rules->mismatch(i, inputs[i], "");
  }
  thread_local std::vector<int64_t> values;
  values.clear();
  for (const std::optional<Rules::Place> &source : rules->sources)
    values.push_back(source ? inputs[source->leaf].shape()[source->axis] : 0);
  for (const Rules::Condition &condition : rules->conditions)
    if (condition.size.evaluate(values) != inputs[condition.place.leaf].shape()[condition.place.axis])
      throw rules->violation(condition, inputs, values);
}

} // namespace cofactor
