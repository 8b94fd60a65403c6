// The triangular solve for one vector, whichever instruction set it was compiled for.
#pragma once

#include <cstdint>

namespace cofactor {

/// One of the strides is 1. `x` is contiguous, and holds the right-hand side at first.
template <typename T>
struct VectorSolve {
  int64_t n;
  const T *a;
  int64_t rowStride, columnStride;
  bool isLower, isUnit;
  T *x;
};

struct SubstitutionKernels {
  void (*f32)(VectorSolve<float>);
  void (*f64)(VectorSolve<double>);

  void operator()(VectorSolve<float> job) const { f32(job); }
  void operator()(VectorSolve<double> job) const { f64(job); }
};

/// The last exists on x86-64 only. Wider vectors would not pay: a block waits for the one before it.
extern const SubstitutionKernels baselineSubstitution, avx2Substitution;

} // namespace cofactor
