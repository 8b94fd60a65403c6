#include "compiler/syntax/Parser.h"
#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) {
  try {
    ast::File file;
    parseStatements(normalizeSource(bytes), file);
  } catch (const SyntaxError &error) {
    require(error.position.line >= 1 && error.position.line <= bytes.size() + 1);
  }
}
