// What annotations mean, and the check of values against them, which also binds size symbols.
#pragma once

#include "compiler/frontend/Evaluator.h"

namespace cofactor {

struct Annotation {
  enum class Kind : uint8_t { Any, Tensor, Tuple, List, Dict, None, Int, Float, Str };
  Kind kind = Kind::Any;
  Position position;
  DType dtype = DType::F64;
  /// Whether `...` stands before `sizes`.
  bool hasLeading = false;
  std::vector<const ast::Expr *> sizes;
  std::vector<Annotation> children;
  /// A dict's keys, one for each child.
  std::vector<std::string> keys;

  bool isContainer() const { return kind == Kind::Tuple || kind == Kind::List || kind == Kind::Dict; }
  bool isConstant() const { return kind >= Kind::Int; }
  /// The annotation as it was written.
  std::string str() const;
};

/// A null expression gives Any.
Annotation resolveAnnotation(Evaluator &evaluator, const ast::Expr *expr);

/// Checks values in the scope of `evaluator`. Sizes are compared last, since a symbol may be bound after its
/// use.
class AnnotationChecker {
public:
  /// `parameters` are those of the function whose signature this is.
  explicit AnnotationChecker(Evaluator &evaluator, ArrayRef<ast::Parameter> parameters = {})
      : evaluator(evaluator), builder(evaluator.builder), parameters(parameters) {}

  /// Checks the statement `name: annotation = value`, in which any variable that has a value may serve as a
  /// size.
  static Object checkVariable(Evaluator &evaluator, const ast::Stmt &stmt, const Object &value);

  /// Checks everything except the sizes. Returns `value`, with weak numbers converted and constants made
  /// known.
  Object accept(const Annotation &annotation, const Object &value, const std::string &path);
  void checkSizes();
  Object checkOne(const Annotation &annotation, const Object &value, const std::string &path);

  /// Whether the name, standing in a size, is a symbol that is not bound yet.
  bool isFreeSymbol(StringRef name) const;
  void bind(StringRef symbol, const Object &size);
  /// Makes checkSizes() compare an axis of `tensor` with `size`, which is part of `annotation`.
  void expectSize(const Annotation &annotation, const ast::Expr &size, Value tensor, int64_t axis,
                  const std::string &path);

private:
  struct Expectation {
    const Annotation *annotation;
    const ast::Expr *size;
    Value tensor;
    int64_t axis;
    std::string path;
  };

  Object acceptTensor(const Annotation &annotation, const Object &value, const std::string &path);
  [[noreturn]] void refuse(const Annotation &annotation, const Object &value, const std::string &path,
                           StringRef remedy = "");
  void requireBound(const ast::Expr &size);

  Evaluator &evaluator;
  Builder &builder;
  ArrayRef<ast::Parameter> parameters;
  std::vector<Expectation> expectations;
  bool isInBody = false;
};

/// A size expression in Python's syntax. `replace` may give the text of any part of it.
std::string sizeText(const ast::Expr &size,
                     llvm::function_ref<std::optional<std::string>(const ast::Expr &)> replace = nullptr);

} // namespace cofactor
