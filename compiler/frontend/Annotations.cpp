#include "compiler/frontend/Annotations.h"

#include "compiler/builder/Conversions.h"
#include "compiler/builder/Operators.h"

namespace cofactor {

using ast::Expr;
using Kind = Annotation::Kind;

std::string sizeText(const Expr &size, llvm::function_ref<std::optional<std::string>(const Expr &)> replace) {
  if (std::optional<std::string> text = replace ? replace(size) : std::nullopt)
    return *text;
  auto isProduct = [](const Expr &e) { return e.text != "+" && e.text != "-"; };
  std::vector<std::string> parts;
  for (auto [i, operand] : llvm::enumerate(size.operands)) {
    bool bindsTighter =
        size.kind == Expr::Kind::Call || operand->kind != Expr::Kind::Binary ||
        (size.kind == Expr::Kind::Binary && size.text != "**" &&
         (i == 0 ? isProduct(*operand) || !isProduct(size) : isProduct(*operand) && !isProduct(size)));
    parts.push_back(bindsTighter ? sizeText(*operand, replace) : "(" + sizeText(*operand, replace) + ")");
  }
  switch (size.kind) {
  case Expr::Kind::Name:
    return size.text;
  case Expr::Kind::Integer:
    return fmt::format("{}", size.integer);
  case Expr::Kind::Unary:
    return size.text + parts[0];
  case Expr::Kind::Binary:
    return size.text == "*" ? parts[0] + "*" + parts[1]
                            : fmt::format("{} {} {}", parts[0], size.text, parts[1]);
  case Expr::Kind::Call:
    return fmt::format("{}({})", parts[0], fmt::join(parts.begin() + 1, parts.end(), ", "));
  default:
    return "...";
  }
}

std::string Annotation::str() const {
  std::vector<std::string> parts(hasLeading, "...");
  for (const Expr *size : sizes)
    parts.push_back(sizeText(*size));
  for (auto [i, child] : llvm::enumerate(children))
    parts.push_back((keys.empty() ? "" : "\"" + keys[i] + "\": ") + child.str());
  std::string inner = llvm::join(parts, ", ");
  switch (kind) {
  case Kind::Tensor:
    return std::string(nameOf(dtype)) + (parts.empty() ? "" : "[" + inner + "]");
  case Kind::Tuple:
    return "(" + inner + ")";
  case Kind::List:
    return "[" + inner + "]";
  case Kind::Dict:
    return "{" + inner + "}";
  default:
    return kind == Kind::Int     ? "int"
           : kind == Kind::Float ? "float"
           : kind == Kind::Str   ? "str"
           : kind == Kind::None  ? "None"
                                 : "_";
  }
}

[[noreturn]] static void refuseAnnotation(Evaluator &evaluator, const Expr &expr) {
  evaluator.moveTo(expr.position);
  evaluator.builder.error(
      "this is not a type; write one like `f64`, `f64[m, n]`, `(f64[n], i64)`, `[f64[a], f64[b]]`, "
      "`{{\"w\": f64[n]}}`, `int`, `float` or `str`");
}

static Annotation resolveTensor(Evaluator &evaluator, const Expr &expr) {
  Object base = evaluator.evaluate(expr[0]);
  if (!base.is(Object::Kind::DType))
    refuseAnnotation(evaluator, expr);
  Annotation result{Kind::Tensor, expr.position, base.dtype()};
  result.sizes = expr[1].kind == Expr::Kind::Tuple ? expr[1].operands : std::vector{&expr[1]};
  result.hasLeading = !result.sizes.empty() && result.sizes[0]->kind == Expr::Kind::Ellipsis;
  result.sizes.erase(result.sizes.begin(), result.sizes.begin() + result.hasLeading);
  for (const Expr *size : result.sizes) {
    if (size->kind != Expr::Kind::Ellipsis && size->kind != Expr::Kind::Slice &&
        size->kind != Expr::Kind::None && size->kind != Expr::Kind::Starred &&
        size->kind != Expr::Kind::String)
      continue;
    evaluator.moveTo(size->position);
    evaluator.builder.error("a size is a number, a name such as `n`, an expression of those, or `_`; only "
                            "the first may be `...`");
  }
  return result;
}

Annotation resolveAnnotation(Evaluator &evaluator, const Expr *expr) {
  if (!expr)
    return {};
  Builder::Nesting nesting(evaluator.builder);
  Annotation result{Kind::Any, expr->position};
  switch (expr->kind) {
  case Expr::Kind::None:
    result.kind = Kind::None;
    return result;
  case Expr::Kind::Subscript:
    return resolveTensor(evaluator, *expr);
  case Expr::Kind::Tuple:
  case Expr::Kind::List:
    result.kind = expr->kind == Expr::Kind::Tuple ? Kind::Tuple : Kind::List;
    for (const Expr *item : expr->operands)
      result.children.push_back(resolveAnnotation(evaluator, item));
    return result;
  case Expr::Kind::Dict:
    result.kind = Kind::Dict;
    for (const Expr *entry : expr->operands) {
      if (entry->kind != Expr::Kind::Pair || (*entry)[0].kind != Expr::Kind::String ||
          llvm::is_contained(result.keys, (*entry)[0].text))
        refuseAnnotation(evaluator, *entry);
      result.keys.push_back((*entry)[0].text);
      result.children.push_back(resolveAnnotation(evaluator, &(*entry)[1]));
    }
    return result;
  case Expr::Kind::Name:
    // A constant of the module may be another name for a type.
    if (const ast::Stmt *alias = evaluator.module.statementOf(expr->text);
        alias && alias->kind == ast::Stmt::Kind::Assign && !alias->value->operands.empty() &&
        llvm::all_of(alias->targets, [](const Expr *target) { return target->kind == Expr::Kind::Name; }) &&
        alias->value->kind != Expr::Kind::Conditional)
      return resolveAnnotation(evaluator, alias->value);
    break;
  case Expr::Kind::Attribute:
    break;
  default:
    refuseAnnotation(evaluator, *expr);
  }
  Object type = evaluator.evaluate(*expr);
  if (type.is(Object::Kind::DType))
    return {Kind::Tensor, expr->position, type.dtype()};
  StringRef name = type.is(Object::Kind::Function) ? type.callable().name() : "";
  result.kind = name == "int"     ? Kind::Int
                : name == "float" ? Kind::Float
                : name == "str"   ? Kind::Str
                                  : Kind::Any;
  if (result.kind == Kind::Any && !llvm::is_contained({"tuple", "list", "dict", "callable"}, name))
    refuseAnnotation(evaluator, *expr);
  return result;
}

static std::string subject(const std::string &path) {
  return path.starts_with("the ") ? path : "`" + path + "`";
}

void AnnotationChecker::refuse(const Annotation &annotation, const Object &value, const std::string &path,
                               StringRef remedy) {
  evaluator.moveTo(annotation.position);
  builder.error("{} is declared as {}, but is {}{}", subject(path), annotation.str(), builder.describe(value),
                remedy);
}

Object AnnotationChecker::accept(const Annotation &annotation, const Object &value, const std::string &path) {
  if (annotation.kind == Kind::Any)
    return value;
  evaluator.moveTo(annotation.position);
  if (annotation.kind == Kind::Tensor)
    return acceptTensor(annotation, value, path);
  if (annotation.kind == Kind::Int && value.isNumeric() && value.rank() == 0 && !isFloat(value.dtype()))
    return value.isConstant()
               ? value
               : Object::integer(toInteger(builder, value, subject(path) + ", being an `int`,"));
  if (annotation.kind == Kind::Float && value.isConstant())
    return Object::real(value.real());
  if (annotation.kind == Kind::Float && value.isTensor())
    refuse(annotation, value, path, "; `float` is a compile-time constant, and `f64` a run-time scalar");
  if ((annotation.kind == Kind::Str && value.is(Object::Kind::String)) ||
      (annotation.kind == Kind::None && value.isAbsent()))
    return value;

  bool fits = annotation.kind == Kind::Dict
                  ? value.is(Object::Kind::Dict) &&
                        llvm::all_of(annotation.keys, [&](StringRef key) { return value.find(key); })
                  : annotation.isContainer() && value.isSequence();
  if (!fits || value.size() != annotation.children.size())
    refuse(annotation, value, path);
  Object result = value;
  for (auto [i, child] : llvm::enumerate(annotation.children)) {
    if (annotation.kind == Kind::Dict)
      result.set(annotation.keys[i], accept(child, *value.find(annotation.keys[i]),
                                            fmt::format("{}[\"{}\"]", path, annotation.keys[i])));
    else
      result.editItems()[i] = accept(child, value[i], fmt::format("{}[{}]", path, i));
  }
  return result;
}

Object AnnotationChecker::acceptTensor(const Annotation &annotation, const Object &given,
                                       const std::string &path) {
  auto rank = static_cast<int64_t>(annotation.sizes.size());
  Object value = given.isSequence() && rank > 0 ? toTensor(builder, given, annotation.dtype) : given;
  if (!value.isNumeric() || (annotation.hasLeading ? value.rank() < rank : value.rank() != rank))
    refuse(annotation, value, path,
           value.isTensor() && value.rank() > rank && !path.starts_with("the ")
               ? "; `blockwise` or `vmap` applies a function to a batch"
               : "");
  if (value.isWeak() ? kindOf(value.dtype()) > kindOf(annotation.dtype) : value.dtype() != annotation.dtype)
    refuse(annotation, value, path, fmt::format("; convert it with `.astype({})`", nameOf(annotation.dtype)));
  // A constant bool stays a constant. It promotes like a bool tensor, and can still pick a branch at compile
  // time.
  if (value.is(Object::Kind::Bool) && annotation.dtype == DType::Bool)
    return value;
  Value tensor = toTensor(builder, value, annotation.dtype);
  for (auto [i, size] : llvm::enumerate(annotation.sizes)) {
    int64_t axis = value.rank() - rank + static_cast<int64_t>(i);
    if (size->kind == Expr::Kind::Name && isFreeSymbol(size->text))
      bind(size->text, sizeOfAxis(builder, tensor, axis));
    else if (size->text != "_")
      expectSize(annotation, *size, tensor, axis, path);
  }
  return tensor;
}

bool AnnotationChecker::isFreeSymbol(StringRef name) const {
  if (Object *variable = evaluator.scope->find(name); isInBody && variable && !variable->isUnset())
    return false;
  const ast::Stmt *global = evaluator.module.statementOf(name);
  return name != "_" && !evaluator.scope->isSizeSymbol(name) &&
         !(global && !global->function && global->kind != ast::Stmt::Kind::Import) &&
         llvm::none_of(parameters, [&](const ast::Parameter &parameter) { return parameter.name == name; });
}

void AnnotationChecker::bind(StringRef symbol, const Object &size) {
  evaluator.scope->sizeSymbols.push_back(symbol);
  evaluator.scope->variables[symbol] = size;
}

void AnnotationChecker::expectSize(const Annotation &annotation, const Expr &size, Value tensor, int64_t axis,
                                   const std::string &path) {
  expectations.push_back({&annotation, &size, tensor, axis, path});
}

void AnnotationChecker::requireBound(const Expr &size) {
  if (size.kind == Expr::Kind::Name && isFreeSymbol(size.text) && !evaluator.scope->find(size.text)) {
    evaluator.moveTo(size.position);
    builder.error(
        "the size symbol `{0}` gets no value: it must stand alone as a dimension somewhere, as in `f64[{0}]`",
        size.text);
  }
  for (const Expr *operand : ArrayRef(size.operands).drop_front(size.kind == Expr::Kind::Call))
    requireBound(*operand);
}

void AnnotationChecker::checkSizes() {
  for (const Expectation &expected : std::exchange(expectations, {})) {
    requireBound(*expected.size);
    Object size = evaluator.evaluate(*expected.size);
    evaluator.moveTo(expected.size->position);
    std::string text = sizeText(*expected.size);
    Object wanted = toSize(builder, size, fmt::format("the size `{}`", text));
    std::string declared = fmt::format("{} is declared as {}, so its axis {} must have size ",
                                       subject(expected.path), expected.annotation->str(), expected.axis);
    builder.check(binary(builder, "==", sizeOfAxis(builder, expected.tensor, expected.axis), wanted),
                  {Object::string(declared), wanted, Object::string(", but it is "), expected.tensor});
  }
}

Object AnnotationChecker::checkVariable(Evaluator &evaluator, const ast::Stmt &stmt, const Object &value) {
  AnnotationChecker checker(evaluator);
  checker.isInBody = true;
  return checker.checkOne(resolveAnnotation(evaluator, stmt.extra), value, stmt.targets[0]->text);
}

Object AnnotationChecker::checkOne(const Annotation &annotation, const Object &value,
                                   const std::string &path) {
  Object result = accept(annotation, value, path);
  checkSizes();
  return result;
}

} // namespace cofactor
