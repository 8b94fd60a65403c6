// Control flow, and the scheduling of a block's threads.
#include "test/gpu/ptx/Machine.h"

#include <cstring>
#include <fmt/format.h>
#include <ranges>
#include <span>

namespace cofactor::ptx {
namespace {

using State = Thread::State;
constexpr size_t warpSize = 32;

void enter(Thread &thread, const Function &function, const Instruction *call) {
  // No type is aligned to more than this.
  constexpr size_t frameAlignment = 32;
  Thread::Frame frame{&function, thread.allRegisters.size(),
                      (thread.local.size() + frameAlignment - 1) / frameAlignment * frameAlignment, call};
  thread.frames.push_back(frame);
  thread.allRegisters.insert(thread.allRegisters.end(), function.registers.begin(), function.registers.end());
  thread.local.resize(frame.firstByte + function.localBytes, freshByte);
  thread.registers = &thread.allRegisters[frame.firstRegister];
  std::copy_n(thread.allRegisters.begin(), call ? ReservedRegisters : 0, thread.registers);
  for (Register address : function.frameAddresses)
    thread.registers[address] += frame.firstByte;
  thread.next = function.code.data();
}

std::byte *placeOf(Thread &thread, Variable variable) {
  return &thread.local[thread.frames.back().firstByte + variable.offset];
}

void call(Thread &thread, const Instruction &in) {
  size_t callerRegisters = thread.frames.back().firstRegister, operand = in.callee->results.size();
  enter(thread, *in.callee, &in);
  for (Variable parameter : in.callee->parameters)
    std::memcpy(placeOf(thread, parameter),
                &thread.local[thread.allRegisters[callerRegisters + in.operands[operand++]]],
                parameter.bytes);
}

void leave(Thread &thread, const Instruction &) {
  Thread::Frame frame = thread.frames.back();
  if (!frame.call) {
    thread.state = State::Ended;
    return;
  }
  thread.registers = &thread.allRegisters[thread.frames.end()[-2].firstRegister];
  for (Variable result : frame.function->results)
    std::memcpy(&thread.local[thread.raw(*frame.call, 0)], placeOf(thread, result), result.bytes);
  thread.frames.pop_back();
  thread.allRegisters.resize(frame.firstRegister);
  thread.local.resize(frame.firstByte);
  thread.next = frame.call + 1;
}

/// A plain branch has one target, and Zero for its index.
void branch(Thread &thread, const Instruction &in) {
  auto index = static_cast<uint32_t>(thread.raw(in, 0));
  if (index >= in.targets.size())
    throw Fault("a branch past the end of its table");
  thread.next = &thread.frames.back().function->code[in.targets[index]];
}

/// Runs until the thread ends or must wait for others.
void advance(Thread &thread) try {
  while (thread.state == State::Running)
    if (const Instruction &in = *thread.next++; (thread.registers[in.guard] & 1) != in.skipsIf)
      in.execute(thread, in);
} catch (const Fault &fault) {
  throw Fault(fmt::format("thread {}: {}, at `{}`", thread.allRegisters[ThreadIndex], fault.what(),
                          thread.current().text));
}

/// Lets the threads go on if they all wait at one instruction, and returns that. Null if none is in `state`.
/// PTX does let a barrier complete without a thread that has ended, but then does not order that thread's
/// writes before it, so this refuses that too.
const Instruction *release(std::span<Thread> threads, State state) {
  auto waiting = std::ranges::find(threads, state, &Thread::state);
  if (waiting == threads.end())
    return nullptr;
  const Instruction &in = waiting->current();
  for (Thread &thread : threads) {
    if (thread.state != state || &thread.current() != &in)
      throw Fault(fmt::format("thread {} {}, while others wait at `{}`", thread.allRegisters[ThreadIndex],
                              thread.state == State::Ended ? "has ended" : "waits elsewhere", in.text));
    thread.state = State::Running;
  }
  return &in;
}

void advanceWarp(std::span<Thread> warp) {
  for (;;) {
    std::ranges::for_each(std::views::reverse(warp), advance);
    const Instruction *shuffle = release(warp, State::AtShuffle);
    if (!shuffle)
      return;
    if (warp.size() != warpSize)
      throw Fault(fmt::format("a warp of {} threads is at `{}`", warp.size(), shuffle->text));
    std::array<uint32_t, warpSize> values;
    std::ranges::transform(warp, values.begin(), [&](Thread &thread) { return thread.raw(*shuffle, 1); });
    for (size_t lane = 0; lane < warpSize; ++lane)
      warp[lane].set(*shuffle, 0, values[lane ^ (warp[lane].raw(*shuffle, 2) % warpSize)]);
  }
}

void start(Thread &thread, const Launch &launch, unsigned block, unsigned index) {
  thread.frames.clear();
  thread.allRegisters.clear();
  thread.local.clear();
  enter(thread, launch.kernel, nullptr);
  std::ranges::copy(std::array{index, launch.threads, block, launch.blocks}, thread.registers + ThreadIndex);
  void **argument = launch.arguments;
  for (Variable parameter : launch.kernel.parameters)
    std::memcpy(placeOf(thread, parameter), *argument++, parameter.bytes);
  thread.state = State::Running;
}

} // namespace

Semantics controlOf(std::string_view opcode, const Instruction &in) {
  if (opcode == "bra" || opcode == "brx")
    return branch;
  if (opcode == "call")
    return call;
  if (opcode == "ret")
    return leave;
  if (opcode == "exit")
    return [](Thread &thread, const Instruction &) { thread.state = State::Ended; };
  if (opcode == "bar" || opcode == "barrier")
    return [](Thread &thread, const Instruction &) { thread.state = State::AtBarrier; };
  if (opcode == "shfl" && in.has("bfly"))
    return [](Thread &thread, const Instruction &) { thread.state = State::AtShuffle; };
  if (opcode == "trap")
    return [](Thread &, const Instruction &) { throw Fault("a trap"); };
  return nullptr;
}

/// Blocks, warps and threads run from the last to the first, which exposes code that relies on their order.
void run(const Launch &launch, Memory &memory) {
  std::vector<std::byte> shared(launch.kernel.sharedBytes + launch.dynamicSharedBytes);
  std::vector<Thread> threads(launch.threads, Thread{.shared = &shared, .global = &memory});
  for (unsigned block = launch.blocks; block-- > 0;) {
    std::ranges::fill(shared, freshByte);
    for (unsigned index = 0; index < launch.threads; ++index)
      start(threads[index], launch, block, index);
    try {
      do {
        for (size_t warp = (threads.size() + warpSize - 1) / warpSize; warp-- > 0;)
          advanceWarp({&threads[warp * warpSize], std::min(warpSize, threads.size() - warp * warpSize)});
      } while (release(threads, State::AtBarrier));
    } catch (const Fault &fault) {
      throw Fault(fmt::format("{}, block {}: {}", launch.kernel.name, block, fault.what()));
    }
  }
}

} // namespace cofactor::ptx
