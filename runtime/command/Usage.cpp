#include "runtime/command/Usage.h"

#include "cofactor/error.h"
#include "runtime/io/Interrupt.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <fmt/ranges.h>

namespace cofactor {

template <typename T>
static T numberOf(const std::string &word, std::string_view option, T least, T most) {
  T number = 0;
  auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (failure != std::errc() || end != word.data() + word.size() || !(number >= least && number <= most))
    throw UsageError(fmt::format("{} takes a number from {} to {}, but got `{}`", option, least, most, word));
  return number;
}

void InputWords::addOperand(const std::string &word) {
  if (word.starts_with('=') || word.find('=') == word.npos)
    throw UsageError(fmt::format(
        "unexpected `{}`; an input is written `name=value`, `name=file.npy` or `--inputs file.npz`", word));
  assignments.push_back(word);
}

Inputs InputWords::read() const {
  Inputs inputs;
  for (const std::string &path : archives)
    inputs.addArchive(path);
  for (const std::string &word : assignments)
    inputs.addAssignment(word);
  return inputs;
}

std::string oneOf(const std::string &word, std::string_view what, const std::vector<std::string> &choices) {
  if (std::ranges::count(choices, word))
    return word;
  std::string closest = closestName(word, choices);
  throw UsageError(closest.empty()
                       ? fmt::format("unknown {} `{}`; choose from {}", what, word, fmt::join(choices, ", "))
                       : fmt::format("unknown {} `{}`; did you mean `{}`?", what, word, closest));
}

int threadCountOf(const std::string &word) { return numberOf(word, "--threads", 1, 4096); }

double secondsOf(const std::string &word) { return numberOf(word, "--seconds", 0.0, 3600.0); }

int exitStatusOf(const char *program, const std::function<void()> &body) {
  tidyUpWhenInterrupted();
  try {
    body();
    return 0;
  } catch (const UsageError &error) {
    std::fprintf(stderr, "error: %s\nrun `%s --help` for the usage\n", error.what(), program);
    return 2;
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::bad_alloc &) {
    std::fprintf(stderr, "error: out of memory\n");
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return 1;
}

} // namespace cofactor
