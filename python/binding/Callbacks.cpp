// Python functions that compiled code calls, and the way of their exceptions back to Python.
#include "python/binding/Arrays.h"
#include "python/binding/Gil.h"

namespace cofactor::python {
namespace {

/// Carries a Python exception through the runtime. Unlike nb::python_error, it needs no GIL there.
class Raised : public std::runtime_error {
public:
  Raised(const std::string &words, nb::handle exception)
      : std::runtime_error(words), exception(share(exception)) {}

  std::shared_ptr<nb::object> exception;
};

/// `ValueError: its message`, as the last line of a traceback has it.
std::string summaryOf(nb::handle exception) {
  std::string summary = nb::type_name(exception.type()).c_str();
  // The exception's own `__str__` may fail, and its text may not be valid Unicode.
  nb::object text = nb::steal(survivingExit([&] { return PyObject_Str(exception.ptr()); }));
  const char *message = text ? PyUnicode_AsUTF8(text.ptr()) : nullptr;
  PyErr_Clear();
  return message && *message ? summary + ": " + message : summary;
}

/// Python's numbers are weak, and so take the dtype that is declared.
Tensor tensorOf(nb::handle leaf, DType declared) {
  Input input = Input::require(leaf);
  input.convertTo(declared);
  return Tensor::copyOf(input.ref());
}

/// `callee` is a `cofactor._callback.Callee`.
void run(nb::handle callee, std::span<const Tensor> arguments, std::span<Tensor> results) {
  nb::object returned;
  try {
    nb::list arrays;
    for (const Tensor &argument : arguments)
      arrays.append(toNumpy(argument));
    returned = callMethod(callee, "call", arrays);
  } catch (nb::python_error &error) {
    throw Raised("it raised " + summaryOf(error.value()), error.value());
  }
  try {
    nb::list leaves(callMethod(callee, "leaves_of", returned));
    if (leaves.size() != results.size())
      throw Error::plain("it gave " + std::to_string(leaves.size()) + " arrays, but " +
                         std::to_string(results.size()) + " are declared");
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = tensorOf(leaves[i], results[i].dtype());
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_ValueError))
      throw Raised("it raised " + summaryOf(error.value()), error.value());
    throw Error(nb::str(error.value()).c_str());
  }
}

HostFunction hostFunctionOf(nb::handle callee) {
  return [held = share(callee)](std::span<const Tensor> arguments, std::span<Tensor> results) {
    if (!Py_IsInitialized())
      throw Error::plain("Python has ended");
    GilHeld gil;
    run(*held, arguments, results);
  };
}

/// Raises a callback's own exception again, with a note that points at the `callback` in the program. All
/// else goes on to the next translator.
void translate(const std::exception_ptr &thrown, void *) {
  // This is no exception of C++, but the end of a daemon thread.
  if (!thrown)
    sleepForever();
  try {
    std::rethrow_exception(thrown);
  } catch (const CallbackError &error) {
    try {
      std::rethrow_exception(error.cause());
    } catch (const Raised &raised) {
      PyObject *exception = raised.exception->ptr();
      std::string text = error.what();
      nb::object note = checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
      // An exception that refuses a note is raised without it.
      Py_XDECREF(PyObject_CallMethod(exception, "add_note", "O", note.ptr()));
      PyErr_Restore(Py_NewRef(Py_TYPE(exception)), Py_NewRef(exception), PyException_GetTraceback(exception));
    } catch (...) {
      std::rethrow_exception(thrown);
    }
  }
}

} // namespace

void bindCallbacks(nb::module_ &module) {
  nb::register_exception_translator(translate);
  module.def("host_function", [](const std::string &name, nb::handle callee) {
    return hostFunction(name, hostFunctionOf(callee));
  });
  module.def("bind_callback", [](const Function &function, const std::string &name, nb::handle callee) {
    return function.bindCallback(name, hostFunctionOf(callee));
  });
}

} // namespace cofactor::python
