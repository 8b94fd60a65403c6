// What the parts of the module `cofactor._core` share. It uses only the public C++ API.
#pragma once

#include "cofactor/cofactor.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace cofactor::python {

namespace nb = nanobind;

/// A reference that C++ may drop on any thread, with or without the GIL.
std::shared_ptr<nb::object> share(nb::handle object);

/// Takes over a new reference. If it is null, this throws Python's pending exception.
inline nb::object checked(PyObject *made) {
  if (!made)
    throw nb::python_error();
  return nb::steal(made);
}

void bindTrees(nb::module_ &module);
void bindExpressions(nb::module_ &module);
void bindGraphs(nb::module_ &module);
void bindCalls(nb::module_ &module);
void bindCallbacks(nb::module_ &module);

} // namespace cofactor::python
