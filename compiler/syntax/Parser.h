// Turns program text into a syntax tree. It refuses the parts of Python that the language lacks, and names
// them.
#pragma once

#include "compiler/syntax/Ast.h"

namespace cofactor {

/// Parses normalized text, whose first line is line `firstLine` of its file, into nodes that `file` owns.
/// Throws SyntaxError.
ast::Block parseStatements(std::string_view text, ast::File &file, uint32_t firstLine = 1);
const ast::Expr &parseExpression(std::string_view text, ast::File &file);

} // namespace cofactor
