// The language's dtypes as MLIR types, and back.
#include "dialects/cof/Cof.h"

namespace cofactor {

mlir::Type elementTypeOf(mlir::MLIRContext *context, DType dtype) {
  using mlir::IntegerType;
  switch (dtype) {
  case DType::Bool:
    return IntegerType::get(context, 1);
  case DType::F32:
    return mlir::Float32Type::get(context);
  case DType::F64:
    return mlir::Float64Type::get(context);
  case DType::U8:
  case DType::U16:
  case DType::U32:
  case DType::U64:
    return IntegerType::get(context, 8 * byteSize(dtype), IntegerType::Unsigned);
  default:
    return IntegerType::get(context, 8 * byteSize(dtype));
  }
}

DType dtypeOf(mlir::Type element) {
  if (element.isFloat())
    return element.isF32() ? DType::F32 : DType::F64;
  bool isUnsigned = element.isUnsignedInteger();
  switch (element.getIntOrFloatBitWidth()) {
  case 1:
    return DType::Bool;
  case 8:
    return isUnsigned ? DType::U8 : DType::I8;
  case 16:
    return isUnsigned ? DType::U16 : DType::I16;
  case 32:
    return isUnsigned ? DType::U32 : DType::I32;
  default:
    return isUnsigned ? DType::U64 : DType::I64;
  }
}

DType dtypeOf(Value tensor) { return dtypeOf(mlir::getElementTypeOrSelf(tensor)); }

int64_t rankOf(Value tensor) { return llvm::cast<mlir::RankedTensorType>(tensor.getType()).getRank(); }

int64_t highestRank(ValueRange tensors) {
  int64_t rank = 0;
  for (Value tensor : tensors)
    rank = std::max(rank, rankOf(tensor));
  return rank;
}

bool isSizeLike(Value value) {
  return rankOf(value) == 0 && mlir::getElementTypeOrSelf(value).isSignlessInteger(64);
}

cof::FuncOp entryOf(mlir::ModuleOp module) {
  auto functions = module.getOps<cof::FuncOp>();
  return functions.empty() ? cof::FuncOp() : *functions.begin();
}

} // namespace cofactor
