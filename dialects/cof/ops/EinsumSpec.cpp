#include "dialects/cof/ops/EinsumSpec.h"

#include "llvm/ADT/StringExtras.h"

namespace cofactor::cof {

EinsumSpec EinsumSpec::parse(StringRef text) {
  auto [left, right] = text.split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  return {llvm::map_to_vector(terms, [](StringRef term) { return term.str(); }), right.str()};
}

std::string EinsumSpec::str() const { return llvm::join(inputs, ",") + "->" + output; }

std::string EinsumSpec::summed() const {
  std::string letters;
  for (const std::string &input : inputs)
    for (char letter : input)
      if (!llvm::is_contained(output, letter) && !llvm::is_contained(letters, letter))
        letters += letter;
  return letters;
}

} // namespace cofactor::cof
