#include "dialects/kernel/Tape.h"

#include "cofactor/abi.h"

namespace cofactor::kernel {

static constexpr int64_t stateWords = sizeof(cof_tape_t) / sizeof(int64_t);

Tape::Tape(Emitter &emitter, DType dtype)
    : emitter(&emitter), dtype(dtype), state(emitter.allocate(DType::I64, Size(stateWords))) {
  if (emitter.isForDevice)
    state.value.getDefiningOp<AllocOp>().setSpace(Space::Host);
  for (int64_t word = 0; word < stateWords; ++word)
    emitter.store(state, emitter.integer(word), emitter.integer(0));
}

void Tape::call(StringRef routine, const Array &vector, bool writesVector) const {
  Emitter &e = *emitter;
  SmallVector<Value> arguments = {state.value,
                                  e.integer(0).value,
                                  vector.layout->buffer.value,
                                  vector.layout->offset.value,
                                  e.integer(static_cast<int64_t>(dtype)).value,
                                  e.size(vector.shape[0]).value};
  constexpr int64_t buffers[] = {0, 2};
  CallOp::create(e.builder, e.loc, mlir::Type(), routine, arguments,
                 ArrayRef(buffers).take_front(1 + writesVector));
}

void Tape::append(const Array &vector) const {
  if (vector.shape[0] == Size(0))
    return;
  bool isConsecutive = vector.layout && vector.layout->strides[0] == Size(1);
  call("tape_append", isConsecutive ? vector : copied(vector), false);
}

Scalar Tape::length() const {
  return emitter->load(state, emitter->integer(offsetof(cof_tape_t, length) / sizeof(int64_t)));
}

void Tape::drainInto(const Array &target) const { call("tape_drain", target, true); }

} // namespace cofactor::kernel
