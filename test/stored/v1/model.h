/* Written by Cofactor for
   main(params: {"a": f64[n, n], "scale": f32}, y: f64[n], i: i64) -> {"solution": f64[n], "picked": f64} */
#ifndef COFACTOR_model_LIBRARY_H
#define COFACTOR_model_LIBRARY_H

#include <cofactor/c_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const cof_library_t model_library;

/* Returns NULL and a function for cof_function_release(), or an error for cof_error_release(). */
static inline cof_error_t *model_load(cof_function_t **out_function) {
  return cof_function_from_library(&model_library, out_function);
}

/* Calls `function`, which came from model_load() or from cof_function_open() of the same library. Arrays are
   contiguous and row-major, and results overlap nothing. Safe from many threads. Returns NULL, or an error
   for cof_error_release(). */
static inline cof_error_t *model_call(
    const cof_function_t *function,
    int64_t dim_n,
    const double *in_params_a /* params.a: f64[n, n] */,
    const float *in_params_scale /* params.scale: f32 */,
    const double *in_y /* y: f64[n] */,
    const int64_t *in_i /* i: i64 */,
    double *out_solution /* out.solution: f64[n] */,
    double *out_picked /* out.picked: f64 */) {
  const int64_t sizes[] = {dim_n};
  const void *const inputs[] = {in_params_a, in_params_scale, in_y, in_i};
  void *const results[] = {out_solution, out_picked};
  return cof_function_call_sized(function, sizes, 1, inputs, 4, results, 2, NULL);
}

#ifdef __cplusplus
}
#endif

#endif
