// What `cofactor` and `cofactor-run` share in reading their options and in ending.
#pragma once

#include "runtime/command/Inputs.h"

#include <functional>
#include <stdexcept>
#include <string>

namespace cofactor {

/// Wrong usage, which ends with status 2.
struct UsageError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// The INPUTS of a command line.
struct InputWords {
  std::vector<std::string> archives, assignments;

  /// Throws UsageError unless the word is `name=value`.
  void addOperand(const std::string &word);
  Inputs read() const;
};

/// `word`, if it is one of the choices. Throws UsageError.
std::string oneOf(const std::string &word, std::string_view what, const std::vector<std::string> &choices);

/// The values of `--threads` and `--seconds`. Both throw UsageError.
int threadCountOf(const std::string &word);
double secondsOf(const std::string &word);

/// Runs `body`, prints what it throws, and gives the exit status.
int exitStatusOf(const char *program, const std::function<void()> &body);

} // namespace cofactor
