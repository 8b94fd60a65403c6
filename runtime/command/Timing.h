// Times the calls of a function, for `cofactor bench` and `cofactor-run --bench`.
#pragma once

#include "cofactor/function.h"

namespace cofactor {

struct Timing {
  /// Calls for about `seconds`, after a first call that is timed apart. For a device the inputs are put there
  /// first, and the results stay there.
  Timing(const Function &function, std::vector<Tensor> inputs, double seconds = 1);

  std::string text(bool asJson) const;

  std::optional<double> compileSeconds;
  double median, minimum, first;
  size_t runs, workspaceBytes = 0;
};

} // namespace cofactor
