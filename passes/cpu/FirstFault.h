// Reporting the fault of the first iteration that has one, from a loop whose iterations run in lockstep.
//
// A later lane may reach its failing check before an earlier one does. So once a check has failed, the loop's
// checks run again, one iteration at a time and in order. That costs nothing until there is a fault.
#pragma once

#include "passes/cpu/Lanes.h"

namespace cofactor {

/// Whether the lanes may meet their faults in another order than that of the iterations.
bool reordersFaults(const Lanes &lanes);
/// Whether running the loop's checks again finds the same faults, and takes little code.
bool canRepeatChecks(Operation *loop);
/// Puts a copy of `loop` before `failure`, with only what its checks depend on.
Operation *repeatChecks(Operation *loop, Operation *failure);

} // namespace cofactor
