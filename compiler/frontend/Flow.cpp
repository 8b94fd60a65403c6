// The evaluator's part for branches, loops and their exits.
#include "compiler/builder/Conversions.h"
#include "compiler/builder/Iteration.h"
#include "compiler/builder/Operators.h"
#include "compiler/builder/Trees.h"
#include "compiler/frontend/Evaluator.h"

#include "llvm/Support/SaveAndRestore.h"

namespace cofactor {

/// The key, among the variables at the end of an iteration, of whether it ended by `break`.
static constexpr llvm::StringLiteral brokeKey = "break";

static Object withBroke(Object variables, bool broke) {
  variables.set(brokeKey, Object::boolean(broke));
  return variables;
}

const Liveness &Evaluator::liveness() {
  std::optional<Liveness> &slot = modules.factsOf(*function).liveness;
  return slot ? *slot : slot.emplace(*function, false);
}

Object Evaluator::snapshot(const NameList &names) {
  Object values = Object::dict();
  for (StringRef name : names) {
    Object *variable = scope->find(name);
    values.set(name, variable ? *variable : modules.member(builder, module, name));
  }
  return values;
}

void Evaluator::restore(const NameList &names, const Object &values) {
  for (StringRef name : names)
    scope->variables[name] = *values.find(name);
}

Object Evaluator::runFunction() {
  auto fallOff = [] { return Object::none(); };
  return run(function->body, {fallOff});
}

Object Evaluator::run(ArrayRef<const Stmt *> block, const Continuation &next) {
  Builder::Nesting nesting(builder);
  while (!block.empty()) {
    const Stmt &stmt = *block.consume_front();
    if (!stmt.returns && !stmt.jumps) {
      execute(stmt);
      continue;
    }
    int paths = 0;
    auto rest = [&] {
      countPath(stmt, paths);
      return run(block, next);
    };
    return runExiting(stmt, {rest, next.onBreak, next.onContinue, next.outcome});
  }
  return next.proceed();
}

void Evaluator::countPath(const Stmt &stmt, int &paths) {
  constexpr int mostCopies = 4096;
  if (paths++ == 0 || ++copies <= mostCopies)
    return;
  moveTo(stmt.position);
  builder.error("what follows an exit under nested run-time conditions is compiled once for each way past "
                "it, and here there "
                "are over {}; join the conditions with `and`, or keep the result in a variable",
                mostCopies);
}

Object Evaluator::runExiting(const Stmt &stmt, const Continuation &next) {
  switch (stmt.kind) {
  case Stmt::Kind::Break:
    return next.onBreak();
  case Stmt::Kind::Continue:
    return next.onContinue();
  case Stmt::Kind::If:
    return choose(stmt, condition(*stmt.value), &next);
  case Stmt::Kind::Return:
    if (next.outcome == Outcome::Variables) {
      moveTo(stmt.position);
      builder.error(
          "`return` cannot stand in a run-time loop; keep the result in a variable, `break`, and return it "
          "after the loop");
    }
    return stmt.value ? evaluate(*stmt.value) : Object::none();
  default:
    return runLoop(stmt, &next);
  }
}

Object Evaluator::fork(const Object &truth, Outcome outcome, Thunk onTrue, Thunk onFalse) {
  if (std::optional<bool> known = knownTruth(builder, truth))
    return *known ? onTrue() : onFalse();
  auto isolated = [&](Thunk side) {
    return [this, side] {
      Scope::Variables before = scope->variables;
      Object result = side();
      scope->variables = std::move(before);
      return result;
    };
  };
  Object result = branch(builder, truth, outcome, isolated(onTrue), isolated(onFalse));
  // After the branch the variables have their old values again, so a returned closure would read the wrong
  // ones.
  if (outcome == Outcome::Tree && holdsFunction(result))
    builder.error("a function cannot be returned under a run-time condition; move the condition into it");
  return result;
}

Object Evaluator::choose(const Stmt &stmt, const Object &truth, const Continuation *next) {
  ArrayRef<const Stmt *> body = stmt.kind == Stmt::Kind::If ? ArrayRef(stmt.body) : ArrayRef<const Stmt *>();
  ArrayRef<const Stmt *> otherwise = stmt.otherwise;
  if (truth.isTensor())
    moveTo(stmt.position);
  if (next)
    return fork(
        truth, next->outcome, [&] { return run(body, *next); }, [&] { return run(otherwise, *next); });

  NameList names;
  if (truth.isTensor()) {
    names = namesSetBy(body, true);
    names.set_union(namesSetBy(otherwise, true));
    names.remove_if([&](StringRef name) { return !liveness().isLiveAfter(stmt, name); });
  }
  auto end = [&] { return snapshot(names); };
  restore(names, fork(
                     truth, Outcome::Variables, [&] { return run(body, {end}); },
                     [&] { return run(otherwise, {end}); }));
  return {};
}

Object Evaluator::runLoop(const Stmt &loop, const Continuation *next) {
  Object iterable = loop.kind == Stmt::Kind::For ? evaluateIterable(*loop.value) : Object();
  moveTo(loop.value->position);
  Object broke;
  if (loop.kind == Stmt::Kind::While || isIteratedAtRunTime(iterable))
    broke = runInGraph(loop, iterable);
  else if (ast::returns(loop.body))
    return runReturningIterations(loop, unrolledItems(builder, iterable), *next);
  else
    broke = runUnrolled(loop, unrolledItems(builder, iterable));

  if (ast::returns(loop.otherwise) || ast::jumps(loop.otherwise))
    return choose(loop, broke, next);
  if (!loop.otherwise.empty())
    choose(loop, broke, nullptr);
  return next ? next->proceed() : Object();
}

Object Evaluator::runReturningIterations(const Stmt &loop, ArrayRef<Object> items, const Continuation &next) {
  if (items.empty())
    return run(loop.otherwise, next);
  assign(*loop.targets[0], items.front());
  int paths = 0;
  auto rest = [&] {
    countPath(loop, paths);
    return runReturningIterations(loop, items.drop_front(), next);
  };
  return run(loop.body, {rest, next.proceed, rest, next.outcome});
}

NameList Evaluator::namesLeavingIteration(const Stmt &loop) {
  Stmt withoutElse = loop;
  withoutElse.otherwise.clear();
  NameList names = namesSetBy(&withoutElse, true);
  names.remove_if([&](StringRef name) { return !liveness().isLiveAfterIteration(loop, name); });
  return names;
}

Object Evaluator::runIteration(const Stmt &loop, const NameList &names) {
  llvm::SaveAndRestore own(copies, 0);
  auto goOn = [&] { return withBroke(snapshot(names), false); };
  auto stop = [&] { return withBroke(snapshot(names), true); };
  return run(loop.body, {goOn, stop, goOn, Outcome::Variables});
}

Object Evaluator::runUnrolled(const Stmt &loop, ArrayRef<Object> items) {
  NameList names = ast::jumps(loop.body) ? namesLeavingIteration(loop) : NameList();
  Object broke = Object::boolean(false);
  for (const Object &item : items) {
    if (broke.isTensor())
      moveTo(loop.position);
    auto skip = [&] { return withBroke(snapshot(names), true); };
    auto iterate = [&] {
      assign(*loop.targets[0], item);
      return runIteration(loop, names);
    };
    Object variables = fork(broke, Outcome::Variables, skip, iterate);
    restore(names, variables);
    broke = *variables.find(brokeKey);
  }
  return broke;
}

/// Whether this body of a loop holds a `break` of that loop.
static bool breaks(const ast::Block &block) {
  return llvm::any_of(block, [](const ast::Stmt *stmt) {
    return stmt->kind == ast::Stmt::Kind::Break ||
           (stmt->kind == ast::Stmt::Kind::If && breaks(stmt->body)) || breaks(stmt->otherwise);
  });
}

Object Evaluator::runInGraph(const Stmt &stmt, const Object &iterable) {
  bool isFor = stmt.kind == Stmt::Kind::For, mayBreak = breaks(stmt.body);
  LoopBounds bounds;
  if (isFor)
    bounds.count = lengthOf(builder, iterable);
  if (!isFor || mayBreak)
    bounds.condition = isFor ? Object::boolean(true) : condition(*stmt.value);

  NameList carried = namesLeavingIteration(stmt), unset;
  Object before = snapshot(carried);
  for (auto [name, value] : llvm::zip_equal(carried, before.items()))
    if (value.isUnset())
      unset.insert(name);
  carried.set_subtract(unset);
  for (StringRef name : unset)
    scope->variables[name] =
        Object::unset("is set only by the body of a run-time loop; give it a start value before the loop");

  bool keepsBroke = mayBreak && !stmt.otherwise.empty();
  Object start = keepsBroke ? withBroke(snapshot(carried), false) : snapshot(carried);
  Scope::Variables outside = scope->variables;
  moveTo(stmt.position);
  LoopStep end = loop(builder, bounds, start, [&](const Object &iteration, const Object &variables) {
    restore(carried, variables);
    if (isFor)
      assign(*stmt.targets[0], itemAt(builder, iterable, iteration));
    LoopStep step{runIteration(stmt, carried)};
    Object broke = *step.variables.find(brokeKey);
    if (!keepsBroke)
      step.variables.erase(brokeKey);
    restore(carried, step.variables);
    moveTo(stmt.position);
    if (!isFor)
      step.condition = branch(
          builder, broke, Outcome::Tree, [] { return Object::boolean(false); },
          [&] { return condition(*stmt.value); });
    else if (mayBreak)
      step.condition = unary(builder, "not", broke);
    scope->variables = outside;
    return step;
  });
  restore(carried, end.variables);
  return keepsBroke ? *end.variables.find(brokeKey) : Object::boolean(false);
}

} // namespace cofactor
