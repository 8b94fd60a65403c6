// The part of the C API that needs the compiler.
#include "cofactor/graph.h"
#include "runtime/capi/Handles.h"

#include <fmt/format.h>

using namespace cofactor;

struct cof_options_t {
  LoadOptions load;
  Options compile;
};

namespace {

cof_options_t orDefaults(const cof_options_t *options) { return options ? *options : cof_options_t(); }

bool switchOf(std::string_view name, std::string_view value) {
  if (value != "0" && value != "1")
    throw Error::plain(fmt::format("the option `{}` takes 0 or 1, but got `{}`", name, value));
  return value == "1";
}

void setOption(cof_options_t &options, std::string_view name, const std::string &value) {
  if (name == "entry")
    options.load.entry = value;
  else if (name == "type")
    options.load.types.push_back(value);
  else if (name == "constant")
    options.load.constants.push_back(value);
  else if (name == "target")
    options.compile.target = value;
  else if (name == "cpu")
    options.compile.cpu = value;
  else if (name == "gpu_arch")
    options.compile.gpuArch = value;
  else if (name == "optimize")
    options.compile.optimize = switchOf(name, value);
  else if (name == "cache")
    options.compile.cache = switchOf(name, value);
  else
    throw Error::plain(fmt::format(
        "unknown option `{}`; choose from entry, type, constant, target, cpu, gpu_arch, optimize, cache",
        name));
}

} // namespace

cof_error_t *cof_options_create(cof_options_t **out_options) {
  return created(out_options, "out_options", [] { return cof_options_t(); });
}

cof_error_t *cof_options_set(cof_options_t *options, const char *name, const char *value) {
  return guarded(
      [&] { setOption(*nonNull(options, "options"), nonNull(name, "name"), nonNull(value, "value")); });
}

cof_error_t *cof_options_add_shape(cof_options_t *options, size_t rank, const int64_t *shape) {
  return guarded([&] {
    std::span sizes = arrayOf(shape, rank, "shape");
    nonNull(options, "options")->compile.shapes.emplace_back(sizes.begin(), sizes.end());
  });
}

void cof_options_release(cof_options_t *options) { delete options; }

cof_error_t *cof_compile_file(const char *path, const cof_options_t *options, cof_function_t **out_function) {
  return created(out_function, "out_function", [&] {
    cof_options_t chosen = orDefaults(options);
    return load(nonNull(path, "path"), chosen.load, chosen.compile);
  });
}

cof_error_t *cof_compile_source(const char *text, const char *path, const cof_options_t *options,
                                cof_function_t **out_function) {
  return created(out_function, "out_function", [&] {
    cof_options_t chosen = orDefaults(options);
    return Graph::parse(nonNull(text, "text"), path ? path : "program.cof", chosen.load)
        .compile(chosen.compile);
  });
}

cof_error_t *cof_save_library(const char *path, const cof_options_t *options, const char *library_path) {
  return guarded([&] {
    cof_options_t chosen = orDefaults(options);
    Graph::load(nonNull(path, "path"), chosen.load)
        .saveLibrary(nonNull(library_path, "library_path"), chosen.compile);
  });
}
