// The derivative rules that are too long for their ops' records, or that several ops share.
#pragma once

#include "dialects/cof/formula/Link.h"

namespace cofactor {

/// The partial derivatives of a quotient, a power and an angle (`arctan2`), as `cof::Partial`s. Each
/// multiplies `t` by the slope in operand `i`, given the operands `x` and the result `y`.
Formula quotientPartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y);
Formula powerPartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y);
Formula anglePartial(const Link &d, Formula t, size_t i, ArrayRef<Formula> x, Formula y);

/// `t` where `own` is the larger, and half of it at a tie.
Formula shareOfLarger(const Link &d, Formula t, Formula own, Formula other);
/// The mean of `t` over the places along `axes` where `x` equals its `extreme`.
Formula meanOverTies(const Link &d, Formula t, Formula x, Formula extreme, ArrayRef<int64_t> axes);

Formula slopeOfArcsinh(Formula x);
/// `y` is the result of a `cof.polynomial`.
Formula slopeOfPolynomial(Formula x, Formula y);

} // namespace cofactor
