#include "python/binding/Arrays.h"
#include "python/binding/Gil.h"

namespace cofactor::python {

std::shared_ptr<nb::object> share(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object *held) {
            if (Py_IsInitialized()) {
              GilHeld gil;
              held->reset();
            }
            held->release();
            delete held;
          }};
}

/// A message may quote a file that is not UTF-8.
static nb::object decoded(const std::string &text) {
  return checked(PyUnicode_DecodeUTF8(text.c_str(), std::ssize(text), "replace"));
}

/// The value of the same kind in Python's `ErrorKind`.
static const char *nameOf(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::Program:
    return "program";
  case ErrorKind::Check:
    return "check";
  case ErrorKind::Input:
    return "input";
  case ErrorKind::OutOfMemory:
    return "out_of_memory";
  case ErrorKind::System:
    return "system";
  case ErrorKind::Cancelled:
    return "cancelled";
  case ErrorKind::Internal:
    break;
  }
  return "internal";
}

static void translate(const std::exception_ptr &thrown, void *errors) {
  // Python ends a daemon thread by unwinding its stack, which arrives here without a C++ exception.
  if (!thrown)
    sleepForever();
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    nb::list places;
    for (const SourcePlace &place : error.places())
      places.append(
          nb::make_tuple(checked(PyUnicode_DecodeFSDefault(place.file.c_str())), place.line, place.column));
    nb::tuple arguments =
        nb::make_tuple(decoded(error.what()), nameOf(error.kind()), decoded(error.reason()), places);
    const char *name = dynamic_cast<const DeviceError *>(&error) ? "DeviceError" : "Error";
    PyErr_SetObject(nb::handle(static_cast<PyObject *>(errors)).attr(name).ptr(), arguments.ptr());
  }
}

static void bindAll(nb::module_ &module) {
  // A symbolic tensor among a module's globals may be in a cycle through one of its functions.
  nb::set_leak_warnings(false);
  importNumpy();
  waitForThreadsAtExit();
  nb::register_exception_translator(translate, nb::module_::import_("cofactor._errors").release().ptr());
  module.attr("version") = COFACTOR_VERSION;
  module.def("set_thread_count", setThreadCount, nb::arg("count"),
             "Sets how many threads one call may use. 0 means one for each CPU.");
  module.def("thread_count", threadCount, "How many threads one call may use.");
  for (auto bind : {bindTrees, bindExpressions, bindGraphs, bindCalls, bindCallbacks})
    bind(module);
}

} // namespace cofactor::python

// NOLINTNEXTLINE: the macro's expansion is nanobind's.
NB_MODULE(_core, module) { cofactor::python::bindAll(module); }
