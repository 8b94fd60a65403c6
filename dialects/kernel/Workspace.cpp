#include "dialects/kernel/Workspace.h"

namespace cofactor::kernel {

/// Calls `visit` with each index of a small static shape, in row-major order.
static void forEachIndex(Emitter &e, ArrayRef<Size> shape, llvm::function_ref<void(Index)> visit) {
  if (shape.empty())
    return visit({});
  forEachIndex(e, shape.drop_back(), [&](Index outer) {
    Scalars index(outer);
    index.emplace_back();
    for (int64_t i = 0; i < shape.back().constant().value_or(0); ++i) {
      index.back() = e.integer(i);
      visit(index);
    }
  });
}

Workspace::Workspace(const Array &source, bool inRegisters)
    : memory(inRegisters ? source : copied(source)), inRegisters(inRegisters) {
  if (inRegisters)
    forEachIndex(*source.emitter, source.shape, [&](Index index) { registers.push_back(source.at(index)); });
}

size_t Workspace::registerOf(Index index) const {
  int64_t flat = 0;
  for (auto [i, size] : llvm::zip_equal(index, memory.shape)) {
    assert(i.constant() && "registers have constant indices");
    flat = flat * size.constant().value_or(0) + i.constant().value_or(0);
  }
  return flat;
}

Scalar Workspace::get(Index index) const {
  return inRegisters ? registers[registerOf(index)]
                     : memory.emitter->load(memory.layout->buffer, memory.layout->offsetOf(index));
}

void Workspace::set(Index index, Scalar value) {
  if (inRegisters)
    registers[registerOf(index)] = value;
  else
    memory.emitter->store(memory.layout->buffer, memory.layout->offsetOf(index), value);
}

Array Workspace::finish() const {
  if (!inRegisters)
    return memory;
  Emitter &e = *memory.emitter;
  Array result = Array::in(e, e.allocate(memory.dtype, memory.shape), memory.shape);
  forEachIndex(e, memory.shape, [&](Index index) {
    e.store(result.layout->buffer, result.layout->offsetOf(index), get(index));
  });
  return result;
}

Scalars Workspace::carry(Scalar begin, Scalar end, Index inits,
                         llvm::function_ref<Scalars(Scalar, Index)> body) const {
  Emitter &e = *memory.emitter;
  if (!inRegisters)
    return e.carry(begin, end, inits, body);
  assert(begin.constant() && end.constant() && "unrolled loops have constant bounds");
  Scalars values(inits);
  for (int64_t i = begin.constant().value_or(0); i < end.constant().value_or(0); ++i)
    values = body(e.integer(i), values);
  return values;
}

void Workspace::loop(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const {
  carry(begin, end, {}, [&](Scalar i, Index) {
    body(i);
    return Scalars();
  });
}

void Workspace::parallel(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const {
  if (inRegisters)
    return loop(begin, end, body);
  memory.emitter->parallel(isSharedByThreads() ? maximum(end - begin, 0) : end - begin,
                           [&](Index i) { body(begin + i[0]); });
}

void Workspace::independent(Scalar begin, Scalar end, llvm::function_ref<void(Scalar)> body) const {
  isSharedByThreads() ? parallel(begin, end, body) : loop(begin, end, body);
}

} // namespace cofactor::kernel
