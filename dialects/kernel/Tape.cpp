#include "dialects/kernel/Tape.h"

#include "cofactor/abi.h"

namespace cofactor::kernel {

static constexpr int64_t stateWords = sizeof(cof_tape_t) / sizeof(int64_t);

Tape::Tape(Emitter &emitter, DType dtype)
    : emitter(&emitter), dtype(dtype), state(emitter.allocate(DType::I64, Size(stateWords))) {
  if (emitter.target().offloadsKernels)
    state.value.getDefiningOp<AllocOp>().setSpace(Space::Host);
  for (int64_t word = 0; word < stateWords; ++word)
    emitter.store(state, emitter.integer(word), emitter.integer(0));
}

template <typename Op>
void Tape::emit(const Array &vector) const {
  Emitter &e = *emitter;
  Op::create(e.builder, e.loc, state.value, vector.layout->buffer.value, vector.layout->offset.value,
             e.size(vector.shape[0]).value, static_cast<uint64_t>(dtype));
}

void Tape::append(const Array &vector) const {
  if (vector.shape[0] == Size(0))
    return;
  bool isConsecutive = vector.layout && vector.layout->strides[0] == Size(1);
  emit<TapeAppendOp>(isConsecutive ? vector : copied(vector));
}

Scalar Tape::length() const {
  return emitter->load(state, emitter->integer(offsetof(cof_tape_t, length) / sizeof(int64_t)));
}

void Tape::drainInto(const Array &target) const { emit<TapeDrainOp>(target); }

} // namespace cofactor::kernel
