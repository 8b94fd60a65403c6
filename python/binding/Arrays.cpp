#include "python/binding/Arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_22_API_VERSION
#include <numpy/arrayobject.h>

#include <bit>
#include <cstring>
#include <utility>

namespace cofactor::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>);

/// In the order of DType.
constexpr int typeNumbers[] = {NPY_BOOL,   NPY_INT8,   NPY_INT16,  NPY_INT32,   NPY_INT64,  NPY_UINT8,
                               NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64};

int typeNumberOf(DType dtype) { return typeNumbers[static_cast<int>(dtype)]; }

std::optional<DType> dtypeOf(const PyArray_Descr &type) {
  int number = type.type_num == NPY_LONGLONG    ? NPY_INT64
               : type.type_num == NPY_ULONGLONG ? NPY_UINT64
                                                : type.type_num;
  const int *found = std::ranges::find(typeNumbers, number);
  if (found == std::end(typeNumbers) || !PyArray_ISNBO(type.byteorder))
    return std::nullopt;
  return static_cast<DType>(found - typeNumbers);
}

PyArrayObject *arrayOf(nb::handle object) { return reinterpret_cast<PyArrayObject *>(object.ptr()); }

} // namespace

void importNumpy() {
  if (_import_array() < 0)
    throw nb::python_error();
}

std::optional<DType> dtypeOf(nb::handle dtype) {
  return PyArray_DescrCheck(dtype.ptr()) ? dtypeOf(*reinterpret_cast<PyArray_Descr *>(dtype.ptr()))
                                         : std::nullopt;
}

nb::object toNumpy(DType dtype) {
  return checked(reinterpret_cast<PyObject *>(PyArray_DescrFromType(typeNumberOf(dtype))));
}

nb::object toNumpy(Tensor tensor) {
  constexpr size_t mostCopied = 512;
  auto rank = static_cast<int>(tensor.rank());
  if (tensor.byteCount() <= mostCopied) {
    nb::object array = checked(PyArray_SimpleNew(rank, tensor.shape().data(), typeNumberOf(tensor.dtype())));
    tensor.ref().copyTo(PyArray_DATA(arrayOf(array)));
    return array;
  }
  auto *held = new Tensor(std::move(tensor));
  nb::capsule owner(held, [](void *pointer) noexcept { delete static_cast<Tensor *>(pointer); });
  nb::object array = checked(
      PyArray_SimpleNewFromData(rank, held->shape().data(), typeNumberOf(held->dtype()), held->bytes()));
  if (PyArray_SetBaseObject(arrayOf(array), owner.release().ptr()) < 0)
    throw nb::python_error();
  return array;
}

bool isArray(nb::handle object) { return PyArray_CheckExact(object.ptr()); }

bool Input::view(nb::object ndarray) {
  PyArrayObject *given = arrayOf(ndarray);
  std::optional<DType> element = dtypeOf(*PyArray_DESCR(given));
  if (!element || !PyArray_ISALIGNED(given))
    return false;
  dtype = *element;
  if (!PyArray_IS_C_CONTIGUOUS(given))
    for (int axis = 0; axis < PyArray_NDIM(given); ++axis)
      strides.push_back(PyArray_STRIDE(given, axis) / static_cast<int64_t>(byteSize(dtype)));
  array = std::move(ndarray);
  return true;
}

std::optional<Input> Input::of(nb::handle object) {
  Input input;
  PyObject *given = input.source = object.ptr();
  bool isUsable = true;
  if (isArray(object)) {
    isUsable = input.view(nb::borrow(object));
  } else if (PyFloat_CheckExact(given)) {
    input.isWeak = true;
    input.bits = std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(given));
  } else if (PyLong_CheckExact(given) || PyBool_Check(given)) {
    int overflow = 0;
    input.isWeak = true;
    input.dtype = PyBool_Check(given) ? DType::Bool : DType::I64;
    input.bits = static_cast<uint64_t>(PyLong_AsLongLongAndOverflow(given, &overflow));
    isUsable = overflow == 0;
  } else if (PyArray_IsScalar(given, Generic)) {
    std::optional<DType> element =
        dtypeOf(checked(reinterpret_cast<PyObject *>(PyArray_DescrFromScalar(given))));
    isUsable = element.has_value();
    if (element) {
      input.dtype = *element;
      PyArray_ScalarAsCtype(given, &input.bits);
    }
  } else if (!PyArray_Check(given) && nb::hasattr(object.type(), "__dlpack__")) {
    static const nb::handle fromDlPack =
        nb::object(nb::module_::import_("cofactor._types").attr("from_dlpack")).release();
    isUsable = input.view(fromDlPack(object));
  } else {
    isUsable = false;
  }
  return isUsable ? std::optional(std::move(input)) : std::nullopt;
}

Input Input::require(nb::handle object) {
  std::optional<Input> input = of(object);
  if (!input)
    throw nb::type_error("expected a number, or an aligned array of a dtype that the language has");
  return std::move(*input);
}

TensorRef Input::ref() const {
  if (!array.is_valid())
    return {dtype, {}, {}, const_cast<uint64_t *>(&bits)};
  PyArrayObject *given = arrayOf(array);
  return {
      dtype, {PyArray_DIMS(given), static_cast<size_t>(PyArray_NDIM(given))}, strides, PyArray_DATA(given)};
}

bool Input::convertTo(DType wanted) {
  if (wanted == dtype || !isWeak || wanted == DType::Bool || (isFloat(dtype) && !isFloat(wanted)))
    return wanted == dtype;
  return visitDType(wanted, [&](auto value) {
    using T = decltype(value);
    auto integer = static_cast<int64_t>(bits);
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>)
      if (!std::in_range<T>(integer))
        return false;
    value = isFloat(dtype) ? static_cast<T>(std::bit_cast<double>(bits)) : static_cast<T>(integer);
    std::memcpy(&bits, &value, sizeof value);
    dtype = wanted;
    return true;
  });
}

} // namespace cofactor::python
