// The arguments of each routine as a struct with typed fields, and the declarations of its functions.
//
// For the record `Lu` of Routines.def, with T = float or double, this file declares:
//
//   template <typename T> struct LuArguments { int64_t n; Block<T> a; int64_t *pivots; };
//
//   /// Returns 0, or 1 after it recorded a fault. Its source file instantiates it for both types.
//   template <typename T> int64_t computeLu(Context &, const char *site, const LuArguments<T> &);
//
//   /// The buffers are in device memory. Returns false, having changed nothing, to decline the problem.
//   template <typename T> bool offerLu(DeviceLibrary &, DeviceScratch &, const LuArguments<T> &);
#pragma once

#include "runtime/linalg/Block.h"
#include "runtime/linalg/Product.h"
#include "runtime/routines/Routine.h"

namespace cofactor {

class DeviceLibrary;
class DeviceScratch;

/// How a function sees a buffer. A matrix is a Block. Of the other buffers that are only read, and so have
/// strides, a vector is a Block of one column and a batch of matrices is Matrices. The rest are pointers.
template <typename T, RoutineParameter::Kind kind, RoutineParameter::Element element, size_t rank>
struct BufferView {
  static constexpr bool hasStrides = kind == RoutineParameter::Kind::Read;
  static_assert(!hasStrides || (rank >= 1 && rank <= 3));

  using Value = std::conditional_t<element == RoutineParameter::Element::Index, int64_t, T>;
  using Type =
      std::conditional_t<hasStrides, std::conditional_t<rank == 3, Matrices<Value>, Block<const Value>>,
                         std::conditional_t<rank == 2, Block<Value>, Value *>>;
};

// NOLINTBEGIN(bugprone-macro-parentheses, readability-redundant-declaration)
#define COF_INTEGER(kind, name) int64_t name;
#define COF_BUFFER(kind, element, name, ...)                                                                 \
  typename BufferView<T, RoutineParameter::Kind::kind, RoutineParameter::Element::element,                   \
                      dimensionCount(#__VA_ARGS__)>::Type name;
#define COF_ROUTINE(Id, name, parameters, cpuFunction, gpuFunction, ...)                                     \
  template <typename T>                                                                                      \
  struct Id##Arguments {                                                                                     \
    parameters                                                                                               \
  };                                                                                                         \
  template <typename T>                                                                                      \
  int64_t cpuFunction(Context &context, const char *site, const Id##Arguments<T> &arguments);                \
  template <typename T>                                                                                      \
  bool gpuFunction(DeviceLibrary &library, DeviceScratch &scratch, const Id##Arguments<T> &arguments);
#include "runtime/routines/Routines.def"
// NOLINTEND(bugprone-macro-parentheses, readability-redundant-declaration)

} // namespace cofactor
