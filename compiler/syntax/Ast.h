// The syntax tree. All expressions share one node type, and so do all statements, which keeps walks short;
// each kind says what its fields hold.
#pragma once

#include "compiler/syntax/Source.h"

#include <algorithm>
#include <deque>
#include <vector>

namespace cofactor::ast {

struct Function;

struct Expr {
  enum class Kind : uint8_t {
    Name,    ///< `text`
    Integer, ///< `integer`
    Float,   ///< `real`
    String,  ///< `text`
    Bool,    ///< `integer`
    None,
    Ellipsis,
    Format,        ///< An f-string: Strings and Fields.
    Field,         ///< `{operands[0]:text}` in an f-string; `integer` is 1 after `!r`.
    Tuple,         ///< Items, which may be Starred.
    List,          ///< Items, which may be Starred.
    Dict,          ///< Pairs and DoubleStarreds.
    Pair,          ///< Key and value.
    Starred,       ///< `*operands[0]`
    DoubleStarred, ///< `**operands[0]`
    Keyword,       ///< The argument `text=operands[0]`.
    Unary,         ///< `text operands[0]`, for `+ - ~ not`.
    Binary,        ///< `operands[0] text operands[1]`
    Logical,       ///< Like Binary, for `and` and `or`.
    Compare,       ///< The first operand, then a Comparison for each link of the chain.
    Comparison,    ///< `text operands[0]`
    Conditional,   ///< Condition, value if true, value if false.
    Lambda,        ///< `function`
    Call,          ///< The callee, then the arguments.
    Attribute,     ///< `operands[0].text`
    Subscript,     ///< Container and index.
    Slice,         ///< Start, stop and step; an omitted one is a None.
    Comprehension, ///< The item (a Pair for a dict), then clauses; `integer` is 1 in a generator.
    ForClause,     ///< Target and iterable.
    IfClause,      ///< The condition.
  };
  Kind kind;
  Position position;
  /// The number of nodes on the longest path down from here.
  uint32_t height = 1;
  std::string text;
  std::vector<const Expr *> operands;
  WideInt integer = 0;
  double real = 0;
  const Function *function = nullptr;

  const Expr &operator[](size_t index) const { return *operands[index]; }
};

struct Stmt;
using Block = std::vector<const Stmt *>;

struct Stmt {
  enum class Kind : uint8_t {
    Expression, ///< `value`
    Assign,     ///< `targets[0] = targets[1] = value`, or `targets[0]: extra = value`
    Augment,    ///< `targets[0] text= value`
    Delete,     ///< `del targets`
    Return,     ///< `value`, which may be null
    If,         ///< `value`, `body` and `otherwise`
    For,        ///< `for targets[0] in value`, `body` and `otherwise`
    While,      ///< `value`, `body` and `otherwise`
    Break,
    Continue,
    Pass,
    Assert,     ///< `assert value, extra`
    Def,        ///< `function`
    Import,     ///< `import text as alias`
    ImportFrom, ///< `from text import member as alias`; the member `*` has no alias
  };
  Kind kind;
  Position position;
  std::vector<const Expr *> targets;
  const Expr *value = nullptr, *extra = nullptr;
  Block body, otherwise;
  std::string text, member, alias;
  const Function *function = nullptr;
  /// Whether it is or holds a `return`, and a `break` or `continue` of a loop around it.
  bool returns = false, jumps = false;
};

inline bool returns(const Block &block) { return std::ranges::any_of(block, &Stmt::returns); }
inline bool jumps(const Block &block) { return std::ranges::any_of(block, &Stmt::jumps); }

struct Parameter {
  enum class Kind : uint8_t { PositionalOnly, Ordinary, Rest, KeywordOnly, RestKeywords };
  Kind kind = Kind::Ordinary;
  std::string name;
  Position position;
  const Expr *annotation = nullptr, *defaultValue = nullptr;
};

/// A `def`, or a lambda, whose body is one `return`.
struct Function {
  std::string name;
  Position position;
  bool isLambda = false;
  std::vector<Parameter> parameters;
  const Expr *resultAnnotation = nullptr;
  std::vector<const Expr *> decorators;
  Block body;
};

/// Owns every node of one file.
struct File {
  Block body;
  std::deque<Expr> expressions;
  std::deque<Stmt> statements;
  std::deque<Function> functions;
};

} // namespace cofactor::ast
