// cuBLAS and cuSOLVER, which are opened when a routine first needs them.
#pragma once

#ifdef COFACTOR_HAS_CUDA_LIBRARIES

#include "runtime/device/cuda/SymbolTable.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <type_traits>

/// Declares a field of a table, and binds it to the function `forFloat` or `forDouble` according to the
/// table's T.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define COF_CUDA_TYPED(field, forFloat, forDouble)                                                           \
  std::conditional_t<std::is_same_v<T, float>, decltype(&forFloat), decltype(&forDouble)> field =            \
      reinterpret_cast<decltype(field)>(                                                                     \
          find(std::is_same_v<T, float> ? COF_CUDA_QUOTE(forFloat) : COF_CUDA_QUOTE(forDouble)))
// NOLINTEND(bugprone-macro-parentheses)

namespace cofactor::cuda {

template <typename T>
struct Cublas : SymbolTable {
  using SymbolTable::SymbolTable;
  static constexpr const char *title = "cuBLAS";
  static constexpr const char *file = "libcublas.so." COF_CUDA_QUOTE_VALUE(CUBLAS_VER_MAJOR);

  COF_CUDA_SYMBOL(create, cublasCreate);
  COF_CUDA_SYMBOL(setStream, cublasSetStream);
  COF_CUDA_SYMBOL(getStatusName, cublasGetStatusName);
  COF_CUDA_TYPED(asum, cublasSasum, cublasDasum);
  COF_CUDA_TYPED(geam, cublasSgeam, cublasDgeam);
  COF_CUDA_TYPED(gemm, cublasSgemm, cublasDgemm);
  COF_CUDA_TYPED(gemmBatched, cublasSgemmStridedBatched, cublasDgemmStridedBatched);
  COF_CUDA_TYPED(trmv, cublasStrmv, cublasDtrmv);
  COF_CUDA_TYPED(trsm, cublasStrsm, cublasDtrsm);
  COF_CUDA_TYPED(trttp, cublasStrttp, cublasDtrttp);
  COF_CUDA_TYPED(tpttr, cublasStpttr, cublasDtpttr);
};

template <typename T>
struct Cusolver : SymbolTable {
  using SymbolTable::SymbolTable;
  static constexpr const char *title = "cuSOLVER";
  static constexpr const char *file = "libcusolver.so." COF_CUDA_QUOTE_VALUE(CUSOLVER_VER_MAJOR);

  COF_CUDA_SYMBOL(create, cusolverDnCreate);
  COF_CUDA_SYMBOL(setStream, cusolverDnSetStream);
  COF_CUDA_TYPED(getrf, cusolverDnSgetrf, cusolverDnDgetrf);
  COF_CUDA_TYPED(getrfSize, cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize);
  COF_CUDA_TYPED(potrf, cusolverDnSpotrf, cusolverDnDpotrf);
  COF_CUDA_TYPED(potrfSize, cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize);
  COF_CUDA_TYPED(geqrf, cusolverDnSgeqrf, cusolverDnDgeqrf);
  COF_CUDA_TYPED(geqrfSize, cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize);
  COF_CUDA_TYPED(orgqr, cusolverDnSorgqr, cusolverDnDorgqr);
  COF_CUDA_TYPED(orgqrSize, cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize);
  COF_CUDA_TYPED(syevd, cusolverDnSsyevd, cusolverDnDsyevd);
  COF_CUDA_TYPED(syevdSize, cusolverDnSsyevd_bufferSize, cusolverDnDsyevd_bufferSize);
  COF_CUDA_TYPED(gesvd, cusolverDnSgesvd, cusolverDnDgesvd);
  COF_CUDA_TYPED(gesvdSize, cusolverDnSgesvd_bufferSize, cusolverDnDgesvd_bufferSize);
};

/// Looks in the folder that COFACTOR_CUDA_LIBRARIES names, or else where the system does and then in the
/// toolkit of the build. Null if `file` is not there, or if that variable is `off`.
void *openLibrary(const char *file);

/// Null unless the library is present and has the whole table.
template <typename Table>
const Table *loadLibrary() {
  static const Table table(openLibrary(Table::file));
  return table.missing ? nullptr : &table;
}

} // namespace cofactor::cuda

#endif
