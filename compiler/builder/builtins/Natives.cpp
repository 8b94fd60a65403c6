#include "compiler/builder/builtins/Natives.h"

namespace cofactor {
namespace {

class Native : public Callable {
public:
  Native(StringRef title, StringRef parameters, bool isMethod, NativeTable::Body body)
      : title(title), parameters(parseParameterSpecs(parameters)), isMethod(isMethod), body(std::move(body)) {
  }

  StringRef name() const override { return title; }
  bool isTensorMethod(Builder &) override { return isMethod; }

  Object call(Builder &builder, Arguments arguments) override {
    Builder::Call call(builder, title, true);
    return body(builder, bindArguments(builder, title, parameters, std::move(arguments)));
  }

private:
  StringRef title;
  SmallVector<ParameterSpec> parameters;
  bool isMethod;
  NativeTable::Body body;
};

} // namespace

const NativeTable &NativeTable::get() {
  static const NativeTable natives = [] {
    NativeTable table;
    for (auto define : {definePythonBuiltins, definePrimitives, defineMatrixOps, defineCalls, defineEinsum,
                        defineBlockwise, defineTransforms, defineDerivatives})
      define(table);
    return table;
  }();
  return natives;
}

void NativeTable::define(StringRef name, StringRef parameters, Body body) {
  parameterLists[name] = parameters;
  defineValue(name, Object::function(std::make_shared<Native>(name, parameters, false, std::move(body))));
}

void NativeTable::defineMethod(StringRef name, StringRef parameters, Body body) {
  parameterLists[name] = parameters;
  defineValue(name, Object::function(std::make_shared<Native>(name, parameters, true, std::move(body))));
}

} // namespace cofactor
