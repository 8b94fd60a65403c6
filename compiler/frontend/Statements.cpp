// The evaluator's part for statements other than branches and loops.
#include "compiler/builder/Attributes.h"
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Text.h"
#include "compiler/frontend/Annotations.h"
#include "compiler/frontend/Evaluator.h"

namespace cofactor {

void Evaluator::execute(const Stmt &stmt) {
  switch (stmt.kind) {
  case Stmt::Kind::Expression:
    runExpression(stmt);
    break;
  case Stmt::Kind::Assign: {
    Object value = evaluate(*stmt.value);
    if (stmt.extra)
      value = AnnotationChecker::checkVariable(*this, stmt, value);
    for (const Expr *target : stmt.targets)
      assign(*target, value);
    break;
  }
  case Stmt::Kind::Augment:
    augment(stmt);
    break;
  case Stmt::Kind::Delete:
    remove(*stmt.targets[0]);
    break;
  case Stmt::Kind::Assert:
    return runAssert(stmt);
  case Stmt::Kind::If:
    choose(stmt, condition(*stmt.value), nullptr);
    return;
  case Stmt::Kind::For:
  case Stmt::Kind::While:
    runLoop(stmt, nullptr);
    return;
  case Stmt::Kind::Def: {
    std::vector<Object> decorators = evaluateItems(stmt.function->decorators);
    Object value = makeClosure(*stmt.function);
    for (size_t i = decorators.size(); i-- > 0;) {
      moveTo(stmt.function->decorators[i]->position);
      value = call(builder, decorators[i], {{value}});
    }
    scope->variables[stmt.function->name] = value;
    return;
  }
  case Stmt::Kind::Import:
  case Stmt::Kind::ImportFrom: {
    if (stmt.member == "*")
      modules.fail(module, stmt.position, "`import *` belongs at the top level");
    Module &imported = modules.import(module, stmt);
    Object value =
        stmt.member.empty() ? Modules::objectOf(imported) : modules.member(builder, imported, stmt.member);
    if (value.isUnset())
      modules.fail(
          module, stmt.position,
          fmt::format("`{}` is defined in terms of itself, through a circle of imports", stmt.member));
    scope->variables[stmt.alias] = value;
    return;
  }
  default:
    return;
  }
  warnOfDeadWrites(stmt);
}

void Evaluator::assign(const Expr &target, const Object &value) {
  if (target.kind == Expr::Kind::Name) {
    scope->variables[target.text] = value;
  } else if (target.kind == Expr::Kind::Subscript) {
    Object index = evaluate(target[1]);
    modify(target[0],
           [&](Object container) { return withItem(builder, std::move(container), index, value); });
  } else {
    unpack(target, value);
  }
}

void Evaluator::unpack(const Expr &target, const Object &value) {
  moveTo(target.position);
  read(value);
  size_t count = target.operands.size();
  size_t starred =
      llvm::find_if(target.operands, [](const Expr *item) { return item->kind == Expr::Kind::Starred; }) -
      target.operands.begin();
  bool hasStar = starred < count;
  std::vector<Object> items;
  if (isIteratedAtRunTime(value) && !hasStar && !(value.isTensor() && value.rank() == 0)) {
    Object length = lengthOf(builder, value);
    builder.check(binary(builder, "==", length, Object::integer(count)),
                  {Object::string("cannot unpack "), length,
                   Object::string(" items into " + countOf(count, "target"))});
    items = firstItems(builder, value, count);
  } else if (value.isNumeric() ? value.rank() == 0 : !value.hasItems() && !value.is(Object::Kind::String)) {
    builder.error("cannot unpack {} into {}", builder.describe(value), countOf(count, "target"));
  } else {
    items = unrolledItems(builder, value);
  }
  if (hasStar ? items.size() + 1 < count : items.size() != count)
    builder.error("cannot unpack {} into {}{}", countOf(items.size(), "item"), hasStar ? "at least " : "",
                  countOf(count - hasStar, "target"));
  ArrayRef<Object> rest = items;
  for (auto [i, part] : llvm::enumerate(target.operands)) {
    ArrayRef<Object> taken = rest.take_front(i == starred ? items.size() + 1 - count : 1);
    rest = rest.drop_front(taken.size());
    if (i == starred)
      assign((*part)[0], Object::list(taken));
    else
      assign(*part, taken[0]);
  }
}

/// Whether NumPy copies what this index, or this part of one, selects.
static bool selectsCopy(const Object &part) {
  return part.rank() > 0 || part.isSequence() || part.is(Object::Kind::Range);
}

void Evaluator::modify(const Expr &target, llvm::function_ref<Object(Object)> change, bool changesItem) {
  if (target.kind == Expr::Kind::Subscript) {
    Object index = evaluate(target[1]);
    auto changePart = [&](Object container) {
      Object part = getItem(builder, container, index);
      // A slice of a list is a copy too, but it shares its items.
      if (container.isTensor()
              ? llvm::any_of(index.is(Object::Kind::Tuple) ? ArrayRef(index.items()) : ArrayRef(index),
                             selectsCopy)
              : index.is(Object::Kind::Slice) && !changesItem) {
        moveTo(target.position);
        builder.error("in Python this index makes a copy, so the write would be lost; {}",
                      container.isTensor()
                          ? "select the elements with one index, as in `x[nonzero(mask)[0][0]] = v`"
                          : "index the list itself");
      }
      return withItem(builder, std::move(container), index, change(std::move(part)));
    };
    return modify(target[0], changePart, changesItem || !index.is(Object::Kind::Slice));
  }
  Object value = lookUp(target);
  // Dropping the variable's own reference lets a list change in place, without a copy.
  scope->variables[target.text] = {};
  moveTo(target.position);
  value = change(std::move(value));
  scope->variables[target.text] = std::move(value);
}

void Evaluator::remove(const Expr &target) {
  if (target.kind == Expr::Kind::Name) {
    lookUp(target);
    scope->variables[target.text] = Object::unset("was deleted");
  } else if (target.kind == Expr::Kind::Subscript) {
    Object index = evaluate(target[1]);
    modify(target[0], [&](Object container) { return withoutItem(builder, std::move(container), index); });
  } else {
    for (const Expr *item : target.operands)
      remove(*item);
  }
}

void Evaluator::augment(const Stmt &stmt) {
  const Expr &target = *stmt.targets[0];
  Object operand = evaluate(*stmt.value);
  auto combine = [&](Object old) {
    moveTo(stmt.position);
    if (!old.is(Object::Kind::List) || stmt.text != "+")
      return binary(builder, stmt.text, old, operand);
    read(operand);
    return mutated(builder, std::move(old), "extend", {{operand}});
  };
  if (target.kind == Expr::Kind::Name)
    return modify(target, combine);
  Object index = evaluate(target[1]);
  modify(target[0], [&](Object container) {
    Object result = combine(getItem(builder, container, index));
    if (container.isTensor() && result.rank() > 0 && kindOf(result.dtype()) > kindOf(container.dtype()))
      builder.error("`{}=` gives {}, which {} cannot hold; create it with that dtype", stmt.text,
                    nameOf(result.dtype()), builder.describe(container));
    moveTo(target.position);
    return withItem(builder, std::move(container), index, result);
  });
}

void Evaluator::runExpression(const Stmt &stmt) {
  const Expr &expr = *stmt.value, *target = mutatedTarget(stmt);
  if (target && (target->kind != Expr::Kind::Name || lookUp(*target).isContainer())) {
    Arguments arguments = evaluateArguments(expr);
    moveTo(expr.position);
    if (expr[0].text == "extend" || expr[0].text == "update")
      passIterators(arguments);
    return modify(*target, [&](Object container) {
      return mutated(builder, std::move(container), expr[0].text, arguments);
    });
  }
  Object value = evaluate(expr);
  if (expr.kind == Expr::Kind::Call && value.isTensor() &&
      (expr[0].text == "sort" || expr[0].text == "add_at"))
    builder.warn(fmt::format("`{}` returns a copy and changes nothing; assign its result", expr[0].text));
}

/// Whether it holds only text, names and sizes, which cost nothing and cannot fail.
static bool isPlainMessage(const ast::Expr &expr) {
  using Kind = ast::Expr::Kind;
  bool isSize = (expr.kind == Kind::Subscript && expr[0].text == "shape") ||
                (expr.kind == Kind::Call && expr[0].text == "len");
  return (isSize || expr.operands.empty() ||
          llvm::is_contained({Kind::Format, Kind::Field, Kind::Attribute}, expr.kind)) &&
         llvm::all_of(expr.operands, [](const ast::Expr *operand) { return isPlainMessage(*operand); });
}

void Evaluator::runAssert(const Stmt &stmt) {
  Object truth = condition(*stmt.value);
  if (truth.isConstant() && truth.integer())
    return;
  // In the library, an assertion is a builtin's precondition.
  if (module.isLibrary)
    return builder.check(truth, stmt.extra ? toText(builder, evaluate(*stmt.extra)) : Object());
  auto require = [&](const Object &holds, const Expr *words) {
    Object message = words ? joinText(builder, {Object::string("assertion failed: "), evaluate(*words)})
                           : Object::string("assertion failed");
    moveTo(stmt.position);
    if (holds.isConstant() && !builder.isConditional())
      builder.check(holds, message);
    FormatString text = toFormatString(message);
    builder.assertion(toTensor(builder, holds), text.format, text.values);
    return Object::none();
  };
  // A message such as f"{nonzero(bad)[0][0]} is bad" can be computed only where the assertion fails.
  bool isLazy = stmt.extra && !isPlainMessage(*stmt.extra);
  moveTo(stmt.position);
  if (isLazy)
    branch(
        builder, truth, Outcome::Tree, [] { return Object::none(); },
        [&] { return require(Object::boolean(false), stmt.extra); });
  require(truth, isLazy ? nullptr : stmt.extra);
}

void Evaluator::warnOfDeadWrites(const Stmt &stmt) {
  if (module.isLibrary || !function)
    return;
  NameList written = namesSetBy(&stmt, true);
  written.set_subtract(namesSetBy(&stmt, false));
  // In NumPy and Python, `x += v` changes an array or a list in place, which other references to it would
  // see.
  if (const Expr *target = stmt.kind == Stmt::Kind::Augment ? stmt.targets[0] : nullptr;
      target && target->kind == Expr::Kind::Name)
    if (const Object &value = scope->variables[target->text];
        value.rank() > 0 || value.is(Object::Kind::List))
      written.insert(target->text);
  for (StringRef name : written) {
    std::optional<Liveness> &reads = modules.factsOf(*function).livenessWithoutDeadWrites;
    if (!reads)
      reads.emplace(*function, true);
    if (reads->isLiveAfter(stmt, name) || !scope->variables.count(name))
      continue;
    moveTo(stmt.targets.empty() ? mutatedTarget(stmt)->position : stmt.targets[0]->position);
    builder.warn(fmt::format(
        "nothing reads this write to `{0}`: everything is a value, so no caller or alias sees it; "
        "return `{0}`, or use it",
        name));
  }
}

} // namespace cofactor
