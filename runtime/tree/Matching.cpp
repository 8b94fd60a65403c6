// Finding a tree's leaves for the places of another tree, such as a function's parameter.
#include "cofactor/error.h"
#include "cofactor/tensor_tree.h"
#include "runtime/tree/Wording.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

using trees::describe;

/// Throws Error.
class Matcher {
public:
  Matcher(TreePath root, bool comparesValues, std::vector<Tensor> &found, std::string_view site = {})
      : root(std::move(root)), comparesValues(comparesValues), found(found), site(site) {}

  void match(const TreeDef &wanted, const TreeDef &given, std::span<const Tensor> leaves) {
    if (wanted.hasKeys() && given.hasKeys())
      return matchKeys(wanted, given, leaves);
    if (!fits(wanted, given))
      refuse(fmt::format("should be {}, but is {}", describe(wanted), describe(given)));
    if (wanted.kind() == TreeDef::Kind::Leaf)
      found.push_back(leaves[0]);
    for (size_t i = 0; i < wanted.children().size(); ++i) {
      route.emplace_back(&wanted, i);
      match(wanted.children()[i], given.children()[i], leaves);
      route.pop_back();
      leaves = leaves.subspan(given.children()[i].leafCount());
    }
  }

private:
  bool fits(const TreeDef &wanted, const TreeDef &given) const {
    if (wanted.isMetadata() && given.isMetadata())
      return !comparesValues || wanted.value() == given.value();
    if (wanted.isContainer() && given.isContainer())
      return wanted.hasKeys() == given.hasKeys() && wanted.children().size() == given.children().size();
    return wanted.kind() == given.kind();
  }

  void matchKeys(const TreeDef &wanted, const TreeDef &given, std::span<const Tensor> leaves) {
    size_t count = given.children().size();
    std::vector<size_t> starts(count + 1);
    for (size_t i = 0; i < count; ++i)
      starts[i + 1] = starts[i] + given.children()[i].leafCount();
    std::vector<bool> isTaken(count);
    for (size_t i = 0; i < wanted.children().size(); ++i) {
      const std::string &key = wanted.keys()[i];
      std::optional<size_t> index = i < count && given.keys()[i] == key ? i : given.find(key);
      if (!index)
        refuse("lacks the key " + trees::quote(key));
      isTaken[*index] = true;
      route.emplace_back(&wanted, i);
      match(wanted.children()[i], given.children()[*index], leaves.subspan(starts[*index]));
      route.pop_back();
    }
    for (size_t i = 0; i < count; ++i)
      if (!isTaken[i] && !given.children()[i].isMetadata())
        refuse("has the unexpected key " + trees::quote(given.keys()[i]));
  }

  [[noreturn]] void refuse(const std::string &how) const {
    TreePath path = root;
    for (auto [node, index] : route)
      path = path / node->stepTo(index);
    throw Error::at(site, describe(path) + " " + how);
  }

  TreePath root;
  bool comparesValues;
  std::vector<Tensor> &found;
  std::string_view site;
  std::vector<std::pair<const TreeDef *, size_t>> route;
};

} // namespace

std::vector<Tensor> Tree::leavesAs(const TreeDef &wanted, const TreePath &root) const {
  std::vector<Tensor> found;
  Matcher(root, /*comparesValues=*/true, found).match(wanted, structure, tensors);
  return found;
}

Tree Tree::map(const Tree &other,
               const std::function<Tensor(const Tensor &, const Tensor &)> &combine) const {
  std::vector<Tensor> leaves;
  Matcher({}, /*comparesValues=*/false, leaves).match(structure, other.structure, other.tensors);
  for (size_t i = 0; i < leaves.size(); ++i)
    leaves[i] = combine(tensors[i], leaves[i]);
  return unflatten(structure, std::move(leaves));
}

Tree call(const Function &function, const std::vector<Tree> &arguments) {
  const Signature &signature = function.signature();
  size_t count = signature.parameters.size();
  if (arguments.size() != count)
    throw Error::plain(fmt::format("`{}` takes {} argument{}, but was given {}", signature.name, count,
                                   count == 1 ? "" : "s", arguments.size()));
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < count; ++i) {
    const Parameter &parameter = signature.parameters[i];
    Matcher(TreePath() / parameter.name, /*comparesValues=*/true, inputs, parameter.site)
        .match(parameter.tree, arguments[i].def(), arguments[i].leaves());
  }
  return Tree::unflatten(signature.resultTree, function.call(std::span<const Tensor>(inputs)));
}

} // namespace cofactor
