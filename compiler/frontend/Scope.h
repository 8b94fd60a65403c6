// The variables of one call, one comprehension or one statement of a module's top level.
#pragma once

#include "compiler/builder/Object.h"

#include "llvm/ADT/MapVector.h"

namespace cofactor {

struct Scope {
  /// Names point into the syntax tree. A function's own names are here from the start, Unset until assigned.
  using Variables = llvm::SmallMapVector<StringRef, Object, 16>;

  explicit Scope(std::shared_ptr<Scope> parent = nullptr) : parent(std::move(parent)) {}

  /// Looks outward, up to the module.
  Object *find(StringRef name) {
    auto *found = variables.find(name);
    return found != variables.end() ? &found->second : parent ? parent->find(name) : nullptr;
  }
  /// A symbol that was bound in a branch or a loop stops being one when its variable goes out of scope.
  bool isSizeSymbol(StringRef name) const {
    return (llvm::is_contained(sizeSymbols, name) && variables.count(name)) ||
           (parent && parent->isSizeSymbol(name));
  }

  std::shared_ptr<Scope> parent;
  Variables variables;
  SmallVector<StringRef> sizeSymbols;
  bool isCaptured = false;
};

} // namespace cofactor
