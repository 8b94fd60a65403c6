// Makes the ops of a graph, and runs each one's shape rule as it is made. CofOps.td says what the ops mean.
#pragma once

#include "dialects/cof/ShapeAnalysis.h"

namespace cofactor {

/// A strided window of a tensor, as `cof.slice` and `cof.update` take it. Axes are added in ascending order.
struct Window {
  SmallVector<int64_t> ranged, dropped;
  SmallVector<Value> firsts, lengths, steps, positions;

  void addRange(int64_t axis, Value first, Value length, Value step);
  void addPosition(int64_t axis, Value position);

  template <typename Op>
  static Window of(Op op) {
    return {llvm::to_vector(op.getRanged()),
            llvm::to_vector(op.getDropped()),
            op.getFirsts(),
            op.getLengths(),
            op.getSteps(),
            op.getPositions()};
  }
};

/// Every method that makes an op throws a cofactor::Error, rendered at the current location, if the op's rule
/// finds a fault. Dtypes are the caller's business: nothing is promoted here. Axes are not negative.
class GraphBuilder {
public:
  struct Leaf {
    std::string path;
    DType dtype;
    /// Size expressions in Python's syntax, or `_`.
    std::vector<std::string> dims;
    Location loc;
  };

  /// `module` is empty but for its sources.
  explicit GraphBuilder(mlir::ModuleOp module);
  /// Adds ops before `op`, which is where `shapes` stands.
  GraphBuilder(ShapeAnalysis &shapes, Operation *op);

  mlir::MLIRContext *context() { return builder.getContext(); }
  mlir::ModuleOp module() const { return top; }
  /// For ops that have no method here. The caller runs their rules.
  mlir::OpBuilder &raw() { return builder; }
  const ShapeAnalysis &shapes() const { return analysis; }
  Location location() const { return loc; }
  void setLocation(Location location) { loc = location; }
  [[noreturn]] void fail(StringRef message) const;

  /// `parameters` alternates names with the texts of their TreeDefs. Returns a value for each leaf.
  ValueRange beginFunction(StringRef name, ArrayRef<std::string> parameters, ArrayRef<Leaf> leaves);
  cof::FuncOp finishFunction(StringRef resultTree, ValueRange results);

  // For a function that is built only to learn types, and never compiled.

  /// A size that is not negative. One without a name prints as `_`.
  Size standInSymbol(StringRef name);
  /// A tensor at the start of the function. An i64 scalar has the value `size`, if there is one.
  Value standIn(DType dtype, const Shape &shape, const std::optional<Size> &size = std::nullopt);

  Value constant(mlir::DenseElementsAttr value);
  /// An integer is wrapped to the dtype, or rounded to it.
  Value integer(int64_t value, DType dtype = DType::I64);
  Value real(double value, DType dtype = DType::F64);
  Value boolean(bool value) { return integer(value, DType::Bool); }
  /// `symbol` names the entry's size symbol that this reads, if it reads one.
  Value dim(Value input, int64_t axis, StringRef symbol = "");
  SmallVector<Value> dims(Value input);
  Value iota(Value size);

  /// An elementwise op other than a cast, by its mnemonic: `elementwise("add", {a, b})`.
  Value elementwise(StringRef mnemonic, ValueRange operands);
  template <typename Op>
  Value elementwise(ValueRange operands) {
    return elementwise(Op::getOperationName().drop_front(StringRef("cof.").size()), operands);
  }
  /// Makes no op if the dtype is right already.
  Value cast(Value input, DType dtype);
  Value polynomial(Value input, ArrayRef<double> coefficients);

  Value broadcast(Value input, ValueRange sizes);
  Value reshape(Value input, ValueRange sizes);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value slice(Value input, const Window &window);
  Value update(Value input, const Window &window, Value value);
  Value concat(ValueRange inputs, int64_t axis);

  /// The first position and the length. `start` and `stop` may be null.
  std::pair<Value, Value> sliceRange(Value size, Value start, Value stop, Value step);
  Value index(Value index, Value size, int64_t axis);
  Value gather(Value input, ValueRange indices, ArrayRef<int64_t> axes);
  Value scatter(Value input, ValueRange indices, ArrayRef<int64_t> axes, Value value, bool accumulate);

  Value reduce(Value input, cof::Combiner combiner, ArrayRef<int64_t> axes);
  Value argReduce(Value input, cof::Combiner combiner, int64_t axis);
  Value cumulate(Value input, cof::Combiner combiner, int64_t axis);
  Value argsort(Value input);

  Value einsum(StringRef spec, ValueRange inputs, cof::Semiring semiring, StringRef broadcast = "",
               StringRef what = "");
  /// The factors and the pivots.
  std::pair<Value, Value> lu(Value input);

  /// The ops of Factorizations.td and Matrices.td, by mnemonic, with `flags` for the unit attributes that are
  /// set. All `resultCount` results have the dtype of the first operand.
  ValueRange matrixOp(StringRef mnemonic, ValueRange operands, size_t resultCount = 1,
                      ArrayRef<StringRef> flags = {});
  Value assume(Value matrices, ArrayRef<std::string> facts);
  /// The inputs have one dtype, and with the flags must be those that the routine's record lists.
  ValueRange routine(Routine routine, ValueRange inputs, ArrayRef<int64_t> flags = {});
  /// Has a result for each of `like`, with its dtype and its shape.
  ValueRange callback(StringRef name, ValueRange inputs, ValueRange like);

  Value stopGradient(Value input, StringRef refusal = "");
  Value withDerivative(Value input, Value model);
  Value withSquare(Value input, Value square);
  Value barrier(Value input);
  /// A `cof.pull_back` if `reverse`, else a `cof.push_forward`.
  ValueRange derivative(bool reverse, Value token, ValueRange like, ValueRange seeds,
                        ArrayRef<int64_t> positions);

  void require(Value condition, StringRef message, ValueRange values = {});
  void assertion(Value condition, StringRef message, ValueRange values = {});
  void print(StringRef format, ValueRange values);

  // An op with regions is made in steps. begin...() makes it, without results. Each region is then opened,
  // filled, given its yield() and closed, and finish() returns the results. A closed region may be opened
  // again to add ops or its yield. Values from inside a region must not be used outside it.

  Operation *beginComposite(StringRef name, bool builtin, ValueRange inputs);
  Operation *beginIf(Value condition);
  /// `count` or `condition` may be null.
  Operation *beginLoop(Value count, Value condition, ValueRange inits, bool scan = false);
  Operation *beginMap(ValueRange inputs, ArrayRef<int64_t> batchRanks, bool exact);
  Operation *beginLinearize(ValueRange inputs);
  Operation *beginCheckpoint(ValueRange inputs);
  /// The body needs its yield before the rule is opened.
  Operation *beginCustom(ValueRange inputs, bool reverse);
  /// Returns the region's arguments.
  ValueRange open(Operation *op, unsigned region = 0);
  void yield(ValueRange values);
  void close();
  /// `names` are those of an if's results or a loop's carried values, for messages. Ranks and sizes that
  /// disagree get an error here; dtypes must agree.
  SmallVector<Value> finish(Operation *op, ArrayRef<std::string> names = {});
  /// Erases an op that was begun and not finished, after closing whatever is still open inside it.
  void abandon(Operation *op);

private:
  /// The type of a result until its op's rule has run.
  mlir::Type unshaped(DType dtype);
  Operation *inferred(Operation *op);
  void throwIfFaulty();
  template <typename Op, typename... Args>
  Operation *make(Args &&...args) {
    return inferred(Op::create(builder, loc, std::forward<Args>(args)...));
  }

  mlir::ModuleOp top;
  mlir::OpBuilder builder;
  Location loc;
  std::unique_ptr<ShapeAnalysis> ownAnalysis;
  ShapeAnalysis &analysis;
  /// Where to go on after each open region.
  SmallVector<mlir::OpBuilder::InsertPoint> outside;
};

} // namespace cofactor
