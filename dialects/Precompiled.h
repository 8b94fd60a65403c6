// The headers that nearly every file over the graph needs, compiled once.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/kernel/Kernel.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <fmt/format.h>
