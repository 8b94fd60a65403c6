// Takes the tests for zeros and NaN off the critical path of a scalar recurrence.
#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace cofactor {

/// A derivative tests each cotangent for 0 before it multiplies. As a selection, that test takes several
/// times as long as the product, and in a recurrence the next step waits for it. This marks such selections
/// as predictable, so that LLVM makes branches of them. Elsewhere they stay, since the CPU overlaps them and
/// the data may be half zeros.
void predictRecurrentSelects(llvm::Function &function);

} // namespace cofactor
