// Runs a kernel one thread at a time. Memory is sequentially consistent, unlike a GPU's.
#pragma once

#include "test/gpu/ptx/Program.h"

#include <bit>
#include <cmath>

namespace cofactor::ptx {

struct Launch {
  const Function &kernel;
  unsigned blocks, threads;
  size_t dynamicSharedBytes;
  /// The address of each argument.
  void **arguments;
};

/// Throws Fault at a stray or misaligned access, and at a barrier or shuffle that some thread does not reach.
void run(const Launch &launch, Memory &memory);

struct Thread {
  enum class State : uint8_t { Running, AtBarrier, AtShuffle, Ended };
  struct Frame {
    const Function *function;
    /// Where its registers and its local memory start.
    size_t firstRegister, firstByte;
    /// Null for the kernel's frame.
    const Instruction *call;
  };

  /// Operand `i` as it is, and as the instruction's type.
  uint64_t raw(const Instruction &in, size_t i) const { return registers[in.operands[i]]; }
  uint64_t integer(const Instruction &in, size_t i) const { return in.type.extended(raw(in, i)); }
  void set(const Instruction &in, size_t i, uint64_t value) const { registers[in.operands[i]] = value; }

  /// The instruction that is running, or that the thread waits at.
  const Instruction &current() const { return next[-1]; }

  State state = State::Ended;
  const Instruction *next = nullptr;
  /// Those of the innermost frame.
  uint64_t *registers = nullptr;
  bool carry = false;
  std::vector<Frame> frames;
  std::vector<uint64_t> allRegisters;
  std::vector<std::byte> local;
  std::vector<std::byte> *shared = nullptr;
  Memory *global = nullptr;
};

template <typename Real>
Real realOf(uint64_t bits) {
  if constexpr (sizeof(Real) == 4)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  else
    return std::bit_cast<double>(bits);
}

/// A GPU gives all NaNs in f32 the same bits.
inline uint64_t bitsOf(float value) {
  return std::isnan(value) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(value);
}
inline uint64_t bitsOf(double value) { return std::bit_cast<uint64_t>(value); }

template <typename Real>
Real flushedIf(bool flushes, Real value) {
  return flushes && std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(Real(0), value) : value;
}

} // namespace cofactor::ptx
