// The runtime's exceptions, and the message templates that generated code and signatures carry.
#pragma once

#include "cofactor/export.h"

#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cofactor {

/// A fault in a program or its inputs. what() is the whole diagnostic, with no final newline.
class COF_API Error : public std::runtime_error {
public:
  explicit Error(std::string text);

  /// `error: words`, for a fault that has no place in a source file.
  static Error plain(std::string_view words);
  /// The message `site` with `words` for its `{0}`. An empty site gives a plain error.
  static Error at(std::string_view site, std::string_view words);
};

/// What a call throws when its Cancellation ended it.
class COF_API Cancelled : public Error {
public:
  Cancelled();
};

/// This process cannot use the device at all, whatever the program: there is no driver or no such GPU, or the
/// process was forked after CUDA had started.
class COF_API DeviceError : public Error {
public:
  using Error::Error;
};

/// Replaces each `{i}` in `message` by `valueOf(i)`, and `{{` and `}}` by braces.
COF_API std::string fillMessage(std::string_view message, const std::function<std::string(size_t)> &valueOf);

/// The candidate that `name` is most likely a misspelling of, or an empty string.
COF_API std::string closestName(std::string_view name, std::span<const std::string> candidates);

} // namespace cofactor
