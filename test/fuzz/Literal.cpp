#include "runtime/io/Literal.h"

#include "test/fuzz/Fuzzing.h"

void cofactor::tryInput(const std::string &bytes) {
  if (std::optional<Tensor> tensor = parseLiteral(bytes))
    require(tensor->size() <= std::ssize(bytes) && areSame(*tensor, Tensor::copyOf(tensor->ref())));
}
