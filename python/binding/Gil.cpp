#include "python/binding/Gil.h"

#include <atomic>
#include <pthread.h>
#include <thread>
#include <unistd.h>

namespace cofactor::python {

/// The number of threads that are in Cofactor, and neither have the GIL nor wait for it.
static std::atomic<int> computing = 0;
static Cancellation exiting;

void sleepForever() {
  while (true)
    pause();
}

GilReleased::GilReleased() {
  ++computing;
  state = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
  --computing;
  survivingExit([&] { PyEval_RestoreThread(state); });
}

GilHeld::GilHeld() : wasComputing(!PyGILState_Check()) {
  computing -= wasComputing;
  state = survivingExit(PyGILState_Ensure);
}

GilHeld::~GilHeld() {
  computing += wasComputing;
  PyGILState_Release(state);
}

const Cancellation &exitCancellation() { return exiting; }

void waitForThreadsAtExit() {
  pthread_atfork(nullptr, nullptr, [] { computing = 0; });
  Py_AtExit([] {
    exiting.cancel();
    while (computing > 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
}

} // namespace cofactor::python
