// NumPy's arrays and Python's numbers as tensors, and back.
#pragma once

#include "python/binding/Binding.h"

namespace cofactor::python {

void importNumpy();

/// Returns nothing unless `dtype` is a `numpy.dtype` that the language has.
std::optional<DType> dtypeOf(nb::handle dtype);
nb::object toNumpy(DType dtype);
/// Takes over the elements, unless they are so few that a copy is quicker.
nb::object toNumpy(Tensor tensor);
bool isArray(nb::handle object);

/// An argument of a call, which keeps its elements alive.
class Input {
public:
  /// Takes an array, a DLPack tensor, a NumPy scalar, or Python's bool, int or float. Gives nothing if it
  /// would have to be converted first.
  static std::optional<Input> of(nb::handle object);
  /// Like of(), but throws a TypeError where that returns nothing.
  static Input require(nb::handle object);

  /// The result is valid until this object is moved.
  TensorRef ref() const;
  /// Converts a Python number, since those are weak. Returns whether the value has that dtype afterwards.
  bool convertTo(DType wanted);

  /// The Python object that this was made from.
  PyObject *source = nullptr;
  DType dtype = DType::F64;
  bool isWeak = false;
  /// Null for a scalar, whose bytes are then in `bits`.
  nb::object array;
  uint64_t bits = 0;

private:
  bool view(nb::object ndarray);

  Extents strides;
};

} // namespace cofactor::python
