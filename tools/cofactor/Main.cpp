// The `cofactor` command.
#include "tools/cofactor/Commands.h"

int main(int count, char **words) {
  using namespace cofactor;
  return exitStatusOf("cofactor", [&] { runCommand(CommandLine::parse({words + 1, words + count})); });
}
