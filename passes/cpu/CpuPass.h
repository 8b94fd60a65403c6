// What the passes that take a `cpu` option have in common.
#pragma once

#include "dialects/Names.h"
#include "passes/cpu/CpuTarget.h"

namespace cofactor {

/// Reports an unknown CPU as an error.
inline std::optional<CpuTarget> targetFor(mlir::ModuleOp module, const std::string &cpu) {
  std::optional<CpuTarget> target = CpuTarget::find(cpu);
  if (!target)
    mlir::emitError(module.getLoc()) << "unknown CPU `" << cpu << "`";
  return target;
}

} // namespace cofactor
