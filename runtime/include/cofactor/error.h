// The runtime's exceptions, and the message templates that generated code and signatures carry.
#pragma once

#include "cofactor/export.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cofactor {

/// What went wrong, for a host that handles some errors itself. The values are those of cof_error_kind_t.
enum class ErrorKind : uint8_t {
  /// The compiler found a fault in the program, such as a syntax error or shapes that do not match.
  Program = 1,
  /// The program failed a check while it ran, such as an `assert` or an index out of range.
  Check,
  /// The host passed something that cannot be used: an argument, an option or a file.
  Input,
  /// The host or the device has too little memory.
  OutOfMemory,
  /// A device, its driver, a library or the operating system failed.
  System,
  Cancelled,
  /// Cofactor itself has a bug.
  Internal,
};

/// A position in a source file. Lines and columns count from 1.
struct SourcePlace {
  std::string file;
  unsigned line = 0, column = 0;
};

/// Every failure that Cofactor reports. what() is the whole diagnostic, with no final newline.
class COF_API Error : public std::runtime_error {
public:
  /// `text` is the whole diagnostic. The other arguments are what the accessors below return.
  explicit Error(std::string_view text, ErrorKind kind = ErrorKind::Input, std::string_view reason = {},
                 std::vector<SourcePlace> places = {});

  /// `error: words`, for a fault that has no place in a source file.
  static Error plain(std::string_view words, ErrorKind kind = ErrorKind::Input);
  /// The message `site` with `words` for its `{0}`. An empty site gives a plain error.
  static Error at(std::string_view site, std::string_view words, ErrorKind kind = ErrorKind::Input);
  /// Compiled code carries its diagnostics as text, in the layout that abi.h defines. This reads the places
  /// and the reason from one whose values have been filled in.
  static Error fromCompiledMessage(std::string_view text, ErrorKind kind);

  ErrorKind kind() const { return errorKind; }
  /// One line that says what is wrong, without the place, the quoted source and the notes.
  const std::string &reason() const { return details->reason; }
  /// Where the fault is, and then each call that led there, from the innermost out. It is empty if the fault
  /// has no place in a source file.
  const std::vector<SourcePlace> &places() const { return details->places; }

private:
  struct Details {
    std::string reason;
    std::vector<SourcePlace> places;
  };

  ErrorKind errorKind;
  /// It is shared, since copying an exception must not throw.
  std::shared_ptr<const Details> details;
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
  explicit DeviceError(std::string_view words) : Error(plain(words, ErrorKind::System)) {}
};

/// Replaces each `{i}` in `message` by `valueOf(i)`, and `{{` and `}}` by braces.
COF_API std::string fillMessage(std::string_view message, const std::function<std::string(size_t)> &valueOf);

/// The candidate that `name` is most likely a misspelling of, or an empty string.
COF_API std::string closestName(std::string_view name, std::span<const std::string> candidates);

} // namespace cofactor
