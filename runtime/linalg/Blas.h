// BLAS and LAPACK, opened on first use so that a program that needs neither starts without them.
#pragma once

#include "runtime/execution/Context.h"

#include <atomic>

namespace cofactor {

/// The values of CBLAS's enumerations.
enum class Order : int { RowMajor = 101 };
enum class Transpose : int { No = 111, Yes = 112 };
enum class Triangle : int { Upper = 121, Lower = 122 };
enum class Diagonal : int { Stored = 131, Unit = 132 };

/// Fortran takes an integer by its address. This one lasts until the end of the call that it is made for.
struct ByAddress {
  explicit ByAddress(int64_t value) : value(static_cast<int>(value)) {}
  operator const int *() const { return &value; }
  int value;
};

/// Each routine runs on the calling thread, and may be called from many at once.
template <typename T>
struct Blas {
  void (*gemm)(Order, Transpose, Transpose, int m, int n, int k, T alpha, const T *a, int lda, const T *b,
               int ldb, T beta, T *c, int ldc);
  void (*syrk)(Order, Triangle, Transpose, int n, int k, T alpha, const T *a, int lda, T beta, T *c, int ldc);

  // LAPACK is column-major, counts from 1, and takes the length of each option after the other arguments.
  using Int = const int *;
  using Option = const char *;
  void (*geqrf)(Int m, Int n, T *a, Int lda, T *tau, T *work, Int lwork, int *info);
  void (*sytrd)(Option triangle, Int n, T *a, Int lda, T *d, T *e, T *tau, T *work, Int lwork, int *info,
                size_t);
  void (*stedc)(Option job, Int n, T *d, T *e, T *z, Int ldz, T *work, Int lwork, int *iwork, Int liwork,
                int *info, size_t);
  void (*gesdd)(Option job, Int m, Int n, T *a, Int lda, T *s, T *u, Int ldu, T *vt, Int ldvt, T *work,
                Int lwork, int *iwork, int *info, size_t);
};

/// Null after it recorded a fault. COFACTOR_BLAS in the environment overrides the library that the build
/// chose.
template <typename T>
const Blas<T> *loadBlas(Context &context, const char *site);

/// Held by each thread that is inside BLAS or LAPACK. OpenBLAS has a fixed table of buffers, and corrupts its
/// memory when more threads are in it than it was built for. So the constructor waits while it is full.
class BlasAdmission {
public:
  BlasAdmission();
  BlasAdmission(const BlasAdmission &) = delete;
  ~BlasAdmission();
};

/// The address of a LAPACK routine, once loadBlas() has succeeded. Null after it recorded a fault.
void *findLapack(Context &context, const char *site, char letter, const char *name);

template <typename T, typename Signature>
class LapackRoutine;

/// A LAPACK routine that only one source file needs, and declares there. Keep it in a static variable.
template <typename T, typename... Parameters>
class LapackRoutine<T, void(Parameters...)> {
public:
  /// `name` lacks the letter for the dtype, as in `gees`.
  constexpr explicit LapackRoutine(const char *name) : name(name) {}

  /// Must be asked before a call. False after it recorded a fault.
  bool isUsable(Context &context, const char *site) const {
    if (!loadBlas<T>(context, site))
      return false;
    if (!address)
      address = findLapack(context, site, std::is_same_v<T, float> ? 's' : 'd', name);
    return address != nullptr;
  }

  void operator()(Parameters... arguments) const {
    BlasAdmission admission;
    reinterpret_cast<void (*)(Parameters...)>(address.load())(arguments...);
  }

private:
  const char *name;
  mutable std::atomic<void *> address = nullptr;
};

/// Whether LAPACK's integers can hold `count`. If not, it records a fault.
bool fitsLapack(Context &context, const char *site, double count);

} // namespace cofactor
