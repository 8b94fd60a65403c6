#include "dialects/kernel/Kernel.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/kernel/KernelDialect.cpp.inc"
#include "dialects/kernel/KernelEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/kernel/KernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.cpp.inc"

namespace cofactor::kernel {

namespace arith = mlir::arith;

void KernelDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "dialects/kernel/KernelOps.cpp.inc"
      >();
}

std::optional<int64_t> constantOf(Value value) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  auto integer = constant ? llvm::dyn_cast<mlir::IntegerAttr>(constant.getValue()) : nullptr;
  return integer ? std::optional(integer.getValue().getSExtValue()) : std::nullopt;
}

std::optional<int64_t> AllocOp::getStaticBytes() {
  int64_t bytes = getType().getElementType().getIntOrFloatBitWidth() / 8;
  for (Value size : getSizes()) {
    std::optional<int64_t> constant = constantOf(size);
    if (!constant || *constant < 0 || llvm::MulOverflow(bytes, *constant, bytes))
      return std::nullopt;
  }
  return bytes;
}

static mlir::TypedAttr scalarIdentity(Combiner combiner, mlir::Type type) {
  if (type.isFloat()) {
    constexpr double inf = std::numeric_limits<double>::infinity();
    return mlir::FloatAttr::get(type, combiner == Combiner::Sum         ? 0
                                      : combiner == Combiner::SignedSum ? -0.0
                                      : combiner == Combiner::Prod      ? 1
                                      : combiner == Combiner::Max       ? -inf
                                                                        : inf);
  }
  unsigned bits = type.getIntOrFloatBitWidth();
  return mlir::IntegerAttr::get(type, combiner == Combiner::Max   ? llvm::APInt::getSignedMinValue(bits)
                                      : combiner == Combiner::Min ? llvm::APInt::getSignedMaxValue(bits)
                                      : combiner == Combiner::UnsignedMin
                                          ? llvm::APInt::getMaxValue(bits)
                                          : llvm::APInt(bits, combiner == Combiner::Prod));
}

bool isElementaryFunction(Operation *op) {
  namespace math = mlir::math;
  return llvm::isa<math::MathDialect>(op->getDialect()) &&
         !llvm::isa<math::AbsFOp, math::CopySignOp, math::FloorOp, math::CeilOp, math::RoundEvenOp,
                    math::SqrtOp, math::FmaOp>(op);
}

Value identityOf(mlir::OpBuilder &builder, Location loc, Combiner combiner, mlir::Type type) {
  mlir::TypedAttr identity = scalarIdentity(combiner, mlir::getElementTypeOrSelf(type));
  if (auto vector = llvm::dyn_cast<mlir::VectorType>(type))
    identity = mlir::DenseElementsAttr::get(vector, identity);
  return arith::ConstantOp::create(builder, loc, identity);
}

Value combine(mlir::OpBuilder &builder, Location loc, Combiner combiner, Value a, Value b) {
  if (mlir::getElementTypeOrSelf(a).isFloat()) {
    // The sum fuses with a product only if that carries the flag too, as the terms of a contraction do.
    if (isSum(combiner))
      return arith::AddFOp::create(builder, loc, a, b, arith::FastMathFlags::contract);
    if (combiner == Combiner::Prod)
      return arith::MulFOp::create(builder, loc, a, b);
    // The first select is x86's max or min, which gives a if either is NaN. IEEE's `maximum` is several times
    // slower, for the sake of the sign of 0. A running extreme is `a`, and does not wait for the test of `b`.
    auto wins = combiner == Combiner::Max ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT;
    Value best = builder.createOrFold<arith::SelectOp>(
        loc, builder.createOrFold<arith::CmpFOp>(loc, wins, b, a), b, a);
    Value isNan = builder.createOrFold<arith::CmpFOp>(loc, arith::CmpFPredicate::UNO, b, b);
    return builder.createOrFold<arith::SelectOp>(loc, isNan, b, best);
  }
  switch (combiner) {
  case Combiner::Sum:
  case Combiner::SignedSum:
    return arith::AddIOp::create(builder, loc, a, b);
  case Combiner::Prod:
    return arith::MulIOp::create(builder, loc, a, b);
  case Combiner::Max:
    return arith::MaxSIOp::create(builder, loc, a, b);
  case Combiner::Min:
    return arith::MinSIOp::create(builder, loc, a, b);
  case Combiner::UnsignedMax:
    return arith::MaxUIOp::create(builder, loc, a, b);
  case Combiner::UnsignedMin:
    break;
  }
  return arith::MinUIOp::create(builder, loc, a, b);
}

} // namespace cofactor::kernel
