// Binds TreeDef.
#include "python/binding/Trees.h"

#include <nanobind/operators.h>

namespace cofactor::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<TreeDef>;

/// Takes a dotted string, a position, or a tuple of keys and positions.
TreePath pathOf(nb::handle given) {
  if (nb::isinstance<nb::str>(given) || nb::isinstance<nb::int_>(given))
    return std::string(nb::str(given).c_str());
  TreePath path;
  for (nb::handle step : given)
    path = path / nb::cast<std::string>(nb::str(step));
  return path;
}

TreeDef::Fields fieldsOf(const nb::dict &given) {
  TreeDef::Fields fields;
  for (auto [key, node] : given) {
    if (!nb::isinstance<nb::str>(key) || !nb::isinstance<TreeDef>(node))
      throw nb::type_error("expected a dict from strings to TreeDefs");
    fields.emplace_back(nb::cast<std::string>(key), nb::cast<TreeDef>(node));
  }
  return fields;
}

std::string typeNameOf(nb::handle type) {
  return nb::cast<std::string>(nb::isinstance<nb::str>(type) ? nb::borrow(type)
                                                             : records().attr("name_of")(type));
}

MetadataPolicy policyOf(nb::handle given) {
  if (nb::isinstance<nb::callable>(given))
    return MetadataPolicy::custom([given](const TreePath &path, const std::vector<Metadata> &values) {
      return toMetadata(given(path.str(), toPython(Metadata::list(values))));
    });
  std::string name = nb::str(given).c_str();
  if (name != "gather" && name != "require_equal" && name != "first")
    throw Error::plain(R"(a policy is "gather", "require_equal", "first" or a function, but got )" + name);
  return name == "gather"  ? MetadataPolicy::gather()
         : name == "first" ? MetadataPolicy::first()
                           : MetadataPolicy::requireEqual();
}

/// `lengths` has the length of the leading axis of each leaf, or nothing for a scalar. The runtime checks
/// them on tensors of those lengths that take no memory.
std::vector<TreeDef> unstack(const TreeDef &tree, std::optional<size_t> count,
                             const std::optional<std::vector<std::optional<int64_t>>> &lengths) {
  if (!lengths)
    return tree.unstack(count);
  static const uint8_t element = 0;
  std::vector<Tensor> leaves;
  for (std::optional<int64_t> length : *lengths)
    leaves.push_back(length ? Tensor::view(&element, {*length}, {0}) : Tensor::view(&element, {}));
  std::vector<TreeDef> trees;
  for (const Tree &each : Tree::unflatten(tree, std::move(leaves)).unstack(count))
    trees.push_back(each.def());
  return trees;
}

void bindMakers(Class &tree) {
  tree.def_static("leaf", TreeDef::leaf)
      .def_static("none", TreeDef::none)
      .def_static("tuple", TreeDef::tuple, "children"_a)
      .def_static("list", TreeDef::list, "children"_a)
      .def_static(
          "dict", [](const nb::dict &items) { return TreeDef::dict(fieldsOf(items)); }, "items"_a)
      .def_static(
          "metadata", [](nb::handle value) { return TreeDef::metadata(toMetadata(value)); }, "value"_a.none())
      .def_static(
          "record",
          [](nb::handle type, const nb::dict &fields, const nb::dict &metadata) {
            NamedMetadata named;
            for (auto [key, value] : metadata)
              named.emplace_back(nb::str(key).c_str(), toMetadata(value));
            return TreeDef::record(typeNameOf(type), fieldsOf(fields), named);
          },
          "type"_a, "fields"_a, "metadata"_a = nb::dict())
      .def_static(
          "parse",
          [](const std::string &text) {
            std::optional<TreeDef> parsed = TreeDef::parse(text);
            if (!parsed)
              throw Error::plain("this is not the text of a tree: " + text);
            return *parsed;
          },
          "text"_a)
      .def_static(
          "deserialize", [](const std::string &text) { return TreeDef::deserialize(text); }, "text"_a)
      .def_static(
          "stack",
          [](const std::vector<TreeDef> &trees, nb::handle policy) {
            return TreeDef::stack(trees, policyOf(policy));
          },
          "trees"_a, "policy"_a = "gather")
      .def("unstack", unstack, "count"_a = nb::none(), "lengths"_a = nb::none());
}

/// For each leaf of `wanted`, the index of the leaf with the same path in `tree`.
std::vector<int64_t> positionsAs(const TreeDef &tree, const TreeDef &wanted, const std::string &root) {
  std::vector<Tensor> numbers(tree.leafCount());
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = Tensor::scalar(static_cast<int64_t>(i));
  std::vector<int64_t> positions;
  for (const Tensor &number : Tree::unflatten(tree, numbers).leavesAs(wanted, root))
    positions.push_back(*number.data<int64_t>());
  return positions;
}

void bindQueries(Class &tree) {
  static constexpr const char *kinds[] = {"leaf", "tuple",  "list",   "dict",
                                          "none", "string", "record", "metadata"};
  tree.def_prop_ro("kind", [](const TreeDef &self) { return kinds[static_cast<int>(self.kind())]; })
      .def_prop_ro("children", [](const TreeDef &self) { return self.children(); })
      .def_prop_ro("keys", &TreeDef::keys)
      .def_prop_ro("type_name", &TreeDef::typeName)
      .def_prop_ro("is_metadata", &TreeDef::isMetadata)
      .def_prop_ro("value", [](const TreeDef &self) { return toPython(self.value()); })
      .def_prop_ro("num_leaves", &TreeDef::leafCount)
      .def("walk",
           [](const TreeDef &self) {
             std::vector<std::pair<std::string, TreeDef>> nodes;
             self.walk(
                 [&](const TreePath &path, const TreeDef &node) { nodes.emplace_back(path.str(), node); });
             return nodes;
           })
      .def("leaf_paths",
           [](const TreeDef &self) {
             std::vector<std::string> paths;
             self.walk([&](const TreePath &path, const TreeDef &node) {
               if (node.kind() == TreeDef::Kind::Leaf)
                 paths.push_back(path.str());
             });
             return paths;
           })
      .def("__contains__", [](const TreeDef &self, nb::handle path) { return self.contains(pathOf(path)); })
      .def(
          "at", [](const TreeDef &self, nb::handle path) { return self.at(pathOf(path)); }, "path"_a)
      .def(
          "leaves_before",
          [](const TreeDef &self, nb::handle path) { return self.leavesBefore(pathOf(path)); }, "path"_a)
      .def("positions_as", positionsAs, "wanted"_a, "root"_a = "")
      .def(
          "mismatch",
          [](const TreeDef &self, const TreeDef &other) {
            std::optional<TreeMismatch> found = mismatch(self, other);
            return found ? std::optional(found->str()) : std::nullopt;
          },
          "other"_a)
      .def(
          "unflatten",
          [](const TreeDef &self, const nb::iterable &given) {
            std::vector<nb::object> leaves;
            for (nb::handle leaf : given)
              leaves.push_back(nb::borrow(leaf));
            return unflatten(self, leaves);
          },
          "leaves"_a)
      .def("serialize", &TreeDef::serialize)
      .def("__repr__", &TreeDef::str)
      .def("__hash__", [](const TreeDef &self) { return static_cast<Py_hash_t>(self.hash() >> 1); })
      .def(nb::self == nb::self); // NOLINT(misc-redundant-expression)
}

TreeDef withMetadata(const TreeDef &tree, const nb::args &positional, const nb::kwargs &named) {
  if (!positional.empty() && positional.size() != 2)
    throw nb::type_error("`with_metadata` takes a path and a value, or keywords");
  TreeDef changed =
      positional.size() == 2 ? tree.withMetadata(pathOf(positional[0]), toMetadata(positional[1])) : tree;
  for (auto [key, value] : named)
    changed = changed.withMetadata(pathOf(key), toMetadata(value));
  return changed;
}

void bindEdits(Class &tree) {
  using Self = const TreeDef &;
  using Path = nb::handle;
  tree.def(
          "insert", [](Self self, Path path, Self node) { return self.insert(pathOf(path), node); }, "path"_a,
          "node"_a)
      .def(
          "remove", [](Self self, Path path) { return self.remove(pathOf(path)); }, "path"_a)
      .def(
          "replace", [](Self self, Path path, Self node) { return self.replace(pathOf(path), node); },
          "path"_a, "node"_a)
      .def(
          "rename",
          [](Self self, Path path, const std::string &key) { return self.rename(pathOf(path), key); },
          "path"_a, "key"_a)
      .def(
          "with_type",
          [](Self self, Path path, nb::handle type) {
            return self.withTypeName(pathOf(path), typeNameOf(type));
          },
          "path"_a, "type"_a)
      .def("with_metadata", withMetadata)
      .def("with_children", &TreeDef::withChildren, "children"_a)
      .def(
          "leaf_to_metadata",
          [](Self self, Path path, nb::handle value) {
            return self.leafToMetadata(pathOf(path), toMetadata(value));
          },
          "path"_a, "value"_a.none())
      .def(
          "metadata_to_leaf", [](Self self, Path path) { return self.metadataToLeaf(pathOf(path)); },
          "path"_a)
      .def(
          "map_metadata",
          [](Self self, const nb::callable &change) {
            return self.mapMetadata([&](const TreePath &path, const Metadata &value) {
              return toMetadata(change(path.str(), toPython(value)));
            });
          },
          "change"_a);
}

} // namespace

void bindTrees(nb::module_ &module) {
  Class tree(module, "TreeDef", "The structure of a tree, without its leaves. An edit gives a new one.");
  bindMakers(tree);
  bindQueries(tree);
  bindEdits(tree);
  module.def("require_shallow", requireShallow);
  module.def(
      "flatten",
      [](nb::handle given, nb::handle isLeaf) {
        nb::list leaves;
        TreeDef structure = flatten(given, leaves, isLeaf);
        return std::pair(leaves, std::move(structure));
      },
      "tree"_a.none(), "is_leaf"_a = nb::none(),
      "The leaves from left to right, and the structure around them.");
}

} // namespace cofactor::python
