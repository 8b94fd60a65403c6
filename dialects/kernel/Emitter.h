// A small embedded language for writing kernels: scalars with NumPy's arithmetic, buffers, loops and
// branches.
#pragma once

#include "cofactor/dtype.h"
#include "dialects/TargetDescription.h"
#include "dialects/kernel/Kernel.h"
#include "dialects/size/Size.h"

#include <map>
#include <unordered_map>

namespace cofactor::kernel {

class Emitter;

/// An SSA scalar with its dtype. The operands of an operator have one dtype, which a C++ number takes on.
struct Scalar {
  Emitter *emitter = nullptr;
  Value value;
  DType dtype = DType::I64;

  std::optional<int64_t> constant() const { return constantOf(value); }
  std::optional<double> realConstant() const;
  /// A constant of this dtype.
  Scalar like(double number) const;
  /// NumPy's `astype`.
  Scalar as(DType target) const;
  bool isSameAs(const Scalar &other) const { return value == other.value; }
};

using Scalars = SmallVector<Scalar, 4>;
using Index = ArrayRef<Scalar>;

#define COF_SCALAR_OPERATOR(name)                                                                            \
  Scalar name(Scalar a, Scalar b);                                                                           \
  inline Scalar name(Scalar a, double b) { return name(a, a.like(b)); }                                      \
  inline Scalar name(double a, Scalar b) { return name(b.like(a), b); }
COF_SCALAR_OPERATOR(operator+)
COF_SCALAR_OPERATOR(operator-)
COF_SCALAR_OPERATOR(operator*)
COF_SCALAR_OPERATOR(operator/)
COF_SCALAR_OPERATOR(operator&)
COF_SCALAR_OPERATOR(operator|)
COF_SCALAR_OPERATOR(operator^)
COF_SCALAR_OPERATOR(operator<)
COF_SCALAR_OPERATOR(operator<=)
COF_SCALAR_OPERATOR(operator>)
COF_SCALAR_OPERATOR(operator>=)
COF_SCALAR_OPERATOR(equal)
COF_SCALAR_OPERATOR(notEqual)
COF_SCALAR_OPERATOR(minimum)
COF_SCALAR_OPERATOR(maximum)
/// Python's `//` and `%`. An integer divisor of 0 gives 0.
COF_SCALAR_OPERATOR(floorDivide)
COF_SCALAR_OPERATOR(remainder)
#undef COF_SCALAR_OPERATOR

Scalar operator-(Scalar a);
Scalar operator~(Scalar a);
Scalar abs(Scalar a);
Scalar isNan(Scalar a);
Scalar copySign(Scalar magnitude, Scalar sign);
/// The bits of `a`, as another dtype of the same width.
Scalar reinterpreted(Scalar a, DType dtype);
Scalar select(Scalar condition, Scalar a, Scalar b);
Scalar shiftLeft(Scalar a, Scalar bits);
Scalar shiftRight(Scalar a, Scalar bits);
Scalar power(Scalar base, Scalar exponent);
Scalar sqrt(Scalar a);
Scalar arctan2(Scalar y, Scalar x);
Scalar exp(Scalar a);
Scalar log(Scalar a);
/// The coefficients start with the highest. Products and sums may be fused, and are not in Horner's order.
Scalar polynomial(Scalar x, ArrayRef<double> coefficients);
Scalar logGamma(Scalar x);
Scalar slopeOfTanh(Scalar x);
/// A function of C's math library, by its name for doubles.
Scalar libm(StringRef function, Index arguments);
/// The quotient and the remainder of an index by a size, neither of which is negative.
std::pair<Scalar, Scalar> splitIndex(Scalar index, Scalar size);
/// a * b and a - b, with leave to round once where the one feeds the other or a sum.
Scalar fusibleProduct(Scalar a, Scalar b);
Scalar fusibleDifference(Scalar a, Scalar b);

struct Buffer {
  Value value;
  DType dtype = DType::F64;
};

/// Appends to one function. Pure ops are folded, shared, and lifted out of the loops that they do not depend
/// on, so equal offsets are the same value.
class Emitter {
public:
  /// `symbolValue` gives the values of the symbols in sizes.
  Emitter(mlir::func::FuncOp function, const TargetDescription &target,
          std::function<Scalar(SymbolId)> symbolValue);
  /// Inserts at one place of existing code, without symbols or a target. Nothing is lifted out of that block.
  Emitter(const mlir::OpBuilder &place, Location loc);

  mlir::OpBuilder builder;
  Location loc;
  const TargetDescription &target() const { return *description; }

  mlir::Type typeOf(DType dtype);
  Scalar wrap(Value value, DType dtype) { return {this, value, dtype}; }
  /// An integer counts as signed.
  Scalar wrap(Value value);
  Scalars wrap(ValueRange values);
  Scalar constant(mlir::TypedAttr value, DType dtype);
  Scalar integer(int64_t value, DType dtype = DType::I64);
  Scalar number(double value, DType dtype);
  Scalar size(const Size &size);
  Scalars sizes(ArrayRef<Size> sizes);

  template <typename Op, typename... Args>
  Scalar pure(DType dtype, Args &&...args) {
    mlir::OperationState state(loc, Op::getOperationName());
    Op::build(builder, state, std::forward<Args>(args)...);
    return share(Operation::create(state), dtype);
  }

  BufferType bufferType(DType dtype);
  Buffer allocate(DType dtype, ArrayRef<Size> shape);
  Buffer allocateElements(DType dtype, Index sizes, std::optional<Space> space = std::nullopt);
  Scalar load(Buffer buffer, Scalar offset);
  void store(Buffer buffer, Scalar offset, Scalar value);
  void combineAtomically(Combiner combiner, Buffer buffer, Scalar offset, Scalar value);
  void check(Scalar condition, StringRef message, Index values);

  /// Axes of size 1 get no loop.
  void parallel(Index sizes, llvm::function_ref<void(Index)> body);
  /// A parallel loop of runs of an algorithm, which a device does not split into several kernels.
  void parallelRuns(StringRef algorithm, Index sizes, llvm::function_ref<void(Index)> body);
  /// A long sum of f32 accumulates in f64. On bools, sum and max are `any`, and prod and min are `all`.
  Scalar reduce(Combiner combiner, DType dtype, Index sizes, llvm::function_ref<Scalar(Index)> term);
  Scalar identity(Combiner combiner, DType dtype);
  Scalar combined(Combiner combiner, Scalar a, Scalar b);

  /// Runs `body` for begin <= i < end in order, and returns the last carried values.
  Scalars carry(Scalar begin, Scalar end, Index inits, llvm::function_ref<Scalars(Scalar, Index)> body);
  void loop(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body);
  /// Nested loops in row-major order.
  void loops(Index sizes, llvm::function_ref<void(Index)> body);
  /// Runs `body` on the carried values as long as the first of them is true.
  Scalars repeat(Index inits, llvm::function_ref<Scalars(Index)> body);
  /// The second side of a guard runs only for unusual data.
  Scalars branch(Scalar condition, llvm::function_ref<Scalars()> onTrue,
                 llvm::function_ref<Scalars()> onFalse, bool isGuard = false);
  void when(Scalar condition, llvm::function_ref<void()> body);

  /// Whether a value that was emitted earlier can be used here.
  bool isVisible(Value value) const;
  /// Whether this point is inside a parallel loop.
  bool isInParallel() const;

private:
  Scalar share(Operation *op, DType dtype);
  Scalar atom(const SizeAtom &atom);
  /// Gives `op` a block with an argument for each size that is not 1, and starts to append to it.
  Scalars enterSpace(Operation *op, Index sizes);
  Scalars rewrap(ValueRange values, Index like);

  Block *entry;
  const TargetDescription *description = nullptr;
  std::function<Scalar(SymbolId)> symbolValue;
  llvm::DenseMap<mlir::Attribute, Value> constants;
  std::map<std::pair<Block *, size_t>, SmallVector<Operation *, 1>> shared;
  std::unordered_map<Size, Scalar, SizeHash> emittedSizes;
};

SmallVector<Value> valuesOf(Index scalars);
Scalar productOf(Emitter &emitter, Index sizes);
/// The index below `sizes` that has this position in row-major order.
Scalars unflatten(Scalar position, Index sizes);
/// How many parts of `size` > 0 it takes to cover `count`.
Scalar partsIn(Scalar count, Scalar size);

} // namespace cofactor::kernel
