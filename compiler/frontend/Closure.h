// A function written in the language, with the variables around its definition.
#pragma once

#include "compiler/frontend/Annotations.h"

namespace cofactor {

/// In the standard library, annotations convert arguments instead of checking them: `tensor` is NumPy's
/// `asarray`, `number` is the same but keeps a weak value weak, and `items` leaves its argument alone. With
/// any of them on its first parameter, a builtin is also a method of tensors.
class Closure : public Callable {
public:
  /// `defaults` has an object for each parameter, which is Unset where there is no default.
  Closure(Modules &modules, Module &module, const ast::Function &definition, std::shared_ptr<Scope> outer,
          std::vector<Object> defaults);

  StringRef name() const override { return title; }
  Object call(Builder &builder, Arguments arguments) override;
  bool isTensorMethod(Builder &builder) override;
  Object coreRanks(Builder &builder, size_t position, StringRef keyword) override;
  void rewriteCaptures(TensorRewriter &rewriter) override;

  /// Runs the body with one object for each parameter, in no composite. `checkParameters` binds the size
  /// symbols.
  Object runBody(Builder &builder, std::vector<Object> arguments,
                 llvm::function_ref<void(Evaluator &, AnnotationChecker &)> checkParameters);

private:
  /// The annotation of each parameter, then that of the result.
  const std::vector<Annotation> &annotations(Builder &builder);
  void convertArguments(Builder &builder, std::vector<Object> &arguments);
  void checkArguments(Evaluator &evaluator, AnnotationChecker &checker);

  Modules &modules;
  Module &module;
  const ast::Function &definition;
  std::shared_ptr<Scope> outer;
  std::vector<Object> defaults;
  std::string title;
  SmallVector<ParameterSpec> parameters;
  std::vector<Annotation> resolved;
};

} // namespace cofactor
