// Binds Graph and Signature. The compiler runs on a thread of its own, which may call Python back.
#include "python/binding/Gil.h"

namespace cofactor::python {

void bindGraphs(nb::module_ &module) {
  using WithoutGil = nb::call_guard<GilReleased>;
  using Text = const std::string &;
  nb::class_<Parameter>(module, "Parameter")
      .def_ro("name", &Parameter::name)
      .def_ro("tree", &Parameter::tree)
      .def_ro("leaves", &Parameter::leaves);
  nb::class_<Signature>(module, "Signature")
      .def_ro("name", &Signature::name)
      .def_ro("parameters", &Signature::parameters)
      .def_ro("result_tree", &Signature::resultTree)
      .def_ro("results", &Signature::results)
      .def("__str__", &Signature::str);
  nb::class_<Graph>(module, "Graph")
      .def_static(
          "build",
          [](const std::vector<Expr> &inputs, const Expr &output, Text name) {
            return Graph(inputs, {output}, name);
          },
          WithoutGil())
      .def_static(
          "parse", [](Text text, Text path) { return Graph::parse(text, path); }, WithoutGil())
      .def_static(
          "load", [](Text path) { return Graph::load(path); }, WithoutGil())
      .def_prop_ro("signature", [](const Graph &self) { return self.signature(); })
      .def_prop_ro("warnings", &Graph::warnings)
      .def("retyped", &Graph::retyped, WithoutGil())
      .def("text", &Graph::str, WithoutGil())
      .def("dot", &Graph::dot, WithoutGil())
      .def("save", &Graph::save, WithoutGil())
      .def(
          "compile",
          [](const Graph &self, bool optimize, bool cache, Text target, const std::vector<Extents> &shapes) {
            return self.compile({.optimize = optimize, .cache = cache, .target = target, .shapes = shapes});
          },
          WithoutGil())
      .def(
          "save_library",
          [](const Graph &self, Text path, bool optimize, Text target, Text cpu) {
            self.saveLibrary(path, {.optimize = optimize, .target = target, .cpu = cpu});
          },
          WithoutGil());
}

} // namespace cofactor::python
