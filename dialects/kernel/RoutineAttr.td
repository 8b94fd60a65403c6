// The attribute that names a record of runtime/routines/Routines.def. Both dialects use it.
#ifndef KERNEL_ROUTINE_ATTR
#define KERNEL_ROUTINE_ATTR

include "mlir/IR/CommonAttrConstraints.td"

// It holds the routine's number, and `custom<RoutineName>` prints it as the name.
def Kernel_RoutineAttr : SignlessIntegerAttrBase<I32, "the number of a library routine"> {
  let predicate = And<[I32Attr.predicate, CPred<"::cofactor::isRoutineNumber($_self)">]>;
  let returnType = "::cofactor::Routine";
  let convertFromStorage = "static_cast<::cofactor::Routine>($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr(static_cast<int32_t>($0))";
}

#endif
