#include "compiler/builder/Attributes.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Remedies.h"
#include "compiler/builder/Text.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Args = ArrayRef<Object>;

struct Method {
  /// The kind of object that has the method. Lists have the methods of tuples too.
  Kind owner;
  StringRef name, parameters;
  /// Whether Python changes the container in place. `run` then returns the changed container.
  bool mutates;
  Object (*run)(Builder &builder, Object &self, Args arguments);
};

Object viewOf(std::vector<Object> items) {
  Object view = Object::list(std::move(items));
  view.setText(viewMark);
  return view;
}

Object itemsOfDict(Builder &, Object &dict, Args) {
  std::vector<Object> pairs;
  for (auto [key, item] : llvm::zip_equal(dict.keys(), dict.items()))
    pairs.push_back(Object::tuple({Object::string(key), item}));
  return viewOf(std::move(pairs));
}

Object indexIn(Builder &builder, Object &sequence, Args a) {
  for (auto [position, item] : llvm::enumerate(sequence.items()))
    if (toFlag(builder, binary(builder, "==", item, a[0]), "the result of `index`"))
      return Object::integer(position);
  builder.error("{} is not in this sequence", builder.describe(a[0]));
}

Object countIn(Builder &builder, Object &sequence, Args a) {
  Object count = Object::integer(0);
  for (const Object &item : sequence.items())
    count = binary(builder, "+", count, truthOf(builder, binary(builder, "==", item, a[0])));
  return count;
}

Object join(Builder &builder, Object &separator, Args a) {
  std::vector<Object> pieces;
  for (const Object &item : unrolledItems(builder, a[0])) {
    if (!pieces.empty())
      pieces.push_back(separator);
    pieces.push_back(item);
  }
  return joinText(builder, pieces);
}

Object insert(Builder &builder, Object &list, Args a) {
  Object gap = Object::compound(Kind::Slice, {a[0], a[0], Object::none()});
  return withItem(builder, std::move(list), gap, Object::list({a[1]}));
}

const Method methods[] = {
    {Kind::Dict, "items", "", false, itemsOfDict},
    {Kind::Dict, "keys", "", false,
     [](Builder &b, Object &self, Args) { return viewOf(unrolledItems(b, self)); }},
    {Kind::Dict, "values", "", false,
     [](Builder &, Object &self, Args) { return Object::list(self.items()); }},
    {Kind::Dict, "copy", "", false, [](Builder &, Object &self, Args) { return self; }},
    {Kind::Dict, "get", "key, default?", false,
     [](Builder &b, Object &self, Args a) {
       const Object *item = self.find(toString(b, a[0], "a key"));
       return item ? *item : a[1].isUnset() ? Object::none() : a[1];
     }},
    {Kind::Dict, "update", "other", true,
     [](Builder &b, Object &self, Args a) { return binary(b, "|", self, b.callBuiltin("dict", {a[0]})); }},
    {Kind::Dict, "pop", "key", true,
     [](Builder &b, Object &self, Args a) { return withoutItem(b, self, a[0]); }},
    {Kind::Tuple, "index", "value", false, indexIn},
    {Kind::Tuple, "count", "value", false, countIn},
    {Kind::List, "copy", "", false, [](Builder &, Object &self, Args) { return self; }},
    {Kind::List, "append", "item", true,
     [](Builder &b, Object &self, Args a) {
       checkUnrollLength(b, self.size() + 1);
       self.editItems().push_back(a[0]);
       return self;
     }},
    {Kind::List, "extend", "items", true,
     [](Builder &b, Object &self, Args a) {
       return binary(b, "+", self, Object::list(unrolledItems(b, a[0])));
     }},
    {Kind::List, "insert", "index, item", true, insert},
    {Kind::List, "pop", "index?", true,
     [](Builder &b, Object &self, Args a) {
       return withoutItem(b, self, a[0].isUnset() ? Object::integer(-1) : a[0]);
     }},
    {Kind::List, "reverse", "", true,
     [](Builder &b, Object &self, Args) { return b.callBuiltin("reversed", {self}); }},
    {Kind::String, "join", "items", false, join},
    {Kind::String, "startswith", "prefix", false,
     [](Builder &b, Object &self, Args a) {
       return Object::boolean(self.text().starts_with(toString(b, a[0], "a prefix")));
     }},
    {Kind::String, "endswith", "suffix", false,
     [](Builder &b, Object &self, Args a) {
       return Object::boolean(self.text().ends_with(toString(b, a[0], "a suffix")));
     }},
};

const Method &findMethod(Builder &builder, const Object &object, StringRef name) {
  std::vector<std::string> names;
  for (const Method &method : methods) {
    if (!object.is(method.owner) && !(method.owner == Kind::Tuple && object.isSequence()))
      continue;
    if (method.name == name)
      return method;
    names.push_back(method.name.str());
  }
  std::string remedy = didYouMean(name, names);
  if (object.is(Kind::Dict) && object.find(name))
    remedy = fmt::format("; write `[\"{}\"]`", name);
  else if (object.is(Kind::String) && name == "format")
    remedy = "; write an f-string";
  else if (object.isSequence() && remedy.empty())
    remedy = "; `array(...)` makes a tensor of it";
  builder.error("{} has no attribute `{}`{}", builder.describe(object), name, remedy);
}

Object runMethod(Builder &builder, const Method &method, Object self, Arguments arguments) {
  return method.run(
      builder, self,
      bindArguments(builder, method.name, parseParameterSpecs(method.parameters), std::move(arguments)));
}

Object tensorAttribute(Builder &builder, const Object &tensor, StringRef name) {
  if (name == "ndim")
    return Object::integer(tensor.rank());
  if (name == "dtype")
    return Object::dtype(tensor.dtype());
  if (name == "shape" || name == "size") {
    std::vector<Object> sizes;
    sizes.reserve(tensor.rank());
    for (int64_t axis = 0; axis < tensor.rank(); ++axis)
      sizes.push_back(sizeOfAxis(builder, tensor.tensor(), axis));
    if (name == "shape")
      return Object::tuple(std::move(sizes));
    if (!elementCount(builder.shapes().shapeOf(tensor.tensor())).isValid())
      builder.error("the size of {} is too large or too complicated", builder.describe(tensor));
    Object count = sizes.empty() ? Object::integer(1) : sizes[0];
    for (size_t axis = 1; axis < sizes.size(); ++axis)
      count = binary(builder, "*", count, sizes[axis]);
    return count;
  }
  if (name == "T")
    return tensor.rank() < 2
               ? tensor
               : builder.transpose(tensor.tensor(), llvm::to_vector(llvm::reverse(llvm::seq(tensor.rank()))));
  if (name == "mT") {
    if (tensor.rank() < 2)
      builder.error("`.mT` needs at least 2 dimensions, but got {}", builder.describe(tensor));
    return moveAxis(builder, tensor.tensor(), tensor.rank() - 1, tensor.rank() - 2);
  }

  Object builtin = builder.builtins.findBuiltin(builder, name);
  if (!name.starts_with("_") && builtin.is(Kind::Function) && builtin.callable().isTensorMethod(builder))
    return makeFunction(
        name.str(), {builtin, tensor},
        [isExtreme = name == "max" || name == "min"](Builder &builder, Args captures, Arguments arguments) {
          // `x.max(0)` reduces axis 0, but `max(x, 0)` would be Python's maximum of two values.
          if (isExtreme && arguments.positional.size() == 1) {
            arguments.keywords.emplace_back("axis", arguments.positional.back());
            arguments.positional.pop_back();
          }
          arguments.positional.insert(arguments.positional.begin(), captures[1]);
          return call(builder, captures[0], std::move(arguments));
        });
  std::vector<std::string> names = builder.builtins.builtinNames();
  names.insert(names.end(), {"shape", "ndim", "size", "dtype", "T", "mT"});
  llvm::erase(names, name);
  builder.error("{} has no attribute `{}`{}", builder.describe(tensor), name,
                remedyForAttribute(name, names));
}

} // namespace

Object getAttribute(Builder &builder, const Object &object, StringRef name) {
  if (object.isNumeric())
    return tensorAttribute(builder, object, name);
  if (object.is(Kind::Tuple)) {
    SmallVector<StringRef> fields;
    llvm::SplitString(object.text(), fields);
    for (auto [field, item] : llvm::zip(fields, object.items()))
      if (field == name)
        return item;
  }
  const Method &method = findMethod(builder, object, name);
  if (method.mutates)
    builder.error("`.{0}(...)` rebinds a name and gives no value, so it must be a statement of its own, as "
                  "in `xs.{0}(...)`",
                  name);
  return makeFunction(name.str(), {object}, [&method](Builder &builder, Args captures, Arguments arguments) {
    return runMethod(builder, method, captures[0], std::move(arguments));
  });
}

bool isMutator(StringRef name) {
  return llvm::any_of(methods, [&](const Method &method) { return method.mutates && method.name == name; });
}

Object mutated(Builder &builder, Object container, StringRef name, Arguments arguments) {
  const Method &method = findMethod(builder, container, name);
  return runMethod(builder, method, std::move(container), std::move(arguments));
}

} // namespace cofactor
