// How many threads a call uses.
#pragma once

#include "cofactor/export.h"

namespace cofactor {

/// Sets how many threads one call may use, the caller's included. 0, the default, means one for each CPU that
/// the process may run on.
COF_API void setThreadCount(int count);
COF_API int threadCount();

} // namespace cofactor
