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

static void translate(const std::exception_ptr &thrown, void *errors) {
  // This is no exception of C++, but the end of a daemon thread.
  if (!thrown)
    sleepForever();
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    // A message may quote a file that is not UTF-8.
    std::string text = error.what();
    nb::object message = checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
    const char *name = dynamic_cast<const DeviceError *>(&error) ? "DeviceError" : "Error";
    PyErr_SetObject(nb::handle(static_cast<PyObject *>(errors)).attr(name).ptr(), message.ptr());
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
  for (auto bind : {bindTrees, bindExpressions, bindGraphs, bindCalls})
    bind(module);
}

} // namespace cofactor::python

// NOLINTNEXTLINE: the macro's expansion is nanobind's.
NB_MODULE(_core, module) { cofactor::python::bindAll(module); }
