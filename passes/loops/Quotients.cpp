#include "passes/loops/Quotients.h"

#include "passes/LoopNests.h"
#include "passes/loops/Affine.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;

static void splitAxis(mlir::BlockArgument index, int64_t divisor) {
  // A shorter axis would leave most of a vector idle.
  constexpr int64_t shortestAxis = 8;
  Operation *loop = index.getOwner()->getParentOp();
  unsigned axis = index.getArgNumber();
  std::optional<int64_t> size =
      llvm::isa<ParallelOp, ReduceOp>(loop) ? constantOf(loop->getOperand(axis)) : std::nullopt;
  if (divisor < shortestAxis || size <= divisor || *size % divisor != 0)
    return;
  mlir::OpBuilder builder(loop);
  Location loc = loop->getLoc();
  loop->setOperand(axis, emitIndex(builder, loc, divisor));
  loop->insertOperands(axis, emitIndex(builder, loc, *size / divisor));
  Value quotient = index.getOwner()->insertArgument(axis, index.getType(), loc);
  builder.setInsertionPointToStart(index.getOwner());
  auto whole = arith::AddIOp::create(
      builder, loc, arith::MulIOp::create(builder, loc, quotient, emitIndex(builder, loc, divisor)), index);
  index.replaceAllUsesExcept(whole, whole);
}

static std::optional<Affine> quotientOf(const Affine &dividend, int64_t divisor) {
  if (dividend.constant < 0)
    return std::nullopt;
  Affine quotient{dividend.constant / divisor, {}};
  auto mostLeft = static_cast<double>(dividend.constant % divisor),
       most = static_cast<double>(dividend.constant);
  for (const Affine::Term &term : dividend.terms) {
    std::optional<int64_t> extent = term.factor || term.coefficient < 0 ? std::nullopt : extentOf(term.value);
    if (!extent)
      return std::nullopt;
    double reach =
        static_cast<double>(term.coefficient) * static_cast<double>(std::max<int64_t>(*extent - 1, 0));
    most += reach;
    if (term.coefficient % divisor == 0)
      quotient.add(Affine::ofAtom(term.value), term.coefficient / divisor);
    else
      mostLeft += reach;
  }
  // Up to there nothing wraps around, and a double counts exactly.
  return most < 0x1p53 && mostLeft < static_cast<double>(divisor) ? std::optional(quotient) : std::nullopt;
}

void removeQuotients(mlir::ModuleOp module) {
  module.walk([](arith::DivUIOp division) {
    std::optional<int64_t> divisor = constantOf(division.getRhs());
    if (divisor < 1 || !division.getType().isInteger(64))
      return;
    if (auto index = llvm::dyn_cast<mlir::BlockArgument>(division.getLhs()))
      splitAxis(index, *divisor);
    if (std::optional<Affine> quotient = quotientOf(Affine::of(division.getLhs()), *divisor)) {
      mlir::OpBuilder builder(division);
      division.replaceAllUsesWith(quotient->emit(builder, division.getLoc()));
    }
  });
}

} // namespace cofactor
