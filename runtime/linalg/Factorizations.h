// What the factorizations of one large matrix share. Routines.def says what each of them computes. Their
// blocks depend only on the sizes, so the number of threads never changes a rounding.
#pragma once

#include "runtime/routines/Arguments.h"

namespace cofactor {

/// Overwrites `b`, which is row-major or column-major, with the solution for one triangle of `a`.
template <typename T>
int64_t solveTriangular(Context &context, const char *site, Source<T> a, Triangle triangle, Diagonal diagonal,
                        Block<T> b);

} // namespace cofactor
