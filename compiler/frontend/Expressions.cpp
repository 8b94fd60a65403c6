// The evaluator's part for expressions.
#include "compiler/builder/Attributes.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Remedies.h"
#include "compiler/builder/Text.h"
#include "compiler/frontend/Closure.h"
#include "compiler/frontend/Evaluator.h"

namespace cofactor {

using Kind = ast::Expr::Kind;

void Evaluator::moveTo(Position position) {
  if (hasPlaces)
    builder.moveTo(modules.locate(module, position));
}

Object Evaluator::evaluate(const Expr &expr) {
  Builder::Nesting nesting(builder);
  switch (expr.kind) {
  case Kind::Name:
    return lookUp(expr);
  case Kind::Integer:
    return Object::integer(expr.integer);
  case Kind::Float:
    return Object::real(expr.real);
  case Kind::String:
    return Object::string(expr.text);
  case Kind::Bool:
    return Object::boolean(expr.integer != 0);
  case Kind::None:
    return Object::none();
  case Kind::Ellipsis:
    return Object::ellipsis();
  case Kind::Format:
    return joinText(builder, evaluateItems(expr.operands));
  case Kind::Field: {
    Object value = evaluate(expr[0]);
    moveTo(expr.position);
    return formatField(builder, expr.integer ? toText(builder, value, true) : value, expr.text);
  }
  case Kind::Tuple:
    return Object::tuple(evaluateItems(expr.operands));
  case Kind::List:
    return Object::list(evaluateItems(expr.operands));
  case Kind::Slice:
    return Object::compound(Object::Kind::Slice, evaluateItems(expr.operands));
  case Kind::Dict: {
    Object dict = Object::dict();
    for (const Expr *entry : expr.operands)
      addEntry(dict, *entry);
    return dict;
  }
  case Kind::Unary: {
    Object operand = expr.text == "not" ? condition(expr[0]) : evaluate(expr[0]);
    moveTo(expr.position);
    return unary(builder, expr.text, operand);
  }
  case Kind::Binary: {
    Object left = evaluate(expr[0]), right = evaluate(expr[1]);
    moveTo(expr.position);
    return binary(builder, expr.text, left, right);
  }
  case Kind::Logical:
    return logical(expr, false);
  case Kind::Compare:
    return compare(expr, 1, evaluate(expr[0]));
  case Kind::Conditional: {
    Object truth = condition(expr[0]);
    moveTo(expr.position);
    return branch(
        builder, truth, Outcome::Tree, [&] { return evaluate(expr[1]); }, [&] { return evaluate(expr[2]); });
  }
  case Kind::Lambda:
    return makeClosure(*expr.function);
  case Kind::Call:
    return evaluateCall(expr);
  case Kind::Attribute:
    return attribute(expr);
  case Kind::Subscript:
    return subscript(expr);
  case Kind::Comprehension:
    return comprehension(expr);
  default:
    llvm_unreachable("this kind of node is evaluated by its parent");
  }
}

Object Evaluator::lookUp(const Expr &name, StringRef member) {
  Object *variable = scope->find(name.text);
  Object value = variable ? *variable : modules.global(builder, module, name.text);
  if (!value.isUnset())
    return value;
  moveTo(name.position);
  if (variable && !value.text().empty())
    builder.error("`{}` {}", name.text, value.text());
  if (variable) {
    bool hides = module.bindings.count(name.text) || llvm::is_contained(modules.builtinNames(), name.text) ||
                 (scope->parent && scope->variables.count(name.text) && scope->parent->find(name.text));
    builder.error(
        "`{}` is read before it is set{}", name.text,
        hides ? "; the function assigns to this name, which hides the outer one, so rename the variable"
              : "");
  }
  if (module.bindings.count(name.text))
    builder.error("`{}` is read before it is defined; move its definition up", name.text);
  std::vector<std::string> candidates;
  for (const Scope *outer = scope.get(); outer; outer = outer->parent.get())
    for (const auto &entry : outer->variables)
      if (!entry.second.isUnset())
        candidates.push_back(entry.first.str());
  for (StringRef global : module.bindings.keys())
    candidates.push_back(global.str());
  llvm::append_range(candidates, modules.builtinNames());
  builder.error("`{}` is not defined{}", name.text, remedyForPackage(name.text, member, candidates));
}

Object Evaluator::attribute(const Expr &expr) {
  // If `np` is not defined, the remedy for `np.linalg.solve` depends on its last name.
  const Expr *root = &expr;
  while (root->kind == Expr::Kind::Attribute)
    root = &(*root)[0];
  if (root->kind == Expr::Kind::Name)
    lookUp(*root, expr.text);
  Object object = evaluate(expr[0]);
  moveTo(expr.position);
  if (!object.is(Object::Kind::Module))
    return getAttribute(builder, object, expr.text);
  Module &imported = modules.moduleOf(object);
  Object member = modules.member(builder, imported, expr.text);
  if (member.isUnset() || (imported.isLibrary && expr.text.starts_with("_")))
    builder.error("{}", imported.missingNameMessage(expr.text));
  return member;
}

Object Evaluator::subscript(const Expr &expr) {
  Object container = evaluate(expr[0]), index = evaluate(expr[1]);
  moveTo(expr.position);
  return getItem(builder, container, index);
}

std::vector<Object> Evaluator::evaluateItems(ArrayRef<const Expr *> items) {
  std::vector<Object> values;
  for (const Expr *item : items) {
    if (item->kind != Kind::Starred) {
      values.push_back(evaluate(*item));
      continue;
    }
    Object iterable = evaluateIterable((*item)[0]);
    moveTo(item->position);
    llvm::append_range(values, unrolledItems(builder, iterable));
    checkUnrollLength(builder, values.size());
  }
  return values;
}

void Evaluator::addEntry(Object &dict, const Expr &entry) {
  Object first = evaluate(entry[0]), value = entry.kind == Kind::Pair ? evaluate(entry[1]) : Object();
  moveTo(entry.position);
  if (entry.kind == Kind::Pair)
    return dict.set(toString(builder, first, "a key"), std::move(value));
  if (!first.is(Object::Kind::Dict))
    builder.error("`**` takes a dict, but got {}", builder.describe(first));
  dict = binary(builder, "|", dict, first);
}

Arguments Evaluator::evaluateArguments(const Expr &call) {
  Arguments arguments;
  for (const Expr *argument : ArrayRef(call.operands).drop_front()) {
    if (argument->kind == Kind::Keyword) {
      arguments.keywords.emplace_back(argument->text, evaluate((*argument)[0]));
    } else if (argument->kind == Kind::DoubleStarred) {
      Object dict = Object::dict();
      addEntry(dict, *argument);
      for (auto [key, value] : llvm::zip_equal(dict.keys(), dict.items()))
        arguments.keywords.emplace_back(key, value);
    } else {
      llvm::append_range(arguments.positional, evaluateItems(argument));
    }
  }
  return arguments;
}

Object Evaluator::evaluateCall(const Expr &expr) {
  Object callee = evaluate(expr[0]);
  auto isBuiltin = [&](std::initializer_list<StringRef> names) {
    return !module.isLibrary && callee.is(Object::Kind::Function) &&
           llvm::is_contained(names, callee.callable().name()) &&
           callee.isIdentical(modules.findBuiltin(builder, callee.callable().name()));
  };
  if (expr.operands.size() == 2 && expr[1].kind == Kind::Comprehension && expr[1].integer &&
      isBuiltin({"any", "all"}))
    return shortCircuit(callee, expr[1]);
  Arguments arguments = evaluateArguments(expr);
  moveTo(expr.position);
  if (!isBuiltin({"len", "isinstance"}))
    passIterators(arguments);
  Object result = call(builder, callee, std::move(arguments));
  if (isBuiltin({"map", "filter"}) && expr[1].kind == Kind::Lambda)
    noteSources(expr[1], *scope);
  return isBuiltin({"zip", "map", "filter", "enumerate", "reversed"}) ? asIterator(builder, result) : result;
}

Object Evaluator::condition(const Expr &expr) {
  Object value = expr.kind == Kind::Logical ? logical(expr, true) : evaluate(expr);
  moveTo(expr.position);
  if (!module.isLibrary && iteratorNumber(value))
    builder.error("in Python an iterator is true even if it has no items; write `list(...)` or `any(...)`");
  return truthOf(builder, value);
}

static bool isAtom(const ast::Expr &expr) { return expr.kind <= Kind::Bool; }

bool isPlainComparison(const ast::Expr &expr) {
  if (expr.kind == Kind::Comparison)
    return isAtom(expr[0]) && expr.text != "in" && expr.text != "not in";
  return expr.kind == Kind::Compare && isAtom(expr[0]) &&
         llvm::all_of(ArrayRef(expr.operands).drop_front(),
                      [](const ast::Expr *link) { return isPlainComparison(*link); });
}

Object Evaluator::logical(const Expr &expr, bool asCondition) {
  Builder::Nesting nesting(builder);
  bool isAnd = expr.text == "and";
  Object left = asCondition ? condition(expr[0]) : evaluate(expr[0]);
  moveTo(expr.position);
  Object truth = truthOf(builder, left);
  if (std::optional<bool> known = knownTruth(builder, truth))
    return *known != isAnd ? left : asCondition ? condition(expr[1]) : evaluate(expr[1]);
  bool isBool = left.isNumeric() && left.dtype() == DType::Bool;
  if (isBool && isPlainComparison(expr[1]))
    return binary(builder, isAnd ? "&" : "|", left, condition(expr[1]));
  auto goOn = [&] { return asCondition ? condition(expr[1]) : evaluate(expr[1]); };
  auto stop = [&] { return left; };
  return isAnd ? branch(builder, truth, Outcome::Tree, goOn, stop)
               : branch(builder, truth, Outcome::Tree, stop, goOn);
}

Object Evaluator::compare(const Expr &chain, size_t link, const Object &left) {
  Object right = evaluate(chain[link][0]);
  moveTo(chain[link].position);
  if (chain[link].text == "in" || chain[link].text == "not in")
    read(right);
  Object result = binary(builder, chain[link].text, left, right);
  if (link + 1 == chain.operands.size())
    return result;
  Object truth = truthOf(builder, result);
  auto rest = [&] { return truthOf(builder, compare(chain, link + 1, right)); };
  if (truth.isTensor() && link + 2 == chain.operands.size() && isPlainComparison(chain[link + 1]))
    return binary(builder, "&", truth, rest());
  return branch(builder, truth, Outcome::Tree, rest, [&] { return truth; });
}

Object Evaluator::makeClosure(const ast::Function &definition) {
  std::vector<Object> defaults;
  defaults.reserve(definition.parameters.size());
  for (const ast::Parameter &parameter : definition.parameters)
    defaults.push_back(parameter.defaultValue ? evaluate(*parameter.defaultValue) : Object());
  bool atTopLevel = !function && !scope->parent;
  std::shared_ptr<Scope> outer = atTopLevel ? nullptr : scope;
  modules.capture(outer);
  return Object::function(std::make_shared<Closure>(modules, module, definition, outer, std::move(defaults)));
}

} // namespace cofactor
