// Moving a thread that should run beside another off that one's CPU.
#pragma once

#include "cofactor/threads.h"

#include <sched.h>

namespace cofactor {

/// Linux often starts or wakes a worker on the CPU of the thread that woke it, and then takes a large part of
/// a second to move one of them. Removing that CPU from the worker's affinity mask for a moment moves it at
/// once.
inline void leaveCpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) < threadCount())
    return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

} // namespace cofactor
