// Binds compiled functions, and the dispatcher that finds one for a call without running Python code.
#include "python/binding/Arrays.h"
#include "python/binding/Gil.h"
#include "python/binding/Interrupts.h"
#include "python/binding/Trees.h"

#include <unordered_map>

namespace cofactor::python {
namespace {

std::vector<nb::object> run(const Function &function, std::span<const TensorRef> inputs) {
  std::vector<Tensor> results = callWithoutGil(function, inputs);
  std::vector<nb::object> arrays;
  arrays.reserve(results.size());
  for (Tensor &result : results)
    arrays.push_back(toNumpy(std::move(result)));
  return arrays;
}

std::vector<nb::object> callFlat(const Function &function, const nb::args &given) {
  std::vector<Input> inputs;
  std::vector<TensorRef> refs;
  inputs.reserve(given.size());
  refs.reserve(given.size());
  for (nb::handle each : given)
    refs.push_back(inputs.emplace_back(Input::require(each)).ref());
  return run(function, refs);
}

/// Splits a call's arguments into their leaves, and a key that holds their structure, dtypes and shapes.
class Description {
public:
  Description(nb::handle args, nb::handle kwargs) {
    constexpr size_t usualKey = 256, usualLeaves = 8;
    key.reserve(usualKey);
    leaves.reserve(usualLeaves);
    add(args, 0);
    add(kwargs, 0);
  }

  std::string key;
  std::vector<Input> leaves;
  /// False if something is neither a leaf, a string, None, nor a tuple, list or dict of those.
  bool isComplete = true;

private:
  template <typename T>
  void put(T value) {
    key.append(reinterpret_cast<const char *>(&value), sizeof value);
  }

  void add(nb::handle object, int depth) {
    PyObject *given = object.ptr();
    put(reinterpret_cast<uintptr_t>(Py_TYPE(given)));
    requireShallow(depth);
    if (PyTuple_Check(given) || PyList_CheckExact(given)) {
      put(Py_SIZE(given));
      for (Py_ssize_t i = 0; i < Py_SIZE(given); ++i)
        add(PySequence_Fast_GET_ITEM(given, i), depth + 1);
    } else if (PyDict_CheckExact(given)) {
      put(PyDict_GET_SIZE(given));
      for (auto [name, value] : nb::borrow<nb::dict>(object)) {
        isComplete &= PyUnicode_CheckExact(name.ptr());
        add(name, depth + 1);
        add(value, depth + 1);
      }
    } else if (PyUnicode_CheckExact(given)) {
      put(PyUnicode_GET_LENGTH(given));
      put(static_cast<char>(PyUnicode_KIND(given)));
      key.append(static_cast<const char *>(PyUnicode_DATA(given)),
                 PyUnicode_GET_LENGTH(given) * PyUnicode_KIND(given));
    } else if (!object.is_none()) {
      addLeaf(object);
    }
  }

  void addLeaf(nb::handle object) {
    std::optional<Input> input = Input::of(object);
    if (!input) {
      isComplete = false;
      if (PyFunction_Check(object.ptr()))
        put(reinterpret_cast<uintptr_t>(PyFunction_GET_CODE(object.ptr())));
      return;
    }
    std::span<const int64_t> shape = input->ref().shape;
    put(input->dtype);
    put(static_cast<uint8_t>(shape.size()));
    key.append(reinterpret_cast<const char *>(shape.data()), shape.size_bytes());
    leaves.push_back(std::move(*input));
  }
};

/// The base of Python's compiled functions. The first call with some kind of arguments goes to the subclass's
/// method `_call`. That records a route with `_remember`, and later calls of that kind take it directly.
class Dispatcher {
public:
  static nb::object call(nb::pointer_and_handle<Dispatcher> self, const nb::args &args,
                         const nb::kwargs &kwargs) {
    Description description(args, kwargs);
    std::vector<Input> &leaves = description.leaves;
    // Another thread may clear the table while this one runs the function.
    std::shared_ptr<const Route> route = description.isComplete ? self.p->find(description) : nullptr;
    std::vector<TensorRef> refs;
    refs.reserve(leaves.size());
    for (size_t i = 0; route && i < leaves.size(); ++i) {
      std::optional<DType> dtype = route->dtypes[i];
      if (dtype && leaves[i].convertTo(*dtype))
        refs.push_back(leaves[i].ref());
      else if (dtype)
        route = nullptr;
    }
    if (!route)
      return callMethod(self.h, "_call", args, kwargs);
    return unflatten(route->results, run(route->function, refs));
  }

  /// `dtypes` has the function's dtype for each of `leaves`, or None for one that it has compiled in.
  void remember(const nb::tuple &args, const nb::dict &kwargs, const std::vector<nb::object> &leaves,
                const std::vector<nb::object> &dtypes, const Function &function, const TreeDef &results) {
    Description description(args, kwargs);
    auto isSource = [](const Input &input, nb::handle leaf) { return input.source == leaf.ptr(); };
    if (!description.isComplete || !std::ranges::equal(description.leaves, leaves, isSource))
      return;
    auto route = std::make_shared<Route>(Route{function, results});
    for (size_t i = 0; i < leaves.size(); ++i) {
      Input &leaf = description.leaves[i];
      std::optional<DType> dtype = route->dtypes.emplace_back(dtypeOf(dtypes.at(i)));
      if (dtype ? !leaf.convertTo(*dtype) : leaf.array.is_valid())
        return;
      if (!dtype)
        route->constants.emplace_back(i, leaf.bits);
    }
    if (++count > mostRoutes) {
      routes.clear();
      count = 1;
    }
    routes[description.key].push_back(route);
  }

private:
  /// The compiled function for one kind of arguments, and how to pass them.
  struct Route {
    Function function;
    TreeDef results;
    std::vector<std::optional<DType>> dtypes;
    /// The positions of the numbers that were compiled in, each with the bits that it must have.
    std::vector<std::pair<size_t, uint64_t>> constants;
  };

  std::shared_ptr<const Route> find(const Description &description) const {
    auto found = routes.find(description.key);
    if (found == routes.end())
      return nullptr;
    auto holds = [&](std::pair<size_t, uint64_t> constant) {
      return description.leaves[constant.first].bits == constant.second;
    };
    for (const std::shared_ptr<const Route> &route : found->second)
      if (std::ranges::all_of(route->constants, holds))
        return route;
    return nullptr;
  }

  static constexpr size_t mostRoutes = 256;
  size_t count = 0;
  std::unordered_map<std::string, std::vector<std::shared_ptr<const Route>>> routes;
};

} // namespace

void bindCalls(nb::module_ &module) {
  nb::class_<Function>(module, "Function")
      .def_static("open", Function::open)
      .def_prop_ro("signature", [](const Function &self) { return self.signature(); })
      .def("__call__", callFlat)
      .def("bind",
           [](const Function &self, size_t position, nb::handle value) {
             return self.bind(position, Tensor::copyOf(Input::require(value).ref()));
           })
      .def("bind_shared", [](const Function &self, size_t position, nb::handle value) {
        Input input = Input::require(value);
        TensorRef ref = input.ref();
        if (!input.array.is_valid() || !ref.strides.empty())
          return self.bind(position, Tensor::copyOf(ref));
        return self.bind(position, Tensor::view(ref.dtype, {ref.shape.begin(), ref.shape.end()}, ref.data,
                                                share(input.array)));
      });
  nb::class_<Dispatcher>(module, "Dispatcher")
      .def(nb::init<>())
      .def("__call__", Dispatcher::call)
      .def("_remember", &Dispatcher::remember);
  module.def("describe", [](const nb::tuple &args, const nb::dict &kwargs) {
    std::string key = Description(args, kwargs).key;
    return nb::bytes(key.data(), key.size());
  });
}

} // namespace cofactor::python
