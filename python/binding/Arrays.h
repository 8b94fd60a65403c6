// NumPy's arrays and Python's numbers as tensors, and back.
#pragma once

#include "python/binding/Binding.h"

namespace cofactor::python {

void importNumpy();

/// Nothing for anything but a `numpy.dtype` that the language has.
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
  /// Throws TypeError instead.
  static Input require(nb::handle object);

  /// Valid until this is moved.
  TensorRef ref() const;
  /// Python's numbers are weak, and can be converted. False if the value is not of that dtype afterwards.
  bool convertTo(DType wanted);

  /// What this was made of.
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
