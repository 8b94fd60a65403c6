// State that a thread keeps from one call to the next.
#pragma once

#include <pthread.h>
#include <utility>

namespace cofactor {

/// This thread's one T. A plain thread_local would be gone before the host's `atexit` handlers and
/// destructors make their last calls. A key's destructor runs after those, and again if another key's needs a
/// new T.
template <typename T>
T &perThread() {
  static thread_local T *object = nullptr;
  if (object) [[likely]]
    return *object;
  static pthread_key_t key;
  static const bool hasKey =
      pthread_key_create(&key, [](void *) { delete std::exchange(object, nullptr); }) == 0;
  object = new T();
  if (hasKey)
    pthread_setspecific(key, object);
  return *object;
}

} // namespace cofactor
