// Which names a piece of syntax binds, changes and reads, and which of them may still be read later.
#pragma once

#include "compiler/syntax/Ast.h"
#include "dialects/cof/Cof.h"

#include "llvm/ADT/SetVector.h"

#include <set>

namespace cofactor {

using NameList = llvm::SmallSetVector<StringRef, 8>;

/// The `xs` of a statement `xs.append(...)` or the like, where `xs` is a name with any subscripts. Else null.
const ast::Expr *mutatedTarget(const ast::Stmt &stmt);

/// The names that the statements assign. With `writes`, also those that `x[i] = v` and `xs.append(v)` rebind.
NameList namesSetBy(ArrayRef<const ast::Stmt *> statements, bool writes);

/// Only variables that may be read again have to agree after a branch, or be carried round a loop.
class Liveness {
public:
  /// With `skipDeadWrites`, a write to part of a variable counts as reading it only if something reads the
  /// result.
  Liveness(const ast::Function &function, bool skipDeadWrites);

  bool isLiveAfter(const ast::Stmt &stmt, StringRef name) const;
  /// Whether it may be read after an iteration of `loop`, however that ends.
  bool isLiveAfterIteration(const ast::Stmt &loop, StringRef name) const;

private:
  using Names = std::set<StringRef>;
  struct Exits {
    const Names *onBreak = nullptr, *onContinue = nullptr;
  };

  /// Each turns the names that are live after the syntax into those that are live before it.
  void visit(const ast::Block &block, Names &live, Exits exits);
  void visit(const ast::Stmt &stmt, Names &live, Exits exits);
  void visitLoop(const ast::Stmt &loop, Names &live, Exits exits);
  void visitTarget(const ast::Expr &target, Names &live, bool alsoRead);
  void read(const ast::Expr *expr, Names &live);
  void capture(const ast::Function &function, Names &live);

  bool skipDeadWrites, changed = false;
  /// A closure reads a name when it is called, so these are live everywhere.
  Names captured;
  llvm::DenseMap<const ast::Stmt *, Names> after, atHead;
};

} // namespace cofactor
