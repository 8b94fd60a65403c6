// The rules of `cof.callback`, which calls a function of the host program by its name.
#include "dialects/cof/Lowering.h"
#include "dialects/cof/formula/Derivatives.h"

namespace cofactor {

ValueRange GraphBuilder::callback(StringRef name, ValueRange inputs, ValueRange like) {
  SmallVector<mlir::Type> types;
  SmallVector<Value> sizes;
  SmallVector<int64_t> ranks;
  for (Value model : like) {
    types.push_back(unshaped(dtypeOf(model)));
    sizes.append(dims(model));
    ranks.push_back(rankOf(model));
  }
  return make<cof::CallbackOp>(types, name, inputs, sizes, ranks)->getResults();
}

namespace cof {

mlir::LogicalResult CallbackOp::verify() {
  // The runtime gets the name as a C string.
  if (getCallee().empty() || getCallee().contains('\0'))
    return emitOpError("needs a name that is not empty and holds no NUL");
  if (int64_t axes = llvm::sum_of(getRanks()); axes != std::ssize(getSizes()))
    return emitOpError("needs a size for each of the ")
           << axes << " axes of its results, but has " << getSizes().size();
  return mlir::success();
}

void CallbackOp::inferShapes(ShapeAnalysis &shapes) {
  ValueRange sizes = getSizes();
  for (auto [result, rank] : llvm::zip_equal(getResults(), getRanks())) {
    Shape shape;
    for (Value size : sizes.take_front(rank))
      shapes.requireSize(shape.emplace_back(shapes.lengthOf(size)));
    shapes.setShape(result, shape);
    sizes = sizes.drop_front(rank);
  }
}

void CallbackOp::lower(Lowering &lowering) {
  kernel::Emitter &e = lowering.emitter();
  SmallVector<Value> inputs, outputs;
  Scalars types;
  auto add = [&](SmallVector<Value> &buffers, const Array &array) {
    buffers.push_back(array.layout->buffer.value);
    types.append({e.integer(static_cast<int64_t>(array.dtype)), e.integer(std::ssize(array.shape))});
    types.append(e.sizes(array.shape));
  };
  for (Value input : getInputs())
    add(inputs, contiguous(lowering.array(input)));
  SmallVector<Array, 0> results;
  for (Value result : getResults())
    add(outputs, results.emplace_back(lowering.allocate(result)));
  kernel::CallbackOp::create(e.builder, e.loc, getCallee(), inputs, outputs, valuesOf(types));
  for (auto [result, array] : llvm::zip_equal(getResults(), results))
    lowering.define(result, array);
}

void CallbackOp::pushForward(Derivatives &tangents) {
  tangents.refuse("the callback `" + getCallee() +
                  "` has no derivative; give the function that calls it a rule with `custom_jvp` or "
                  "`custom_vjp`, or pass its arguments through `stop_gradient`");
}

} // namespace cof
} // namespace cofactor
