#include "compiler/frontend/Remedies.h"

#include "llvm/ADT/StringExtras.h"

namespace cofactor {

static bool isWordOf(StringRef word, StringRef words) {
  return llvm::is_contained(llvm::split(words, ' '), word);
}

static bool isPythonPackage(StringRef name) {
  return isWordOf(name.split('.').first, "np numpy scipy sp jnp jax math torch linalg special");
}

std::string unknownNameMessage(StringRef name, ArrayRef<std::string> candidates) {
  constexpr std::pair<StringRef, StringRef> spellings[] = {{"float64 double", "f64"},
                                                           {"float32", "f32"},
                                                           {"int64", "i64"},
                                                           {"int32", "i32"},
                                                           {"uint32", "u32"},
                                                           {"true", "True"},
                                                           {"false", "False"},
                                                           {"expit", "sigmoid"},
                                                           {"lgamma", "gammaln"},
                                                           {"psi", "digamma"},
                                                           {"e", "exp(1)"},
                                                           {"relu", "maximum(x, 0)"},
                                                           {"power", "a ** b"},
                                                           {"identity", "eye"},
                                                           {"empty", "zeros"},
                                                           {"hstack vstack concat append", "concatenate"},
                                                           {"logical_and", "a & b"},
                                                           {"logical_or", "a | b"},
                                                           {"logical_not", "~a"},
                                                           {"type", "isinstance"},
                                                           {"set", "list"}};
  for (auto [others, ours] : spellings)
    if (isWordOf(name, others))
      return fmt::format("`{}` is not defined; write `{}`", name, ours);
  if (isPythonPackage(name))
    return fmt::format("`{0}` is not defined; NumPy's and SciPy's functions are builtins, so write `exp(x)` "
                       "for `{0}.exp(x)`",
                       name);
  if (isWordOf(name, "mcmc random tree tt"))
    return fmt::format("`{0}` is not defined; add `import {0}`", name);
  return fmt::format("`{}` is not defined{}", name, didYouMean(name, candidates));
}

std::string unknownMemberMessage(const Module &module, StringRef name) {
  std::vector<std::string> names;
  for (StringRef member : module.bindings.keys())
    if (!member.starts_with("_"))
      names.push_back(member.str());
  llvm::sort(names);
  return fmt::format("the module `{}` has no `{}`{}", module.name, name, didYouMean(name, names));
}

std::string unknownModuleMessage(StringRef name, StringRef path, ArrayRef<std::string> candidates) {
  if (isPythonPackage(name))
    return fmt::format(
        "there is no module `{}`; NumPy's and SciPy's functions are builtins, so drop the import and "
        "call them by their plain names",
        name);
  return fmt::format(
      "there is no module `{}`: {} does not exist, and the standard library has none of that name{}", name,
      path, didYouMean(name, candidates));
}

} // namespace cofactor
