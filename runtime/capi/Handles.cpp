#include "runtime/capi/Handles.h"

#include "runtime/SizeFormula.h"

using namespace cofactor;

static int64_t constantOf(const std::string &dim) {
  std::vector<std::string> symbols;
  std::optional<SizeFormula> size = SizeFormula::parse(dim, symbols);
  return size && symbols.empty() ? size->evaluate({}).value_or(-1) : -1;
}

cof_function_t::Leaf::Leaf(std::string path, const LeafType &type) : path(std::move(path)) {
  for (const std::string &dim : type.dims) {
    dimTexts.push_back(dim.c_str());
    constants.push_back(constantOf(dim));
  }
  static_cast<cof_leaf_t &>(*this) = {this->path.c_str(), static_cast<cof_dtype_t>(type.dtype),
                                      type.dims.size(), dimTexts.data(), constants.data()};
}

cof_function_t::cof_function_t(Function compiled)
    : function(std::move(compiled)), checker(function.signature()), signature(function.signature().str()) {
  const Signature &declared = function.signature();
  std::vector<std::string> names = declared.inputNames();
  for (const Parameter &parameter : declared.parameters)
    for (const LeafType &type : parameter.leaves)
      inputs.emplace_back(names[inputs.size()], type);
  names = declared.resultNames();
  for (const LeafType &type : declared.results)
    results.emplace_back(names[results.size()], type);
}

/// Handed out, and never freed, when no other error can be made.
static cof_error_t outOfMemory{Error::plain("out of memory", ErrorKind::OutOfMemory), true};

cof_error_t *cofactor::currentError() noexcept {
  try {
    try {
      throw;
    } catch (const Error &error) {
      return new cof_error_t{error};
    } catch (const std::bad_alloc &) {
      return &outOfMemory;
    } catch (const std::exception &error) {
      return new cof_error_t{Error::plain(error.what(), ErrorKind::Internal)};
    } catch (...) {
      return new cof_error_t{Error::plain("an unknown exception was thrown", ErrorKind::Internal)};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}
