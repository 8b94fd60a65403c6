#include "compiler/frontend/Names.h"

#include "compiler/builder/Attributes.h"

namespace cofactor {

using ast::Expr;
using ast::Stmt;

static const Expr *rootOf(const Expr *target) {
  return target->kind == Expr::Kind::Subscript ? rootOf(target->operands[0]) : target;
}

const Expr *mutatedTarget(const Stmt &stmt) {
  if (stmt.kind != Stmt::Kind::Expression || stmt.value->kind != Expr::Kind::Call)
    return nullptr;
  const Expr &callee = (*stmt.value)[0];
  bool mutates = callee.kind == Expr::Kind::Attribute && isMutator(callee.text) &&
                 rootOf(callee.operands[0])->kind == Expr::Kind::Name;
  return mutates ? &callee[0] : nullptr;
}

static void addTarget(const Expr &target, bool writes, NameList &names) {
  if (target.kind == Expr::Kind::Name || (writes && target.kind == Expr::Kind::Subscript))
    names.insert(rootOf(&target)->text);
  else if (target.kind != Expr::Kind::Subscript)
    for (const Expr *item : target.operands)
      addTarget(*item, writes, names);
}

static void addSetNames(ArrayRef<const Stmt *> statements, bool writes, NameList &names) {
  for (const Stmt *stmt : statements) {
    for (const Expr *target : stmt->targets)
      addTarget(*target, writes, names);
    if (const Expr *target = writes ? mutatedTarget(*stmt) : nullptr)
      addTarget(*target, writes, names);
    if (stmt->function || !stmt->alias.empty())
      names.insert(stmt->function ? stmt->function->name : stmt->alias);
    addSetNames(stmt->body, writes, names);
    addSetNames(stmt->otherwise, writes, names);
  }
}

NameList namesSetBy(ArrayRef<const Stmt *> statements, bool writes) {
  NameList names;
  addSetNames(statements, writes, names);
  return names;
}

Liveness::Liveness(const ast::Function &function, bool skipDeadWrites) : skipDeadWrites(skipDeadWrites) {
  do {
    changed = false;
    Names live;
    visit(function.body, live, {});
  } while (changed);
}

bool Liveness::isLiveAfter(const Stmt &stmt, StringRef name) const {
  return captured.contains(name) || after.at(&stmt).contains(name);
}

bool Liveness::isLiveAfterIteration(const Stmt &loop, StringRef name) const {
  return isLiveAfter(loop, name) || atHead.at(&loop).contains(name);
}

void Liveness::visit(const ast::Block &block, Names &live, Exits exits) {
  for (const Stmt *stmt : llvm::reverse(block))
    visit(*stmt, live, exits);
}

void Liveness::visit(const Stmt &stmt, Names &live, Exits exits) {
  const Expr *mutated = mutatedTarget(stmt);
  bool isPlain =
      llvm::all_of(stmt.targets, [](const Expr *target) { return target->kind == Expr::Kind::Name; });
  if (mutated || !isPlain || stmt.kind == Stmt::Kind::Augment || !stmt.body.empty())
    after[&stmt] = live;
  switch (stmt.kind) {
  case Stmt::Kind::For:
  case Stmt::Kind::While:
    return visitLoop(stmt, live, exits);
  case Stmt::Kind::If: {
    Names otherwise = live;
    visit(stmt.otherwise, otherwise, exits);
    visit(stmt.body, live, exits);
    live.merge(otherwise);
    break;
  }
  case Stmt::Kind::Break:
  case Stmt::Kind::Continue:
    live = stmt.kind == Stmt::Kind::Break ? *exits.onBreak : *exits.onContinue;
    break;
  case Stmt::Kind::Return:
    live.clear();
    break;
  case Stmt::Kind::Def:
    live.erase(stmt.function->name);
    capture(*stmt.function, live);
    break;
  default:
    for (const Expr *target : llvm::reverse(stmt.targets))
      visitTarget(*target, live, stmt.kind != Stmt::Kind::Assign);
  }
  if (mutated && skipDeadWrites) {
    for (const Expr *argument : ArrayRef(stmt.value->operands).drop_front())
      read(argument, live);
    if (mutated->kind == Expr::Kind::Subscript)
      visitTarget(*mutated, live, true);
    return;
  }
  read(stmt.value, live);
  read(stmt.extra, live);
}

void Liveness::visitLoop(const Stmt &loop, Names &live, Exits exits) {
  Names onBreak = live, head = atHead.lookup(&loop), body = head;
  visit(loop.otherwise, live, exits);
  visit(loop.body, body, {&onBreak, &head});
  if (loop.kind == Stmt::Kind::For)
    visitTarget(*loop.targets[0], body, false);
  else
    read(loop.value, body);
  live.merge(body);
  changed |= live != head;
  atHead[&loop] = live;
  read(loop.value, live);
}

void Liveness::visitTarget(const Expr &target, Names &live, bool alsoRead) {
  if (target.kind == Expr::Kind::Name) {
    if (alsoRead)
      live.insert(target.text);
    else
      live.erase(target.text);
  } else if (target.kind != Expr::Kind::Subscript) {
    for (const Expr *item : llvm::reverse(target.operands))
      visitTarget(*item, live, alsoRead);
  } else if (!skipDeadWrites) {
    read(&target, live);
  } else {
    for (const Expr *part = &target; part->kind == Expr::Kind::Subscript; part = part->operands[0])
      read(part->operands[1], live);
  }
}

void Liveness::read(const Expr *expr, Names &live) {
  if (!expr)
    return;
  if (expr->kind == Expr::Kind::Name)
    live.insert(expr->text);
  if (expr->function)
    capture(*expr->function, live);
  if (expr->kind != Expr::Kind::Comprehension) {
    for (const Expr *operand : expr->operands)
      read(operand, live);
    return;
  }
  Names inner;
  read(expr->operands[0], inner);
  for (const Expr *clause : llvm::reverse(ArrayRef(expr->operands).drop_front())) {
    if (clause->kind == Expr::Kind::ForClause)
      visitTarget((*clause)[0], inner, false);
    read(clause->operands.back(), inner);
  }
  live.merge(inner);
}

void Liveness::capture(const ast::Function &function, Names &live) {
  // What the function's own closures capture is among its free names, unless it binds that itself.
  Names free, outer = std::exchange(captured, {});
  visit(function.body, free, {});
  free.merge(captured);
  captured = std::move(outer);
  for (StringRef name : namesSetBy(function.body, false))
    free.erase(name);
  for (const ast::Parameter &parameter : function.parameters) {
    free.erase(parameter.name);
    read(parameter.defaultValue, live);
  }
  for (const Expr *decorator : function.decorators)
    read(decorator, live);
  captured.merge(free);
}

} // namespace cofactor
