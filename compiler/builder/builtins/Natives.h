// The builtins that are written in C++. Those whose names start with `_` serve the standard library alone.
#pragma once

#include "compiler/builder/Builder.h"

#include "llvm/ADT/StringMap.h"

namespace cofactor {

class NativeTable {
public:
  /// An object for each parameter, which is Unset if the call left it out.
  using Args = ArrayRef<Object>;
  using Body = std::function<Object(Builder &, Args)>;

  static const NativeTable &get();
  const llvm::StringMap<Object> &entries() const { return table; }
  /// The list of parameters, as it was given to define().
  StringRef parametersOf(StringRef name) const { return parameterLists.lookup(name); }

  /// `parameters` is as parseParameterSpecs() reads it. Both texts must outlive the table.
  void define(StringRef name, StringRef parameters, Body body);
  /// The same, for a builtin that is also a method of tensors.
  void defineMethod(StringRef name, StringRef parameters, Body body);
  void defineValue(StringRef name, Object value) { table[name] = std::move(value); }

private:
  llvm::StringMap<Object> table;
  llvm::StringMap<StringRef> parameterLists;
};

void definePythonBuiltins(NativeTable &table);
void definePrimitives(NativeTable &table);
void defineMatrixOps(NativeTable &table);
void defineCalls(NativeTable &table);
void defineEinsum(NativeTable &table);
void defineBlockwise(NativeTable &table);
void defineTransforms(NativeTable &table);
void defineDerivatives(NativeTable &table);

} // namespace cofactor
