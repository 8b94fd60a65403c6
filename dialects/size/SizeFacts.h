// What is known about size symbols at one point of a program, and what follows from it.
//
// After assumeLessEqual(k, n), for example, `min(k, n)` simplifies to `k`. An inequality is proved by showing
// that its negation contradicts the facts (Refutation.h).
#pragma once

#include "dialects/size/Size.h"

namespace cofactor {

enum class Truth : uint8_t { False, True, Unknown };

/// A stack of scopes of facts. True and False are proofs for all values that satisfy the facts; the work
/// spent on a question is bounded, and Unknown is always a correct answer.
class SizeFacts {
public:
  SizeFacts();
  ~SizeFacts();

  void pushScope();
  /// Forgets what was assumed since the matching pushScope().
  void popScope();

  void assumeLessEqual(const Size &a, const Size &b);
  /// Where the equation can be solved for a symbol, simplify() replaces that symbol from then on. Only the
  /// symbol with the highest id is ever replaced, so an expression never gains a symbol that is younger than
  /// those it had. The exception is an equation among non-negative symbols that are all `interchangeable`.
  void assumeEqual(const Size &a, const Size &b);
  /// Says that symbols with ids below `end` exist everywhere, so that any may be written with the others.
  void setInterchangeable(SymbolId end);

  /// An equal expression, with known equations substituted and decided `min`, `max`, `//` and `%` removed.
  Size simplify(const Size &size) const;
  Truth isEqual(const Size &a, const Size &b) const;
  Truth isLessEqual(const Size &a, const Size &b) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace cofactor
