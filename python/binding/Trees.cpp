#include "python/binding/Trees.h"

#include "python/binding/Arrays.h"
#include "python/binding/Gil.h"

namespace cofactor::python {
namespace {

nb::handle statics() {
  static const nb::handle module = nb::module_::import_("cofactor._statics").release();
  return module;
}

/// A Python object as the metadata of a tree. `cofactor._statics` compares it.
class PythonObject : public HostObject {
public:
  explicit PythonObject(nb::handle value)
      : state(share(callMethod(statics(), "state_of", value))),
        held(share(callMethod(statics(), "snapshot", value))) {}

  bool equals(const HostObject &other) const override {
    const auto &that = static_cast<const PythonObject &>(other);
    return nb::cast<bool>(callMethod(statics(), "same", nb::make_tuple(*held, *state),
                                     nb::make_tuple(*that.held, *that.state)));
  }
  size_t hash() const override {
    return static_cast<size_t>(nb::cast<int64_t>(callMethod(statics(), "digest", *held)));
  }
  std::string str() const override { return nb::repr(*held).c_str(); }

  /// `held` is the object, or a copy where one can be made. `state` records its attributes, since they may
  /// change.
  std::shared_ptr<nb::object> state, held;
};

bool isGathered(nb::handle value) {
  static const nb::handle gathered = nb::object(records().attr("Gathered")).release();
  return value.type().is(gathered);
}

Metadata toMetadata(nb::handle value, int depth) {
  PyObject *given = value.ptr();
  if (value.is_none())
    return {};
  if (PyUnicode_CheckExact(given))
    return nb::cast<std::string>(value);
  if (PyList_CheckExact(given) || isGathered(value)) {
    requireShallow(depth);
    std::vector<Metadata> items;
    for (nb::handle item : value)
      items.push_back(toMetadata(item, depth + 1));
    return isGathered(value) ? Metadata::gathered(items) : Metadata::list(items);
  }
  if (PyBool_Check(given))
    return given == Py_True;
  if (PyFloat_CheckExact(given))
    return PyFloat_AS_DOUBLE(given);
  if (int64_t integer = 0; PyLong_CheckExact(given) && nb::try_cast(value, integer))
    return integer;
  if (std::optional<Input> array = isArray(value) ? Input::of(value) : std::nullopt)
    return Tensor::copyOf(array->ref());
  return Metadata::opaque(std::make_shared<PythonObject>(value));
}

struct Flattener {
  nb::list &leaves;
  nb::handle isLeaf;

  TreeDef leaf(nb::handle value) const {
    leaves.append(value);
    return {};
  }

  TreeDef visit(nb::handle node, int depth) const {
    PyObject *given = node.ptr();
    requireShallow(depth);
    if (isArray(node) || PyFloat_CheckExact(given) || PyLong_CheckExact(given) ||
        (!isLeaf.is_none() && nb::cast<bool>(nb::bool_(isLeaf(node)))))
      return leaf(node);
    if (node.is_none() || PyUnicode_CheckExact(given) || isGathered(node))
      return TreeDef::metadata(toMetadata(node, 0));
    std::vector<TreeDef> children;
    if (PyTuple_CheckExact(given) || PyList_CheckExact(given)) {
      for (nb::handle item : node)
        children.push_back(visit(item, depth + 1));
      return PyList_CheckExact(given) ? TreeDef::list(std::move(children))
                                      : TreeDef::tuple(std::move(children));
    }
    std::vector<std::string> keys;
    if (PyDict_CheckExact(given)) {
      for (nb::handle key : node)
        if (PyUnicode_CheckExact(key.ptr()))
          keys.push_back(nb::cast<std::string>(key));
      if (keys.size() == nb::len(node)) {
        for (nb::handle value : nb::borrow<nb::dict>(node).values())
          children.push_back(visit(value, depth + 1));
        return TreeDef::dict(std::move(keys), std::move(children));
      }
    }
    return visitRecord(node, depth);
  }

  TreeDef visitRecord(nb::handle node, int depth) const {
    nb::object parts = callMethod(records(), "take_apart", node);
    if (parts.is_none())
      return leaf(node);
    TreeDef::Fields fields;
    for (auto [key, value] : nb::cast<nb::dict>(parts[1]))
      fields.emplace_back(nb::cast<std::string>(key), visit(value, depth + 1));
    for (auto [key, value] : nb::cast<nb::dict>(parts[2]))
      fields.emplace_back(nb::cast<std::string>(key), TreeDef::metadata(toMetadata(value, 0)));
    return TreeDef::record(nb::cast<std::string>(parts[0]), std::move(fields));
  }
};

nb::object build(const TreeDef &tree, const nb::object *&next) {
  if (tree.kind() == TreeDef::Kind::Leaf)
    return *next++;
  if (tree.isMetadata())
    return toPython(tree.value());
  const std::vector<TreeDef> &children = tree.children();
  if (tree.hasKeys()) {
    nb::dict items;
    for (size_t i = 0; i < children.size(); ++i)
      items[nb::cast(tree.keys()[i])] = build(children[i], next);
    return tree.kind() == TreeDef::Kind::Dict ? items
                                              : callMethod(records(), "put_together", tree.typeName(), items);
  }
  Py_ssize_t count = std::ssize(children);
  nb::object items = checked(tree.kind() == TreeDef::Kind::List ? PyList_New(count) : PyTuple_New(count));
  for (Py_ssize_t i = 0; i < count; ++i)
    PySequence_Fast_ITEMS(items.ptr())[i] = build(children[i], next).release().ptr();
  return items;
}

} // namespace

void requireShallow(int depth) {
  if (depth > TreeDef::maxDepth)
    throw Error::plain("the tree is nested more than " + std::to_string(TreeDef::maxDepth) +
                       " deep, or holds itself");
}

nb::handle records() {
  static const nb::handle module = nb::module_::import_("cofactor._records").release();
  return module;
}

Metadata toMetadata(nb::handle value) { return toMetadata(value, 0); }

nb::object toPython(const Metadata &value) {
  switch (value.kind()) {
  case Metadata::Kind::None:
    return nb::none();
  case Metadata::Kind::Bool:
    return nb::cast(value.asBool());
  case Metadata::Kind::Integer:
    return nb::cast(value.asInteger());
  case Metadata::Kind::Float:
    return nb::cast(value.asFloat());
  case Metadata::Kind::String:
    return nb::cast(value.asString());
  case Metadata::Kind::Tensor:
    return toNumpy(Tensor::copyOf(value.asTensor().ref()));
  case Metadata::Kind::Opaque:
    return *static_cast<const PythonObject &>(value.asOpaque()).held;
  default:
    nb::list items;
    for (const Metadata &item : value.items())
      items.append(toPython(item));
    return value.kind() == Metadata::Kind::List ? items : callMethod(records(), "Gathered", items);
  }
}

TreeDef flatten(nb::handle tree, nb::list &leaves, nb::handle isLeaf) {
  return Flattener{leaves, isLeaf}.visit(tree, 0);
}

nb::object unflatten(const TreeDef &tree, const std::vector<nb::object> &leaves) {
  if (leaves.size() != tree.leafCount())
    throw Error::plain("the tree " + tree.str() + " has " + std::to_string(tree.leafCount()) +
                       " leaves, but got " + std::to_string(leaves.size()));
  const nb::object *next = leaves.data();
  return build(tree, next);
}

} // namespace cofactor::python
