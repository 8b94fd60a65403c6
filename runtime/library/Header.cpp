// The typed C header of a compiled library.
#include "runtime/library/Description.h"

#include "cofactor/error.h"
#include "runtime/SizeFormula.h"

#include <fmt/ranges.h>
#include <set>

namespace cofactor {
namespace {

bool isLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool isDigit(char c) { return c >= '0' && c <= '9'; }

/// Text for a `/* */` comment: one line, which no comment marker, line splice or trigraph can disturb.
std::string commentText(std::string_view text) {
  std::string safe;
  for (char c : text) {
    char last = safe.empty() ? ' ' : safe.back();
    if ((last == '*' && c == '/') || (last == '/' && c == '*') || (last == '?' && c == '?'))
      safe += ' ';
    safe += c >= ' ' && c <= '~' ? c : '_';
  }
  return safe;
}

/// A C string, which no trigraph can disturb either.
std::string literalOf(std::string_view text) {
  std::string literal = "\"";
  for (char c : text)
    literal += c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?'
                   ? std::string{c}
                   : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  return literal + '"';
}

/// No list can hold every keyword and macro of C, C++ and the host, so each name gets a prefix for its role.
class Identifiers {
public:
  explicit Identifiers(std::string library) : taken{std::move(library)} {}

  std::string add(std::string_view role, std::string_view name) {
    std::string stem = std::string(role) + "_";
    for (char c : name)
      if (isLetter(c) || isDigit(c))
        stem += c;
      else if (stem.back() != '_')
        stem += '_';
    if (stem.back() == '_')
      stem.pop_back();
    std::string identifier = stem;
    for (int suffix = 2; !taken.insert(identifier).second; ++suffix)
      identifier = fmt::format("{}_{}", stem, suffix);
    return identifier;
  }

private:
  std::set<std::string> taken;
};

std::string cTypeOf(DType dtype) {
  if (isInteger(dtype))
    return fmt::format("{}int{}_t", isUnsigned(dtype) ? "u" : "", 8 * byteSize(dtype));
  return dtype == DType::Bool ? "bool" : dtype == DType::F32 ? "float" : "double";
}

/// Writes `PREFIX_call`. Its sizes are in the order of InputChecker::expandSizes().
class Wrapper {
public:
  Wrapper(const Signature &signature, const std::string &prefix)
      : prefix(prefix), expected(signature.str()), names(prefix + "_library") {
    for (const Parameter &parameter : signature.parameters) {
      std::vector<std::string> paths = parameter.tree.leafPaths(parameter.name);
      for (size_t i = 0; i < paths.size(); ++i)
        addInput(paths[i], parameter.leaves[i]);
    }
    std::vector<std::string> paths = signature.resultNames();
    for (size_t i = 0; i < paths.size(); ++i)
      addResult(paths[i], signature.results[i]);
  }

  std::string str() const {
    std::vector<std::string> all = {"const cof_function_t *function"};
    all.insert(all.end(), sizeArguments.begin(), sizeArguments.end());
    all.insert(all.end(), leafArguments.begin(), leafArguments.end());
    return fmt::format(
        R"(/* Calls `function`, which came from {0}_load() or from cof_function_open() of the same library; one with
   another signature is refused. Arrays are contiguous and row-major, and results overlap nothing. Safe from
   many threads. Returns NULL, or an error for cof_error_release(). */
static inline cof_error_t *{0}_call(
    {1}) {{
{2}{3}{4}  cof_error_t *error = cof_function_expect_signature(function, {8});
  return error ? error : cof_function_call_sized(function, {5}, {6}, {7}, NULL);
}}
)",
        prefix, fmt::join(all, ",\n    "), array("const int64_t sizes", sizes),
        array("const void *const inputs", inputs), array("void *const results", results),
        argument("sizes", sizes), argument("inputs", inputs), argument("results", results),
        literalOf(expected));
  }

private:
  using Items = std::vector<std::string>;

  static std::string array(std::string_view declaration, const Items &items) {
    return items.empty() ? "" : fmt::format("  {}[] = {{{}}};\n", declaration, fmt::join(items, ", "));
  }

  static std::string argument(std::string_view name, const Items &items) {
    return fmt::format("{}, {}", items.empty() ? "NULL" : name, items.size());
  }

  void addSize(std::string_view name) {
    sizes.push_back(names.add("dim", name));
    sizeArguments.push_back("int64_t " + sizes.back());
  }

  void addLeaf(Items &list, bool isInput, const std::string &name, const std::string &path,
               const LeafType &type) {
    list.push_back(name);
    leafArguments.push_back(fmt::format("{}{} *{} /* {} */", isInput ? "const " : "", cTypeOf(type.dtype),
                                        name, commentText(path + ": " + type.str())));
  }

  void addInput(const std::string &path, const LeafType &type) {
    for (size_t axis = 0; axis < type.dims.size(); ++axis)
      if (const std::string &dim = type.dims[axis]; dim == "_")
        addSize(fmt::format("{}_{}", path, axis));
      else if (std::optional<SizeFormula> size = SizeFormula::parse(dim, symbols);
               size && size->kind == SizeFormula::Kind::Symbol && given.insert(size->value).second)
        addSize(symbols[size->value]);
    addLeaf(inputs, true, names.add("in", path), path, type);
  }

  void addResult(const std::string &path, const LeafType &type) {
    addLeaf(results, false, names.add("out", std::string_view(path).substr(3)), path, type);
  }

  std::string prefix, expected;
  Identifiers names;
  Items symbols, sizeArguments, leafArguments, sizes, inputs, results;
  std::set<int64_t> given;
};

} // namespace

std::string headerFor(const Signature &signature, const std::string &prefix) {
  if (prefix.empty() || isDigit(prefix[0]) ||
      !std::ranges::all_of(prefix, [](char c) { return isLetter(c) || isDigit(c) || c == '_'; }))
    throw Error::plain(fmt::format("`{}` is not a C identifier", prefix));
  std::string wrapper = InputChecker(signature).decidesResultShapes()
                            ? Wrapper(signature, prefix).str()
                            : "/* The inputs' sizes do not decide the results' sizes, so call this with "
                              "cof_function_call(). */\n";
  return fmt::format(R"(/* Written by Cofactor for
   {1} */
#ifndef COFACTOR_{0}_LIBRARY_H
#define COFACTOR_{0}_LIBRARY_H

#include <cofactor/c_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {{
#endif

extern const cof_library_t {0}_library;

/* Returns NULL and a function for cof_function_release(), or an error for cof_error_release(). */
static inline cof_error_t *{0}_load(cof_function_t **out_function) {{
  return cof_function_from_library(&{0}_library, out_function);
}}

{2}
#ifdef __cplusplus
}}
#endif

#endif
)",
                     prefix, commentText(signature.str()), wrapper);
}

} // namespace cofactor
