#include "compiler/builder/Trees.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Text.h"

namespace cofactor {

using Kind = Object::Kind;

Object mapLeaves(Builder &builder, const Object &tree, llvm::function_ref<Object(const Object &)> replace) {
  Builder::Nesting nesting(builder);
  if (!tree.isContainer())
    return tree.isNumeric() ? replace(tree) : tree;
  Object result = tree;
  for (Object &item : result.editItems())
    item = mapLeaves(builder, item, replace);
  return result;
}

static bool haveSameChildren(const Object &a, const Object &b) {
  return a.isContainer() && b.isContainer() && a.is(Kind::Dict) == b.is(Kind::Dict) && a.size() == b.size() &&
         llvm::all_of(a.keys(), [&](const std::string &key) { return b.find(key); });
}

/// The child of `other` that goes with child `index` of `tree`.
static const Object &matchingChild(const Object &tree, size_t index, const Object &other) {
  return tree.is(Kind::Dict) ? *other.find(tree.keys()[index]) : other[index];
}

Object zipTrees(Builder &builder, const Object &a, const Object &b, const std::string &path,
                PairVisitor visit) {
  Builder::Nesting nesting(builder);
  if (!haveSameChildren(a, b) || a.kind() != b.kind())
    return visit(a, b, path);
  auto classOf = [](const Object &tree) { return StringRef(tree.text()).split('@').second; };
  if (!classOf(a).empty() && !classOf(b).empty() && classOf(a) != classOf(b))
    builder.error("the class or a static field of {} would depend on run-time values",
                  path.empty() ? "the result" : "`" + path + "`");
  Object result = a;
  for (auto [i, item] : llvm::enumerate(result.editItems())) {
    std::string step =
        a.is(Kind::Dict) ? fmt::format("{}[\"{}\"]", path, a.keys()[i]) : fmt::format("{}[{}]", path, i);
    item = zipTrees(builder, a[i], matchingChild(a, i, b), step, visit);
  }
  return result;
}

Object mapWithPrefix(Builder &builder, const Object &tree, const Object &prefix, StringRef what,
                     llvm::function_ref<Object(const Object &, const Object &)> replace) {
  if (!prefix.isContainer())
    return mapLeaves(builder, tree, [&](const Object &leaf) { return replace(leaf, prefix); });
  if (!haveSameChildren(tree, prefix))
    builder.error("{} has {} where the value has {}", what, builder.describe(prefix), builder.describe(tree));
  Object result = tree;
  for (auto [i, item] : llvm::enumerate(result.editItems()))
    item = mapWithPrefix(builder, tree[i], matchingChild(tree, i, prefix), what, replace);
  return result;
}

bool isSameMetadata(const Object &a, const Object &b) {
  if (!a.hasItems() || a.kind() != b.kind() || a.keys() != b.keys())
    return a.isIdentical(b);
  return llvm::equal(a.items(), b.items(), isSameMetadata);
}

const Object *findNonTree(const Object &object) {
  if (!object.isContainer())
    return object.hasItems() || object.is(Object::Kind::Function) ? &object : nullptr;
  for (const Object &item : object.items())
    if (const Object *found = findNonTree(item))
      return found;
  return nullptr;
}

bool holdsFunction(const Object &object) {
  return object.is(Kind::Function) || (object.hasItems() && llvm::any_of(object.items(), holdsFunction));
}

TreeDef flattenResult(Builder &builder, const Object &result, SmallVector<Value> &leaves) {
  Builder::Nesting nesting(builder);
  if (result.isNumeric()) {
    leaves.push_back(toTensor(builder, result));
    return TreeDef::leaf();
  }
  if (result.is(Kind::None))
    return TreeDef::none();
  if (result.is(Kind::String) || result.is(Kind::DType))
    return TreeDef::string(toText(builder, result).text());
  if (!result.isContainer())
    builder.error("the entry returns {}, but can return only tensors, strings, `None`, and tuples, lists and "
                  "dicts of them",
                  builder.describe(result));
  std::vector<TreeDef> children;
  for (const Object &item : result.items())
    children.push_back(flattenResult(builder, item, leaves));
  if (result.is(Kind::Dict))
    return TreeDef::dict(result.keys(), std::move(children));
  return result.is(Kind::Tuple) ? TreeDef::tuple(std::move(children)) : TreeDef::list(std::move(children));
}

} // namespace cofactor
