#include "passes/LoopNests.h"

namespace cofactor {

namespace arith = mlir::arith;
namespace scf = mlir::scf;

Value emitIndex(mlir::OpBuilder &builder, Location loc, int64_t value) {
  return arith::ConstantOp::create(builder, loc, builder.getI64IntegerAttr(value));
}

Carried emitLoopNest(mlir::OpBuilder &builder, Location loc, ValueRange sizes, ValueRange inits,
                     llvm::function_ref<Carried(ValueRange, ValueRange)> body) {
  if (sizes.empty())
    return body({}, inits);
  SmallVector<Value> begins(sizes.size(), emitIndex(builder, loc, 0)),
      steps(sizes.size(), emitIndex(builder, loc, 1));
  auto nest = scf::buildLoopNest(builder, loc, begins, sizes, steps, inits,
                                 [&](mlir::OpBuilder &, Location, ValueRange index, ValueRange carried) {
                                   return scf::ValueVector(body(index, carried));
                                 });
  return {nest.results.begin(), nest.results.end()};
}

} // namespace cofactor
