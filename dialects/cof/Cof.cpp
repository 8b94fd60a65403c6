// Registers the `cof` dialect, and holds the code that TableGen generates for its ops.
#include "dialects/cof/Cof.h"

#include "dialects/cof/formula/Slopes.h"
#include "dialects/cof/ops/Axes.h"
#include "dialects/cof/ops/EinsumSpec.h"
#include "dialects/cof/ops/Regions.h"
#include "dialects/cof/ops/Routine.h"
#include "dialects/kernel/Emitter.h"

#include <numbers>

#include "dialects/cof/CofDialect.cpp.inc"
#include "dialects/cof/CofEnums.cpp.inc"
#include "dialects/cof/CofInterfaces.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/cof/CofOps.cpp.inc"

namespace cofactor {

void cof::CofDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/cof/CofOps.cpp.inc"
      >();
}

cof::CostClass cof::costOf(Operation *op) {
  auto rule = llvm::dyn_cast<CostRule>(op);
  return rule ? rule.cost() : CostClass::Cheap;
}

template <typename... Ops>
static std::vector<FloatFunction> floatFunctionsAmong() {
  std::vector<FloatFunction> functions;
  auto add = [&]<typename Op>() {
    if constexpr (requires { Op::evaluate; })
      functions.push_back({Op::getOperationName().split('.').second, Op::evaluate});
  };
  (add.template operator()<Ops>(), ...);
  return functions;
}

ArrayRef<FloatFunction> floatFunctions() {
  static const std::vector<FloatFunction> functions = floatFunctionsAmong<
#define GET_OP_LIST
#include "dialects/cof/CofOps.cpp.inc"
      >();
  return functions;
}

} // namespace cofactor
