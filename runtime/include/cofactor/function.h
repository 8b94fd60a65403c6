// A compiled function, ready to be called.
#pragma once

#include "cofactor/abi.h"
#include "cofactor/signature.h"

namespace cofactor {

class Function {
public:
  /// `keepAlive` owns the code of `entry`.
  Function(Signature signature, cof_entry_t entry, std::shared_ptr<const void> keepAlive = nullptr);

  const Signature &signature() const { return declared; }

  /// Takes the leaves of the parameters and gives those of the result, or throws Error. Safe from many
  /// threads at once. `peakWorkspaceBytes` receives the most memory that the call held beyond inputs and
  /// results.
  std::vector<Tensor> call(std::span<const Tensor> inputs, size_t *peakWorkspaceBytes = nullptr) const;

private:
  Signature declared;
  InputChecker checker;
  cof_entry_t entry;
  std::shared_ptr<const void> keepAlive;
};

/// Sets how many threads one call may use, the caller's included. 0, the default, means one for each CPU that
/// the process may run on.
void setThreadCount(int count);
int threadCount();

} // namespace cofactor
