// Shows on standard error how far a long call is.
#pragma once

#include "cofactor/function.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace cofactor {

/// While it lives, it draws the progress of calls that were given `watched`. A loop appears once it has run
/// for a second.
class ProgressBar {
public:
  static bool suitsTerminal();

  ProgressBar();
  ~ProgressBar();

  Cancellation watched;

private:
  void paint();

  std::mutex mutex;
  std::condition_variable changed;
  bool isOver = false;
  std::thread painter;
};

} // namespace cofactor
