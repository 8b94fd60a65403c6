// Symbolic shapes: the shape of every tensor, and the value of every i64 scalar, as size expressions.
//
// For `concatenate([x, y])` with `x: f64[m]` and `y: f64[n]`, it finds the shape `[m + n]`. Where a shape
// rule needs a condition that cannot be proved, the analysis asks its listener for a run-time check, and
// assumes the condition from then on.
#pragma once

#include "dialects/cof/Cof.h"
#include "dialects/cof/Condition.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/MapVector.h"

#include <deque>
#include <unordered_map>

namespace cofactor {

using Shape = SmallVector<Size, 4>;
using LazyMessage = llvm::function_ref<Message()>;

/// For large entries, which a hash table would move each time that it grows.
template <typename T>
struct ValueMap
    : llvm::MapVector<Value, T, llvm::DenseMap<Value, unsigned>, std::deque<std::pair<Value, T>>> {
  const T &at(Value value) const { return this->find(value)->second; }
};

Size elementCount(ArrayRef<Size> shape);

/// Callbacks through which the analysis reports what an open graph leaves implicit. An operand or an op is
/// *settled* if the analysis has worked out its value as a size expression, which can then replace it.
class ShapeListener {
public:
  virtual ~ShapeListener() = default;
  /// `condition` must be checked just before `before`, on behalf of the op at `loc`.
  virtual void onCheck(Operation *before, Location loc, const Condition &condition, const Message &message) {}
  /// `operand` is read as if it had the shape `target`, with its axes `stretched` held at 0.
  virtual void onBroadcast(mlir::OpOperand &operand, ArrayRef<Size> target, ArrayRef<int64_t> stretched) {}
  /// `operand` stands for `size`.
  virtual void onSettledOperand(mlir::OpOperand &operand, const Size &size) {}
  /// The op can be replaced by the sizes `results`.
  virtual void onSettledOp(Operation *op, ArrayRef<Size> results) {}
  /// The op's rule has run, and the analysis stands just after it.
  virtual void onInferred(Operation *op) {}
};

/// Runs the ops' shape rules in program order, and writes their conclusions into the types. Answers hold at
/// the point that the analysis has reached: they use the checks made so far, and the branches and loops
/// around it.
class ShapeAnalysis {
public:
  /// What a symbol stands for: `value` itself if `axis` is negative, else that axis of it.
  struct Symbol {
    enum class Kind : uint8_t { Entry, LoopIndex, Data };
    Kind kind;
    Value value;
    int64_t axis;
    std::string name;
    /// If set, the symbol stands for this instead, as 64-bit arithmetic gives it, and `value` only says in
    /// which region it exists.
    std::optional<Size> definition;
    /// Of one with a definition: whether it can be any integer.
    bool isUnbounded = false;
  };
  struct Fault {
    Location loc;
    std::string message;
  };

  explicit ShapeAnalysis(ShapeListener *listener = nullptr) : listener(listener) {}

  /// Visits a whole function, and stays at its end. A fault is reported as an MLIR diagnostic.
  mlir::LogicalResult run(cof::FuncOp function);
  /// Visits the op's regions, then runs its rule.
  void visit(Operation *op);
  /// Runs the rule of an op whose regions were visited already.
  void infer(Operation *op);
  /// Starts on a region. Its ops are then visited one by one, until leave().
  void begin(Region &region);
  /// Goes back to the end of a region that was begun and left, until leave().
  void resume(Region &region);
  void leave();
  /// Hands over the first fault that a rule found, if there is one.
  std::optional<Fault> takeFault() { return std::exchange(fault, std::nullopt); }

  Shape shapeOf(Value tensor) const;
  Size dimOf(Value tensor, int64_t axis) const;
  /// The value of an i64 scalar.
  Size sizeOf(Value scalar) const;
  /// These two hold wherever the value exists, not only at this point.
  const Shape &shapeAtDefinition(Value tensor) const { return infos.at(tensor).shape; }
  Size sizeAtDefinition(Value scalar) const { return infos.at(scalar).size.value_or(0); }
  /// What a bool scalar says of sizes, if it is about them alone.
  std::optional<Condition> conditionOf(Value flag) const;
  /// Whether a bool scalar is known. Run-time integers may wrap around, so they decide nothing.
  Truth decide(Value flag) const;
  const SizeFacts &facts() const { return known; }
  bool provablyEqual(const Size &a, const Size &b) const { return known.isEqual(a, b) == Truth::True; }
  bool provablyLessEqual(const Size &a, const Size &b) const {
    return known.isLessEqual(a, b) == Truth::True;
  }
  /// Whether `conclusion` follows from the facts and `premise`.
  bool implies(const Condition &premise, const Condition &conclusion);
  /// Whether this point is provably never reached.
  bool isUnreachable() const { return !scopes.empty() && scopes.back().unreachable; }

  const Symbol &symbol(SymbolId id) const { return symbols[id]; }
  /// Whether the expression uses a symbol that only exists inside `region`.
  bool dependsOn(const Size &size, Region &region) const;
  bool dependsOnData(const Condition &condition) const;
  bool dependsOnParametersAlone(const Condition &condition) const;
  /// An expression over the entry's named symbols, or `_` if it needs any other.
  std::string str(const Size &size) const;
  /// `f64[3*m, 6]`.
  std::string typeStr(Value tensor) const;
  /// The undecided conditions that the inputs' sizes must meet, whatever path the program takes.
  std::vector<std::string> entryConditions() const;

  // What follows is for shape rules.

  bool isFixed() const { return fixed; }
  void setShape(Value tensor, Shape shape);
  void setSize(Value scalar, const Size &size);
  void setCondition(Value flag, Condition condition);
  /// `to` is another name for `from`.
  void forward(Value from, Value to);
  Size makeSymbol(Symbol symbol, bool nonNegative);

  // The prover reasons about mathematical integers, but 64-bit arithmetic wraps around. The next methods keep
  // its conclusions true of the machine's values.

  /// Whether the machine may give `size`, or a sum with it, another value than the true one.
  bool mayWrap(const Size &size) const;
  /// A symbol for the 64-bit value of `size`, of which the prover knows at most the sign. Equal sizes get the
  /// same symbol, which exists wherever all of their symbols do.
  Size named(const Size &size, bool nonNegative = false);
  /// The value of an i64 scalar, in a form that never wraps around.
  Size exactSizeOf(Value scalar);
  /// The value of an operand that gives the length of an axis.
  Size lengthOf(Value scalar) { return fixed ? sizeOf(scalar) : exactSizeOf(scalar); }
  /// Gives `scalar` the length of an axis as its value.
  void setLength(Value scalar, const Size &length);

  /// Ends the list of the entry's symbols.
  void sealEntrySymbols() { known.setInterchangeable(symbols.size()); }

  void assume(const Condition &condition);
  /// The region that is being begun never runs.
  void markUnreachable() { scopes.back().unreachable = true; }
  /// What the region that is being begun requires of outer sizes is required before its op.
  void markTransparent() { scopes.back().transparent = true; }
  /// An error if provably false, else a run-time check unless provably true. Does nothing in a fixed graph.
  /// The check comes before the current op, or ends the region that its rule has resumed.
  void require(const Condition &condition, LazyMessage message);
  void requireEqual(const Size &a, const Size &b, LazyMessage message);
  void requireSize(const Size &size);
  /// Stops the analysis with an error at the current op.
  void fail(const Message &message);
  /// Fails unless `holds`, which is true of every graph that a frontend makes. `what` follows "needs" in the
  /// message. Returns `holds`.
  bool expect(bool holds, StringRef what);

  /// The shape that `shapes` broadcast to. broadcastOperand() makes the checks.
  Shape commonShape(ArrayRef<Shape> shapes) const;
  /// Requires that `operand` broadcasts to `target`. `context` opens the message.
  void broadcastOperand(mlir::OpOperand &operand, ArrayRef<Size> target, LazyMessage context);
  void settle(mlir::OpOperand &operand, const Size &size);
  void settle(Operation *op, ArrayRef<Size> results);

  static Message describe(DType dtype, ArrayRef<Size> shape);
  Message describe(Value tensor) const { return describe(dtypeOf(tensor), shapeOf(tensor)); }
  /// The text of a `cof.require` or a `cof.assert`.
  Message describe(StringRef format, ValueRange values) const;

private:
  struct Scope {
    Block *block = nullptr;
    bool transparent = false, unreachable = false;
    /// Assumed in this scope; and the rest of what is in force here, which was assumed in an outer one.
    std::vector<Condition> facts, hoisted;
  };
  struct Info {
    Shape shape;
    std::optional<Size> size;
    std::shared_ptr<const Condition> condition;
    bool isLength = false;
  };

  bool visitBlock(Block &block);
  /// The outermost scope that needs `condition` whenever the current one does.
  size_t scopeFor(const Condition &condition) const;
  /// Tells the listener to check `condition` for the scope at `depth`.
  void announceCheck(const Condition &condition, size_t depth, LazyMessage message);
  /// The op before which a check that belongs to that scope is made.
  Operation *placeOfCheck(size_t depth) const;
  void record(const Condition &condition, size_t depth);
  SymbolNames names() const;

  ShapeListener *listener;
  SizeFacts known;
  std::vector<Symbol> symbols;
  /// By definition; the second has those that are known not to be negative.
  std::unordered_map<Size, Size, SizeHash> namedSizes[2];
  ValueMap<Info> infos;
  std::vector<Scope> scopes;
  llvm::DenseMap<Block *, Scope> leftScopes;
  std::vector<Condition> onEntry;
  Operation *current = nullptr;
  std::optional<Fault> fault;
  bool fixed = false;
};

} // namespace cofactor
