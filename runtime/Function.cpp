#include "cofactor/function.h"

#include "runtime/execution/Context.h"

#include <utility>

namespace cofactor {
namespace {

/// Lends out this thread's context, whose arenas are warm from its last call. A call made from inside another
/// gets a fresh one.
class ContextLoan {
public:
  ContextLoan() : context(idle ? std::move(idle) : std::make_unique<Context>()) {}
  ContextLoan(const ContextLoan &) = delete;
  ~ContextLoan() {
    context->finishCall();
    idle = std::move(context);
  }

  Context &operator*() const { return *context; }

private:
  static inline thread_local std::unique_ptr<Context> idle;
  std::unique_ptr<Context> context;
};

} // namespace

Function::Function(Signature signature, cof_entry_t entry, std::shared_ptr<const void> keepAlive)
    : declared(std::move(signature)), checker(declared), entry(entry), keepAlive(std::move(keepAlive)) {}

std::vector<Tensor> Function::call(std::span<const Tensor> inputs, size_t *peakWorkspaceBytes) const {
  checker.check(inputs);
  std::vector<Tensor> results(declared.results.size());
  ContextLoan loan;
  Context &context = *loan;
  context.resultTypes = declared.results;
  context.results = results;
  for (const Tensor &input : inputs)
    context.inputs.push_back({input.bytes(), input.shape().data()});
  if (entry(&context, context.inputs.data()) != 0)
    throw Error(std::move(context.fault));
  if (peakWorkspaceBytes)
    *peakWorkspaceBytes = context.peakWorkspaceBytes();
  return results;
}

} // namespace cofactor
