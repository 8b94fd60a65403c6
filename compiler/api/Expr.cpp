// Exprs that are constants, inputs, trees and the results of operators.
#include "cofactor/error.h"
#include "compiler/api/Replay.h"
#include "compiler/builder/Attributes.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Promotion.h"
#include "compiler/builder/Text.h"
#include "dialects/cof/SizeSyntax.h"

#include "llvm/ADT/StringExtras.h"

namespace cofactor {
namespace {

using Kind = Object::Kind;
using Objects = ArrayRef<Object>;

Expr compound(Kind kind, const std::vector<Expr> &items) {
  return ExprNode::make(items, Place(nullptr),
                        [kind](Replay &, Objects values) { return Object::compound(kind, values.vec()); });
}

Expr constantOf(const Tensor &given) {
  Tensor tensor = Tensor::allocate(given.dtype(), given.shape());
  given.ref().copyTo(tensor.bytes());
  return ExprNode::make({}, Place(nullptr), [tensor](Replay &replay, Objects) {
    auto type =
        mlir::RankedTensorType::get(tensor.shape(), elementTypeOf(replay.builder.context(), tensor.dtype()));
    return Object(replay.builder.constant(
        tensor.dtype() == DType::Bool
            ? mlir::DenseElementsAttr::get(type, ArrayRef(tensor.data<bool>(), tensor.size()))
            : mlir::DenseElementsAttr::getFromRawBuffer(
                  type, {static_cast<const char *>(tensor.bytes()), tensor.byteCount()})));
  });
}

Object objectOf(const TreeDef &tree) {
  if (tree.kind() == TreeDef::Kind::Leaf || tree.kind() == TreeDef::Kind::None)
    return tree.kind() == TreeDef::Kind::Leaf ? Object() : Object::none();
  if (tree.kind() == TreeDef::Kind::String)
    return Object::string(tree.text());
  Object node = tree.kind() == TreeDef::Kind::Dict   ? Object::dict()
                : tree.kind() == TreeDef::Kind::List ? Object::list({})
                                                     : Object::tuple({});
  for (auto [i, child] : llvm::enumerate(tree.children())) {
    if (node.is(Kind::Dict))
      node.set(tree.keys()[i], objectOf(child));
    else
      node.editItems().push_back(objectOf(child));
  }
  return node;
}

TreeDef treeOf(const Object &object) {
  if (!object.isContainer())
    return object.isUnset() || object.isConstant() ? TreeDef::leaf()
           : object.is(Kind::String)               ? TreeDef::string(object.text())
                                                   : TreeDef::none();
  std::vector<TreeDef> children;
  llvm::transform(object.items(), std::back_inserter(children), treeOf);
  return object.is(Kind::Dict)   ? TreeDef::dict(object.keys(), children)
         : object.is(Kind::List) ? TreeDef::list(children)
                                 : TreeDef::tuple(children);
}

} // namespace

Expr::Expr() : Expr(ExprNode::constant(Object::none())) {}
Expr::Expr(const std::string &text) : Expr(ExprNode::constant(Object::string(text))) {}
Expr::Expr(DType dtype) : Expr(ExprNode::constant(Object::dtype(dtype))) {}
Expr::Expr(const Tensor &tensor) : Expr(constantOf(tensor)) {}
Expr Expr::ofBool(bool truth) { return ExprNode::constant(Object::boolean(truth)); }
Expr Expr::ofReal(double number) { return ExprNode::constant(Object::real(number)); }

Expr Expr::ofInteger(uint64_t bits, bool isSigned) {
  return ExprNode::constant(Object::integer(isSigned ? WideInt{static_cast<int64_t>(bits)} : WideInt{bits}));
}

void Expr::requireCount(size_t wanted, size_t count, const char *what) {
  if (wanted != count)
    throw Error::plain(fmt::format("there are {} {}, but {} are wanted", count, what, wanted),
                       ErrorKind::Program);
}

Type Expr::type() const {
  ++ExprNode::inspectionCount();
  const Summary &summary = node->summary;
  if (summary.tree.isConstant())
    return {summary.tree.dtype(), {}};
  if (!summary.tree.isUnset())
    throw Error::plain(fmt::format("only a tensor or a number has a type, but this is {}",
                                   summary.holdsFunction ? "a function" : tree().str()),
                       ErrorKind::Program);
  return summary.leaves.front().type;
}

Expr::Kind Expr::kind() const {
  ++ExprNode::inspectionCount();
  const Object &tree = node->summary.tree;
  switch (tree.kind()) {
  case Object::Kind::Unset:
    return Kind::Tensor;
  case Object::Kind::None:
    return node->summary.holdsFunction ? Kind::Function : Kind::None;
  case Object::Kind::String:
    return Kind::String;
  case Object::Kind::DType:
    return Kind::DType;
  case Object::Kind::Tuple:
    return Kind::Tuple;
  case Object::Kind::List:
    return Kind::List;
  case Object::Kind::Dict:
    return Kind::Dict;
  default:
    return tree.isConstant() ? Kind::Number : Kind::Other;
  }
}

Metadata Expr::known() const {
  ++ExprNode::inspectionCount();
  const Object &tree = node->summary.tree;
  switch (tree.kind()) {
  case Object::Kind::Bool:
    return tree.integer() != 0;
  case Object::Kind::Int:
    if (!fitsIn(tree.integer(), DType::I64))
      return {};
    return static_cast<int64_t>(tree.integer());
  case Object::Kind::Float:
    return tree.real();
  case Object::Kind::String:
    return tree.text();
  case Object::Kind::DType:
    return std::string(nameOf(tree.dtype()));
  case Object::Kind::Unset: {
    const Summary::Leaf &leaf = node->summary.leaves.front();
    int64_t size = 0;
    return leaf.truth                              ? Metadata(*leaf.truth)
           : llvm::to_integer(leaf.size, size, 10) ? Metadata(size)
                                                   : Metadata();
  }
  default:
    return {};
  }
}

bool Expr::isWeak() const {
  return kind() == Kind::Number || (kind() == Kind::Tensor && node->summary.leaves.front().isWeak);
}

std::string Expr::mark() const { return node->summary.tree.isContainer() ? node->summary.tree.text() : ""; }

Expr Expr::withMark(const std::string &mark) const {
  return ExprNode::make({*this}, Place(nullptr), [mark](Replay &replay, Objects x) {
    return replay.builder.callBuiltin("_mark", {x[0], Object::string(mark)});
  });
}

TreeDef Expr::tree() const { return treeOf(node->summary.tree); }

std::vector<Expr> Expr::items() const {
  if (!node->summary.tree.isContainer())
    throw Error::plain("only a tuple, a list or a dict has items; a tensor is indexed with `[]`",
                       ErrorKind::Program);
  // Running each recipe would make placeholders for all the items, once for each of them.
  bool mustRun = node->summary.holdsFunction;
  std::vector<Summary> summaries = mustRun ? std::vector<Summary>() : node->summary.items();
  std::vector<Expr> all;
  for (size_t i = 0; i < node->summary.tree.size(); ++i) {
    auto recipe = [i](Replay &replay, Objects x) {
      if (!x[0].isContainer() || i >= x[0].size())
        replay.builder.error("{} has no item {}", replay.builder.describe(x[0]), i);
      return x[0][i];
    };
    all.push_back(mustRun ? ExprNode::make({*this}, Place(nullptr), recipe)
                          : ExprNode::withSummary(*this, std::move(summaries[i]), recipe));
  }
  return all;
}

Expr Expr::attribute(const std::string &name, Place place) const {
  return ExprNode::make(
      {*this}, place, [name](Replay &replay, Objects x) { return getAttribute(replay.builder, x[0], name); });
}

Expr Expr::operator[](const Operand &index) const {
  return ExprNode::make({*this, index.value}, index.place,
                        [](Replay &replay, Objects x) { return getItem(replay.builder, x[0], x[1]); });
}

Expr Expr::with(const Operand &index, const Operand &value) const {
  return ExprNode::make({*this, index.value, value.value}, index.place,
                        [](Replay &replay, Objects x) { return withItem(replay.builder, x[0], x[1], x[2]); });
}

Expr Expr::call(const std::vector<Operand> &arguments) const {
  std::vector<Expr> operands = {*this};
  std::vector<std::string> keywords;
  for (const Operand &argument : arguments) {
    operands.push_back(argument.value);
    keywords.push_back(argument.keyword);
  }
  return ExprNode::make(operands, arguments.empty() ? Place(nullptr) : arguments.front().place,
                        [keywords](Replay &replay, Objects x) {
                          Arguments given;
                          for (auto [keyword, value] : llvm::zip_equal(keywords, x.drop_front())) {
                            if (keyword.empty())
                              given.positional.push_back(value);
                            else
                              given.keywords.emplace_back(keyword, value);
                          }
                          return cofactor::call(replay.builder, x[0], std::move(given));
                        });
}

Expr Expr::binary(const char *op, const Operand &a, const Operand &b) {
  if (!llvm::is_contained(llvm::split("+ - * / // % ** @ & | ^ << >> < <= > >= == !=", ' '), op))
    throw Error::plain(fmt::format("there is no operator `{}`", op), ErrorKind::Program);
  return ExprNode::make({a.value, b.value}, a.place, [name = std::string(op)](Replay &replay, Objects x) {
    return cofactor::binary(replay.builder, name, x[0], x[1]);
  });
}

Expr Expr::unary(const char *op, const Operand &a) {
  if (!llvm::is_contained(llvm::split("+ - ~ not", ' '), op))
    throw Error::plain(fmt::format("there is no operator `{}`", op), ErrorKind::Program);
  return ExprNode::make({a.value}, a.place, [name = std::string(op)](Replay &replay, Objects x) {
    return cofactor::unary(replay.builder, name, x[0]);
  });
}

Expr tuple(const std::vector<Expr> &items) { return compound(Kind::Tuple, items); }

Expr list(const std::vector<Expr> &items) { return compound(Kind::List, items); }

Expr dict(const std::vector<std::pair<std::string, Expr>> &items) {
  auto keys = llvm::to_vector(llvm::make_first_range(items));
  auto values = llvm::make_second_range(items);
  return ExprNode::make({values.begin(), values.end()}, Place(nullptr), [keys](Replay &, Objects x) {
    Object result = Object::dict();
    for (auto [key, value] : llvm::zip_equal(keys, x))
      result.set(key, value);
    return result;
  });
}

Expr slice(const Expr &start, const Expr &stop, const Expr &step) {
  return compound(Kind::Slice, {start, stop, step});
}

Expr ellipsis() { return ExprNode::constant(Object::ellipsis()); }

Expr after(const std::vector<Expr> &steps, const Expr &value) {
  std::vector<Expr> operands = steps;
  operands.push_back(value);
  return ExprNode::make(std::move(operands), Place(nullptr), [](Replay &, Objects x) { return x.back(); });
}

std::vector<Expr> inputsOf(const Expr &output) {
  std::vector<Expr> inputs, pending = {output};
  for (llvm::DenseSet<const ExprNode *> seen; !pending.empty();) {
    Expr expr = pending.back();
    pending.pop_back();
    const ExprNode &node = ExprNode::of(expr);
    if (!seen.insert(&node).second)
      continue;
    if (!node.name.empty())
      inputs.push_back(expr);
    llvm::append_range(pending, node.sources);
  }
  std::ranges::sort(inputs, {}, [](const Expr &input) { return ExprNode::of(input).serial; });
  return inputs;
}

Expr input(const std::string &name, const TreeDef &tree, const std::vector<Type> &leaves, Place place) {
  Summary summary{objectOf(tree)};
  for (const Type &type : leaves)
    summary.leaves.push_back({type});
  std::ignore = ExprNode::make({}, place, [&](Replay &replay, Objects) {
    if (!isSymbolName(name))
      replay.builder.error("the name of an input must be an identifier, but is \"{}\"", name);
    if (tree.leafCount() != leaves.size())
      replay.builder.error("the tree {} needs {}, but got {}", tree.str(), countOf(tree.leafCount(), "type"),
                           leaves.size());
    return replay.placeholderFor(summary);
  });
  return ExprNode::unbound(summary, place, name);
}

Expr input(const std::string &name, DType dtype, const std::vector<Dim> &dims, Place place) {
  Type type{dtype, {}};
  for (const Dim &dim : dims)
    type.dims.push_back(dim.text);
  return input(name, TreeDef::leaf(), {type}, place);
}

} // namespace cofactor
