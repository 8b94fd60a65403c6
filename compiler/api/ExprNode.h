// An Expr is a recipe, which is run on a Builder each time that a graph is made of it. That is what lets any
// value in it be replaced. When it is made it is run once on stand-ins for its operands, to learn its type.
#pragma once

#include "cofactor/expr.h"
#include "compiler/builder/Builder.h"

namespace cofactor {

class Replay;

/// What is known of a value without its graph.
struct Sketch {
  struct Leaf {
    Type type;
    bool isWeak = false;
    /// The value of an i64 scalar, as a size is written.
    std::string size = "_";
    std::optional<bool> truth;
  };

  static Sketch of(const Builder &builder, const Object &value);
  /// The value, with `tensor(leaf)` for each leaf.
  Object rebuilt(llvm::function_ref<Object(const Leaf &)> tensor) const;
  /// Equal for values that differ at most in the types of their tensors.
  std::string structure() const;
  /// Equal for values that differ at most in their sizes.
  std::string outline() const;
  /// The sizes of all leaves, and the values of the scalars that sizes decide, as they are written.
  std::vector<std::string> sizes() const;

  /// With Unset for each tensor.
  Object tree;
  std::vector<Leaf> leaves;
  /// Whether it holds a function, which only the recipe can make.
  bool isOpaque = false;
};

struct ExprNode {
  using Recipe = std::function<Object(Replay &, ArrayRef<Object> operands)>;

  /// Runs the recipe for its sketch. Throws Error.
  static Expr make(std::vector<Expr> operands, Place place, Recipe recipe, bool isReplacement = false);
  /// One without a recipe: an input, which has a name, or a parameter of a callback.
  static Expr unbound(Sketch sketch, Place place, std::string name = "");
  /// A value that holds no tensor.
  static Expr constant(const Object &value);
  static const ExprNode &of(const Expr &expr) { return *expr.node; }
  static uint64_t nextSerial();
  /// How often this thread's host has asked for the type or the value of an Expr.
  static uint64_t &questions();

  ExprNode(Place place) : place(place) {}
  ExprNode(const ExprNode &) = delete;
  ~ExprNode();

  /// Ascends with the time of making, so a node depends only on nodes with lower ones.
  uint64_t serial = nextSerial();
  Place place;
  Recipe recipe;
  /// The recipe takes the first `operandCount`. The others are what its callbacks captured, which must be
  /// computed before the loop or the branch that they run in.
  std::vector<Expr> sources;
  size_t operandCount = 0;
  Sketch sketch;
  std::string name;
};

Location locationOf(mlir::MLIRContext *context, Place place);

} // namespace cofactor
