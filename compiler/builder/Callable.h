// Function values, whoever defines them, and Python's rules for matching arguments to parameters.
#pragma once

#include "compiler/builder/Object.h"
#include "compiler/syntax/Ast.h"

#include "llvm/ADT/SmallPtrSet.h"

namespace cofactor {

class Builder;

struct Arguments {
  std::vector<Object> positional;
  std::vector<std::pair<std::string, Object>> keywords;
};

/// Replaces the tensors that an object holds, at any depth, those that its functions captured included.
class TensorRewriter {
public:
  explicit TensorRewriter(llvm::function_ref<Value(Value)> replace) : replace(replace) {}
  void rewrite(Object &object);
  /// Whether `shared` comes up for the first time. Captures may form cycles.
  bool isNew(const void *shared) { return seen.insert(shared).second; }

private:
  llvm::function_ref<Value(Value)> replace;
  llvm::SmallPtrSet<const void *, 8> seen;
};

class Callable {
public:
  virtual ~Callable() = default;
  virtual StringRef name() const = 0;
  /// Adds the call's ops to the graph.
  virtual Object call(Builder &builder, Arguments arguments) = 0;
  /// Whether `x.name(...)` means `name(x, ...)` for a tensor `x`.
  virtual bool isTensorMethod(Builder &builder) { return false; }
  /// The ranks declared for the argument at `position`, or for `keyword` if that is not empty: a tree with an
  /// Int for each tensor, and None where nothing is declared.
  virtual Object coreRanks(Builder &builder, size_t position, StringRef keyword) { return Object::none(); }
  /// Rewrites the tensors that the function has captured. When a function leaves the region that it was made
  /// in, they must be replaced by that region's results.
  virtual void rewriteCaptures(TensorRewriter &rewriter) {}
};

/// Calls `callee`, which may be a function or a dtype.
Object call(Builder &builder, const Object &callee, Arguments arguments);

/// A function that runs `body` with `captures`, which are all the objects that it may keep.
using FunctionBody = std::function<Object(Builder &, ArrayRef<Object> captures, Arguments)>;
Object makeFunction(std::string name, std::vector<Object> captures, FunctionBody body);

struct ParameterSpec {
  StringRef name;
  ast::Parameter::Kind kind;
  bool isOptional;
};

/// Reads a list such as `x, axis?, *rest, key?`, where `?` marks what may be left out.
SmallVector<ParameterSpec> parseParameterSpecs(StringRef text);

/// Returns one object for each parameter: Unset if it was left out, a tuple for `*args` and a dict for
/// `**kwargs`.
std::vector<Object> bindArguments(Builder &builder, StringRef function, ArrayRef<ParameterSpec> parameters,
                                  Arguments arguments);

} // namespace cofactor
