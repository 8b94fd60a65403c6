// The token cursor and the grammar of expressions, on which the statement parser builds.
#pragma once

#include "compiler/syntax/Ast.h"
#include "compiler/syntax/Lexer.h"

namespace cofactor {

class ExpressionParser {
public:
  ExpressionParser(std::vector<Token> tokens, ast::File &file, int depth = 0)
      : file(file), tokens(std::move(tokens)), depth(depth) {}

  /// Parses all the tokens as one expression.
  const ast::Expr *whole();

protected:
  using Expr = ast::Expr;

  /// Counts a level of nesting while it lives, so that no input overflows the stack.
  class Nesting {
  public:
    explicit Nesting(ExpressionParser &parser);
    ~Nesting() { --depth; }

  private:
    int &depth;
  };

  const Token &peek(size_t ahead = 0) const { return tokens[std::min(cursor + ahead, tokens.size() - 1)]; }
  const Token &take();
  /// Whether the token that is `ahead` of the cursor is that symbol or keyword.
  bool at(std::string_view spelling, size_t ahead = 0) const;
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string expectName();
  [[noreturn]] void unexpected(std::string_view wanted) const;
  bool atExpression() const;

  const Expr *expression();
  /// `a`, or the tuple `a, *b`.
  const Expr *expressionList();
  /// What stands between `for` and `in`.
  const Expr *targetList();
  void checkTarget(const Expr &target) const;
  /// Parses up to the symbol `end`, without consuming it.
  void parameters(ast::Function &function, std::string_view end);

  ast::File &file;

private:
  Expr *make(Expr::Kind kind, Position position, std::vector<const Expr *> operands = {},
             std::string text = {});
  const Expr *commaList(const Expr *(ExpressionParser::*item)());
  const Expr *starredExpression();
  const Expr *starredTarget();
  const Expr *lambda();
  const Expr *logical(bool isOr);
  const Expr *negation();
  const Expr *comparison();
  const Expr *binary(int lowestPrecedence);
  const Expr *unary();
  const Expr *postfix();
  const Expr *call(const Expr *callee);
  const Expr *subscriptItem();
  const Expr *atom();
  const Expr *sequence(Expr::Kind kind, Position position, std::string_view end);
  const Expr *dict(Position position);
  const Expr *comprehension(const Expr *item, bool isGenerator);
  const Expr *strings();
  void formatPieces(const Token &token, std::vector<const Expr *> &pieces);

  std::vector<Token> tokens;
  size_t cursor = 0;
  int depth;
};

} // namespace cofactor
