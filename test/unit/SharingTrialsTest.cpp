// The choice between one thread and several, on made-up times.
#include "runtime/execution/SharingTrials.h"

#include <gtest/gtest.h>

namespace cofactor {
namespace {

class Trials : public testing::Test {
protected:
  /// The mean time of a call.
  double run(int calls, double shared, double alone, double cycles = 1e5) {
    double total = 0;
    for (int call = 0; call < calls; ++call) {
      bool isAlone = trials.staysAlone();
      double seconds = isAlone ? alone : shared;
      total += seconds;
      trials.record(isAlone, cycles, trials.wantsTime() ? seconds : 0);
    }
    return total / calls;
  }

  SharingTrials trials;
};

TEST_F(Trials, TheFirstCallsShare) { EXPECT_EQ(run(60, 3, 1), 3); }

TEST_F(Trials, SharingStopsWhereItLoses) { EXPECT_LT(run(20000, 1.5, 1), 1.02); }

TEST_F(Trials, TrialsCostLittleWhereSharingGains) { EXPECT_LT(run(200000, 1, 8), 1.02); }

TEST_F(Trials, TheChoiceFollowsTheMachine) {
  run(5000, 2, 1);
  EXPECT_LT(run(20000, 0.5, 1), 0.55);
  EXPECT_LT(run(20000, 2, 1), 1.1);
}

TEST_F(Trials, AShortDisturbanceIsSoonForgotten) {
  run(55, 1, 2);
  while (!trials.staysAlone())
    run(1, 50, 2);
  EXPECT_EQ(run(60, 1, 2), 2);
  run(30, 1, 2);
  EXPECT_EQ(run(50, 1, 2), 1);
}

TEST_F(Trials, LongCallsAndThoseWithNothingToShareAreNotTimed) {
  for (double cycles : {0.0, 2 * mostCyclesAlone}) {
    run(1000, 2, 1);
    run(1, 2, 1, cycles);
    EXPECT_FALSE(trials.wantsTime());
    EXPECT_EQ(run(1000, 2, 1, cycles), 2);
  }
}

TEST_F(Trials, CallsOfDifferentSizesAreNotCompared) {
  for (int call = 0; call < 1000; ++call)
    ASSERT_EQ(run(1, 2, 1, call % 2 ? 1e5 : 2e5), 2);
}

} // namespace
} // namespace cofactor
