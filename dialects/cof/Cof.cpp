#include "dialects/cof/Cof.h"

#include "dialects/cof/formula/Slopes.h"
#include "dialects/kernel/Emitter.h"

#include <numbers>

#include "dialects/cof/CofDialect.cpp.inc"
#include "dialects/cof/CofEnums.cpp.inc"
#include "dialects/cof/CofInterfaces.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/cof/CofOps.cpp.inc"

void cofactor::cof::CofDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/cof/CofOps.cpp.inc"
      >();
}
