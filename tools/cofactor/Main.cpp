// The `cofactor` command.
#include "cofactor/error.h"
#include "runtime/io/Interrupt.h"
#include "tools/cofactor/Commands.h"

#include <cstdio>

int main(int count, char **words) {
  using namespace cofactor;
  tidyUpWhenInterrupted();
  try {
    runCommand(CommandLine::parse({words + 1, words + count}));
    return 0;
  } catch (const UsageError &error) {
    std::fprintf(stderr, "error: %s\nrun `cofactor --help` for the usage\n", error.what());
    return 2;
  } catch (const Error &error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::bad_alloc &) {
    std::fprintf(stderr, "error: out of memory\n");
  }
  return 1;
}
