// Functions of the host that compiled code calls.
#pragma once

#include "cofactor/error.h"
#include "cofactor/tensor.h"

#include <exception>
#include <map>

namespace cofactor {

/// Computes the results of a `callback`. It runs on the thread that called the compiled function, so several
/// threads run it at once only if they call that function at once.
///
/// `arguments` are the leaves of the callback's arguments, as contiguous host tensors that the function may
/// keep. `results` start as zeros of the declared types. The function writes into each, or assigns it another
/// tensor of the same type. If it throws, the call ends with a CallbackError.
using HostFunction = std::function<void(std::span<const Tensor> arguments, std::span<Tensor> results)>;

/// By the names of the callbacks.
using HostFunctions = std::map<std::string, HostFunction, std::less<>>;

/// What a call throws when a HostFunction has thrown. what() points at the `callback` in the program.
class COF_API CallbackError : public Error {
public:
  CallbackError(const Error &error, std::exception_ptr cause) : Error(error), thrown(std::move(cause)) {}

  /// The function's own exception, for std::rethrow_exception().
  const std::exception_ptr &cause() const { return thrown; }

private:
  std::exception_ptr thrown;
};

} // namespace cofactor
