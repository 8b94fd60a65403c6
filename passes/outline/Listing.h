// The statements of a long function, numbered in program order, and described so that equal ones can be
// found.
#pragma once

#include "dialects/kernel/Kernel.h"

#include <map>

namespace cofactor::outline {

/// Roughly the number of instructions that `op` and the ops inside it become.
size_t weightOf(Operation *op);

/// Gives equal sequences the same number. Numbers follow the order of first appearance, and not addresses, so
/// that a compilation always gives the same code.
class Numbering {
public:
  using Key = std::vector<uint32_t>;
  uint32_t of(const Key &key) { return numbers.try_emplace(key, numbers.size()).first->second; }

private:
  std::map<Key, uint32_t> numbers;
};

/// One op of a long block, with all the ops inside it.
struct Statement {
  Operation *op = nullptr;
  /// Whether it stays in its function. Terminators and `kernel.inputs` do, and so do the loops and branches
  /// that are too long to be outlined whole. The statements of their bodies follow them.
  bool stays = false;
  bool isInLoop = false;
  size_t weight = 0;
  /// Equal for two statements that differ at most in `captures` and in the values of `arguments`.
  uint32_t form = 0;
  /// The values from outside that it uses, other than constants.
  SmallVector<Value, 2> captures;
  /// The uses of constants that could as well be read from a table, such as offsets and floats. Sizes and
  /// strides are not among them, since good code depends on knowing those.
  SmallVector<mlir::OpOperand *, 2> arguments;
};

/// The statements in [begin, end).
struct Range {
  size_t begin, end;
  bool contains(size_t position) const { return begin <= position && position < end; }
};

class Listing {
public:
  /// Lists `root`, and the bodies of the loops and branches in it that weigh more than `limit`.
  Listing(Block &root, size_t limit, bool isInLoop);

  const Statement &operator[](size_t position) const { return statements[position]; }
  size_t size() const { return statements.size(); }
  /// Each longest range of statements that can be outlined. It lies in one block.
  ArrayRef<Range> runs() const { return movable; }

  /// From the statement that defines a value to the last at which it may still be needed. A value from around
  /// the root starts at the root's first statement, which stands for the start of the block and has no op.
  Range lifetimeOf(Value value) const { return lifetimes.at(value).range; }
  /// Whether `value` is a buffer of the root that would go on the stack if one function had all of its uses.
  bool isSmallBuffer(Value value) const { return smallBuffers.contains(value); }

private:
  struct Lifetime {
    Range range;
    /// How many of the loops and branches that stay are around its definition.
    size_t depth;
  };
  class Encoder;

  void list(Block &block, bool isInLoop, Encoder &encoder);
  void listStaying(Operation *op, bool isInLoop, Encoder &encoder);
  void define(ValueRange values, size_t position);
  void use(Value value);

  size_t limit;
  llvm::DenseSet<Value> smallBuffers;
  llvm::DenseMap<Operation *, size_t> weights;
  std::vector<Statement> statements;
  SmallVector<Range> movable;
  llvm::DenseMap<Value, Lifetime> lifetimes;
  /// For each loop or branch that is being listed, the values from outside it that it uses.
  SmallVector<SmallVector<Value>> usedInside;
};

} // namespace cofactor::outline
