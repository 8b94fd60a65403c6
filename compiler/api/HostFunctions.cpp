// The functions of the host that an expression calls back. A graph holds only their names.
#include "compiler/api/Replay.h"

namespace cofactor {

std::string Replay::nameOf(const std::string &wanted, const std::shared_ptr<const HostFunction> &function) {
  for (size_t number = 1;; ++number) {
    std::string name = number == 1 ? wanted : fmt::format("{}.{}", wanted, number);
    if (hostFunctions.try_emplace(name, function).first->second == function)
      return name;
  }
}

Expr hostFunction(const std::string &name, HostFunction function) {
  if (!function)
    throw Error::plain(fmt::format("the function for the callback `{}` is empty", name));
  auto shared = std::make_shared<const HostFunction>(std::move(function));
  return ExprNode::make({}, Place(nullptr), [name, shared](Replay &replay, ArrayRef<Object>) {
    return Object::string(replay.nameOf(name, shared));
  });
}

} // namespace cofactor
