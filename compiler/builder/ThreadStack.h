// Where the stack of the calling thread lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pthread.h>

namespace cofactor {

struct ThreadStack {
  uintptr_t lowest = 0;
  size_t bytes = 0;
};

/// Empty if the system does not tell.
inline ThreadStack threadStack() {
  static thread_local const ThreadStack stack = [] {
    pthread_attr_t attributes;
    void *lowest = nullptr;
    size_t bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &bytes);
      pthread_attr_destroy(&attributes);
    }
    return ThreadStack{reinterpret_cast<uintptr_t>(lowest), bytes};
  }();
  return stack;
}

} // namespace cofactor
