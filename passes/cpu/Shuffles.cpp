#include "passes/cpu/Shuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace cofactor {

using namespace kernel;
namespace vec = mlir::vector;

static int64_t widthOf(Value vector) {
  return llvm::cast<mlir::VectorType>(vector.getType()).getNumElements();
}

/// The lanes from `begin` to `end` of the concatenation of `a` and `b`.
static Value lanesBetween(mlir::OpBuilder &builder, Location loc, Value a, Value b, int64_t begin,
                          int64_t end) {
  return vec::ShuffleOp::create(builder, loc, a, b, llvm::to_vector(llvm::seq(begin, end)));
}

/// Cuts `a` and `b` into blocks of `size` lanes. Returns (a0, b0, a2, b2, ...) and (a1, b1, a3, b3, ...).
static std::pair<Value, Value> interleave(mlir::OpBuilder &builder, Location loc, Value a, Value b,
                                          int64_t size) {
  int64_t width = widthOf(a);
  auto from = [&](int64_t first) -> Value {
    return vec::ShuffleOp::create(builder, loc, a, b, llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
                                    return first + i + (i & size ? width - size : 0);
                                  }));
  };
  return {from(0), from(size)};
}

/// The first `width` lanes of the vectors in turn, which are equally long.
static Value joined(mlir::OpBuilder &builder, Location loc, ArrayRef<Value> parts, int64_t width) {
  if (parts.size() == 1)
    return width == widthOf(parts[0]) ? parts[0] : lanesBetween(builder, loc, parts[0], parts[0], 0, width);
  SmallVector<Value> pairs;
  for (size_t i = 0; i < parts.size(); i += 2)
    pairs.push_back(lanesBetween(builder, loc, parts[i], parts[std::min(i + 1, parts.size() - 1)], 0,
                                 2 * widthOf(parts[i])));
  return joined(builder, loc, pairs, width);
}

Value inRegisters(mlir::OpBuilder &builder, Location loc, int64_t lanes, ValueRange operands,
                  llvm::function_ref<Value(ValueRange)> function) {
  if (mlir::Type type = operands[0].getType(); !llvm::isa<mlir::VectorType>(type))
    return vec::ExtractOp::create(builder, loc,
                                  function(llvm::map_to_vector(operands,
                                                               [&](Value x) -> Value {
                                                                 return vec::BroadcastOp::create(
                                                                     builder, loc,
                                                                     mlir::VectorType::get(lanes, type), x);
                                                               })),
                                  0);
  int64_t width = widthOf(operands[0]);
  SmallVector<Value> results;
  for (int64_t first = 0; first < width; first += lanes) {
    // Idle lanes repeat others, since a stray subnormal can be slow.
    auto positions = llvm::map_to_vector(
        llvm::seq(lanes), [&](int64_t i) { return first + i % std::min(lanes, width - first); });
    results.push_back(function(llvm::map_to_vector(
        operands, [&](Value x) { return builder.createOrFold<vec::ShuffleOp>(loc, x, x, positions); })));
  }
  return joined(builder, loc, results, width);
}

Value reduceLanes(mlir::OpBuilder &builder, Location loc, Combiner combiner, Value lanes) {
  int64_t width = widthOf(lanes);
  if (width == 1)
    return vec::ExtractOp::create(builder, loc, lanes, 0);
  auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(width) / 2);
  Value low = lanesBetween(builder, loc, lanes, lanes, 0, half),
        high = lanesBetween(builder, loc, lanes, lanes, half, width);
  if (2 * half == width)
    return reduceLanes(builder, loc, combiner, combine(builder, loc, combiner, low, high));
  low = reduceLanes(builder, loc, combiner, low);
  return combine(builder, loc, combiner, low, reduceLanes(builder, loc, combiner, high));
}

Value reduceEach(mlir::OpBuilder &builder, Location loc, Combiner combiner, ArrayRef<Value> rows) {
  int64_t width = widthOf(rows.front());
  SmallVector<Value> level(rows);
  for (int64_t size = 1; size < width; size *= 2) {
    SmallVector<Value> next;
    for (size_t i = 0; i < level.size(); i += 2) {
      auto [first, second] =
          interleave(builder, loc, level[i], level[std::min(i + 1, level.size() - 1)], size);
      next.push_back(combine(builder, loc, combiner, first, second));
    }
    level = std::move(next);
  }
  return joined(builder, loc, level, std::ssize(rows));
}

SmallVector<Value> transposeRows(mlir::OpBuilder &builder, Location loc, ArrayRef<Value> rows) {
  SmallVector<Value> result(rows);
  for (int64_t size = std::ssize(rows) / 2; size > 0; size /= 2)
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      if (!(i & size))
        std::tie(result[i], result[i + size]) = interleave(builder, loc, result[i], result[i + size], size);
  return result;
}

} // namespace cofactor
