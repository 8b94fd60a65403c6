// Walks the syntax of one call, and has the builder make its ops. Expressions.cpp, Comprehensions.cpp,
// Statements.cpp and Flow.cpp each hold a part.
#pragma once

#include "compiler/builder/ControlFlow.h"
#include "compiler/frontend/Modules.h"

#include <map>

namespace cofactor {

/// Whether the expression compares names and literals alone. That can neither fail at run time nor cost
/// anything, so it needs no branch, and stays a condition that the shape analysis can read.
bool isPlainComparison(const ast::Expr &expr);

class Evaluator {
public:
  /// `function` is null at a module's top level.
  Evaluator(Builder &builder, Modules &modules, Module &module, std::shared_ptr<Scope> scope,
            const ast::Function *function)
      : builder(builder), modules(modules), module(module), scope(std::move(scope)), function(function) {}

  Object evaluate(const ast::Expr &expr);
  /// Runs a statement that neither returns nor jumps.
  void execute(const ast::Stmt &stmt);
  /// Runs the function's body, and gives what it returns.
  Object runFunction();

  /// Sets the source location of the ops and errors that follow. Library code keeps the location of its
  /// caller.
  void moveTo(Position position);

  Builder &builder;
  Modules &modules;
  Module &module;
  std::shared_ptr<Scope> scope;
  /// Whether the syntax comes from one of the user's files.
  bool hasPlaces = !module.isLibrary;

private:
  using Expr = ast::Expr;
  using Stmt = ast::Stmt;
  using Thunk = llvm::function_ref<Object()>;

  /// The code that follows a statement, up to the end of the function or of the iteration. The graph has no
  /// jumps. So if a run-time branch holds a `return`, `break` or `continue`, that code is copied into each
  /// side that does not exit.
  struct Continuation {
    Thunk proceed, onBreak, onContinue;
    /// What the thunks give: the function's result, or the variables at the end of the iteration.
    Outcome outcome = Outcome::Tree;
  };

  Object lookUp(const Expr &name, StringRef member = "");
  Object attribute(const Expr &expr);
  Object subscript(const Expr &expr);
  std::vector<Object> evaluateItems(ArrayRef<const Expr *> items);
  void addEntry(Object &dict, const Expr &entry);
  Arguments evaluateArguments(const Expr &call);
  Object evaluateCall(const Expr &expr);
  /// Evaluates an expression whose items are about to be read.
  Object evaluateIterable(const Expr &expr);
  /// Notes that `iterable` is read. It refuses an iterator that would give other items in Python, which is
  /// lazy.
  void read(const Object &iterable);
  /// Passes the iterators among `arguments` to the callee, which may read each of them once.
  void passIterators(Arguments &arguments);
  /// Notes the variables that `expr` reads, apart from `bound`, as sources of the next iterator that is made.
  void noteSources(const Expr &expr, Scope &around, SmallVector<StringRef> bound = {});
  Object comprehension(const Expr &expr);
  /// Calls `addItem` with the variables set for each item. If that returns false, this stops and returns
  /// false.
  bool runClauses(const Expr &expr, size_t index, llvm::function_ref<bool()> addItem);
  /// `any` or `all` of a generator, which computes no item after the one that decides.
  Object shortCircuit(const Object &builtin, const Expr &generator);
  /// The truth of an expression. Unlike its value, that has one dtype whichever side of an `and` gives it.
  Object condition(const Expr &expr);
  Object logical(const Expr &expr, bool asCondition);
  Object compare(const Expr &chain, size_t link, const Object &left);
  Object makeClosure(const ast::Function &definition);

  void assign(const Expr &target, const Object &value);
  void unpack(const Expr &target, const Object &value);
  /// Rebinds the name at the root of `target`, with the part that `target` stands for changed. With
  /// `changesItem`, the change is to something that one of its items holds.
  void modify(const Expr &target, llvm::function_ref<Object(Object)> change, bool changesItem = false);
  void remove(const Expr &target);
  void augment(const Stmt &stmt);
  void runExpression(const Stmt &stmt);
  void runAssert(const Stmt &stmt);
  void warnOfDeadWrites(const Stmt &stmt);

  Object run(ArrayRef<const Stmt *> block, const Continuation &next);
  /// Counts one more of the `paths` that continue after `stmt`. Their number multiplies with each such
  /// statement.
  void countPath(const Stmt &stmt, int &paths);
  Object runExiting(const Stmt &stmt, const Continuation &next);
  /// Runs `stmt.body`, which is skipped for a loop, or else `stmt.otherwise`.
  Object choose(const Stmt &stmt, const Object &truth, const Continuation *next);
  /// Like branch(), with each side starting from the present variables.
  Object fork(const Object &truth, Outcome outcome, Thunk onTrue, Thunk onFalse);
  /// `next` is null unless the loop returns or jumps.
  Object runLoop(const Stmt &loop, const Continuation *next);
  Object runReturningIterations(const Stmt &loop, ArrayRef<Object> items, const Continuation &next);
  /// These two return whether the loop ended by `break`.
  Object runUnrolled(const Stmt &loop, ArrayRef<Object> items);
  Object runInGraph(const Stmt &loop, const Object &iterable);
  Object runIteration(const Stmt &loop, const NameList &names);
  NameList namesLeavingIteration(const Stmt &loop);
  Object snapshot(const NameList &names);
  void restore(const NameList &names, const Object &values);
  const Liveness &liveness();

  const ast::Function *function;
  /// How often code has been run again for another path, in this call or iteration.
  int copies = 0;
  /// For each generator of this call, by its number, the variables that its items were computed from.
  std::map<uint64_t, Scope::Variables> generatorSources;
};

} // namespace cofactor
