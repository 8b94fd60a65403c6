// The instructions that move data: loads, stores, atomics, `mov` and `cvta`.
#include "test/gpu/ptx/Machine.h"

#include <cstring>
#include <fmt/format.h>

namespace cofactor::ptx {
namespace {

/// A generic address of shared or local memory is its offset plus one of these. Parameters are local.
constexpr uint64_t sharedWindow = uint64_t{1} << 61, localWindow = uint64_t{1} << 60;

uint64_t windowOf(const Instruction &in) {
  return in.has("shared") ? sharedWindow : in.has("local") || in.has("param") ? localWindow : 0;
}

/// The bytes at the address in operand `i`.
std::byte *locate(Thread &thread, const Instruction &in, size_t i, size_t bytes) {
  uint64_t address = windowOf(in) + thread.raw(in, i) + in.offset;
  if (address & (bytes - 1))
    throw Fault(fmt::format("the address {:#x} is misaligned", address));
  auto inside = [&](std::vector<std::byte> &space, uint64_t window) {
    return address >= window && address - window + bytes <= space.size() ? &space[address - window] : nullptr;
  };
  std::byte *found = windowOf(in) ? nullptr : thread.global->find(address, bytes);
  if (!found && !in.has("global"))
    found = address & sharedWindow ? inside(*thread.shared, sharedWindow) : inside(thread.local, localWindow);
  if (!found)
    throw Fault(fmt::format("the {} bytes at {:#x} are outside its memory", bytes, address));
  return found;
}

template <typename Word>
void load(Thread &thread, const Instruction &in) {
  std::byte *place = locate(thread, in, in.vectorLength, in.vectorLength * sizeof(Word));
  for (size_t i = 0; i < in.vectorLength; ++i) {
    Word word;
    std::memcpy(&word, place + i * sizeof word, sizeof word);
    thread.set(in, i, in.type.extended(word));
  }
}

template <typename Word>
void store(Thread &thread, const Instruction &in) {
  std::byte *place = locate(thread, in, 0, in.vectorLength * sizeof(Word));
  for (size_t i = 0; i < in.vectorLength; ++i) {
    auto word = static_cast<Word>(thread.raw(in, 1 + i));
    std::memcpy(place + i * sizeof word, &word, sizeof word);
  }
}

template <typename Word>
Semantics transfer(std::string_view opcode) {
  return opcode == "ld" ? load<Word> : store<Word>;
}

uint64_t atomicSum(const Instruction &in, uint64_t old, uint64_t term) {
  if (!in.type.isFloat())
    return old + term;
  if (in.type.bits == 64)
    return bitsOf(realOf<double>(old) + realOf<double>(term));
  // In global memory a GPU flushes subnormals here, with no `.ftz`.
  auto flushed = [&](float value) { return flushedIf(!in.has("shared"), value); };
  return bitsOf(flushed(flushed(realOf<float>(old)) + flushed(realOf<float>(term))));
}

void atomic(Thread &thread, const Instruction &in) {
  if (thread.raw(in, 1) & localWindow)
    throw Fault("an atomic on local memory");
  std::byte *place = locate(thread, in, 1, in.type.bytes());
  uint64_t old = 0, given = thread.integer(in, 2);
  std::memcpy(&old, place, in.type.bytes());
  old = in.type.extended(old);
  bool isLess = in.type.isSigned() ? static_cast<int64_t>(old) < static_cast<int64_t>(given) : old < given;
  uint64_t next = in.has("add")   ? atomicSum(in, old, given)
                  : in.has("max") ? (isLess ? given : old)
                  : in.has("min") ? (isLess ? old : given)
                  : in.has("cas") ? (old == given ? thread.raw(in, 3) : old)
                  : in.has("and") ? old & given
                  : in.has("or")  ? old | given
                                  : old ^ given;
  std::memcpy(place, &next, in.type.bytes());
  thread.set(in, 0, old);
}

Type partOf(const Instruction &in) { return {'b', static_cast<uint8_t>(in.type.bits / in.vectorLength)}; }

void unpack(Thread &thread, const Instruction &in) {
  uint64_t whole = thread.raw(in, in.vectorLength);
  for (size_t i = 0; i < in.vectorLength; ++i)
    thread.set(in, i, partOf(in).extended(whole >> i * partOf(in).bits));
}

void pack(Thread &thread, const Instruction &in) {
  uint64_t whole = 0;
  for (size_t i = 0; i < in.vectorLength; ++i)
    whole |= partOf(in).extended(thread.raw(in, 1 + i)) << i * partOf(in).bits;
  thread.set(in, 0, whole);
}

} // namespace

Semantics accessOf(std::string_view opcode, const Instruction &in) {
  if (opcode == "ld" || opcode == "st")
    return in.type.bits == 8    ? transfer<uint8_t>(opcode)
           : in.type.bits == 16 ? transfer<uint16_t>(opcode)
           : in.type.bits == 32 ? transfer<uint32_t>(opcode)
                                : transfer<uint64_t>(opcode);
  if (opcode == "atom")
    return atomic;
  if (opcode == "cvta")
    return [](Thread &thread, const Instruction &in) {
      thread.set(in, 0, thread.raw(in, 1) + (in.has("to") ? -windowOf(in) : windowOf(in)));
    };
  if (opcode == "mov" && in.vectorLength > 1)
    return in.vectorStart == 0 ? unpack : pack;
  if (opcode == "mov")
    return [](Thread &thread, const Instruction &in) { thread.set(in, 0, thread.integer(in, 1)); };
  return nullptr;
}

} // namespace cofactor::ptx
