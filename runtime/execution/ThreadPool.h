// The process's one pool of worker threads.
#pragma once

namespace cofactor {

/// Calls `job(state, 0)` on this thread, and `job(state, i)` for 0 < i < threads on those workers that arrive
/// before that returns. So any one call must be able to do all of the work. Returns when all calls have.
/// If the pool is busy with another thread's job, no worker arrives.
void runOnPool(int threads, void (*job)(void *state, int thread), void *state);

} // namespace cofactor
