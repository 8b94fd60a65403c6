// The methods of Widener that emit the three kinds of access that Rows.h describes: runs, reductions along
// rows, and tiles.
#include "cofactor/abi.h"
#include "passes/cpu/Shuffles.h"
#include "passes/cpu/Widener.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace cofactor {

using namespace kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;

/// Covers [0, length) in steps of `width`. `body` gets the start, and the count unless that is `width`.
static Carried emitSteps(mlir::OpBuilder &builder, Location loc, Value length, int64_t width,
                         ValueRange inits,
                         llvm::function_ref<Carried(Value start, Value count, ValueRange carried)> body) {
  std::optional<int64_t> known = constantOf(length);
  int64_t rest = known ? std::max<int64_t>(*known, 0) % width : 0;
  Value step = emitIndex(builder, loc, width), end = known ? emitIndex(builder, loc, *known - rest) : length;
  auto each = [&](mlir::OpBuilder &, Location, Value start, ValueRange carried) {
    Value count =
        known ? Value()
              : arith::MinSIOp::create(builder, loc, arith::SubIOp::create(builder, loc, end, start), step);
    scf::YieldOp::create(builder, loc, body(start, count, carried));
  };
  Carried results(inits);
  if (known.value_or(width) >= width)
    results =
        scf::ForOp::create(builder, loc, emitIndex(builder, loc, 0), end, step, inits, each).getResults();
  return rest ? body(end, emitIndex(builder, loc, rest), results) : results;
}

Value Widener::inLane(Value value, int64_t lane) {
  if (lanes.of(value).isUniform())
    return scalar(value);
  Value number = emitIndex(builder, loc, lane);
  if (active && lane > 0)
    number = builder.createOrFold<arith::MinSIOp>(
        loc, number, builder.createOrFold<arith::SubIOp>(loc, active, emitIndex(builder, loc, 1)));
  if (!lanes.of(value).isLinear())
    return builder.createOrFold<mlir::vector::ExtractOp>(
        loc, vector(value),
        mlir::OpFoldResult(builder.createOrFold<arith::IndexCastOp>(loc, builder.getIndexType(), number)));
  return builder.createOrFold<arith::AddIOp>(loc, scalar(value),
                                             builder.createOrFold<arith::MulIOp>(loc, number, stride(value)));
}

SmallVector<Value> Widener::loadColumns(Value buffer, Value offset, int64_t shift, Value count) {
  Value wanted = count ? maskOf(count, width) : Value();
  auto past = [&](Value start, Value distance) {
    return builder.createOrFold<arith::AddIOp>(loc, start, distance);
  };
  // These loads jump from row to row, so the hardware prefetcher does not see that they sweep through memory,
  // and we prefetch ourselves. It can follow long rows without help.
  constexpr int64_t vectorsAhead = 2, longestUnseenRow = 1024;
  bool prefetches = std::abs(lanes.of(offset).stride.value_or(0)) <= longestUnseenRow;
  Value ahead =
      builder.createOrFold<arith::MulIOp>(loc, stride(offset), emitIndex(builder, loc, vectorsAhead * width));
  SmallVector<Value> lines;
  for (int64_t lane = 0; lane < width; ++lane) {
    Value start = past(inLane(offset, lane), emitIndex(builder, loc, shift));
    if (prefetches)
      PrefetchOp::create(builder, loc, scalar(buffer), past(start, ahead));
    lines.push_back(LoadOp::create(builder, loc, widened(elementsOf(buffer)), scalar(buffer), start, wanted));
  }
  return transposeRows(builder, loc, lines);
}

void Widener::emitRun(const Rows::Run &run, LoadOp load) {
  auto first = llvm::min_element(run.loads, [](auto a, auto b) { return a.first->isBeforeInBlock(b.first); });
  if (first->first != load)
    return;
  SmallVector<Value> columns = loadColumns(load.getBuffer(), load.getOffset(), -first->second,
                                           run.span < width ? emitIndex(builder, loc, run.span) : Value());
  for (auto [each, place] : run.loads)
    vectors[each] = columns[place];
}

void Widener::emitAlongRows(ReduceOp reduce) {
  Block &body = reduce.getBody().front();
  Lanes along(reduce, reduce.getNumOperands() - 1);
  VectorPlan plain;
  llvm::SetVector<Value> captured;
  mlir::getUsedValuesDefinedAbove(reduce.getBody(), captured);
  SmallVector<mlir::IRMapping, 0> ofRows(width);
  for (auto [lane, mapping] : llvm::enumerate(ofRows))
    for (Value value : captured)
      mapping.map(value, inLane(value, static_cast<int64_t>(lane)));

  auto sizes = llvm::map_to_vector(reduce.getSizes(), [&](Value size) { return scalar(size); });
  Value length = sizes.pop_back_val();
  auto step = static_cast<unsigned>(
      llvm::PowerOf2Ceil(std::min(constantOf(length).value_or(INT_MAX), plan.rows.width)));
  Carried inits(
      width, identityOf(builder, loc, reduce.getCombiner(), mlir::VectorType::get(step, reduce.getType())));
  Carried partials = emitLoopNest(builder, loc, sizes, inits, [&](ValueRange outer, ValueRange before) {
    return emitSteps(builder, loc, length, step, before, [&](Value start, Value count, ValueRange carried) {
      SmallVector<Value> index(outer);
      index.push_back(start);
      Carried next;
      for (auto [mapping, partial] : llvm::zip_equal(ofRows, carried)) {
        Widener row(along, plain, builder, step, count);
        row.scalars = mapping;
        row.scalars.map(body.getArguments(), index);
        row.emitBlock(body, {});
        next.push_back(row.accumulate(reduce, partial));
      }
      return next;
    });
  });
  vectors[reduce] = reduceEach(builder, loc, reduce.getCombiner(), partials);
}

Carried Widener::emitInTiles(Operation *nest, ValueRange before,
                             llvm::function_ref<Carried(ValueRange)> step) {
  Block &body = nest->getRegion(0).front();
  auto accesses =
      llvm::filter_to_vector(llvm::make_pointer_range(body), [&](Operation *op) { return isTiled(op); });
  llvm::SetVector<Operation *> addressing;
  mlir::BackwardSliceOptions options([&](Operation *op) { return op->getBlock() == &body; });
  options.inclusive = options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  auto number = [&](int64_t value) { return emitIndex(builder, loc, value); };
  for (Operation *access : accesses) {
    auto [buffer, offset] = placeOf(access);
    if (Operation *source = offset.getDefiningOp())
      std::ignore = mlir::getBackwardSlice(source, &addressing, options);
    tiles[access].first =
        AllocOp::create(builder, loc, buffer.getType(), number(width * width), COF_F64, nullptr, nullptr);
  }
  auto address = [&](Value start) {
    scalars.map(body.getArguments().back(), start);
    llvm::for_each(addressing, [&](Operation *op) { emit(op); });
  };

  auto emitTile = [&](Value start, Value count, ValueRange carried) {
    address(start);
    for (Operation *load : llvm::make_filter_range(accesses, llvm::IsaPred<LoadOp>))
      for (auto [i, column] :
           llvm::enumerate(loadColumns(placeOf(load).first, placeOf(load).second, 0, count)))
        StoreOp::create(builder, loc, column, tiles[load].first, number(static_cast<int64_t>(i) * width),
                        nullptr);
    Carried after = emitLoopNest(
        builder, loc, count ? count : number(width), carried, [&](ValueRange i, ValueRange values) {
          scalars.map(body.getArguments().back(), arith::AddIOp::create(builder, loc, start, i[0]));
          for (Operation *access : accesses)
            tiles[access].second = arith::MulIOp::create(builder, loc, i[0], number(width));
          return step(values);
        });
    address(start);
    for (Operation *store : llvm::make_filter_range(accesses, llvm::IsaPred<StoreOp>)) {
      auto [buffer, offset] = placeOf(store);
      SmallVector<Value> lines =
          transposeRows(builder, loc, llvm::map_to_vector(llvm::seq(width), [&](int64_t i) -> Value {
                          return LoadOp::create(builder, loc, widened(elementsOf(buffer)), tiles[store].first,
                                                number(i * width), nullptr);
                        }));
      // Backwards, so that the last lane in use overwrites what the idle ones put in its place.
      for (int64_t lane = width; lane-- > 0;)
        storeFirst(lines[lane], scalar(buffer), inLane(offset, lane), count);
    }
    return after;
  };
  Carried results = emitSteps(builder, loc, scalar(nest->getOperands().back()), width, before, emitTile);
  for (Operation *access : accesses)
    FreeOp::create(builder, loc, tiles[access].first);
  return results;
}

} // namespace cofactor
