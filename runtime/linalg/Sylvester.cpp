// The two steps of the Bartels-Stewart method for a @ x + x @ b = q, by LAPACK: the real Schur forms of the
// matrices, and the substitution that solves the equation for those forms.
#include "runtime/routines/Arguments.h"

#include <limits>

namespace cofactor {
namespace {

using Int = const int *;
using Option = const char *;

template <typename T>
using Gees = void(Option job, Option sort, void *select, Int n, T *a, Int lda, int *selectedCount,
                  T *realParts, T *imaginaryParts, T *z, Int ldz, T *work, Int lwork, int *flags, int *info,
                  size_t, size_t);

template <typename T>
using Trsyl = void(Option transposeA, Option transposeB, Int sign, Int m, Int n, const T *a, Int lda,
                   const T *b, Int ldb, T *c, Int ldc, T *scale, int *info, size_t, size_t);

/// Copies `source` to `workspace` in LAPACK's column-major order, and returns whether it is finite.
template <typename T>
bool copyIfFinite(Source<T> source, Block<T> workspace) {
  copyBlock(source, workspace.transposed());
  return allFinite(workspace.data, workspace.rows * workspace.columns);
}

template <typename T>
void fillWithNan(Block<T> result) {
  std::fill_n(result.data, result.rows * result.columns, std::numeric_limits<T>::quiet_NaN());
}

} // namespace

template <typename T>
int64_t computeSchur(Context &context, const char *site, const SchurArguments<T> &arguments) {
  auto [n, a, t, z, columns, vectors, eigenvalues, work] = arguments;
  if (n == 0)
    return 0;
  static const LapackRoutine<T, Gees<T>> gees("gees");
  if (!gees.isUsable(context, site) || !fitsLapack(context, site, static_cast<double>(work.columns)))
    return 1;

  int info = 1, selectedCount = 0;
  if (copyIfFinite(a, columns))
    gees("V", "N", nullptr, ByAddress(n), columns.data, ByAddress(n), &selectedCount, &eigenvalues(0, 0),
         &eigenvalues(1, 0), vectors.data, ByAddress(n), work.data, ByAddress(work.columns), nullptr, &info,
         1, 1);
  if (info != 0) {
    fillWithNan(t);
    fillWithNan(z);
    return 0;
  }
  copyBlock<T>(columns.transposed(), t);
  copyBlock<T>(vectors.transposed(), z);
  return 0;
}

/// LAPACK sees the transpose y of our row-major x. So r @ x + x @ s.T = c is s @ y + y @ r.T = c.T to it, and
/// it can overwrite `c` in place.
template <typename T>
int64_t computeSchurSylvester(Context &context, const char *site,
                              const SchurSylvesterArguments<T> &arguments) {
  auto [m, n, r, s, transposed, c, columnsOfR, columnsOfS] = arguments;
  if (m == 0 || n == 0)
    return 0;
  static const LapackRoutine<T, Trsyl<T>> trsyl("trsyl");
  if (!trsyl.isUsable(context, site))
    return 1;

  int info = 1;
  T scale = 1;
  if (copyIfFinite(r, columnsOfR) && copyIfFinite(s, columnsOfS) && allFinite(c.data, m * n))
    trsyl(transposed ? "T" : "N", transposed ? "N" : "T", ByAddress(1), ByAddress(n), ByAddress(m),
          columnsOfS.data, ByAddress(n), columnsOfR.data, ByAddress(m), c.data, ByAddress(n), &scale, &info,
          1, 1);
  // An `info` of 1 says that an eigenvalue of r and one of s add up to 0, within the rounding of their
  // largest entries. LAPACK has then solved a perturbed equation, whose solution means nothing.
  if (info != 0)
    fillWithNan(c);
  // LAPACK scales the right-hand side down where the solution could overflow.
  else if (scale != 1)
    std::transform(c.data, c.data + m * n, c.data, [scale](T scaled) { return scaled / scale; });
  return 0;
}

template int64_t computeSchur(Context &, const char *, const SchurArguments<float> &);
template int64_t computeSchur(Context &, const char *, const SchurArguments<double> &);
template int64_t computeSchurSylvester(Context &, const char *, const SchurSylvesterArguments<float> &);
template int64_t computeSchurSylvester(Context &, const char *, const SchurSylvesterArguments<double> &);

} // namespace cofactor
