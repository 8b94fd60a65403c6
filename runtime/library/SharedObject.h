// Loading the code of a shared library as it is on disk now.
#pragma once

#include <memory>
#include <string>

namespace cofactor {

/// A handle for dlsym(), which closes with its last owner. `path` is never searched for. Throws Error.
std::shared_ptr<void> loadSharedObject(const std::string &path);

} // namespace cofactor
