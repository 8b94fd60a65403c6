#include "cofactor/error.h"
#include "cofactor/signature.h"
#include "runtime/PerThread.h"
#include "runtime/SizeFormula.h"

#include <fmt/ranges.h>

namespace cofactor {

struct InputChecker::Rules {
  struct Leaf {
    std::string name, site;
    LeafType type;
    /// The number of axes of the leaves before it.
    size_t firstAxis;
  };
  struct Result {
    std::string name;
    LeafType type;
    /// Absent where the inputs' sizes do not decide it.
    std::vector<std::optional<SizeFormula>> sizes;

    /// -1 if it is not known, or if the call will fail for want of a valid one.
    int64_t size(size_t axis, std::span<const int64_t> values) const {
      return sizes[axis] ? std::max<int64_t>(sizes[axis]->evaluate(values).value_or(-1), -1) : -1;
    }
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
      return freePlaces.push_back(place);
    std::optional<SizeFormula> size = SizeFormula::parse(text, symbols);
    if (!size)
      throw Error::at(leaf.site, fmt::format("`{}` in the type of `{}` is not a size", text, leaf.name));
    sources.resize(symbols.size());
    if (size->kind == SizeFormula::Kind::Symbol && !sources[size->value]) {
      sources[size->value] = place;
      freePlaces.push_back(place);
    } else {
      conditions.push_back({place, std::move(*size)});
    }
  }

  void addResult(std::string name, const LeafType &type) {
    Result &result = results.emplace_back(Result{std::move(name), type, {}});
    for (const std::string &text : type.dims) {
      std::vector<std::string> used = symbols;
      std::optional<SizeFormula> size = SizeFormula::parse(text, used);
      result.sizes.push_back(used.size() == symbols.size() ? size : std::nullopt);
    }
  }

  void checkType(size_t index, const TensorRef &input) const {
    const LeafType &type = leaves[index].type;
    if (input.shape.size() != type.dims.size())
      throw mismatch(index, input,
                     fmt::format(": the rank is {}, not {}", input.shape.size(), type.dims.size()));
    if (input.dtype != type.dtype)
      throw mismatch(index, input, "");
  }

  struct SymbolValues : std::vector<int64_t> {};

  /// The values stay valid until this thread asks for the next ones.
  template <typename SizeAt>
  std::span<const int64_t> symbolValues(const SizeAt &sizeAt) const {
    auto &values = perThread<SymbolValues>();
    values.clear();
    for (const std::optional<Place> &source : sources)
      values.push_back(source ? sizeAt(*source) : 0);
    return values;
  }

  /// Checks the inputs, and gives the symbols' values.
  std::span<const int64_t> solve(std::span<const TensorRef> inputs) const {
    if (inputs.size() != leaves.size())
      throw Error::plain(
          fmt::format("`{}` takes {} tensors, but was given {}", function, leaves.size(), inputs.size()));
    for (size_t i = 0; i < inputs.size(); ++i)
      checkType(i, inputs[i]);
    auto sizeAt = [&](Place place) { return inputs[place.leaf].shape[place.axis]; };
    std::span<const int64_t> values = symbolValues(sizeAt);
    for (const Condition &condition : conditions)
      if (condition.size.evaluate(values) != sizeAt(condition.place))
        throw violation(condition, inputs, values);
    return values;
  }

  Error mismatch(size_t index, const TensorRef &input, std::string_view detail) const {
    const Leaf &leaf = leaves[index];
    return Error::at(leaf.site,
                     fmt::format("input `{}` is {}, but `{}` takes {}{}", leaf.name,
                                 typeText(input.dtype, input.shape), function, leaf.type.str(), detail));
  }

  Error violation(const Condition &condition, std::span<const TensorRef> inputs,
                  std::span<const int64_t> values) const {
    auto [leaf, axis] = condition.place;
    std::optional<int64_t> wanted = condition.size.evaluate(values);
    std::string detail = fmt::format(": axis {} has size {}, not {}", axis, inputs[leaf].shape[axis],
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
  /// The sources and each `_`, in order.
  std::vector<Place> freePlaces;
  std::vector<Condition> conditions;
  size_t inputAxes = 0;
  std::vector<Result> results;
};

InputChecker::InputChecker(const Signature &signature) {
  auto made = std::make_shared<Rules>();
  made->function = signature.name;
  for (const Parameter &parameter : signature.parameters) {
    std::vector<std::string> names = parameter.tree.leafPaths(parameter.name);
    if (names.size() != parameter.leaves.size())
      throw Error::plain(fmt::format("`{}` has {} leaves, but {} types", parameter.name, names.size(),
                                     parameter.leaves.size()));
    for (size_t i = 0; i < names.size(); ++i) {
      made->leaves.push_back({names[i], parameter.site, parameter.leaves[i], made->inputAxes});
      made->inputAxes += parameter.leaves[i].dims.size();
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
  std::vector<std::string> names = signature.resultNames();
  for (size_t i = 0; i < std::min(names.size(), signature.results.size()); ++i)
    made->addResult(names[i], signature.results[i]);
  rules = std::move(made);
}

void InputChecker::check(std::span<const Tensor> inputs) const {
  std::vector<TensorRef> refs(inputs.size());
  std::ranges::transform(inputs, refs.begin(), &Tensor::ref);
  check(refs);
}

void InputChecker::check(std::span<const TensorRef> inputs) const { rules->solve(inputs); }

void InputChecker::checkAlone(size_t index, const TensorRef &input) const {
  rules->checkType(index, input);
  for (const auto &[place, size] : rules->conditions)
    if (place.leaf == index && size.kind == SizeFormula::Kind::Constant &&
        input.shape[place.axis] != size.value)
      throw rules->mismatch(
          index, input,
          fmt::format(": axis {} has size {}, not {}", place.axis, input.shape[place.axis], size.value));
}

void InputChecker::check(std::span<const TensorRef> inputs, std::span<const TensorRef> results) const {
  std::span<const int64_t> values = rules->solve(inputs);
  if (results.size() != rules->results.size())
    throw Error::plain(fmt::format("`{}` gives {} tensors, but was given {} buffers", rules->function,
                                   rules->results.size(), results.size()));
  for (size_t i = 0; i < results.size(); ++i) {
    const Rules::Result &result = rules->results[i];
    bool fits = results[i].dtype == result.type.dtype && results[i].shape.size() == result.sizes.size();
    for (size_t axis = 0; fits && axis < result.sizes.size(); ++axis) {
      int64_t size = result.size(axis, values);
      fits = size < 0 || size == results[i].shape[axis];
    }
    if (fits)
      continue;
    LeafType wanted = result.type;
    for (size_t axis = 0; axis < wanted.dims.size(); ++axis)
      if (int64_t size = result.size(axis, values); size >= 0)
        wanted.dims[axis] = std::to_string(size);
    throw Error::plain(fmt::format("the buffer for `{}` is {}, but the result is {}", result.name,
                                   typeText(results[i].dtype, results[i].shape), wanted.str()));
  }
}

bool InputChecker::decidesResultShapes() const {
  return std::ranges::all_of(rules->results, [](const Rules::Result &result) {
    return std::ranges::all_of(result.sizes, [](const auto &size) { return size.has_value(); });
  });
}

std::vector<Extents> InputChecker::resultShapes(std::span<const TensorRef> inputs) const {
  std::span<const int64_t> values = rules->solve(inputs);
  std::vector<Extents> shapes;
  for (const Rules::Result &result : rules->results) {
    Extents &shape = shapes.emplace_back();
    for (size_t axis = 0; axis < result.sizes.size(); ++axis)
      shape.push_back(result.size(axis, values));
  }
  return shapes;
}

void InputChecker::expandSizes(std::span<const int64_t> sizes, std::vector<int64_t> &dims) const {
  if (sizes.size() != rules->freePlaces.size())
    throw Error::plain(fmt::format("`{}` takes {} sizes, but was given {}", rules->function,
                                   rules->freePlaces.size(), sizes.size()));
  dims.assign(rules->inputAxes, 0);
  auto at = [&](Rules::Place place) -> int64_t & {
    return dims[rules->leaves[place.leaf].firstAxis + place.axis];
  };
  for (size_t i = 0; i < sizes.size(); ++i)
    at(rules->freePlaces[i]) = sizes[i];
  std::span<const int64_t> values = rules->symbolValues(at);
  for (const auto &[place, size] : rules->conditions)
    at(place) = size.evaluate(values).value_or(-1);
  for (const Rules::Result &result : rules->results)
    for (size_t axis = 0; axis < result.sizes.size(); ++axis) {
      if (!result.sizes[axis])
        throw Error::plain(fmt::format("the inputs' sizes do not decide those of `{}`, which is {}",
                                       result.name, result.type.str()));
      dims.push_back(result.size(axis, values));
    }
}

} // namespace cofactor
