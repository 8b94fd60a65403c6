// Changes the declared sizes of a graph's parameters, for `--cof-retype` and `--cof-specialize`. A *leaf* is
// one tensor of a parameter, which may be a tree. A leaf *binds* a size symbol if one of its sizes is that
// symbol alone.
#pragma once

#include "dialects/cof/Cof.h"

namespace cofactor {

struct NewSizes {
  std::string leaf;
  std::vector<std::string> dims;
};

/// Changes those leaves alone, and leaves inference to the caller. A size symbol stays with the other leaves
/// that bind it. If none does, it stands for the new size in the place that bound it first.
mlir::LogicalResult replaceDeclaredSizes(cof::FuncOp function, ArrayRef<NewSizes> changes);

} // namespace cofactor
