// The GIL, and daemon threads that are in Cofactor when Python ends.
//
// Python ends such a thread by unwinding its stack once it asks for the GIL, which C++ frames do not survive.
// So we catch the unwinding, and the thread sleeps until the process is gone. The exit waits for threads that
// are computing, since it destroys the global state of LLVM and BLAS.
#pragma once

#include "python/binding/Binding.h"

#include <cxxabi.h>

namespace cofactor::python {

[[noreturn]] void sleepForever();

/// Runs `step`, which may ask for the GIL. If Python ends the thread there, it sleeps for ever instead.
template <typename Step>
auto survivingExit(const Step &step) {
  try {
    return step();
  } catch (abi::__forced_unwind &) {
    sleepForever();
  }
}

/// Calls the attribute `name` of `owner`.
template <typename... Args>
nb::object callMethod(nb::handle owner, const char *name, Args &&...arguments) {
  nb::object method = owner.attr(name);
  return survivingExit([&] { return method(std::forward<Args>(arguments)...); });
}

/// While it lives, other Python threads run.
class GilReleased {
public:
  GilReleased();
  GilReleased(const GilReleased &) = delete;
  ~GilReleased();

private:
  PyThreadState *state;
};

/// While it lives, this thread has the GIL. Python must still be running.
class GilHeld {
public:
  GilHeld();
  GilHeld(const GilHeld &) = delete;
  ~GilHeld();

private:
  bool wasComputing;
  PyGILState_STATE state;
};

/// Cancelled once Python has ended.
const Cancellation &exitCancellation();
void waitForThreadsAtExit();

} // namespace cofactor::python
