#include "runtime/command/Inputs.h"

#include "cofactor/error.h"
#include "runtime/io/Literal.h"
#include "runtime/io/NumpyFiles.h"

#include <fmt/ranges.h>

namespace cofactor {
namespace {

/// NumPy's `same_kind` rule converts to the same rank or a higher one.
int kindRank(DType dtype) { return isFloat(dtype) ? 3 : isSigned(dtype) ? 2 : isUnsigned(dtype) ? 1 : 0; }

std::string firstMisfit(const Tensor &tensor, DType dtype) {
  for (size_t at = 0; at < tensor.byteCount(); at += byteSize(tensor.dtype()))
    if (Tensor item = Tensor::view(tensor.dtype(), {}, static_cast<char *>(tensor.bytes()) + at);
        !item.convert(dtype))
      return item.str();
  return "";
}

bool isWithin(std::string_view path, std::string_view root) {
  return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '.');
}

} // namespace

const Tensor &Input::requireTensor(std::string_view site) const {
  if (!tensor)
    throw Error::at(site,
                    fmt::format("input `{}` is `{}`, which is not a tensor: write a number, lists of equal "
                                "lengths such as [[1, 2], [3, 4]], or the path of an .npy file",
                                name, text));
  return *tensor;
}

Tensor Input::as(DType dtype, std::string_view site) const {
  const Tensor &value = requireTensor(site);
  bool adapts = isLiteral && (value.size() == 0 || (isInteger(value.dtype()) && isInteger(dtype)));
  if (!adapts && kindRank(value.dtype()) > kindRank(dtype))
    throw Error::at(site,
                    fmt::format("input `{}` is {}, which cannot be converted to {}", name,
                                value.rank() == 0 ? fmt::format("the {} {}", value.typeText(), value.str())
                                                  : value.typeText(),
                                nameOf(dtype)));
  if (std::optional<Tensor> converted = value.convert(dtype))
    return *converted;
  throw Error::at(site, fmt::format("input `{}` holds {}, which does not fit {}", name,
                                    firstMisfit(value, dtype), nameOf(dtype)));
}

void Inputs::add(Input input) {
  auto earlier = std::ranges::find(inputs, input.name, &Input::name);
  if (earlier == inputs.end())
    inputs.push_back(std::move(input));
  else if (earlier->text.empty() == input.text.empty())
    throw Error::plain(fmt::format("input `{}` is given twice", input.name));
  else if (earlier->text.empty())
    *earlier = std::move(input);
}

void Inputs::addArchive(const std::string &path) {
  for (NamedTensor &array : readNpz(path))
    add({std::move(array.name), std::move(array.tensor)});
}

void Inputs::addAssignment(std::string_view word) {
  size_t equals = word.find('=');
  if (equals == 0 || equals == std::string_view::npos || equals + 1 == word.size())
    throw Error::plain(fmt::format("`{}` is not an input: write `name=value` or `name=file.npy`", word));
  std::string name(word.substr(0, equals)), text(word.substr(equals + 1));
  if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'')) {
    add({name, std::nullopt, text.substr(1, text.size() - 2), true});
  } else if (text.ends_with(".npz")) {
    for (NamedTensor &array : readNpz(text))
      add({name + "." + array.name, std::move(array.tensor), text});
  } else if (text.ends_with(".npy") || text.starts_with("/dev/")) {
    add({name, readNpy(text), text});
  } else {
    add({name, parseLiteral(text), text, true});
  }
}

const Input *Inputs::find(std::string_view name) const {
  auto input = std::ranges::find(inputs, name, &Input::name);
  return input == inputs.end() ? nullptr : &*input;
}

std::optional<TreeDef> Inputs::treeOf(std::string_view parameter) const {
  std::vector<std::string> paths;
  for (const Input &input : inputs)
    if (isWithin(input.name, parameter))
      paths.push_back(input.name);
  std::optional<TreeDef> tree = TreeDef::fromPaths(parameter, paths);
  if (!tree && !paths.empty())
    throw Error::plain(
        fmt::format("the inputs `{}` do not form a tree: one name is both a tensor and a parent",
                    fmt::join(paths, "`, `")));
  return tree;
}

void Inputs::remove(std::string_view name) {
  if (auto input = std::ranges::find(inputs, name, &Input::name); input != inputs.end())
    inputs.erase(input);
}

std::vector<Tensor> Inputs::bind(const Signature &signature) const {
  std::vector<std::string> names = signature.inputNames(), missing;
  requireDistinctPaths(names, fmt::format("cannot give `{}` its inputs by name", signature.name));
  std::ranges::copy_if(names, std::back_inserter(missing),
                       [&](const std::string &name) { return !find(name); });
  for (const Input &input : inputs) {
    if (std::ranges::find(names, input.name) != names.end())
      continue;
    std::string closest = closestName(input.name, missing);
    std::string advice = !closest.empty() ? fmt::format("did you mean `{}`?", closest)
                         : names.empty()  ? "it takes none"
                                          : fmt::format("it takes `{}`", fmt::join(names, "`, `"));
    throw Error::plain(fmt::format("`{}` has no input `{}`; {}", signature.name, input.name, advice));
  }
  std::vector<Tensor> tensors;
  for (const Parameter &parameter : signature.parameters)
    for (const LeafType &type : parameter.leaves) {
      const std::string &name = names[tensors.size()];
      const Input *input = find(name);
      if (!input)
        throw Error::at(parameter.site, fmt::format("missing input `{0}` of type {1}: write `{0}=value` or "
                                                    "`{0}=file.npy`, or put it in the --inputs archive",
                                                    name, type.str()));
      tensors.push_back(input->as(type.dtype, parameter.site));
    }
  InputChecker(signature).check(tensors);
  return tensors;
}

} // namespace cofactor
