// Binds Expr and Source. The functions that make an Expr release the GIL, since they may call back into
// Python, or wait for another thread that does.
#include "python/binding/Arrays.h"
#include "python/binding/Gil.h"
#include "python/binding/Trees.h"

#include <nanobind/stl/map.h>

#include <unordered_set>

namespace cofactor::python {
namespace {

using Exprs = std::vector<Expr>;

/// A Place only points at the name of its file, so the names are kept until the process ends.
const char *internedFileName(nb::handle name) {
  static auto &files = *new std::unordered_set<std::string>;
  nb::bytes encoded(checked(PyUnicode_EncodeFSDefault(name.ptr())));
  return files.emplace(encoded.c_str()).first->c_str();
}

/// Takes None, a file's name and a line, or a code object and the offset of an instruction in it.
Place placeOf(nb::handle given) {
  if (given.is_none())
    return {nullptr};
  nb::object code = given[0];
  if (nb::isinstance<nb::str>(code))
    return {internedFileName(code), nb::cast<unsigned>(given[1]), 1};
  if (!PyCode_Check(code.ptr()))
    throw nb::type_error("a place is a file name and a line, or a code object and an offset");
  int line = 0, column = 0, ignored = 0;
  PyCode_Addr2Location(reinterpret_cast<PyCodeObject *>(code.ptr()), nb::cast<int>(given[1]), &line, &column,
                       &ignored, &ignored);
  return {internedFileName(nb::object(code.attr("co_filename"))), static_cast<unsigned>(std::max(line, 1)),
          static_cast<unsigned>(std::max(column, 0) + 1)};
}

/// Binds `make`, whose first argument Python gives as placeOf() takes it.
template <typename... Args>
void defineAt(nb::module_ &module, const char *name, Expr (*make)(Place, Args...)) {
  auto call = [make](nb::handle where, Args... arguments) {
    Place place = placeOf(where);
    GilReleased released;
    return make(place, arguments...);
  };
  module.def(name, call, nb::arg().none(), (static_cast<void>(sizeof(Args)), nb::arg())...);
}

Expr constant(nb::handle value) {
  if (value.is_none())
    return {};
  if (value.is(nb::ellipsis()))
    return ellipsis();
  if (nb::isinstance<nb::str>(value))
    return nb::cast<std::string>(value);
  if (std::optional<DType> dtype = dtypeOf(value))
    return *dtype;
  std::optional<Input> input = Input::of(value);
  if (uint64_t large = 0; !input && PyLong_Check(value.ptr())) {
    if (!nb::try_cast(value, large))
      throw Error::plain("the integer " + std::string(nb::str(value).c_str()) + " does not fit 64 bits");
    return large;
  }
  if (!input || !input->isWeak)
    return Tensor::copyOf(Input::require(value).ref());
  return input->dtype == DType::F64    ? Expr(nb::cast<double>(value))
         : input->dtype == DType::Bool ? Expr(input->bits != 0)
                                       : Expr(static_cast<int64_t>(input->bits));
}

Expr container(const std::string &kind, const std::vector<std::string> &keys, const std::string &mark,
               const Exprs &items) {
  std::vector<std::pair<std::string, Expr>> entries;
  entries.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i)
    entries.emplace_back(keys[i], items.at(i));
  Expr made = kind == "dict"    ? dict(entries)
              : kind == "list"  ? list(items)
              : kind == "slice" ? slice(items.at(0), items.at(1), items.at(2))
                                : tuple(items);
  return mark.empty() ? made : made.withMark(mark);
}

/// `function` gets a list of the arguments, and a list with the keyword of each, or "" for a positional one.
Expr callback(nb::handle function) {
  return Expr::functionWithKeywords([held = share(function)](const std::vector<Operand> &arguments) {
    if (!Py_IsInitialized())
      throw Error::plain("Python has ended");
    GilHeld gil;
    nb::list values, keywords;
    for (const Operand &argument : arguments) {
      values.append(Expr(argument.value));
      keywords.append(argument.keyword);
    }
    return nb::cast<Expr>(callMethod(*held, "__call__", values, keywords));
  });
}

nb::object known(const Expr &expr) {
  Metadata value = expr.known();
  return expr.kind() == Expr::Kind::DType ? toNumpy(parseDType(value.asString()).value_or(DType::F64))
                                          : toPython(value);
}

void bindOperations(nb::module_ &module) {
  using Text = const std::string &;
  defineAt(
      module, "call",
      +[](Place at, const Expr &callee, const std::vector<std::string> &keywords, const Exprs &values) {
        std::vector<Operand> arguments;
        arguments.reserve(values.size());
        for (size_t i = 0; i < values.size(); ++i)
          arguments.push_back(kw(keywords.at(i), Operand(values[i], at)));
        return callee.call(arguments);
      });
  defineAt(
      module, "operate", +[](Place at, Text op, const Exprs &x) {
        Operand first(x.at(0), at);
        if (op.starts_with("."))
          return x[0].attribute(op.substr(1), at);
        if (x.size() == 1)
          return Expr::unary(op.c_str(), first);
        Operand second(x[1], at);
        return op == "[]"    ? x[0][second]
               : op == "[]=" ? x[0].with(second, x.at(2))
                             : Expr::binary(op.c_str(), first, second);
      });
  defineAt(
      module, "input",
      +[](Place at, Text name, const LeafType &type) { return input(name, TreeDef::leaf(), {type}, at); });
  defineAt(
      module, "replace", +[](Place at, const Expr &output, const Replacements &changes) {
        return replace(output, changes, at);
      });
  defineAt(
      module, "gradient",
      +[](Place at, const Expr &cost, const Expr &wrt) { return gradient(cost, wrt, at); });
}

} // namespace

void bindExpressions(nb::module_ &module) {
  using WithoutGil = nb::call_guard<GilReleased>;
  nb::class_<LeafType>(module, "Type")
      .def("__init__",
           [](LeafType *self, nb::handle dtype, std::vector<std::string> dims) {
             std::optional<DType> element = dtypeOf(dtype);
             if (!element)
               throw Error::plain("the language has no dtype " + std::string(nb::str(dtype).c_str()));
             new (self) LeafType{*element, std::move(dims)};
           })
      .def_prop_ro("dtype", [](const LeafType &self) { return toNumpy(self.dtype); })
      .def_ro("dims", &LeafType::dims)
      .def("__str__", &LeafType::str);
  static constexpr const char *kinds[] = {"none",  "number", "string", "dtype",    "tensor",
                                          "tuple", "list",   "dict",   "function", "other"};
  nb::class_<Expr>(module, "Expr")
      .def_prop_ro("kind", [](const Expr &self) { return kinds[static_cast<int>(self.kind())]; })
      .def_prop_ro("type", &Expr::type)
      .def_prop_ro("known", known)
      .def_prop_ro("is_weak", &Expr::isWeak)
      .def_prop_ro("mark", &Expr::mark)
      .def_prop_ro("keys", [](const Expr &self) { return self.tree().keys(); })
      .def("items", &Expr::items, WithoutGil())
      .def("inputs", inputsOf);
  module.def("constant", constant, nb::arg().none());
  module.def("container", container, WithoutGil());
  module.def("after", after, WithoutGil());
  module.def("callback", callback);
  module.def("builtin", [](const std::string &name) { return Expr(Builtin(name.c_str())); });
  module.def("composite", [](const Exprs &inputs, const Expr &output, const std::string &name) {
    return Expr(Composite(inputs, {output}, name));
  });
  bindOperations(module);

  nb::class_<Source>(module, "Source")
      .def_static("load", Source::load, WithoutGil())
      .def_static("parse", Source::parse, WithoutGil())
      .def_static("from_files",
                  [](const std::string &path, const std::map<std::string, nb::bytes> &given) {
                    Source::Files files;
                    for (const auto &[name, bytes] : given)
                      files[name].assign(bytes.c_str(), bytes.size());
                    return Source::fromFiles(path, files);
                  })
      .def_prop_ro("path", &Source::path)
      .def_prop_ro("names", &Source::names)
      .def_prop_ro("files",
                   [](const Source &self) {
                     nb::dict files;
                     for (const auto &[name, text] : self.files())
                       files[name.c_str()] = nb::bytes(text.data(), text.size());
                     return files;
                   })
      .def("__getitem__", &Source::operator[], WithoutGil())
      .def("parameters", &Source::parametersWithSizes, WithoutGil());
}

} // namespace cofactor::python
