// Python's handler of a signal only sets a flag, which compiled code cannot see. Ours goes in front of it.
#include "python/binding/Interrupts.h"

#include "python/binding/Gil.h"

#include <atomic>
#include <csignal>
#include <pthread.h>
#include <unistd.h>

namespace cofactor::python {
namespace {

/// Cancels the main thread's call. Python raises KeyboardInterrupt in no other thread.
Cancellation interruption;
struct sigaction chained;

void onInterrupt(int number, siginfo_t *details, void *context) {
  // A handler that was installed later may chain to this one while this one chains to it, which must not
  // loop.
  static std::atomic_flag isInside;
  if (isInside.test_and_set())
    return;
  interruption.cancel();
  if (chained.sa_flags & SA_SIGINFO)
    chained.sa_sigaction(number, details, context);
  else
    chained.sa_handler(number);
  isInside.clear();
}

/// `signal.signal` replaces our handler, so each call has to check that it is still installed.
void putHandlerInFront() {
  struct sigaction current;
  sigaction(SIGINT, nullptr, &current);
  if (current.sa_sigaction == onInterrupt || current.sa_handler == SIG_IGN || current.sa_handler == SIG_DFL)
    return;
  chained = current;
  current.sa_sigaction = onInterrupt;
  current.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &current, nullptr);
}

bool isMainThread() {
  static thread_local bool isMain = gettid() == getpid();
  [[maybe_unused]] static const int registration = pthread_atfork(nullptr, nullptr, [] { isMain = true; });
  return isMain;
}

} // namespace

std::vector<Tensor> callWithoutGil(const Function &function, std::span<const TensorRef> inputs) {
  bool isMain = isMainThread();
  while (true) {
    if (isMain) {
      putHandlerInFront();
      interruption.reset();
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
    }
    try {
      GilReleased released;
      return function.callBorrowed(inputs, isMain ? &interruption : &exitCancellation());
    } catch (const Cancelled &) {
      continue;
    }
  }
}

} // namespace cofactor::python
