// What the code that is generated for RoutineAttr.td calls.
#pragma once

#include "mlir/IR/OpImplementation.h"

namespace cofactor {

/// runtime/routines/Routine.h defines it. It stays opaque here, so that a new record recompiles few files.
enum class Routine : int32_t;

/// `attribute` is an integer.
bool isRoutineNumber(mlir::Attribute attribute);
mlir::ParseResult parseRoutineName(mlir::OpAsmParser &parser, mlir::IntegerAttr &routine);
void printRoutineName(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::IntegerAttr routine);

} // namespace cofactor
