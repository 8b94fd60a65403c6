#include "compiler/builder/Remedies.h"

#include "compiler/builder/Builder.h"

#include "llvm/ADT/StringExtras.h"

#include <fmt/format.h>

namespace cofactor {
namespace {

struct Habit {
  /// The names that this remedy is for, separated by spaces.
  StringRef names;
  StringRef remedy;
};

constexpr Habit globals[] = {
    {"float64 double", "write `f64`"},
    {"float32", "write `f32`"},
    {"int64", "write `i64`"},
    {"int32", "write `i32`"},
    {"uint32", "write `u32`"},
    {"true", "write `True`"},
    {"false", "write `False`"},
    {"expit", "write `sigmoid`"},
    {"lgamma", "write `gammaln`"},
    {"psi", "write `digamma`"},
    {"e", "write `exp(1)`"},
    {"relu", "write `maximum(x, 0)`"},
    {"power", "write `a ** b`"},
    {"identity", "write `eye`"},
    {"empty", "write `zeros`"},
    {"hstack vstack concat cat append", "write `concatenate`"},
    {"logical_and", "write `a & b`"},
    {"logical_or", "write `a | b`"},
    {"logical_not", "write `~a`"},
    {"type", "write `isinstance`"},
    {"set", "write `list`"},
    {"partial", "write a `lambda`"},
    {"jit njit", "everything is compiled, so drop it"},
    {"fori_loop while_loop cond", "write a `for`, `while` or `if` statement"},
    {"ndarray Array ArrayLike Tensor", "write a type such as `f64[n]`, or no annotation"},
    {"rand randn default_rng PRNGKey",
     "add `import random`, and write `random.normal(random.key(0), shape)`"},
};

constexpr Habit attributes[] = {
    {"at", "write `x[i] = v` or `add_at(x, i, v)`"},
    {"append", "only lists grow, and `concatenate` joins tensors"},
    {"tolist", "write `list(x)`"},
    {"item", "a scalar serves as a number, so drop it"},
    {"view", "write `reshape`"},
    {"unsqueeze", "write `expand_dims`"},
    {"permute", "write `transpose`"},
    {"detach", "write `stop_gradient(x)`"},
    {"backward", "write `grad(f)(x)`"},
};

constexpr Habit keywords[] = {
    {"out", "everything is a value, so assign the result"},
    {"dim", "write `axis`"},
};

bool isWordOf(StringRef word, StringRef words) { return llvm::is_contained(llvm::split(words, ' '), word); }

bool isArrayPackage(StringRef name) {
  return isWordOf(name, "np numpy scipy sp jnp jax lax math torch pt pytensor cf cofactor linalg special");
}

std::string remedyFrom(ArrayRef<Habit> habits, StringRef name, ArrayRef<std::string> known) {
  for (const Habit &habit : habits)
    if (isWordOf(name, habit.names))
      return "; " + habit.remedy.str();
  return didYouMean(name, known);
}

} // namespace

std::string remedyForName(StringRef name, ArrayRef<std::string> known) {
  if (isWordOf(name, "mcmc random tree tt"))
    return fmt::format("; add `import {}`", name.str());
  return remedyFrom(globals, name, known);
}

std::string remedyForAttribute(StringRef name, ArrayRef<std::string> known) {
  return remedyFrom(attributes, name, known);
}

std::string remedyForKeyword(StringRef name, ArrayRef<std::string> known) {
  return remedyFrom(keywords, name, known);
}

std::string remedyForPackage(StringRef package, StringRef member, ArrayRef<std::string> known) {
  if (!isArrayPackage(package))
    return remedyForName(package, known);
  std::string general = "; NumPy's and SciPy's functions are builtins";
  if (llvm::is_contained(known, member))
    return fmt::format("{}, so write plain `{}`", general, member.str());
  std::string remedy = member.empty() ? "" : remedyForName(member, known);
  return remedy.empty() ? general + ", with plain names such as `exp`" : remedy;
}

std::string remedyForImport(StringRef name) {
  StringRef package = name.split('.').first;
  if (isArrayPackage(package))
    return "; NumPy's and SciPy's functions are builtins, so drop the import and call them by their plain "
           "names";
  if (isWordOf(package, "__future__ dataclasses functools itertools matplotlib numba os pandas sys typing"))
    return "; a program cannot import Python's modules, so drop the import";
  return "";
}

} // namespace cofactor
