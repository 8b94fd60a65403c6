// A vector that grows by appends, in the runtime's memory.
#pragma once

#include "dialects/kernel/Array.h"

namespace cofactor::kernel {

class Tape {
public:
  /// Emits an empty one.
  Tape(Emitter &emitter, DType dtype);

  void append(const Array &vector) const;
  Scalar length() const;
  /// Moves the elements into a whole buffer of that length, which ends the tape.
  void drainInto(const Array &target) const;

private:
  template <typename Op>
  void emit(const Array &vector) const;

  Emitter *emitter;
  DType dtype;
  Buffer state;
};

} // namespace cofactor::kernel
