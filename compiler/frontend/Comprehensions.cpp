// The evaluator's part for comprehensions and iterators. Python computes an iterator's items as they are
// read, and here they are computed at once, so a program that could see the difference is refused.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Trees.h"
#include "compiler/frontend/Evaluator.h"

#include "llvm/Support/SaveAndRestore.h"

namespace cofactor {

using Kind = ast::Expr::Kind;

Object Evaluator::evaluateIterable(const Expr &expr) {
  Object iterable = evaluate(expr);
  moveTo(expr.position);
  read(iterable);
  return iterable;
}

void Evaluator::read(const Object &iterable) {
  std::optional<uint64_t> number = iteratorNumber(iterable);
  if (!number || module.isLibrary)
    return;
  readIterator(builder, iterable);
  if (auto sources = generatorSources.find(*number); sources != generatorSources.end())
    for (auto &[name, value] : sources->second)
      if (Object *now = scope->find(name); now && !isSameMetadata(*now, value))
        builder.error(
            "`{}` has changed since this iterator was made, and Python would compute its items only "
            "now; write a list comprehension",
            name);
}

void Evaluator::passIterators(Arguments &arguments) {
  auto renew = [&](Object &argument) {
    if (module.isLibrary || !iteratorNumber(argument))
      return;
    read(argument);
    argument = asIterator(builder, argument);
  };
  llvm::for_each(arguments.positional, renew);
  llvm::for_each(llvm::make_second_range(arguments.keywords), renew);
}

void Evaluator::noteSources(const Expr &expr, Scope &around, SmallVector<StringRef> bound) {
  for (SmallVector<const Expr *> pending = {&expr}; !pending.empty();) {
    const Expr *part = pending.pop_back_val();
    if (part->kind == Kind::Lambda) {
      for (const ast::Parameter &parameter : part->function->parameters)
        bound.push_back(parameter.name);
      pending.push_back(part->function->body.front()->value);
    }
    if (part->kind == Kind::Name && !llvm::is_contained(bound, part->text))
      if (const Object *value = around.find(part->text))
        generatorSources[builder.iterators.count][part->text] = *value;
    llvm::append_range(pending, part->operands);
  }
}

Object Evaluator::comprehension(const Expr &expr) {
  std::shared_ptr<Scope> outer = scope;
  llvm::SaveAndRestore inner(scope, std::make_shared<Scope>(scope));
  Object result = expr[0].kind == Kind::Pair ? Object::dict() : Object::list({});
  runClauses(expr, 1, [&] {
    checkUnrollLength(builder, result.size() + 1);
    if (expr[0].kind == Kind::Pair)
      addEntry(result, expr[0]);
    else
      result.editItems().push_back(evaluate(expr[0]));
    return true;
  });
  if (!expr.integer || module.isLibrary)
    return result;

  // Python evaluates the first iterable at once, and all the rest later.
  for (const Expr *part : expr.operands)
    if (part != &expr[1])
      noteSources(*part, *outer, llvm::to_vector_of<StringRef>(llvm::make_first_range(scope->variables)));
  return asIterator(builder, std::move(result));
}

bool Evaluator::runClauses(const Expr &expr, size_t index, llvm::function_ref<bool()> addItem) {
  if (index == expr.operands.size())
    return addItem();
  const Expr &clause = expr[index];
  if (clause.kind == Kind::IfClause) {
    std::optional<bool> keeps = knownTruth(builder, condition(clause[0]));
    if (!keeps)
      builder.error(
          "a comprehension is unrolled, so its condition must be known at compile time; use a mask, as in "
          "`x[x > 0]`, or `where`");
    return !*keeps || runClauses(expr, index + 1, addItem);
  }
  for (const Object &item : unrolledItems(builder, evaluateIterable(clause[1]))) {
    assign(clause[0], item);
    if (!runClauses(expr, index + 1, addItem))
      return false;
  }
  return true;
}

Object Evaluator::shortCircuit(const Object &builtin, const Expr &generator) {
  llvm::SaveAndRestore inner(scope, std::make_shared<Scope>(scope));
  bool isAny = builtin.callable().name() == "any";
  Object result = Object::boolean(!isAny);
  auto decided = [&] { return Object::boolean(isAny); };
  auto next = [&] {
    Object item = evaluate(generator[0]);
    moveTo(generator.position);
    return item.isNumeric() && item.rank() == 0 ? pythonBool(builder, item)
                                                : call(builder, builtin, {{Object::list({item})}});
  };
  runClauses(generator, 1, [&] {
    moveTo(generator.position);
    if (result.isConstant())
      result = next();
    else if (isPlainComparison(generator[0]))
      result = binary(builder, isAny ? "|" : "&", result, next());
    else
      result = isAny ? branch(builder, result, Outcome::Tree, decided, next)
                     : branch(builder, result, Outcome::Tree, next, decided);
    return !result.isConstant() || (result.integer() != 0) != isAny;
  });
  return result;
}

} // namespace cofactor
