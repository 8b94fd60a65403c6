// What a command must undo if Ctrl-C ends it.
#pragma once

#include <atomic>

namespace cofactor {

/// From now on SIGHUP, SIGINT and SIGTERM tidy up, and then end the process as they would have. SIGXFSZ is
/// ignored. For programs, not hosts.
void tidyUpWhenInterrupted();

/// A file that is not yet whole, or null.
extern std::atomic<const char *> partialFile;
extern std::atomic<bool> showsProgress;
inline constexpr char eraseLine[] = "\r\033[K";

} // namespace cofactor
