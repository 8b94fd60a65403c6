// What a compiled function takes and gives, and the check of a call's inputs against that.
#pragma once

#include "cofactor/tensor.h"
#include "cofactor/tree.h"

namespace cofactor {

struct LeafType {
  DType dtype = DType::F64;
  /// Python expressions over size symbols, with `+ - * // % min max`. `_` is any size.
  std::vector<std::string> dims;

  /// `f64[3*m, 6]`, or `f64` for a scalar.
  std::string str() const;
};

struct Parameter {
  std::string name;
  TreeDef tree;
  std::vector<LeafType> leaves;
  /// A rendered diagnostic that points at the parameter, with `{0}` for the words (see abi.h). May be empty.
  std::string site;
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  TreeDef resultTree;
  /// A call reads only their dtypes and ranks.
  std::vector<LeafType> results;

  /// The paths of all parameters' leaves, in the order in which a call takes them.
  std::vector<std::string> inputNames() const;
  /// `out`, or `out.0`, `out.logp` and so on.
  std::vector<std::string> resultNames() const { return resultTree.leafPaths("out"); }
  /// `main(a: f64[m, 2], b: f64[3, 3]) -> f64[3*m, 6]`.
  std::string str() const;
};

/// A signature's parameters, parsed once so that checking a call is cheap. Safe from any thread.
class InputChecker {
public:
  /// Throws Error if a dimension is malformed or uses a symbol that stands alone nowhere.
  explicit InputChecker(const Signature &signature);

  /// Throws Error unless `inputs`, one for each leaf, have the declared dtypes, ranks and sizes.
  void check(std::span<const Tensor> inputs) const;

private:
  struct Rules;
  std::shared_ptr<const Rules> rules;
};

} // namespace cofactor
