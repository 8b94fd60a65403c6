// Calls a model that was compiled ahead of time, and linked into this program.
#include "logistic.h"

#include <stdio.h>

int main(void) {
  const double beta[] = {0, 0}, x[] = {1, 2, 1, 3}, y[] = {1, 0};
  double loglik = 0, gradient[2] = {0, 0};

  cof_function_t *model = NULL;
  cof_error_t *error = logistic_load(&model);
  if (!error)
    error = logistic_call(model, 2, 2, beta, x, y, &loglik, gradient);
  cof_function_release(model);
  if (error) {
    fprintf(stderr, "%s\n", cof_error_message(error));
    cof_error_release(error);
    return 1;
  }
  printf("%f [%f, %f]\n", loglik, gradient[0], gradient[1]);
  return 0;
}
