// What stands behind the handles of the C API, and the guard that keeps exceptions out of C.
#pragma once

#include "cofactor/c_api.h"
#include "cofactor/function.h"

#include <deque>

struct cof_error_t {
  cofactor::Error error;
  /// Set in the error for a lack of memory, which is not on the heap since making it must not fail. Each of
  /// the two libraries has its own copy of that.
  bool isStatic = false;
};

struct cof_cancellation_t : cofactor::Cancellation {};

struct cof_function_t {
  /// A cof_leaf_t, with what it points at.
  struct Leaf : cof_leaf_t {
    Leaf(std::string path, const cofactor::LeafType &type);
    Leaf(const Leaf &) = delete;

    std::string path;
    std::vector<const char *> dimTexts;
    cofactor::Extents constants;
  };

  explicit cof_function_t(cofactor::Function compiled);

  cofactor::Function function;
  cofactor::InputChecker checker;
  std::string signature;
  std::deque<Leaf> inputs, results;
};

namespace cofactor {

/// The exception that is being handled.
cof_error_t *currentError() noexcept;

template <typename Action>
cof_error_t *guarded(const Action &action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return currentError();
  }
}

template <typename T>
T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    throw Error::plain("`" + std::string(name) + "` is NULL");
  return pointer;
}

/// A C array, which may be null if it is empty.
template <typename T>
std::span<T> arrayOf(T *first, size_t count, const char *name) {
  return {count > 0 ? nonNull(first, name) : first, count};
}

/// Sets `*out` to a new handle for what `make` returns, or to null if that throws.
template <typename Handle, typename Make>
cof_error_t *created(Handle **out, const char *name, const Make &make) {
  return guarded([&] {
    *nonNull(out, name) = nullptr;
    *out = new Handle(make());
  });
}

} // namespace cofactor
