// The words of a `cofactor` command line, checked and sorted.
#pragma once

#include "runtime/command/Usage.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cofactor {

struct CommandLine {
  /// `run`, `check`, `compile`, `explain`, `bench`, `help` or `version`.
  std::string command;
  std::string file, entry, output, target, cpu = "native", gpuArch = "sm_75";
  /// What the symbols of a compiled file start with. Empty for the default.
  std::string name;
  /// Empty for a shared library.
  std::string emit;
  std::vector<std::string> retypes;
  InputWords inputs;
  bool optimize = true, generic = false, specialize = false, json = false, cache = true, timings = false;
  std::optional<int> threads;
  std::optional<double> seconds;

  /// Takes the words after the program's name. Throws UsageError.
  static CommandLine parse(std::span<char *const> words);
};

extern const char *const helpText;

} // namespace cofactor
