// Stacks that one OS thread switches between, without a system call.
#pragma once

#include <cstddef>

namespace cofactor {

/// Destroying one that is suspended runs no destructor of its frames.
class Fiber {
public:
  /// Stands for the calling thread's own stack.
  Fiber();
  /// The first switch to it calls `body(argument)`, which must not return. Throws Error for lack of memory.
  Fiber(size_t stackBytes, void (*body)(void *), void *argument);
  Fiber(const Fiber &) = delete;
  ~Fiber();

  /// Suspends this fiber, which must be the running one, until another switches to it.
  void switchTo(Fiber &next);

private:
  static void start(Fiber *self);
  void arrive();

  void *stackPointer = nullptr;
  void *mapping = nullptr;
  size_t mappingBytes = 0;
  void (*body)(void *) = nullptr;
  void *argument = nullptr;

  /// What the sanitizers need to follow a switch.
  struct {
    const void *bottom = nullptr;
    size_t bytes = 0;
    void *state = nullptr;
    Fiber *previous = nullptr;
  } sanitizer [[maybe_unused]];
};

} // namespace cofactor
