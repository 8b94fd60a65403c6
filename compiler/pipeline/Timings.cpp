#include "compiler/pipeline/Timings.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"

#include <fmt/format.h>

#include <atomic>

namespace cofactor {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> isRequested = false;

bool isEnabled() { return isRequested || std::getenv("COFACTOR_TIMINGS"); }

void report(Clock::duration elapsed, StringRef phase, const std::string &note) {
  double milliseconds = std::chrono::duration<double, std::milli>(elapsed).count();
  std::string line = fmt::format("{:9.1f} ms  {:<28}{}", milliseconds, phase.str(), note);
  std::fputs((StringRef(line).rtrim() + "\n").str().c_str(), stderr);
}

class PassTimer : public mlir::PassInstrumentation {
  void runBeforePass(mlir::Pass *, Operation *) override { start = Clock::now(); }

  void runAfterPass(mlir::Pass *pass, Operation *module) override {
    Clock::duration elapsed = Clock::now() - start;
    size_t ops = 0;
    module->walk([&](Operation *) { ++ops; });
    report(elapsed, pass->getArgument(), fmt::format("{:8} ops", ops));
  }

  Clock::time_point start;
};

} // namespace

void enableTimings() { isRequested = true; }

TimedPhase::~TimedPhase() {
  if (isEnabled())
    report(Clock::now() - start, name, "");
}

void timePasses(mlir::PassManager &passes) {
  if (isEnabled())
    passes.addInstrumentation(std::make_unique<PassTimer>());
}

} // namespace cofactor
