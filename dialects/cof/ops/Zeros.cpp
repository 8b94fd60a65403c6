#include "dialects/cof/ops/Zeros.h"

namespace cofactor::cof {

using kernel::Scalar;

ZeroRules ZeroRules::of(Operation *op) {
  auto flags = op->getAttrOfType<mlir::DenseI8ArrayAttr>("zeros");
  if (!flags && llvm::isa<ScaleOp>(op))
    return {{Signed, Pole}, true};
  ZeroRules rules;
  if (flags && isFloat(dtypeOf(op->getResult(0))))
    rules = {SmallVector<int, 3>(flags.asArrayRef()), op->getAttr("signs") != nullptr};
  rules.factors.resize(op->getNumOperands());
  return rules;
}

void ZeroRules::setOn(Operation *op) const {
  op->setAttr("zeros", mlir::DenseI8ArrayAttr::get(op->getContext(), llvm::to_vector_of<int8_t>(factors)));
  if (keepsSigns)
    op->setAttr("signs", mlir::UnitAttr::get(op->getContext()));
}

bool ZeroRules::isPlain() const {
  return !keepsSigns && llvm::none_of(factors, [](int flags) { return flags & (Signed | Beats); });
}

int ZeroRules::ofProduct() const { return (keepsSigns ? Signed : 0) | ((factors[0] | factors[1]) & Beats); }

static Scalar isNegativeZero(Scalar x) {
  DType bits = x.dtype == DType::F32 ? DType::I32 : DType::I64;
  return equal(reinterpreted(x, bits), reinterpreted(x.like(-0.0), bits));
}

Scalar ZeroRules::lasts(Scalar factor, int flags) {
  return flags & Lasts    ? equal(factor, 0)
         : flags & Signed ? isNegativeZero(factor)
                          : factor.emitter->integer(0, DType::Bool);
}

static Scalar beats(Scalar factor, int flags) {
  return flags & ZeroRules::Beats ? equal(factor, 0) : ZeroRules::lasts(factor, flags & ZeroRules::Signed);
}

Scalar ZeroRules::times(Scalar a, Scalar b) const {
  Scalar zero = a.like(0), lasting = a.like(-0.0);
  if (!keepsSigns)
    return select(beats(a, factors[0]) | beats(b, factors[1]), zero, a * b);
  // Adding 0 turns -0 into 0.
  Scalar product = a.emitter->combined(kernel::Combiner::Sum, fusibleProduct(a, b), zero);
  product = select(beats(b, factors[1] & Beats), zero, product);
  auto markLasting = [&](Scalar factor, int flags) {
    if (flags & Lasts)
      product = select(equal(flags & Beats ? factor : product, 0) & equal(factor, 0), lasting, product);
    if (flags & Signed)
      product = select(isNegativeZero(factor), lasting, product);
  };
  // The usual first factor is a signed derivative whose zeros stay as they are.
  bool isKept = (factors[0] & (Signed | Beats | Lasts)) == (Signed | Beats);
  product = select(beats(a, factors[0] & Beats), isKept ? a : zero, product);
  markLasting(a, isKept ? 0 : factors[0]);
  markLasting(b, factors[1]);
  return product;
}

Scalar ZeroRules::summand(Scalar a, Scalar b) const {
  if (keepsSigns)
    return times(a, b);
  return fusibleProduct(select(beats(b, factors[1]), a.like(0), a),
                        select(beats(a, factors[0]), b.like(0), b));
}

} // namespace cofactor::cof
