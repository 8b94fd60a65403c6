// State that a thread keeps from one call to the next.
#pragma once

#include <pthread.h>
#include <utility>

namespace cofactor {

/// Returns this thread's instance of T. A plain thread_local would be destroyed before the host's `atexit`
/// handlers and static destructors make their last calls. The destructor of a pthread key runs after those,
/// and runs again if another key's destructor makes a new T.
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
