#include "compiler/syntax/ExpressionParser.h"

#include <fmt/format.h>

#include <algorithm>

namespace cofactor {
namespace {

using Kind = ast::Expr::Kind;

constexpr int maxNesting = 200;
/// The limit on the height of a syntax tree. A loop parses a chain such as `a + b + ...`, but later steps
/// recurse.
constexpr uint32_t maxHeight = 5000;

int precedenceOf(const Token &token) {
  constexpr std::pair<std::string_view, int> table[] = {{"|", 1},  {"^", 2},  {"&", 3}, {"<<", 4},
                                                        {">>", 4}, {"+", 5},  {"-", 5}, {"*", 6},
                                                        {"/", 6},  {"//", 6}, {"%", 6}, {"@", 6}};
  if (token.kind == Token::Kind::Symbol)
    for (auto [spelling, precedence] : table)
      if (token.text == spelling)
        return precedence;
  return 0;
}

/// The offset of the `!`, `:` or `}` that ends the expression of an f-string's field.
size_t endOfFieldExpression(std::string_view body, size_t offset) {
  for (int brackets = 0; offset < body.size(); ++offset) {
    char c = body[offset];
    if (c == '"' || c == '\'')
      offset = std::min(body.find(c, offset + 1), body.size() - 1);
    else if (brackets == 0 && (c == '}' || c == ':' || (c == '!' && body.substr(offset, 2) != "!=")))
      return offset;
    else
      brackets += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
  }
  return body.npos;
}

} // namespace

ExpressionParser::Nesting::Nesting(ExpressionParser &parser) : depth(parser.depth) {
  if (depth == maxNesting)
    throw SyntaxError(parser.peek().position, "this is nested too deeply; give the inner parts names");
  ++depth;
}

const Token &ExpressionParser::take() {
  const Token &token = peek();
  ++cursor;
  return token;
}

bool ExpressionParser::at(std::string_view spelling, size_t ahead) const {
  const Token &token = peek(ahead);
  return (token.kind == Token::Kind::Symbol || token.kind == Token::Kind::Keyword) && token.text == spelling;
}

bool ExpressionParser::accept(std::string_view spelling) {
  bool found = at(spelling);
  cursor += found;
  return found;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!accept(spelling))
    unexpected(fmt::format("`{}`", spelling));
}

std::string ExpressionParser::expectName() {
  if (peek().kind != Token::Kind::Name)
    unexpected("a name");
  return take().text;
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  const Token &token = peek();
  if (at(":="))
    throw SyntaxError(token.position, "`:=` is not supported; assign on a line of its own");
  if (at("yield"))
    throw SyntaxError(token.position, "`yield` is not supported; return a list, or use `scan`");
  if (at("await") || at("async"))
    throw SyntaxError(token.position,
                      fmt::format("`{}` is not supported; write a plain function", token.text));
  std::string found = fmt::format("`{}`", token.text);
  if (token.kind == Token::Kind::String || token.kind == Token::Kind::Format)
    found = "a string";
  else if (token.kind == Token::Kind::Newline)
    found = "the end of the line";
  else if (token.kind == Token::Kind::Indent)
    found = "an indented line";
  else if (token.kind == Token::Kind::Dedent || token.kind == Token::Kind::End)
    found = "the end of the block";
  throw SyntaxError(token.position, fmt::format("expected {}, found {}", wanted, found));
}

bool ExpressionParser::atExpression() const {
  if (peek().kind == Token::Kind::Symbol || peek().kind == Token::Kind::Keyword)
    return std::ranges::any_of(std::initializer_list<std::string_view>{"(", "[", "{", "-", "+", "~", "*",
                                                                       "...", "not", "lambda", "None", "True",
                                                                       "False"},
                               [&](std::string_view spelling) { return at(spelling); });
  return peek().kind < Token::Kind::Newline;
}

ast::Expr *ExpressionParser::make(Kind kind, Position position, std::vector<const Expr *> operands,
                                  std::string text) {
  uint32_t height = 0;
  for (const Expr *operand : operands)
    height = std::max(height, operand->height);
  if (height == maxHeight)
    throw SyntaxError(position, "this expression is too long; give its parts names");
  return &file.expressions.emplace_back(
      Expr{kind, position, height + 1, std::move(text), std::move(operands)});
}

const ast::Expr *ExpressionParser::whole() {
  const Expr *result = expressionList();
  if (peek().kind != Token::Kind::Newline || peek(1).kind != Token::Kind::End)
    unexpected("the end of the expression");
  return result;
}

const ast::Expr *ExpressionParser::commaList(const Expr *(ExpressionParser::*item)()) {
  Position position = peek().position;
  std::vector<const Expr *> items{(this->*item)()};
  if (!at(",") && items[0]->kind != Kind::Starred)
    return items[0];
  while (accept(",") && (atExpression() || (item == &ExpressionParser::subscriptItem && at(":"))))
    items.push_back((this->*item)());
  return make(Kind::Tuple, position, std::move(items));
}

const ast::Expr *ExpressionParser::expressionList() {
  return commaList(&ExpressionParser::starredExpression);
}

const ast::Expr *ExpressionParser::targetList() {
  const Expr *target = commaList(&ExpressionParser::starredTarget);
  checkTarget(*target);
  return target;
}

const ast::Expr *ExpressionParser::starredExpression() {
  Position position = peek().position;
  return accept("*") ? make(Kind::Starred, position, {binary(1)}) : expression();
}

const ast::Expr *ExpressionParser::starredTarget() {
  Position position = peek().position;
  return accept("*") ? make(Kind::Starred, position, {binary(1)}) : binary(1);
}

void ExpressionParser::checkTarget(const Expr &target) const {
  switch (target.kind) {
  case Kind::Name:
    return;
  case Kind::Subscript:
    if (target[0].kind != Kind::Name && target[0].kind != Kind::Subscript)
      throw SyntaxError(target.position,
                        "a write rebinds a name, and this has none; assign the value to a name first");
    return checkTarget(target[0]);
  case Kind::Starred:
    return checkTarget(target[0]);
  case Kind::Tuple:
  case Kind::List:
    if (std::ranges::count(target.operands, Kind::Starred, &Expr::kind) > 1)
      throw SyntaxError(target.position, "only one `*` may stand among the targets");
    for (const Expr *item : target.operands)
      checkTarget(*item);
    return;
  case Kind::Attribute:
    throw SyntaxError(target.position, "assigning to an attribute is not supported; use a name or a dict");
  default:
    throw SyntaxError(target.position, "cannot assign to this expression; `==` compares");
  }
}

const ast::Expr *ExpressionParser::expression() {
  Nesting nesting(*this);
  if (at("lambda"))
    return lambda();
  const Expr *value = logical(true);
  Position position = peek().position;
  if (!accept("if"))
    return value;
  const Expr *condition = logical(true);
  expect("else");
  return make(Kind::Conditional, position, {condition, value, expression()});
}

void ExpressionParser::parameters(ast::Function &function, std::string_view end) {
  using Role = ast::Parameter::Kind;
  std::vector<ast::Parameter> &list = function.parameters;
  Role role = Role::Ordinary;
  do {
    if (at(end))
      break;
    if (!list.empty() && list.back().kind == Role::RestKeywords)
      throw SyntaxError(peek().position, "no parameter may follow the one with `**`");
    if (role == Role::Ordinary && accept("/")) {
      for (ast::Parameter &earlier : list)
        earlier.kind = Role::PositionalOnly;
      continue;
    }
    ast::Parameter parameter{role};
    if (accept("**")) {
      parameter.kind = Role::RestKeywords;
    } else if (role == Role::Ordinary && accept("*")) {
      role = Role::KeywordOnly;
      parameter.kind = Role::Rest;
      if (at(","))
        continue;
    }
    parameter.position = peek().position;
    parameter.name = expectName();
    if (std::ranges::count(list, parameter.name, &ast::Parameter::name))
      throw SyntaxError(parameter.position, fmt::format("two parameters are named `{}`", parameter.name));
    if (!function.isLambda && accept(":"))
      parameter.annotation = expression();
    if (parameter.kind == role && accept("="))
      parameter.defaultValue = expression();
    else if (parameter.kind == Role::Ordinary && !list.empty() && list.back().defaultValue)
      throw SyntaxError(
          parameter.position,
          fmt::format("`{}` needs a default, since the parameter before it has one", parameter.name));
    list.push_back(std::move(parameter));
  } while (accept(","));
}

const ast::Expr *ExpressionParser::lambda() {
  ast::Function &function = file.functions.emplace_back(ast::Function{"lambda", take().position, true});
  parameters(function, ":");
  expect(":");
  ast::Stmt &result = file.statements.emplace_back(ast::Stmt{ast::Stmt::Kind::Return, peek().position});
  result.value = expression();
  result.returns = true;
  function.body = {&result};
  Expr *node = make(Kind::Lambda, function.position);
  node->function = &function;
  node->height = result.value->height;
  return node;
}

const ast::Expr *ExpressionParser::logical(bool isOr) {
  const Expr *left = isOr ? logical(false) : negation();
  while (at(isOr ? "or" : "and")) {
    const Token &op = take();
    left = make(Kind::Logical, op.position, {left, isOr ? logical(false) : negation()}, op.text);
  }
  return left;
}

const ast::Expr *ExpressionParser::negation() {
  if (!at("not"))
    return comparison();
  Nesting nesting(*this);
  Position position = take().position;
  return make(Kind::Unary, position, {negation()}, "not");
}

const ast::Expr *ExpressionParser::comparison() {
  const Expr *first = binary(1);
  std::vector<const Expr *> chain;
  while (at("<") || at(">") || at("==") || at("!=") || at("<=") || at(">=") || at("in") || at("is") ||
         (at("not") && at("in", 1))) {
    const Token &op = take();
    std::string spelling = op.text;
    if (spelling == "not" || (spelling == "is" && at("not")))
      spelling += " " + take().text;
    if (chain.size() == maxNesting)
      throw SyntaxError(op.position, "this expression is too long; give its parts names");
    chain.push_back(make(Kind::Comparison, op.position, {binary(1)}, spelling));
  }
  if (chain.empty())
    return first;
  Position position = chain[0]->position;
  chain.insert(chain.begin(), first);
  return make(Kind::Compare, position, std::move(chain));
}

const ast::Expr *ExpressionParser::binary(int lowestPrecedence) {
  const Expr *left = unary();
  while (precedenceOf(peek()) >= lowestPrecedence) {
    const Token &op = take();
    if ((op.text == "&" || op.text == "|") && at(op.text))
      throw SyntaxError(op.position, fmt::format("`{0}{0}` is not Python; write `{1}`, or `{0}` for tensors",
                                                 op.text, op.text == "&" ? "and" : "or"));
    left = make(Kind::Binary, op.position, {left, binary(precedenceOf(op) + 1)}, op.text);
  }
  return left;
}

const ast::Expr *ExpressionParser::unary() {
  if (at("-") || at("+") || at("~")) {
    Nesting nesting(*this);
    const Token &op = take();
    return make(Kind::Unary, op.position, {unary()}, op.text);
  }
  const Expr *base = postfix();
  if (!at("**"))
    return base;
  Nesting nesting(*this);
  Position position = take().position;
  return make(Kind::Binary, position, {base, unary()}, "**");
}

const ast::Expr *ExpressionParser::postfix() {
  const Expr *value = atom();
  while (true) {
    if (accept("(")) {
      value = call(value);
    } else if (accept("[")) {
      const Expr *index = commaList(&ExpressionParser::subscriptItem);
      expect("]");
      value = make(Kind::Subscript, value->position, {value, index});
    } else if (accept(".")) {
      Position position = peek().position;
      value = make(Kind::Attribute, position, {value}, expectName());
    } else {
      return value;
    }
  }
}

const ast::Expr *ExpressionParser::call(const Expr *callee) {
  std::vector<const Expr *> operands{callee};
  bool sawKeyword = false;
  while (!at(")")) {
    Position position = peek().position;
    if (accept("*")) {
      operands.push_back(make(Kind::Starred, position, {expression()}));
    } else if (accept("**")) {
      operands.push_back(make(Kind::DoubleStarred, position, {expression()}));
      sawKeyword = true;
    } else if (peek().kind == Token::Kind::Name && at("=", 1)) {
      std::string name = take().text;
      take();
      operands.push_back(make(Kind::Keyword, position, {expression()}, name));
      sawKeyword = true;
    } else {
      if (sawKeyword)
        throw SyntaxError(position, "a positional argument cannot follow a keyword argument");
      const Expr *argument = expression();
      operands.push_back(at("for") ? comprehension(argument, true) : argument);
    }
    if (!at(")") && !accept(","))
      unexpected("`,` or `)`");
  }
  take();
  return make(Kind::Call, callee->position, std::move(operands));
}

const ast::Expr *ExpressionParser::subscriptItem() {
  Position position = peek().position;
  auto optional = [&] { return atExpression() ? expression() : make(Kind::None, position); };
  const Expr *start = at(":") ? optional() : starredExpression();
  if (!accept(":"))
    return start;
  if (start->kind == Kind::Starred)
    throw SyntaxError(position, "the bound of a slice cannot be starred");
  const Expr *stop = optional();
  const Expr *step = accept(":") ? optional() : make(Kind::None, position);
  return make(Kind::Slice, position, {start, stop, step});
}

const ast::Expr *ExpressionParser::atom() {
  const Token &token = peek();
  if (token.kind == Token::Kind::Name)
    return make(Kind::Name, token.position, {}, take().text);
  if (token.kind == Token::Kind::String || token.kind == Token::Kind::Format)
    return strings();
  if (token.kind == Token::Kind::Integer || token.kind == Token::Kind::Float) {
    Expr *number = make(take().kind == Token::Kind::Float ? Kind::Float : Kind::Integer, token.position);
    number->integer = token.integer;
    number->real = token.real;
    return number;
  }
  if (accept("True") || accept("False")) {
    Expr *truth = make(Kind::Bool, token.position);
    truth->integer = token.text == "True";
    return truth;
  }
  if (accept("None"))
    return make(Kind::None, token.position);
  if (accept("..."))
    return make(Kind::Ellipsis, token.position);
  if (accept("("))
    return sequence(Kind::Tuple, token.position, ")");
  if (accept("["))
    return sequence(Kind::List, token.position, "]");
  if (accept("{"))
    return dict(token.position);
  unexpected("an expression");
}

const ast::Expr *ExpressionParser::sequence(Kind kind, Position position, std::string_view end) {
  Nesting nesting(*this);
  std::vector<const Expr *> items;
  while (!accept(end)) {
    const Expr *item = starredExpression();
    bool alone = items.empty() && item->kind != Kind::Starred;
    if (alone && (at("for") || (kind == Kind::Tuple && at(end)))) {
      item = at("for") ? comprehension(item, kind == Kind::Tuple) : item;
      expect(end);
      return item;
    }
    items.push_back(item);
    if (!at(end) && !accept(","))
      unexpected(fmt::format("`,` or `{}`", end));
  }
  return make(kind, position, std::move(items));
}

const ast::Expr *ExpressionParser::dict(Position position) {
  Nesting nesting(*this);
  std::vector<const Expr *> entries;
  while (!accept("}")) {
    Position entryPosition = peek().position;
    if (accept("**")) {
      entries.push_back(make(Kind::DoubleStarred, entryPosition, {binary(1)}));
    } else {
      const Expr *key = expression();
      if (!accept(":"))
        throw SyntaxError(position, "sets are not supported; write a tuple or a list");
      const Expr *pair = make(Kind::Pair, entryPosition, {key, expression()});
      if (entries.empty() && at("for")) {
        const Expr *result = comprehension(pair, false);
        expect("}");
        return result;
      }
      entries.push_back(pair);
    }
    if (!at("}") && !accept(","))
      unexpected("`,` or `}`");
  }
  return make(Kind::Dict, position, std::move(entries));
}

const ast::Expr *ExpressionParser::comprehension(const Expr *item, bool isGenerator) {
  std::vector<const Expr *> operands{item};
  while (at("for") || at("if")) {
    const Token &keyword = take();
    if (operands.size() == maxNesting)
      throw SyntaxError(keyword.position, "this expression is too long; give its parts names");
    if (keyword.text == "if") {
      operands.push_back(make(Kind::IfClause, keyword.position, {logical(true)}));
      continue;
    }
    const Expr *target = targetList();
    expect("in");
    operands.push_back(make(Kind::ForClause, keyword.position, {target, logical(true)}));
  }
  Expr *result = make(Kind::Comprehension, item->position, std::move(operands));
  result->integer = isGenerator;
  return result;
}

const ast::Expr *ExpressionParser::strings() {
  Position position = peek().position;
  std::vector<const Expr *> pieces;
  while (peek().kind == Token::Kind::String || peek().kind == Token::Kind::Format) {
    const Token &token = take();
    if (token.kind == Token::Kind::Format)
      formatPieces(token, pieces);
    else
      pieces.push_back(make(Kind::String, token.position, {}, token.text));
  }
  if (pieces.size() == 1 && pieces[0]->kind == Kind::String)
    return pieces[0];
  return make(Kind::Format, position, std::move(pieces));
}

void ExpressionParser::formatPieces(const Token &token, std::vector<const Expr *> &pieces) {
  std::string_view body = token.text;
  std::string literal;
  auto flush = [&] {
    pieces.push_back(make(Kind::String, token.position, {},
                          token.raw ? literal : resolveEscapes(literal, token.position)));
    literal.clear();
  };
  for (size_t i = 0; i < body.size(); ++i) {
    bool brace = body[i] == '{' || body[i] == '}';
    if (!brace || (i + 1 < body.size() && body[i + 1] == body[i])) {
      literal += body[i];
      i += brace;
      continue;
    }
    Position position{token.position.line, static_cast<uint32_t>(token.position.column + i)};
    size_t end = body[i] == '{' ? endOfFieldExpression(body, i + 1) : body.npos;
    size_t close = body.find('}', end);
    if (close == body.npos)
      throw SyntaxError(position, "this brace has no partner; double it to print it");
    std::string_view source = body.substr(i + 1, end - i - 1), suffix = body.substr(end, close - end);
    size_t last = source.find_last_not_of(' ');
    bool showsSource = last != source.npos && source[last] == '=';
    if (showsSource) {
      literal += source;
      source = source.substr(0, last);
    }
    flush();
    const Expr *value =
        ExpressionParser(tokenize(fmt::format("({})", source), position), file, depth).whole();
    size_t colon = suffix.find(':');
    Expr *field = make(Kind::Field, position, {value},
                       colon == suffix.npos ? "" : std::string(suffix.substr(colon + 1)));
    if (field->text.find('{') != std::string::npos)
      throw SyntaxError(position,
                        "a field inside a format is not supported; write the width or precision out");
    field->integer = suffix.starts_with("!r") || (showsSource && suffix.empty());
    pieces.push_back(field);
    i = close;
  }
  flush();
}

} // namespace cofactor
