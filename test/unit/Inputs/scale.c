/* A compiled library, written by hand: scale(x: f64[n]) -> f64[n] multiplies by FACTOR. */
#include <cofactor/abi.h>

#ifndef FACTOR
#define FACTOR 2
#endif
#ifndef SYMBOL
#define SYMBOL cof_library
#endif

static int64_t scale(cof_context_t *context, const cof_input_t *inputs) {
  const double *x = (const double *)inputs[0].data, factor = FACTOR;
  int64_t n = inputs[0].shape[0];
  double *out = (double *)context->table->allocate_result(context, "{0}", COF_F64, 1, &n, 0);
  if (!out)
    return 1;
  if (n == 0) {
    context->table->fail(context, "scale.cof:2:5: error: x has {0} elements", &n);
    return 1;
  }
  for (int64_t i = 0; i < n; ++i)
    out[i] = factor * x[i];
  context->table->set_result_shape(context, 0, &n);
  return 0;
}

const cof_library_t SYMBOL = {
    {'C', 'O', 'F', 'A', 'C', 'T', 'O', 'R'},
    1,
    1,
    "target 3:cpu\ncpu 6:x86-64\nfeature 4:sse2\nfunction 5:scale\n"
    "parameter 1:x\nsite 26:scale.cof:1:11: error: {0}\ntree 1:*\nleaf 3:f64\ndim 1:n\n"
    "result 1:*\nleaf 3:f64\ndim 1:n\nend 0:\n",
    scale};
