// What the ops of KernelOps.td require beyond the types of their operands.
#include "cofactor/dtype.h"
#include "dialects/kernel/Kernel.h"

#include "mlir/IR/TypeUtilities.h"

namespace cofactor::kernel {

using mlir::LogicalResult;
using mlir::success;

/// The number of lanes of a vector, or 0 for a scalar.
static int64_t lanesOf(mlir::Type type) {
  auto vector = llvm::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 0;
}

static LogicalResult verifyScalar(Operation *op, mlir::Type value, Value buffer) {
  if (value != elementsOf(buffer))
    return op->emitOpError() << "accesses " << value << " in a buffer of " << elementsOf(buffer);
  return success();
}

static LogicalResult verifyAccess(Operation *op, mlir::Type value, Value buffer, Value offset, Value mask) {
  if (int64_t offsets = lanesOf(offset.getType()); offsets != 0 && offsets != lanesOf(value))
    return op->emitOpError("needs one offset, or one for each lane");
  if (mask && lanesOf(mask.getType()) != lanesOf(value))
    return op->emitOpError("needs a mask with one flag for each lane");
  return verifyScalar(op, mlir::getElementTypeOrSelf(value), buffer);
}

static LogicalResult verifyCombiner(Operation *op, Combiner combiner, mlir::Type type) {
  if (!type.isIntOrFloat())
    return op->emitOpError("combines only scalars");
  if (type.isFloat() && (combiner == Combiner::UnsignedMax || combiner == Combiner::UnsignedMin))
    return op->emitOpError("cannot compare floats as unsigned integers");
  return success();
}

static LogicalResult verifyBody(Operation *op, size_t indices) {
  Block &body = op->getRegion(0).front();
  auto isIndex = [](mlir::Type type) { return type.isSignlessInteger(64); };
  if (body.getNumArguments() != indices || !llvm::all_of(body.getArgumentTypes(), isIndex))
    return op->emitOpError() << "needs a body that takes " << indices << " values of i64";
  if (body.empty() || !llvm::isa<YieldOp>(body.back()) ||
      body.back().getOperandTypes() != op->getResultTypes())
    return op->emitOpError("needs a body that ends by yielding the types of its results");
  return success();
}

LogicalResult ConstantOp::verify() { return verifyScalar(*this, getValue().getElementType(), getResult()); }

LogicalResult AllocOp::verify() {
  if (getDtype() > static_cast<uint64_t>(DType::F64) ||
      8 * byteSize(static_cast<DType>(getDtype())) < elementsOf(getBuffer()).getIntOrFloatBitWidth())
    return emitOpError("needs a `dtype` at least as wide as its elements");
  return success();
}

LogicalResult LoadOp::verify() { return verifyAccess(*this, getType(), getBuffer(), getOffset(), getMask()); }

LogicalResult StoreOp::verify() {
  return verifyAccess(*this, getValue().getType(), getBuffer(), getOffset(), getMask());
}

LogicalResult AtomicOp::verify() {
  if (mlir::failed(verifyScalar(*this, getValue().getType(), getBuffer())))
    return mlir::failure();
  return verifyCombiner(*this, getCombiner(), getValue().getType());
}

LogicalResult FetchOp::verify() { return verifyScalar(*this, getType(), getBuffer()); }

LogicalResult ParallelOp::verify() { return verifyBody(*this, getSizes().size()); }

LogicalResult ReduceOp::verify() {
  if (mlir::failed(verifyCombiner(*this, getCombiner(), getType())))
    return mlir::failure();
  return verifyBody(*this, getSizes().size());
}

LogicalResult SpreadOp::verify() { return verifyBody(*this, 2); }

LogicalResult BufferType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                                 mlir::Type element) {
  if (!element.isIntOrFloat() || element.getIntOrFloatBitWidth() % 8 != 0)
    return emitError() << "a buffer holds integers or floats of whole bytes, not " << element;
  return success();
}

} // namespace cofactor::kernel
