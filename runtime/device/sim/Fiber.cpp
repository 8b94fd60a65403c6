#include "runtime/device/sim/Fiber.h"

#include "cofactor/error.h"

#include <atomic>
#include <sys/mman.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define COF_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#elif defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define COF_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

/// Pushes the callee-saved registers, stores the stack pointer in `*from`, pops those of the stack `to`, and
/// returns there with `next` as the first argument.
extern "C" void cofSwitchStacks(void **from, void *to, cofactor::Fiber *next);

#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl cofSwitchStacks
  .hidden cofSwitchStacks
  .type cofSwitchStacks, @function
cofSwitchStacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  pushq %\name
  .endr
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  popq %\name
  .endr
  movq %rdx, %rdi
  ret
  .size cofSwitchStacks, . - cofSwitchStacks
  .popsection
)");
/// A new fiber's first frame holds six saved registers, the address at which it starts, and a null return
/// address, which also aligns the stack as a call would.
constexpr size_t frameWords = 8, resumeWord = 6;
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .p2align 4
  .globl cofSwitchStacks
  .hidden cofSwitchStacks
  .type cofSwitchStacks, %function
cofSwitchStacks:
  stp x29, x30, [sp, -160]!
  stp x19, x20, [sp, 16]
  stp x21, x22, [sp, 32]
  stp x23, x24, [sp, 48]
  stp x25, x26, [sp, 64]
  stp x27, x28, [sp, 80]
  stp d8, d9, [sp, 96]
  stp d10, d11, [sp, 112]
  stp d12, d13, [sp, 128]
  stp d14, d15, [sp, 144]
  mov x9, sp
  str x9, [x0]
  mov sp, x1
  ldp x19, x20, [sp, 16]
  ldp x21, x22, [sp, 32]
  ldp x23, x24, [sp, 48]
  ldp x25, x26, [sp, 64]
  ldp x27, x28, [sp, 80]
  ldp d8, d9, [sp, 96]
  ldp d10, d11, [sp, 112]
  ldp d12, d13, [sp, 128]
  ldp d14, d15, [sp, 144]
  ldp x29, x30, [sp], 160
  mov x0, x2
  ret
  .size cofSwitchStacks, . - cofSwitchStacks
  .popsection
)");
constexpr size_t frameWords = 20, resumeWord = 1;
#else
#error "fibers need x86-64 or AArch64"
#endif

namespace cofactor {

Fiber::Fiber() {
#ifdef COF_THREAD_SANITIZER
  sanitizer.state = __tsan_get_current_fiber();
#endif
}

Fiber::Fiber(size_t stackBytes, void (*body)(void *), void *argument) : body(body), argument(argument) {
  constexpr size_t guardBytes = size_t{64} << 10;
  mappingBytes = guardBytes + stackBytes;
  mapping = mmap(nullptr, mappingBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED)
    throw Error::plain("out of memory for the stacks of simulated threads", ErrorKind::OutOfMemory);
  mprotect(mapping, guardBytes, PROT_NONE);
  // Stacks whose tops had the same offset in a page would all compete for a few sets of the cache.
  static std::atomic<size_t> count;
  size_t stagger = count++ * 5 % 64 * 64;
  auto **frame =
      reinterpret_cast<void **>(static_cast<char *>(mapping) + mappingBytes - stagger) - frameWords;
  frame[resumeWord] = reinterpret_cast<void *>(&start);
  stackPointer = static_cast<void *>(frame);
  sanitizer.bottom = static_cast<char *>(mapping) + guardBytes;
  sanitizer.bytes = stackBytes;
#ifdef COF_THREAD_SANITIZER
  sanitizer.state = __tsan_create_fiber(0);
#endif
}

Fiber::~Fiber() {
  if (!mapping)
    return;
#ifdef COF_THREAD_SANITIZER
  __tsan_destroy_fiber(sanitizer.state);
#endif
  munmap(mapping, mappingBytes);
}

void Fiber::start(Fiber *self) {
  self->arrive();
  self->body(self->argument);
  __builtin_trap();
}

void Fiber::arrive() {
#ifdef COF_ADDRESS_SANITIZER
  auto &previous = sanitizer.previous->sanitizer;
  __sanitizer_finish_switch_fiber(sanitizer.state, &previous.bottom, &previous.bytes);
#endif
}

void Fiber::switchTo(Fiber &next) {
  void *target = next.stackPointer;
#if defined(COF_ADDRESS_SANITIZER)
  next.sanitizer.previous = this;
  __sanitizer_start_switch_fiber(&sanitizer.state, next.sanitizer.bottom, next.sanitizer.bytes);
#elif defined(COF_THREAD_SANITIZER)
  __tsan_switch_to_fiber(next.sanitizer.state, 0);
#endif
  cofSwitchStacks(&stackPointer, target, &next);
  arrive();
}

} // namespace cofactor
