// What an Expr points to. An Expr holds no IR. It holds a recipe: a function that adds its ops to a Builder,
// given the values of its operands. The recipe runs again for each graph that uses the Expr, which is why any
// value in it can be replaced.
//
// The recipe also runs once when the Expr is made, in a scratch function with placeholders for its operands.
// That run reports errors at once, and leaves a Summary of the result's type.
#pragma once

#include "cofactor/expr.h"
#include "compiler/builder/Builder.h"

namespace cofactor {

class Replay;

/// What is known of a value without its graph.
struct Summary {
  struct Leaf {
    Type type;
    bool isWeak = false;
    /// The value of an i64 scalar as a size expression, or `_` if it is not known.
    std::string size = "_";
    /// The value of a bool scalar, if it is known.
    std::optional<bool> truth;
  };

  static Summary of(const Builder &builder, const Object &value);
  /// Rebuilds the value, with `tensor(leaf)` in the place of each leaf.
  Object rebuilt(llvm::function_ref<Object(const Leaf &)> tensor) const;
  /// The summaries of a container's items. It must hold no function.
  std::vector<Summary> items() const;
  /// A key that is equal for values that differ at most in the types of their tensors.
  std::string structure() const;
  /// A key that is equal for values that differ at most in their sizes.
  std::string outline() const;
  /// The sizes of all leaves, and the values of the scalars that sizes decide, as they are written.
  std::vector<std::string> sizes() const;

  /// The value, with Unset in the place of each tensor.
  Object tree;
  std::vector<Leaf> leaves;
  /// Whether it holds a function, which only the recipe can make.
  bool holdsFunction = false;
};

struct ExprNode {
  using Recipe = std::function<Object(Replay &, ArrayRef<Object> operands)>;

  /// Runs the recipe for its summary. Throws Error.
  static Expr make(std::vector<Expr> operands, Place place, Recipe recipe, bool isReplacement = false);
  /// Makes a node whose summary is known without running its recipe.
  static Expr withSummary(const Expr &operand, Summary summary, Recipe recipe);
  /// Makes a node without a recipe: an input, which has a name, or a parameter of a callback.
  static Expr unbound(Summary summary, Place place, std::string name = "");
  /// A value that holds no tensor.
  static Expr constant(const Object &value);
  static const ExprNode &of(const Expr &expr) { return *expr.node; }
  static uint64_t nextSerial();
  /// How often the host has asked for the type or the value of an Expr on this thread. A callback that never
  /// asks does the same for all types of arguments.
  static uint64_t &inspectionCount();

  ExprNode(Place place) : place(place) {}
  ExprNode(const ExprNode &) = delete;
  ~ExprNode();

  /// Nodes are numbered as they are made, so the operands of a node have lower numbers than it has.
  uint64_t serial = nextSerial();
  Place place;
  Recipe recipe;
  /// The recipe takes the first `operandCount`. The others are what its callbacks captured, which must be
  /// computed before the loop or the branch that they run in.
  std::vector<Expr> sources;
  size_t operandCount = 0;
  Summary summary;
  /// Empty unless the node is an input.
  std::string name;
};

Location locationOf(mlir::MLIRContext *context, Place place);

} // namespace cofactor
