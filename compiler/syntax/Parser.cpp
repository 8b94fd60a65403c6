#include "compiler/syntax/Parser.h"

#include "compiler/syntax/ExpressionParser.h"

#include <fmt/format.h>

#include <utility>

namespace cofactor {
namespace {

using ast::Block;
using ast::Stmt;

constexpr std::pair<std::string_view, std::string_view> unsupportedStatements[] = {
    {"class", "keep the data in a dict, and write functions that take it"},
    {"try", "test the condition with `if`; a numerical failure is a NaN, which `isnan` finds"},
    {"with", "write its body on its own"},
    {"global", "pass the value as an argument, and return the new one"},
    {"nonlocal", "pass the value as an argument, and return the new one"},
    {"raise", "write `assert condition, \"message\"`"},
};

class StatementParser : ExpressionParser {
public:
  using ExpressionParser::ExpressionParser;

  Block statements() {
    Block block;
    while (peek().kind != Token::Kind::End && peek().kind != Token::Kind::Dedent)
      statement(block);
    return block;
  }

private:
  Stmt &add(Block &block, Stmt::Kind kind, Position position) {
    Stmt &stmt = file.statements.emplace_back(Stmt{kind, position});
    stmt.returns = kind == Stmt::Kind::Return;
    stmt.jumps = kind == Stmt::Kind::Break || kind == Stmt::Kind::Continue;
    block.push_back(&stmt);
    return stmt;
  }

  void endOfLine() {
    if (peek().kind != Token::Kind::Newline)
      unexpected("the end of the line");
    take();
  }

  Block suite() {
    Nesting nesting(*this);
    if (at("="))
      throw SyntaxError(peek().position, "expected `:`, found `=`; `==` compares");
    expect(":");
    Block block;
    if (peek().kind != Token::Kind::Newline) {
      simpleLine(block);
      return block;
    }
    if (peek(1).kind != Token::Kind::Indent)
      throw SyntaxError(peek().position, "expected an indented block after this line");
    take();
    take();
    block = statements();
    take();
    return block;
  }

  void statement(Block &block) {
    if (peek().kind == Token::Kind::Indent)
      throw SyntaxError(peek().position, "unexpected indentation");
    if (at("if"))
      conditional(block);
    else if (at("for") || at("while"))
      loop(block);
    else if (at("def") || at("@"))
      definition(block);
    else
      simpleLine(block);
  }

  void conditional(Block &block) {
    Nesting nesting(*this);
    Stmt &stmt = add(block, Stmt::Kind::If, take().position);
    stmt.value = expression();
    stmt.body = suite();
    if (at("elif"))
      conditional(stmt.otherwise);
    else if (accept("else"))
      stmt.otherwise = suite();
    stmt.returns = returns(stmt.body) || returns(stmt.otherwise);
    stmt.jumps = jumps(stmt.body) || jumps(stmt.otherwise);
  }

  void loop(Block &block) {
    bool isFor = at("for");
    Stmt &stmt = add(block, isFor ? Stmt::Kind::For : Stmt::Kind::While, take().position);
    if (isFor) {
      stmt.targets = {targetList()};
      expect("in");
    }
    stmt.value = isFor ? expressionList() : expression();
    bool wasInLoop = std::exchange(inLoop, true);
    stmt.body = suite();
    inLoop = wasInLoop;
    if (accept("else"))
      stmt.otherwise = suite();
    stmt.returns = returns(stmt.body) || returns(stmt.otherwise);
    stmt.jumps = jumps(stmt.otherwise);
  }

  void definition(Block &block) {
    ast::Function &function = file.functions.emplace_back();
    while (accept("@")) {
      function.decorators.push_back(expression());
      endOfLine();
    }
    refuseUnsupported();
    add(block, Stmt::Kind::Def, peek().position).function = &function;
    expect("def");
    function.position = peek().position;
    function.name = expectName();
    expect("(");
    parameters(function, ")");
    expect(")");
    if (accept("->"))
      function.resultAnnotation = expression();
    bool wasInLoop = std::exchange(inLoop, false), wasInFunction = std::exchange(inFunction, true);
    function.body = suite();
    inLoop = wasInLoop;
    inFunction = wasInFunction;
  }

  void simpleLine(Block &block) {
    do
      simpleStatement(block);
    while (accept(";") && peek().kind != Token::Kind::Newline);
    endOfLine();
  }

  void refuseUnsupported() {
    for (auto [keyword, remedy] : unsupportedStatements)
      if (at(keyword))
        throw SyntaxError(peek().position, fmt::format("`{}` is not supported; {}", keyword, remedy));
    if (peek().kind != Token::Kind::Name || peek().text != "match")
      return;
    size_t length = 1;
    while (peek(length).kind < Token::Kind::Newline)
      ++length;
    if (at(":", length - 1))
      throw SyntaxError(peek().position, "`match` is not supported; write `if` and `elif`");
  }

  void simpleStatement(Block &block) {
    refuseUnsupported();
    Position position = peek().position;
    if (accept("pass")) {
      add(block, Stmt::Kind::Pass, position);
    } else if (at("break") || at("continue")) {
      if (!inLoop)
        throw SyntaxError(position, fmt::format("`{}` stands outside a loop", peek().text));
      add(block, take().text == "break" ? Stmt::Kind::Break : Stmt::Kind::Continue, position);
    } else if (accept("return")) {
      if (!inFunction)
        throw SyntaxError(position, "`return` stands outside a function");
      add(block, Stmt::Kind::Return, position).value = atExpression() ? expressionList() : nullptr;
    } else if (accept("assert")) {
      Stmt &stmt = add(block, Stmt::Kind::Assert, position);
      stmt.value = expression();
      stmt.extra = accept(",") ? expression() : nullptr;
      if (stmt.value->kind == Expr::Kind::Tuple && !stmt.value->operands.empty())
        throw SyntaxError(position,
                          "a tuple is always true; write `assert condition, \"message\"` without brackets");
    } else if (accept("del")) {
      add(block, Stmt::Kind::Delete, position).targets = {targetList()};
    } else if (at("import") || at("from")) {
      imports(block);
    } else {
      assignment(block);
    }
  }

  std::string moduleName() {
    if (at(".") || at("..."))
      throw SyntaxError(peek().position,
                        "relative imports are not supported; `import m` looks beside this file");
    std::string name = expectName();
    while (accept("."))
      name += "." + expectName();
    return name;
  }

  void imports(Block &block) {
    if (accept("import")) {
      do {
        Stmt &stmt = add(block, Stmt::Kind::Import, peek().position);
        stmt.text = moduleName();
        stmt.alias = accept("as") ? expectName() : stmt.text;
      } while (accept(","));
      return;
    }
    take();
    std::string module = moduleName();
    expect("import");
    bool bracketed = accept("(");
    do {
      Stmt &stmt = add(block, Stmt::Kind::ImportFrom, peek().position);
      stmt.text = module;
      if (!bracketed && accept("*")) {
        stmt.member = "*";
        return;
      }
      stmt.member = expectName();
      stmt.alias = accept("as") ? expectName() : stmt.member;
    } while (accept(",") && !(bracketed && at(")")));
    if (bracketed)
      expect(")");
  }

  void assignment(Block &block) {
    Stmt &stmt = add(block, Stmt::Kind::Expression, peek().position);
    stmt.value = expressionList();
    auto makeTarget = [&](Stmt::Kind kind) {
      checkTarget(*stmt.value);
      stmt.kind = kind;
      stmt.targets.push_back(stmt.value);
    };
    const Token &op = peek();
    bool isSingle = stmt.value->kind != Expr::Kind::Tuple && stmt.value->kind != Expr::Kind::List;
    if (isSingle && op.kind == Token::Kind::Symbol && op.text.size() > 1 && op.text.back() == '=' &&
        op.text != ":=") {
      makeTarget(Stmt::Kind::Augment);
      stmt.position = take().position;
      stmt.text = op.text.substr(0, op.text.size() - 1);
      stmt.value = expressionList();
      return;
    }
    if (stmt.value->kind == Expr::Kind::Name && accept(":")) {
      stmt.extra = expression();
      if (!at("="))
        stmt.kind = Stmt::Kind::Pass;
    }
    while (accept("=")) {
      makeTarget(Stmt::Kind::Assign);
      stmt.value = expressionList();
    }
  }

  bool inLoop = false, inFunction = false;
};

} // namespace

ast::Block parseStatements(std::string_view text, ast::File &file, uint32_t firstLine) {
  return StatementParser(tokenize(text, {firstLine, 1}), file).statements();
}

const ast::Expr &parseExpression(std::string_view text, ast::File &file) {
  return *ExpressionParser(tokenize(text), file).whole();
}

} // namespace cofactor
